//! Benchmarks for audio classifiers and their ensembles. The `bench` command is arguments and
//! printing over this library.
//!
//! All work runs in an [`Env`], which holds the engines, the cache and a thread pool of its own.
//! A function that takes one keeps to its threads. The few others that work in parallel, such as
//! [`Dataset`](datasets::Dataset)'s methods, use the current rayon pool, so call them inside
//! [`Env::install`].
//!
//! No safe function sets an environment variable. Two engines need some, so call
//! [`configure_engines`] at the start of `main`. Without it, ONNX Runtime is not used, and candle's
//! own operators ignore the number of threads.
//!
//! # Scoring audio
//!
//! A [`Classifier`] is a model or an ensemble, ready to score. It gives a [`Track`], with a row of
//! scores for each window.
//!
//! ```
//! use chorus::{Audio, Classifier, Windows};
//!
//! let env = chorus::env().threads(2).build()?;
//! let model = Classifier::open("models/synth-small", Windows::EndToEnd, &env)?;
//! let samples = (0..48_000).map(|index| (index as f32 * 1.7).sin()).collect();
//! let track = model.score(Audio { samples, rate: 16_000 })?; // or `score_file(path)`
//!
//! assert_eq!(track.windows()[0].end, 1.5);
//! assert_eq!(track.probabilities().row(0).len(), model.classes().len());
//! # Ok::<(), chorus::Error>(())
//! ```
//!
//! # Running a suite
//!
//! A [`Plan`] is a suite, read and checked. It gives a [`Run`], which holds every table, and which
//! [`runs`] stores with its report.
//!
//! ```
//! use chorus::runs::{self, RunFolder};
//! use chorus::{Plan, RunOptions};
//!
//! # let scratch = tempfile::tempdir().unwrap();
//! # let out = &scratch.path().join("gate");
//! let env = chorus::env().build()?;
//! let folder = RunFolder::at(out)?;
//! let run = Plan::read("suites/gate.toml", &env)?.run(&RunOptions { out, ..Default::default() })?;
//! for row in &run.tables.results {
//!     println!("{} {} {:.3}", row.cell.system, row.metric, row.figure.value);
//! }
//! assert!(runs::gates_hold(&run));
//!
//! folder.write(&run, &env)?;
//! assert!(out.join("report.html").is_file());
//! # Ok::<(), chorus::Error>(())
//! ```

#![warn(missing_docs)]

// The command is written as any user of the library would write it.
extern crate self as chorus;

mod array_limit;
mod backends;
#[path = "../cli/mod.rs"]
pub mod cli;
pub mod datasets;
pub mod frames;
pub mod metrics;
pub mod models;
mod program;
pub mod project;
pub mod recipe;
pub mod runs;
pub mod runtime;
pub mod slurm;

pub use backends::{BACKENDS, configure_engines, env};
pub use chorus_audio::Audio;
#[cfg(feature = "candle")]
pub use chorus_candle::configure_threads as configure_candle;
pub use chorus_core::{
    Error, ErrorKind, FileKind, InMemory, Logits, Matrix, MatrixOf, Probabilities, Result, Score,
    Seed, Span, TomlSource, backend, python,
};
pub use chorus_ensemble::Track;
pub use chorus_infer::{Classifier, Env, EnvBuilder, Observer, cache, predict, probe, quantise};
pub use chorus_learn::{active, label};
pub use chorus_model::Windows;
#[cfg(feature = "ort")]
pub use chorus_ort::disable_telemetry;
pub use chorus_python::ADAPTER as PYTHON_ADAPTER;
pub use chorus_record::{self as record, Run};
pub use chorus_runner::timing::serve as serve_timing;
pub use chorus_runner::{Plan, RunOptions, shard};
pub use program::Program;
