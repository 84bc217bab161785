//! Ensembles that run in stages, and which of their models' windows they need.

use std::borrow::Cow;
use std::sync::Arc;

use chorus_core::written::within;
use chorus_core::{Error, Result, Span};
use chorus_ensemble::{
    Cascade, CascadeSpec, EnsembleSpec, Input, Needed, StageTracks, Track, windows_behind,
};

use crate::system::{ConfiguredModel, Ensemble, Kind, Source, Stages, System};

/// The most windows in one call of an engine.
pub const MAX_BATCH: usize = 4096;

/// Is asked whether a model has scored some of its track's windows, or all for `None`.
pub type IsScored<'a> = dyn FnMut(&Arc<ConfiguredModel>, Option<&[Span]>) -> bool + 'a;

/// Checks what can be before any model is read. Errors name their key within `[cascade]`.
pub(crate) fn check_stages(cascade: &CascadeSpec, ensemble: &EnsembleSpec) -> Result<()> {
    cascade.check(&ensemble.members)?;
    cascade.stages.iter().enumerate().try_for_each(|(index, stage)| {
        within("batch", stage.batch.unwrap_or(1), 1..=MAX_BATCH)
            .map_err(|error| error.at(index).at("stage"))
    })
}

impl System {
    /// Gives an ensemble the stages that its file describes. `systems` are as in [`Stages::systems`].
    ///
    /// # Panics
    /// Unless it is an ensemble whose spec has a cascade.
    pub fn with_stages(mut self, systems: Vec<Vec<Self>>) -> Result<Self> {
        let Kind::Ensemble(ensemble) = &mut self.kind else { panic!("only ensembles have stages") };
        let written = &ensemble.spec.cascade.as_ref().expect("the spec has a cascade").stages;
        let members = Vec::from_iter(ensemble.members.iter().map(|copies| copies[0].described()));
        let others = written.iter().zip(&systems).filter(|(stage, _)| stage.model.is_some());
        let others = Vec::from_iter(others.map(|(_, copies)| copies[0].described()));
        let cascade = Cascade::new(&ensemble.spec, &members, &others)?;
        if let Some(index) = ensemble.members.iter().position(|all| all[0].needs_all_recordings()) {
            return Err(Error::input(
                "a cascade cannot hold a rank average, which needs every score",
            )
            .help("use another average there, or remove [cascade]")
            .at(index)
            .at("members"));
        }
        ensemble.stages = Some(Stages { cascade, systems });
        Ok(self)
    }

    /// Its own stages, if it is a cascade.
    pub fn stages(&self) -> Option<&Stages> {
        if let Kind::Ensemble(ensemble) = &self.kind { ensemble.stages.as_ref() } else { None }
    }

    /// Itself if it is a cascade, and else the outermost cascades within it.
    pub fn cascades(&self) -> Vec<&Self> {
        match &self.kind {
            Kind::Ensemble(ensemble) if ensemble.stages.is_some() => vec![self],
            Kind::Ensemble(ensemble) => ensemble.parts().flat_map(Self::cascades).collect(),
            Kind::Model(_) | Kind::Saved(_) => Vec::new(),
        }
    }

    /// The models that score every window, whatever any cascade decides; with repeats.
    pub fn models_always_run(&self) -> Vec<&Arc<ConfiguredModel>> {
        match (&self.kind, self.stages()) {
            (Kind::Model(model), _) => vec![model],
            (Kind::Saved(_), _) => Vec::new(),
            (_, Some(stages)) => {
                stages.systems[0].iter().flat_map(Self::models_always_run).collect()
            }
            (Kind::Ensemble(ensemble), None) => {
                ensemble.members.iter().flatten().flat_map(Self::models_always_run).collect()
            }
        }
    }

    /// Asks about the windows that it needs next for one recording, and returns whether all are
    /// scored. `of_source` gives that recording's tracks, with any values in the rows not yet scored.
    pub fn is_scored<'a>(
        &self,
        of_source: &impl Fn(Source<'_>) -> &'a [Track],
        ask: &mut IsScored<'_>,
    ) -> bool {
        self.are_windows_scored(None, of_source, ask)
    }

    fn are_windows_scored<'a>(
        &self,
        windows: Option<&[Span]>,
        of_source: &impl Fn(Source<'_>) -> &'a [Track],
        ask: &mut IsScored<'_>,
    ) -> bool {
        let ensemble = match &self.kind {
            Kind::Model(model) => return ask(model, windows),
            Kind::Saved(_) => return true,
            Kind::Ensemble(ensemble) => ensemble,
        };
        // A cascade within a cascade takes the whole recording, if any of it is wanted.
        if let Some(stages) = &ensemble.stages {
            let is_there = |Needed { input, windows, .. }: Needed<'_>| {
                let copies = match input {
                    Input::Member(index) => &ensemble.members[index],
                    Input::Stage(index) => &stages.systems[index],
                };
                windows.is_empty() || are_copies_scored(copies, Some(windows), of_source, ask)
            };
            let tracks = ensemble.stage_tracks(stages, of_source);
            let all: Vec<&Track> = tracks.iter().map(|tracks| &tracks[0]).collect();
            return stages.cascade.run_asking(ensemble.split(&all), is_there).is_some();
        }
        let windows = windows.filter(|_| !ensemble.combiner.rules().link_windows());
        let own = windows.map(|windows| (windows, self.tracks(of_source)));
        let mut are_scored = true;
        for copies in &ensemble.members {
            let behind = own.as_ref().map(|(windows, own)| {
                windows_behind(windows, &own[0], &copies[0].tracks(of_source)[0], false)
            });
            are_scored &= are_copies_scored(copies, behind.as_deref(), of_source, ask);
        }
        are_scored
    }
}

/// Asks about a member and each of its shifted copies. `windows` are the member's own.
fn are_copies_scored<'a>(
    copies: &[System],
    windows: Option<&[Span]>,
    of_source: &impl Fn(Source<'_>) -> &'a [Track],
    ask: &mut IsScored<'_>,
) -> bool {
    let mut are_scored = copies[0].are_windows_scored(windows, of_source, ask);
    for copy in &copies[1..] {
        let behind = windows.map(|windows| {
            let (unmoved, moved) = (copies[0].tracks(of_source), copy.tracks(of_source));
            windows_behind(windows, &unmoved[0], &moved[0], true)
        });
        are_scored &= copy.are_windows_scored(behind.as_deref(), of_source, ask);
    }
    are_scored
}

impl Ensemble {
    /// Each member's tracks, and then each stage's.
    fn stage_tracks<'a>(
        &self,
        stages: &Stages,
        of_source: &impl Fn(Source<'_>) -> &'a [Track],
    ) -> Vec<Cow<'a, [Track]>> {
        let all = self.members.iter().chain(&stages.systems);
        all.map(|copies| self.merged_tracks(copies, of_source)).collect()
    }

    fn split<'t>(&self, all: &'t [&'t Track]) -> StageTracks<'t> {
        let (members, stages) = all.split_at(self.members.len());
        StageTracks { members, stages }
    }

    /// The cascade's track for each recording.
    pub(crate) fn run_stages<'a>(
        &self,
        stages: &Stages,
        of_source: &impl Fn(Source<'_>) -> &'a [Track],
    ) -> Vec<Track> {
        let tracks = self.stage_tracks(stages, of_source);
        let run = |recording: usize| {
            let all: Vec<&Track> = tracks.iter().map(|tracks| &tracks[recording]).collect();
            stages.cascade.run(self.split(&all))
        };
        (0..tracks[0].len()).map(run).collect()
    }
}
