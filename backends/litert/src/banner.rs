//! LiteRT's first compilation in a process prints a line that no option turns off.

/// Runs `compile` with standard error sent to /dev/null, until one compilation has succeeded.
#[cfg(unix)]
pub fn muted<T, E>(compile: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    use std::fs::File;
    use std::io;
    use std::os::fd::{AsFd, AsRawFd};
    use std::sync::atomic::{AtomicBool, Ordering};

    static HAS_PRINTED: AtomicBool = AtomicBool::new(false);
    if HAS_PRINTED.load(Ordering::Acquire) {
        return compile();
    }
    // With the lock held, other threads' warnings wait instead of being lost.
    let stderr = io::stderr().lock();
    let (Ok(original), Ok(nowhere)) =
        (stderr.as_fd().try_clone_to_owned(), File::create("/dev/null"))
    else {
        return compile();
    };
    // SAFETY: both descriptors are open, and standard error stays a valid one throughout.
    let redirect = |to: &dyn AsRawFd| unsafe { libc::dup2(to.as_raw_fd(), stderr.as_raw_fd()) };
    redirect(&nowhere);
    let compiled = compile();
    redirect(&original);
    HAS_PRINTED.fetch_or(compiled.is_ok(), Ordering::Release);
    compiled
}

#[cfg(not(unix))]
pub fn muted<T, E>(compile: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    compile()
}
