//! The setups that a suite times: each system on each backend, at each batch size and thread count.

use std::sync::Arc;

use chorus_core::backend::{Backend, Precision};
use chorus_core::{Error, Result, TomlSource};
use chorus_infer::engines::{
    Choice, Request, Runtime, describe_engine, joined_label, prepare_backend,
};
use chorus_infer::inputs::Input;
use chorus_model::{Model, System};
use chorus_record::{EngineInfo, Setup, Work};

use super::answers::Reference;
use super::inputs::Inputs;
use super::limit::Projection;
use super::protocol::Order;
use crate::Plan;
use crate::plan::timed_windows;
use crate::suite::timing::Grid;

const MAX_SETUPS: usize = 512;

pub(super) struct Field<'a> {
    pub plan: &'a Plan,
    pub work: Work,
    pub grid: Grid,
    pub inputs: Inputs,
    /// Those that are compared with each other, which differ only in their backend, are neighbours.
    pub entries: Vec<Entry>,
}

pub(super) struct Entry {
    pub setup: Setup,
    /// An index into the plan's systems.
    pub system: usize,
    /// One for each distinct model, or why an engine is not to be had.
    pub engines: Result<Vec<Engine>>,
    pub projection: Option<Projection>,
}

#[derive(Clone)]
pub(super) struct Engine {
    model: Arc<Model>,
    backend: &'static dyn Backend,
    runtime: Runtime,
}

/// The suite's table for `work`, checked; `None` if it has none.
pub(crate) fn grid(plan: &Plan, work: Work) -> Result<Option<Grid>> {
    let (suite, budget) = (&plan.suite, plan.env.threads());
    let (key, grid) = match work {
        Work::Latency => ("latency", suite.latency.as_ref().map(|spec| spec.grid(suite.batch))),
        Work::Throughput => {
            ("throughput", suite.throughput.as_ref().map(|spec| spec.grid(suite.batch, budget)))
        }
    };
    let bounded = |grid: Grid| match plan.systems.len()
        * plan.requests.len()
        * grid.batches.len()
        * grid.threads.len()
    {
        0 => Err(Error::input("there is nothing to time").help("add `models` or `ensembles`")),
        1..=MAX_SETUPS => Ok(grid),
        count => Err(Error::input(format!("the suite asks to time {count} setups")).help(format!(
            "keep systems × backends × precisions × batches × threads within {MAX_SETUPS}"
        ))),
    };
    let grid = grid.map(|grid| grid.and_then(bounded)).transpose();
    grid.map_err(|error| plan.source.locate(error.at(key)))
}

/// The name that tables give to a system's engines under a request, and those engines.
fn engines(plan: &Plan, system: &System, asked: Request) -> Result<(String, Result<Vec<Engine>>)> {
    let (mut labels, mut engines) = (Vec::new(), Vec::new());
    let env = &plan.env;
    for configured in system.models() {
        let model = configured.models.first();
        let request = asked.for_model(model, &configured.setting, env)?;
        let backend = match request.choice {
            Choice::Named(backend) if model.is_read_by(backend) => {
                prepare_backend(backend, env).map(|()| backend)
            }
            _ => request.load(model, env).map(|loaded| loaded.backend),
        };
        let runtime = request.runtime;
        labels.push(backend.as_ref().map_or(request.label(), |found| runtime.label(found.name())));
        engines.push(backend.map(|backend| Engine { model: Arc::clone(model), backend, runtime }));
    }
    Ok((joined_label(labels), engines.into_iter().collect()))
}

/// Takes out the files that any timed system cannot score.
fn retain_scorable(plan: &Plan, files: &mut Vec<Input>) -> Result<()> {
    plan.timed_systems.iter().try_for_each(|system| {
        Reference::load(plan, system)?.retain_scorable(files, plan.dataset.channel)
    })
}

impl<'a> Field<'a> {
    pub fn new(plan: &'a Plan, work: Work, grid: Grid) -> Result<Self> {
        let throughput = plan.suite.throughput.as_ref().filter(|_| work == Work::Throughput);
        let limit = throughput.and_then(|spec| spec.time_limit.as_ref());
        let mut entries = Vec::new();
        for (index, system) in plan.timed_systems.iter().enumerate() {
            let mut setups: Vec<(String, _)> = Vec::new();
            for asked in &plan.requests {
                let (label, engines) = engines(plan, system, *asked)?;
                // A system whose files name its engine is the same in every request.
                if setups.iter().all(|(other, _)| *other != label) {
                    setups.push((label, engines));
                }
            }
            for &threads in &grid.threads {
                let projection =
                    limit.and_then(|limit| Projection::new(limit, threads, plan.env.threads()));
                for &batch in &grid.batches {
                    entries.extend(setups.iter().cloned().map(|(backend, engines)| Entry {
                        setup: Setup { system: system.name.clone(), backend, batch, threads },
                        system: index,
                        engines,
                        projection: projection.clone(),
                    }));
                }
            }
        }
        let workers = grid.threads.iter().copied().max().unwrap_or(1);
        let inputs = match throughput {
            Some(spec) => {
                Inputs::files(plan, spec.clips, workers, |files| retain_scorable(plan, files))?
            }
            None => Inputs::windows(plan)?,
        };
        Ok(Self { plan, work, grid, inputs, entries })
    }

    pub fn order(&self, entry: &Entry) -> Result<Order> {
        let (plan, system) = (self.plan, &self.plan.timed_systems[entry.system]);
        let Setup { batch, threads, .. } = entry.setup;
        let named = |engine: Engine| (engine.backend.name().to_owned(), engine.runtime.precision);
        Ok(Order {
            system: system.path.clone(),
            in_memory: system
                .in_memory
                .as_ref()
                .map(TomlSource::for_another_process)
                .transpose()?,
            windows: timed_windows(&plan.suite, &plan.dataset),
            engines: entry.engines.clone()?.into_iter().map(named).collect(),
            device: plan.suite.device,
            batch,
            threads,
            task: self.inputs.task(
                system,
                threads,
                plan.dataset.channel,
                entry.projection.as_ref().map(|projection| projection.job),
            ),
        })
    }
}

impl Entry {
    /// The coarsest that any of its engines computes in.
    pub fn precision(&self) -> Precision {
        let mut precisions = self.engines.iter().flatten().map(|engine| engine.runtime.precision);
        precisions.find(|precision| *precision != Precision::F32).unwrap_or_default()
    }

    /// Adds its engines, which took these batch sizes, to a run's.
    pub fn describe(&self, batches: &[usize], known: &mut Vec<EngineInfo>) {
        for (Engine { model, backend, runtime }, batch) in
            self.engines.iter().flatten().zip(batches)
        {
            describe_engine(known, model, *backend, Runtime { batch: *batch, ..*runtime });
        }
    }
}
