//! The steps from sound to one row of numbers for each window.

use std::sync::Arc;

use chorus_audio::FrontEnd;
use chorus_core::Key;

use super::LoadedModel;

/// A front end, and the network that takes its features.
#[derive(Clone)]
pub struct Pipeline {
    /// The model's own, unless its windows are shifted.
    pub front_end: Arc<FrontEnd>,
    /// `None` where the features themselves are wanted, as they are for training.
    pub(crate) network: Option<Arc<LoadedModel>>,
    /// Equal for pipelines whose features are equal.
    pub(crate) front_end_key: Key,
    /// Covers all that decides the rows for a given sound.
    pub key: Key,
}

impl Pipeline {
    /// Gives the network's raw outputs.
    pub fn new(front_end: Arc<FrontEnd>, network: Arc<LoadedModel>) -> Self {
        Self { key: network.key(&front_end), network: Some(network), ..Self::features(front_end) }
    }

    /// Gives the front end's features.
    pub fn features(front_end: Arc<FrontEnd>) -> Self {
        let key = Key::of(front_end.fingerprint());
        Self { front_end, network: None, front_end_key: key, key }
    }

    /// # Panics
    /// If the pipeline ends with its features. A classifier's never does.
    pub fn loaded(&self) -> &LoadedModel {
        self.network.as_ref().expect("the pipeline has a network")
    }

    /// Whether each window's row holds the scores of several frames.
    pub fn has_frames(&self) -> bool {
        self.network.as_ref().is_some_and(|network| network.has_frames())
    }

    /// The numbers in each window's row; for a whole recording, at the nominal length.
    pub fn width(&self) -> usize {
        match &self.network {
            Some(network) => network.width(),
            None => self.front_end.input_shape().iter().product(),
        }
    }

    /// [`Pipeline::width`], unless that follows the recording's length.
    pub(crate) fn fixed_width(&self) -> Option<usize> {
        self.front_end.varying_axis().is_none().then(|| self.width())
    }

    /// Whether each window's row depends on the windows before it.
    pub fn has_state(&self) -> bool {
        self.network.as_ref().is_some_and(|network| network.model.card.has_state())
    }

    /// The windows in each call of the engine.
    pub fn batch(&self) -> usize {
        self.network.as_ref().map_or(1, |network| network.runtime.batch)
    }
}
