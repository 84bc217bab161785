//! `chorus.load`

use std::path::PathBuf;
use std::sync::Arc;

use chorus::cache::Cache;
use chorus::{Env, Windows, frames};
use numpy::{PyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::arrays;
use crate::errors::{raise, refuse};
use crate::job::{self, Caller};
use crate::tables::Given;

type Scores<'py> = Bound<'py, PyArray2<f64>>;

#[pyclass(frozen, module = "chorus._native")]
pub struct Classifier {
    classifier: chorus::Classifier,
    env: Env,
    caller: Option<Arc<Caller>>,
    /// The process that has the threads of `env`.
    process: u32,
}

#[pymethods]
impl Classifier {
    #[new]
    fn new(
        system: &Bound<'_, PyAny>,
        backend: Option<&str>,
        threads: Option<i64>,
        offline: bool,
        progress: Py<PyAny>,
    ) -> PyResult<Self> {
        let (py, given) = (system.py(), Given::extract(system, "model")?);
        let settings = crate::settings(py, threads)?.choose_backend(backend).offline(offline);
        let (env, caller) = (settings.cache(Cache::Off).build().map_err(raise)?, given.caller());
        let classifier = job::work(py, &env, caller.as_deref(), Some(&progress), |env| {
            let classifier = match &given {
                Given::Path(path) => {
                    // A Python model's files are checked at each use, and the current folder may
                    // change before then. What is no local path may name a download.
                    let whole = std::path::absolute(path).ok().filter(|whole| whole.exists());
                    chorus::Classifier::open(whole.as_ref().unwrap_or(path), Windows::EndToEnd, env)
                }
                Given::Table(table, _) => {
                    chorus::Classifier::from_table(table, Windows::EndToEnd, env)
                }
            }?;
            classifier.check_hears_new_audio().map(|()| classifier)
        })?;
        Ok(Self { classifier, env, caller, process: std::process::id() })
    }

    #[getter]
    fn name(&self) -> &str {
        &self.classifier.system.name
    }

    #[getter]
    fn backend(&self) -> String {
        self.classifier.backend()
    }

    #[getter]
    fn classes(&self) -> Vec<String> {
        self.classifier.classes().to_vec()
    }

    #[getter]
    fn headings(&self) -> Vec<String> {
        frames::track_headings(self.classifier.classes())
    }

    fn score<'py>(
        &self,
        samples: PyReadonlyArrayDyn<'py, f32>,
        rate: u32,
    ) -> PyResult<Scores<'py>> {
        let (py, audio) = (samples.py(), arrays::audio(&samples, rate)?);
        let values = self
            .work(py, None, |classifier, _| Ok(frames::track_values(&classifier.score(audio)?)))?;
        Ok(self.matrix(py, values))
    }

    /// Each row's file, and the rows.
    fn score_files<'py>(
        &self,
        py: Python<'py>,
        paths: Vec<PathBuf>,
        progress: Py<PyAny>,
    ) -> PyResult<(Vec<String>, Scores<'py>)> {
        let (files, values) = self.work(py, Some(&progress), |classifier, env| {
            frames::score_files(classifier, &paths, env)
        })?;
        Ok((files, self.matrix(py, values)))
    }
}

impl Classifier {
    fn work<T: Send>(
        &self,
        py: Python<'_>,
        progress: Option<&Py<PyAny>>,
        work: impl FnOnce(&chorus::Classifier, &Env) -> chorus::Result<T> + Send,
    ) -> PyResult<T> {
        if std::process::id() != self.process {
            let cause = "this classifier was loaded before a fork, which does not copy its threads";
            return Err(refuse(cause, "call chorus.load in each process"));
        }
        job::work(py, &self.env, self.caller.as_deref(), progress, |env| {
            work(&self.classifier.in_env(env), env)
        })
    }

    fn matrix<'py>(&self, py: Python<'py>, values: Vec<f64>) -> Scores<'py> {
        arrays::matrix(py, values, 2 + self.classifier.classes().len())
    }
}

/// Checks the card of a `chorus.Model`, without calling its function.
#[pyfunction]
pub fn check_model(model: &Bound<'_, PyAny>) -> PyResult<()> {
    match Given::extract(model, "model")? {
        Given::Table(card, _) => {
            model.py().detach(|| chorus::models::check_card(&card)).map_err(raise)
        }
        Given::Path(_) => Ok(()),
    }
}
