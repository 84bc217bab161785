//! Running a model on one engine, and comparing its outputs with the baseline.

use std::ops::Range;
use std::time::{Duration, Instant};

use chorus_core::{Error, Matrix, Result};
use serde::Serialize;

use super::{DEFAULT_TOLERANCE, Probe};
use crate::Observer;
use crate::engines::{Changes, LoadedModel, is_quantised};

const MIN_TIMING: Duration = Duration::from_millis(100);
/// A slow engine is given only as many windows as it can score in this time, and one at least.
const MAX_PASS: Duration = Duration::from_secs(5);

#[derive(Debug, Serialize)]
pub struct EngineTrial {
    pub backend: String,
    pub version: String,
    /// How many of the first windows were compared: all, unless an engine was too slow for that.
    pub windows: usize,
    /// The frames in each window's output, if it has any.
    pub frames: Option<usize>,
    /// From the baseline, in any output of any window.
    pub largest_difference: f32,
    /// The windows whose top class, or under a sigmoid whose set of classes, is not the baseline's,
    /// in any frame.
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
    /// Loading and scoring, at a batch of 1 and at the larger one.
    pub(super) const STEPS: u64 = 4;

    /// The first engine that runs sets `baseline`, if the user's reference has not.
    pub(super) fn run(
        probe: &Probe,
        load: impl Fn(usize) -> Result<LoadedModel>,
        windows: &[Vec<f32>],
        real_steps: &[Option<usize>],
        baseline: &mut Option<Matrix>,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let loaded = load(1)?;
        observer.advance(1);
        let started = Instant::now();
        let first = loaded.padded_outputs(&windows[..1], real_steps)?;
        let first_call = started.elapsed();
        let affordable = affordable_windows(first_call, loaded.runtime.batch);
        if affordable < windows.len() {
            observer.notice(&format!(
                "{} takes {:.1} s for a call, so it is tried on {affordable} of the {} windows",
                loaded.label(),
                first_call.as_secs_f64(),
                windows.len()
            ));
        }
        let known = baseline.as_ref().map_or(usize::MAX, Matrix::row_count);
        let windows = &windows[..windows.len().min(affordable).min(known)];
        let (outputs, quickest) = if windows.len() == 1 && first_call > MIN_TIMING {
            (first, first_call)
        } else {
            quickest_pass(&loaded, windows, real_steps)?
        };
        observer.advance(1);
        // Refuses outputs that cannot be what the card says they are.
        loaded.logits(outputs.clone())?;
        let tries_batch = probe.batch > 1 && probe.batch <= affordable;
        let batched = tries_batch.then(|| load(probe.batch)).transpose()?;
        observer.advance(1);
        let batching = match batched {
            None => Batching::NotTried,
            Some(batched) if batched.runtime.batch == loaded.runtime.batch => {
                Batching::Only(loaded.runtime.batch)
            }
            Some(batched) => Batching::LargestDifference(
                batched.padded_outputs(windows, real_steps)?.max_difference(&outputs),
            ),
        };
        let baseline = baseline.get_or_insert_with(|| outputs.clone());
        if baseline.column_count() != outputs.column_count() {
            return Err(Error::input(format!(
                "{} gives each window {} outputs, but they are to be compared with {}",
                loaded.label(),
                outputs.column_count(),
                baseline.column_count()
            ))
            .help(
                "save `logits` as the network gives them, with the windows along the first axis",
            ));
        }
        let compared = baseline.rows().take(windows.len()).flatten().copied().collect();
        let baseline = &Matrix::new(baseline.column_count(), compared);
        let largest_difference = outputs.max_difference(baseline);
        let tolerance = probe.tolerance.unwrap_or(DEFAULT_TOLERANCE);
        let batches_agree = match batching {
            Batching::LargestDifference(difference) => difference <= tolerance,
            _ => true,
        };
        let changes_in = |windows: Range<usize>| {
            let width = outputs.column_count();
            let [given, expected] = [&outputs, baseline].map(|all| {
                let own = &all.values()[windows.start * width..windows.end * width];
                loaded.rows_of_frames(Matrix::new(width, own.to_vec()))
            });
            Changes::between(&loaded.model, &given, &expected)
        };
        // A user's reference also checks the front end, whose faults may change no decision.
        let decides_alike = || {
            probe.tolerance.is_none()
                && probe.reference.is_none()
                && is_quantised(&loaded.model)
                && changes_in(0..windows.len()).beyond_rounding().is_none()
        };
        let is_first_answer =
            |row: &[f32]| row.iter().zip(outputs.row(0)).all(|(a, b)| (a - b).abs() < 1e-5);
        Ok(Self {
            backend: loaded.label(),
            version: loaded.version.clone(),
            windows: windows.len(),
            frames: loaded
                .has_frames()
                .then(|| outputs.column_count() / loaded.model.classes.len()),
            largest_difference,
            flipped: (0..windows.len()).filter(|&row| changes_in(row..row + 1).changed > 0).count(),
            batching,
            milliseconds: quickest.as_secs_f64() * 1e3
                / windows.len().next_multiple_of(loaded.runtime.batch) as f64,
            agrees: (largest_difference <= tolerance || decides_alike()) && batches_agree,
            ignores_input: windows.iter().any(|window| *window != windows[0])
                && outputs.rows().all(is_first_answer),
        })
    }
}

/// The windows that fit [`MAX_PASS`], where a `call` scores `batch` of them.
fn affordable_windows(call: Duration, batch: usize) -> usize {
    (MAX_PASS.div_duration_f64(call) as usize).max(1).saturating_mul(batch)
}

fn quickest_pass(
    loaded: &LoadedModel,
    windows: &[Vec<f32>],
    real_steps: &[Option<usize>],
) -> Result<(Matrix, Duration)> {
    let (started, mut quickest) = (Instant::now(), Duration::MAX);
    loop {
        let pass = Instant::now();
        let outputs = loaded.padded_outputs(windows, real_steps)?;
        quickest = quickest.min(pass.elapsed());
        if started.elapsed() > MIN_TIMING {
            return Ok((outputs, quickest));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_engine_gets_fewer_windows_but_always_one_call() {
        let windows =
            |milliseconds, batch| affordable_windows(Duration::from_millis(milliseconds), batch);
        assert_eq!([windows(10, 1), windows(2_000, 1), windows(60_000, 1)], [500, 2, 1]);
        assert_eq!([windows(60_000, 8), windows(0, 8)], [8, usize::MAX]);
    }
}
