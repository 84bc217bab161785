//! The folders in which a Python environment keeps its packages.

use std::cmp::Reverse;
use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use crate::find::names_in;

/// The folder under which `pip install --user` installs, unless Python is told to pass it over.
pub(crate) fn user_base() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if variable("PYTHONNOUSERSITE").is_some() {
        return None;
    }
    variable("PYTHONUSERBASE").or_else(|| match env::consts::OS {
        "windows" => Some(variable("APPDATA")?.join("Python")),
        _ => Some(env::home_dir()?.join(".local")),
    })
}

/// The prefix of the Python whose program lies in `folder`.
pub(crate) fn prefix_of(folder: &Path) -> Option<PathBuf> {
    // Outside a virtual environment, Windows has the program in the prefix itself.
    if folder.join("Lib/site-packages").is_dir() {
        return Some(folder.to_owned());
    }
    // `/bin` is usually a link to `/usr/bin`.
    Some(folder.canonicalize().ok()?.parent()?.to_owned())
}

/// The folders that the Python at `prefix` imports from, in its own order. They need not exist.
pub(crate) fn package_folders(prefix: &Path, user_base: Option<&Path>) -> Vec<PathBuf> {
    let Ok(settings) = fs::read_to_string(prefix.join("pyvenv.cfg")) else {
        let user = user_base.map(|base| user_folders(base, prefix)).unwrap_or_default();
        // On Debian and Red Hat, pip installs under /usr/local for the Python in /usr.
        return [user, folders_under(&prefix.join("local")), folders_under(prefix)].concat();
    };
    let setting = |key: &str| {
        let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
        pairs.find(|(own, _)| own.trim() == key).map(|(_, value)| value.trim())
    };
    let sees_base = setting("include-system-site-packages")
        .is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let base = setting("home").filter(|_| sees_base).and_then(|home| prefix_of(home.as_ref()));
    let base = base.filter(|base| !base.join("pyvenv.cfg").exists());
    [folders_under(prefix), base.map(|base| package_folders(&base, user_base)).unwrap_or_default()]
        .concat()
}

/// Those for the versions of Python that `prefix` has, or for any if it shows none, as pyenv's does not.
fn user_folders(base: &Path, prefix: &Path) -> Vec<PathBuf> {
    let own = pythons_in(&prefix.join("lib"));
    let versions = pythons_in(&base.join("lib")).into_iter();
    let unix = versions.filter(|version| own.is_empty() || own.contains(version));
    let unix = unix.map(|version| base.join("lib").join(version));
    let windows =
        names_in(base).filter(|name| name.starts_with("Python3")).map(|name| base.join(name));
    // The framework builds on macOS use `~/Library/Python/3.12`, and not `~/.local`.
    let framework = own
        .iter()
        .filter_map(|name| name.strip_prefix("python"))
        .map(|version| base.with_file_name("Library/Python").join(version).join("lib/python"));
    unix.chain(windows).chain(framework).map(|folder| folder.join("site-packages")).collect()
}

fn folders_under(prefix: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for lib in [prefix.join("lib64"), prefix.join("lib")] {
        for python in pythons_in(&lib) {
            folders.extend(
                ["site-packages", "dist-packages"].map(|name| lib.join(&python).join(name)),
            );
        }
    }
    folders.push(prefix.join("Lib/site-packages"));
    folders
}

/// Names such as `python3.12`, the newest first, and Debian's `python3` last.
fn pythons_in(lib: &Path) -> Vec<String> {
    let mut pythons = Vec::from_iter(names_in(lib).filter(|name| name.starts_with("python3")));
    pythons.sort_by_key(|name| Reverse((name.len(), name.clone())));
    pythons
}
