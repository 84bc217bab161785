//! The timing executor.
//!
//! A `field` lists the setups. Each `launch` starts a `worker` process for every one, and lets them
//! take turns in `rounds`, at engine `calls` or at scoring files as `predict` does. Their `answers` are checked
//! off the clock, and `tables` turns the launches into figures.

mod answers;
mod calls;
mod field;
mod inputs;
mod launch;
mod limit;
mod protocol;
mod resources;
mod retime;
mod rounds;
mod tables;
mod worker;

use chorus_core::{Error, Result, Seed, collect_all};
use chorus_eval::timing::samples_needed;
use chorus_model::System;
use chorus_record::{Run, Work};

use self::answers::{Answers, Reference};
use self::field::Field;
pub(crate) use self::field::grid;
use self::resources::LoadWatch;
pub(crate) use self::retime::Retimer;
use self::rounds::Pace;
use self::tables::{Fault, Outcome};
pub use self::worker::serve;
use crate::Plan;
use crate::suite::timing::Grid;

pub(crate) struct Timing<'a> {
    plan: &'a Plan,
    grids: Vec<(Work, Grid)>,
    /// One for each system.
    references: Vec<Reference>,
}

impl<'a> Timing<'a> {
    /// Makes every check; `None` if the suite does not ask for this work.
    pub fn new(plan: &'a Plan) -> Result<Option<Self>> {
        let grids =
            [Work::Latency, Work::Throughput].map(|work| Ok(Some(work).zip(grid(plan, work)?)));
        let grids: Vec<_> = collect_all(grids)?.into_iter().flatten().collect();
        if grids.is_empty() {
            return Ok(None);
        }
        plan.env.timing_worker()?;
        collect_all(plan.systems.iter().map(check_runs_on_engines))?;
        let references = plan.timed_systems.iter().map(|system| Reference::load(plan, system));
        Ok(Some(Self { plan, grids, references: collect_all(references)? }))
    }

    pub fn run(&self, run: &mut Run) -> Result<()> {
        let watch = LoadWatch::start();
        for (work, grid) in &self.grids {
            let field = Field::new(self.plan, *work, grid.clone())?;
            let expected =
                |reference: &Reference| reference.answers(&field.inputs, self.plan.dataset.channel);
            let expected = collect_all(self.references.iter().map(expected))?;
            let outcomes = self.measure(&field, &expected);
            check_each_system_ran(&outcomes)?;
            tables::record(&outcomes, *work, run);
            let cascades = self.plan.timed_systems.iter().filter(|own| !own.cascades().is_empty());
            run.info.warnings.extend(cascades.filter(|_| *work == Work::Latency).map(|system| {
                format!("the latency of {} is its worst, that of a window which passes every stage; [throughput] shows what the cascade gains", system.name)
            }));
        }
        watch.finish(&mut run.info);
        Ok(())
    }

    fn measure<'f>(&self, field: &'f Field<'_>, expected: &[Answers]) -> Vec<Outcome<'f>> {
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
            remark: None,
            launches: Vec::new(),
            fault: order.as_ref().err().cloned().map(Fault::Refused),
        });
        let mut outcomes: Vec<Outcome<'f>> = outcomes.collect();

        self.plan.env.observer().begin(stage, launches as u64);
        for index in 0..launches {
            let running =
                outcomes.iter_mut().zip(&orders).filter(|(outcome, _)| outcome.fault.is_none());
            let (running, orders): (Vec<_>, Vec<_>) = running
                .filter_map(|(outcome, order)| Some((outcome, order.as_ref().ok()?)))
                .unzip();
            let seed = Seed(self.plan.suite.seed).derive(stage).nth(index);
            let pace = Pace { seconds: seconds / launches as f64, min_rounds, seed };
            for (outcome, launch) in
                running.into_iter().zip(launch::launch(&self.plan.env, &orders, pace, index == 0))
            {
                match launch {
                    Ok(mut launch) => {
                        if let Some(answers) = launch.summary.answers.take() {
                            let entry = outcome.entry;
                            let verdict = self.references[entry.system].judge(
                                &answers,
                                &expected[entry.system],
                                field.work,
                                entry.precision(),
                                tolerance,
                            );
                            outcome.max_logit_diff = verdict.difference;
                            outcome.fault = verdict.fault.map(Fault::Wrong);
                            outcome.remark = verdict.remark;
                        }
                        outcome.launches.push(launch);
                    }
                    Err(error) => outcome.fault = Some(Fault::Refused(error)),
                }
            }
            self.plan.env.observer().advance(1);
        }
        self.plan.env.observer().end();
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

fn check_runs_on_engines(system: &System) -> Result<()> {
    if system.saved().is_empty() {
        return Ok(());
    }
    Err(Error::input("saved predictions run on no engine, so they cannot be timed")
        .in_file(&system.path)
        .help("time the model that made them, in a suite of its own"))
}
