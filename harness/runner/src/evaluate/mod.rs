//! How well a plan's systems classify: everything between logits and the run's record.

mod bands;
mod clips;
mod collect;
mod events;
mod exits;
mod hierarchy;
mod label_order;
mod media;
mod probes;
mod tuning_split;
mod worst;

use std::sync::OnceLock;

use chorus_core::{Error, Result, Seed, list_some};
use chorus_dataset::Recordings;
use chorus_ensemble::{Hierarchy, Taxonomy};
use chorus_infer::classes;
use chorus_infer::columns::{Columns, Projection};
use chorus_infer::conditions::Conditions;
use chorus_infer::engines::Request;
use chorus_infer::hearing;
use chorus_infer::scoring::Tracks;
use chorus_infer::units::{Units, no_units};
use chorus_infer::{Classifier, Classifiers};
use chorus_model::System;
use chorus_record::{ConditionInfo, Direction, MetricInfo, Run, RunInfo};

pub use self::collect::{Collected, Visitor};
use crate::figures;
use crate::figures::{Settings, Slicing};
use crate::held_out::HeldOut;
use crate::plan::Plan;

/// An evaluation that is checked and ready to run.
pub struct Evaluation<'a> {
    pub plan: &'a Plan,
    pub classifiers: &'a Classifiers,
    pub columns: Columns,
    pub evaluated: Vec<EvaluatedSystem<'a>>,
    /// The scored recordings' units and window scores, once a suite with an ablation has been scored.
    pub kept: OnceLock<(Vec<Units>, Tracks)>,
    calibration: Option<HeldOut>,
    taxonomy: Option<(Taxonomy, Hierarchy)>,
}

/// One system on one backend.
pub struct EvaluatedSystem<'a> {
    pub system: &'a System,
    pub classifier: Classifier,
    pub request: Request,
    /// As the tables name it.
    pub backend: String,
    pub projection: Projection,
}

impl<'a> Evaluation<'a> {
    pub fn new(plan: &'a Plan, classifiers: &'a Classifiers) -> Result<Self> {
        if let Some((_, model)) =
            plan.models().find(|(_, model)| model.card.weights.random.is_some())
        {
            let error = Error::input(format!(
                "{} has random weights, so its answers mean nothing",
                model.name
            ));
            return Err(plan.source.locate(error.help("give it trained weights, or only time it: add [latency] or [throughput] and remove `metrics`").at("metrics")));
        }
        for saved in plan.systems.iter().flat_map(System::saved) {
            if plan.conditions.trials.len() > 1 {
                let error = Error::input(format!(
                    "{} is a table of saved predictions, which cannot be scored with noise or perturbations",
                    saved.name
                ));
                return Err(plan
                    .source
                    .locate(error.help("score it in a suite of its own, on clean audio")));
            }
            saved.check(&plan.dataset, &plan.recordings.readable)?;
        }
        clips::check_slices(plan)?;
        let splits = &plan.suite.calibrate_on;
        let calibration =
            (!splits.is_empty()).then(|| plan.held_out(splits, "calibrate_on")).transpose()?;
        let columns = Columns::new(
            &plan.dataset,
            &plan.systems,
            [&plan.recordings]
                .into_iter()
                .chain(calibration.iter().map(|held_out| &held_out.recordings)),
        )?;
        let taxonomy = hierarchy::prepare(plan, &columns.classes)?;

        let mut evaluated: Vec<EvaluatedSystem<'a>> = Vec::new();
        for system in &plan.systems {
            for &request in &plan.requests {
                let Some(classifier) = classifiers.get(system, request) else { continue };
                let backend = classifier.backend();
                // A system whose files name its engine is the same under every request.
                if !evaluated
                    .iter()
                    .any(|other| other.system.name == system.name && other.backend == backend)
                {
                    let projection = columns.projection(&system.classes);
                    evaluated.push(EvaluatedSystem {
                        system,
                        classifier,
                        request,
                        backend,
                        projection,
                    });
                }
            }
            if evaluated.last().is_none_or(|last| last.system.name != system.name) {
                let error = Error::input(
                    "none of the suite's backends runs all of this ensemble's members",
                );
                return Err(error
                    .in_file(&system.path)
                    .help("use `backend = \"auto\"`, or give each member its own `backend`"));
            }
        }
        Ok(Self {
            plan,
            classifiers,
            columns,
            evaluated,
            kept: OnceLock::new(),
            calibration,
            taxonomy,
        })
    }

