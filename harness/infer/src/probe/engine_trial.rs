//! Running a model on one engine, and comparing its outputs with the baseline.

use std::time::{Duration, Instant};

use chorus_core::{Activation, Matrix, Result};
use chorus_model::{Emits, Model};
use serde::Serialize;

use super::Probe;
use crate::engines::LoadedModel;

const MIN_TIMING: Duration = Duration::from_millis(100);

#[derive(Debug, Serialize)]
pub struct EngineTrial {
    pub backend: String,
    pub version: String,
    /// From the baseline, in any output of any window.
    pub largest_difference: f32,
    /// The windows whose top class, or under a sigmoid whose set of classes, is not the baseline's.
    pub flipped: usize,
    pub batching: Batching,
    /// The quickest pass over the windows, on one thread, for each window.
    pub milliseconds: f64,
    pub agrees: bool,
    #[serde(skip)]
    pub(super) ignores_input: bool,
}

/// How the answers at the probe's batch size compare with those at 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Batching {
    NotTried,
    /// The network takes this many at a time, whatever is asked.
    Only(usize),
    LargestDifference(f32),
}

impl EngineTrial {
    /// The first engine that runs sets `baseline`, if the user's reference has not.
    pub(super) fn run(
        probe: &Probe,
        load: impl Fn(usize) -> Result<LoadedModel>,
        windows: &[Vec<f32>],
        baseline: &mut Option<Matrix>,
    ) -> Result<Self> {
        let loaded = load(1)?;
        let started = Instant::now();
        let mut quickest = Duration::MAX;
        let outputs = loop {
            let pass = Instant::now();
            let outputs = loaded.outputs(windows)?;
            quickest = quickest.min(pass.elapsed());
            if started.elapsed() > MIN_TIMING {
                break outputs;
            }
        };
        // Refuses outputs that cannot be what the card says they are.
        loaded.logits(outputs.clone())?;
        let batching = match (probe.batch > 1).then(|| load(probe.batch)).transpose()? {
            None => Batching::NotTried,
            Some(batched) if batched.runtime.batch == loaded.runtime.batch => {
                Batching::Only(loaded.runtime.batch)
            }
            Some(batched) => {
                Batching::LargestDifference(batched.outputs(windows)?.max_difference(&outputs))
            }
        };
        let baseline = baseline.get_or_insert_with(|| outputs.clone());
        let largest_difference = outputs.max_difference(baseline);
        let batches_agree = match batching {
            Batching::LargestDifference(difference) => difference <= probe.tolerance,
            _ => true,
        };
        let decided = |outputs: &Matrix, row| decision(&loaded.model, outputs, row);
        let is_first_answer =
            |row: &[f32]| row.iter().zip(outputs.row(0)).all(|(a, b)| (a - b).abs() < 1e-5);
        Ok(Self {
            backend: loaded.label(),
            version: loaded.version.clone(),
            largest_difference,
            flipped: (0..windows.len())
                .filter(|&row| decided(&outputs, row) != decided(baseline, row))
                .count(),
            batching,
            milliseconds: quickest.as_secs_f64() * 1e3
                / windows.len().next_multiple_of(loaded.runtime.batch) as f64,
            agrees: largest_difference <= probe.tolerance && batches_agree,
            ignores_input: windows.iter().any(|window| *window != windows[0])
                && outputs.rows().all(is_first_answer),
        })
    }
}

/// The classes that a window's raw outputs predict.
fn decision(model: &Model, outputs: &Matrix, row: usize) -> Vec<usize> {
    let lowest = match model.activation {
        Activation::Softmax => outputs.row(row).iter().copied().fold(f32::MIN, f32::max),
        Activation::Sigmoid if model.card.emits == Some(Emits::Probabilities) => 0.5,
        Activation::Sigmoid => 0.0,
    };
    (0..outputs.column_count()).filter(|&class| outputs.row(row)[class] >= lowest).collect()
}
