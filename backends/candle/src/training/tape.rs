//! Runs a plan forwards, keeps its values, and runs it backwards.

use std::collections::{HashMap, HashSet};

use candle_core::{Device, Tensor};
use chorus_core::{Error, Result, Seed};
use chorus_graph::Graph;

use super::blocks::BlockMatcher;
use super::{BackwardContext, Differentiable, ForwardContext, Saves, failed, rules};
use crate::lower;
use crate::plan::{Binary, Id, Op, Plan, Step};
use crate::program::{last_reads, read};
use crate::tuned::eager::{binary, values};

/// How training treats one of a network's tensors.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It has a gradient.
    Trainable,
    /// A running statistic of batch normalisation. Its layer normalises by the batch's statistics.
    Statistic,
    Frozen,
}

/// A network in training mode, for one batch size. No result depends on the number of threads.
pub struct Tape {
    /// Its values are the input, then the variables, then the rest. It has no steps.
    plan: Plan,
    steps: Vec<Step<Box<dyn Differentiable>>>,
    /// By id. A computed value is `Trainable` if it depends on a variable that is.
    roles: Vec<Role>,
    variables: usize,
    /// For each step, the values that can be freed after it, since no later step or backward pass
    /// reads them.
    freed: Vec<Vec<Id>>,
}

/// What a forward pass gives.
pub struct Forward {
    pub logits: Vec<f32>,
    /// The index of each running statistic, and the batch's value for it.
    pub statistics: Vec<(usize, Vec<f32>)>,
    /// By id.
    values: Vec<Option<Tensor>>,
}

const FIRST_VARIABLE: Id = Plan::INPUT + 1;

impl Tape {
    /// `variables` name those of the graph's constants whose values each pass is given.
    pub fn new(graph: &Graph, input_shape: &[usize], variables: &[(&str, Role)]) -> Result<Self> {
        let (names, roles): (Vec<&str>, Vec<Role>) = variables.iter().copied().unzip();
        Self::from_plan(lower::for_training(&graph.with_shapes(input_shape)?, &names)?, &roles)
    }

    pub(super) fn from_plan(plan: Plan, variables: &[Role]) -> Result<Self> {
        let mut plan = plan.simplify().map_err(failed)?;
        let mut roles = vec![Role::Frozen; plan.values.len()];
        roles[FIRST_VARIABLE..][..variables.len()].copy_from_slice(variables);
        for step in &plan.steps {
            check_batch(&plan, step, &roles)?;
            if step.inputs.iter().any(|&id| roles[id] == Role::Trainable) {
                roles[step.output] = Role::Trainable;
            }
        }
        let steps = fuse_blocks(&plan);
        let freed = freed(&steps, &roles, plan.output);
        plan.steps.clear();
        Ok(Self { plan, steps, roles, variables: variables.len(), freed })
    }

    /// `seed` draws the dropout.
    pub fn forward(&mut self, inputs: &[f32], variables: &[&[f32]], seed: Seed) -> Result<Forward> {
        self.run(inputs, variables, seed).map_err(failed)
    }

    fn run(
        &mut self,
        inputs: &[f32],
        variables: &[&[f32]],
        seed: Seed,
    ) -> candle_core::Result<Forward> {
        let mut known: Vec<_> =
            self.plan.values.iter().map(|value| value.constant.clone()).collect();
        for (id, &given) in [&inputs].into_iter().chain(variables).enumerate() {
            known[id] = Some(Tensor::from_slice(given, self.plan.shape(id), &Device::Cpu)?);
        }
        let (mut observed, nothing) = (Vec::new(), Tensor::new(f32::NAN, &Device::Cpu)?);
        for (Step { op, inputs, output }, freed) in self.steps.iter_mut().zip(&self.freed) {
            let mut context = ForwardContext {
                seed: seed.nth(*output),
                inputs,
                roles: &self.roles,
                observed: &mut observed,
            };
            let values: Vec<_> = inputs.iter().map(|&id| read(&known, id)).collect();
            known[*output] = Some(op.forward(&values, &mut context)?);
            for &id in freed {
                known[id] = Some(nothing.broadcast_as(self.plan.shape(id))?);
            }
        }
        Ok(Forward {
            logits: values(&read(&known, self.plan.output))?,
            statistics: observed
                .into_iter()
                .map(|(id, values)| (id - FIRST_VARIABLE, values))
                .collect(),
            values: known,
        })
    }

