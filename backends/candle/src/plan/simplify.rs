//! Folds constants, and recognises activations that exporters write as several operators.

use std::collections::HashMap;
use std::f32::consts::FRAC_1_SQRT_2;

use candle_core::Result;

use super::{Binary, Id, Op, Plan, Step, Unary};
use crate::stock;

impl Plan {
    /// Evaluates the steps that read only constants, gathers activations into single steps, and
    /// drops what the output does not need. The constants' values are built into the result.
    pub fn simplify(mut self) -> Result<Self> {
        let steps = std::mem::take(&mut self.steps);
        let mut simplifier =
            Simplifier { plan: self, producers: HashMap::new(), aliases: HashMap::new() };
        steps.into_iter().try_for_each(|step| simplifier.add(step))?;
        let mut plan =
            Self { output: simplifier.resolve(simplifier.plan.output), ..simplifier.plan };

        let mut needed = vec![false; plan.values.len()];
        needed[plan.output] = true;
        for step in plan.steps.iter().rev() {
            if needed[step.output] {
                step.inputs.iter().for_each(|&id| needed[id] = true);
            }
        }
        plan.steps.retain(|step| needed[step.output]);
        Ok(plan)
    }
}

struct Simplifier {
    plan: Plan,
    /// The index of the step that makes a value.
    producers: HashMap<Id, usize>,
    /// Values that equal an earlier one.
    aliases: HashMap<Id, Id>,
}

impl Simplifier {
    fn resolve(&self, id: Id) -> Id {
        self.aliases.get(&id).copied().unwrap_or(id)
    }

    fn add(&mut self, mut step: Step) -> Result<()> {
        step.inputs.iter_mut().for_each(|id| *id = self.resolve(*id));
        let constants: Option<Vec<_>> =
            step.inputs.iter().map(|&id| self.plan.values[id].constant.clone()).collect();
        if let Some(constants) = constants {
            self.plan.values[step.output].constant = Some(stock::apply(&step.op, &constants)?);
            return Ok(());
        }
        if let Some(input) = self.gelu_doubled(&step) {
            let gelu = self.plan.values.len();
            self.plan.values.push(self.plan.values[step.output].clone());
            self.add(Step { op: Op::Unary(Unary::Gelu), inputs: vec![input], output: gelu })?;
            return self.add(Step {
                op: Op::Unary(Unary::times(2.0)),
                inputs: vec![gelu],
                output: step.output,
            });
        }
        while let Some((function, input)) = self
            .simpler(&step)
            .filter(|&(_, input)| self.plan.shape(input) == self.plan.shape(step.output))
        {
            (step.op, step.inputs) = (Op::Unary(function), vec![input]);
        }
        let same_shape = self.plan.shape(step.inputs[0]) == self.plan.shape(step.output);
        let only_resizes = matches!(
            step.op,
            Op::Reshape(_) | Op::Expand(_) | Op::Narrow { .. } | Op::Concat { .. }
        );
        if step.op == Op::Unary(Unary::times(1.0)) || (same_shape && only_resizes) {
            self.aliases.insert(step.output, step.inputs[0]);
        } else {
            self.producers.insert(step.output, self.plan.steps.len());
            self.plan.steps.push(step);
        }
        Ok(())
    }

    fn producer(&self, id: Id) -> Option<&Step> {
        self.producers.get(&id).map(|&index| &self.plan.steps[index])
    }

    /// The function and the argument that make a value.
    fn unary(&self, id: Id) -> Option<(Unary, Id)> {
        let step = self.producer(id)?;
        if let Op::Unary(function) = step.op { Some((function, step.inputs[0])) } else { None }
    }

    /// The one number that fills a constant.
    fn uniform(&self, id: Id) -> Option<f32> {
        let values =
            self.plan.values[id].constant.as_ref()?.flatten_all().ok()?.to_vec1::<f32>().ok()?;
        values.iter().all(|&value| value == values[0]).then(|| values[0])
    }

    /// A function of one value that does the step's work.
    fn simpler(&self, step: &Step) -> Option<(Unary, Id)> {
        match (&step.op, &step.inputs[..]) {
            (&Op::Binary(kind), &[a, b]) => {
                let commutes =
                    matches!(kind, Binary::Add | Binary::Mul | Binary::Max | Binary::Min);
                self.with_second(kind, a, b)
                    .or_else(|| self.with_second(kind, b, a).filter(|_| commutes))
            }
            (&Op::Unary(Unary::Affine { scale, shift }), &[x]) => match self.unary(x)? {
                (Unary::Affine { scale: first, shift: 0.0 }, x) if (first * scale).is_normal() => {
                    Some((Unary::Affine { scale: first * scale, shift }, x))
                }
                _ => None,
            },
            (Op::Where, &[condition, zero, x]) => {
                let test = self.producer(condition)?;
                (test.op == Op::Binary(Binary::NotEqual)
                    && test.inputs == [x, x]
                    && self.uniform(zero)? == 0.0)
                    .then_some((Unary::ZeroNan, x))
            }
            _ => None,
        }
    }

    fn with_second(&self, kind: Binary, x: Id, second: Id) -> Option<(Unary, Id)> {
        if kind == Binary::Mul && self.unary(second) == Some((Unary::Sigmoid, x)) {
            return Some((Unary::Silu, x));
        }
        let number = self.uniform(second)?;
        let function = match kind {
            Binary::Add => Unary::plus(number),
            Binary::Sub => Unary::plus(-number),
            Binary::Mul => Unary::times(number),
            Binary::Div if number.recip().is_normal() => Unary::times(number.recip()),
            Binary::Max => Unary::Clip { low: number, high: f32::INFINITY },
            Binary::Min => Unary::Clip { low: f32::NEG_INFINITY, high: number },
            _ => return None,
        };
        Some((function, x))
    }

    /// The `x` of `x * (erf(x / √2) + 1)`, which is twice its GELU.
    fn gelu_doubled(&self, step: &Step) -> Option<Id> {
        let (Op::Binary(Binary::Mul), &[a, b]) = (&step.op, &step.inputs[..]) else { return None };
        [(a, b), (b, a)].into_iter().find_map(|(x, gate)| {
            let (add, erf) = self.unary(gate)?;
            let (Unary::Erf, scaled) = self.unary(erf)? else { return None };
            let (Unary::Affine { scale, shift: 0.0 }, input) = self.unary(scaled)? else {
                return None;
            };
            (add == Unary::plus(1.0) && (scale - FRAC_1_SQRT_2).abs() < 1e-6 && input == x)
                .then_some(x)
        })
    }
}
