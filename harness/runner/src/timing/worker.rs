//! The process that holds one contestant, so that no engine shares threads, memory or a warm
//! library with another.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use chorus_core::{Error, Result};
use chorus_infer::engines::{Choice, Request, Runtime};
use chorus_infer::inputs::Input;
use chorus_infer::scoring::{Costs, Job};
use chorus_infer::{Classifier, Env};
use chorus_model::{Catalogue, ConfiguredModel, Folds};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::answers::Answers;
use super::calls::Calls;
use super::protocol::{Command, Loading, Order, REPLY, Reply, Summary, Task};
use super::resources;
use super::rounds::Turn;

/// Work that can be done again and again.
pub(super) trait Workload {
    /// Returns the seconds that it took, or `None` if there is nothing to warm up.
    fn call(&mut self, is_warm_up: bool) -> Result<Option<f64>>;

    /// Makes ready for a turn, off the clock.
    fn lead_in(&mut self) -> Result<()> {
        Ok(())
    }

    fn answers(&mut self) -> Result<Answers>;

    /// Where the time of the passes went, and the seconds that the order's job would take.
    fn costs(&self) -> (Costs, Option<f64>) {
        Default::default()
    }
}

/// Follows the commands on standard input until it ends. Errors go to the parent, as replies.
pub fn serve(env: &Env) {
    if let Err(error) = work(&env.with(|settings| settings.offline(true))) {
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

fn work(env: &Env) -> Result<()> {
    let Some(order) = receive::<Order>()? else { return Ok(()) };
    let mut catalogue = Catalogue::new(order.windows, Folds::Averaged, true);
    let system = match &order.in_memory {
        Some(table) => catalogue.system_in_memory(table)?,
        None => catalogue.system_at(&order.system)?,
    };
    // For latency the threads are those of one call, and for throughput they are workers.
    let threads = if matches!(order.task, Task::Calls { .. }) { order.threads } else { 1 };
    let request = |((backend, precision), model): (&(String, _), &Arc<ConfiguredModel>)| {
        // A single call's inputs were made for the order's batch, whatever a cascade's stage says.
        let own_batch = model.setting.batch.filter(|_| matches!(order.task, Task::Passes { .. }));
        let runtime = Runtime {
            batch: own_batch.unwrap_or(order.batch),
            threads,
            precision: *precision,
            device: order.device,
        };
        Ok(Request { choice: Choice::parse(backend, env.backends())?, runtime })
    };
    let requests =
        order.engines.iter().zip(system.models()).map(request).collect::<Result<Vec<_>>>()?;
    match order.task {
        Task::Calls { inputs } => {
            let models = system.models().into_iter().map(|configured| &**configured.models.first());
            let (calls, loading) = Calls::load(models.zip(requests.iter().zip(&inputs)))?;
            follow(calls, loading)
        }
        Task::Passes { files, warm_up, checked, channel, job } => {
            let classifier =
                Classifier::load_each(system, &requests, &env.with_threads(order.threads)?)?;
            classifier.prepare_sessions()?;
            let batches = classifier.pipelines().map(|pipeline| pipeline.batch()).collect();
            let warnings =
                classifier.pipelines().filter_map(|one| one.loaded().warning()).collect();
            let probe = |files: Vec<PathBuf>| files.iter().map(|file| Input::probe(file)).collect();
            let passes = Passes {
                classifier,
                files: probe(files),
                warm_up: probe(warm_up),
                checked,
                channel,
                job,
                costs: Costs::default(),
                answers: Answers::default(),
            };
            follow(passes, Loading { batches, warnings, ..Loading::default() })
        }
    }
}

fn follow(mut workload: impl Workload, loading: Loading) -> Result<()> {
    send(Ok(Loading { peak_bytes: resources::peak_bytes(), ..loading }));
    while let Some(command) = receive()? {
        match command {
            Command::Take(turn) => send(Ok(take(&mut workload, turn)?)),
            Command::Finish { with_answers } => {
                let (peak_bytes, (costs, job_seconds)) =
                    (resources::peak_bytes(), workload.costs());
                let answers = with_answers.then(|| workload.answers()).transpose()?;
                // Python workers must end before this process is killed, or their CPU time would
                // seem to be other programs'.
                if resources::children().is_empty() {
                    std::mem::forget(workload);
                } else {
                    drop(workload);
                }
                send(Ok(Summary { peak_bytes, costs, job_seconds, answers }));
                break;
            }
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

/// Passes over some files, by the path that `predict` takes.
struct Passes {
    classifier: Classifier,
    files: Vec<Input>,
    warm_up: Vec<Input>,
    checked: usize,
    channel: Option<usize>,
    job: Option<Job>,
    costs: Costs,
    /// Of the last timed pass, so that the check covers the very work that was timed.
    answers: Answers,
}

impl Workload for Passes {
    fn call(&mut self, is_warm_up: bool) -> Result<Option<f64>> {
        let classifier = &self.classifier;
        if is_warm_up {
            let pass = || {
                Ok(classifier.time_files(&self.warm_up, self.channel, |_, _| ())?.0.wall_seconds)
            };
            return (!self.warm_up.is_empty()).then(pass).transpose();
        }
        let (costs, answers) =
            classifier.time_files(&self.files, self.channel, |file, pooled| {
                (file.index < self.checked).then(|| Answers::of_file(classifier, file, pooled))
            })?;
        self.costs.add(&costs);
        self.answers = Answers::join(answers.into_iter().flatten());
        Ok(Some(costs.wall_seconds))
    }

    fn answers(&mut self) -> Result<Answers> {
        Ok(std::mem::take(&mut self.answers))
    }

    fn costs(&self) -> (Costs, Option<f64>) {
        (self.costs.clone(), self.job.map(|job| self.classifier.project(&self.costs, job)))
    }
}