    /// The entries of the systems that the suite names. Those of `[optimize]` have no files yet.
    pub fn of_own_systems(&self) -> &[EvaluatedSystem<'a>] {
        let own = self.plan.own_systems();
        let is_own =
            |entry: &EvaluatedSystem<'_>| own.iter().any(|one| one.name == entry.system.name);
        &self.evaluated[..self.evaluated.partition_point(is_own)]
    }

    /// Adds what becomes of each system's classes, and of each saved table's columns and rows.
    pub fn describe_inputs(&self, info: &mut RunInfo) {
        let Plan { dataset, systems, recordings, .. } = self.plan;
        let calibration = self.calibration.as_ref().map(|held_out| &held_out.recordings);
        let sets = || [recordings].into_iter().chain(calibration);
        info.inputs.extend(classes::accounts(dataset, systems, sets()));
        info.warnings.extend(classes::warnings(dataset, systems, sets()));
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
    pub fn run(&self, run: &mut Run, visit: &Visitor<'_>) -> Result<()> {
        let plan = self.plan;
        let (mut collected, bands_hz) =
            self.score(&plan.conditions, &plan.recordings, run, visit)?;
        let (leaks, probes) = rayon::join(|| clips::leaks(plan, &collected), || self.probe_rows());
        let conditions: Vec<ConditionInfo> = plan
            .conditions
            .treatments()
            .map(|treatment| plan.conditions.describe(treatment))
            .collect();
        let slicings = clips::slicings(plan, &collected, &leaks);
        let settings = self.settings(&conditions, &slicings);
        events::compact(&mut collected.scores, &slicings);

        let mut tables = figures::measure(&collected.scores, &settings);
        if let Some(held_out) = &self.calibration {
            let validation = self.held_out_scores(held_out, run, &|_, _, _| {})?;
            tables.append(figures::calibrate(&validation, &collected.scores, &settings));
        }
        tables.hierarchy = self.hierarchy_rows(&collected.scores, &settings);
        tables.band_snr = bands::snr_rows(plan, &collected, &bands_hz);
        tables.clips = clips::rows(&collected, &leaks);
        tables.probes = probes;
        tables.event_curves = self.event_curves(&collected.timelines, &collected.scores);
        tables.exits = self.exit_rows(&collected.exits, &plan.conditions);

        run.media = media::gather(plan, &collected, &tables)?;
        run.media.timelines = worst::gather(plan, &collected, &tables)?;
        run.tables.append(tables);
        run.info.warnings.extend(self.warnings(&collected));
        run.info.warnings.extend(self.event_warnings(&collected.timelines));
        run.info.wrong_label_orders = self.wrong_label_orders(&collected.scores)?;
        run.info.dataset = clips::summarise(plan, &collected, &leaks);
        let clips = plan.recordings.account(&plan.dataset, &collected.scored.skipped);
        if let Some(planned) = run.info.inputs.iter_mut().find(|own| own.subject == clips.subject) {
            *planned = clips;
        }
        run.info.metrics = plan
            .metrics
            .iter()
            .map(|metric| MetricInfo {
                name: metric.name(),
                title: metric.title(),
                higher_is_better: metric.direction() == Direction::HigherIsBetter,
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
        visit: &Visitor<'_>,
    ) -> Result<(Collected<'r>, Vec<[f64; 2]>)> {
        let scorer = self.classifiers.scorer(conditions, self.plan.dataset.channel);
        let bands_hz = scorer.bands_hz.clone();
        let collected = self.collect(scorer, conditions, recordings, &mut run.info, visit)?;
        if collected.scores.units.is_empty() {
            let purpose = match recordings.splits().join(", ") {
                splits if splits.is_empty() => "to score".to_owned(),
                splits => format!("to score in {splits}"),
            };
            return Err(no_units(&self.plan.dataset, &purpose));
        }
        Ok((collected, bands_hz))
    }

    fn warnings(&self, collected: &Collected<'_>) -> Vec<String> {
        const MAX_NAMED: usize = 20;
        let scored = &collected.scored;
        let mut warnings = hearing::warnings(
            self.plan.models().map(|(_, model)| (model.name.as_str(), &*model.front_end)),
            self.plan.recordings.readable.iter().map(hearing::named),
        );
        if !self.plan.recordings.have_audio() {
            warnings.push(crate::without_audio::WARNING.to_owned());
        }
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
        for (entry, count) in
            self.evaluated.iter().zip(&collected.uncovered).filter(|(_, count)| **count > 0)
        {
            warnings.push(format!("none of {}'s windows overlaps {count} of the labelled windows, so it has no answer there; a card with `hop_seconds` covers the whole recording", entry.system.name));
        }
        warnings
    }
}
