//! Models in fewer bits: int8, calibrated through the model's own front end, and f16.

mod calibration;
mod export;
mod folder;
mod size;

use std::sync::Arc;

use chorus_core::{Activation, Error, HashedFile, Matrix, Result};
use chorus_graph::Graph;
pub use chorus_graph::Processor;
use chorus_model::Model;
use chorus_quantise::Job;
pub use chorus_quantise::{Layer, Selection, Treatment};

pub use self::calibration::Calibration;
pub use self::export::{Comparison, Export, Exported, Form};
pub use self::folder::ModelFiles;
pub use self::size::{ModelSize, size};
use crate::Env;
use crate::engines::{Choice, LoadedModel, Request, Runtime};

/// More take longer, and hardly lower the error.
const CALIBRATION_WINDOWS: usize = 48;

/// A model with some of its layers in int8.
pub struct Quantised {
    /// `None` if no layer was worth quantising.
    pub files: Option<ModelFiles>,
    /// In the network's order.
    pub layers: Vec<Layer>,
    /// The number that it was calibrated on.
    pub windows: usize,
}

/// Quantises `model` on some dozens of windows from `audio`, whose labels it does not need.
pub fn to_int8(
    model: &Arc<Model>,
    audio: &Calibration<'_>,
    selection: Selection,
    env: &Env,
) -> Result<Quantised> {
    env.install(|| {
        let graph = graph_of(model)?;
        let features = audio.features(model, CALIBRATION_WINDOWS, env)?;
        calibrate(&load(model, env)?, graph, &features, selection, env)
    })
}

/// The network of a model that is, or can become, an ONNX file.
pub fn graph_of(model: &Model) -> Result<Graph> {
    let graph = HashedFile::while_all_unchanged(&model.network_files, || model.graph())??;
    graph.ok_or_else(|| {
        Error::input("Chorus does not convert TFLite files to ONNX")
            .in_file(&model.path)
            .help("run the file as it is, or convert it with `python -m tf2onnx.convert --tflite`")
    })
}

/// Calibration loads hundreds of small networks, so it takes the first engine, whichever the user chose.
fn load(model: &Arc<Model>, env: &Env) -> Result<LoadedModel> {
    Request { choice: Choice::Auto, runtime: Runtime::default() }.load(model, env)
}

fn calibrate(
    loaded: &LoadedModel,
    graph: Graph,
    features: &[Vec<f32>],
    selection: Selection,
    env: &Env,
) -> Result<Quantised> {
    let model = &loaded.model;
    let job = Job {
        options: &loaded.runtime.options_for(model),
        windows: features,
        backend: loaded.backend,
        logits: &|outputs| telling_logits(loaded, Matrix::new(loaded.width(), outputs.to_vec())),
        proceed: &|| env.check_cancelled(),
        selection,
    };
    let doing = format!("quantising {}", model.name);
    let network = env.while_waiting(&doing, || chorus_quantise::to_int8(graph, &job));
    let network = network.map_err(|error| error.in_file(&model.path))?;
    let made = format!("in int8, calibrated on {} windows", features.len());
    let files = network.graph.map(|graph| ModelFiles::of(model, &graph, &made)).transpose()?;
    Ok(Quantised { files, layers: network.layers, windows: features.len() })
}

/// Raw outputs as logits, without the common level that a softmax ignores.
fn telling_logits(loaded: &LoadedModel, outputs: Matrix) -> Result<Vec<f32>> {
    let mut logits = loaded.logits(outputs)?.0;
    if loaded.model.activation == Activation::Softmax {
        for row in logits.rows_mut() {
            let mean = row.iter().sum::<f32>() / row.len() as f32;
            row.iter_mut().for_each(|logit| *logit -= mean);
        }
    }
    Ok(logits.values().to_vec())
}
