//! The timing executor.
//!
//! A `field` lists the setups. Each `launch` starts a `worker` process for every one, and lets them
//! take turns in `rounds`, at engine `calls` or at the whole `pipeline`. Their `answers` are checked
//! off the clock, and `tables` turns the launches into figures.

mod answers;
mod calls;
mod costs;
mod field;
mod inputs;
mod launch;
mod limit;
mod pipeline;
mod protocol;
mod resources;
mod retime;
mod rounds;
mod spec;
mod tables;
mod worker;

use std::collections::{BTreeSet, HashSet};

use chorus_core::{Error, Result, Seed, collect_all};
use chorus_eval::timing::samples_needed;
use chorus_record::{Run, Work};

use self::answers::{Answers, Reference};
pub use self::costs::{Costs, MemberCosts};
use self::field::Field;
pub(crate) use self::field::grid;
pub use self::pipeline::Pipeline;
use self::resources::LoadWatch;
pub(crate) use self::retime::Retimer;
use self::rounds::Pace;
use self::spec::Grid;
pub use self::spec::{LatencySpec, ThroughputSpec, TimeLimitSpec};
use self::tables::{Fault, Outcome};
pub use self::worker::serve;
use crate::systems::{Leaf, System};
use crate::{Context, Plan};

pub struct Timing<'a> {
    plan: &'a Plan,
    grids: Vec<(Work, Grid)>,
    /// One for each system.
    references: Vec<Reference<'a>>,
}

impl<'a> Timing<'a> {
    /// Makes every check; `None` if the suite does not ask for this work.
    pub fn new(plan: &'a Plan, context: &Context<'_>) -> Result<Option<Self>> {
        let grids =
            [Work::Latency, Work::Throughput].map(|work| Ok(Some(work).zip(grid(plan, work)?)));
        let grids: Vec<_> = collect_all(grids)?.into_iter().flatten().collect();
        if grids.is_empty() {
            return Ok(None);
        }
        let references = plan.systems.iter().map(|system| Reference::load(plan, system, context));
        Ok(Some(Self { plan, grids, references: collect_all(references)? }))
    }

    pub fn run(&self, run: &mut Run, context: &Context<'_>) -> Result<()> {
        let watch = LoadWatch::start();
        for (work, grid) in &self.grids {
            let field = Field::new(self.plan, *work, grid.clone(), context)?;
            let expected = |reference: &Reference<'_>| {
                reference.answers(&field.inputs, self.plan.dataset.channel)
            };
            let expected = collect_all(self.references.iter().map(expected))?;
            let outcomes = self.measure(&field, &expected, context);
            check_each_system_ran(&outcomes)?;
            tables::record(&outcomes, *work, run);
        }
        run.info.warnings.extend(watch.warning());
        Ok(())
    }

    fn measure<'f>(
        &self,
        field: &'f Field<'_>,
        expected: &[Answers],
        context: &Context<'_>,
    ) -> Vec<Outcome<'f>> {
        let Grid { seconds, launches, tolerance, .. } = field.grid;
        let (stage, min_rounds) = match field.work {
            Work::Latency => ("Timing calls", samples_needed(0.5).div_ceil(launches)),
            Work::Throughput => ("Timing passes", 1),
        };
        let orders: Vec<_> = field.entries.iter().map(|entry| field.order(entry)).collect();
        let outcomes = field.entries.iter().zip(&orders).map(|(entry, order)| Outcome {
            entry,
            reference: self.references[entry.system].label(),
            max_logit_diff: f64::NAN,
            launches: Vec::new(),
            fault: order.as_ref().err().cloned().map(Fault::Refused),
        });
        let mut outcomes: Vec<Outcome<'f>> = outcomes.collect();

        context.observer.begin(stage, launches as u64);
        for index in 0..launches {
            let running =
                outcomes.iter_mut().zip(&orders).filter(|(outcome, _)| outcome.fault.is_none());
            let (running, orders): (Vec<_>, Vec<_>) = running
                .filter_map(|(outcome, order)| Some((outcome, order.as_ref().ok()?)))
                .unzip();
            let seed = Seed(self.plan.suite.seed).derive(stage).nth(index);
            let pace = Pace { seconds: seconds / launches as f64, min_rounds, seed };
            for (outcome, launch) in
                running.into_iter().zip(launch::launch(&orders, pace, index == 0))
            {
                match launch {
                    Ok(mut launch) => {
                        if let Some(answers) = launch.summary.answers.take() {
                            let entry = outcome.entry;
                            let (difference, fault) = answers.against(
                                &expected[entry.system],
                                entry.precision(),
                                tolerance,
                            );
                            (outcome.max_logit_diff, outcome.fault) =
                                (difference, fault.map(Fault::Wrong));
                        }
                        outcome.launches.push(launch);
                    }
                    Err(error) => outcome.fault = Some(Fault::Refused(error)),
                }
            }
            context.observer.advance(1);
        }
        context.observer.end();
        outcomes
    }
}

/// A setup that cannot run is a marked cell, but a system with no other is an error.
fn check_each_system_ran(outcomes: &[Outcome<'_>]) -> Result<()> {
    let check = |setups: &[Outcome<'_>]| {
        let refusals = setups.iter().map(|outcome| match &outcome.fault {
            Some(Fault::Refused(error)) => Some(error.clone().context(&outcome.entry.setup.system)),
            _ => None,
        });
        refusals.collect::<Option<Vec<_>>>().and_then(Error::join).map_or(Ok(()), Err)
    };
    collect_all(outcomes.chunk_by(|a, b| a.entry.system == b.entry.system).map(check)).map(drop)
}

/// The parts that a system runs, each once: its members, as timing sees them.
fn distinct_parts(system: &System) -> Result<Vec<usize>> {
    if !system.saved().is_empty() {
        return Err(Error::input("saved predictions run on no engine, so they cannot be timed")
            .in_file(&system.path)
            .help("time the model that made them, in a suite of its own"));
    }
    let (mut parts, mut seen) = (system.parts(), HashSet::new());
    parts.retain(|part| seen.insert(*part));
    Ok(parts)
}

/// The place of a timed system's leaf among its distinct parts.
fn member_of(parts: &[usize], leaf: Leaf<'_>) -> usize {
    let is_leaf = |part: &usize| matches!(leaf, Leaf::Part(own) if own == *part);
    parts.iter().position(is_leaf).expect("every leaf is a member")
}

/// As the tables name a system's engines: `ort`, or `litert+ort`.
pub(crate) fn joined_label(labels: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(BTreeSet::from_iter(labels)).join("+")
}
