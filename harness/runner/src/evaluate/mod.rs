//! How well a plan's systems classify: everything between logits and the run's record.

mod bands;
mod clips;
mod collect;
mod columns;
mod hierarchy;
mod media;
mod probes;
mod units;

use std::sync::OnceLock;

use chorus_core::{Error, Result, Seed, list_some};
use chorus_ensemble::{Hierarchy, Taxonomy};
use chorus_record::{ConditionInfo, MetricInfo, Run};

pub use self::collect::Collected;
pub use self::columns::{Columns, Projection};
pub use self::hierarchy::{UNKNOWN, read_taxonomy};
pub(crate) use self::media::playable;
pub use self::units::{Units, no_units};
use crate::Context;
use crate::conditions::Conditions;
use crate::engines::{Lane, Lineup};
use crate::figures::{self, Settings, Slicing};
use crate::plan::Plan;
use crate::recordings::Recordings;
use crate::scoring::{Scorer, Tracks};
use crate::systems::System;

/// An evaluation that is checked and ready to run.
pub struct Evaluation<'a> {
    pub plan: &'a Plan,
    pub lineup: &'a Lineup,
    pub columns: Columns,
    pub entrants: Vec<Entrant<'a>>,
    /// The scored recordings' units and window scores, once a suite with an ablation has been scored.
    pub kept: OnceLock<(Vec<Units>, Tracks)>,
    calibration: Option<Recordings>,
    taxonomy: Option<(Taxonomy, Hierarchy)>,
}

/// One system on one backend.
pub struct Entrant<'a> {
    pub system: &'a System,
    pub lane: &'a Lane,
    /// As the tables name it.
    pub backend: String,
    pub projection: Projection,
}

impl<'a> Evaluation<'a> {
    pub fn new(plan: &'a Plan, lineup: &'a Lineup) -> Result<Self> {
        if let Some((_, model)) = plan
            .parts
            .iter()
            .flat_map(|part| &part.models)
            .find(|(_, model)| model.card.weights.random.is_some())
        {
            let error = Error::input(format!(
                "{} has random weights, so its answers mean nothing",
                model.name
            ));
            return Err(plan.source.locate(error.help("give it trained weights, or only time it: add [latency] or [throughput] and remove `metrics`").at("metrics")));
        }
        for saved in &lineup.saved {
            if plan.conditions.trials.len() > 1 {
                let error = Error::input(format!(
                    "{} is saved predictions, which cannot hear noise or perturbations",
                    saved.name
                ));
                return Err(plan
                    .source
                    .locate(error.help("score it in a suite of its own, on clean audio")));
            }
            let clips: Vec<_> =
                plan.recordings.readable.iter().map(|recording| &recording.clip).collect();
            saved.check_covers(clips.iter().copied())?;
            saved.check_rows_are_used(&plan.dataset, &plan.recordings.readable)?;
            saved.check_is_not_the_truth(&plan.dataset, &plan.recordings.readable)?;
        }
        clips::check_slices(plan)?;
        let splits = &plan.suite.calibrate_on;
        let calibration =
            (!splits.is_empty()).then(|| plan.held_out(splits, "calibrate_on")).transpose()?;
        let columns = Columns::new(
            &plan.dataset,
            &plan.systems,
            [&plan.recordings].into_iter().chain(&calibration),
        )?;
        let taxonomy = hierarchy::prepare(plan, &columns.classes)?;

        let mut entrants: Vec<Entrant<'a>> = Vec::new();
        for system in &plan.systems {
            for lane in &lineup.lanes {
                // A system whose files name its engine is the same in every lane.
                let is_new = |backend: &String| {
                    !entrants
                        .iter()
                        .any(|other| other.system.name == system.name && other.backend == *backend)
                };
                if let Some(backend) = lineup.backend_of(system, lane).filter(is_new) {
                    entrants.push(Entrant {
                        system,
                        lane,
                        backend,
                        projection: columns.projection(system),
                    });
                }
            }
            if entrants.last().is_none_or(|last| last.system.name != system.name) {
                let error = Error::input(
                    "none of the suite's backends runs all of this ensemble's members",
                );
                return Err(error
                    .in_file(&system.path)
                    .help("use `backend = \"auto\"`, or give each member its own `backend`"));
            }
        }
        Ok(Self { plan, lineup, columns, entrants, kept: OnceLock::new(), calibration, taxonomy })
    }

