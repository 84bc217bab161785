//! The `bench` command, as a function. The binary calls it, and so does the Python package, which
//! therefore holds the code only once.

mod commands;
mod console;

use std::ffi::OsString;
use std::io::Write;

use chorus::{ErrorKind, Program};
use clap::Parser;

use self::commands::{Command, Outcome};
use self::console::Console;

/// Chorus: benchmarks for audio classifiers and their ensembles.
#[derive(Parser)]
#[command(name = "bench", version, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    /// The number of threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,

    /// Show no progress and no notes; results, warnings and errors remain
    #[arg(long, short, global = true)]
    quiet: bool,
}

const AFTER_HELP: &str = "Start with: bench init demo && bench run demo/suites/noise.toml

Exit status: 0 done; 1 a gate or a check failed; 2 bad input or usage; 3 another failure.";

/// Carries out a command line, whose first word is the program's name, and returns the exit status.
/// `program` starts this same command again; without it, timing and `bench submit` are refused.
pub fn run(words: impl IntoIterator<Item = OsString>, program: Option<Program>) -> u8 {
    let status = match Arguments::try_parse_from(words) {
        Ok(arguments) => execute(arguments, program),
        Err(usage) => {
            _ = usage.print();
            if usage.use_stderr() { 2 } else { 0 }
        }
    };
    // Only a Rust `main` does this by itself.
    _ = std::io::stdout().flush();
    status
}

fn execute(arguments: Arguments, program: Option<Program>) -> u8 {
    match arguments.command.execute(&Console::new(arguments.quiet, arguments.threads, program)) {
        Ok(Outcome::Done) => 0,
        Ok(Outcome::Failed) => 1,
        Err(error) if error.kind() == ErrorKind::ClosedPipe => 0,
        Err(error) => {
            eprintln!("error: {error}");
            if error.kind() == ErrorKind::Input { 2 } else { 3 }
        }
    }
}
