//! The further passes over a recording that cascades ask for.
//!
//! The first pass runs the models that score every window, and only lists the windows of the
//! others. Each later round asks every cascade which windows its next stage lacks, and runs just those.

use std::collections::HashSet;
use std::sync::Arc;

use chorus_audio::Window;
use chorus_core::{Error, Result, Span};
use chorus_ensemble::{Track, span_bits};
use chorus_model::{BySplit, ConfiguredModel, Source, System};

use super::outputs::Outputs;
use super::{OutputGrid, Scorer};
use crate::engines::Pipeline;

/// A cascade, with what runs each of its models.
#[derive(Clone)]
pub(crate) struct Cascaded {
    pub system: System,
    pub models: Vec<(Arc<ConfiguredModel>, Arc<BySplit<Pipeline>>)>,
}

/// The windows that one pass over a recording scores, wherever its grid has a gap.
pub(crate) enum Selection {
    All,
    /// All, but for the pipelines that are marked here. Their windows are only listed.
    AllBut(Vec<bool>),
    /// By pipeline and trial, the [bits](span_bits) of their spans.
    Only(Vec<Vec<HashSet<[u64; 2]>>>),
}

impl Selection {
    pub fn scores(&self, pipeline: usize, trial: usize, window: &Window) -> bool {
        match self {
            Self::Only(spans) => spans[pipeline][trial].contains(&span_bits(&window.span)),
            _ => self.scores_all(pipeline),
        }
    }

    pub fn scores_all(&self, pipeline: usize) -> bool {
        !matches!(self, Self::Only(_)) && !self.lists(pipeline)
    }

    pub fn lists(&self, pipeline: usize) -> bool {
        matches!(self, Self::AllBut(is_listed) if is_listed[pipeline])
    }
}

/// Works out, round after round, what the cascades still lack of one grid.
pub(super) struct Rounds<'a> {
    scorer: &'a Scorer<'a>,
    /// One for each table of saved predictions, unless the sound is no dataset's.
    saved: Vec<Track>,
    /// By trial and pipeline, the track of the outputs so far; `None` once they have changed.
    tracks: Vec<Vec<Option<Track>>>,
    /// By trial, whether there is nothing more to ask.
    is_settled: Vec<bool>,
}

impl<'a> Rounds<'a> {
    pub fn new(scorer: &'a Scorer<'a>, grid: &OutputGrid<'_>, saved: Vec<Track>) -> Self {
        let has_cascades = !scorer.sources.cascades.is_empty();
        let trials = grid.outputs.first().filter(|_| has_cascades).map_or(0, Vec::len);
        Self {
            scorer,
            saved,
            tracks: vec![vec![None; grid.outputs.len()]; trials],
            is_settled: vec![false; trials],
        }
    }

    /// Has `run` fill the gaps of one round's grid after another, and adds their rows to `grid`,
    /// until the cascades have all they need.
    pub fn finish<'g>(
        mut self,
        grid: &mut OutputGrid<'g>,
        mut run: impl FnMut(&mut OutputGrid<'g>) -> Result<()>,
    ) -> Result<()> {
        while let Some(mut round) = self.next(grid) {
            run(&mut round)?;
            for (pipeline, trials) in round.outputs.into_iter().enumerate() {
                for (trial, more) in trials.into_iter().enumerate() {
                    if more.as_ref().is_some_and(|more| more.windows.is_empty()) {
                        continue;
                    }
                    let outputs = grid.outputs[pipeline][trial].as_mut();
                    if !outputs.zip(more).is_some_and(|(outputs, more)| outputs.add_rows(more)) {
                        return Err(Error::input("the sound changed between a cascade's stages")
                            .help("wait until nothing writes to the file, and try again"));
                    }
                    self.tracks[trial][pipeline] = None;
                }
            }
        }
        Ok(())
    }

    /// A grid whose gaps are the next round's work; `None` if there is none.
    pub fn next<'g>(&mut self, grid: &OutputGrid<'g>) -> Option<OutputGrid<'g>> {
        let trials = self.is_settled.len();
        let mut lacking = vec![vec![HashSet::new(); trials]; grid.outputs.len()];
        for trial in 0..trials {
            if !self.is_settled[trial] {
                self.is_settled[trial] = self.ask(grid, trial, &mut lacking).unwrap_or(true);
            }
            if self.is_settled[trial] {
                self.tracks[trial] = Vec::new();
            }
        }
        if self.is_settled.iter().all(|is_settled| *is_settled) {
            return None;
        }
        let gap = |spans: &HashSet<_>| spans.is_empty().then(Outputs::default);
        // Which windows share a batch can move a last digit, and so must not depend on the threads.
        let is_batched = grid.pipelines.iter().any(|pipeline| pipeline.batch() > 1);
        Some(OutputGrid {
            pipelines: grid.pipelines.clone(),
            outputs: lacking.iter().map(|trials| trials.iter().map(gap).collect()).collect(),
            selection: Arc::new(Selection::Only(lacking)),
            threads: if is_batched { 1 } else { grid.threads },
            ..*grid
        })
    }

    /// Adds the windows that one trial lacks to `lacking`, and returns whether there are none.
    /// `None` if its outputs are missing or faulty, which the checks after the rounds report.
    fn ask(
        &mut self,
        grid: &OutputGrid<'_>,
        trial: usize,
        lacking: &mut [Vec<HashSet<[u64; 2]>>],
    ) -> Option<bool> {
        let (sources, mut is_settled) = (self.scorer.sources, true);
        let outputs = |pipeline: usize| grid.outputs[pipeline][trial].as_ref();
        for Cascaded { system, models } in &sources.cascades {
            if self.saved.is_empty() && !system.saved().is_empty() {
                continue;
            }
            let place = |wanted: &Arc<ConfiguredModel>| {
                let (_, pipelines) = models.iter().find(|(own, _)| Arc::ptr_eq(own, wanted))?;
                sources.models.iter().position(|own| Arc::ptr_eq(own, pipelines))
            };
            let place = |model: &_| place(model).expect("each of the system's models is loaded");
            for pipeline in models.iter().map(|(model, _)| place(model)) {
                if self.tracks[trial][pipeline].is_none() {
                    let track =
                        outputs(pipeline)?.clone().into_track(grid.pipelines[pipeline].loaded());
                    self.tracks[trial][pipeline] = Some(track.ok()?);
                }
            }
            let of_source = |source: Source<'_>| match source {
                Source::Model(model) => self.tracks[trial][place(model)].as_slice(),
                Source::Saved(saved) => {
                    let place = sources.saved.iter().position(|own| Arc::ptr_eq(own, saved));
                    &self.saved[place.expect("each saved table is a source")..][..1]
                }
            };
            let mut is_scored = |model: &Arc<ConfiguredModel>, wanted: Option<&[Span]>| {
                let pipeline = place(model);
                let outputs = outputs(pipeline).expect("its track was made");
                let spans = outputs.lacking(wanted, grid.pipelines[pipeline]);
                lacking[pipeline][trial].extend(spans.iter().map(span_bits));
                spans.is_empty()
            };
            is_settled &= system.is_scored(&of_source, &mut is_scored);
        }
        Some(is_settled)
    }
}
