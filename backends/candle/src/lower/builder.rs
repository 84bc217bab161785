//! What the rules share: reading a node's inputs, and adding steps.

use std::collections::HashMap;

use candle_core::{Device, Tensor};
use chorus_core::{Error, Result};
use chorus_graph::{Element, Graph, Node, resolve_index};

use super::{known, unsupported};
use crate::plan::{Binary, Id, Op, Plan, Reduction, Unary};

pub struct Builder<'a> {
    pub graph: &'a Graph,
    pub node: &'a Node,
    pub plan: &'a mut Plan,
    pub ids: &'a mut HashMap<String, Id>,
}

/// A computed value, or a constant, which joins the plan when it is first read.
pub fn value(
    graph: &Graph,
    plan: &mut Plan,
    ids: &mut HashMap<String, Id>,
    name: &str,
) -> Result<Id> {
    if let Some(&id) = ids.get(name) {
        return Ok(id);
    }
    let Some(tensor) = graph.constants.get(name) else {
        return unsupported(format!("the output `{name}` of an earlier node"));
    };
    let Some(values) = tensor.to_f32() else {
        return unsupported(format!("the type {:?} of `{name}`", tensor.element()));
    };
    let id = constant(plan, &tensor.shape, values.into_owned())?;
    ids.insert(name.to_owned(), id);
    Ok(id)
}

fn constant(plan: &mut Plan, shape: &[usize], values: Vec<f32>) -> Result<Id> {
    if values.is_empty() || values.len() != shape.iter().product::<usize>() {
        return unsupported(format!(
            "a constant of the shape {shape:?} with {} values",
            values.len()
        ));
    }
    Ok(plan.constant(Tensor::from_vec(values, shape, &Device::Cpu).map_err(Error::failure)?))
}

