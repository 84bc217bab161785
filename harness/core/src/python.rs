//! The code of a model that exists only in Python.

use std::fmt::{self, Debug};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Result;

/// What a card's `weights.python` stands for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum PythonCode {
    /// Run in worker processes.
    Script(Script),
    /// Run in this process, by the Python that has loaded Chorus.
    #[serde(skip)]
    Function(SharedFunction),
}

/// A function in a local file, which returns the model when it is called.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Script {
    pub path: PathBuf,
    pub loader: String,
    /// The folder to run it in.
    pub folder: PathBuf,
}

/// A model that is a value in this process.
pub trait Function: Send + Sync {
    /// Calls it on each batch of the row-major `inputs`, whose `shape` is `[batches, batch, ...]`.
    /// Replaces `outputs` with its results, or with the part of each that `output` names, and
    /// returns their shape, which starts in the same way.
    fn call(
        &self,
        inputs: &[f32],
        shape: &[usize],
        output: Option<&str>,
        outputs: &mut Vec<f32>,
    ) -> Result<Vec<usize>>;

    /// A script by which another process gets a copy of it, for as long as this value lives.
    fn save(&self) -> Result<Script>;
}

/// Equal only to its own clones.
#[derive(Clone)]
pub struct SharedFunction(pub Arc<dyn Function>);

impl PartialEq for SharedFunction {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SharedFunction {}

impl Debug for SharedFunction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a function in memory")
    }
}