    /// Takes the latest forward pass and the gradient of its logits, and gives each variable's
    /// gradient. It is empty unless the variable is trainable.
    pub fn backward(&mut self, forward: Forward, gradient: &[f32]) -> Result<Vec<Vec<f32>>> {
        self.reverse(forward.values, gradient).map_err(failed)
    }

    fn reverse(
        &mut self,
        mut known: Vec<Option<Tensor>>,
        gradient: &[f32],
    ) -> candle_core::Result<Vec<Vec<f32>>> {
        let mut gradients: Vec<Option<Tensor>> = vec![None; known.len()];
        let last = self.plan.output;
        gradients[last] = Some(Tensor::from_slice(gradient, self.plan.shape(last), &Device::Cpu)?);
        for Step { op, inputs, output } in self.steps.iter_mut().rev() {
            let wanted: Vec<bool> =
                inputs.iter().map(|&id| self.roles[id] == Role::Trainable).collect();
            let (Some(output), Some(gradient), true) =
                (known[*output].take(), gradients[*output].take(), wanted.contains(&true))
            else {
                continue;
            };
            let values: Vec<_> = inputs.iter().map(|&id| read(&known, id)).collect();
            let found = op.backward(BackwardContext {
                inputs: &values,
                output: &output,
                gradient: &gradient,
                wanted: &wanted,
            })?;
            for ((&id, found), wanted) in inputs.iter().zip(found).zip(wanted) {
                let Some(found) = found.filter(|_| wanted) else { continue };
                gradients[id] = Some(match &gradients[id] {
                    Some(earlier) => binary(Binary::Add, earlier, &found)?,
                    None => found,
                });
            }
        }
        let each = (FIRST_VARIABLE..).take(self.variables).map(|id| match gradients[id].take() {
            Some(gradient) => values(&gradient),
            None if self.roles[id] == Role::Trainable => {
                Ok(vec![0.0; self.plan.shape(id).iter().product()])
            }
            None => Ok(Vec::new()),
        });
        each.collect()
    }
}

fn freed(steps: &[Step<Box<dyn Differentiable>>], roles: &[Role], output: Id) -> Vec<Vec<Id>> {
    let mut is_read = vec![false; roles.len()];
    is_read[output] = true;
    for step in steps.iter().filter(|step| roles[step.output] == Role::Trainable) {
        let saves = step.op.saves();
        let saves_inputs = matches!(saves, Saves::Inputs | Saves::Both);
        step.inputs.iter().for_each(|&id| is_read[id] |= saves_inputs);
        is_read[step.output] |= matches!(saves, Saves::Output | Saves::Both);
    }
    last_reads(steps, &mut is_read)
}

fn check_batch(plan: &Plan, step: &Step, roles: &[Role]) -> Result<()> {
    let shape = plan.shape(step.output);
    let is_updated =
        matches!(step.op, Op::BatchNorm { .. }) && roles[step.inputs[3]] == Role::Statistic;
    if is_updated && shape.iter().product::<usize>() == shape[1] {
        return Err(Error::input(
            "batch normalisation gets one value for each channel, which has no variance",
        )
        .help("use batches of two or more, or longer windows"));
    }
    Ok(())
}

/// The plan's steps, with each run of convolution blocks fused into one step at the place of its
/// last.
fn fuse_blocks(plan: &Plan) -> Vec<Step<Box<dyn Differentiable>>> {
    let (matcher, mut waiting, mut inside) =
        (BlockMatcher::new(plan), HashMap::new(), HashSet::new());
    let mut steps: Vec<Step<Box<dyn Differentiable>>> = Vec::new();
    for step in &plan.steps {
        let mut is_fused = inside.contains(&step.inputs[0]);
        if !is_fused && let Some(blocks) = matcher.blocks(step) {
            waiting.insert(blocks.output, blocks);
            is_fused = true;
        }
        if let Some(Step { op, inputs, output }) = waiting.remove(&step.output) {
            steps.push(Step { op: Box::new(op), inputs, output });
        } else if is_fused {
            inside.insert(step.output);
        } else {
            steps.push(Step {
                op: rules::of(&step.op),
                inputs: step.inputs.clone(),
                output: step.output,
            });
        }
    }
    steps
}
