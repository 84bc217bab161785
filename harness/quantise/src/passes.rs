//! The three runs of the network on an engine: observing it, measuring each layer's harm, and
//! correcting the biases.

use std::collections::{HashMap, HashSet};

use chorus_core::Result;
use chorus_graph::Graph;
use rayon::prelude::*;

use crate::Job;
use crate::layout::{Layers, Layout, Planner};
use crate::network::{elements, is_layer};
use crate::product::Product;
use crate::rounding::dot;
use crate::segments::{LoadedSegment, Segment, Values, cut, forget_unread};
use crate::statistics::{Statistics, average};
use crate::write::{Parameters, write};

/// The patches that are sampled from a layer's input, over all calls.
const SAMPLED_PATCHES: usize = 80;
/// The calls on which each layer's harm is measured.
const PROBES: usize = 2;
/// With this many logits to look at, they count as much as the embedding in a layer's harm.
const ENOUGH_LOGITS: f64 = 32.0;
/// Correcting biases holds every call's values at once, and takes fewer calls to stay below this.
const MAX_HELD_BYTES: usize = 1 << 29;

pub struct Passes<'a> {
    pub job: &'a Job<'a>,
    pub products: &'a HashMap<String, Product>,
    /// The features of each call.
    pub inputs: Vec<Vec<f32>>,
}

