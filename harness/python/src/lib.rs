//! `chorus._native`: conversions between Python and the `chorus` library. `chorus/_native.pyi`
//! declares what is here, and the modules beside it give it its public form.

#![cfg(feature = "extension")]

mod arrays;
mod classifier;
mod errors;
mod function;
mod job;
mod metrics;
mod run;
mod tables;

use std::ffi::OsString;
use std::path::PathBuf;

use chorus::{EnvBuilder, Program};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

// As in the binary. Python keeps its own allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `None` in a Python that is embedded in another program, and so cannot be started again.
static PROGRAM: PyOnceLock<Option<Program>> = PyOnceLock::new();

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // SAFETY: Python's threads change the environment only with the GIL, which this one holds.
    // Native threads are at the same risk as from any assignment to `os.environ`.
    unsafe { chorus::configure_engines() };
    if let Some(python) = interpreter(module.py())? {
        chorus::runtime::set_host_python(python);
    }
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<classifier::Classifier>()?;
    module.add_class::<run::Run>()?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(classifier::check_model, module)?)?;
    module.add_function(wrap_pyfunction!(metrics::metrics, module)?)?;
    module.add_function(wrap_pyfunction!(run::compare, module)?)?;
    module.add_function(wrap_pyfunction!(run::open, module)?)?;
    module.add_function(wrap_pyfunction!(run::run, module)?)
}

/// Carries out a `bench` command line, and returns its exit status.
#[pyfunction]
fn command(py: Python<'_>, words: Vec<OsString>) -> PyResult<u8> {
    let program = program(py)?;
    Ok(py.detach(|| chorus::cli::run(words, program)))
}

fn interpreter(py: Python<'_>) -> PyResult<Option<PathBuf>> {
    let path: Option<PathBuf> = py.import("sys")?.getattr("executable")?.extract()?;
    Ok(path.filter(|path| path.is_file()))
}

/// The package's script, by its path: `-m chorus` would look in the current folder first.
fn program(py: Python<'_>) -> PyResult<Option<Program>> {
    let find = || {
        let package: PathBuf = py.import("chorus")?.getattr("__file__")?.extract()?;
        let arguments = vec![package.with_file_name("__main__.py").into()];
        Ok(interpreter(py)?.map(|path| Program { path, arguments }))
    };
    PROGRAM.get_or_try_init(py, find).cloned()
}

/// The settings that every call starts from.
fn settings(py: Python<'_>, threads: Option<i64>) -> PyResult<EnvBuilder> {
    let mut settings = chorus::env();
    if let Some(threads) = threads {
        if !(1..=4096).contains(&threads) {
            let error = chorus::Error::input(format!("`threads` cannot be {threads}"));
            return Err(errors::raise(error.help("give 1 to 4096, or None for one on each core")));
        }
        settings = settings.threads(threads as usize);
    }
    Ok(match program(py)? {
        Some(program) => program.as_timing_worker(settings),
        None => settings,
    })
}
