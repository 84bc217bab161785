//! What `bench run` and `bench merge` share: gates, the printed result and the run folder.

use std::fs;
use std::path::{Path, PathBuf};

use chorus_core::{Error, Result};
use chorus_record::Run;
use chorus_reports::Destination;
use chorus_runner::RunOptions;
use chorus_runner::gates::all_hold;

use super::Outcome;
use super::compare::refuse_to_replace;
use crate::console::{show, warn_of};

const RUNS: &str = "runs";

#[derive(clap::Args)]
pub struct Publishing {
    /// The earlier run that `max_drop` gates compare with
    #[arg(long, value_name = "RUN")]
    pub baseline: Option<PathBuf>,

    /// Skip the suite's gates, as for making the first baseline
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
        work: impl FnOnce(&RunOptions<'_>) -> Result<Run>,
    ) -> Result<Outcome> {
        if let Some(folder) = out {
            return self.publish_to(folder, work);
        }
        let folder = claim_folder(suite)?;
        // Only empty folders can be removed like this.
        self.publish_to(&folder, work)
            .inspect_err(|_| _ = fs::remove_dir(&folder).and_then(|()| fs::remove_dir(RUNS)))
    }

    fn publish_to(
        &self,
        folder: &Path,
        work: impl FnOnce(&RunOptions<'_>) -> Result<Run>,
    ) -> Result<Outcome> {
        let destination = Destination::check(folder)?;
        // A failing run that became its own baseline would pass when CI tried again.
        self.baseline.iter().try_for_each(|run| refuse_to_replace(run, &destination))?;
        let baseline = self.baseline.as_deref().map(chorus_reports::read).transpose()?;
        let run = work(&RunOptions {
            baseline: baseline.as_ref(),
            use_gates: !self.no_gates,
            out: folder,
        })?;
        warn_of(&run.info.warnings);
        // The figures are printed even if the disk is too full to keep them.
        let written = chorus_reports::write(&run, destination);
        print_run(&run, written.is_ok().then_some(folder), self.json);
        written.map(|()| if all_hold(&run) { Outcome::Done } else { Outcome::Failed })
    }
}

pub fn print_run(run: &Run, folder: Option<&Path>, as_json: bool) {
    if !as_json {
        show(chorus_reports::terminal(run));
        return folder.iter().for_each(|folder| {
            show(format_args!("\nReport: {}", folder.join("report.html").display()));
            let tuned = run.info.attachments.keys().map(|name| folder.join(name));
            tuned.for_each(|file| show(format_args!("Tuned ensemble: {}", file.display())));
        });
    }
    let result = |row: &chorus_record::ResultRow| {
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
        "gates_hold": all_hold(run),
        "results": run.tables.results.iter().map(result).collect::<Vec<_>>(),
        "warnings": run.info.warnings,
    });
    show(format_args!("{json:#}"));
}

/// `runs/SUITE-DATE-TIME`, and then the same with numbers.
pub fn new_folders(suite: &Path) -> impl Iterator<Item = PathBuf> {
    let stem = suite.file_stem().unwrap_or_default().to_string_lossy();
    let name = format!("{stem}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let ending = |number| if number == 1 { String::new() } else { format!("-{number}") };
    (1..).map(move |number| Path::new(RUNS).join(format!("{name}{}", ending(number))))
}

/// Creates the first new folder that is free, so that a run started in the same second takes the next.
pub fn claim_folder(suite: &Path) -> Result<PathBuf> {
    let claim =
        |folder: PathBuf| match fs::create_dir_all(RUNS).and_then(|()| fs::create_dir(&folder)) {
            Ok(()) => Some(Ok(folder)),
            Err(_) if folder.exists() => None,
            Err(cause) => {
                Some(Err(Error::input(format!("nothing can be written here: {}", cause.kind()))
                    .in_file(&folder)
                    .help("name another folder with --out")))
            }
        };
    new_folders(suite).find_map(claim).expect("the numbers do not end")
}
