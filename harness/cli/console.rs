//! Results go to standard output; progress, notices and warnings to standard error.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::{Arc, Mutex};

use chorus::{EnvBuilder, Observer, Program};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Prints a result. A reader that has gone, as after `| head`, is not an error.
pub fn show(text: impl Display) {
    _ = writeln!(std::io::stdout(), "{}", text.to_string().trim_end());
}

pub fn warn_of(warnings: &[String]) {
    warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
}

/// What the global flags ask for. It draws a progress bar when standard error is a terminal, and
/// gives each notice once.
#[derive(Clone)]
pub struct Console {
    pub is_quiet: bool,
    pub program: Option<Program>,
    threads: Option<u16>,
    bar: ProgressBar,
    noticed: Arc<Mutex<HashSet<String>>>,
}

impl Console {
    pub fn new(is_quiet: bool, threads: Option<u16>, program: Option<Program>) -> Self {
        let style = ProgressStyle::with_template("{msg} {bar:40} {percent:>3}%  {eta} left");
        let bar = ProgressBar::hidden().with_style(style.expect("the template is valid"));
        Self { is_quiet, program, threads, bar, noticed: Arc::default() }
    }

    /// The settings of the global flags, for a command to add its own to.
    pub fn env(&self) -> EnvBuilder {
        let mut env = chorus::env().observer(Arc::new(self.clone()));
        if let Some(threads) = self.threads {
            env = env.threads(threads.into());
        }
        match &self.program {
            Some(program) => program.as_timing_worker(env),
            None => env,
        }
    }
}

impl Observer for Console {
    fn notice(&self, line: &str) {
        if !self.is_quiet
            && self.noticed.lock().is_ok_and(|mut noticed| noticed.insert(line.to_owned()))
        {
            self.bar.suspend(|| eprintln!("note: {line}"));
        }
    }

    fn begin(&self, stage: &str, total: u64) {
        self.bar.reset();
        self.bar.set_length(total);
        self.bar.set_message(stage.to_owned());
        if !self.is_quiet {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
            // Shows the stage at once, since its first step may be a long one.
            self.bar.tick();
        }
    }

    fn advance(&self, steps: u64) {
        self.bar.inc(steps);
    }

    fn end(&self) {
        self.bar.finish_and_clear();
    }
}
