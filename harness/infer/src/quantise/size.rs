//! How large a model is.

use chorus_core::Result;
use chorus_core::backend::Format;
use chorus_model::{Model, Origin};

use super::graph_of;
use crate::engines::Runtime;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ModelSize {
    /// Of its network with all its weights; 0 for Python code.
    pub file_bytes: u64,
    /// Known for ONNX only. Batch normalisation counts as part of its convolution.
    pub parameters: Option<u64>,
    /// For one window. Known for ONNX only, and if the shapes of all its products are.
    pub multiply_adds: Option<u64>,
}

pub fn size(model: &Model) -> Result<ModelSize> {
    let on_disk = |path: &std::path::Path| path.metadata().map_or(0, |file| file.len());
    let file_bytes = match (&model.origin, &model.network.built) {
        (Origin::Birdnet(path) | Origin::Tflite(path), _) => on_disk(path),
        (Origin::Checkpoint(..) | Origin::Random(..), Some(bytes)) => bytes.len() as u64,
        (Origin::Onnx(path), _) => {
            let external = chorus_graph::inspect(path)?.external_files;
            on_disk(path) + external.iter().map(|file| on_disk(file)).sum::<u64>()
        }
        _ => 0,
    };
    let mut counted = None;
    if model.network.format == Format::Onnx {
        // Engines run some networks whose shapes Chorus cannot work out.
        let options = Runtime::default().options_for(model);
        counted = chorus_quantise::measure(&graph_of(model)?, &options).ok();
    }
    Ok(ModelSize {
        file_bytes,
        parameters: counted.map(|size| size.parameters),
        multiply_adds: counted.and_then(|size| size.multiply_adds),
    })
}
