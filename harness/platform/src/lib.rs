//! The calls that differ between operating systems.
//!
//! They are kept in one crate with next to no dependencies, so that `.ci/platforms` can check them
//! for other systems in seconds. `unix.rs` and `windows.rs` have the same functions.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::fs::Metadata;

/// Whether a file is this user's, and nobody else may read or change it. Windows is not asked: a
/// file there has the rights of its folder, and the user's own folders are private.
pub fn is_private(file: &Metadata) -> bool {
    system::is_private(file)
}

/// The CPU seconds of all this process's threads.
pub fn cpu_seconds() -> f64 {
    system::cpu_seconds()
}

/// The CPU seconds of this process's children that have ended. Windows keeps no such sum.
pub fn children_cpu_seconds() -> Option<f64> {
    system::children_cpu_seconds()
}

/// Runs `work` with standard error thrown away, to silence a C library. On Windows it stays on.
pub fn without_stderr<T>(work: impl FnOnce() -> T) -> T {
    system::without_stderr(work)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_seconds_grow_with_work() {
        let before = cpu_seconds();
        assert!((0..100_000_000).any(|_| cpu_seconds() > before));
    }
}
