//! `bench export`

use std::path::PathBuf;

use chorus_core::files::display_path;
use chorus_core::{Error, Result};
use chorus_model::Model;

use super::Outcome;
use super::new_file::write_new;
use crate::console::show;

/// Write a model's network as one ONNX file, with its weights inside
#[derive(clap::Args)]
#[command(after_help = "Example:
  bench export models/cards/efficientnet_b0 --out efficientnet.onnx")]
pub struct Arguments {
    /// A model's folder or card
    model: PathBuf,

    /// Where to write it; an existing file is never replaced [default: the model's name, with .onnx]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    /// Download nothing
    #[arg(long)]
    offline: bool,
}

pub fn execute(Arguments { model, out, offline }: Arguments) -> Result<Outcome> {
    let model = Model::read(&model, chorus_model::Windows::AsCard, offline)?;
    let graph = model.graph()?.ok_or_else(|| {
        let error = Error::input("Chorus does not convert TFLite files to ONNX");
        error
            .in_file(&model.path)
            .help("run the file as it is, or convert it with `python -m tf2onnx.convert --tflite`")
    })?;
    let path = out.unwrap_or_else(|| format!("{}.onnx", model.name).into());
    write_new(&path, &graph.to_bytes())?;
    let ports = |ports: &[chorus_graph::Port]| chorus_core::list_some(ports, 5);
    show(format_args!(
        "Wrote {}: {} to {}, opset {}.",
        display_path(&path),
        ports(&graph.inputs),
        ports(&graph.outputs),
        graph.opset
    ));
    Ok(Outcome::Done)
}
