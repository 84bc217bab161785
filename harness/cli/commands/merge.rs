//! `bench merge`

use std::path::{Path, PathBuf};

use chorus::{Result, shard};

use super::Outcome;
use super::publish::Publishing;
use crate::cli::console::Console;

/// Join the parts (shards) of a split run into one run folder
#[derive(clap::Args)]
#[command(after_help = "Example: bench merge shards/* --out runs/noise")]
pub struct Arguments {
    /// The folders that `bench run --shard` wrote
    #[arg(required = true, value_name = "SHARD")]
    shards: Vec<PathBuf>,

    /// The run folder [default: runs/merged-DATE-TIME, in UTC]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// The suite, if it is not where the shards found it
    #[arg(long, value_name = "FILE")]
    suite: Option<PathBuf>,

    /// Install and download nothing
    #[arg(long)]
    offline: bool,

    #[command(flatten)]
    publishing: Publishing,
}

pub fn execute(arguments: Arguments, console: &Console) -> Result<Outcome> {
    let env = console.env().offline(arguments.offline).build()?;
    arguments.publishing.publish(arguments.out.as_deref(), Path::new("merged"), &env, |options| {
        shard::merge(&arguments.shards, arguments.suite.as_deref(), &env, options)
    })
}
