//! One Python process that holds a model.
//!
//! Numbers are 64-bit, in this machine's order, and an array is its rank, its shape and its `f32`s.
//!
//! | to the worker | its reply |
//! | --- | --- |
//! | The text of `worker.py` | A greeting, after anything that Python printed as it started |
//! | A line of JSON that names the model and the shared file | `txt`, once it is loaded |
//! | The rank and shape of an array of batches, whose `f32`s are in the shared file | `out`, the nanoseconds in the model, and an array of answers |
//! | A rank of 0 | `txt`, and the versions of the imported packages |
//!
//! Any reply may instead be `err`, with a cause and a remedy. Anything else is the traceback that
//! Python writes as it crashes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

use chorus_core::files::display_path;
use chorus_core::python::Script;
use chorus_core::{Error, Result};

use crate::ADAPTER;
use crate::shared_inputs::SharedInputs;

const SOURCE: &str = include_str!("worker.py");
const GREETING: &[u8] = b"\0chorus worker\n";
/// What OpenMP, PyTorch, NumPy, Numba and TensorFlow read for the size of their thread pools.
const THREAD_VARIABLES: [&str; 7] = [
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
];

/// All that starting a worker takes. Its paths are absolute, so that the current folder may change.
pub struct Launcher {
    python: PathBuf,
    order: serde_json::Value,
    threads: usize,
}

pub struct Worker {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    inputs: SharedInputs,
}

impl Launcher {
    pub fn new(script: &Script, output: Option<&str>, threads: usize) -> Result<Self> {
        let order = serde_json::json!({
            "path": absolute_text(&script.path)?,
            "folder": absolute_text(&script.folder)?,
            "loader": script.loader,
            "output": output,
            "adapter": ADAPTER,
        });
        Ok(Self { python: crate::interpreter()?, order, threads })
    }

    /// Returns once the model is loaded.
    pub fn start(&self) -> Result<Worker> {
        let inputs = SharedInputs::new().map_err(cannot_share)?;
        let mut order = self.order.clone();
        order["inputs"] = absolute_text(inputs.path())?.into();
        // `-c` puts the current folder on the path, where a `json.py` would hide Python's own.
        let bootstrap = format!(
            "import sys; sys.path[:] = filter(None, sys.path); exec(sys.stdin.buffer.read({}))",
            SOURCE.len()
        );
        let mut child = Command::new(&self.python)
            .args(["-c", &bootstrap])
            .envs(THREAD_VARIABLES.map(|name| (name, self.threads.to_string())))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|cause| crate::cannot_start(&self.python, cause))?;
        let requests = child.stdin.take().expect("the input is piped");
        let replies = BufReader::new(child.stdout.take().expect("the output is piped"));
        let mut worker = Worker { child, requests, replies, inputs };
        if !worker.greet().unwrap_or(false) {
            let cause = format!("{} ended as it started", display_path(&self.python));
            return Err(Error::failure(cause).help(crate::NEEDS_PYTHON));
        }
        worker.ask_for_text(format!("{order}\n").as_bytes())?;
        Ok(worker)
    }
}

impl Worker {
    fn greet(&mut self) -> io::Result<bool> {
        self.requests.write_all(SOURCE.as_bytes())?;
        let mut line = Vec::new();
        while !line.ends_with(GREETING) {
            line.clear();
            if self.replies.read_until(b'\n', &mut line)? == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    pub fn libraries(&mut self) -> Result<String> {
        self.ask_for_text(&0u64.to_ne_bytes())
    }

    /// Replaces `outputs`, and returns their shape and the time that the model itself took.
    pub fn call(
        &mut self,
        inputs: &[f32],
        shape: &[usize],
        outputs: &mut Vec<f32>,
    ) -> Result<(Vec<usize>, Duration)> {
        self.inputs.write(inputs).map_err(cannot_share)?;
        let header = [shape.len()].into_iter().chain(shape.iter().copied());
        let message: Vec<u8> = header.flat_map(|number| (number as u64).to_ne_bytes()).collect();
        self.ask(&message, b"\0out", |replies| {
            let elapsed = Duration::from_nanos(read_number(replies)?);
            let rank = read_number(replies)?;
            let shape = (0..rank).map(|_| Ok(read_number(replies)? as usize));
            let shape: Vec<usize> = shape.collect::<io::Result<_>>()?;
            outputs.resize(shape.iter().product(), 0.0);
            replies.read_exact(bytemuck::cast_slice_mut(outputs))?;
            Ok((shape, elapsed))
        })
    }

    fn ask_for_text(&mut self, message: &[u8]) -> Result<String> {
        self.ask(message, b"\0txt", |replies| Ok(serde_json::from_slice(&read_bytes(replies)?)?))
    }

    /// Sends `message`, and has `read` take what follows the `expected` tag.
    fn ask<T>(
        &mut self,
        message: &[u8],
        expected: &[u8; 4],
        read: impl FnOnce(&mut BufReader<ChildStdout>) -> io::Result<T>,
    ) -> Result<T> {
        // A worker that has died is noticed by the end of its output.
        _ = self.requests.write_all(message);
        let mut tag = Vec::new();
        _ = (&mut self.replies).take(4).read_to_end(&mut tag);
        if tag == expected {
            return read(&mut self.replies).map_err(|_| self.crash(Vec::new()));
        }
        if tag != b"\0err" {
            return Err(self.crash(tag));
        }
        let refusal = read_bytes(&mut self.replies).ok();
        Err(match refusal.and_then(|json| serde_json::from_slice::<[String; 2]>(&json).ok()) {
            Some([cause, remedy]) => Error::input(cause).help(remedy),
            None => self.crash(Vec::new()),
        })
    }

    /// `last_words` is what has been read of them.
    fn crash(&mut self, mut last_words: Vec<u8>) -> Error {
        _ = self.replies.read_to_end(&mut last_words);
        let status =
            self.child.wait().map_or_else(|cause| cause.to_string(), |end| end.to_string());
        let last_words = String::from_utf8_lossy(&last_words);
        // The list of extension modules that follows can run to pages.
        let traceback = last_words.split("\nExtension modules:").next().unwrap_or_default();
        let is_ours = |line: &&str| line.contains("File \"<string>\"") || line.contains("<chorus>");
        let lines = traceback.lines().filter(|line| !line.is_empty() && !is_ours(line));
        let traceback: String = lines.map(|line| format!("\n{line}")).collect();
        Error::failure(format!("the model's Python process ended ({status}){traceback}")).help(
            "if it ran out of memory, use fewer --threads: each has a process with its own copy of the model",
        )
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // It holds nothing that needs an orderly end, and PyTorch takes a second to have one.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn absolute_text(path: &Path) -> Result<String> {
    let whole = std::path::absolute(path).map_err(|cause| Error::reading(path, &cause))?;
    let refusal = |_| Error::input("the path is not UTF-8").in_file(path).help("rename it");
    whole.into_os_string().into_string().map_err(refusal)
}

fn cannot_share(cause: io::Error) -> Error {
    let folder = display_path(&std::env::temp_dir());
    Error::failure(format!("cannot write a Python model's inputs in {folder}: {cause}"))
        .help("make room there, or name another folder with TMPDIR")
}

fn read_number(replies: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    replies.read_exact(&mut bytes)?;
    Ok(u64::from_ne_bytes(bytes))
}

fn read_bytes(replies: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; read_number(replies)? as usize];
    replies.read_exact(&mut bytes)?;
    Ok(bytes)
}
