//! `bench init`

use std::path::{Path, PathBuf};

use chorus::probe::TO_DO;
use chorus::{Result, datasets, models, project};
use chorus_core::files::display_path;
use chorus_core::list_some;

use super::Outcome;
use crate::cli::console::{Console, show, warn_of};

/// Start a project, or draft a model card or a dataset file
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true), after_help = "Examples:
  bench init demo
  bench init --model exports/owl.onnx
  bench init --model hf:owner/repo/onnx/model.onnx --out owl/model.toml
  bench init --dataset recordings/")]
pub struct Arguments {
    /// A folder for a starter project, with suites that run as they are
    #[arg(value_name = "DIR", group = "source", conflicts_with = "out")]
    project: Option<PathBuf>,

    /// Draft a card from an ONNX or TFLite file, a checkpoint, or a Hugging Face folder or `hf:` name
    #[arg(long, value_name = "FILE", group = "source")]
    model: Option<PathBuf>,

    /// Draft a dataset file from a folder of recordings, or from one table in it
    #[arg(long, value_name = "DIR", group = "source")]
    dataset: Option<PathBuf>,

    /// Where to write the draft; an existing file is never replaced
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn execute(
    Arguments { project, model, dataset, out }: Arguments,
    console: &Console,
) -> Result<Outcome> {
    if let Some(weights) = model {
        draft_card(&weights, out)?;
    } else if let Some(source) = dataset {
        draft_dataset(&source, out, console)?;
    } else if let Some(folder) = project {
        let files = project::write_starter(&folder)?;
        let suite = folder.join("suites/noise.toml");
        show(format_args!("Wrote {files} files. Next: bench run {}", suite.display()));
    }
    Ok(Outcome::Done)
}

fn draft_card(weights: &Path, out: Option<PathBuf>) -> Result<()> {
    let models::Drafted { card, labels, unsettled } = models::draft_card(weights, out)?;
    let labels = labels.map(|path| format!(" and {}", display_path(&path))).unwrap_or_default();
    let wrote = format!("Wrote {}{labels}.", display_path(&card));
    if unsettled == 0 {
        show(format_args!("{wrote} The card is complete: try it with `bench check`."));
    } else {
        show(format_args!(
            "{wrote} The weights do not show every setting (lines marked {TO_DO}: {unsettled})."
        ));
        show("Fill those in from your training code, then try the card with `bench check`.");
    }
    Ok(())
}

fn draft_dataset(source: &Path, out: Option<PathBuf>, console: &Console) -> Result<()> {
    let (path, unused) = datasets::draft(source, out)?;
    if let Some(remark) = unused {
        show(remark);
    }
    let name = display_path(&path);
    let dataset = datasets::load(&path, &console.env().build()?).map_err(|error| {
        error.context(format!("the draft {name} was written, but you need to correct it"))
    })?;
    warn_of(&dataset.warnings);
    let splits = dataset.splits();
    show(format_args!(
        "Wrote {name} (clips: {}; classes: {}; splits: {}).",
        dataset.clips.len(),
        dataset.classes.len(),
        if splits.is_empty() { "none".to_owned() } else { list_some(splits, 10) }
    ));
    show("Read it through, then audit it with `bench check`.");
    Ok(())
}