impl Passes<'_> {
    /// The statistics of the inputs of `layers` and of the `watched` values, whose channel axes are
    /// given; and each call's logits.
    pub fn observe(
        &self,
        graph: &Graph,
        layers: &Layers,
        watched: &HashMap<String, usize>,
    ) -> Result<(Statistics, Vec<Vec<f32>>)> {
        let segments = cut(graph, layers, &watched.keys().cloned().collect());
        let loaded = self.load_in_floats(graph, &segments)?;
        let samples = SAMPLED_PATCHES.div_ceil(self.inputs.len());
        let scores = graph.outputs[0].name.as_str();
        let observe_call = |call: usize| {
            (self.job.proceed)()?;
            let (mut values, mut seen) = (self.start(graph, call), Statistics::default());
            let mut fresh = vec![graph.inputs[0].name.clone()];
            for (place, (segment, loaded)) in segments.iter().zip(&loaded).enumerate() {
                if let Some(product) = segment.layer.as_ref().map(|layer| &self.products[layer]) {
                    seen.observe_input(product, &values[&product.input], call, samples);
                }
                loaded.run(&mut values)?;
                fresh.extend_from_slice(&segment.outputs);
                for name in fresh.drain(..).filter(|name| watched.contains_key(name)) {
                    seen.observe(&name, &values[&name], &graph.types[&name].shape, watched[&name])?;
                }
                forget_unread(&mut values, &segments[place + 1..], &[scores]);
            }
            Ok((seen, (self.job.logits)(&values[scores])?))
        };
        let calls: Vec<_> =
            (0..self.inputs.len()).into_par_iter().map(observe_call).collect::<Result<_>>()?;
        let (mut statistics, mut logits) = (Statistics::default(), Vec::new());
        for (seen, own) in calls {
            statistics.append(seen);
            logits.push(own);
        }
        Ok((statistics, logits))
    }

    /// The mean squared change of the logits when each of `layers` alone is in int8.
    ///
    /// A few logits of a few windows would measure that poorly. The embedding that the last layer
    /// reads has hundreds of numbers, so its change counts too, scaled to the logits' over all layers.
    pub fn harms(
        &self,
        graph: &Graph,
        layers: &Layers,
        parameters: &Parameters,
    ) -> Result<HashMap<String, f64>> {
        let last_layer = graph.nodes.iter().rfind(|node| is_layer(node));
        let embedding =
            last_layer.map(|node| &node.inputs[0]).filter(|name| graph.types.contains_key(*name));
        let segments = cut(graph, layers, &embedding.into_iter().cloned().collect());
        let loaded = self.load_in_floats(graph, &segments)?;
        let probes = PROBES.min(self.inputs.len());
        let exact_run = |probe: usize| {
            let mut values = self.start(graph, (2 * probe + 1) * self.inputs.len() / (2 * probes));
            loaded.iter().try_for_each(|segment| segment.run(&mut values)).map(|()| values)
        };
        let exact: Vec<Values> =
            (0..probes).into_par_iter().map(exact_run).collect::<Result<_>>()?;
        let logits = |values: &Values| (self.job.logits)(&values[&graph.outputs[0].name]);
        let planner = Planner::new(graph);
        let changes = |(place, segment): (usize, &Segment)| {
            (self.job.proceed)()?;
            let layout = planner.layout(&segment.layer.iter().cloned().collect());
            let in_int8 = self.load(graph, segment, &layout, parameters)?;
            let (mut of_logits, mut of_embedding) = (0.0, 0.0);
            for exact in &exact {
                let mut values = exact.clone();
                in_int8.run(&mut values)?;
                loaded[place + 1..].iter().try_for_each(|segment| segment.run(&mut values))?;
                of_logits +=
                    mean_square_difference(&logits(&values)?, &logits(exact)?) / probes as f64;
                of_embedding += embedding
                    .map_or(0.0, |name| mean_square_difference(&values[name], &exact[name]));
            }
            Ok((segment.layer.clone().unwrap_or_default(), of_logits, of_embedding))
        };
        let with_layers =
            segments.par_iter().enumerate().filter(|(_, segment)| segment.layer.is_some());
        let changes: Vec<(String, f64, f64)> = with_layers.map(changes).collect::<Result<_>>()?;

        // The median keeps one harmful layer from setting the scale for all.
        let upstream = changes.iter().filter(|change| change.2 > 0.0);
        let mut ratios: Vec<f64> = upstream.map(|change| change.1 / change.2).collect();
        ratios.sort_by(f64::total_cmp);
        let kept = &ratios[..ratios.len() - ratios.len() / 10];
        let ratio = kept.iter().sum::<f64>() / kept.len() as f64;
        let count = (logits(&exact[0])?.len() * probes) as f64;
        let trust = count / (count + ENOUGH_LOGITS);
        let harm = |(layer, of_logits, of_embedding): (String, f64, f64)| match of_embedding > 0.0 {
            true => (layer, trust * of_logits + (1.0 - trust) * ratio * of_embedding),
            false => (layer, of_logits),
        };
        Ok(changes.into_iter().map(harm).collect())
    }

    /// Sets each layer's bias so that its mean output is the original's, given all the rounding
    /// before it. `graph` has the original's weights, and `statistics` its patches.
    pub fn correct_biases(
        &self,
        graph: &Graph,
        layers: &Layers,
        layout: &Layout,
        statistics: &Statistics,
        parameters: &mut Parameters,
    ) -> Result<()> {
        let segments = cut(graph, layers, &HashSet::new());
        let size = |segment: &Segment| {
            segment.inputs.iter().chain(&segment.outputs).map(|name| elements(graph, name)).sum()
        };
        let largest: usize = segments.iter().map(size).max().unwrap_or(0);
        let calls =
            (MAX_HELD_BYTES / (largest * size_of::<f32>()).max(1)).clamp(1, self.inputs.len());
        let mut held: Vec<Values> = (0..calls).map(|call| self.start(graph, call)).collect();
        for (place, segment) in segments.iter().enumerate() {
            (self.job.proceed)()?;
            if let Some(product) = segment.layer.as_ref().map(|layer| &self.products[layer]) {
                let layer =
                    parameters.layers.get_mut(&product.output).expect("each layer was rounded");
                let levels = parameters.levels[&product.input];
                let needs_rounding = !layer.is_dynamic && !layout.stored.contains(&product.input);
                let mean_patch = |values: &Values| match &values[&product.input] {
                    input if needs_rounding => product.mean_patch(&Vec::from_iter(
                        input.iter().map(|&value| levels.round(value)),
                    )),
                    input => product.mean_patch(input),
                };
                let given = average(&held.par_iter().map(mean_patch).collect::<Vec<_>>());
                let exact = average(&statistics.patches[&product.output].means[..calls]);
                let wanted =
                    exact_outputs(product, &product.rows(graph), &product.bias(graph), &exact);
                layer.bias = difference(&wanted, &layer.weights.outputs(product, &given));
            }
            if place + 1 < segments.len() {
                let loaded = self.load(graph, segment, layout, parameters)?;
                held.par_iter_mut().try_for_each(|values| {
                    loaded.run(values).map(|()| forget_unread(values, &segments[place + 1..], &[]))
                })?;
            }
        }
        Ok(())
    }

    fn start(&self, graph: &Graph, call: usize) -> Values {
        [(graph.inputs[0].name.clone(), self.inputs[call].as_slice().into())].into()
    }

    fn load(
        &self,
        graph: &Graph,
        segment: &Segment,
        layout: &Layout,
        parameters: &Parameters,
    ) -> Result<LoadedSegment> {
        let body = write(graph, &graph.nodes[segment.nodes.clone()], layout, parameters);
        segment.load(body, graph, self.job.backend)
    }

    fn load_in_floats(&self, graph: &Graph, segments: &[Segment]) -> Result<Vec<LoadedSegment>> {
        let load = |segment| self.load(graph, segment, &Layout::default(), &Parameters::default());
        segments.par_iter().map(load).collect()
    }
}

/// What a layer with these rows of weights gives for one patch.
pub fn exact_outputs(product: &Product, rows: &[f32], bias: &[f32], patch: &[f32]) -> Vec<f32> {
    let rows = rows.chunks(product.row_length()).zip(bias).enumerate();
    rows.map(|(row, (weights, bias))| bias + dot(weights, product.columns_of(row, patch))).collect()
}

pub fn difference(left: &[f32], right: &[f32]) -> Vec<f32> {
    left.iter().zip(right).map(|(left, right)| left - right).collect()
}

pub fn mean_square_difference(left: &[f32], right: &[f32]) -> f64 {
    let squares = left.iter().zip(right).map(|(left, right)| f64::from(left - right).powi(2));
    squares.sum::<f64>() / left.len().max(1) as f64
}
