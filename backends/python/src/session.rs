//! Calls of a Python model, wherever it runs.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use chorus_core::Result;
use chorus_core::backend::{Batch, LoadOptions, Output, Session};
use chorus_core::python::{PythonCode, SharedFunction};

use crate::worker::{Launcher, Worker};

/// What all sessions of one model share.
pub struct Host {
    pub batch: usize,
    pub input_shape: Vec<usize>,
    place: Place,
}

enum Place {
    /// A session takes an idle worker or starts one, so there are as many as work at one time.
    Workers {
        launcher: Launcher,
        idle: Mutex<Vec<Worker>>,
    },
    ThisProcess {
        function: SharedFunction,
        output: Option<String>,
    },
}

impl Host {
    pub fn new(code: &PythonCode, options: &LoadOptions) -> Result<Self> {
        let place = match code {
            PythonCode::Script(script) => Place::Workers {
                launcher: Launcher::new(script, options.output.as_deref(), options.threads)?,
                idle: Mutex::default(),
            },
            PythonCode::Function(function) => {
                Place::ThisProcess { function: function.clone(), output: options.output.clone() }
            }
        };
        Ok(Self { batch: options.batch, input_shape: options.input_shape.clone(), place })
    }

    pub fn values_in_batch(&self) -> usize {
        self.batch * self.input_shape.iter().product::<usize>()
    }
}

pub struct PythonSession {
    host: Arc<Host>,
    /// `None` for a function in this process.
    worker: Option<Worker>,
    in_transit: Duration,
}

impl PythonSession {
    pub fn open(host: &Arc<Host>) -> Result<Self> {
        let worker = match &host.place {
            Place::ThisProcess { .. } => None,
            Place::Workers { launcher, idle } => {
                // Ctrl-C in a notebook ends the idle workers of a model that is used again later.
                let mut waiting =
                    std::iter::from_fn(|| idle.lock().expect("no holder panics").pop());
                let alive = waiting.find_map(|mut worker| worker.is_alive().then_some(worker));
                Some(alive.map_or_else(|| launcher.start(), Ok)?)
            }
        };
        Ok(Self { host: Arc::clone(host), worker, in_transit: Duration::ZERO })
    }

    pub fn libraries(&mut self) -> Result<String> {
        self.worker.as_mut().map_or(Ok(String::new()), Worker::libraries)
    }

    /// `each` is the shape of one input. Returns that of one input's output.
    fn call(
        &mut self,
        inputs: &[f32],
        each: Option<&[usize]>,
        outputs: &mut Vec<f32>,
    ) -> Result<Vec<usize>> {
        let (batch, each) = (self.host.batch, each.unwrap_or(&self.host.input_shape));
        let batches = inputs.len() / (batch * each.iter().product::<usize>()).max(1);
        let shape = [&[batches, batch], each].concat();
        let answered = match (&self.host.place, &mut self.worker) {
            (Place::ThisProcess { function, output }, _) => {
                function.0.call(inputs, &shape, output.as_deref(), outputs)?
            }
            (Place::Workers { .. }, worker) => {
                let started = Instant::now();
                let worker = worker.as_mut().expect("the session was opened with one");
                let (answered, in_model) = worker.call(inputs, &shape, outputs)?;
                self.in_transit = started.elapsed().saturating_sub(in_model);
                answered
            }
        };
        // A model of one class may leave that axis out.
        Ok(if answered.len() > 2 { answered[2..].to_vec() } else { vec![1] })
    }
}

impl Session for PythonSession {
    fn run(&mut self, inputs: &[f32], output: &mut Vec<f32>) -> Result<()> {
        self.call(inputs, None, output).map(drop)
    }

    fn run_batch(&mut self, batch: Batch<'_>, output: &mut Output) -> Result<()> {
        output.shape = Some(self.call(batch.values, batch.shape, &mut output.values)?);
        Ok(())
    }

    fn time_in_transit(&self) -> Duration {
        self.in_transit
    }
}

impl Drop for PythonSession {
    fn drop(&mut self) {
        if let (Place::Workers { idle, .. }, Some(worker)) = (&self.host.place, self.worker.take())
        {
            idle.lock().expect("no holder panics").push(worker);
        }
    }
}
