//! What a run and its timing workers say to each other: one line of JSON each way.

use std::path::PathBuf;

use chorus_core::TomlSource;
use chorus_core::backend::{Device, Precision};
use chorus_infer::scoring::{Costs, Job};
use chorus_model::Windows;
use serde::{Deserialize, Serialize};

use super::answers::Answers;
use super::rounds::Turn;

/// Starts each reply, since an engine may print to standard output too.
pub const REPLY: &str = "chorus-reply ";

/// A reply, or an error's cause and remedy.
pub type Reply<T> = Result<T, (String, Option<String>)>;

/// A worker's first line, which it answers with [`Loading`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Order {
    /// A model's card, or an ensemble file.
    pub system: PathBuf,
    /// Its text, if it is no file.
    pub in_memory: Option<TomlSource>,
    pub windows: Windows,
    /// The backend of each of the system's distinct models.
    pub engines: Vec<(String, Precision)>,
    pub device: Device,
    pub batch: usize,
    /// Threads or workers.
    pub threads: usize,
    pub task: Task,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Task {
    /// Engine calls alone. Each model has a file of its network's inputs, as raw `f32`.
    Calls { inputs: Vec<PathBuf> },
    /// Passes from files to scores. The answers are those for the first `checked` files.
    Passes {
        files: Vec<PathBuf>,
        warm_up: Vec<PathBuf>,
        checked: usize,
        channel: Option<usize>,
        job: Option<Job>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    /// Answered with each call's seconds.
    Take(Turn),
    /// Answered with a [`Summary`].
    Finish { with_answers: bool },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Loading {
    pub load_seconds: f64,
    pub first_call_seconds: f64,
    /// The batch size that each model's network takes.
    pub batches: Vec<usize>,
    /// What the engines say of its models, such as that one takes a slower path.
    pub warnings: Vec<String>,
    /// Once loaded.
    pub peak_bytes: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    pub peak_bytes: Option<u64>,
    /// Of all timed passes together.
    pub costs: Costs,
    /// What the order's job would take, by those costs.
    pub job_seconds: Option<f64>,
    pub answers: Option<Answers>,
}
