//! Engine calls on inputs that are ready: what latency times.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use chorus_core::backend::{Batch, Output, Session, State};
use chorus_core::{Error, Result};
use chorus_infer::engines::{Choice, Request};
use chorus_model::Model;

use super::answers::Answers;
use super::protocol::Loading;
use super::worker::Workload;

/// A call this long hardly notices that other processes have used the caches.
const TOO_SLOW_FOR_LEAD_IN: f64 = 0.02;

/// One call takes a batch through each of a system's members in turn.
pub(super) struct Calls {
    members: Vec<Member>,
    last_seconds: f64,
}

struct Member {
    session: Box<dyn Session>,
    /// The windows, and then as many again from the start as make any batch one slice.
    inputs: Vec<f32>,
    length: usize,
    windows: usize,
    /// The windows in one of the network's calls, and those calls for the batch that was asked for.
    batch: usize,
    repeats: usize,
    next: usize,
    /// Carried from call to call, if the network has one.
    state: Option<State>,
    output: Output,
}

impl Member {
    fn run(&mut self) -> Result<()> {
        let inputs = &self.inputs[self.next * self.length..][..self.batch * self.length];
        self.next = (self.next + self.batch) % self.windows;
        self.session
            .run_batch(Batch { state: self.state.as_mut(), ..Batch::of(inputs) }, &mut self.output)
    }
}

impl Calls {
    /// Each model's request names its backend, and it comes with its file of inputs.
    pub fn load<'a>(
        models: impl Iterator<Item = (&'a Model, (&'a Request, &'a PathBuf))>,
    ) -> Result<(Self, Loading)> {
        let (mut members, mut loading) = (Vec::new(), Loading::default());
        for (model, (request, file)) in models {
            let Request { choice: Choice::Named(backend), runtime } = *request else {
                return Err(Error::failure("a timing worker needs a backend's name"));
            };
            // Finding the library is the harness's work, and no part of the engine's load time.
            backend.version()?;
            let started = Instant::now();
            let engine = backend.load(&model.network, &runtime.options_for(model))?;
            let session = engine.session()?;
            let (elapsed, trials) = (started.elapsed(), engine.trial_calls());
            loading.load_seconds += elapsed.saturating_sub(trials.iter().sum()).as_secs_f64();

            let bytes = fs::read(file).map_err(Error::failure)?;
            let values = bytes.as_chunks().0.iter().map(|bytes| f32::from_ne_bytes(*bytes));
            let (length, batch) = (model.input_shape().iter().product::<usize>(), engine.batch());
            let (windows, repeats) = (values.len() / length, runtime.batch.div_ceil(batch));
            let inputs = values.cycle().take((windows + batch - 1) * length).collect();
            let first = trials.first().map_or(0.0, Duration::as_secs_f64);
            loading.first_call_seconds += first;
            loading.batches.push(batch);
            loading
                .warnings
                .extend(engine.warning().map(|warning| format!("{} {warning}", model.name)));
            members.push(Member {
                session,
                inputs,
                length,
                windows,
                batch,
                repeats,
                next: 0,
                state: model.card.has_state().then(State::default),
                output: Output::default(),
            });
        }
        Ok((Self { members, last_seconds: 0.0 }, loading))
    }
}

impl Workload for Calls {
    fn call(&mut self, _: bool) -> Result<Option<f64>> {
        let started = Instant::now();
        let mut in_transit = Duration::ZERO;
        for member in &mut self.members {
            for _ in 0..member.repeats {
                member.run()?;
                in_transit += member.session.time_in_transit();
            }
        }
        self.last_seconds = started.elapsed().saturating_sub(in_transit).as_secs_f64();
        Ok(Some(self.last_seconds))
    }

    fn lead_in(&mut self) -> Result<()> {
        if self.last_seconds < TOO_SLOW_FOR_LEAD_IN { self.call(true).map(drop) } else { Ok(()) }
    }

    fn answers(&mut self) -> Result<Answers> {
        let mut answers = Answers::default();
        for (model, member) in self.members.iter_mut().enumerate() {
            let mut own = Vec::new();
            member.next = 0;
            member.state.iter_mut().for_each(|state| *state = State::default());
            for start in (0..member.windows).step_by(member.batch) {
                member.run()?;
                let rows = member.batch.min(member.windows - start);
                let outputs = &member.output.values;
                own.extend_from_slice(&outputs[..outputs.len() / member.batch * rows]);
            }
            answers.add_outputs(model, &own);
        }
        Ok(answers)
    }
}
