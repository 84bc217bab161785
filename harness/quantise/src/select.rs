//! Choosing the layers that compute in int8.

use std::collections::HashMap;

use crate::layout::{Layers, Planner};

/// The least expected speed-up that is worth any error. The estimate is rough, so this has a margin.
pub const LEAST_SPEEDUP: f64 = 1.25;
/// A layer stays in f32 if its share of the squared error is this many times the share of time that it saves.
const ERROR_FOR_TIME: f64 = 8.0;
/// An error below this, relative to the logits' spread, is not worth any time.
const NEGLIGIBLE_ERROR: f64 = 0.005;

/// Those of `layers` that save time, given the conversions that they need.
pub fn quick_layers(planner: &Planner<'_>, mut layers: Layers) -> Layers {
    let mut time = planner.time(&layers);
    loop {
        let before = layers.len();
        for layer in layers.clone() {
            layers.remove(&layer);
            match planner.time(&layers) {
                without if without <= time => time = without,
                _ => _ = layers.insert(layer),
            }
        }
        if layers.len() == before {
            return layers;
        }
    }
}

/// Takes out the layers that do most harm for the time that they save: all that are a bad bargain,
/// and more while the error is above `max_error`. Squared errors are taken to add up.
pub fn harmless_layers(
    planner: &Planner<'_>,
    mut layers: Layers,
    errors: &HashMap<String, f64>,
    max_error: f64,
) -> Layers {
    loop {
        let total: f64 = layers.iter().map(|layer| errors[layer].powi(2)).sum();
        let time = planner.time(&layers);
        let harm_for_time = |layer: &String| {
            let mut others = layers.clone();
            others.remove(layer);
            let lost = (planner.time(&others) / time - 1.0).max(1e-6);
            (errors[layer].powi(2) / total / lost, layer.clone())
        };
        let Some((ratio, worst)) =
            layers.iter().map(harm_for_time).max_by(|a, b| a.0.total_cmp(&b.0))
        else {
            return layers;
        };
        let is_bad_bargain = ratio > ERROR_FOR_TIME && total.sqrt() > NEGLIGIBLE_ERROR;
        if !is_bad_bargain && total.sqrt() <= max_error {
            return layers;
        }
        layers.remove(&worst);
    }
}
