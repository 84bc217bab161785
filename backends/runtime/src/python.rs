//! Which Python is the active one.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub(crate) const PYTHON: &str = if cfg!(windows) { "python.exe" } else { "python3" };

static HOST: OnceLock<PathBuf> = OnceLock::new();

/// Names the interpreter that has loaded Chorus as a module. Its environment is then the active
/// one, whatever the shell has activated: a notebook's kernel is often not its server's.
pub fn set_host_python(interpreter: PathBuf) {
    _ = HOST.set(interpreter);
}

/// The active interpreter: `BENCH_PYTHON`, the one that has loaded Chorus, that of `VIRTUAL_ENV` or
/// `CONDA_PREFIX`, or the first on the `PATH`. Links are not followed, as they lead out of a
/// virtual environment.
pub fn python() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let on_path = |name: &Path| {
        let folders = env::var_os("PATH")?;
        env::split_paths(&folders).map(|folder| folder.join(name)).find(|file| file.is_file())
    };
    let in_prefix = |name| {
        let prefix = variable(name)?;
        let files = ["bin", "Scripts", ""].map(|folder| prefix.join(folder).join(PYTHON));
        files.into_iter().find(|file| file.is_file())
    };
    let named = variable("BENCH_PYTHON").map(|name| match name.components().count() {
        1 => on_path(&name).unwrap_or(name),
        _ => name,
    });
    let found = named
        .or_else(|| HOST.get().cloned())
        .or_else(|| in_prefix("VIRTUAL_ENV"))
        .or_else(|| in_prefix("CONDA_PREFIX"))
        .or_else(|| on_path(PYTHON.as_ref()))?;
    std::path::absolute(found).ok()
}

/// The folder of the environment that was chosen by name or has loaded Chorus, if either.
pub(crate) fn chosen_prefix() -> Option<PathBuf> {
    let is_named = env::var_os("BENCH_PYTHON").is_some_and(|value| !value.is_empty());
    let interpreter = python().filter(|_| is_named || HOST.get().is_some())?;
    let folder = interpreter.parent()?;
    // conda on Windows keeps it at the top of the environment.
    let is_inner = folder.ends_with("bin") || folder.ends_with("Scripts");
    Some(if is_inner { folder.parent()? } else { folder }.to_owned())
}
