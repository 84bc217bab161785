//! A network that has passed its trial calls, and its sessions.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::call::Plan;
use super::caller::Caller;
use super::{Call, Runners, Signature, Source};
use crate::backend::{Batch, LoadOptions, Model, Output, Precision, Session, State};
use crate::tensor::ElementType;
use crate::{Error, Result};

/// Exporters bake the batch size of their example into graphs that claim to take any.
const BAKED_BATCHES: [usize; 5] = [1, 2, 3, 4, 8];

type Compile = Arc<dyn Fn(&Call) -> Result<Runners> + Send + Sync>;

impl Signature {
    /// Settles what each input is given and which outputs are read, has `compile` prepare the engine
    /// for that, and makes trial calls, so that a model which loads also runs. Where the network
    /// fails at the batch size asked for, or lets the inputs of a batch affect each other, the model
    /// takes one input at a time. So does one with a state, or whose inputs vary in length.
    ///
    /// `compile` is called again for each new length, unless the runner takes any.
    pub fn prepare(
        &self,
        options: &LoadOptions,
        compile: impl Fn(&Call) -> Result<Runners> + Send + Sync + 'static,
    ) -> Result<Box<dyn Model>> {
        let (plan, compile): (_, Compile) = (Plan::new(self, options)?, Arc::new(compile));
        let is_single = options.length_varies || !options.further.state.is_empty();
        let asked = if is_single { 1 } else { options.batch.max(1) };
        let batches = match plan.fixed_batch {
            Some(batch) => vec![batch],
            None => [asked]
                .into_iter()
                .chain(BAKED_BATCHES.into_iter().filter(|&batch| batch != asked))
                .collect(),
        };
        let (mut dependent, mut failure) = (None, None);
        for batch in batches {
            let tried = plan
                .call(batch)
                .and_then(|call| PreparedModel::try_out(call, &compile, options, is_single));
            match tried {
                Ok(model) if model.shared.copies == 1 || is_single => return Ok(Box::new(model)),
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
}

struct PreparedModel {
    shared: Arc<Shared>,
    trials: Vec<Duration>,
}

/// What a model's sessions share.
struct Shared {
    call: Call,
    runners: Runners,
    /// Some engines compile the network again for each session, so dropped ones are kept.
    idle: Mutex<Vec<Caller>>,
    /// How often an input is repeated, where it must fill a whole batch by itself.
    copies: usize,
    /// The time axis of one input, and how to prepare for a new length along it, if that varies.
    varying: Option<(usize, Compile)>,
}

impl PreparedModel {
    fn try_out(
        call: Call,
        compile: &Compile,
        options: &LoadOptions,
        is_single: bool,
    ) -> Result<Self> {
        let runners = compile(&call)?;
        let mut caller = Caller::new(call.clone(), runners()?);
        let mut trials = Vec::new();
        let independent = rows_are_independent(&mut caller, options.precision, &mut trials)?;
        let varying = options.time_axis.filter(|_| options.length_varies);
        if varying.is_some() {
            // Tracing can leave the example's length in a graph that claims to take any.
            set_steps(&mut caller, call.steps * 3 / 4 + 1, compile)
                .and_then(|()| rows_are_independent(&mut caller, options.precision, &mut trials))
                .map_err(|error| error.context("at a second length"))?;
        }
        let shared = Shared {
            copies: if independent && !is_single { 1 } else { call.batch },
            call,
            runners,
            idle: Mutex::new(vec![caller]),
            varying: varying.map(|axis| (axis, Arc::clone(compile))),
        };
        Ok(Self { shared: Arc::new(shared), trials })
    }
}

fn set_steps(caller: &mut Caller, steps: usize, compile: &Compile) -> Result<()> {
    if caller.call.steps != steps {
        let call = caller.call.with_steps(steps);
        if !caller.runner.takes_any_length() {
            caller.runner = compile(&call)?()?;
        }
        caller.call = call;
    }
    Ok(())
}

/// Calls the engine, and says whether an input gets the same output wherever it is in the batch, and
/// whatever else is in it.
fn rows_are_independent(
    caller: &mut Caller,
    precision: Precision,
    trials: &mut Vec<Duration>,
) -> Result<bool> {
    let batch = caller.call.batch;
    let input_length = caller.call.features().shape.iter().product::<usize>() / batch;
    let rounding = match (precision, caller.call.outputs[0].encoding.element) {
        (Precision::Bf16, _) | (_, ElementType::Bf16) => 2e-2,
        (_, ElementType::F16) => 2e-3,
        _ => 1e-4,
    };
    // Positive values suit a network that starts with a logarithm.
    let signal = |step: f64, gain: f32| {
        (0..input_length).map(move |i| gain * (0.05 + (i as f64 * step).fract() as f32))
    };
    let mut answer = |place: usize, neighbours_gain: f32| -> Result<Vec<f32>> {
        let row = |row| {
            if row == place { signal(0.618_034, 0.5) } else { signal(0.414_214, neighbours_gain) }
        };
        let values: Vec<f32> = (0..batch).flat_map(row).collect();
        let (mut state, mut output) = (State::default(), Output::default());
        let started = Instant::now();
        caller.run(Batch { state: Some(&mut state), ..Batch::of(&values) }, &mut output)?;
        trials.push(started.elapsed());
        let width = output.values.len() / batch;
        Ok(output.values[place * width..][..width].to_vec())
    };
    let first = answer(0, 0.01)?;
    if batch == 1 {
        return Ok(true);
    }
    let last = answer(batch - 1, 50.0)?;
    let tolerance =
        rounding * first.iter().fold(0.0, |largest: f32, value| largest.max(value.abs()));
    Ok(first.len() == last.len()
        && first.iter().zip(&last).all(|(a, b)| (a - b).abs() <= tolerance))
}

impl Model for PreparedModel {
    fn batch(&self) -> usize {
        self.shared.call.batch / self.shared.copies
    }

    fn trial_calls(&self) -> &[Duration] {
        &self.trials
    }

    fn session(&self) -> Result<Box<dyn Session>> {
        let shared = Arc::clone(&self.shared);
        let kept = shared.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let caller = match kept {
            Some(caller) => caller,
            None => Caller::new(shared.call.clone(), (shared.runners)()?),
        };
        Ok(Box::new(PooledSession { caller: Some(caller), shared }))
    }
}

struct PooledSession {
    caller: Option<Caller>,
    shared: Arc<Shared>,
}

impl Session for PooledSession {
    /// A backend that wraps this one and has only `run` ends here, and must not lose a mask or a state.
    fn run(&mut self, inputs: &[f32], output: &mut Vec<f32>) -> Result<()> {
        let mut fed = self.shared.call.inputs.iter();
        if let Some(input) =
            fed.find(|input| matches!(input.source, Source::Padding(_) | Source::State(_)))
        {
            return Err(Error::input(format!(
                "this backend passes on only the features, and the network also takes `{}`",
                input.name
            ))
            .help("use another backend, or give this one `Session::run_batch`"));
        }
        let mut answer = Output { values: std::mem::take(output), shape: None };
        self.run_batch(Batch::of(inputs), &mut answer)?;
        *output = answer.values;
        Ok(())
    }

    fn run_batch(&mut self, batch: Batch<'_>, output: &mut Output) -> Result<()> {
        let Shared { call, copies, varying, .. } = &*self.shared;
        let caller = self.caller.as_mut().expect("the caller is only taken on drop");
        if let Some((axis, compile)) = varying {
            let steps = batch.shape.and_then(|shape| shape.get(*axis).copied());
            set_steps(caller, steps.unwrap_or(call.steps), compile)?;
        }
        let length = caller.call.features().shape.iter().product::<usize>() / copies;
        if batch.values.len() != length {
            let given = batch.values.len();
            return Err(Error::failure(format!("a session takes {length} values, not {given}")));
        }
        if *copies == 1 {
            return caller.run(batch, output);
        }
        let (values, real_steps) = (batch.values.repeat(*copies), batch.real_steps.repeat(*copies));
        caller.run(Batch { values: &values, real_steps: &real_steps, ..batch }, output)?;
        output.values.truncate(output.values.len() / copies);
        Ok(())
    }
}

impl Drop for PooledSession {
    fn drop(&mut self) {
        self.shared.idle.lock().unwrap_or_else(PoisonError::into_inner).extend(self.caller.take());
    }
}
