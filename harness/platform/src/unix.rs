//! Linux and macOS.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;

pub fn is_private(file: &Metadata) -> bool {
    // SAFETY: `geteuid` takes no arguments and cannot fail.
    file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o077 == 0
}

pub fn cpu_seconds() -> f64 {
    seconds_used_by(libc::RUSAGE_SELF)
}

pub fn children_cpu_seconds() -> Option<f64> {
    Some(seconds_used_by(libc::RUSAGE_CHILDREN))
}

fn seconds_used_by(who: libc::c_int) -> f64 {
    // SAFETY: `rusage` is plain numbers, and the call only writes to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(who, &mut usage);
        usage
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    seconds(usage.ru_utime) + seconds(usage.ru_stime)
}

pub fn without_stderr<T>(work: impl FnOnce() -> T) -> T {
    // With the lock held, other threads' warnings wait instead of being lost.
    let stderr = io::stderr().lock();
    let (Ok(original), Ok(nowhere)) =
        (stderr.as_fd().try_clone_to_owned(), File::create("/dev/null"))
    else {
        return work();
    };
    // SAFETY: both descriptors are open, and standard error stays a valid one throughout.
    let redirect = |to: &dyn AsRawFd| unsafe { libc::dup2(to.as_raw_fd(), stderr.as_raw_fd()) };
    redirect(&nowhere);
    let result = work();
    redirect(&original);
    result
}
