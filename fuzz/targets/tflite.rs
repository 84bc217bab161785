//! TFLite files, with every question that is asked of them and every edit that is made.

#![no_main]

use std::sync::Arc;

use chorus_core::backend::{Format, Network};
use chorus_tflite::Tflite;

const MAX_EMBEDDING_WIDTH: usize = 4096;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let built = Some(Arc::new(bytes.to_vec()));
    let network = Network { format: Format::Tflite, path: "model.tflite".into(), built };
    let Ok(file) = Tflite::read(&network) else { return };
    let graph = file.graph();
    graph.signature();
    _ = graph.check_stateless();
    for tensor in &graph.tensors {
        _ = (tensor.floats(), tensor.integer(), tensor.holds_integers());
    }
    for output in 0..graph.outputs.len().min(3) {
        // The backends first check that there is an input.
        if !graph.inputs.is_empty() {
            _ = graph.encodings(output);
        }
        graph.sized_by_data(output);
        file.clone().with_one_output(output);
    }
    for first in 0..graph.operators.len().min(3) {
        file.clone().cut(first, &[4, 4, 2]);
    }
    if let Some(width) = file.embedding_width().filter(|width| *width <= MAX_EMBEDDING_WIDTH) {
        file.clone().with_classifier(&vec![0.5; 9 * width], &[0.0; 9]);
    }
});
