//! Installing a wheel into the cache with `pip`, which knows the user's mirror, proxy and certificates.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use chorus_core::files::folder_of;
use chorus_core::{Error, Result};

use crate::find::{SearchPaths, names_in};
use crate::{Library, Source, Wheel};

/// Only the C library is used, so the wheel need not suit the user's own Python, which may be older.
const WHEELS_PYTHON: &str = "3.11";

impl Wheel {
    /// Finds the library whole, or else installs the pinned version into the cache. The wheel's folder
    /// appears whole or not at all, and processes that ask at once share one download.
    pub fn install(&self) -> Result<Library> {
        self.install_in(&SearchPaths::of(self))
    }

    pub(crate) fn install_in(&self, paths: &SearchPaths) -> Result<Library> {
        match self.find_in(paths) {
            Ok(Some(library)) => return Ok(library),
            Err(error) if paths.explicit.is_some() => return Err(error),
            Ok(None) | Err(_) => {}
        }
        let target = &paths.cached;
        let runtimes = folder_of(&paths.cached);
        let unwritable = |cause| Error::writing(runtimes, cause);
        fs::create_dir_all(runtimes).map_err(unwritable)?;
        let lock =
            File::create(runtimes.join(format!(".{}.lock", self.backend))).map_err(unwritable)?;
        // Some cluster file systems have no locks. There each process downloads, and one rename wins.
        let is_alone = lock.lock().is_ok();
        let installed = || self.undamaged(self.unpacked_in(target, Source::Cache)?).ok();
        if let Some(library) = installed() {
            return Ok(library);
        }
        let prefix = format!(".install-{}-", self.backend);
        for left in names_in(runtimes).filter(|name| is_alone && name.starts_with(&prefix)) {
            // What a killed installation left only wastes space.
            _ = fs::remove_dir_all(runtimes.join(left));
        }
        let staging =
            tempfile::Builder::new().prefix(&prefix).tempdir_in(runtimes).map_err(unwritable)?;
        // Clean-up jobs on scratch disks delete old files and leave their empty folders.
        if target.exists() && installed().is_none() {
            _ = fs::rename(target, staging.path().join("damaged"));
        }
        let unpacked = staging.path().join("wheel");
        self.run_pip(&paths.python, &unpacked)?;
        if self.unpacked_in(&unpacked, Source::Cache).is_none() {
            return Err(self.not_installed("this platform's wheel has no C library in it"));
        }
        let renamed = fs::rename(&unpacked, target);
        installed().ok_or_else(|| {
            renamed.map_or_else(unwritable, |()| self.not_installed("its folder has gone"))
        })
    }

    fn run_pip(&self, python: &Path, target: &Path) -> Result<()> {
        let output = Command::new(python)
            .args(["-m", "pip", "install", "--quiet", "--no-input", "--disable-pip-version-check"])
            .args(["--no-user", "--no-deps", "--no-compile", "--only-binary=:all:"])
            .args(["--python-version", WHEELS_PYTHON, "--target"])
            .arg(target)
            .arg(format!("{}=={}", self.distributions[0], self.pinned))
            .env("PIP_REQUIRE_VIRTUALENV", "0")
            // Keeps a `pip.py` in the working folder from standing in for pip.
            .env("PYTHONSAFEPATH", "1")
            .output()
            .map_err(|cause| {
                self.not_installed(&format!("cannot start {}: {cause}", python.display()))
            })?;
        let log = String::from_utf8_lossy(&output.stderr);
        if output.status.success() {
            Ok(())
        } else if log.contains("No module named pip") {
            let help = format!(
                "run `{} -m ensurepip`, or install your system's python3-pip",
                python.display()
            );
            Err(self.not_installed("Python has no pip").help(help))
        } else {
            let lines: Vec<&str> = log.trim().lines().collect();
            Err(self.not_installed(&format!(
                "pip failed\n  {}",
                lines[lines.len().saturating_sub(5)..].join("\n  ")
            )))
        }
    }

    fn not_installed(&self, cause: &str) -> Error {
        Error::failure(format!("cannot install {} {}: {cause}", self.engine, self.pinned)).help(format!(
            "installing needs Python 3 with pip and a package index; without them, set {} to a copy of the library",
            self.variable
        ))
    }
}
