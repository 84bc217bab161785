//! A threshold for each class, fitted on data that is not scored and then judged on what is.

mod checked;
mod events;
mod judge;
mod tuning;

use std::collections::BTreeMap;
use std::path::Path;

use chorus_core::{Activation, Error, Result, Seed};
use chorus_ensemble::{Level, Pooling, Rule, Threshold};
use chorus_eval::thresholds::Fit;
use chorus_eval::{Resamples, Truth};
use chorus_model::System;
use chorus_record::{Ending, FitStatus, Run, RunInfo, Scores, ThresholdRow, ThresholdTarget};

use self::checked::Checked;
use self::events::ThresholdCounter;
use crate::evaluate::{EvaluatedSystem, Evaluation};
use crate::held_out::HeldOut;
use crate::{Plan, ensemble_file};

pub struct Thresholds<'a> {
    plan: &'a Plan,
    /// `None` in a suite that has checked detections and no dataset.
    evaluation: Option<&'a Evaluation<'a>>,
    target: ThresholdTarget,
    evidence: Evidence,
    /// The run folder, to which the paths in the ensemble files are relative.
    out: &'a Path,
}

/// What the thresholds are fitted on.
enum Evidence {
    Split(HeldOut),
    Checked(Checked),
}

/// One class of one system.
struct FittedClass {
    /// Its place among the system's classes, and among the run's columns, where it has one.
    source: Option<usize>,
    column: Option<usize>,
    /// All that is known before it is judged.
    row: ThresholdRow,
}

impl FittedClass {
    /// Its column and its threshold, if it has both.
    fn operating_point(&self) -> Option<(usize, f32)> {
        self.column.zip(self.row.threshold)
    }
}

impl<'a> Thresholds<'a> {
    /// Makes every check; `None` if the suite does not ask for this work.
    pub fn new(
        plan: &'a Plan,
        evaluation: Option<&'a Evaluation<'a>>,
        out: &'a Path,
    ) -> Result<Option<Self>> {
        let Some(spec) = &plan.suite.thresholds else { return Ok(None) };
        let located = |error: Error| plan.source.locate(error.at("thresholds"));
        let target = spec.target().map_err(located)?;
        if let Some(system) = plan.systems.iter().find(|system| system.needs_all_recordings()) {
            let cause = format!(
                "{} averages ranks, which change with the recordings that are scored together, so no threshold carries over",
                system.name
            );
            return Err(located(Error::input(cause).help("use another `average`")));
        }
        let evidence = if spec.is_from_checked() {
            Evidence::Checked(Checked::read(plan, spec)?)
        } else if evaluation.is_some() {
            let held_out = plan.held_out(&spec.tune_on, "thresholds.tune_on")?;
            for saved in plan.systems.iter().flat_map(System::saved) {
                saved.check(&plan.dataset, &held_out.recordings.readable)?;
            }
            if let ThresholdTarget::FalseAlarmsPerHour(_) = target {
                events::check_countable(plan, &held_out.recordings)
                    .map_err(|error| located(error.at("false_alarms_per_hour")))?;
            }
            Evidence::Split(held_out)
        } else {
            let error = Error::input("the suite has no system to fit thresholds for");
            return Err(located(error.help("add `models` or `ensembles`")));
        };
        Ok(Some(Self { plan, evaluation, target, evidence, out }))
    }

    pub fn describe(&self, info: &mut RunInfo) {
        info.threshold_target = Some(self.target);
        if let Evidence::Checked(checked) = &self.evidence {
            checked.describe(self.plan, info);
        }
    }

