//! What every adapter does around its engine: choosing the output, checking shapes, and finding a
//! batch size at which the network answers each input as it would answer it alone.

use std::fmt::Display;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::backend::{Device, LoadOptions, Model, Precision, Session};
use crate::{Error, Result, list_some, nearest};

/// Exporters bake the batch size of their example into graphs that claim to take any.
const BAKED_BATCHES: [usize; 5] = [1, 2, 3, 4, 8];

/// Parts of the names of outputs that are not class scores.
const NOT_SCORES: [&str; 6] =
    ["embed", "feature", "hidden", "attention", "spectrogram", "framewise"];

/// A network's inputs and outputs, as its file declares them.
#[derive(Debug, Clone)]
pub struct Signature {
    pub inputs: Vec<Input>,
    pub outputs: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Input {
    pub name: String,
    /// `None` for an unknown rank, and within it for an axis of any length.
    pub shape: Option<Vec<Option<usize>>>,
}

/// How an engine is to be called.
#[derive(Debug, Clone)]
pub struct Call {
    pub batch: usize,
    /// The whole input tensor's shape.
    pub shape: Vec<usize>,
    /// An index into [`Signature::outputs`].
    pub output: usize,
}

/// Makes sessions for one [`Call`]. They are only ever given inputs of that call's size.
pub type Sessions = Box<dyn Fn() -> Result<Box<dyn Session>> + Send + Sync>;

/// The error for a network that an engine cannot load.
pub fn refused(engine: &str, cause: impl Display) -> Error {
    Error::input(format!("{engine} cannot run this network: {}", cause.to_string().trim()))
        .help("check that the file is whole and that the card's input fits it; `bench check` tries the other backends")
}

impl LoadOptions {
    pub fn require_f32(&self, engine: &str) -> Result<()> {
        if self.precision == Precision::F32 {
            return Ok(());
        }
        Err(Error::input(format!("{engine} does not compute in {}", self.precision))
            .help("use precision = \"f32\", or the openvino backend"))
    }

    pub fn require_cpu(&self, engine: &str) -> Result<()> {
        if self.device == Device::Cpu {
            return Ok(());
        }
        Err(Error::input(format!("{engine} does not run on cuda"))
            .help("use device = \"cpu\", or the ort backend"))
    }
}

impl Call {
    /// Checks that an output of this shape has one row of scores for each input.
    pub fn check_output(&self, shape: impl Iterator<Item = usize> + Clone) -> Result<()> {
        let mut axes = shape.clone();
        let fits = match (axes.next(), axes.next()) {
            (Some(rows), Some(_)) => rows == self.batch,
            // A squeeze in the network has dropped either the batch axis or a single class's.
            (length, _) => self.batch == 1 || length == Some(self.batch),
        };
        if fits && shape.clone().all(|length| length > 0) {
            return Ok(());
        }
        let shape: Vec<usize> = shape.collect();
        Err(Error::input(format!("the network answers an input of {:?} with an output of {shape:?}", self.shape))
            .help("the output needs one row of scores for each input; check the card's window length and `output`"))
    }
}

impl Signature {
    /// Chooses the shape and the output, has `compile` prepare the engine for them, and makes trial
    /// calls, so that a model which loads also runs. Where the network fails at the batch size
    /// asked for, or lets the inputs of a batch affect each other, the model takes one input at a
    /// time.
    pub fn prepare(
        &self,
        options: &LoadOptions,
        mut compile: impl FnMut(&Call) -> Result<Sessions>,
    ) -> Result<Box<dyn Model>> {
        let output = self.choose_output(options.output.as_deref())?;
        let (has_batch_axis, fixed_batch) = self.check_input(&options.input_shape)?;
        let asked = options.batch.max(1);
        let batches = match fixed_batch {
            Some(batch) => vec![batch],
            None => [asked]
                .into_iter()
                .chain(BAKED_BATCHES.into_iter().filter(|&batch| batch != asked))
                .collect(),
        };
        let input_length = options.input_shape.iter().product();
        let (mut dependent, mut failure) = (None, None);
        for batch in batches {
            let shape = has_batch_axis
                .then_some(batch)
                .into_iter()
                .chain(options.input_shape.clone())
                .collect();
            let tried = compile(&Call { batch, shape, output }).and_then(|sessions| {
                let mut session = sessions()?;
                let (mut trials, precision) = (Vec::new(), options.precision);
                let independent = rows_are_independent(
                    session.as_mut(),
                    batch,
                    input_length,
                    precision,
                    &mut trials,
                )?;
                let idle = Arc::new(Mutex::new(vec![session]));
                Ok(PreparedModel { sessions, idle, batch, input_length, independent, trials })
            });
            match tried {
                Ok(model) if model.independent => return Ok(Box::new(model)),
                Ok(model) => dependent = dependent.or(Some(model)),
                Err(error) if failure.is_none() || batch == 1 => failure = Some(error),
                Err(_) => {}
            }
        }
        match dependent {
            Some(model) => Ok(Box::new(model)),
            None => Err(failure.expect("at least one batch size was tried")),
        }
    }

