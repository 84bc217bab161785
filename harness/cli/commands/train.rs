//! `bench train`

use std::path::{Path, PathBuf};

use chorus::Env;
use chorus::recipe::{JobOutcome, Recipe, RecipeSummary, TrainOptions, TrainingRecord};
use chorus_core::files::display_path;
use chorus_core::{Error, Result, collect_all};

use super::Outcome;
use crate::cli::console::{Console, show, warn_of};

/// Train models from recipes; repeat the command to resume after an interruption
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench train configs/recipes/synth-small.toml --out runs/small
  bench train configs/recipes/rounds/*.toml")]
pub struct Arguments {
    /// The recipes' TOML files, which are trained in this order
    #[arg(required = true, value_name = "RECIPE")]
    recipes: Vec<PathBuf>,

    /// The folder to write; several seeds or folds each get a subfolder [default: the recipe's `out`, or models/RECIPE]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Train again, and replace any model in the folder
    #[arg(long)]
    overwrite: bool,

    /// Stop after this many epochs of the first unfinished model, and save a checkpoint to resume from
    #[arg(long, value_name = "EPOCHS", value_parser = clap::value_parser!(u32).range(1..))]
    pause_after: Option<u32>,

    /// Install and download nothing
    #[arg(long)]
    offline: bool,
}

fn read(path: &Path, env: &Env) -> Result<Recipe> {
    Recipe::read(path, env).inspect(|recipe| warn_of(recipe.warnings()))
}

pub fn execute(arguments: Arguments, console: &Console) -> Result<Outcome> {
    if arguments.out.is_some() && arguments.recipes.len() > 1 {
        return Err(Error::input("--out names one recipe's folder, but there are several recipes")
            .help("set `out` in each recipe, or train them one by one"));
    }
    let env = console.env().offline(arguments.offline).build()?;
    let options = TrainOptions {
        overwrite: arguments.overwrite,
        pause_after: arguments.pause_after.map(|epochs| epochs as usize),
        ..chorus::recipe::default_options()
    };
    for recipe in collect_all(arguments.recipes.iter().map(|path| read(path, &env)))? {
        if recipe.train(arguments.out.as_deref(), options, &env, show_outcome)?.is_break() {
            break;
        }
    }
    Ok(Outcome::Done)
}

fn show_outcome(folder: &Path, outcome: &JobOutcome) {
    let name = display_path(folder);
    match outcome {
        JobOutcome::Trained(record) => show(format_args!("Wrote {name}: {}.", describe(record))),
        JobOutcome::UpToDate(record) => {
            show(format_args!("{name} is up to date: {}.", describe(record)))
        }
        JobOutcome::Unverified => show(format_args!(
            "Left {name} as it is. Its training.json has neither hashes nor validation scores, so its weights cannot be checked; --overwrite trains it again."
        )),
        JobOutcome::Paused { epochs_done } => show(format_args!(
            "Paused {name} after epoch {epochs_done}; repeat the command to resume."
        )),
    }
}

fn describe(record: &TrainingRecord) -> String {
    let kept = match (record.kept_epoch, record.threshold) {
        (_, Some(threshold)) => format!("threshold {threshold:.5}"),
        (Some(epoch), None) => format!("epoch {epoch} of {}", record.epochs),
        (None, None) => "averaged weights".to_owned(),
    };
    let scores: Vec<String> =
        record.scores.iter().map(|(metric, score)| format!("{metric} {score:.3}")).collect();
    if scores.is_empty() { kept } else { format!("{kept}; on validation, {}", scores.join(", ")) }
}

/// `bench check` of a recipe.
pub fn check(path: &Path, env: &Env) -> Result<Outcome> {
    let RecipeSummary { input, folders } = read(path, env)?.check(env)?;
    let folders = folders.iter().map(|folder| display_path(folder));
    show(format_args!("{} is a valid recipe.", path.display()));
    show(format_args!("  input   {input}"));
    show(format_args!("  models  {}", chorus_core::list_some(folders, 12)));
    Ok(Outcome::Done)
}
