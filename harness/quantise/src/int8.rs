//! The steps from a network in f32 to one in int8.

use std::collections::HashMap;

use chorus_core::{Error, Result};
use chorus_graph::Graph;
use rayon::prelude::*;

use crate::groups::{self, Group, Scaling};
use crate::layout::{Layers, Layout, Planner};
use crate::network::Network;
use crate::passes::{Passes, difference, exact_outputs};
use crate::product::Product;
use crate::range::{Levels, gains_from_dynamic_levels};
use crate::report::{Choices, spread};
use crate::select::{LEAST_SPEEDUP, harmless_layers, quick_layers};
use crate::statistics::{Statistics, average};
use crate::write::{Int8Layer, Parameters, write};
use crate::{Int8Network, Job, Selection, equalise, rounding, segments};

/// Fewer show too little of what the network's values can be.
pub const MIN_WINDOWS: usize = 8;

/// Quantises `graph`, in the current thread pool. The result does not depend on the number of threads.
pub fn to_int8(graph: Graph, job: &Job<'_>) -> Result<Int8Network> {
    if job.windows.len() < MIN_WINDOWS {
        let cause = format!("{} windows are too few to calibrate on", job.windows.len());
        return Err(Error::input(cause)
            .help(format!("give audio for at least {MIN_WINDOWS}, and better a few dozen")));
    }
    let network = Network::new(graph, job.options)?;
    let products = products(&network);
    let planner = Planner::new(&network.general);
    let speedup = |layers: &Layers| planner.time(&Layers::new()) / planner.time(layers);
    let worthwhile =
        |layers: Layers| if speedup(&layers) >= LEAST_SPEEDUP { layers } else { Layers::new() };
    let mut choices =
        Choices { possible: products.keys().cloned().collect(), ..Choices::default() };
    choices.tried = match job.selection {
        Selection::Every => choices.possible.clone(),
        Selection::Worthwhile { .. } => {
            worthwhile(quick_layers(&planner, choices.possible.clone()))
        }
    };
    if choices.tried.is_empty() {
        return Ok(choices.describe(&network, None));
    }

    let passes = Passes { job, products: &products, inputs: network.inputs(job.windows) };
    let groups = groups::find(&network.general, &products, &choices.tried);
    let watched = watched_values(&planner, &choices.tried, &groups);
    let (mut statistics, logits) = passes.observe(&network.fixed, &choices.tried, &watched)?;
    let spread = spread(&logits);
    if spread == 0.0 || !spread.is_finite() {
        return Err(Error::input("the network gives every calibration window the same scores")
            .help("calibrate on varied recordings, like those that the model will score"));
    }

    let choose = |group| {
        Some((
            group,
            equalise::choose(group, &network.general, &products, &choices.tried, &statistics)?,
        ))
    };
    let scalings: Vec<(&Group, Scaling)> = groups.par_iter().filter_map(choose).collect();
    scalings.iter().for_each(|(group, scaling)| rescale(&mut statistics, group, scaling));
    let scaled = |graph: &Graph, layout: &Layout| {
        let mut graph = graph.clone();
        for (group, scaling) in &scalings {
            if group.values.keys().any(|value| layout.quantised.contains(value)) {
                group.scale(scaling, &products, &mut graph);
            }
        }
        graph
    };
    let fixed = scaled(&network.fixed, &planner.layout(&choices.tried));
    let mut parameters = fit(&network, &fixed, &products, &choices.tried, &statistics);

    let harms = passes.harms(&fixed, &choices.tried, &parameters)?;
    drop(fixed);
    choices.errors = harms.into_iter().map(|(layer, harm)| (layer, harm.sqrt() / spread)).collect();
    choices.chosen = match job.selection {
        Selection::Every => choices.tried.clone(),
        Selection::Worthwhile { max_error } => {
            let harmless =
                harmless_layers(&planner, choices.tried.clone(), &choices.errors, max_error);
            worthwhile(quick_layers(&planner, harmless))
        }
    };
    if choices.chosen.is_empty() {
        return Ok(choices.describe(&network, None));
    }

    let layout = planner.layout(&choices.chosen);
    passes.correct_biases(
        &scaled(&network.fixed, &layout),
        &choices.chosen,
        &layout,
        &statistics,
        &mut parameters,
    )?;
    let general = scaled(&network.general, &layout);
    let mut written = write(&general, &general.nodes, &layout, &parameters);
    let given =
        general.outputs.iter().filter_map(|port| general.constants.get_key_value(&port.name));
    written.constants.extend(given.map(|(name, tensor)| (name.clone(), tensor.clone())));
    (written.inputs, written.outputs) = (general.inputs, general.outputs);
    choices.dynamic.extend(
        parameters.layers.into_iter().filter(|(_, layer)| layer.is_dynamic).map(|(name, _)| name),
    );
    Ok(choices.describe(&network, Some(written)))
}

