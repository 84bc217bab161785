//! What all the recordings of one pass share: the pipelines, the conditions, and the checks on outputs.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use chorus_audio::{Audio, Signal};
use chorus_core::{Error, Result, collect_all};
use chorus_model::BySplit;
use chorus_model::saved::Saved;
use chorus_record::RunInfo;

use super::Tracks;
use super::costs::StageClock;
use super::grid::OutputGrid;
use super::output_check::{OutputCheck, OutputSummary};
use super::outputs::Outputs;
use super::rounds::{Cascaded, Rounds, Selection};
use crate::Env;
use crate::cache::{Cache, upkeep};
use crate::conditions::Conditions;
use crate::engines::Pipeline;

/// Where some classifiers' scores start from, each once.
#[derive(Clone, Default)]
pub(crate) struct Sources {
    pub models: Vec<Arc<BySplit<Pipeline>>>,
    pub saved: Vec<Arc<Saved>>,
    pub cascades: Vec<Cascaded>,
    /// Those of `models` that score only the windows that the cascades pass on to them.
    pub on_demand: Vec<Arc<BySplit<Pipeline>>>,
}

impl Sources {
    pub fn of_models(models: Vec<Arc<BySplit<Pipeline>>>) -> Self {
        Self { models, ..Self::default() }
    }

    pub fn is_on_demand(&self, model: &Arc<BySplit<Pipeline>>) -> bool {
        self.on_demand.iter().any(|own| Arc::ptr_eq(own, model))
    }

    pub fn pipelines(&self) -> impl Iterator<Item = &Pipeline> {
        self.models.iter().flat_map(|model| model.values())
    }
}

/// One pass of some classifiers over some recordings.
pub struct Scorer<'a> {
    pub(super) sources: &'a Sources,
    pub(super) conditions: &'a Conditions,
    pub(super) channel: Option<usize>,
    pub(super) env: &'a Env,
    /// The distinct bands that the models listen to.
    pub bands_hz: Vec<[f64; 2]>,
    pub(super) shortest_window: f64,
    pub(crate) clock: StageClock,
    /// What the first pass over a recording scores.
    first_pass: Arc<Selection>,
    /// One for each model.
    checks: Mutex<Vec<OutputCheck>>,
    pub(super) cache_failure: OnceLock<Error>,
    pub(super) inferred: AtomicU64,
    pub(super) cached: AtomicU64,
}

