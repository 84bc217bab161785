//! A graph, prepared for each batch size that it meets.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use chorus_candle::training::{Inference, Tape};
use chorus_core::{Error, Result};
use chorus_graph::{Dim, Graph, Port, Tensor};
use rayon::prelude::*;

use crate::variables::Variable;

/// A tape holds a whole batch's feature maps, so few are kept. An epoch has two batch sizes: the
/// usual one and the last.
const MAX_TAPES: usize = 2;

/// Many small inputs go through inference this many at a time; others go one by one.
const INFERENCE_BATCH: usize = 16;
const SMALL_INPUT: usize = 4096;

pub struct CompiledNetwork {
    graph: Graph,
    /// Without the batch axis.
    input_shape: Vec<usize>,
    pub classes: usize,
    /// By batch size.
    tapes: HashMap<usize, Tape>,
    /// By batch size, for the present weights.
    inference: HashMap<usize, Inference>,
}

impl CompiledNetwork {
    pub fn new(graph: Graph) -> Result<Self> {
        let sizes = |ports: &[Port]| match ports {
            [only] => {
                only.shape.as_ref()?.get(1..)?.iter().map(Dim::fixed).collect::<Option<Vec<_>>>()
            }
            _ => None,
        };
        let (Some(input_shape), Some(&[classes])) =
            (sizes(&graph.inputs), sizes(&graph.outputs).as_deref())
        else {
            return Err(Error::input("only a network that Chorus builds can be trained")
                .help("name an `architecture`"));
        };
        Ok(Self { graph, input_shape, classes, tapes: HashMap::new(), inference: HashMap::new() })
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    fn input_size(&self) -> usize {
        self.input_shape.iter().product()
    }

    pub fn count(&self, inputs: &[f32]) -> Result<usize> {
        if !inputs.len().is_multiple_of(self.input_size()) {
            return Err(Error::failure(format!(
                "{} values are not whole inputs of {:?}",
                inputs.len(),
                self.input_shape
            )));
        }
        Ok(inputs.len() / self.input_size())
    }

    fn shape(&self, batch: usize) -> Vec<usize> {
        [&[batch], &self.input_shape[..]].concat()
    }

    pub fn tape(&mut self, inputs: &[f32], variables: &[Variable]) -> Result<&mut Tape> {
        let batch = self.count(inputs)?;
        if self.tapes.len() == MAX_TAPES && !self.tapes.contains_key(&batch) {
            self.tapes.clear();
        }
        let shape = self.shape(batch);
        Ok(match self.tapes.entry(batch) {
            Entry::Occupied(tape) => tape.into_mut(),
            Entry::Vacant(place) => {
                let roles: Vec<_> =
                    variables.iter().map(|variable| (&*variable.name, variable.role)).collect();
                place.insert(Tape::new(&self.graph, &shape, &roles)?)
            }
        })
    }

    /// To be called whenever a variable changes.
    pub fn clear_inference(&mut self) {
        self.inference.clear();
    }

    pub fn infer(&mut self, inputs: &[f32], variables: &[Variable]) -> Result<Vec<f32>> {
        let count = self.count(inputs)?;
        let size = self.input_size();
        let together = if size <= SMALL_INPUT && count >= 4 * INFERENCE_BATCH {
            count - count % INFERENCE_BATCH
        } else {
            0
        };
        let (batched, single) = inputs.split_at(together * size);
        let mut logits = Vec::with_capacity(count * self.classes);
        for (inputs, batch) in [(batched, INFERENCE_BATCH), (single, 1)] {
            if !inputs.is_empty() {
                let inference = self.inference(batch, variables)?;
                let rows = inputs.par_chunks(batch * size).map(|inputs| inference.run(inputs));
                logits.extend(rows.collect::<Result<Vec<_>>>()?.concat());
            }
        }
        Ok(logits)
    }

    fn inference(&mut self, batch: usize, variables: &[Variable]) -> Result<&Inference> {
        if self.inference.is_empty() {
            for Variable { name, shape, values, .. } in variables {
                self.graph.constants.insert(name.clone(), Tensor::f32(&shape[..], values.clone()));
            }
        }
        let shape = self.shape(batch);
        Ok(match self.inference.entry(batch) {
            Entry::Occupied(inference) => inference.into_mut(),
            Entry::Vacant(place) => place.insert(Inference::new(&self.graph, &shape)?),
        })
    }
}