impl Builder<'_> {
    pub fn optional(&mut self, index: usize) -> Result<Option<Id>> {
        self.node.input(index).map(|name| value(self.graph, self.plan, self.ids, name)).transpose()
    }

    pub fn input(&mut self, index: usize) -> Result<Id> {
        self.optional(index)?
            .ok_or_else(|| Error::input(format!("its input {} is missing", index + 1)))
    }

    pub fn inputs<const N: usize>(&mut self) -> Result<[Id; N]> {
        let mut ids = [0; N];
        for (index, id) in ids.iter_mut().enumerate() {
            *id = self.input(index)?;
        }
        Ok(ids)
    }

    /// The values of an input that is given and constant.
    pub fn numbers(&self, index: usize) -> Option<Vec<f32>> {
        Some(self.graph.constant(self.node, index)?.to_f32()?.into_owned())
    }

    /// A number that older opsets give as an attribute and newer ones as an input.
    pub fn number(&self, attribute: &str, index: usize, default: f32) -> Result<f32> {
        match self.node.input(index) {
            Some(_) => {
                known(self.numbers(index).and_then(|values| values.first().copied()), attribute)
            }
            None => Ok(self.float(attribute, default)),
        }
    }

    pub fn float(&self, attribute: &str, default: f32) -> f32 {
        self.node.float(attribute).unwrap_or(default)
    }

    pub fn flag(&self, attribute: &str) -> bool {
        self.node.int(attribute).is_some_and(|value| value != 0)
    }

    /// Refuses a node that sets any of these.
    pub fn refuse_flags(&self, attributes: &[&str]) -> Result<()> {
        let set = attributes.iter().find(|name| self.flag(name));
        set.map_or(Ok(()), |name| unsupported(format!("the attribute `{name}`")))
    }

    /// The `axis` attribute, as an axis of `x`.
    pub fn axis(&self, x: Id, default: i64) -> Result<usize> {
        let axis = self.node.int("axis").unwrap_or(default);
        known(resolve_index(axis, self.plan.shape(x).len()), "axis")
    }

    pub fn shape(&self, x: Id) -> Vec<usize> {
        self.plan.shape(x).to_vec()
    }

    /// The shape of `x`, which must have `N` axes.
    pub fn dims<const N: usize>(&self, x: Id) -> Result<[usize; N]> {
        let shape = self.plan.shape(x);
        shape.try_into().or_else(|_| unsupported(format!("an input of the shape {shape:?}")))
    }

    pub fn output_element(&self) -> Result<Element> {
        known(self.node.outputs.first().and_then(|name| self.graph.element(name)), "type")
    }

    pub fn output_shape(&self, index: usize) -> Result<Vec<usize>> {
        let shape = self.node.outputs.get(index).and_then(|name| self.graph.shape(name));
        known(shape.map(<[usize]>::to_vec), "output's shape")
    }

    pub fn constant(&mut self, shape: &[usize], values: Vec<f32>) -> Result<Id> {
        constant(self.plan, shape, values)
    }

    pub fn filled(&mut self, shape: &[usize], value: f32) -> Result<Id> {
        let scalar = self.constant(&[], vec![value])?;
        self.plan.push(Op::Expand(shape.to_vec()), &[scalar])
    }

    /// Applies the functions in order.
    pub fn map(&mut self, x: Id, functions: &[Unary]) -> Result<Id> {
        functions.iter().try_fold(x, |x, &function| self.plan.push(Op::Unary(function), &[x]))
    }

    pub fn binary(&mut self, kind: Binary, a: Id, b: Id) -> Result<Id> {
        self.plan.push(Op::Binary(kind), &[a, b])
    }

    pub fn with_number(&mut self, kind: Binary, x: Id, number: f32) -> Result<Id> {
        let number = self.constant(&[], vec![number])?;
        self.binary(kind, x, number)
    }

    /// Combines `x` with an input, if that is given, which runs along one axis or is a scalar.
    pub fn with_input(&mut self, kind: Binary, x: Id, index: usize, axis: usize) -> Result<Id> {
        let Some(other) = self.optional(index)? else { return Ok(x) };
        let other = self.along(other, x, axis)?;
        self.binary(kind, x, other)
    }

    /// Shapes a list so that it broadcasts along one axis of `x`.
    pub fn along(&mut self, list: Id, x: Id, axis: usize) -> Result<Id> {
        let mut shape = vec![1; self.plan.shape(x).len().saturating_sub(axis)];
        if let Some(first) = shape.first_mut() {
            *first = self.plan.shape(list).iter().product();
        }
        self.reshape(list, &shape)
    }

    pub fn reshape(&mut self, x: Id, shape: &[usize]) -> Result<Id> {
        self.plan.push(Op::Reshape(shape.to_vec()), &[x])
    }

    pub fn swap_axes(&mut self, x: Id, a: usize, b: usize) -> Result<Id> {
        if a == b {
            return Ok(x);
        }
        let mut order: Vec<_> = (0..self.plan.shape(x).len().max(a.max(b) + 1)).collect();
        order.swap(a, b);
        self.plan.push(Op::Permute(order), &[x])
    }

    pub fn narrow(&mut self, x: Id, axis: usize, start: usize, length: usize) -> Result<Id> {
        self.plan.push(Op::Narrow { axis, start, length }, &[x])
    }

    /// Takes those places along an axis, as a view where they follow each other.
    pub fn select(&mut self, x: Id, axis: usize, places: &[usize]) -> Result<Id> {
        match places.first() {
            Some(&start) if places.iter().copied().eq(start..start + places.len()) => {
                self.narrow(x, axis, start, places.len())
            }
            _ => self.plan.push(
                Op::Select { axis, indices: places.iter().map(|&place| place as u32).collect() },
                &[x],
            ),
        }
    }

    pub fn reduce(
        &mut self,
        kind: Reduction,
        x: Id,
        axes: impl IntoIterator<Item = usize>,
    ) -> Result<Id> {
        let axes: Vec<_> = axes.into_iter().collect();
        if axes.is_empty() { Ok(x) } else { self.plan.push(Op::Reduce { kind, axes }, &[x]) }
    }
}

/// Builds a [`Lowering`](super::Rule) from an expression that gives a node's only output.
macro_rules! single {
    (|$builder:ident| $output:expr) => {
        |$builder| Ok(vec![$output?])
    };
}
pub(super) use single;