/// Why a recording has no outputs.
pub(crate) enum Fault {
    /// The fault is this file's, and the others can go on.
    Unreadable(Error),
    Fatal(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl<'a> Scorer<'a> {
    pub(crate) fn new(
        sources: &'a Sources,
        conditions: &'a Conditions,
        channel: Option<usize>,
        env: &'a Env,
    ) -> Self {
        let front_ends = || sources.pipelines().map(|pipeline| &pipeline.front_end);
        let mut bands_hz: Vec<[f64; 2]> =
            front_ends().map(|front_end| front_end.band_hz()).collect();
        bands_hz.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
        bands_hz.dedup();
        let check = |model| match sources.is_on_demand(model) {
            true => OutputCheck::of_close_calls(),
            false => OutputCheck::default(),
        };
        Self {
            sources,
            conditions,
            channel,
            env,
            bands_hz,
            shortest_window: front_ends()
                .filter(|front_end| !front_end.is_whole())
                .map(|front_end| front_end.window_seconds())
                .reduce(f64::min)
                .unwrap_or(0.0),
            clock: StageClock::default(),
            first_pass: Arc::new(match sources.on_demand[..] {
                [] => Selection::All,
                _ => Selection::AllBut(
                    sources.models.iter().map(|model| sources.is_on_demand(model)).collect(),
                ),
            }),
            checks: Mutex::new(sources.models.iter().map(check).collect()),
            cache_failure: OnceLock::new(),
            inferred: AtomicU64::new(0),
            cached: AtomicU64::new(0),
        }
    }

    pub(crate) fn start_clock(&mut self) {
        self.clock = StageClock::on(self.sources.models.len());
    }

    /// What each model's outputs have been like so far.
    pub(crate) fn output_summaries(&self) -> Vec<OutputSummary> {
        self.checks.lock().expect("no worker panicked").iter().map(OutputCheck::summary).collect()
    }

    /// Has the outputs judged together with those that an interrupted command summed up.
    pub(crate) fn resume_checks(&mut self, earlier: &[OutputSummary]) {
        let checks = self.checks.get_mut().expect("no worker panicked");
        checks.iter_mut().zip(earlier).for_each(|(check, seen)| *check = OutputCheck::after(*seen));
    }

    /// Scores sound that is in memory, without the cache. `name` seeds any noise.
    pub fn score_audio(&self, name: &str, audio: Audio) -> Result<Tracks> {
        let mut grid = self.empty_grid(None, 1);
        self.env.install(|| self.fill_unlabelled(&mut grid, &Signal::new(audio), name))?;
        self.check_outputs(grid, name)
    }

    /// Fills the grid of a sound that is no dataset's, through every round.
    pub(super) fn fill_unlabelled<'g>(
        &self,
        grid: &mut OutputGrid<'g>,
        signal: &Signal,
        name: &str,
    ) -> Result<()> {
        let fill = |grid: &mut OutputGrid<'g>| grid.fill(signal, name, self.conditions, |_, _| ());
        fill(grid)?;
        Rounds::new(self, grid, Vec::new()).finish(grid, fill)
    }

    /// Adds the work done and its warnings to `info`, or gives the error that makes its scores wrong.
    pub(crate) fn conclude(&self, info: &mut RunInfo) -> Result<()> {
        let checks = self.checks.lock().expect("no worker panicked");
        let models = self.sources.models.iter().map(|model| model.first().loaded());
        let verdicts =
            collect_all(checks.iter().zip(models).map(|(check, model)| check.verdict(model)))?;
        let unsaved = self
            .cache_failure
            .get()
            .map(|error| format!("logits were not cached: {}", error.message()));
        info.warnings.extend(verdicts.into_iter().flatten().chain(unsaved));
        info.windows_inferred += self.inferred.load(Ordering::Relaxed);
        info.windows_cached += self.cached.load(Ordering::Relaxed);
        Ok(())
    }

    /// Checks a full grid's outputs for signs of a wrong card, and turns them into tracks.
    pub(crate) fn check_outputs(&self, grid: OutputGrid<'_>, name: &str) -> Result<Tracks> {
        let OutputGrid { pipelines, outputs, .. } = grid;
        let mut checks = self.checks.lock().expect("no worker panicked");
        for ((check, trials), pipeline) in checks.iter_mut().zip(&outputs).zip(&pipelines) {
            let clean = trials[0].as_ref().expect("the grid is full");
            if let Some(width) = clean.width() {
                check.add(&clean.values, width, pipeline.loaded());
            }
        }
        drop(checks);
        let mut tracks = Tracks { partial: self.sources.on_demand.clone(), ..Tracks::default() };
        for ((model, pipeline), trials) in self.sources.models.iter().zip(pipelines).zip(outputs) {
            let track = |outputs: Option<Outputs>| {
                let track = outputs.expect("the grid is full").into_track(pipeline.loaded());
                Ok(vec![track.map_err(|error| error.context(format!("scoring {name}")))?])
            };
            tracks
                .models
                .push((Arc::clone(model), trials.into_iter().map(track).collect::<Result<_>>()?));
        }
        Ok(tracks)
    }

    /// A grid with the pipelines for a recording of `split`, and no outputs yet.
    pub(super) fn empty_grid(&self, split: Option<&str>, threads: usize) -> OutputGrid<'_> {
        OutputGrid {
            pipelines: self.sources.models.iter().map(|model| model.get(split)).collect(),
            outputs: vec![vec![None; self.conditions.trials.len()]; self.sources.models.len()],
            selection: Arc::clone(&self.first_pass),
            threads,
            clock: &self.clock,
            env: self.env,
        }
    }

    /// The threads to share each of so many recordings between, so that none is idle for long.
    pub(crate) fn threads_for_each(&self, recordings: usize) -> usize {
        let threads = self.env.threads();
        (4 * threads / recordings.max(1)).clamp(1, threads)
    }
}

impl Drop for Scorer<'_> {
    fn drop(&mut self) {
        if matches!(self.env.cache(), Cache::Local | Cache::Merged(_)) {
            // A cache that cannot be pruned cannot be written either, which `conclude` warns of.
            _ = upkeep::keep_local_within_limit();
        }
    }
}