/// The layers that can be quantised, by their outputs' names.
fn products(Network { general, fixed, .. }: &Network) -> HashMap<String, Product> {
    let nodes =
        fixed.nodes.iter().zip(segments::can_cut_before(fixed)).filter(|(_, can_cut)| *can_cut);
    let products = nodes.filter_map(|(node, _)| Product::of(fixed, node));
    let is_written =
        |product: &Product| general.nodes.iter().any(|node| node.outputs[0] == product.output);
    products.filter(is_written).map(|product| (product.output.clone(), product)).collect()
}

/// The values that are quantised with `layers` in int8, or with fewer; each with its channel axis.
fn watched_values(
    planner: &Planner<'_>,
    layers: &Layers,
    groups: &[Group],
) -> HashMap<String, usize> {
    let quantised = planner.layout(layers).quantised;
    let values = groups.iter().flat_map(|group| &group.values);
    values
        .filter(|(name, _)| quantised.contains(*name))
        .map(|(name, &axis)| (name.clone(), axis))
        .collect()
}

fn rescale(statistics: &mut Statistics, group: &Group, Scaling { shifts, divisors }: &Scaling) {
    for name in group.values.keys() {
        statistics
            .values
            .get_mut(name)
            .into_iter()
            .for_each(|observed| observed.rescale(shifts, divisors));
    }
    for layer in &group.readers {
        statistics
            .patches
            .get_mut(layer)
            .into_iter()
            .for_each(|patches| patches.rescale(shifts, divisors));
    }
}

/// The levels of every observed value, and the weights of `layers` as they are in `scaled`, rounded.
fn fit(
    network: &Network,
    scaled: &Graph,
    products: &HashMap<String, Product>,
    layers: &Layers,
    statistics: &Statistics,
) -> Parameters {
    let fitted = statistics
        .values
        .par_iter()
        .map(|(name, observed)| (name.clone(), Levels::fitted(observed)));
    let mut levels: HashMap<String, Levels> = fitted.collect();
    // Engines pool bytes only where both sides have the same levels.
    let stored = Planner::new(&network.general).layout(layers).stored;
    for node in
        scaled.nodes.iter().filter(|node| node.is("MaxPool") && stored.contains(&node.outputs[0]))
    {
        levels.insert(node.outputs[0].clone(), levels[&node.inputs[0]]);
    }
    let round = |name: &String| {
        let (product, patches) = (&products[name], &statistics.patches[name]);
        let (input, of_input) = (&statistics.values[&product.input], levels[&product.input]);
        let (rows, bias) = (product.rows(scaled), product.bias(scaled));
        // A row of tiny weights gets a coarser step, at which its bias still fits in the integer sums.
        let least_steps =
            Vec::from_iter(bias.iter().map(|bias| (bias.abs() / of_input.step / 2e7).max(1e-12)));
        let weights =
            rounding::round(product, &rows, patches, &input.variances(product), &least_steps);
        let mean = average(&patches.means);
        let bias = difference(
            &exact_outputs(product, &rows, &bias, &mean),
            &weights.outputs(product, &mean),
        );
        let is_dynamic = !product.is_convolution
            && network.call.batch == 1
            && gains_from_dynamic_levels(input, of_input);
        (name.clone(), Int8Layer { weights, bias, is_dynamic })
    };
    let layers = layers.par_iter().map(round).collect();
    Parameters { levels, layers }
}
