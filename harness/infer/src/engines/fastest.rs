//! `backend = "fastest"`: the quickest engine and batch size among those that give the same answer.

use std::time::{Duration, Instant};

use chorus_core::backend::{Batch, Output, Precision, State};
use chorus_core::{Error, Matrix, Result};

use super::choice::readers;
use super::loaded::test_features;
use super::{LoadedModel, Runtime};
use crate::Env;

const BATCHES: [usize; 3] = [1, 8, 32];
/// Engines that compute in f32 agree within about 2e-5.
const AGREEMENT: f32 = 1e-3;
const TIME_FOR_EACH: Duration = Duration::from_millis(60);
/// Batching saves a call's overhead, which is nothing beside a window that takes this long.
const TOO_SLOW_TO_BATCH: Duration = Duration::from_millis(100);

/// `reference` is the engine that `auto` chose; every other must agree with it.
pub(super) fn measure(reference: LoadedModel, max_batch: usize, env: &Env) -> Result<LoadedModel> {
    let (model, runtime) = (reference.model.clone(), reference.runtime);
    if runtime.precision != Precision::F32 {
        return Err(Error::input("`fastest` chooses among engines that agree in f32")
            .help("name the backend to compute in bf16"));
    }
    let windows = test_features(&model.front_end, 3);
    let expected = reference.outputs(&windows)?;
    let mut best = (time_per_window(&reference, &windows, TIME_FOR_EACH, None)?, reference);
    for backend in readers(&model, env) {
        let mut previous = Duration::MAX;
        for batch in BATCHES.into_iter().filter(|&batch| batch <= max_batch) {
            let Ok(candidate) = LoadedModel::new(&model, backend, Runtime { batch, ..runtime })
            else {
                break;
            };
            if !gives(&candidate, &windows, &expected) {
                break;
            }
            let time = time_per_window(&candidate, &windows, TIME_FOR_EACH, None)?;
            if time < best.0 {
                best = (time, candidate);
            }
            // A larger batch is worth trying only while batching helps and could still win.
            if time > previous || time > 3 * best.0 || time > TOO_SLOW_TO_BATCH {
                break;
            }
            previous = time;
        }
    }
    let (time, winner) = best;
    let milliseconds = time.as_secs_f64() * 1e3;
    env.observer().notice(&format!(
        "{} is fastest on {} at batch {}: {milliseconds:.3} ms a window",
        model.name,
        winner.label(),
        winner.runtime.batch
    ));
    Ok(winner)
}

fn gives(loaded: &LoadedModel, windows: &[Vec<f32>], expected: &Matrix) -> bool {
    loaded.outputs(windows).is_ok_and(|outputs| outputs.max_difference(expected) <= AGREEMENT)
}

impl LoadedModel {
    /// Whether it answers some test sounds as `other` does, but for rounding.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let windows = test_features(&self.model.front_end, 3);
        other.outputs(&windows).is_ok_and(|expected| gives(self, &windows, &expected))
    }

    /// The engine's time for one window of a full batch, from calls that go on for `how_long`.
    /// With a clock of `cpu_seconds`, the time that other programs take from a call is left out.
    pub fn time_per_window(
        &self,
        how_long: Duration,
        cpu_seconds: Option<fn() -> f64>,
    ) -> Result<Duration> {
        time_per_window(self, &test_features(&self.model.front_end, 1), how_long, cpu_seconds)
    }
}

/// The best of several calls, since other work on the machine only ever adds time.
fn time_per_window(
    loaded: &LoadedModel,
    windows: &[Vec<f32>],
    how_long: Duration,
    cpu_seconds: Option<fn() -> f64>,
) -> Result<Duration> {
    let (mut inputs, mut output) = (Vec::new(), Output::default());
    let mut state = loaded.model.card.has_state().then(State::default);
    windows
        .iter()
        .cycle()
        .take(loaded.runtime.batch)
        .for_each(|features| loaded.model.append_input(features, &mut inputs));
    let mut session = loaded.session()?;
    let (started, mut best, mut calls) = (Instant::now(), Duration::MAX, 0);
    while calls < 2 || started.elapsed() < how_long {
        let (cpu_before, call) = (cpu_seconds.map(|clock| clock()), Instant::now());
        session.run_batch(Batch { state: state.as_mut(), ..Batch::of(&inputs) }, &mut output)?;
        best = best.min(call.elapsed());
        let used = cpu_seconds.zip(cpu_before).map(|(clock, before)| clock() - before);
        best = used
            .filter(|used| *used > 0.0)
            .map_or(best, |used| best.min(Duration::from_secs_f64(used)));
        calls += 1;
    }
    Ok(best / loaded.runtime.batch as u32)
}
