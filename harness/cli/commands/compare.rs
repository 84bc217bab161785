//! `bench compare`

use std::path::PathBuf;

use chorus::Result;
use chorus::runs::{self, RunFolder};

use super::Outcome;
use crate::cli::console::{Console, show, warn_of};

/// Show which figures changed between two runs, and the clips whose answers changed
#[derive(clap::Args)]
#[command(after_help = "Example: bench compare runs/main runs/branch --out runs/difference")]
pub struct Arguments {
    /// The earlier run's folder
    before: PathBuf,

    /// The later run's folder; differences are this minus the earlier
    after: PathBuf,

    /// Also write a report, and every difference and changed clip, to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// The runs are on two copies of a dataset, such as WAV and Ogg: pair clips by name, without the extension
    #[arg(long)]
    copies: bool,
}

pub fn execute(arguments: Arguments, console: &Console) -> Result<Outcome> {
    let Arguments { before, after, out, copies } = arguments;
    let folder = out.map(RunFolder::at).transpose()?;
    if let Some(folder) = &folder {
        folder.check_apart_from(&before)?;
        folder.check_apart_from(&after)?;
    }
    let env = console.env().build()?;
    let compare = if copies { runs::compare_copies } else { runs::compare };
    let comparison = compare(&before, &after, &env)?;
    warn_of(&comparison.info.warnings);
    show(runs::summary(&comparison));
    if let Some(folder) = folder {
        folder.write(&comparison, &env)?;
        show(format_args!("\nReport: {}", folder.path().join("report.html").display()));
    }
    Ok(Outcome::Done)
}
