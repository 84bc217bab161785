//! `bench check`

use std::path::{Path, PathBuf};

use chorus::{Env, Error, FileKind, Plan, Result, RunOptions, models, project};
use chorus_core::list_some;

use super::{Outcome, check_dataset, check_model};
use crate::cli::console::{Console, show, warn_of};

/// Find mistakes in a suite, ensemble, recipe or dataset, or try a model on each engine
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench check suites/noise.toml
  bench check configs/datasets/esc10.toml
  bench check models/my-cnn --audio call.wav
  bench check models/my-cnn --audio call.wav --reference mine.safetensors
  bench check models/my-cnn --data configs/datasets/esc10.toml --split 1")]
pub struct Arguments {
    /// A suite, dataset, ensemble or recipe file, or a model's folder or card
    file: PathBuf,

    /// Install and download nothing
    #[arg(long)]
    offline: bool,

    /// For a dataset: list every class and every flaw, not the first few
    #[arg(long)]
    all: bool,

    #[command(flatten, next_help_heading = "For a model")]
    model: check_model::Options,
}

pub fn execute(arguments: Arguments, console: &Console) -> Result<Outcome> {
    let path = &arguments.file;
    let env = console.env().offline(arguments.offline).build()?;
    match project::kind_of(path)? {
        FileKind::Card => check_model::execute(path, arguments.model, &env),
        _ if arguments.model.names_a_file() => {
            let error = Error::input(
                "--audio, --reference and --data are for one model, and this is not a model card",
            );
            Err(error.in_file(path).help("check each model by itself"))
        }
        FileKind::Recipe => super::train::check(path, &env),
        FileKind::Suite => check_suite(path, &env),
        FileKind::Dataset => check_dataset::execute(path, arguments.all, &env),
        FileKind::Ensemble | FileKind::Predictions => {
            let system = models::read_system(path, &env)?;
            warn_of(&system.name_warnings());
            show(format_args!(
                "{} is valid, and has {} classes.",
                system.name,
                system.classes.len()
            ));
            Ok(Outcome::Done)
        }
    }
}

fn check_suite(path: &Path, env: &Env) -> Result<Outcome> {
    let plan = Plan::read(path, env)?;
    let info = plan.check(&RunOptions { use_gates: false, ..RunOptions::default() })?;
    warn_of(&info.warnings);
    show(format_args!("{} is a valid suite.", path.display()));
    if plan.suite.dataset.is_some() {
        show(format_args!("  dataset     {}: {} clips", info.dataset.name, info.dataset.clips));
    } else {
        show("  dataset     none: calls are timed on synthetic noise");
    }
    show(format_args!(
        "  systems     {}",
        list_some(info.systems.iter().map(|system| &system.name), 12)
    ));
    for engine in &info.engines {
        show(format_args!("  engine      {} {}", engine.name, engine.version));
    }
    show(format_args!("  conditions  {}", plan.conditions.treatments().count()));
    show("");
    info.inputs.iter().for_each(show);
    Ok(Outcome::Done)
}
