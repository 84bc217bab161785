//! `bench submit`

use std::path::PathBuf;

use chorus::shard::MAX_SHARDS;
use chorus::slurm::{Submission, Submitted};
use chorus::{Error, Result};

use super::Outcome;
use crate::cli::console::{Console, show};

/// Run a suite on Slurm, as a job array of shards with a merge that follows it
#[derive(clap::Args)]
#[command(
    after_help = "Example: bench submit suites/noise.toml --shards 16 -- --partition=cpu --time=2:00:00 --cpus-per-task=8"
)]
pub struct Arguments {
    /// The suite's TOML file
    suite: PathBuf,

    /// The number of array tasks; Slurm allows 1,000 unless the site has changed that
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_SHARDS as i64))]
    shards: u32,

    /// Run at most this many tasks at a time
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    at_once: Option<u32>,

    /// The run folder; the shards and logs go beside it, in DIR-shards [default: runs/SUITE-DATE-TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Use this backend in place of the suite's
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,

    /// The earlier run that `max_drop` gates compare with
    #[arg(long, value_name = "RUN")]
    baseline: Option<PathBuf>,

    /// Skip the suite's gates
    #[arg(long, conflicts_with = "baseline")]
    no_gates: bool,

    /// Check the suite and print a shell script that would submit it
    #[arg(long)]
    dry_run: bool,

    /// Options for sbatch, given to both jobs
    #[arg(last = true, value_name = "SBATCH_OPTION")]
    site_options: Vec<String>,
}

pub fn execute(arguments: Arguments, console: &Console) -> Result<Outcome> {
    let env = console.env().choose_backend(arguments.backend.as_deref()).build()?;
    let submission = Submission {
        program: console
            .program
            .clone()
            .ok_or_else(|| Error::failure("cannot find this program"))?,
        suite: arguments.suite,
        shards: arguments.shards,
        at_once: arguments.at_once,
        out: arguments.out,
        baseline: arguments.baseline,
        use_gates: !arguments.no_gates,
        site_options: arguments.site_options,
    };
    if arguments.dry_run {
        show(submission.script(&env)?);
    } else {
        let Submitted { array, merge, logs, out } = submission.submit(&env)?;
        show(format_args!(
            "Submitted job {array} ({} shards) and job {merge} (the merge).\nLogs: {logs}\nReport, when done: {out}/report.html",
            submission.shards
        ));
    }
    Ok(Outcome::Done)
}
