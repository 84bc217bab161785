//! The hidden command that timing starts for each contestant.

use chorus_core::Result;

use super::Outcome;
use crate::console::Console;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn execute(_: Arguments) -> Result<Outcome> {
    chorus_runner::timing::serve(&Console::env().threads(1).build()?);
    Ok(Outcome::Done)
}