    /// Fits the thresholds, and then runs the suite's evaluation to judge them. Events are counted
    /// as each recording is scored, so that its window scores need not be kept.
    pub fn run_with_evaluation(&self, run: &mut Run) -> Result<()> {
        let fitted = self.fit(run)?;
        if let Some(evaluation) = self.evaluation {
            let counter = ThresholdCounter::new(evaluation, &fitted);
            evaluation.run(run, &|recording, units, tracks| {
                if let Some(counter) = &counter {
                    counter.add(recording, units, tracks);
                }
            })?;
            let events = counter.map(ThresholdCounter::finish);
            let truth = truth_of(self.plan, &run.scores, self.plan.suite.resamples);
            for (system, classes) in self.plan.systems.iter().zip(&fitted) {
                let scored =
                    judge::Scored { truth: &truth, scores: &run.scores, events: events.as_ref() };
                let tables = scored.tables(&system.name, classes);
                run.tables.append(tables);
            }
        } else {
            run.tables.thresholds.extend(fitted.iter().flatten().map(|class| class.row.clone()));
        }
        let mut systems = self.plan.systems.iter().zip(&fitted);
        systems.try_for_each(|(system, classes)| self.attach(system, classes, run))
    }

    /// The classes of each of the suite's systems, or of the unnamed one that made checked detections.
    fn fit(&self, run: &mut Run) -> Result<Vec<Vec<FittedClass>>> {
        match &self.evidence {
            Evidence::Split(held_out) => {
                let evaluation = self.evaluation.expect("a split is only chosen with one");
                tuning::fit_each(evaluation, held_out, self.target, run)
            }
            Evidence::Checked(checked) => {
                Ok(vec![checked.fit(self.plan, self.evaluation, self.target, &mut run.tables)])
            }
        }
    }

    fn attach(&self, system: &System, classes: &[FittedClass], run: &mut Run) -> Result<()> {
        // The shortest decimals that give the same 32 bits.
        let short = |threshold: f32| threshold.to_string().parse().expect("a number was printed");
        let level = |class: &FittedClass| {
            let level = class.row.threshold.map_or(Level::Never, |at| Level::From(short(at)));
            Some((system.classes[class.source?].clone(), level))
        };
        let levels: BTreeMap<String, Level> = classes.iter().filter_map(level).collect();
        let takes_means =
            system.activation == Activation::Softmax || system.pooling() != Pooling::Max;
        let rule = Threshold { default: Level::Never, after_pooling: takes_means, classes: levels };
        let mut spec = ensemble_file::spec_of(system, self.out)?;
        // A cascade stops by its own thresholds, so new ones in its file would move its scores.
        if spec.cascade.is_some() {
            spec = ensemble_file::around(system, self.out);
        }
        spec.rules.push(Rule::Threshold(rule));
        let comment = format!(
            "{} with thresholds for {}.\nA class for which none was found is never detected.",
            system.name, self.target
        );
        ensemble_file::attach(run, &system.name, Ending::Thresholds, &comment, &spec);
        Ok(())
    }
}

/// A row with the outcome of a fit on so many `examples`.
fn row_of(system: &str, class: &str, fit: Fit, examples: usize) -> ThresholdRow {
    let (status, needed, best) = match fit {
        Fit::At(_) => (FitStatus::Fitted, None, None),
        Fit::TooFew { needed } => (FitStatus::TooFewExamples, Some(needed), None),
        Fit::OutOfReach { best } => (FitStatus::OutOfReach, None, Some(best)),
    };
    ThresholdRow {
        system: system.to_owned(),
        class: class.to_owned(),
        threshold: fit.threshold(),
        status,
        examples,
        needed,
        best,
        ..ThresholdRow::default()
    }
}

/// The dataset's classes that get a threshold: all but its background.
fn columns_to_fit(plan: &Plan) -> Vec<usize> {
    plan.dataset.event_classes().collect()
}

/// Each system on the first backend that runs it. One file holds its thresholds for all.
fn first_backends<'e>(evaluation: &'e Evaluation<'_>) -> Vec<&'e EvaluatedSystem<'e>> {
    let by_system = evaluation.evaluated.chunk_by(|a, b| a.system.name == b.system.name);
    by_system.map(|evaluated| &evaluated[0]).collect()
}

fn truth_of(Plan { dataset, suite, .. }: &Plan, scores: &Scores, resamples: usize) -> Truth {
    let groups = scores.units.iter().map(|unit| unit.group.as_str());
    Truth::new(
        chorus_infer::units::rules_of(dataset, suite.threshold),
        scores.units.iter().map(|unit| unit.labels.as_slice()),
        Resamples::new(groups, resamples, Seed(suite.seed)),
    )
}
