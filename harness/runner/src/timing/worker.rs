//! The process that holds one contestant, so that no engine shares threads, memory or a warm
//! library with another.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use chorus_core::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::answers::Answers;
use super::calls::Calls;
use super::costs::Costs;
use super::pipeline::Pipeline;
use super::protocol::{Command, Loading, Order, REPLY, Reply, Summary, Task};
use super::rounds::Turn;
use super::{distinct_parts, resources};
use crate::Context;
use crate::engines::{Choice, Lineup, Request, Runtime};
use crate::systems::Catalogue;

/// Work that can be done again and again.
pub(super) trait Workload {
    /// Returns the seconds that it took, or `None` if there is nothing to warm up.
    fn call(&mut self, is_warm_up: bool) -> Result<Option<f64>>;

    /// Makes ready for a turn, off the clock.
    fn lead_in(&mut self) -> Result<()> {
        Ok(())
    }

    fn answers(&mut self) -> Result<Answers>;

    fn costs(&self) -> Costs {
        Costs::default()
    }
}

/// Follows the commands on standard input until it ends. Errors go to the parent, as replies.
pub fn serve(context: &Context<'_>) {
    if let Err(error) = work(&Context { offline: true, ..*context }) {
        send::<()>(Err((error.message().to_owned(), error.remedy().map(str::to_owned))));
    }
}

fn receive<T: DeserializeOwned>() -> Result<Option<T>> {
    let Some(line) = io::stdin().lines().next() else { return Ok(None) };
    serde_json::from_str(&line.map_err(Error::failure)?).map_err(Error::failure)
}

fn send<T: Serialize>(reply: Reply<T>) {
    let json = serde_json::to_string(&reply).expect("replies are plain data");
    // If the parent has gone, the next read ends this process.
    _ = io::stdout().write_all(format!("\n{REPLY}{json}\n").as_bytes());
}

fn work(context: &Context<'_>) -> Result<()> {
    let Some(order) = receive::<Order>()? else { return Ok(()) };
    let mut catalogue = Catalogue::new(order.splits.clone(), true);
    catalogue.covers_recordings = order.covers_recordings;
    let system = catalogue.system_at(&order.system)?;
    let (members, mut parts) = (distinct_parts(&system)?, catalogue.parts);
    for (member, (backend, precision)) in members.iter().zip(&order.engines) {
        let part = &mut parts[*member];
        part.models.truncate(1);
        (part.setting.backend, part.setting.precision) = (Some(backend.clone()), Some(*precision));
    }
    let runtime = Runtime { batch: order.batch, device: order.device, ..Runtime::default() };
    let request = Request { choice: Choice::Auto, runtime };
    match &order.task {
        Task::Calls { inputs } => {
            let request =
                Request { runtime: Runtime { threads: order.threads, ..runtime }, ..request };
            let parts = members.iter().map(|member| &parts[*member]).zip(inputs);
            let (calls, loading) = Calls::load(parts, request, context)?;
            follow(calls, loading)
        }
        Task::Passes { files, warm_up, checked, channel } => {
            let lineup = Lineup::load(&parts, &[request], context)?;
            let pipeline = Pipeline::new(&system, &lineup, &lineup.lanes[0], *channel)?;
            pipeline.prepare(order.threads)?;
            let loading = Loading { batches: pipeline.batches(), ..Loading::default() };
            let passes = Passes {
                costs: Costs::new(members.len()),
                answers: Answers::default(),
                pipeline,
                files,
                warm_up,
                checked: *checked,
                workers: order.threads,
            };
            follow(passes, loading)
        }
    }
}

fn follow(mut workload: impl Workload, loading: Loading) -> Result<()> {
    send(Ok(Loading { peak_bytes: resources::peak_bytes(), ..loading }));
    while let Some(command) = receive()? {
        match command {
            Command::Take(turn) => send(Ok(take(&mut workload, turn)?)),
            Command::Finish { with_answers } => send(Ok(Summary {
                peak_bytes: resources::peak_bytes(),
                costs: workload.costs(),
                answers: with_answers.then(|| workload.answers()).transpose()?,
            })),
        }
    }
    Ok(())
}

fn take(workload: &mut impl Workload, turn: Turn) -> Result<Vec<f64>> {
    if !turn.is_warm_up {
        workload.lead_in()?;
    }
    let (started, mut calls) = (Instant::now(), Vec::new());
    while let Some(seconds) = workload.call(turn.is_warm_up)? {
        calls.push(seconds);
        if calls.len() >= turn.max_calls || started.elapsed().as_secs_f64() >= turn.seconds {
            break;
        }
    }
    Ok(calls)
}

struct Passes<'a> {
    pipeline: Pipeline<'a>,
    files: &'a [PathBuf],
    warm_up: &'a [PathBuf],
    checked: usize,
    workers: usize,
    costs: Costs,
    /// Of the last timed pass, so that the check covers the very work that was timed.
    answers: Answers,
}

impl Workload for Passes<'_> {
    fn call(&mut self, is_warm_up: bool) -> Result<Option<f64>> {
        if is_warm_up {
            let pass = || Ok(self.pipeline.time(self.warm_up, self.workers)?.wall_seconds);
            return (!self.warm_up.is_empty()).then(pass).transpose();
        }
        let (costs, finished) = self.pipeline.run(self.files, self.workers, self.checked)?;
        self.costs.add(&costs);
        self.answers = self.pipeline.answers(&finished[..self.checked]);
        Ok(Some(costs.wall_seconds))
    }

    fn answers(&mut self) -> Result<Answers> {
        Ok(std::mem::take(&mut self.answers))
    }

    fn costs(&self) -> Costs {
        self.costs.clone()
    }
}
