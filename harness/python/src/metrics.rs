//! `chorus.metrics`

use chorus::metrics::{Labels, Measurement, Values};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::errors::{raise, refuse};
use crate::job;

/// Arrays are row-major, and are read where they are.
#[derive(FromPyObject)]
pub enum Truth<'py> {
    Present(PyReadonlyArray2<'py, bool>),
    Classes(PyReadonlyArray1<'py, i64>),
    Names(Vec<String>, Vec<String>),
}

#[derive(FromPyObject)]
pub enum Scores<'py> {
    F32(PyReadonlyArray2<'py, f32>),
    F64(PyReadonlyArray2<'py, f64>),
}

/// `chorus.metrics`' keywords.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    names: Vec<String>,
    groups: Option<Vec<String>>,
    task: Option<String>,
    threshold: f32,
    resamples: usize,
    seed: u64,
    threads: Option<i64>,
}

/// Each metric's name, value, and the ends of its interval.
#[pyfunction]
pub fn metrics(
    py: Python<'_>,
    truth: Truth<'_>,
    scores: Scores<'_>,
    options: Options,
) -> PyResult<Vec<(String, f64, f64, f64)>> {
    let Options { names, groups, task, threshold, resamples, seed, threads } = options;
    let (values, shape) = match &scores {
        Scores::F32(array) => (Values::F32(array.as_slice()?), array.shape()),
        Scores::F64(array) => (Values::F64(array.as_slice()?), array.shape()),
    };
    let labels = match &truth {
        Truth::Present(array) if array.shape() != shape => {
            let cause =
                format!("the truth has the shape {:?}, and the scores {shape:?}", array.shape());
            return Err(refuse(
                cause,
                "give both a row for each clip or window, and a column for each class",
            ));
        }
        Truth::Present(array) => Labels::Present(array.as_slice()?),
        Truth::Classes(array) => Labels::Classes(array.as_array().to_vec()),
        Truth::Names(names, classes) => Labels::Names(names.clone(), classes.clone()),
    };
    let measurement = Measurement {
        labels,
        scores: values,
        columns: shape[1],
        metrics: names,
        groups,
        task,
        threshold,
        resamples,
        seed,
    };
    let env = crate::settings(py, threads)?.build().map_err(raise)?;
    let figures = job::work(py, &env, None, None, |env| measurement.run(env))?;
    Ok(figures
        .into_iter()
        .map(|(metric, figure)| (metric.name(), figure.value, figure.lo, figure.hi))
        .collect())
}
