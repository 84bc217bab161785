//! A Python callable as the library's [`Function`].

use std::ffi::CString;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use chorus::python::{Function, Script};
use chorus::{Error, Result};
use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::job::Caller;

pub struct PyFunction {
    callable: Arc<Py<PyAny>>,
    /// Where they are given as a list. The columns of a frame that it returns are matched to them.
    labels: Option<Arc<[String]>>,
    caller: Arc<Caller>,
    /// The saved copy, and the Python object whose end deletes it.
    saved: OnceLock<Result<(Script, Py<PyAny>)>>,
}

impl PyFunction {
    pub fn new(callable: Py<PyAny>, labels: Option<Vec<String>>, caller: Arc<Caller>) -> Self {
        let labels = labels.map(Arc::from);
        Self { callable: Arc::new(callable), labels, caller, saved: OnceLock::new() }
    }
}

/// The same code that calls a card's model in a worker process.
fn adapter(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static ADAPTER: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let compile = || {
        let source = CString::new(chorus::PYTHON_ADAPTER)?;
        PyModule::from_code(py, &source, c"<chorus>", c"chorus._adapter").map(Bound::unbind)
    };
    Ok(ADAPTER.get_or_try_init(py, compile)?.bind(py))
}

impl Function for PyFunction {
    fn call(
        &self,
        inputs: &[f32],
        shape: &[usize],
        output: Option<&str>,
        outputs: &mut Vec<f32>,
    ) -> Result<Vec<usize>> {
        // The array owns this copy, since the model may keep it or write to it.
        let (inputs, shape) = (inputs.to_vec(), shape.to_vec());
        let (callable, output) = (Arc::clone(&self.callable), output.map(str::to_owned));
        let labels = self.labels.clone();
        let (values, shape) = self.caller.ask(move |py| {
            let (adapter, batch) = (adapter(py)?, inputs.into_pyarray(py).reshape(shape)?);
            match adapter.call_method1("call", (&*callable, batch, output, labels.as_deref())) {
                Ok(scores) => {
                    let scores: PyReadonlyArrayDyn<'_, f32> = scores.extract()?;
                    Ok(Ok((scores.as_array().iter().copied().collect(), scores.shape().to_vec())))
                }
                Err(raised) if raised.is_instance(py, &adapter.getattr("Refusal")?) => {
                    let (cause, remedy): (String, String) =
                        raised.value(py).getattr("args")?.extract()?;
                    Ok(Err(Error::input(cause).help(remedy)))
                }
                Err(raised) => Err(raised),
            }
        })?;
        *outputs = values;
        Ok(shape)
    }

    fn save(&self) -> Result<Script> {
        let callable = Arc::clone(&self.callable);
        let save = move |py: Python<'_>| {
            let copy = match py.import("chorus._copy")?.call_method1("Copy", (&*callable,)) {
                Ok(copy) => copy,
                Err(raised) if raised.is_instance_of::<PyException>(py) => {
                    let cause = format!(
                        "timing needs a copy of the model in a fresh process, and it cannot be pickled: {raised}"
                    );
                    return Ok(Err(Error::input(cause)
                        .help("put it in a file, and name that in a card as `weights.python`")));
                }
                Err(raised) => return Err(raised),
            };
            let path: PathBuf = copy.getattr("script")?.extract()?;
            Ok(Ok((Script { path, loader: "load".into(), folder: ".".into() }, copy.unbind())))
        };
        let saved = self.saved.get_or_init(|| self.caller.ask(save));
        saved.as_ref().map(|(script, _)| script.clone()).map_err(Error::clone)
    }
}
