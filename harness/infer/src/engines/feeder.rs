//! Gathers windows into the batches that an engine takes.

use std::time::{Duration, Instant};

use chorus_core::Result;
use chorus_core::backend::{Batch, Output, Session, State};

use super::LoadedModel;
use super::turns::Turns;

/// What a network may need to know of a window, besides its features.
#[derive(Debug, Clone, Copy, Default)]
pub struct Position {
    /// Windows with one number are those of one recording in one condition, and come in time order.
    pub sequence: usize,
    /// The steps along the input's time axis that come before its padding, if it has any.
    pub real_steps: Option<usize>,
}

/// One worker's session. Each window goes in with a tag, and its raw outputs come back with that
/// tag, in the same order.
pub struct Feeder<'a, Tag> {
    /// Without one, each window's features come straight back.
    network: Option<&'a LoadedModel>,
    /// Opened for the first batch, since the cache may leave a model nothing to do.
    session: Option<Box<dyn Session>>,
    /// Whether it gives the session back after each call, for the other workers to use.
    is_taking_turns: bool,
    waiting: Vec<Tag>,
    inputs: Vec<f32>,
    /// Empty until a window that waits has padding.
    real_steps: Vec<usize>,
    /// What the network remembers of each sequence, if it has a state. Its batch is then one window.
    states: Vec<State>,
    /// That of the last window.
    sequence: usize,
    output: Output,
    /// The windows that have been pushed.
    pub windows: usize,
    /// The calls of the engine, and the time spent in them.
    pub calls: usize,
    pub time_in_engine: Duration,
}

impl<'a, Tag> Feeder<'a, Tag> {
    pub fn new(network: Option<&'a LoadedModel>) -> Self {
        Self {
            network,
            session: None,
            is_taking_turns: false,
            waiting: Vec::new(),
            inputs: Vec::new(),
            real_steps: Vec::new(),
            states: Vec::new(),
            sequence: 0,
            output: Output::default(),
            windows: 0,
            calls: 0,
            time_in_engine: Duration::ZERO,
        }
    }

    /// For a network that gets few of the windows, so that one session may serve all workers.
    pub fn taking_turns(network: Option<&'a LoadedModel>) -> Self {
        Self { is_taking_turns: true, ..Self::new(network) }
    }

    /// Adds one window's features, and runs the batch if that fills it.
    pub fn push(
        &mut self,
        tag: Tag,
        features: &[f32],
        position: Position,
        done: &mut impl FnMut(Tag, &[f32]),
    ) -> Result<()> {
        self.windows += 1;
        let Some(network) = self.network else {
            done(tag, features);
            return Ok(());
        };
        self.waiting.push(tag);
        if let Some(real) = position.real_steps {
            self.real_steps.resize(self.waiting.len() - 1, full_steps(network));
            self.real_steps.push(real);
        }
        self.sequence = position.sequence;
        network.model.append_input(features, &mut self.inputs);
        if self.waiting.len() == network.windows_at_once { self.flush(done) } else { Ok(()) }
    }

    /// Runs the windows that wait, if any.
    pub fn flush(&mut self, done: &mut impl FnMut(Tag, &[f32])) -> Result<()> {
        let Some(network) = self.network.filter(|_| !self.waiting.is_empty()) else {
            return Ok(());
        };
        let started = Instant::now();
        let (model, batch) = (&network.model, network.runtime.batch);
        let slots = self.waiting.len().next_multiple_of(batch);
        let length = self.inputs.len() / self.waiting.len();
        // Copies fill the batch, because zeros make some networks divide by zero.
        (self.waiting.len()..slots).for_each(|_| self.inputs.extend_from_within(..length));
        let turn = network.turns.as_ref().filter(|_| self.is_taking_turns).map(Turns::take);
        let session = match &mut self.session {
            Some(session) => session,
            None => self.session.insert(network.session()?),
        };
        let shape = model.front_end.shape_of(length);
        if !self.real_steps.is_empty() {
            self.real_steps.resize(self.inputs.len() / length, full_steps(network));
        }
        let state = model.card.has_state().then(|| {
            self.states.resize_with(self.states.len().max(self.sequence + 1), State::default);
            &mut self.states[self.sequence]
        });
        let (values, real_steps) = (&self.inputs[..], &self.real_steps[..]);
        session
            .run_batch(
                Batch { values, shape: shape.as_deref(), real_steps, state },
                &mut self.output,
            )
            .map_err(|error| error.in_file(&model.path))?;
        if let Some(turn) = turn {
            self.session = None;
            drop(turn);
        }
        let width = network.check_output(&self.output, slots)?;
        self.calls += slots / batch;
        self.time_in_engine += started.elapsed();
        self.inputs.clear();
        self.real_steps.clear();
        for (tag, row) in self.waiting.drain(..).zip(self.output.values.chunks_exact(width)) {
            done(tag, row);
        }
        Ok(())
    }
}

/// The steps along the time axis of a window without padding.
fn full_steps(network: &LoadedModel) -> usize {
    let front_end = &network.model.front_end;
    front_end.input_shape()[front_end.time_axis()]
}