    /// The place of the output that is `asked` for, or else of the one that holds the class scores.
    pub fn choose_output(&self, asked: Option<&str>) -> Result<usize> {
        let names = || list_some(&self.outputs, 12);
        if let Some(asked) = asked {
            return self.outputs.iter().position(|name| name == asked).ok_or_else(|| {
                let error = Error::input(format!(
                    "the network has no output `{asked}`; it has {}",
                    names()
                ));
                match nearest(asked, self.outputs.iter().map(String::as_str)) {
                    Some(name) => error.help(format!("did you mean `{name}`?")),
                    None => error.help("set `output` in the model card to one of those"),
                }
            });
        }
        let only = |keep: fn(&str) -> bool| {
            let mut kept =
                (0..self.outputs.len()).filter(|&index| keep(&self.outputs[index].to_lowercase()));
            kept.next().filter(|_| kept.next().is_none())
        };
        only(|_| true)
            .or_else(|| only(|name| name.contains("logit")))
            .or_else(|| only(|name| !NOT_SCORES.iter().any(|part| name.contains(part))))
            .ok_or_else(|| {
                Error::input(format!("the network has {} outputs: {}", self.outputs.len(), names()))
                    .help("set `output` in the model card to the one that holds the class scores")
            })
    }

    /// Whether the input has a batch axis, and the batch size if the file fixes it.
    fn check_input(&self, given: &[usize]) -> Result<(bool, Option<usize>)> {
        let [input] = &self.inputs[..] else {
            let names = list_some(self.inputs.iter().map(|input| &input.name), 12);
            return Err(Error::input(format!(
                "the network has {} inputs ({names})",
                self.inputs.len()
            ))
            .help("export it with one input: the waveform or its features"));
        };
        let Some(declared) = &input.shape else { return Ok((true, None)) };
        let fits = |axes: &[Option<usize>]| {
            axes.len() == given.len()
                && axes.iter().zip(given).all(|(axis, given)| axis.is_none_or(|n| n == *given))
        };
        match declared.split_first() {
            Some((batch, axes)) if fits(axes) => Ok((true, batch.filter(|&batch| batch > 0))),
            _ if fits(declared) => Ok((false, Some(1))),
            _ => {
                let expected = declared.iter().enumerate().map(|(index, axis)| match axis {
                    Some(length) => length.to_string(),
                    None => if index == 0 { "batch" } else { "any" }.to_owned(),
                });
                let (expected, given) = (list_some(expected, 12), list_some(given, 12));
                Err(Error::input(format!(
                    "the input `{}` has the shape [{expected}], but the card gives [batch, {given}]",
                    input.name
                ))
                .help("make the card's sample rate, window length, features and layout those used in training"))
            }
        }
    }
}

/// Runs a session, and says whether an input gets the same output wherever it is in the batch, and
/// whatever else is in it.
fn rows_are_independent(
    session: &mut dyn Session,
    batch: usize,
    input_length: usize,
    precision: Precision,
    trials: &mut Vec<Duration>,
) -> Result<bool> {
    // Positive values suit a network that starts with a logarithm.
    let signal = |step: f64, gain: f32| {
        (0..input_length).map(move |i| gain * (0.05 + (i as f64 * step).fract() as f32))
    };
    let mut answer = |place: usize, neighbours_gain: f32| -> Result<Vec<f32>> {
        let row = |row| {
            if row == place { signal(0.618_034, 0.5) } else { signal(0.414_214, neighbours_gain) }
        };
        let (inputs, mut output) = ((0..batch).flat_map(row).collect::<Vec<_>>(), Vec::new());
        let started = Instant::now();
        session.run(&inputs, &mut output)?;
        trials.push(started.elapsed());
        let width = output.len() / batch;
        Ok(output[place * width..][..width].to_vec())
    };
    let first = answer(0, 0.01)?;
    if batch == 1 {
        return Ok(true);
    }
    let last = answer(batch - 1, 50.0)?;
    let rounding = if precision == Precision::F32 { 1e-4 } else { 2e-2 };
    let tolerance =
        rounding * first.iter().fold(0.0, |largest: f32, value| largest.max(value.abs()));
    Ok(first.len() == last.len()
        && first.iter().zip(&last).all(|(a, b)| (a - b).abs() <= tolerance))
}

type IdleSessions = Arc<Mutex<Vec<Box<dyn Session>>>>;

struct PreparedModel {
    sessions: Sessions,
    /// Some engines compile the network again for each session, so dropped ones are kept.
    idle: IdleSessions,
    batch: usize,
    input_length: usize,
    /// If not, each input fills a whole batch by itself.
    independent: bool,
    trials: Vec<Duration>,
}

impl Model for PreparedModel {
    fn batch(&self) -> usize {
        if self.independent { self.batch } else { 1 }
    }

    fn trial_calls(&self) -> &[Duration] {
        &self.trials
    }

    fn session(&self) -> Result<Box<dyn Session>> {
        let kept = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        Ok(Box::new(PooledSession {
            session: Some(kept.map_or_else(&self.sessions, Ok)?),
            idle: Arc::clone(&self.idle),
            length: self.batch() * self.input_length,
            copies: self.batch / self.batch(),
        }))
    }
}

struct PooledSession {
    session: Option<Box<dyn Session>>,
    idle: IdleSessions,
    length: usize,
    copies: usize,
}

impl Session for PooledSession {
    fn run(&mut self, inputs: &[f32], output: &mut Vec<f32>) -> Result<()> {
        if inputs.len() != self.length {
            return Err(Error::failure(format!(
                "a session takes {} values, not {}",
                self.length,
                inputs.len()
            )));
        }
        let session = self.session.as_mut().expect("the session is only taken on drop");
        if self.copies == 1 {
            return session.run(inputs, output);
        }
        session.run(&inputs.repeat(self.copies), output)?;
        output.truncate(output.len() / self.copies);
        Ok(())
    }
}

impl Drop for PooledSession {
    fn drop(&mut self) {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner).extend(self.session.take());
    }
}
