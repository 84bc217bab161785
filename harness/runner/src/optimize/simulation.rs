//! A ladder's rungs on stored scores: the answers that each gives, and the time that it would take.

use chorus_core::Result;
use chorus_dataset::{Recording, Recordings};
use chorus_ensemble::{Cascade, Track};
use chorus_infer::Classifiers;
use chorus_infer::conditions::Conditions;
use chorus_infer::scoring::Scored;
use chorus_infer::units::Units;
use chorus_optimize::Outputs;
use chorus_record::RunInfo;

use super::candidate::{self, Candidate, Setup};
use super::original::{Original, Overhead};

/// One recording, as the original and some candidates have scored it.
pub struct Heard {
    pub units: Units,
    pub seconds: f64,
    pub original: Track,
    pub outputs: Outputs,
}

/// Scores every window of `recordings` with the original and the `wanted` candidates.
pub fn hear<'r, Kept: Send>(
    original: &Original<'_>,
    (candidates, wanted): (&[Candidate], &[usize]),
    recordings: &'r Recordings,
    info: &mut RunInfo,
    keep: impl Fn(Heard) -> Kept + Sync,
) -> Result<(Vec<&'r Recording>, Vec<Kept>)> {
    let (plan, clean) = (original.plan, Conditions::clean());
    let others = wanted.iter().flat_map(|index| &candidates[*index].copies);
    let all = Classifiers::of([&original.classifier].into_iter().chain(others), &plan.env);
    let Scored { recordings, kept, skipped } = all
        .scorer(&clean, plan.dataset.channel)
        .score_dataset(&plan.dataset, recordings, info, |recording, facts, tracks| {
            keep(Heard {
                units: Units::of(&plan.dataset, recording, facts.seconds),
                seconds: facts.seconds,
                original: original.classifier.tracks(&tracks, 0)[0].clone(),
                outputs: candidate::outputs(original, candidates, wanted, &tracks),
            })
        })?;
    info.warnings.extend(skipped.iter().map(|file| format!("skipped {}", file.cause.message())));
    Ok((recordings.into_iter().map(|(recording, _)| recording).collect(), kept))
}

impl Heard {
    /// The track of a cascade whose stages are these candidates.
    pub fn through(&self, cascade: &Cascade, forms: &[usize]) -> Track {
        self.outputs.with_stages(forms, |tracks| cascade.run(tracks))
    }
}

/// The rows that went no further than each stage.
#[derive(Debug, Clone, Default)]
pub struct Exits(Vec<usize>);

impl Exits {
    pub fn of(track: &Track, stages: usize) -> Self {
        let mut left = vec![0; stages];
        track.left_after().iter().for_each(|stage| left[(*stage).min(stages - 1)] += 1);
        Self(left)
    }

    pub fn sum<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        let add = |mut sum: Self, more: &Self| {
            sum.0.resize(more.0.len(), 0);
            sum.0.iter_mut().zip(&more.0).for_each(|(sum, more)| *sum += more);
            sum
        };
        all.fold(Self::default(), add)
    }

    /// The share of the rows that each stage scores.
    pub fn reach(&self) -> impl Iterator<Item = f64> {
        let rows = self.0.iter().sum::<usize>().max(1) as f64;
        (0..self.0.len()).map(move |stage| self.0[stage..].iter().sum::<usize>() as f64 / rows)
    }
}

/// Estimates times for an average recording on one thread, from those of the parts.
#[derive(Debug, Clone, Copy)]
pub struct Clock {
    pub original: f64,
    /// One front end's features.
    features: f64,
    fixed: f64,
}

impl Clock {
    /// `inference` is the original's time in its engines.
    pub fn new(inference: f64, overhead: Overhead) -> Self {
        let (fixed, features) = (inference * overhead.fixed, inference * overhead.features);
        Self {
            original: fixed + features * overhead.front_ends as f64 + inference,
            features,
            fixed,
        }
    }

    pub fn features_of(&self, setup: &Setup) -> f64 {
        self.features * setup.front_ends as f64
    }

    /// Of stages that each score a share of the windows.
    pub fn speedup<'a>(&self, stages: impl Iterator<Item = (&'a Setup, f64)>) -> f64 {
        let each = |(setup, reach): (&Setup, f64)| {
            setup.seconds_at(reach) + reach * self.features_of(setup)
        };
        self.original / (self.fixed + stages.map(each).sum::<f64>())
    }

    /// Of the whole ensemble with this much `inference` in place of `before`.
    pub fn speedup_of_engines(&self, before: f64, inference: f64) -> f64 {
        self.original / (self.original - before + inference)
    }
}
