//! `bench export`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytesize::ByteSize;
use chorus::models::{self, Model};
use chorus::quantise::{Comparison, Export, Exported, Form, Selection, Treatment};
use chorus::{Error, Result, Windows};
use chorus_core::files::display_path;
use chorus_core::list_some;

use super::Outcome;
use crate::cli::console::{Console, show, warn_of};

/// Write a model's network as one ONNX file, or the model in f16 or int8
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench export models/cards/efficientnet_b0 --out efficientnet.onnx
  bench export models/owl --precision int8 --audio recordings/ --out models/owl-int8")]
pub struct Arguments {
    /// A model's folder or card
    model: PathBuf,

    /// A new .onnx file or, for f16 and int8, a new model folder [default: NAME.onnx, NAME-f16 or NAME-int8]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,

    /// f16 halves the file; int8 quarters it, and runs faster
    #[arg(long, value_enum, default_value_t = Precision::F32)]
    precision: Precision,

    /// Recordings, and folders of them, to calibrate int8 on and to compare the answers on
    #[arg(long, value_name = "PATH", num_args = 1..)]
    audio: Vec<PathBuf>,

    /// The error that int8 may add to the logits, as a share of their spread [default: 0.1]
    #[arg(long, value_name = "SHARE", conflicts_with = "all_layers")]
    max_error: Option<f64>,

    /// Put every layer in int8, for the smallest file, whatever its error and its speed
    #[arg(long)]
    all_layers: bool,

    /// Listen to this channel, counted from 1 [default: the mean of all]
    #[arg(long, value_name = "N", requires = "audio", value_parser = clap::value_parser!(u16).range(1..))]
    channel: Option<u16>,

    /// Leave out, with a warning, files that cannot be read
    #[arg(long, requires = "audio")]
    skip_unreadable: bool,

    /// Download nothing
    #[arg(long)]
    offline: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Precision {
    F32,
    F16,
    Int8,
}

impl Arguments {
    /// `None` for the network as it is.
    fn form(&self) -> Result<Option<Form>> {
        if self.precision != Precision::Int8 && (self.all_layers || self.max_error.is_some()) {
            return Err(Error::input("--all-layers and --max-error are for int8")
                .help("add --precision int8"));
        }
        match (self.precision, self.max_error) {
            (Precision::F32, _) if self.audio.is_empty() => Ok(None),
            (Precision::F32, _) => Err(Error::input("an export in f32 has no use for --audio")
                .help("add --precision int8 or --precision f16")),
            (Precision::F16, _) => Ok(Some(Form::Float16)),
            (_, None) if self.all_layers => Ok(Some(Form::Int8(Selection::Every))),
            (_, None) => Ok(Some(Form::Int8(Selection::default()))),
            (_, Some(max_error)) if max_error > 0.0 && max_error <= 1.0 => {
                Ok(Some(Form::Int8(Selection::Worthwhile { max_error })))
            }
            (_, Some(other)) => Err(Error::input(format!("--max-error cannot be {other}"))
                .help("give a share above 0 and at most 1, such as 0.05")),
        }
    }
}

pub fn execute(arguments: Arguments, console: &Console) -> Result<Outcome> {
    let form = arguments.form()?;
    let model = Model::read(&arguments.model, Windows::AsCard, arguments.offline)?;
    let ending = match arguments.precision {
        Precision::F32 => ".onnx",
        Precision::F16 => "-f16",
        Precision::Int8 => "-int8",
    };
    let out = arguments.out.unwrap_or_else(|| format!("{}{ending}", model.name).into());
    let Some(form) = form else {
        let graph = models::export(&model, &out)?;
        show(format_args!(
            "Wrote {}: {} to {}, opset {}.",
            display_path(&out),
            list_some(&graph.inputs, 5),
            list_some(&graph.outputs, 5),
            graph.opset
        ));
        return Ok(Outcome::Done);
    };
    let export = Export {
        form,
        audio: arguments.audio,
        channel: arguments.channel.map(|channel| usize::from(channel) - 1),
        skip_unreadable: arguments.skip_unreadable,
        out,
    };
    let env = console.env().offline(arguments.offline).build()?;
    let exported = export.run(&Arc::new(model), &env)?;
    warn_of(&exported.warnings);
    describe(&exported, &export.out);
    Ok(Outcome::Done)
}

fn describe(exported: &Exported, out: &Path) {
    let Exported { original, layers, calibration_windows, .. } = exported;
    let [before, after] = [original.file_bytes, exported.file_bytes].map(ByteSize);
    let (before, after) = (before.display().si(), after.display().si());
    show(format_args!("Wrote {}: {after}, from {before}.", display_path(out)));
    if !layers.is_empty() {
        let in_int8 = layers.iter().filter(|layer| !matches!(layer.treatment, Treatment::Float(_)));
        let all: u64 = layers.iter().map(|layer| layer.multiply_adds).sum();
        let own: u64 = in_int8.clone().map(|layer| layer.multiply_adds).sum();
        show(format_args!(
            "{} of its {} layers, with {:.0}% of the multiply-adds, are in int8, calibrated on {calibration_windows} windows.",
            in_int8.count(),
            layers.len(),
            100.0 * own as f64 / all.max(1) as f64
        ));
    }
    let Some(Comparison { changes, error }) = exported.comparison else {
        return show(
            "Its answers were not compared with the original's; more --audio allows that.",
        );
    };
    let held_out = if *calibration_windows > 0 { " on other windows" } else { "" };
    let moved = match error.is_nan() {
        true => String::new(),
        false => format!(", and the logits move by {:.1}% of their spread", 100.0 * error),
    };
    show(format_args!("{} of {} answers{held_out} change{moved}.", changes.changed, changes.rows));
}
