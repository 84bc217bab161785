//! `bench report`

use std::path::PathBuf;

use chorus::{Result, runs};

use super::Outcome;
use super::publish::print_run;
use crate::cli::console::Console;

/// Draw a saved run's report and plots again
#[derive(clap::Args)]
#[command(after_help = "Example: bench report runs/noise")]
pub struct Arguments {
    /// The run folder
    run: PathBuf,

    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(Arguments { run: folder, json }: Arguments, console: &Console) -> Result<Outcome> {
    let run = runs::redraw(&folder, &console.env().build()?)?;
    print_run(&run, Some(&folder), json);
    Ok(Outcome::Done)
}
