//! The hidden command that timing starts for each contestant.

use chorus::Result;

use super::Outcome;
use crate::cli::console::Console;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn execute(_: Arguments, console: &Console) -> Result<Outcome> {
    chorus::serve_timing(&console.env().threads(1).build()?);
    Ok(Outcome::Done)
}