    pub fn settings<'s>(
        &'s self,
        conditions: &'s [ConditionInfo],
        slices: &'s [Slicing],
    ) -> Settings<'s> {
        let Plan { suite, dataset, metrics, .. } = self.plan;
        Settings {
            task: dataset.task,
            classes: dataset.classes.len(),
            positive: dataset.positive,
            metrics,
            threshold: suite.threshold,
            resamples: suite.resamples,
            seed: Seed(suite.seed),
            conditions,
            slices,
        }
    }

    /// Scores the recordings, and adds all that follows from the scores to `run`.
    pub fn run(&self, run: &mut Run, context: &Context<'_>) -> Result<()> {
        let plan = self.plan;
        let (collected, bands_hz) = self.score(&plan.conditions, &plan.recordings, run, context)?;
        let (leaks, probes) = rayon::join(|| clips::leaks(plan, &collected), || self.probe_rows());
        let conditions: Vec<ConditionInfo> = plan
            .conditions
            .treatments()
            .map(|treatment| plan.conditions.describe(treatment))
            .collect();
        let slicings = clips::slicings(plan, &collected, &leaks);
        let settings = self.settings(&conditions, &slicings);

        let mut tables = figures::measure(&collected.scores, &settings);
        if let Some(recordings) = &self.calibration {
            let (validation, _) = self.score(&Conditions::clean(), recordings, run, context)?;
            tables.append(figures::calibrate(&validation.scores, &collected.scores, &settings));
        }
        tables.hierarchy = self.hierarchy_rows(&collected.scores, &settings);
        tables.band_snr = bands::snr_rows(plan, &collected, &bands_hz);
        tables.clips = clips::rows(&collected, &leaks);
        tables.probes = probes;

        run.media = media::gather(plan, &collected, &tables)?;
        run.tables.append(tables);
        run.info.warnings.extend(self.warnings(&collected));
        run.info.dataset = clips::summarise(plan, &collected, &leaks);
        run.info.metrics = plan
            .metrics
            .iter()
            .map(|metric| MetricInfo {
                name: metric.name(),
                title: metric.title(),
                higher_is_better: metric.higher_is_better(),
            })
            .collect();
        run.info.conditions = conditions;
        run.info.repeats =
            plan.conditions.trials.iter().map(|trial| trial.repeat + 1).max().unwrap_or(1);
        run.info.band_hz = plan.conditions.band_hz;
        run.scores = collected.scores;
        Ok(())
    }

    /// Also gives the bands that the recordings' facts are for.
    fn score<'r>(
        &self,
        conditions: &Conditions,
        recordings: &'r Recordings,
        run: &mut Run,
        context: &Context<'_>,
    ) -> Result<(Collected<'r>, Vec<[f64; 2]>)> {
        let scorer = Scorer::new(self.lineup, conditions, self.plan.dataset.channel, context.cache);
        let collected = self.collect(&scorer, conditions, recordings, context.observer)?;
        scorer.conclude(&mut run.info)?;
        if collected.scores.units.is_empty() {
            let purpose = match recordings.splits().join(", ") {
                splits if splits.is_empty() => "to score".to_owned(),
                splits => format!("to score in {splits}"),
            };
            return Err(no_units(&self.plan.dataset, &purpose));
        }
        Ok((collected, scorer.bands_hz))
    }

    fn warnings(&self, collected: &Collected<'_>) -> Vec<String> {
        const MAX_NAMED: usize = 20;
        let scored = &collected.scored;
        let mut warnings = bands::nyquist_warnings(self.plan);
        let of_files = scored.recordings.iter().flat_map(|(recording, facts)| {
            facts.warnings.iter().cloned().chain(recording.clip.events_past(facts.seconds))
        });
        let of_files: Vec<String> = of_files.collect();
        warnings.extend(of_files.iter().take(MAX_NAMED).cloned());
        if of_files.len() > MAX_NAMED {
            warnings.push(format!(
                "{} more recordings have warnings, which `bench check` on the dataset lists",
                of_files.len() - MAX_NAMED
            ));
        }
        let mut name = |what: &str, names: Vec<&String>| {
            warnings.extend(
                (!names.is_empty())
                    .then(|| format!("{what} ({}): {}", names.len(), list_some(names, MAX_NAMED))),
            )
        };
        name(
            "recordings that cannot be read were left out",
            scored.skipped.iter().map(|file| &file.clip.name).collect(),
        );
        let silent = scored.recordings.iter().filter(|(_, facts)| facts.has_no_snr());
        name(
            "silent clips have no SNR, so no noise was added to them",
            silent.map(|(recording, _)| &recording.clip.name).collect(),
        );
        for (entrant, count) in
            self.entrants.iter().zip(&collected.unheard).filter(|(_, count)| **count > 0)
        {
            warnings.push(format!("none of {}'s windows overlaps {count} of the labelled windows, so it has no answer there; a card with `hop_seconds` covers the whole recording", entrant.system.name));
        }
        warnings
    }
}
