//! One way to run a member, or the student: what a stage of the cascade could be.

use std::collections::BTreeMap;

use chorus_ensemble::{Average, StageSpec, Track, merge_shifted};
use chorus_infer::Classifier;
use chorus_infer::scoring::Tracks;
use chorus_optimize::Outputs;

use super::original::Original;
use crate::suite::optimize::StagePrecision;

/// A later stage's batches are filled from about this many windows; see `Classifier::score_files`.
const WINDOWS_HELD: f64 = 32.0;
/// The share of the windows that is taken to reach a stage, until the stages are chosen.
pub const LIKELY_REACH: f64 = 0.5;

pub struct Candidate {
    /// What runs. For a member as written, [`Setup::apply`] adds the engine.
    pub stage: StageSpec,
    /// As reports call it.
    pub name: String,
    pub precision: StagePrecision,
    /// What it runs, and a copy for each of its member's shifts.
    pub copies: Vec<Classifier>,
    /// The engines and batches that give the same outputs as `copies`, whose own is the first.
    pub setups: Vec<Setup>,
    /// Whether it is the member as written.
    pub is_exact: bool,
}

/// An engine and a batch, as they were timed on one thread.
#[derive(Debug, Clone, PartialEq)]
pub struct Setup {
    /// `None` where a nested ensemble's own files name the engines.
    pub backend: Option<String>,
    /// As the tables name the engine.
    pub label: String,
    pub batch: usize,
    /// For an average recording, in full batches.
    pub seconds: f64,
    /// How many different features it needs for a window.
    pub front_ends: usize,
    /// To load it for all threads.
    pub start_up: f64,
}

impl Setup {
    pub fn apply(&self, stage: &mut StageSpec) {
        stage.backend.clone_from(&self.backend);
        stage.batch = Some(self.batch).filter(|batch| *batch > 1);
    }

    /// The seconds for an average recording, if this share of the windows reaches it.
    pub fn seconds_at(&self, reach: f64) -> f64 {
        // The last batch of some files is half empty on average, unless every window is there.
        let padding = (self.batch - 1) as f64 / WINDOWS_HELD * if reach < 1.0 { 0.5 } else { 0.0 };
        self.seconds * (reach + padding)
    }
}

impl Candidate {
    /// The setup that takes least time over so many `recordings`, of which a share reaches it.
    pub fn best_setup(&self, reach: f64, recordings: usize) -> &Setup {
        let cost = |setup: &Setup| setup.seconds_at(reach) * recordings as f64 + setup.start_up;
        self.setups.iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).expect("it has a setup")
    }
}

/// One recording's clean track from a member's `copies`.
pub fn merged_track(copies: &[Classifier], tracks: &Tracks, average: Average) -> Track {
    let own = Vec::from_iter(copies.iter().map(|copy| copy.tracks(tracks, 0)));
    match &own[..] {
        [only] => only[0].clone(),
        all => merge_shifted(&Vec::from_iter(all.iter().map(|own| &own[0])), average),
    }
}

/// One recording's scores from every member, and from those of the `wanted` candidates that are not one.
pub fn outputs(
    original: &Original<'_>,
    candidates: &[Candidate],
    wanted: &[usize],
    tracks: &Tracks,
) -> Outputs {
    let track = |copies: &[Classifier]| merged_track(copies, tracks, original.spec.average);
    let others = wanted.iter().filter(|index| !candidates[**index].is_exact);
    Outputs {
        members: original.members.iter().map(|copies| track(copies)).collect(),
        forms: BTreeMap::from_iter(others.map(|index| (*index, track(&candidates[*index].copies)))),
    }
}
