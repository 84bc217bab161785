//! What `bench run` and `bench merge` share: gates, the printed result and the run folder.

use std::path::{Path, PathBuf};

use chorus::record::ResultRow;
use chorus::runs::{self, Publication, gates_hold};
use chorus::{Env, Result, Run, RunOptions};

use super::Outcome;
use crate::cli::console::{show, warn_of};

#[derive(clap::Args)]
pub struct Publishing {
    /// The earlier run that `max_drop` gates compare with
    #[arg(long, value_name = "RUN")]
    pub baseline: Option<PathBuf>,

    /// Skip the suite's gates (its pass or fail conditions), as when making the first baseline
    #[arg(long, conflicts_with = "baseline")]
    pub no_gates: bool,

    /// Print the results as JSON
    #[arg(long)]
    pub json: bool,
}

impl Publishing {
    /// Has `work` make a run under these flags, then stores and prints it. Without `out`, the
    /// folder is named after `suite`.
    pub fn publish(
        &self,
        out: Option<&Path>,
        suite: &Path,
        env: &Env,
        work: impl FnOnce(&RunOptions<'_>) -> Result<Run>,
    ) -> Result<Outcome> {
        let publication =
            Publication { out, baseline: self.baseline.as_deref(), use_gates: !self.no_gates };
        let (run, folder) = publication.publish(suite, env, work)?;
        warn_of(&run.info.warnings);
        // The figures are printed even if the disk is too full to keep them.
        print_run(&run, folder.as_deref().ok(), self.json);
        folder.map(|_| if gates_hold(&run) { Outcome::Done } else { Outcome::Failed })
    }
}

pub fn print_run(run: &Run, folder: Option<&Path>, as_json: bool) {
    if !as_json {
        show(runs::summary(run));
        return folder.iter().for_each(|folder| {
            show(format_args!("\nReport: {}", folder.join("report.html").display()));
            let tuned = run.info.attachments.keys().map(|name| folder.join(name));
            tuned.for_each(|file| show(format_args!("Ensemble file: {}", file.display())));
        });
    }
    let result = |row: &ResultRow| {
        let (cell, figure) = (&row.cell, &row.figure);
        serde_json::json!({
            "system": cell.system, "backend": cell.backend, "condition": cell.condition, "snr_db": cell.snr_db,
            "batch": row.batch, "threads": row.threads, "metric": row.metric,
            "value": figure.value, "lo": figure.lo, "hi": figure.hi, "n": row.n,
        })
    };
    let json = serde_json::json!({
        "title": run.info.title,
        "folder": folder.map(|folder| folder.to_string_lossy()),
        "gates_hold": gates_hold(run),
        "results": run.tables.results.iter().map(result).collect::<Vec<_>>(),
        "wrong_label_orders": run.info.wrong_label_orders,
        "warnings": run.info.warnings,
    });
    show(format_args!("{json:#}"));
}
