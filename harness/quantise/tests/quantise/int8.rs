use chorus_graph::{Graph, Int8Weights, Node, Tensor};
use chorus_quantise::{Int8Network, NetworkSize, Selection, Treatment, measure};

use crate::support::{Builder, error_of, logits, options, quantise, residual, windows};

fn quantised(graph: &Graph, selection: Selection) -> Int8Network {
    quantise(graph, &windows(1, 32), selection).unwrap()
}

fn wholly_in_int8(graph: &Graph) -> Graph {
    quantised(graph, Selection::Every).graph.unwrap()
}

#[test]
fn a_residual_network_shrinks_to_a_third_with_a_small_error_at_any_batch_size() {
    let exact = residual(1.0);
    let int8 = wholly_in_int8(&exact);
    assert!(int8.to_bytes().len() * 3 < exact.to_bytes().len());
    assert_eq!(int8.int8_weights(), Int8Weights::SevenBits);
    let error = error_of(&int8, &exact);
    assert!(error > 0.0 && error < 0.02, "{error}");
    assert_eq!(logits(&int8, 4), logits(&int8, 1));
}

/// With one step for all channels, the narrowest third would get less than one level.
#[test]
fn channels_of_very_different_sizes_are_evened_out() {
    let exact = residual(30.0);
    let error = error_of(&wholly_in_int8(&exact), &exact);
    assert!(error < 0.03, "{error}");
}

#[test]
fn the_number_of_threads_changes_no_byte() {
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| quantised(&residual(4.0), Selection::default()).graph.unwrap().to_bytes())
    };
    assert!(on(1) == on(3));
}

#[test]
fn a_layer_that_drowns_its_signal_stays_in_f32() {
    let mut net = Builder::new();
    let mut value = net.convolution("x", [1, 64], |_, _| 1.0);
    let mut drowned = String::new();
    for place in 0..6 {
        value = net.plain("Relu", &[&value]);
        if place < 5 {
            value = net.convolution(&value, [64, 64], |_, _| 1.0);
            continue;
        }
        // A loud pattern goes through the layer with the signal, and is taken out after it.
        let pattern = net.random(&[1, 64, 16, 24], |_| 300.0);
        let weights = net.random(&[64, 64, 1, 1], |_| 0.3);
        let loud = net.plain("Add", &[&value, &pattern]);
        drowned = net.plain("Conv", &[&loud, &weights]);
        let echo = net.plain("Conv", &[&pattern, &weights]);
        value = net.plain("Sub", &[&drowned, &echo]);
        value = net.plain("Relu", &[&value]);
    }
    let exact = net.finish(&value, 64);

    let every = quantised(&exact, Selection::Every);
    let worst = every.layers.iter().max_by(|a, b| a.error.partial_cmp(&b.error).unwrap());
    assert_eq!(worst.unwrap().name, drowned);
    let Int8Network { graph, layers } = quantised(&exact, Selection::default());
    let kept = layers.iter().find(|layer| layer.name == drowned).unwrap();
    assert!(matches!(kept.treatment, Treatment::Float(_)));
    assert!(layers.iter().filter(|layer| layer.treatment == Treatment::Static).count() >= 4);
    assert!(error_of(&graph.unwrap(), &exact) * 10.0 < error_of(&every.graph.unwrap(), &exact));
}

#[test]
fn a_tight_limit_on_the_error_leaves_the_network_as_it_is() {
    let Int8Network { graph, layers } =
        quantised(&residual(1.0), Selection::Worthwhile { max_error: 1e-6 });
    assert!(graph.is_none());
    assert!(layers.iter().any(|layer| layer.treatment.to_string().contains("too much error")));
}

#[test]
fn depthwise_layers_are_not_worth_quantising() {
    let mut net = Builder::new();
    let mut value = net.convolution("x", [1, 32], |_, _| 1.0);
    for _ in 0..3 {
        let weights = net.random(&[32, 1, 3, 3], |_| 0.5);
        value = net.node("Conv", &[&value, &weights], |node| node.with("group", 32));
        value = net.plain("Relu", &[&value]);
    }
    let exact = net.finish(&value, 32);
    assert!(quantised(&exact, Selection::default()).graph.is_none());
    assert!(error_of(&wholly_in_int8(&exact), &exact) < 0.05);
}

