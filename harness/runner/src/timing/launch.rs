//! Starting a fresh worker process for each contestant, and racing them.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::Instant;

use chorus_core::{Error, Result};
use chorus_infer::Env;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::protocol::{Command, Loading, Order, REPLY, Reply, Summary};
use super::resources;
use super::rounds::{Contestant, Laps, Pace, Turn, race};

const MAX_AT_ONCE: usize = 32;

/// All that one process measured.
#[derive(Debug, Clone, Default)]
pub(super) struct Launch {
    /// From starting the process until its models were loaded.
    pub start_up_seconds: f64,
    pub loading: Loading,
    pub laps: Laps,
    pub summary: Summary,
}

struct Worker {
    child: Child,
    replies: BufReader<ChildStdout>,
    launch: Launch,
    env: Env,
}

impl Worker {
    fn start(order: &Order, env: &Env) -> Result<Self> {
        env.check_cancelled()?;
        let started = Instant::now();
        let mut child =
            env.timing_worker()?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map_err(
                |cause| Error::failure(format!("cannot start a timing worker: {cause}")),
            )?;
        let replies = BufReader::new(child.stdout.take().expect("the output is piped"));
        let mut worker = Self { child, replies, launch: Launch::default(), env: env.clone() };
        worker.launch.loading = worker.ask(order)?;
        worker.launch.start_up_seconds = started.elapsed().as_secs_f64();
        Ok(worker)
    }

    fn ask<T: DeserializeOwned>(&mut self, message: &impl Serialize) -> Result<T> {
        self.env.check_cancelled()?;
        let line = serde_json::to_string(message).map_err(Error::input)? + "\n";
        // A worker that has died is noticed by the end of its output.
        _ = self.child.stdin.as_mut().expect("the input is piped").write_all(line.as_bytes());
        let mut lines = (&mut self.replies).split(b'\n').map_while(std::result::Result::ok);
        let Some(line) = lines.find(|line| line.starts_with(REPLY.as_bytes())) else {
            let status = self.child.wait().map_err(Error::failure)?;
            return Err(Error::failure(format!("its process ended early ({status})"))
                .help("the engine may have crashed or run out of memory; try a smaller batch"));
        };
        let reply: Reply<T> =
            serde_json::from_slice(&line[REPLY.len()..]).map_err(Error::failure)?;
        reply.map_err(|(cause, help)| help.into_iter().fold(Error::input(cause), Error::help))
    }
}

impl Contestant for &mut Worker {
    fn take(&mut self, turn: Turn) -> Result<Vec<f64>> {
        self.ask(&Command::Take(turn))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // It holds nothing that needs an orderly end, and unloading an engine can take long.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Launches each order once. As many as fit in memory race together, in a heat.
pub(super) fn launch(
    env: &Env,
    orders: &[&Order],
    pace: Pace,
    with_answers: bool,
) -> Vec<Result<Launch>> {
    let (mut launches, mut heat, mut largest) = (Vec::new(), Vec::new(), 0);
    for (index, order) in orders.iter().enumerate() {
        let worker = Worker::start(order, env);
        let peak = worker.as_ref().ok().and_then(|worker| worker.launch.loading.peak_bytes);
        largest = largest.max(peak.unwrap_or(0));
        heat.push(worker);
        let is_last = index + 1 == orders.len();
        if is_last || heat.len() == MAX_AT_ONCE || resources::available_bytes() < 3 * largest {
            launches.extend(run_heat(std::mem::take(&mut heat), pace, with_answers));
        }
    }
    launches
}

fn run_heat(mut heat: Vec<Result<Worker>>, pace: Pace, with_answers: bool) -> Vec<Result<Launch>> {
    let mut laps = race(&mut heat.iter_mut().flatten().collect::<Vec<_>>(), pace).into_iter();
    let finish = |worker: Result<Worker>| {
        let mut worker = worker?;
        let laps = laps.next().expect("every worker that started has raced")?;
        let summary = worker.ask(&Command::Finish { with_answers })?;
        Ok(Launch { laps, summary, ..std::mem::take(&mut worker.launch) })
    };
    heat.into_iter().map(finish).collect()
}
