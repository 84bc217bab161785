//! Doing work without the GIL, while the calling thread stays in Python's service.
//!
//! That thread shows progress, notices Ctrl-C, and makes every call of a model in memory. So such a
//! model need not be safe for threads, sees the caller's contexts (`torch.autocast`, the CUDA
//! device), and can be interrupted and debugged like any other code in the cell.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use chorus::{Env, Error, Observer};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use crate::errors::{raise, refuse};

const TICK: Duration = Duration::from_millis(50);

/// Something that the calling thread does for a worker.
type Errand = Box<dyn FnOnce(Python<'_>, &Job) + Send>;

enum Message {
    Errand(Errand),
    Finished,
}

/// Ends the calling thread's wait, also if the work panics.
struct Finisher(Sender<Message>);

impl Drop for Finisher {
    fn drop(&mut self) {
        _ = self.0.send(Message::Finished);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How functions in memory reach the thread that waits for their work.
#[derive(Default)]
pub struct Caller {
    /// Held for a whole job, so that two Python threads take turns with one model.
    turn: Mutex<()>,
    present: Mutex<Option<(ThreadId, Sender<Message>)>>,
}

impl Caller {
    /// Has the calling thread do `errand`, and waits for it.
    pub fn ask<T: Send + 'static>(
        &self,
        errand: impl FnOnce(Python<'_>) -> PyResult<chorus::Result<T>> + Send + 'static,
    ) -> chorus::Result<T> {
        let (reply, replied) = mpsc::sync_channel(1);
        let errand = move |py: Python<'_>, job: &Job| {
            if !job.is_cancelled() {
                _ = reply.send(errand(py).unwrap_or_else(|raised| Err(job.blame(py, raised))));
            }
        };
        if let Some((_, mailbox)) = &*lock(&self.present) {
            _ = mailbox.send(Message::Errand(Box::new(errand)));
        } else {
            drop(errand);
        }
        replied.recv().unwrap_or_else(|_| Err(Error::failure("the work was cancelled")))
    }
}

/// What the work and the calling thread share.
#[derive(Default)]
struct Job {
    is_cancelled: AtomicBool,
    /// Its name and its steps in all.
    stage: Mutex<Option<(String, u64)>>,
    steps_done: AtomicU64,
    notices: Mutex<(HashSet<String>, Vec<String>)>,
    /// What the job ends with, whatever the work returns.
    interrupt: Mutex<Option<PyErr>>,
    /// A model's exception, which becomes the `__cause__` of the work's error.
    cause: Mutex<Option<PyErr>>,
}

impl Observer for Job {
    fn notice(&self, line: &str) {
        let (seen, unshown) = &mut *lock(&self.notices);
        if seen.insert(line.to_owned()) {
            unshown.push(line.to_owned());
        }
    }

    fn begin(&self, stage: &str, total: u64) {
        self.steps_done.store(0, Ordering::Relaxed);
        *lock(&self.stage) = Some((stage.to_owned(), total));
    }

    fn advance(&self, steps: u64) {
        self.steps_done.fetch_add(steps, Ordering::Relaxed);
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}

impl Job {
    fn interrupt(&self, raised: PyErr) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        lock(&self.interrupt).get_or_insert(raised);
    }

    fn blame(&self, py: Python<'_>, raised: PyErr) -> Error {
        let error = Error::input(format!("the model raised {raised}")).help(
            "its traceback is above; it is given a float32 NumPy array whose first axis is the batch",
        );
        if raised.is_instance_of::<PyException>(py) {
            lock(&self.cause).get_or_insert(raised);
        } else {
            self.interrupt(raised);
        }
        error
    }

    fn serve(&self, messages: Receiver<Message>, progress: Option<&Py<PyAny>>) {
        let mut last_tick = Instant::now();
        loop {
            match messages.recv_timeout(TICK) {
                Ok(Message::Errand(errand)) => Python::attach(|py| errand(py, self)),
                Err(RecvTimeoutError::Timeout) => {}
                Ok(Message::Finished) | Err(RecvTimeoutError::Disconnected) => return,
            }
            if last_tick.elapsed() >= TICK {
                let tick = Python::attach(|py| {
                    py.check_signals()?;
                    self.show_notices(py, progress)?;
                    self.show_stage(py, progress)
                });
                tick.unwrap_or_else(|raised| self.interrupt(raised));
                last_tick = Instant::now();
            }
        }
    }

    fn show_notices(&self, py: Python<'_>, progress: Option<&Py<PyAny>>) -> PyResult<()> {
        let Some(progress) = progress else { return Ok(()) };
        let lines = std::mem::take(&mut lock(&self.notices).1);
        lines.iter().try_for_each(|line| progress.call_method1(py, "notice", (line,)).map(drop))
    }

    fn show_stage(&self, py: Python<'_>, progress: Option<&Py<PyAny>>) -> PyResult<()> {
        let stage = lock(&self.stage).clone();
        let (Some(progress), Some((name, total))) = (progress, stage) else { return Ok(()) };
        let share = self.steps_done.load(Ordering::Relaxed) as f64 / total.max(1) as f64;
        progress.call_method1(py, "update", (name, share.min(1.0))).map(drop)
    }
}

/// Does `work` on the threads of `env`. `caller` is that of the functions which it may call, and
/// `progress` a `chorus._progress.Progress`.
pub fn work<T: Send>(
    py: Python<'_>,
    env: &Env,
    caller: Option<&Caller>,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&Env) -> chorus::Result<T> + Send,
) -> PyResult<T> {
    let this_thread = thread::current().id();
    let is_serving =
        |caller: &Caller| lock(&caller.present).as_ref().is_some_and(|(id, _)| *id == this_thread);
    if caller.is_some_and(is_serving) {
        return Err(refuse(
            "a model cannot call the classifier that it is part of",
            "load another",
        ));
    }
    let job = Arc::new(Job::default());
    let env = env.with(|settings| settings.observer(job.clone()));
    let mut outcome = None;
    py.detach(|| {
        let (mailbox, messages) = mpsc::channel();
        let _turn = caller.map(|caller| lock(&caller.turn));
        let set_present = |present| caller.map(|caller| *lock(&caller.present) = present);
        set_present(Some((this_thread, mailbox.clone())));
        let background = || {
            let _finisher = Finisher(mailbox);
            outcome = Some(work(&env));
        };
        env.alongside(background, || {
            job.serve(messages, progress);
            set_present(None);
        });
    });
    if let Some(raised) = lock(&job.interrupt).take() {
        return Err(raised);
    }
    job.show_notices(py, progress)?;
    outcome.expect("the work has ended without a panic").map_err(|error| {
        let raised = raise(error);
        if let Some(cause) = lock(&job.cause).take() {
            raised.set_cause(py, Some(cause));
        }
        raised
    })
}
