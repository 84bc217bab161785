//! The `bench` command.

mod commands;
mod console;

use std::process::ExitCode;

use chorus::ErrorKind;
use clap::Parser;

use crate::commands::{Command, Outcome};
use crate::console::Console;

// Workers allocate and free buffers of megabytes, which the system allocator hands back to the kernel each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Chorus: benchmarks for audio classifiers and their ensembles.
#[derive(Parser)]
#[command(name = "bench", version, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// The threads to work on [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,

    /// Show no progress and no notes; results, warnings and errors remain
    #[arg(long, short, global = true)]
    quiet: bool,
}

const AFTER_HELP: &str = "Start with: bench init demo && bench run demo/suites/noise.toml

Exit status: 0 done; 1 a gate failed; 2 bad input or usage; 3 another failure.";

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    // SAFETY: no other thread has started.
    unsafe {
        #[cfg(feature = "ort")]
        chorus::disable_telemetry();
        #[cfg(feature = "candle")]
        chorus::configure_candle();
    }
    match arguments.command.execute(&Console::new(arguments.quiet, arguments.threads)) {
        Ok(Outcome::Done) => ExitCode::SUCCESS,
        Ok(Outcome::Failed) => ExitCode::from(1),
        Err(error) if error.kind() == ErrorKind::ClosedPipe => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(if error.kind() == ErrorKind::Input { 2 } else { 3 })
        }
    }
}
