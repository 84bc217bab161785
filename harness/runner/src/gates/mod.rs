//! Gates, and the comparison of a run with an earlier one.

mod changes;
mod checks;
mod compare;
mod evidence;
mod judge;
mod sampling;
mod timed;

use chorus_core::{Error, Result, collect_all};
use chorus_record::{GateRow, Run};

pub use self::compare::compare;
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
        options.baseline.map_or(Ok(()), |baseline| compare::check_audio(baseline, plan))?;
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
            let (tables, warnings) = compare::compare_runs(baseline, run)?;
            run.tables.append(tables);
            run.info.warnings.extend(warnings);
        }
        let mut judge =
            GateJudge { plan: self.plan, run, baseline: self.baseline, retimers: Vec::new() };
        let verdicts = self.plan.suite.gate.iter().enumerate().map(|(index, gate)| {
            judge.rows(gate, index + 1).map_err(|error| self.locate(error, index))
        });
        run.tables.gates = collect_all(verdicts)?.concat();
        Ok(())
    }
}

pub fn all_hold(run: &Run) -> bool {
    !run.tables.gates.iter().any(GateRow::fails_run)
}
