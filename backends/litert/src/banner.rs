//! LiteRT's first compilation in a process prints a line that no option turns off.

use std::sync::atomic::{AtomicBool, Ordering};

/// Runs `compile` with standard error thrown away, until one compilation has succeeded.
pub fn muted<T, E>(compile: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    static HAS_PRINTED: AtomicBool = AtomicBool::new(false);
    if HAS_PRINTED.load(Ordering::Acquire) {
        return compile();
    }
    let compiled = chorus_platform::without_stderr(compile);
    HAS_PRINTED.fetch_or(compiled.is_ok(), Ordering::Release);
    compiled
}
