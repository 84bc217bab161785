//! Installing a wheel into the cache with `pip`, which knows the user's mirror, proxy and certificates.

use std::fs;
use std::path::Path;
use std::process::Command;

use chorus_core::{Error, Result, WorkFolder};

use crate::find::SearchPaths;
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
        let work = WorkFolder::take_in_turn(target)?;
        let installed = || self.undamaged(self.unpacked_in(target, Source::Cache)?).ok();
        if let Some(library) = installed() {
            return Ok(library);
        }
        // pip cannot go on from what a killed installation left, and that one's pip may still run.
        work.clear();
        let unpacked = format!("wheel-{}", std::process::id());
        // Clean-up jobs on scratch disks delete old files and leave their empty folders.
        if target.exists() {
            _ = fs::rename(target, work.path().join("damaged"));
        }
        if let Err(error) = self.unpack(&paths.python, &work.path().join(&unpacked)) {
            work.discard();
            return Err(error);
        }
        // Some cluster file systems have no locks. There each process downloads, and one wins.
        let published = work.publish(&unpacked);
        installed().ok_or_else(|| {
            published.err().unwrap_or_else(|| self.not_installed("its folder has gone"))
        })
    }

    fn unpack(&self, python: &Path, folder: &Path) -> Result<()> {
        self.run_pip(python, folder)?;
        match self.unpacked_in(folder, Source::Cache) {
            Some(_) => Ok(()),
            None => Err(self.not_installed("this platform's wheel has no C library in it")),
        }
    }

    fn run_pip(&self, python: &Path, target: &Path) -> Result<()> {
        let requirements = target.with_file_name("requirements.txt");
        chorus_core::files::write_atomically(&requirements, self.requirement().as_bytes())?;
        let output = Command::new(python)
            .args(["-m", "pip", "install", "--quiet", "--no-input", "--disable-pip-version-check"])
            .args(["--no-user", "--no-deps", "--no-compile", "--only-binary=:all:"])
            .args(["--python-version", WHEELS_PYTHON, "--target"])
            .arg(target)
            .args(["--require-hashes", "--requirement"])
            .arg(requirements)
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
        } else if log.contains("DO NOT MATCH THE HASHES") {
            let help = format!(
                "check pip's index and cache; to use your site's own build, install it with pip or set {}",
                self.variable
            );
            Err(self
                .not_installed("the file that pip got is not the one its makers published")
                .help(help))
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
