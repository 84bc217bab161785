//! `[optimize]`: a faster form of each system, with a bound on the answers that change.
//!
//! The tuning split is divided into `parts`. Each way to run a member of the `original` is a
//! `candidate`, timed here; the `student` is one more. The `search` chooses among them on one part
//! and certifies on the other, by the `answers` of each. The scored split is only reported on: by
//! the `trade_offs`, a `race`, and the `changes` of the finished run.

mod answers;
mod candidate;
mod changes;
mod engines;
mod offers;
mod original;
mod parts;
mod race;
mod rungs;
mod search;
mod simulation;
mod student;
mod trade_offs;
mod written;

use std::path::Path;

use chorus_core::backend::Precision;
use chorus_core::{Error, Result, collect_all};
use chorus_model::System;
use chorus_record::{Ending, Run, RunInfo};

use self::parts::Parts;
use self::search::Search;
use self::written::Fast;
use crate::Plan;
use crate::suite::optimize::OptimizeSpec;

/// The forms to time grow with the members, and the orders to try with their square.
const MAX_MEMBERS: usize = 64;

pub struct Optimization<'a> {
    plan: &'a Plan,
    spec: &'a OptimizeSpec,
    parts: Parts,
    /// The run folder, to which the paths in the written files are relative.
    out: &'a Path,
}

/// What the search found, before the scored split is evaluated.
pub struct Optimized {
    /// The suite's plan, with each `NAME-fast` after its own systems.
    pub plan: Plan,
    found: Vec<Fast>,
    /// The work done, and the warnings.
    info: RunInfo,
}

impl<'a> Optimization<'a> {
    /// Makes every check; `None` if the suite does not ask for this work.
    pub fn new(plan: &'a Plan, out: &'a Path) -> Result<Option<Self>> {
        let Some(spec) = &plan.suite.optimize else { return Ok(None) };
        let located = |error: Error| plan.source.locate(error.at("optimize"));
        spec.check().map_err(located)?;
        if plan.systems.is_empty() {
            let error = Error::input("the suite has no system to make faster");
            return Err(located(error.help("add `models` or `ensembles`")));
        }
        if plan.suite.precision.iter().any(|precision| *precision != Precision::F32) {
            let error = Error::input("[optimize] compares with the original in f32");
            let help =
                "remove `precision`; `precisions` under [optimize] says what the search may use";
            return Err(plan.source.locate(error.help(help).at("precision")));
        }
        collect_all(plan.systems.iter().map(|system| check_system(system, plan).map_err(located)))?;
        let mut widened = plan.clone();
        widened.dataset = widened.dataset.with_unlabelled_splits();
        let parts = Parts::new(plan, widened.held_out(&spec.tune_on, "optimize.tune_on")?, spec);
        Ok(Some(Self { plan, spec, parts, out }))
    }

    pub fn search(self) -> Result<Optimized> {
        let mut info = self.info();
        let search = |system| {
            Search::new(self.plan, self.spec, &self.parts, system, &mut info)?.run(self.out)
        };
        let found: Vec<Fast> = self.plan.systems.iter().map(search).collect::<Result<_>>()?;
        let mut plan = self.plan.clone();
        plan.systems.extend(found.iter().map(|fast| fast.system.clone()));
        Ok(Optimized { plan, found, info })
    }

    /// For checking a suite: each original stands for its faster form.
    pub fn without_search(self) -> Optimized {
        let mut plan = self.plan.clone();
        plan.systems.extend(self.plan.systems.iter().map(written::renamed));
        let mut info = self.info();
        info.warnings.extend(self.parts.shortage(self.spec));
        Optimized { plan, found: Vec::new(), info }
    }

    fn info(&self) -> RunInfo {
        RunInfo { warnings: self.parts.warnings.clone(), ..RunInfo::default() }
    }
}

fn check_system(system: &System, plan: &Plan) -> Result<()> {
    let (name, fast) = (&system.name, Ending::Fast.system_name(&system.name));
    let refuse = |cause: String, help: &str| Err(Error::input(cause).help(help));
    if !system.saved().is_empty() {
        let cause = format!("{name} reads saved predictions, whose time cannot be measured");
        return refuse(cause, "score it in a suite of its own");
    }
    if system.needs_all_recordings() {
        let cause = format!("{name} averages ranks, which need every member's every score");
        return refuse(cause, "use another `average`");
    }
    if system.stages().is_some() {
        let cause = format!("{name} is a cascade already");
        return refuse(cause, "name the ensemble that it was made from, or remove its [cascade]");
    }
    if plan.systems.iter().any(|other| other.name == fast) {
        let cause = format!("the faster form of {name} is called `{fast}`, as another system is");
        return refuse(cause, "rename that one, or leave it out");
    }
    match &system.kind {
        chorus_model::Kind::Ensemble(ensemble) if ensemble.members.len() > MAX_MEMBERS => refuse(
            format!(
                "{name} has {} members, and the search takes at most {MAX_MEMBERS}",
                ensemble.members.len()
            ),
            "gather related members, such as one model's folds, into a nested ensemble",
        ),
        _ => Ok(()),
    }
}

impl Optimized {
    pub fn describe(&self, info: &mut RunInfo) {
        info.warnings.extend(self.info.warnings.iter().cloned());
        info.windows_inferred += self.info.windows_inferred;
        info.windows_cached += self.info.windows_cached;
    }

    /// Runs after the evaluation, whose scores it reads from `run`.
    pub fn record(&self, run: &mut Run) {
        for fast in &self.found {
            run.tables.results.extend(changes::results(&self.plan, fast, &run.scores));
            fast.attach(run);
        }
    }
}