/// As in ConvNeXt and in transformers, whose normalisations leave a few channels far larger than the rest.
#[test]
fn products_after_a_normalisation_are_smoothed() {
    let mut net = Builder::new();
    let stem = net.convolution("x", [1, 32], |_, _| 1.0);
    let last = net.node("Transpose", &[&stem], |node| node.with("perm", vec![0, 2, 3, 1]));
    let scale = net.random(&[32], |_| 1.0);
    let shift = net.random(&[32], |channel| if channel == 3 { 200.0 } else { 0.1 });
    let normalised = net.plain("LayerNormalization", &[&last, &scale, &shift]);
    let weights = net.random(&[32, 128], |place| if place / 128 == 3 { 0.005 } else { 0.4 });
    let wide = net.plain("MatMul", &[&normalised, &weights]);
    let wide = net.plain("Tanh", &[&wide]);
    let narrow = net.linear(&wide, [128, 32]);
    let first = net.node("Transpose", &[&narrow], |node| node.with("perm", vec![0, 3, 1, 2]));
    let exact = net.finish(&first, 32);
    let error = error_of(&wholly_in_int8(&exact), &exact);
    assert!(error < 0.03, "{error}");
}

#[test]
fn a_value_may_be_read_along_two_axes() {
    let mut net = Builder::new();
    let stem = net.convolution("x", [1, 8], |_, _| 1.0);
    let stem = net.plain("Relu", &[&stem]);
    let (across, along) = (net.convolution(&stem, [8, 8], |_, _| 1.0), net.linear(&stem, [24, 24]));
    let sum = net.plain("Add", &[&across, &along]);
    let exact = net.finish(&sum, 8);
    assert!(error_of(&wholly_in_int8(&exact), &exact) < 0.03);
}

#[test]
fn an_old_opset_is_raised_with_its_meaning_kept() {
    let mut net = Builder::new();
    net.graph.opset = 11;
    let stem = net.convolution("x", [1, 8], |_, _| 1.0);
    let taller = net.node("Unsqueeze", &[&stem], |node| node.with("axes", vec![1]));
    let same = net.node("Squeeze", &[&taller], |node| node.with("axes", vec![1]));
    // Before opset 13 it covers all the axes from 1 on.
    let shares = net.plain("Softmax", &[&same]);
    let exact = net.finish(&shares, 8);
    let mut widened = exact.clone();
    let head = widened.nodes.iter().find(|node| node.is("MatMul")).unwrap().inputs[1].clone();
    let weights = widened.constants[&head].to_f32().unwrap().iter().map(|one| one * 1e3).collect();
    widened.constants.insert(head, Tensor::f32([8, 10], weights));
    let int8 = wholly_in_int8(&widened);
    assert_eq!(int8.opset, 13);
    assert!(error_of(&int8, &widened) < 0.05);

    let refusal = quantise(&Graph { opset: 9, ..exact }, &windows(1, 8), Selection::Every);
    assert!(refusal.err().unwrap().message().contains("opset 9"));
}

#[test]
fn calibration_that_shows_nothing_is_refused() {
    let exact = residual(1.0);
    let refusal = |graph: &Graph, windows: &[Vec<f32>]| {
        quantise(graph, windows, Selection::Every).err().unwrap().message().to_owned()
    };
    assert!(refusal(&exact, &windows(1, 7)).contains("too few"));
    assert!(refusal(&exact, &vec![windows(1, 1).remove(0); 8]).contains("the same scores"));
    let mut damaged = windows(1, 8);
    damaged[5][0] = f32::INFINITY;
    assert!(refusal(&exact, &damaged).contains("not finite"));
    assert!(refusal(&wholly_in_int8(&exact), &windows(1, 8)).contains("already"));
}

#[test]
fn sizes_follow_the_formula_before_and_after_quantising() {
    let mut net = Builder::new();
    let stem = net.convolution("x", [1, 8], |_, _| 1.0);
    let (weights, bias) = (net.random(&[6, 4, 3, 3], |_| 0.2), net.random(&[6], |_| 0.1));
    let grouped = |node: Node| node.with("group", 2).with("strides", vec![2, 2]);
    let last = net.node("Conv", &[&stem, &weights, &bias], grouped);
    let exact = net.finish(&last, 6);
    let multiply_adds = Some(16 * 24 * 8 * 9 + 7 * 11 * 6 * 4 * 9 + 6 * 10);
    let parameters = 8 * 9 + (6 * 4 * 9 + 6) + (6 * 10 + 10);
    assert_eq!(measure(&exact, &options()).unwrap(), NetworkSize { parameters, multiply_adds });
    // The first layer has gained a bias, to correct its rounding.
    let int8 = measure(&wholly_in_int8(&exact), &options()).unwrap();
    assert_eq!(int8.multiply_adds, multiply_adds);
    assert!((parameters + 8..parameters + 32).contains(&int8.parameters));
}
