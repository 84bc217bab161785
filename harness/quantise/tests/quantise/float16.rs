use chorus_graph::Tensor;
use chorus_quantise::to_float16;

use crate::support::{Builder, error_of, residual};

#[test]
fn the_file_halves_and_the_logits_hardly_move() {
    let exact = residual(1.0);
    let short = to_float16(exact.clone());
    assert!(short.kept.is_empty());
    assert!(short.graph.to_bytes().len() * 100 < exact.to_bytes().len() * 52);
    let error = error_of(&short.graph, &exact);
    assert!(error > 0.0 && error < 2e-3, "{error}");
}

#[test]
fn weights_that_f16_cannot_hold_stay_in_f32() {
    let mut net = Builder::new();
    let stem = net.convolution("x", [1, 16], |_, _| 1.0);
    let huge = net.convolution(&stem, [16, 16], |_, _| 1e8);
    let tiny = net.convolution(&huge, [16, 16], |_, _| 1e-8);
    let one = net.constant(Tensor::f32([], vec![1.0]));
    let last = net.plain("Mul", &[&tiny, &one]);
    let exact = net.finish(&last, 16);
    let short = to_float16(exact.clone());
    assert_eq!(short.kept.len(), 2);
    assert!(error_of(&short.graph, &exact) < 1e-4);
}
