//! One call of an engine: from a batch of features to all the network's inputs, and back.

use std::iter::repeat;
use std::mem::swap;

use super::{Call, FedInput, Runner, Source};
use crate::backend::{Batch, Output, Padding, State};
use crate::tensor::{Encoding, Tensor, TensorRef};
use crate::{Error, Result};

/// A runner, with the tensors that its calls reuse.
pub(super) struct Caller {
    pub call: Call,
    pub runner: Box<dyn Runner>,
    /// One for each of the call's inputs, though only those that need converting are used.
    inputs: Vec<Tensor>,
    outputs: Vec<Tensor>,
}

impl Caller {
    pub fn new(call: Call, runner: Box<dyn Runner>) -> Self {
        let inputs = vec![Tensor::default(); call.inputs.len()];
        let outputs = vec![Tensor::default(); call.outputs.len()];
        Self { call, runner, inputs, outputs }
    }

    /// The batch has the call's size. Without a state, it is taken for a recording's first.
    pub fn run(&mut self, batch: Batch<'_>, output: &mut Output) -> Result<()> {
        let Self { call, runner, inputs, outputs } = self;
        let earlier = batch.state.as_deref().map_or(&[][..], |state| &state.0);
        let tensors = call.inputs.iter().zip(inputs).enumerate().map(|(place, (input, tensor))| {
            let FedInput { encoding, shape, source, .. } = input;
            match source {
                Source::Constant(constant) => return constant.view(),
                Source::Features if *encoding == Encoding::default() => {
                    return TensorRef::of_f32(shape, batch.values);
                }
                Source::Features => encoding.write_f32(batch.values, shape, tensor),
                Source::Padding(padding) => {
                    write_padding(input, *padding, call, batch.real_steps, tensor)
                }
                Source::State(_) if earlier.is_empty() => {
                    encoding.write(repeat(0.0), shape, tensor)
                }
                Source::State(_) => return TensorRef { shape, ..earlier[place].view() },
            }
            tensor.view()
        });
        runner.run(&tensors.collect::<Vec<_>>(), outputs)?;

        call.share_of(outputs[0].shape())?.clone_into(output.shape.get_or_insert_default());
        call.outputs[0].encoding.read_f32(outputs[0].view(), &mut output.values);
        batch.state.map_or(Ok(()), |state| self.keep_state(state))
    }

    /// The state has a tensor at the place of each input, as that input holds its values.
    fn keep_state(&mut self, State(tensors): &mut State) -> Result<()> {
        let inputs = &self.call.inputs;
        tensors.resize_with(inputs.len(), Tensor::default);
        for (input, kept) in inputs.iter().zip(tensors) {
            let Source::State(place) = input.source else { continue };
            let (output, given) = (&self.call.outputs[place], &mut self.outputs[place]);
            let is_long = |length: &&usize| **length != 1;
            if !given.shape().iter().filter(is_long).eq(input.shape.iter().filter(is_long)) {
                return Err(Error::input(format!(
                    "the state `{}` is {:?}, but the output `{}` is {:?}",
                    input.name,
                    input.shape,
                    output.name,
                    given.shape()
                ))
                .help("under `state`, pair each input with the output that holds its next value; a state that grows cannot be carried"));
            }
            let is_only_taker =
                inputs.iter().filter(|other| other.source == input.source).count() == 1;
            let is_alike =
                output.encoding == input.encoding && given.view().element == input.encoding.element;
            if is_alike && is_only_taker {
                swap(kept, given);
            } else {
                let values = output.encoding.read(given.view());
                input.encoding.write(values.into_iter(), &input.shape, kept);
            }
        }
        Ok(())
    }
}

fn write_padding(
    FedInput { encoding, shape, .. }: &FedInput,
    padding: Padding,
    call: &Call,
    real_steps: &[usize],
    tensor: &mut Tensor,
) {
    let steps = call.steps;
    let real =
        (0..call.batch).map(|row| real_steps.get(row).map_or(steps, |&real| real.min(steps)));
    match padding {
        Padding::Length => encoding.write(real.map(|real| real as f64), shape, tensor),
        Padding::RelativeLength => {
            encoding.write(real.map(|real| real as f64 / steps as f64), shape, tensor)
        }
        Padding::Mask | Padding::PaddingMask => {
            let marks_sound = padding == Padding::Mask;
            let row = |real| (0..steps).map(move |step| f64::from((step < real) == marks_sound));
            encoding.write(real.flat_map(row), shape, tensor)
        }
    }
}
