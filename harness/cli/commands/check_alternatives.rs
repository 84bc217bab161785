//! `bench check MODEL --data DATASET`

use std::path::{Path, PathBuf};

use comfy_table::{Table, presets};

use super::Outcome;
use crate::cli::console::{show, warn_of};
use chorus::probe::{Alternative, Tuning, TuningFindings};
use chorus::record::Interval;
use chorus::{Env, Result};

/// Of the alternatives that are not significantly better, the best few are shown.
const MIN_SHOWN: usize = 5;

#[derive(clap::Args)]
#[group(id = "tuning")]
pub struct Options {
    /// Try other front ends (resampler and spectrogram settings) on this dataset, and report any that score significantly better
    #[arg(long, value_name = "DATASET", conflicts_with_all = ["audio", "reference", "batch", "tolerance"])]
    data: Option<PathBuf>,

    /// The splits to score them on [default: the validation split, or else the training split]
    #[arg(long = "split", value_name = "NAME", value_delimiter = ',', requires = "data")]
    splits: Vec<String>,

    /// The metric to compare them by [default: the task's first metric, such as accuracy]
    #[arg(long, value_name = "NAME", requires = "data")]
    metric: Option<String>,

    /// Score at most this many clips
    #[arg(long, value_name = "N", default_value_t = 500, requires = "data", value_parser = clap::value_parser!(u32).range(2..))]
    clips: u32,
}

impl Options {
    pub fn names_a_file(&self) -> bool {
        self.data.is_some()
    }

    /// `None` without `--data`.
    pub fn tuning(self) -> Option<Tuning> {
        let Self { data, splits, metric, clips } = self;
        Some(Tuning { dataset: data?, splits, metric, max_clips: clips as usize })
    }
}

pub fn execute(path: &Path, tuning: &Tuning, as_json: bool, env: &Env) -> Result<Outcome> {
    let findings = tuning.run(path, env)?;
    warn_of(&findings.warnings);
    if as_json {
        show(serde_json::to_string_pretty(&findings).expect("findings are plain data"));
    } else {
        show_findings(&findings);
    }
    Ok(if findings.better().next().is_some() { Outcome::Failed } else { Outcome::Done })
}

fn show_findings(findings: &TuningFindings) {
    let TuningFindings { model, dataset, clips, available_clips, metric, alternatives, .. } =
        findings;
    let Interval { value, lo, hi } = findings.score;
    let of_all =
        if clips < available_clips { format!(" of the {available_clips}") } else { String::new() };
    let splits =
        if findings.splits.is_empty() { "all".to_owned() } else { findings.splits.join(", ") };
    show(format_args!(
        "{model}: {metric} {value:.3} ({lo:.3} to {hi:.3}) on {clips}{of_all} clips of {dataset} ({splits})"
    ));
    let row = |alternative: &Alternative| {
        let Interval { value, lo, hi } = alternative.difference;
        [
            alternative.changes.join("\n"),
            format!("{:.3}", alternative.score),
            format!("{value:+.3} ({lo:+.3} to {hi:+.3})"),
            format!("{:.2}", alternative.p_adjusted).replace("0.00", "< 0.01"),
            if alternative.is_better { "BETTER" } else { "" }.to_owned(),
        ]
    };
    let shown =
        alternatives.iter().enumerate().filter(|(place, one)| *place < MIN_SHOWN || one.is_better);
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header([
        "change to the card",
        metric,
        "difference",
        "corrected p",
        "",
    ]);
    show(format_args!("\n{}", table.add_rows(shown.map(|(_, one)| row(one))).trim_fmt()));
    let tried = alternatives.len();
    match findings.better().count() {
        0 => show(format_args!(
            "\nNone of {tried} other front ends is significantly better. That does not prove the card right. To be sure, compare it with your own tensors by --reference."
        )),
        count => show(format_args!(
            "\n{count} of {tried} other front ends scored significantly better. Compare the best with your training code, and check again after changing the card, since it may have several mistakes."
        )),
    }
}
