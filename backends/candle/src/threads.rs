//! Limits candle, whose thread pools are process-wide, to each session's number of threads.

use std::sync::mpsc;
use std::{env, fs};

use chorus_core::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Makes two settings that candle reads only from the environment, and only once. They hold for
/// the whole process; the variables themselves are restored.
///
/// Without this call, candle's own matrix products are slower, and its large element-wise
/// operators use every core, whatever a session's `threads`.
///
/// # Safety
/// No other thread may be using the environment, so call this at the start of `main`.
pub unsafe fn configure_threads() {
    let with_variable = |name: &str, value: &str, read: fn()| {
        let given = env::var_os(name);
        // SAFETY: the caller's promise.
        unsafe {
            env::set_var(name, value);
            read();
            given.map_or_else(|| env::remove_var(name), |given| env::set_var(name, given));
        }
    };
    // Large element-wise operators go to one pool of spinning threads, which callers take in turns.
    // Starting it empty makes them run on the caller.
    with_variable("CANDLE_NUM_THREADS", "1", || _ = candle_core::utils::barrier_pool());
    // Unless it is told its processors, candle parses /proc/cpuinfo for every product on Linux.
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    if let Some(allowed) = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")) {
        with_variable("CANDLE_CPU_MASK", allowed.trim(), || {
            _ = candle_core::utils::get_num_threads()
        });
    }
}

/// A session's own rayon pool. Convolutions and products use whichever pool they are called in.
pub struct SessionPool(ThreadPool);

impl SessionPool {
    pub fn new(threads: usize) -> Result<Self> {
        // A panic has printed itself, and `run` reports it; rayon's default is to abort.
        let builder = ThreadPoolBuilder::new()
            .num_threads(threads)
            .panic_handler(drop)
            .thread_name(|index| format!("candle-{index}"));
        builder
            .build()
            .map(Self)
            .map_err(|cause| Error::failure(format!("cannot start candle's threads: {cause}")))
    }

    /// Sleeps until the job is done. In `ThreadPool::install`, a caller that is itself a rayon
    /// worker would take on other jobs meanwhile, and so use a second core.
    pub fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.0.spawn(move || drop(sender.send(job())));
        receiver.recv().map_err(|_| Error::failure("candle stopped in the middle of a call"))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    #[test]
    fn a_job_sees_its_own_pool_and_its_caller_takes_no_other_work() {
        static WAITING: AtomicBool = AtomicBool::new(false);
        let (caller, pool) = (
            ThreadPoolBuilder::new().num_threads(1).build().unwrap(),
            SessionPool::new(3).unwrap(),
        );
        let call = || {
            WAITING.store(true, Ordering::SeqCst);
            let threads = pool.run(rayon::current_num_threads).unwrap();
            WAITING.store(false, Ordering::SeqCst);
            threads
        };
        assert_eq!(caller.join(call, || WAITING.load(Ordering::SeqCst)), (3, false));
    }
}
