//! Carries out a plan: first every check, then each kind of work that the suite asks for.

use std::collections::HashSet;
use std::time::Instant;

use chorus_core::files::folder_of;
use chorus_core::written::to_json;
use chorus_core::{HashedFile, Result, Seed};
use chorus_infer::{Classifiers, machine};
use chorus_learn::active::{Simulation, SimulationData};
use chorus_model::System;
use chorus_record::{FORMAT_VERSION, Run, RunInfo};

use crate::ablation::Ablation;
use crate::evaluate::Evaluation;
use crate::gates::Gates;
use crate::optimize::Optimization;
use crate::plan::{Plan, describe_dataset};
use crate::thresholds::Thresholds;
use crate::timing::Timing;
use crate::{RunOptions, git, lpc};

impl Plan {
    /// Makes every check that a run would, and returns what is known before any work.
    pub fn check(&self, options: &RunOptions<'_>) -> Result<RunInfo> {
        self.env.install(|| self.carry_out(options, false)).map(|run| run.info)
    }

    /// Does all that the suite asks for, and returns every table and figure.
    pub fn run(&self, options: &RunOptions<'_>) -> Result<Run> {
        self.env.install(|| self.carry_out(options, true))
    }

    fn carry_out(&self, options: &RunOptions<'_>, does_work: bool) -> Result<Run> {
        let (started, env) = (Instant::now(), &self.env);
        let optimized = match Optimization::new(self, options.out)? {
            Some(optimization) if does_work => {
                self.carry_out(options, false)?;
                Some(optimization.search()?)
            }
            Some(optimization) => Some(optimization.without_search()),
            None => None,
        };
        // The faster systems are scored and judged beside the suite's own.
        let scored = optimized.as_ref().map_or(self, |optimized| &optimized.plan);
        let gates = Gates::new(scored, options)?;
        let timing = Timing::new(self)?;
        let simulation = self.simulation()?;
        let scored_systems = if self.metrics.is_empty() { &[][..] } else { &scored.systems };
        let classifiers = Classifiers::load(scored_systems, &self.requests, env)?;
        let evaluation = (!self.metrics.is_empty())
            .then(|| Evaluation::new(scored, &classifiers))
            .transpose()?;
        let ablation = Ablation::new(self, evaluation.as_ref(), options.out)?;
        let thresholds = Thresholds::new(self, evaluation.as_ref(), options.out)?;

        let mut run = Run { info: scored.describe(&classifiers), ..Run::default() };
        if let Some(evaluation) = &evaluation {
            evaluation.describe_inputs(&mut run.info);
        }
        if let Some(thresholds) = &thresholds {
            thresholds.describe(&mut run.info);
        }
        if let Some(optimized) = &optimized {
            optimized.describe(&mut run.info);
        }
        if does_work {
            run.info.git = git::describe(folder_of(self.source.path()));
            match (&thresholds, &evaluation) {
                (Some(thresholds), _) => thresholds.run_with_evaluation(&mut run)?,
                (None, Some(evaluation)) => evaluation.run(&mut run, &|_, _, _| {})?,
                (None, None) => {}
            }
            if evaluation.is_some() {
                lpc::describe(self, &mut run.tables, env)?;
            }
            if let Some(optimized) = &optimized {
                optimized.record(&mut run);
            }
            if let Some(ablation) = ablation {
                ablation.run(&mut run)?;
            }
            if let Some(simulation) = simulation {
                simulation.run(&mut run, env)?;
            }
            if let Some(timing) = timing {
                self.while_timed_weights_stay(|| timing.run(&mut run))?;
            }
            if let Some(gates) = gates {
                self.while_timed_weights_stay(|| gates.run(&mut run))?;
            }
        }
        // Timing takes an error for one setup's refusal, and goes on.
        env.check_cancelled()?;
        let mut seen = HashSet::new();
        run.info.warnings.retain(|warning| seen.insert(warning.clone()));
        run.info.wall_seconds = started.elapsed().as_secs_f64();
        Ok(run)
    }

    /// Each timed launch reads the weights again, and they must be those that the run describes.
    fn while_timed_weights_stay(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let members = self.timed_systems.iter().flat_map(System::models);
        let models = members.flat_map(|member| member.models.values());
        HashedFile::while_all_unchanged(models.flat_map(|model| &model.network_files), work)?
    }

    fn simulation(&self) -> Result<Option<Simulation<'_>>> {
        let data = SimulationData {
            source: &self.source,
            dataset: &self.dataset,
            recordings: &self.recordings,
            systems: &self.systems,
            seed: Seed(self.suite.seed),
            threshold: self.suite.threshold,
        };
        self.suite
            .active_learning
            .as_ref()
            .map(|spec| Simulation::new(data, spec, &self.env))
            .transpose()
    }

    fn describe(&self, classifiers: &Classifiers) -> RunInfo {
        let account = |_| self.recordings.account(&self.dataset, &self.recordings.skipped);
        let clips = self.suite.dataset.as_ref().map(account);
        RunInfo {
            format_version: FORMAT_VERSION,
            chorus_version: env!("CARGO_PKG_VERSION").to_owned(),
            title: self.title(),
            started: jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
            suite: to_json(&self.suite),
            seed: self.suite.seed,
            resamples: self.suite.resamples,
            threshold: self.suite.threshold.into(),
            dataset: describe_dataset(self),
            systems: self.systems.iter().map(System::describe).collect(),
            engines: classifiers.describe_engines(),
            machine: machine::describe(self.env.threads()),
            warnings: self.dataset.warnings.iter().chain(&classifiers.warnings).cloned().collect(),
            inputs: [&self.dataset.inputs[..], clips.as_slice()].concat(),
            ..RunInfo::default()
        }
    }
}
