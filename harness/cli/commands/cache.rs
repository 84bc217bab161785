//! `bench cache`

use std::time::Duration;

use bytesize::ByteSize;
use chorus::Result;
use chorus::cache::{local_folder, upkeep};
use chorus_core::files::cache_folder;
use clap::Subcommand;

use super::Outcome;
use crate::cli::console::show;

/// Show or shrink the cache of models' outputs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench cache
  bench cache prune --keep 2GB --days 30

BENCH_CACHE moves the cache. After each run, the oldest outputs beyond BENCH_CACHE_LIMIT (default: 20GB) are removed.")]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Show where the cache is and what it holds
    Show,
    /// Remove the outputs that were used longest ago
    Prune {
        /// Keep at most this much [default: the cache's limit]
        #[arg(long, value_name = "SIZE")]
        keep: Option<String>,

        /// Also remove every output that has not been used for this many days
        #[arg(long, value_name = "N")]
        days: Option<u16>,
    },
    /// Remove all outputs, and what was unpacked or measured from datasets; engines and downloaded weights stay
    Clear,
}

pub fn execute(Arguments { action }: Arguments) -> Result<Outcome> {
    let removed = match action.unwrap_or(Action::Show) {
        Action::Show => return describe().map(|()| Outcome::Done),
        Action::Prune { keep, days } => upkeep::prune(
            &local_folder(),
            keep.as_deref().map_or_else(upkeep::limit, upkeep::parse_size)?,
            days.map(|days| Duration::from_hours(24 * u64::from(days))),
        )?,
        Action::Clear => upkeep::clear()?,
    };
    show(format_args!("Removed {} files, {}.", removed.files, size(removed.bytes)));
    Ok(Outcome::Done)
}

fn describe() -> Result<()> {
    show(cache_folder().display());
    for (part, usage) in upkeep::parts() {
        let limit = if part == local_folder() {
            format!(", limited to {}", size(upkeep::limit()?))
        } else {
            String::new()
        };
        show(format_args!(
            "  {:<10} {:>10} in {} files{limit}",
            part.file_name().unwrap_or_default().display(),
            size(usage.bytes),
            usage.files
        ));
    }
    Ok(())
}

fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}
