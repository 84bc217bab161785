//! Groups a plan's steps, so that each group passes over memory once.

use std::collections::BTreeMap;

use candle_core::Result;

use super::layer::Layer;
use super::matmul::Attention;
use super::sink::PostOp;
use crate::kernels::runs::Merge;
use crate::plan::{Binary, Id, Op, Plan, Step};

/// The operator that computes a group's values, before its element-wise operators.
pub enum Producer {
    Copy,
    Layer(Layer),
    Attention(Attention),
    Op(Op),
}

pub struct Group {
    pub producer: Producer,
    pub inputs: Vec<Id>,
    pub post_ops: Vec<PostOp>,
    pub operands: Vec<Id>,
}

impl Group {
    fn new(producer: Producer, inputs: &[Id]) -> Self {
        Self { producer, inputs: inputs.to_vec(), post_ops: Vec::new(), operands: Vec::new() }
    }

    /// Views and candle's own operators do not write through a sink.
    fn takes_post_ops(&self) -> bool {
        let Producer::Op(op) = &self.producer else { return true };
        !op.is_movement() && !matches!(op, Op::Binary(_) | Op::Where)
    }
}

/// Each group with the value that it makes, in the order to run them.
pub fn fuse(plan: &Plan) -> Result<Vec<(Id, Group)>> {
    let mut fuser = Fuser { plan, uses: plan.uses(), groups: BTreeMap::new() };
    for step in &plan.steps {
        let group = fuser.group(step)?;
        fuser.groups.insert(step.output, group);
    }
    // A group runs in the place of its last step, when all of its operands are ready.
    Ok(plan.steps.iter().filter_map(|step| fuser.groups.remove_entry(&step.output)).collect())
}

struct Fuser<'a> {
    plan: &'a Plan,
    uses: Vec<usize>,
    groups: BTreeMap<Id, Group>,
}

impl Fuser<'_> {
    /// The group that makes `id`, if more can be fused into it: only one step may read the value.
    fn open(&self, id: Id) -> Option<&Group> {
        self.groups.get(&id).filter(|group| self.uses[id] == 1 && group.takes_post_ops())
    }

    fn take(&mut self, id: Id) -> Option<Group> {
        self.open(id)?;
        self.groups.remove(&id)
    }

    fn group(&mut self, step: &Step) -> Result<Group> {
        let (plan, x, second) = (self.plan, step.inputs[0], step.inputs.get(1).copied());
        let weights = second.and_then(|id| plan.values[id].constant.as_ref());
        let fused = match (&step.op, weights) {
            (&Op::Unary(function), _) => Some(self.extend(step, x, None, PostOp::Map(function))?),
            (&Op::Binary(kind), _) => self.binary(step, kind)?,
            (Op::MaxPool(_), _) => self.absorb(step, x, None)?,
            (&Op::Conv { window, groups }, Some(weights)) => {
                let is_pointwise = groups == 1 && window.iter().all(|axis| axis.kernel == 1);
                let gated = is_pointwise.then(|| self.take_gate(x, weights.dims()[0])).flatten();
                let layer = Layer::new(weights.clone(), Some((window, groups)));
                Some(Group::new(Producer::Layer(layer), &gated.unwrap_or_else(|| vec![x])))
            }
            (Op::MatMul, Some(weights)) if weights.rank() == 2 => {
                Some(Group::new(Producer::Layer(Layer::new(weights.t()?, None)), &[x]))
            }
            (Op::MatMul, _) => self.attention(x, step.inputs[1]),
            _ => None,
        };
        Ok(fused.unwrap_or_else(|| Group::new(Producer::Op(step.op.clone()), &step.inputs)))
    }

    fn binary(&mut self, step: &Step, kind: Binary) -> Result<Option<Group>> {
        let Some((how, commutes)) = Merge::of(kind) else { return Ok(None) };
        // The result gets the memory layout of the `lead` operand.
        let priority = |id: Id| {
            (
                self.plan.shape(id) == self.plan.shape(step.output),
                self.open(id).is_some(),
                self.plan.values[id].constant.is_none(),
            )
        };
        let (a, b) = (step.inputs[0], step.inputs[1]);
        let (lead, operand) = if commutes && priority(b) > priority(a) { (b, a) } else { (a, b) };
        self.extend(step, lead, Some(operand), PostOp::With(how)).map(Some)
    }

    /// Adds an element-wise step to the group that makes `x`, or starts a group.
    fn extend(
        &mut self,
        step: &Step,
        x: Id,
        operand: Option<Id>,
        post_op: PostOp,
    ) -> Result<Group> {
        let same_shape = self.plan.shape(x) == self.plan.shape(step.output);
        if same_shape && let Some(group) = self.absorb(step, x, operand)? {
            return Ok(group);
        }
        let mut group = same_shape
            .then(|| self.take(x))
            .flatten()
            .unwrap_or_else(|| Group::new(Producer::Copy, &[x]));
        group.post_ops.push(post_op);
        group.operands.extend(operand);
        Ok(group)
    }

    /// Builds a step into the layer that makes `x`.
    fn absorb(&mut self, step: &Step, x: Id, operand: Option<Id>) -> Result<Option<Group>> {
        let constant = operand.and_then(|id| self.plan.values[id].constant.as_ref());
        let absorbed = match self.groups.get_mut(&x) {
            Some(Group { producer: Producer::Layer(layer), post_ops, .. })
                if post_ops.is_empty() && self.uses[x] == 1 =>
            {
                layer.absorb(&step.op, constant, self.plan.shape(x).len())?
            }
            _ => false,
        };
        Ok(absorbed.then(|| self.take(x)).flatten())
    }

    /// The two factors of `x`, if it is one image times a gate for each channel, as in squeeze and
    /// excitation, and a layer of so many `outputs` has fewer weights to gate than `x` has values.
    fn take_gate(&mut self, x: Id, outputs: usize) -> Option<Vec<Id>> {
        let group = self.open(x)?;
        let (Producer::Copy, &[image], [PostOp::With(Merge::Mul)], &[gate]) =
            (&group.producer, &group.inputs[..], &group.post_ops[..], &group.operands[..])
        else {
            return None;
        };
        let shape = self.plan.shape(x);
        let by_channel = [&[1, shape[1]], &vec![1; shape.len() - 2][..]].concat();
        let pays = shape[2..].iter().product::<usize>() * shape[0] > outputs;
        if !pays || self.plan.shape(image) != shape || self.plan.shape(gate) != by_channel {
            return None;
        }
        self.take(x).map(|_| vec![image, gate])
    }

    fn attention(&mut self, weights: Id, values: Id) -> Option<Group> {
        let functions = |group: &Group, op: Op| {
            let post_ops = group.post_ops.iter().map(|post_op| {
                if let PostOp::Map(function) = *post_op { Some(function) } else { None }
            });
            matches!(&group.producer, Producer::Op(producer) if *producer == op)
                .then(|| post_ops.collect::<Option<Vec<_>>>())?
        };
        let softmax = self.open(weights)?;
        let (after, scores) = (functions(softmax, Op::Softmax)?, softmax.inputs[0]);
        let before = functions(self.open(scores)?, Op::MatMul)?;
        self.take(weights)?;
        let inputs = [self.take(scores)?.inputs, vec![values]].concat();
        Some(Group::new(Producer::Attention(Attention { before, after }), &inputs))
    }
}
