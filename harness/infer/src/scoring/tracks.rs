//! Every model's window scores for some recordings.

use std::sync::Arc;

use chorus_ensemble::Track;
use chorus_model::BySplit;
use chorus_model::saved::Saved;

use crate::engines::Pipeline;

/// For each trial, a track for each recording.
type ByTrial = Vec<Vec<Track>>;

/// Every model's window scores for some recordings, from which a
/// [`Classifier`](crate::Classifier) works out its own.
#[derive(Clone, Default)]
pub struct Tracks {
    pub(super) models: Vec<(Arc<BySplit<Pipeline>>, ByTrial)>,
    /// The models whose rows mean something only where a cascade asked for them.
    pub(super) partial: Vec<Arc<BySplit<Pipeline>>>,
    /// By recording. Saved predictions are of clean audio only.
    pub(super) saved: Vec<(Arc<Saved>, Vec<Track>)>,
}

fn find<'a, K, V>(entries: &'a [(Arc<K>, V)], wanted: &Arc<K>) -> &'a V {
    &entries.iter().find(|(key, _)| Arc::ptr_eq(key, wanted)).expect("the classifier was scored").1
}

impl Tracks {
    pub(crate) fn of_model(&self, model: &Arc<BySplit<Pipeline>>, trial: usize) -> &[Track] {
        &find(&self.models, model)[trial]
    }

    pub(crate) fn is_partial(&self, model: &Arc<BySplit<Pipeline>>) -> bool {
        self.partial.iter().any(|own| Arc::ptr_eq(own, model))
    }

    pub(crate) fn of_saved(&self, saved: &Arc<Saved>) -> &[Track] {
        find::<_, Vec<Track>>(&self.saved, saved)
    }

    /// The first model's track of the first recording, on clean audio.
    pub(crate) fn first(&self) -> &Track {
        &self.models[0].1[0][0]
    }

    /// One set for all the recordings of `sets`, in order.
    pub fn join(sets: impl IntoIterator<Item = Self>) -> Self {
        let append = |mut all: Self, more: Self| {
            for ((_, all), (_, more)) in all.models.iter_mut().zip(more.models) {
                all.iter_mut().zip(more).for_each(|(all, more)| all.extend(more));
            }
            all.saved.iter_mut().zip(more.saved).for_each(|((_, all), (_, more))| all.extend(more));
            all
        };
        sets.into_iter().reduce(append).unwrap_or_default()
    }
}
