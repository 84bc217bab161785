//! Starting `bench` again, as timing workers and Slurm's jobs need.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::EnvBuilder;

/// The words that start `bench`: the binary alone, or Python and the package's script.
#[derive(Debug, Clone)]
pub struct Program {
    /// The executable.
    pub path: PathBuf,
    /// What comes before `bench`'s own arguments.
    pub arguments: Vec<OsString>,
}

impl Program {
    /// The running executable, if the system can tell which that is.
    pub fn current() -> Option<Self> {
        Some(Self { path: std::env::current_exe().ok()?, arguments: Vec::new() })
    }

    /// Makes this program the timing worker of `env`.
    pub fn as_timing_worker(&self, env: EnvBuilder) -> EnvBuilder {
        let arguments = self.arguments.iter().cloned().chain(["timing-worker".into()]);
        env.timing_worker(self.path.clone(), arguments.collect())
    }
}
