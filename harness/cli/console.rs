//! Results go to standard output; progress, notices and warnings to standard error.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use chorus_infer::{Env, EnvBuilder, Observer};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::backends::{BACKENDS, TRAINER};

/// Set by `--quiet`.
pub static IS_QUIET: AtomicBool = AtomicBool::new(false);

fn is_quiet() -> bool {
    IS_QUIET.load(Ordering::Relaxed)
}

/// Says what is being done, unless the user asked for quiet.
pub fn note(line: impl Display) {
    if !is_quiet() {
        eprintln!("note: {line}");
    }
}

/// Prints a result. A reader that has gone, as after `| head`, is not an error.
pub fn show(text: impl Display) {
    _ = writeln!(std::io::stdout(), "{}", text.to_string().trim_end());
}

pub fn warn_of(warnings: &[String]) {
    warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
}

/// Draws a progress bar when standard error is a terminal, and gives each notice once.
pub struct Console {
    bar: ProgressBar,
    noticed: Mutex<HashSet<String>>,
}

impl Console {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{msg} {bar:40} {percent:>3}%  {eta} left");
        Self {
            bar: ProgressBar::hidden().with_style(style.expect("the template is valid")),
            noticed: Mutex::default(),
        }
    }

    /// The defaults, for a command to override with its flags.
    pub fn env() -> EnvBuilder {
        let env = Env::builder(BACKENDS).trainer(TRAINER).observer(Arc::new(Self::new()));
        match std::env::current_exe() {
            Ok(program) => env.timing_worker(program, vec!["timing-worker".into()]),
            Err(_) => env,
        }
    }
}

impl Observer for Console {
    fn notice(&self, line: &str) {
        if self.noticed.lock().is_ok_and(|mut noticed| noticed.insert(line.to_owned())) {
            self.bar.suspend(|| note(line));
        }
    }

    fn begin(&self, stage: &str, total: u64) {
        self.bar.reset();
        self.bar.set_length(total);
        self.bar.set_message(stage.to_owned());
        if !is_quiet() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }

    fn advance(&self, steps: u64) {
        self.bar.inc(steps);
    }

    fn end(&self) {
        self.bar.finish_and_clear();
    }
}
