//! Finding a library by looking at folders alone: starting Python would cost more than a cached run.

use std::env::{self, consts};
use std::fmt::{self, Display};
use std::fs;
use std::path::{Path, PathBuf};

use chorus_core::files::{cache_folder, hash_file};
use chorus_core::{Error, Result};

use crate::Wheel;
use crate::packages::{package_folders, prefix_of, user_base};
use crate::python::{PYTHON, chosen_prefix, python};

/// An engine's native library on this machine.
#[derive(Debug, Clone)]
pub struct Library {
    pub path: PathBuf,
    /// The wheel's version, or for a library outside a wheel the start of its hash.
    pub version: String,
    pub source: Source,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Variable(&'static str),
    Python,
    Cache,
}

impl Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Variable(name) => name,
            Self::Python => "Python environment",
            Self::Cache => "cache",
        })
    }
}

/// What this process's environment says about where a wheel is and how to get it.
pub(crate) struct SearchPaths {
    pub explicit: Option<PathBuf>,
    pub python_prefix: Option<PathBuf>,
    pub python: PathBuf,
    /// Where `pip install --user` installs.
    pub user_base: Option<PathBuf>,
    /// The wheel's own folder in the cache.
    pub cached: PathBuf,
}

impl SearchPaths {
    pub fn of(wheel: &Wheel) -> Self {
        let variable =
            |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let on_path = || {
            let folder = env::split_paths(&env::var_os("PATH")?)
                .find(|folder| folder.join(PYTHON).is_file())?;
            prefix_of(&folder)
        };
        // A cluster's nodes may share a home folder and differ in processor.
        let name =
            format!("{}-{}-{}-{}", wheel.distributions[0], wheel.pinned, consts::OS, consts::ARCH);
        Self {
            explicit: variable(wheel.variable),
            python_prefix: chosen_prefix()
                .or_else(|| variable("VIRTUAL_ENV"))
                .or_else(|| variable("CONDA_PREFIX"))
                .or_else(on_path),
            python: python().unwrap_or_else(|| PYTHON.into()),
            user_base: user_base(),
            cached: cache_folder().join("runtimes").join(name),
        }
    }
}

impl Wheel {
    /// Looks at the path in [`Wheel::variable`], then in the active Python environment, then in the cache.
    /// A damaged library is an error, unless the cache can stand in for Python's.
    pub fn find(&self) -> Result<Library> {
        self.find_in(&SearchPaths::of(self))?.ok_or_else(|| {
            Error::input(format!("{} is not installed", self.engine))
                .help(format!("run `bench runtime install {}`", self.backend))
        })
    }

    /// The error for a library that is there but does not load.
    pub fn unloadable(&self, library: &Library, cause: impl Display) -> Error {
        let help = match library.source {
            Source::Variable(name) => {
                format!("set {name} to the library of {} {}, or unset it", self.engine, self.pinned)
            }
            Source::Python => format!(
                "reinstall {} in the active Python environment, or leave it",
                self.distributions[0]
            ),
            Source::Cache => format!(
                "delete its folder from the cache and run `bench runtime install {}`",
                self.backend
            ),
        };
        Error::input(format!("cannot load {}: {cause}", self.engine))
            .in_file(&library.path)
            .help(help)
    }

    pub(crate) fn find_in(&self, paths: &SearchPaths) -> Result<Option<Library>> {
        if let Some(path) = &paths.explicit {
            return self.undamaged(self.named_by_user(path)?).map(Some);
        }
        let mut packages = paths
            .python_prefix
            .iter()
            .flat_map(|prefix| package_folders(prefix, paths.user_base.as_deref()));
        let in_python = packages.find_map(|packages| self.unpacked_in(&packages, Source::Python));
        let in_python = in_python.map(|library| self.undamaged(library));
        if let Some(Ok(library)) = in_python {
            return Ok(Some(library));
        }
        let in_cache = self.unpacked_in(&paths.cached, Source::Cache);
        in_cache.map(|library| self.undamaged(library)).or(in_python).transpose()
    }

    pub(crate) fn undamaged(&self, library: Library) -> Result<Library> {
        let Some(path) = self.damaged_file(&library) else { return Ok(library) };
        let source = library.source;
        let error =
            self.unloadable(&Library { path, ..library }, "this file is cut short or missing");
        Err(match source {
            Source::Variable(_) => error,
            _ => error.help(format!("run `bench runtime install {}`", self.backend)),
        })
    }

    /// The folder into which the wheel that holds `library` was unpacked, if it is in one.
    pub(crate) fn packages_of<'a>(&self, library: &'a Path) -> Option<&'a Path> {
        let packages = library.ancestors().nth(Path::new(self.folder).components().count() + 1);
        packages.filter(|packages| self.version_in(packages).is_some())
    }

    fn named_by_user(&self, path: &Path) -> Result<Library> {
        let with_variable = |error: Error| {
            error
                .context(self.variable)
                .help(format!("set it to the file of {}'s C library, or unset it", self.engine))
        };
        let path =
            path.canonicalize().map_err(|cause| with_variable(Error::reading(path, &cause)))?;
        let path = self.library_in(&path).unwrap_or(path);
        let version = match self.packages_of(&path).and_then(|packages| self.version_in(packages)) {
            Some(version) if self.supports(&version) => version,
            Some(version) => {
                let message =
                    format!("this is {} {version}, and Chorus needs {}", self.engine, self.pinned);
                return Err(with_variable(Error::input(message).in_file(&path)));
            }
            // Cached logits are keyed by the version, so it has to tell builds apart.
            None => format!("build-{}", &hash_file(&path).map_err(with_variable)?.to_hex()[..12]),
        };
        Ok(Library { path, version, source: Source::Variable(self.variable) })
    }

    pub(crate) fn unpacked_in(&self, packages: &Path, source: Source) -> Option<Library> {
        let path = std::path::absolute(self.library_in(&packages.join(self.folder))?).ok()?;
        let version = self.version_in(packages).filter(|version| self.supports(version))?;
        Some(Library { path, version, source })
    }

    /// Matches `libx.so.1.2`, `libx.1.2.dylib`, `libx.dll` and `x.dll`.
    fn library_in(&self, folder: &Path) -> Option<PathBuf> {
        let is_library = |name: &String| {
            let rest = name.strip_prefix("lib").unwrap_or(name).strip_prefix(self.library);
            rest.is_some_and(|rest| rest.starts_with('.') && rest.contains(consts::DLL_SUFFIX))
        };
        names_in(folder).filter(is_library).max().map(|name| folder.join(name))
    }

    fn version_in(&self, packages: &Path) -> Option<String> {
        let version = |name: String| {
            let (distribution, version) = name.strip_suffix(".dist-info")?.split_once('-')?;
            self.distributions.contains(&distribution).then(|| version.to_owned())
        };
        names_in(packages).filter_map(version).max()
    }

    fn supports(&self, version: &str) -> bool {
        let mut numbers = version.split('.').map_while(|number| number.parse().ok());
        numbers.next().zip(numbers.next()).is_some_and(|version| self.supported.contains(&version))
    }
}

pub(crate) fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
}
