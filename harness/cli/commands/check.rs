//! `bench check`, which tells the kinds of file apart, and checks suites and ensembles itself.

use std::path::{Path, PathBuf};

use chorus_core::{Error, FileKind, Result, TomlSource, list_some};
use chorus_infer::Env;
use chorus_model::{Catalogue, Folds, Windows};
use chorus_runner::{Plan, RunOptions};

use super::{Outcome, check_dataset, check_model};
use crate::console::{Console, show, warn_of};

/// Validate a suite, an ensemble or a recipe, audit a dataset, or try a model on each engine
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench check suites/noise.toml
  bench check configs/datasets/esc10.toml
  bench check models/my-cnn --audio call.wav")]
pub struct Arguments {
    /// A suite, dataset, ensemble or recipe file, or a model's folder or card
    file: PathBuf,

    /// Install and download nothing
    #[arg(long)]
    offline: bool,

    #[command(flatten, next_help_heading = "For a model")]
    model: check_model::Options,
}

pub fn execute(arguments: Arguments) -> Result<Outcome> {
    let path = &arguments.file;
    let env = Console::env().offline(arguments.offline).build()?;
    if path.is_dir()
        || path.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("toml"))
    {
        return check_model::execute(path, arguments.model, &env);
    }
    match FileKind::of(&TomlSource::read(path)?)? {
        Some(FileKind::Card) => check_model::execute(path, arguments.model, &env),
        Some(_) if arguments.model.names_a_file() => {
            let error = Error::input(
                "--audio and --reference are for one model, and this is no model card",
            );
            Err(error.in_file(path).help("check each model by itself"))
        }
        Some(FileKind::Recipe) => super::train::check(path, &env),
        Some(FileKind::Suite) => check_suite(path, &env),
        Some(FileKind::Dataset) => check_dataset::execute(path, &env),
        Some(FileKind::Ensemble | FileKind::Predictions) => {
            let system = Catalogue::new(Windows::AsCard, Folds::Averaged, env.is_offline())
                .system_at(path)?;
            show(format_args!(
                "{} is valid, and has {} classes.",
                system.name,
                system.classes.len()
            ));
            Ok(Outcome::Done)
        }
        None => {
            let help = "a suite has `dataset`, a dataset file `task`, a model card `weights`, and an ensemble `members`";
            Err(Error::input("this is none of Chorus's files").in_file(path).help(help))
        }
    }
}

fn check_suite(path: &Path, env: &Env) -> Result<Outcome> {
    let plan = Plan::read(path, env)?;
    let info = plan.check(&RunOptions { use_gates: false, ..RunOptions::default() })?;
    warn_of(&info.warnings);
    show(format_args!("{} is a valid suite.", path.display()));
    show(format_args!("  dataset     {}: {} clips", info.dataset.name, info.dataset.clips));
    show(format_args!(
        "  systems     {}",
        list_some(info.systems.iter().map(|system| &system.name), 12)
    ));
    for engine in &info.engines {
        show(format_args!("  engine      {} {}", engine.name, engine.version));
    }
    show(format_args!("  conditions  {}", plan.conditions.treatments().count()));
    Ok(Outcome::Done)
}
