//! `bench predict`

use std::io::IsTerminal;
use std::path::PathBuf;

use chorus::predict::{DEFAULT_HIERARCHY_THRESHOLD, Format, Prediction};
use chorus::{Error, Observer, Result};
use chorus_core::parse_choice;

use super::Outcome;
use crate::cli::console::{Console, warn_of};

/// Score unlabelled audio with a model or an ensemble
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench predict models/owl night.wav --top 3
  bench predict best.toml test_soundscapes/ --format birdclef --out submission.csv
  bench predict models/owl recordings/ --format raven --threshold 0.7 --out tables/")]
pub struct Arguments {
    /// A model's folder or card, or an ensemble file
    #[arg(value_name = "MODEL_OR_ENSEMBLE")]
    system: PathBuf,

    /// Recordings, and folders of them
    #[arg(required = true)]
    audio: Vec<PathBuf>,

    /// The file to write, or the folder for Raven and Audacity [default: standard output]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,

    /// csv, parquet, birdclef, raven or audacity [default: parquet for a .parquet file, else csv]
    #[arg(long)]
    format: Option<String>,

    /// For birdclef, write exactly the classes of this sample submission, label file or dataset file
    #[arg(long, value_name = "FILE")]
    classes: Option<PathBuf>,

    /// Replace existing files
    #[arg(long)]
    overwrite: bool,

    /// Give one answer for each recording, not for each window
    #[arg(long, conflicts_with = "window_seconds")]
    per_clip: bool,

    /// Give answers for windows of this many seconds [default: the model's own; 5 for birdclef]
    #[arg(long, value_name = "SECONDS")]
    window_seconds: Option<f64>,

    /// List the N highest classes, in place of a column for every class [default on a terminal: 1]
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// List the classes that reach this score [default for Raven and Audacity: an ensemble's own threshold, or 0.5]
    #[arg(long, value_name = "SCORE")]
    threshold: Option<f32>,

    /// A table of each class's genus and other levels; adds a coarser answer where the class is in doubt
    #[arg(long, value_name = "FILE")]
    taxonomy: Option<PathBuf>,

    /// The probability that a class or taxon needs to be the --taxonomy answer
    #[arg(long, value_name = "SCORE", default_value_t = DEFAULT_HIERARCHY_THRESHOLD, requires = "taxonomy")]
    hierarchy_threshold: f32,

    /// Add each recording's quality flags: silent, clipped, too short
    #[arg(long)]
    flags: bool,

    /// Add each row's date and time, from the recording's start: auto, name or metadata
    #[arg(long, value_name = "FROM", num_args = 0..=1, require_equals = true, default_missing_value = "auto")]
    datetime: Option<String>,

    /// Listen to this channel, counted from 1 [default: the mean of all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    channel: Option<u16>,

    /// Leave out, with a warning, files that cannot be read
    #[arg(long)]
    skip_unreadable: bool,

    /// The inference engine: auto, fastest, or a name from `bench runtime list`
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,

    /// Install and download nothing
    #[arg(long)]
    offline: bool,
}

pub fn execute(arguments: Arguments, console: &Console) -> Result<Outcome> {
    let extension = arguments.out.as_ref().and_then(|out| out.extension());
    let format = match &arguments.format {
        Some(name) => parse_choice(name).map_err(|error| error.context("--format"))?,
        None if extension.is_some_and(|extension| extension.eq_ignore_ascii_case("parquet")) => {
            Format::Parquet
        }
        None if extension.is_none_or(|extension| extension.eq_ignore_ascii_case("csv")) => {
            Format::Csv
        }
        None => {
            return Err(Error::input("--out does not end in .csv or .parquet")
                .help("name the format with --format"));
        }
    };
    let is_for_reading = format == Format::Csv
        && arguments.out.is_none()
        && arguments.threshold.is_none()
        && std::io::stdout().is_terminal();
    let datetime = arguments.datetime.as_deref().map(parse_choice).transpose();
    let prediction = Prediction {
        system: arguments.system,
        audio: arguments.audio,
        format,
        out: arguments.out,
        overwrite: arguments.overwrite,
        per_clip: arguments.per_clip,
        window_seconds: arguments.window_seconds,
        top: arguments.top.or(is_for_reading.then_some(1)),
        threshold: arguments.threshold,
        taxonomy: arguments.taxonomy.map(|path| (path, arguments.hierarchy_threshold)),
        classes: arguments.classes,
        flags: arguments.flags,
        datetime: datetime.map_err(|error| error.context("--datetime"))?,
        channel: arguments.channel.map(|channel| usize::from(channel) - 1),
        skip_unreadable: arguments.skip_unreadable,
    };
    let env = console
        .env()
        .choose_backend(arguments.backend.as_deref())
        .offline(arguments.offline)
        .build()?;
    let summary = prediction.run(&env)?;
    warn_of(&summary.warnings);
    if let Some(out) = &prediction.out {
        console.notice(&format!(
            "wrote {} (recordings: {}, minutes: {:.1})",
            out.display(),
            summary.files,
            summary.seconds / 60.0
        ));
    }
    Ok(Outcome::Done)
}
