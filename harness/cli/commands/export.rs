//! `bench export`

use std::path::PathBuf;

use chorus::models::{self, Model};
use chorus::{Result, Windows};
use chorus_core::files::display_path;
use chorus_core::list_some;

use super::Outcome;
use crate::cli::console::show;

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
    let model = Model::read(&model, Windows::AsCard, offline)?;
    let path = out.unwrap_or_else(|| format!("{}.onnx", model.name).into());
    let graph = models::export(&model, &path)?;
    show(format_args!(
        "Wrote {}: {} to {}, opset {}.",
        display_path(&path),
        list_some(&graph.inputs, 5),
        list_some(&graph.outputs, 5),
        graph.opset
    ));
    Ok(Outcome::Done)
}
