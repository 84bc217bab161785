//! `bench completions`

use chorus::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::Outcome;
use crate::cli::console::show;

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example: bench completions bash > ~/.local/share/bash-completion/completions/bench"
)]
pub struct Arguments {
    shell: Shell,
}

pub fn execute(Arguments { shell }: Arguments) -> Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::cli::Arguments::command(), "bench", &mut script);
    show(String::from_utf8_lossy(&script));
    Ok(Outcome::Done)
}
