//! Consecutive blocks of 3x3 convolution, batch normalisation, ReLU and max pooling, as one step.

mod block;
mod layout;
mod statistics;
mod tiles;

use std::collections::HashMap;

use candle_core::{Device, Result, Tensor};

use super::{BackwardContext, Differentiable, ForwardContext, Gradients, Saves};
use crate::kernels::lanes::Aligned;
use crate::plan::{Binary, Id, Op, Plan, Step, Unary, WindowAxis};
use crate::tuned::eager::values;
use block::{Block, Source};
use layout::MapLayout;
use statistics::Statistics;

const SAME: WindowAxis = WindowAxis { kernel: 3, before: 1, after: 1, ..WindowAxis::UNIT };
const HALVING: WindowAxis = WindowAxis { kernel: 2, stride: 2, ..WindowAxis::UNIT };

/// A block's weights, bias, gain, shift, running mean and running variance.
const INPUTS: usize = 6;

/// A block that was recognised among a plan's steps.
struct BlockMatch {
    inputs: [Id; INPUTS],
    epsilon: f32,
    side: usize,
    output: Id,
}

/// Finds blocks among a plan's steps.
pub struct BlockMatcher<'a> {
    plan: &'a Plan,
    /// The step that reads a value, where it is the only reader and the value is its first input.
    readers: HashMap<Id, &'a Step>,
}

impl<'a> BlockMatcher<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let uses = plan.uses();
        let readers = plan.steps.iter().map(|step| (step.inputs[0], step));
        Self { plan, readers: readers.filter(|&(id, _)| uses[id] == 1).collect() }
    }

    fn block(&self, conv: &Step) -> Option<BlockMatch> {
        let next = |step: &Step, op: Op| {
            self.readers.get(&step.output).copied().filter(|next| next.op == op)
        };
        (conv.op == Op::Conv { window: [SAME; 2], groups: 1 }).then_some(())?;
        let biased = next(conv, Op::Binary(Binary::Add))?;
        let channels = self.plan.shape(conv.output)[1];
        (self.plan.shape(biased.inputs[1]) == [channels, 1, 1]).then_some(())?;
        let norm = *self.readers.get(&biased.output)?;
        let (&Op::BatchNorm { epsilon }, &[_, gain, shift, mean, variance]) =
            (&norm.op, &norm.inputs[..])
        else {
            return None;
        };
        let relu = next(norm, Op::Unary(Unary::RELU))?;
        let (side, last) =
            next(relu, Op::MaxPool([HALVING; 2])).map_or((1, relu), |pool| (2, pool));
        let inputs = [conv.inputs[1], biased.inputs[1], gain, shift, mean, variance];
        Some(BlockMatch { inputs, epsilon, side, output: last.output })
    }

    /// The blocks that begin with this step, if any do.
    pub fn blocks(&self, first: &Step) -> Option<Step<FusedBlocks>> {
        let (mut inputs, mut blocks, mut output) =
            (vec![first.inputs[0]], Vec::new(), first.inputs[0]);
        let after = |found: &BlockMatch| self.block(self.readers.get(&found.output)?);
        for found in std::iter::successors(self.block(first), after) {
            let (from, to) = (self.plan.shape(output), self.plan.shape(found.output));
            blocks.push((
                Block::new(from[0], MapLayout::of(from), MapLayout::of(to), found.side),
                found.epsilon,
            ));
            inputs.extend(found.inputs);
            output = found.output;
        }
        let has_one_channel = inputs[0] == Plan::INPUT && blocks.first()?.0.from.channels == 1;
        let source = if has_one_channel {
            Input::OneChannel(Vec::new())
        } else {
            Input::Maps(Aligned::default())
        };
        (!blocks.is_empty()).then_some(Step { op: FusedBlocks { source, blocks }, inputs, output })
    }
}

/// A copy of what the first block takes.
enum Input {
    /// Only the network's own input, which has no gradient, is kept in this form.
    OneChannel(Vec<f32>),
    Maps(Aligned),
}

/// Takes the input, then each block's [`INPUTS`].
pub struct FusedBlocks {
    source: Input,
    /// Each with the epsilon of its normalisation.
    blocks: Vec<(Block, f32)>,
}

impl FusedBlocks {
    fn with_source(&mut self, index: usize) -> (&mut Block, f32, Source<'_>) {
        let (before, rest) = self.blocks.split_at_mut(index);
        let source = match (before.last_mut(), &mut self.source) {
            (Some((previous, _)), _) => Source::Maps(&mut previous.output),
            (None, Input::Maps(maps)) => Source::Maps(maps),
            (None, Input::OneChannel(images)) => Source::OneChannel(images),
        };
        let (block, epsilon) = &mut rest[0];
        (block, *epsilon, source)
    }

    fn last(&mut self) -> &mut Block {
        &mut self.blocks.last_mut().expect("there is a block").0
    }
}

impl Differentiable for FusedBlocks {
    fn forward(&mut self, inputs: &[Tensor], context: &mut ForwardContext) -> Result<Tensor> {
        let (x, from) = (&inputs[0], self.blocks[0].0.from);
        match &mut self.source {
            Input::OneChannel(images) => {
                *images = values(&x.pad_with_zeros(3, 1, 1)?.pad_with_zeros(2, 1, 1)?)?
            }
            Input::Maps(maps) => from.fill(maps.reuse(x.dims()[0] * from.size()), x)?,
        }
        for (index, own) in inputs[1..].chunks(INPUTS).enumerate() {
            let (block, epsilon, source) = self.with_source(index);
            let mean = (index + 1) * INPUTS - 1;
            let statistics = Statistics::running(&own[1..], epsilon)?;
            if let Some(observed) =
                block.forward(source, values(&own[0])?, statistics, context.is_updated(mean))
            {
                context.observe(mean, observed);
            }
        }
        let last = self.last();
        last.to.tensor(&last.output)
    }

    fn saves(&self) -> Saves {
        Saves::Nothing
    }

    fn backward(
        &mut self,
        BackwardContext { inputs, gradient, wanted, .. }: BackwardContext,
    ) -> Result<Gradients> {
        let last = self.last();
        last.to.fill(&mut last.output, gradient)?;
        let mut gradients = vec![None; inputs.len()];
        for index in (0..self.blocks.len()).rev() {
            let first = 1 + index * INPUTS;
            let needs_input_gradient = wanted[..first].contains(&true);
            let (block, _, source) = self.with_source(index);
            for (input, values) in (first..).zip(block.backward(source, needs_input_gradient)) {
                gradients[input] =
                    Some(Tensor::from_vec(values, inputs[input].shape(), &Device::Cpu)?);
            }
            if !needs_input_gradient {
                return Ok(gradients);
            }
        }
        if let Input::Maps(maps) = &self.source {
            gradients[0] = Some(self.blocks[0].0.from.tensor(maps)?);
        }
        Ok(gradients)
    }
}
