//! `bench runtime`: the engines' native libraries.

use chorus::backend::{Backend, Format};
use chorus::runtime::{self, Wheel, wheel_of};
use chorus::{BACKENDS, Result};
use chorus_core::collect_all;
use chorus_core::files::display_path;
use clap::Subcommand;
use clap::builder::PossibleValuesParser;
use comfy_table::{Table, presets};

use super::Outcome;
use crate::cli::console::{Console, show};

/// List the inference engines, or install their libraries
#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Show each backend, its version and where its library is
    List,
    /// Install libraries into the cache with pip, unless they are present already
    Install {
        #[arg(required = true, value_name = "NAME")]
        #[arg(value_parser = PossibleValuesParser::new(BACKENDS.iter().map(|backend| backend.name())))]
        names: Vec<String>,
    },
}

pub fn execute(arguments: Arguments, console: &Console) -> Result<Outcome> {
    match arguments.action.unwrap_or(Action::List) {
        Action::List => list(),
        Action::Install { names } => {
            _ = collect_all(names.iter().map(|name| install(name, console)))?
        }
    }
    Ok(Outcome::Done)
}

fn list() {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["backend", "reads", "version", "library"]);
    table.add_rows(BACKENDS.iter().map(|&backend| row(backend)));
    show(table.trim_fmt());
}

fn row(backend: &dyn Backend) -> [String; 4] {
    let formats = [(Format::Onnx, "ONNX"), (Format::Tflite, "TFLite"), (Format::Python, "Python")];
    let reads: Vec<&str> = formats
        .iter()
        .filter(|(format, _)| backend.reads(*format))
        .map(|&(_, name)| name)
        .collect();
    let library = match wheel_of(backend.name()).map(Wheel::find) {
        None if backend.reads(Format::Python) => runtime::python()
            .map_or_else(|| "no Python was found".to_owned(), |python| display_path(&python)),
        None => "built in".to_owned(),
        Some(Ok(library)) => format!("{} ({})", display_path(&library.path), library.source),
        Some(Err(error)) => format!("{}; {}", error.message(), error.remedy().unwrap_or_default()),
    };
    [
        backend.name().to_owned(),
        reads.join(", "),
        backend.version().unwrap_or_else(|_| "-".to_owned()),
        library,
    ]
}

fn install(name: &str, console: &Console) -> Result<()> {
    let Some(wheel) = wheel_of(name) else {
        show(format!("{name} has no library to install"));
        return Ok(());
    };
    let library = runtime::install(wheel, console)?;
    show(format!("{} {} is at {}", wheel.engine, library.version, display_path(&library.path)));
    Ok(())
}
