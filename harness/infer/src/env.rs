//! What every piece of work needs: engines, threads, the cache, and somewhere to report progress.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use chorus_core::backend::Backend;
use chorus_core::learn::Trainer;
use chorus_core::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::cache::Cache;

/// As large as a main thread's, since whole commands run on the pool and some engines recurse deeply.
pub(crate) const STACK_BYTES: usize = 8 << 20;

/// The engines, the thread pool and the cache that work runs on. Clones share them.
#[derive(Clone)]
pub struct Env {
    settings: Arc<EnvBuilder>,
    pool: Arc<ThreadPool>,
}

/// The settings of an [`Env`].
#[derive(Clone)]
pub struct EnvBuilder {
    backends: Vec<&'static dyn Backend>,
    trainer: Option<&'static dyn Trainer>,
    chosen_backend: Option<String>,
    cache: Cache,
    is_offline: bool,
    observer: Arc<dyn Observer>,
    threads: Option<usize>,
    timing_worker: Option<(PathBuf, Vec<OsString>)>,
}

impl EnvBuilder {
    /// Adds an engine. `auto` tries them in the order in which they were added.
    pub fn add_backend(mut self, backend: &'static dyn Backend) -> Self {
        self.backends.push(backend);
        self
    }

    /// Sets what trains networks. Without one, training is refused.
    pub fn trainer(self, trainer: Option<&'static dyn Trainer>) -> Self {
        Self { trainer, ..self }
    }

    /// Names the backend to use in place of a suite's, or of `auto`.
    pub fn choose_backend(self, name: Option<&str>) -> Self {
        Self { chosen_backend: name.map(str::to_owned), ..self }
    }

    /// Says where logits are kept; in the user's cache folder by default.
    pub fn cache(self, cache: Cache) -> Self {
        Self { cache, ..self }
    }

    /// Forbids installing engines and downloading weights.
    pub fn offline(self, is_offline: bool) -> Self {
        Self { is_offline, ..self }
    }

    /// Sets who is told of progress; nobody by default.
    pub fn observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer, ..self }
    }

    /// Sets the size of the thread pool; one thread for each core by default.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Names a command that serves as a timing worker, such as `bench timing-worker`. Timing runs
    /// each engine in a process of its own, and is refused without one.
    pub fn timing_worker(self, program: PathBuf, arguments: Vec<OsString>) -> Self {
        Self { timing_worker: Some((program, arguments)), ..self }
    }

    /// Starts the threads.
    pub fn build(self) -> Result<Env> {
        let pool = ThreadPoolBuilder::new()
            .num_threads(self.threads.unwrap_or_default())
            .stack_size(STACK_BYTES)
            .build()
            .map_err(|cause| {
                Error::failure(format!("cannot start threads: {cause}"))
                    .help("ask for fewer threads")
            })?;
        Ok(Env { settings: Arc::new(self), pool: Arc::new(pool) })
    }
}

impl Env {
    /// Settings with these engines, in the order that `auto` tries them.
    pub fn builder(backends: &[&'static dyn Backend]) -> EnvBuilder {
        EnvBuilder {
            backends: backends.to_vec(),
            trainer: None,
            chosen_backend: None,
            cache: Cache::Local,
            is_offline: false,
            observer: Arc::new(Unobserved),
            threads: None,
            timing_worker: None,
        }
    }

    /// The same threads with other settings. A change of `threads` has no effect here.
    pub fn with(&self, change: impl FnOnce(EnvBuilder) -> EnvBuilder) -> Self {
        Self {
            settings: Arc::new(change(EnvBuilder::clone(&self.settings))),
            pool: Arc::clone(&self.pool),
        }
    }

    /// The same settings with a pool of their own.
    pub fn with_threads(&self, threads: usize) -> Result<Self> {
        EnvBuilder::clone(&self.settings).threads(threads).build()
    }

    /// Does `work` on this environment's threads, to which all parallel work inside it keeps.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.pool.install(work)
    }

    /// Does `work` on this environment's threads, while the calling thread does `meanwhile`.
    pub fn alongside<T>(&self, work: impl FnOnce() + Send, meanwhile: impl FnOnce() -> T) -> T {
        self.pool.in_place_scope(|scope| {
            scope.spawn(|_| work());
            meanwhile()
        })
    }

    /// An error once the observer wants the work to stop. Long loops call this.
    pub fn check_cancelled(&self) -> Result<()> {
        self.observer().check_cancelled()
    }

    pub fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    pub fn backends(&self) -> &[&'static dyn Backend] {
        &self.settings.backends
    }

    pub fn chosen_backend(&self) -> Option<&str> {
        self.settings.chosen_backend.as_deref()
    }

    pub fn cache(&self) -> &Cache {
        &self.settings.cache
    }

    pub fn is_offline(&self) -> bool {
        self.settings.is_offline
    }

    pub fn observer(&self) -> &dyn Observer {
        &*self.settings.observer
    }

    /// Does work that cannot tell how far it has come, as loading a network cannot, and tells the
    /// observer now and then that it goes on. `doing` reads like "loading owl on tract".
    pub fn while_waiting<T>(&self, doing: &str, work: impl FnOnce() -> T) -> T {
        const FIRST_NOTICE: Duration = Duration::from_secs(10);
        const LATER_NOTICES: Duration = Duration::from_secs(30);
        let (started, (working, ended)) = (Instant::now(), mpsc::channel::<()>());
        let remind = move || {
            let mut wait = FIRST_NOTICE;
            while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                let seconds = started.elapsed().as_secs();
                self.observer().notice(&format!("still {doing}, after {seconds} s"));
                wait = LATER_NOTICES;
            }
        };
        std::thread::scope(|scope| {
            // The work matters more than the reminders, so it goes on if no thread can start.
            _ = std::thread::Builder::new().spawn_scoped(scope, remind);
            let _working = working;
            work()
        })
    }

    pub fn trainer(&self) -> Result<&'static dyn Trainer> {
        self.settings.trainer.ok_or_else(|| {
            Error::input("this build cannot train").help("build it with the cargo feature `candle`")
        })
    }

    /// The command that starts a timing worker.
    pub fn timing_worker(&self) -> Result<Command> {
        let (program, arguments) = self.settings.timing_worker.as_ref().ok_or_else(|| {
            Error::input("timing needs a program to run each engine in")
                .help("name one, such as `bench timing-worker`, with `EnvBuilder::timing_worker`")
        })?;
        let mut command = Command::new(program);
        command.args(arguments);
        Ok(command)
    }
}

/// Is told how the work is going. The defaults ignore it.
pub trait Observer: Send + Sync {
    /// One line that the user should see at once.
    fn notice(&self, _line: &str) {}

    /// A stage of `total` steps begins, in place of any before it.
    fn begin(&self, _stage: &str, _total: u64) {}

    fn advance(&self, _steps: u64) {}

    fn end(&self) {}

    /// Is asked often, from any thread. Once it is true, the work soon ends with an error.
    fn is_cancelled(&self) -> bool {
        false
    }
}

impl dyn Observer + '_ {
    /// An error if the work is to stop.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::failure("the work was cancelled")) } else { Ok(()) }
    }
}

/// An [`Observer`] that ignores everything.
pub struct Unobserved;

impl Observer for Unobserved {}
