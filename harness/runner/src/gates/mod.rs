//! Gates, and the comparison of a run with an earlier one.

mod breakdown;
mod changes;
mod checks;
mod classes;
mod compare;
mod copies;
mod evidence;
mod judge;
mod same_data;
mod sampling;
mod timed;

use chorus_core::{Error, Result, collect_all};
use chorus_record::{GateRow, Run};

use self::compare::PairedRuns;
pub use self::compare::{compare, compare_copies};
use self::judge::GateJudge;
use crate::{Plan, RunOptions};

pub(crate) struct Gates<'a> {
    plan: &'a Plan,
    baseline: Option<&'a Run>,
}

impl<'a> Gates<'a> {
    /// Makes every check; `None` if there is no gate to judge and no baseline to compare with.
    pub fn new(plan: &'a Plan, options: &RunOptions<'a>) -> Result<Option<Self>> {
        let (gates, own) = (&plan.suite.gate, Self { plan, baseline: options.baseline });
        options.baseline.map_or(Ok(()), |baseline| same_data::check_audio(baseline, plan))?;
        collect_all(gates.iter().enumerate().map(|(index, gate)| {
            let check = || {
                checks::check(gate, plan)?;
                let needs_baseline = options.use_gates && gate.max_drop.is_some();
                if needs_baseline {
                    checks::check_baseline(gate, plan, options.baseline)
                } else {
                    Ok(())
                }
            };
            check().map_err(|error| own.locate(error, index))
        }))?;
        Ok((options.use_gates && (!gates.is_empty() || options.baseline.is_some())).then_some(own))
    }

    fn locate(&self, error: Error, index: usize) -> Error {
        self.plan.source.locate(error.at(index).at("gate"))
    }

    pub fn run(&self, run: &mut Run) -> Result<()> {
        if let Some(baseline) = self.baseline {
            let (tables, warnings) = compare::compare_runs(&PairedRuns::new(baseline, run)?);
            run.tables.append(tables);
            run.info.warnings.extend(warnings);
            run.info.baseline_git.clone_from(&baseline.info.git);
        }
        run.tables.gates = self.judge(run)?;
        run.info.warnings.extend(classes::unjudged(self.plan, run));
        Ok(())
    }

    fn judge(&self, run: &Run) -> Result<Vec<GateRow>> {
        let Self { plan, baseline } = *self;
        let has_drops = plan.suite.gate.iter().any(|gate| gate.max_drop.is_some());
        let paired = baseline.filter(|_| has_drops).map(|baseline| PairedRuns::new(baseline, run));
        let paired = paired.transpose()?;
        let mut judge =
            GateJudge { plan, run, baseline, paired: paired.as_ref(), retimers: Vec::new() };
        let verdicts = plan.suite.gate.iter().enumerate().map(|(index, gate)| {
            judge.rows(gate, index + 1).map_err(|error| self.locate(error, index))
        });
        Ok(collect_all(verdicts)?.concat())
    }
}

pub fn all_hold(run: &Run) -> bool {
    !run.tables.gates.iter().any(GateRow::fails_run)
}
