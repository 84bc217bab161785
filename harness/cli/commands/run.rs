//! `bench run`

use std::path::PathBuf;

use chorus::cache::Cache;
use chorus::shard::Shard;
use chorus::{Plan, Result, runs};

use super::Outcome;
use super::publish::Publishing;
use crate::cli::console::{Console, show, warn_of};

/// Run a suite (a TOML file that says what to measure), print its results and write a report
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench run suites/noise.toml
  bench run suites/gate.toml --baseline runs/main --out runs/branch
  bench run suites/noise.toml --shard 2/8 --out shards/2")]
pub struct Arguments {
    /// The suite's TOML file
    suite: PathBuf,

    /// The run folder [default: runs/SUITE-DATE-TIME, in UTC]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Use this inference engine in place of the suite's: auto, fastest, or a name from `bench runtime list`
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,

    /// Neither read nor write the cache of models' outputs
    #[arg(long)]
    no_cache: bool,

    /// Install and download nothing
    #[arg(long)]
    offline: bool,

    #[command(flatten)]
    publishing: Publishing,

    /// Score only part I of N of the recordings; `bench merge` joins the parts
    #[arg(long, value_name = "I/N", conflicts_with_all = ["baseline", "json"])]
    shard: Option<Shard>,
}

pub fn execute(arguments: Arguments, console: &Console) -> Result<Outcome> {
    let env = console
        .env()
        .choose_backend(arguments.backend.as_deref())
        .cache(if arguments.no_cache { Cache::Off } else { Cache::Local })
        .offline(arguments.offline)
        .build()?;
    if let Some(shard) = arguments.shard {
        let folder = arguments.out.unwrap_or_else(|| runs::shard_folder(&arguments.suite, shard));
        let (recordings, info) = Plan::read(&arguments.suite, &env)?.run_shard(shard, &folder)?;
        warn_of(&info.warnings);
        show(format_args!(
            "Shard {shard}: {recordings} recordings are scored in {}",
            folder.display()
        ));
        return Ok(Outcome::Done);
    }
    let Arguments { suite, out, publishing, .. } = arguments;
    publishing
        .publish(out.as_deref(), &suite, &env, |options| Plan::read(&suite, &env)?.run(options))
}
