//! `bench data`

use chorus::Result;
use chorus::datasets::{self, PUBLIC, Progress};
use chorus_core::files::display_path;
use indicatif::{ProgressBar, ProgressStyle};

use super::Outcome;
use crate::cli::console::{Console, show, warn_of};

/// List and download public datasets
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench data list
  bench data fetch insectset32

Datasets go under BENCH_DATA (default: data/).")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the datasets that can be fetched by name
    List,
    /// Download, check and unpack a dataset; run it again to resume after an interruption
    Fetch {
        /// A name from `bench data list`, or a dataset file with [[download]] tables
        dataset: String,
    },
}

pub fn execute(arguments: Arguments, console: &Console) -> Result<Outcome> {
    match arguments.action {
        Action::List => list(),
        Action::Fetch { dataset } => download(&dataset, console)?,
    }
    Ok(Outcome::Done)
}

fn list() {
    for public in PUBLIC {
        let state = if public.is_present() { "present" } else { "absent" };
        show(format_args!("{:<12} {state:<8} {}", public.name, public.description()));
    }
}

fn download(name_or_file: &str, console: &Console) -> Result<()> {
    let style = ProgressStyle::with_template("{msg} {bar:40} {bytes} of {total_bytes}  {eta} left");
    let bar = if console.is_quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
    bar.set_style(style.expect("the template is valid"));
    let mut draw = |Progress { name, bytes, total }: Progress<'_>| {
        bar.set_message(name.to_owned());
        bar.set_length(total.unwrap_or(bytes));
        bar.set_position(bytes);
    };
    let outcome = datasets::fetch(name_or_file, &mut draw, &console.env().build()?);
    bar.finish_and_clear();
    let (fetched, dataset) = outcome?;
    warn_of(&dataset.warnings);
    show(format_args!(
        "{} {} the dataset {} (clips: {}).",
        display_path(&fetched.folder),
        if fetched.was_present { "already holds" } else { "now holds" },
        display_path(&dataset.path),
        dataset.clips.len()
    ));
    dataset.credit.iter().for_each(show);
    Ok(())
}
