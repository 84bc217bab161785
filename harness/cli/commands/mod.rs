//! One file for each command.

mod cache;
mod check;
mod check_alternatives;
mod check_dataset;
mod check_model;
mod compare;
mod completions;
mod data;
mod export;
mod init;
mod label;
mod merge;
mod predict;
mod publish;
mod report;
mod run;
mod runtime;
mod submit;
mod timing_worker;
mod train;

use chorus::Result;
use clap::Subcommand;

use crate::cli::console::Console;

#[derive(Subcommand)]
pub enum Command {
    Run(run::Arguments),
    Check(check::Arguments),
    Compare(compare::Arguments),
    Report(report::Arguments),
    Predict(predict::Arguments),
    Label(label::Arguments),
    Train(train::Arguments),
    Export(export::Arguments),
    Init(init::Arguments),
    Data(data::Arguments),
    Runtime(runtime::Arguments),
    Cache(cache::Arguments),
    Merge(merge::Arguments),
    Submit(submit::Arguments),
    Completions(completions::Arguments),
    #[command(hide = true)]
    TimingWorker(timing_worker::Arguments),
}

/// How a command that ran to its end came out.
pub enum Outcome {
    Done,
    /// A gate or a check did not hold.
    Failed,
}

impl Command {
    pub fn execute(self, console: &Console) -> Result<Outcome> {
        match self {
            Self::Run(arguments) => run::execute(arguments, console),
            Self::Check(arguments) => check::execute(arguments, console),
            Self::Report(arguments) => report::execute(arguments, console),
            Self::Compare(arguments) => compare::execute(arguments, console),
            Self::Predict(arguments) => predict::execute(arguments, console),
            Self::Train(arguments) => train::execute(arguments, console),
            Self::Label(arguments) => label::execute(arguments, console),
            Self::TimingWorker(arguments) => timing_worker::execute(arguments, console),
            Self::Init(arguments) => init::execute(arguments, console),
            Self::Export(arguments) => export::execute(arguments, console),
            Self::Cache(arguments) => cache::execute(arguments),
            Self::Merge(arguments) => merge::execute(arguments, console),
            Self::Submit(arguments) => submit::execute(arguments, console),
            Self::Completions(arguments) => completions::execute(arguments),
            Self::Data(arguments) => data::execute(arguments, console),
            Self::Runtime(arguments) => runtime::execute(arguments, console),
        }
    }
}
