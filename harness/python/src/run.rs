//! `chorus.run`, `chorus.open` and `chorus.compare`

use std::path::{Path, PathBuf};

use chorus::cache::Cache;
use chorus::runs::{self, Publication, RunFolder};
use chorus::{Env, Plan, frames};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::raise;
use crate::tables::Given;
use crate::{arrays, job};

#[pyclass(frozen, module = "chorus._native")]
pub struct Run {
    run: chorus::Run,
    /// Absolute, since a notebook's current folder may change.
    #[pyo3(get)]
    folder: PathBuf,
}

impl Run {
    fn new(run: chorus::Run, folder: &Path) -> Self {
        Self { run, folder: std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned()) }
    }
}

#[pymethods]
impl Run {
    #[getter]
    fn passed(&self) -> bool {
        runs::gates_hold(&self.run)
    }

    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.run.info.warnings.clone()
    }

    #[getter]
    fn tables(&self) -> Vec<String> {
        frames::table_names(&self.run)
    }

    fn summary(&self, py: Python<'_>) -> String {
        py.detach(|| runs::summary(&self.run))
    }

    fn table<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyDict>> {
        arrays::columns(py, py.detach(|| frames::table(&self.run, name)).map_err(raise)?)
    }
}

/// `chorus.run`'s keywords.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    out: Option<PathBuf>,
    baseline: Option<PathBuf>,
    gates: bool,
    backend: Option<String>,
    threads: Option<i64>,
    cache: bool,
    offline: bool,
}

#[pyfunction]
pub fn run(suite: &Bound<'_, PyAny>, options: Options, progress: Py<PyAny>) -> PyResult<Run> {
    let (py, given) = (suite.py(), Given::extract(suite, "suite")?);
    let env = crate::settings(py, options.threads)?
        .choose_backend(options.backend.as_deref())
        .cache(if options.cache { Cache::Local } else { Cache::Off })
        .offline(options.offline)
        .build()
        .map_err(raise)?;
    let publication = Publication {
        out: options.out.as_deref(),
        baseline: options.baseline.as_deref(),
        use_gates: options.gates,
    };
    job::work(py, &env, given.caller().as_deref(), Some(&progress), |env| {
        let (run, folder) = match given {
            Given::Path(path) => {
                publication.publish(&path, env, |options| Plan::read(&path, env)?.run(options))
            }
            Given::Table(table, _) => {
                let name = PathBuf::from(format!("{}.toml", table.stem()));
                publication
                    .publish(&name, env, |options| Plan::from_source(table, env)?.run(options))
            }
        }?;
        Ok(Run::new(run, &folder?))
    })
}

fn default_env(py: Python<'_>) -> PyResult<Env> {
    crate::settings(py, None)?.build().map_err(raise)
}

#[pyfunction]
pub fn open(py: Python<'_>, folder: PathBuf) -> PyResult<Run> {
    job::work(py, &default_env(py)?, None, None, |env| {
        Ok(Run::new(runs::open(&folder, env)?, &folder))
    })
}

#[pyfunction]
pub fn compare(
    py: Python<'_>,
    before: PathBuf,
    after: PathBuf,
    out: Option<PathBuf>,
    copies: bool,
) -> PyResult<Run> {
    job::work(py, &default_env(py)?, None, None, |env| {
        let folder = out.map_or_else(|| RunFolder::claim(Path::new("compare")), RunFolder::at)?;
        [&before, &after].into_iter().try_for_each(|run| folder.check_apart_from(run))?;
        let compare = if copies { runs::compare_copies } else { runs::compare };
        let run = compare(&before, &after, env)?;
        folder.write(&run, env)?;
        Ok(Run::new(run, folder.path()))
    })
}
