//! The backend for models that exist only in Python. It links no Python: a card's model runs in
//! worker processes, and one in memory is called through [`Function`](chorus_core::python::Function).

mod session;
mod shared_inputs;
mod worker;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use chorus_core::backend::{
    Backend, Device, Format, LoadOptions, Model, Network, Precision, Session,
};
use chorus_core::files::display_path;
use chorus_core::{Error, Result};

use crate::session::{Host, PythonSession};

/// The Python module that calls a user's model, and turns its answer into an array.
pub const ADAPTER: &str = include_str!("adapter.py");

const NEEDS_PYTHON: &str =
    "activate an environment with Python 3.10 or later, or name its interpreter with BENCH_PYTHON";
/// As a share of the largest output. Sums in another order, as on a GPU, differ by far less.
const RANDOM_FROM: f32 = 1e-3;
/// A round trip costs as much as a small network's call, so quick batches travel together: as many
/// as stay in the processor's last cache, and not so many that Ctrl-C has to wait.
const BYTES_AT_ONCE: usize = 4 << 20;
const TIME_AT_ONCE: Duration = Duration::from_millis(50);

pub struct Python;

impl Backend for Python {
    fn name(&self) -> &'static str {
        "python"
    }

    fn description(&self) -> &'static str {
        "The model's own Python code, on Chorus's front end. Latency is the time inside that code, and loading includes its imports."
    }

    fn reads(&self, format: Format) -> bool {
        format == Format::Python
    }

    fn version(&self) -> Result<String> {
        static VERSION: OnceLock<Result<String>> = OnceLock::new();
        VERSION.get_or_init(ask_version).clone()
    }

    fn install(&self) -> Result<()> {
        self.version().map(drop)
    }

    fn load(&self, network: &Network, options: &LoadOptions) -> Result<Box<dyn Model>> {
        let Some(code) = &options.python else {
            let error = Error::input("this model has no Python code").in_file(&network.path);
            return Err(error.help("name it in the card, as `weights.python`"));
        };
        if options.precision != Precision::F32 || options.device != Device::Cpu {
            return Err(Error::input("Python code chooses its own precision and device")
                .help("set them in the code, and not in the suite or the ensemble"));
        }
        let mut model = PythonModel {
            host: Arc::new(Host::new(code, options)?),
            trial_calls: Vec::new(),
            libraries: String::new(),
            is_random: false,
            length_varies: options.length_varies,
        };
        model.try_twice()?;
        Ok(Box::new(model))
    }
}

struct PythonModel {
    host: Arc<Host>,
    trial_calls: Vec<Duration>,
    libraries: String,
    is_random: bool,
    length_varies: bool,
}

impl PythonModel {
    fn try_twice(&mut self) -> Result<()> {
        let mut session = PythonSession::open(&self.host)?;
        // Positive and uneven, since zeros or negative powers make some models fail.
        let made_up = |index: usize| (index * 7919 % 1009 + 1) as f32 / 1010.0;
        let inputs: Vec<f32> = (0..self.host.values_in_batch()).map(made_up).collect();
        let mut answers = [Vec::new(), Vec::new()];
        for answer in &mut answers {
            let started = Instant::now();
            session.run(&inputs, answer)?;
            self.trial_calls.push(started.elapsed().saturating_sub(session.time_in_transit()));
        }
        let [first, second] = answers;
        let largest = first.iter().fold(0.0, |largest, value| value.abs().max(largest));
        self.is_random =
            first.iter().zip(&second).any(|(a, b)| (a - b).abs() > RANDOM_FROM * largest);
        self.libraries = session.libraries()?;
        Ok(())
    }
}

impl Model for PythonModel {
    fn batch(&self) -> usize {
        self.host.batch
    }

    fn batches_at_once(&self) -> usize {
        let [_, warm] = self.trial_calls[..] else { return 1 };
        let by_time = TIME_AT_ONCE.as_nanos() / warm.as_nanos().max(1);
        let by_size = BYTES_AT_ONCE / (size_of::<f32>() * self.host.values_in_batch());
        if self.length_varies { 1 } else { by_size.min(by_time as usize).max(1) }
    }

    fn session(&self) -> Result<Box<dyn Session>> {
        Ok(Box::new(PythonSession::open(&self.host)?))
    }

    fn trial_calls(&self) -> &[Duration] {
        &self.trial_calls
    }

    fn libraries(&self) -> &str {
        &self.libraries
    }

    fn warning(&self) -> Option<&str> {
        self.is_random.then_some(
            "gave two different answers to one input, so its figures will not repeat; a PyTorch module inside a function needs `.eval()`",
        )
    }
}

fn interpreter() -> Result<PathBuf> {
    chorus_runtime::python().ok_or_else(|| Error::input("no Python was found").help(NEEDS_PYTHON))
}

fn cannot_start(python: &Path, cause: impl Display) -> Error {
    Error::input(format!("cannot start {}: {cause}", display_path(python))).help(NEEDS_PYTHON)
}

fn ask_version() -> Result<String> {
    let python = interpreter()?;
    let output = Command::new(&python).arg("-V").output();
    let output = output.map_err(|cause| cannot_start(&python, cause))?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let version = printed.lines().find_map(|line| line.strip_prefix("Python ")).unwrap_or_default();
    let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    if numbers[..] < [3, 10][..] {
        return Err(cannot_start(&python, "it is not Python 3.10 or later"));
    }
    Ok(version.trim().to_owned())
}
