//! `bench label`

use std::path::PathBuf;

use chorus::active::{LearnerSpec, Strategy};
use chorus::label::{
    AnswerFile, BatchExport, Candidates, DetectorFolder, DetectorSummary, LabelSettings, Picking,
    Server, import,
};
use chorus::{Observer, Result, Seed};
use chorus_core::files::display_path;
use chorus_core::parse_choice;

use super::Outcome;
use crate::cli::console::{Console, show, warn_of};

/// Label the clips that are most likely to help (active learning), and make a detector from the answers
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bench label recordings --class upcall --band 50 400 --examples known-calls
  bench label recordings --class upcall --band 50 400 --export batch-1.csv
  bench label recordings --class upcall --import batch-1.csv
  bench label recordings --class upcall --band 50 400 --detector models/upcall")]
pub struct Arguments {
    /// The folder of unlabelled recordings
    audio: PathBuf,

    /// The name of the call or sound that you are looking for
    #[arg(long, value_name = "NAME")]
    class: String,

    /// The CSV file that keeps your answers; a dataset file is written beside it
    #[arg(long, value_name = "FILE", default_value = "labels.csv")]
    answers: PathBuf,

    /// A recording of the class, or a folder of them, to start from; may be repeated
    #[arg(long, value_name = "PATH")]
    examples: Vec<PathBuf>,

    /// The frequencies of the call, in hertz [default: all]
    #[arg(long, num_args = 2, value_names = ["LOW", "HIGH"], action = clap::ArgAction::Set, conflicts_with = "backbone")]
    band: Option<Vec<f64>>,

    /// The length of a clip, in seconds [default: 2]
    #[arg(long, conflicts_with = "backbone")]
    seconds: Option<f64>,

    /// Learn from this model's embeddings (what its last layer reads), in place of training a small CNN
    #[arg(long, value_name = "MODEL")]
    backbone: Option<String>,

    /// The name of the backbone's tensor to use as the embedding [default: what its last layer reads]
    #[arg(long, value_name = "NAME", requires = "backbone")]
    embedding: Option<String>,

    /// How clips are picked: rare-call, top-score, entropy, disagreement or random
    #[arg(long, value_name = "NAME", default_value = "rare-call", value_parser = parse_strategy)]
    strategy: Strategy,

    /// The number of clips in a batch
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=500))]
    batch: u16,

    /// The channel to listen to, from 1 [default: that of the earlier answers, or the mean of all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    channel: Option<u16>,

    /// The page's port on 127.0.0.1; 0 takes a free one
    #[arg(long, default_value_t = 8765, conflicts_with_all = ["export", "import", "detector"])]
    port: u16,

    /// Write the next batch as CSV, with its sounds beside it, and show no page
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,

    /// Read the answers from an exported batch; with --export too, they guide the next batch
    #[arg(long, value_name = "FILE")]
    import: Option<PathBuf>,

    /// Pick the next batch for the random sample, which sets a detector's threshold
    #[arg(long)]
    sample: bool,

    /// Learn from the answers and the audio, write a model to this folder, and show no page
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["export", "sample"])]
    detector: Option<PathBuf>,

    /// Replace the model in the detector's folder
    #[arg(long, requires = "detector")]
    overwrite: bool,

    /// The random seed for learning, and for the first batch if there are no examples
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// Leave out recordings that cannot be read
    #[arg(long)]
    skip_unreadable: bool,

    /// Download and install nothing
    #[arg(long)]
    offline: bool,
}

fn parse_strategy(name: &str) -> std::result::Result<Strategy, String> {
    parse_choice(name).map_err(|error| error.to_string())
}

pub fn execute(arguments: Arguments, console: &Console) -> Result<Outcome> {
    let channel = arguments.channel.map(|channel| usize::from(channel) - 1);
    let answer_file =
        AnswerFile::open(&arguments.answers, &arguments.audio, &arguments.class, channel)?;
    let (answers, dataset) = (display_path(&answer_file.path), display_path(&answer_file.dataset));
    let export =
        arguments.export.as_ref().map(|path| BatchExport::at(path, &answer_file)).transpose()?;
    let detector = arguments.detector.as_ref();
    let detector =
        detector.map(|path| DetectorFolder::at(path, arguments.overwrite)).transpose()?;
    if let Some(path) = &arguments.import {
        let (taken, blank) = import(path, &answer_file)?;
        show(format_args!(
            "Saved {taken} answers to {answers}; {blank} rows had none. Other commands read them as {dataset}."
        ));
        if export.is_none() && detector.is_none() {
            return Ok(Outcome::Done);
        }
    }
    // A port that is taken should be known before hours of audio are read.
    let shows_page = export.is_none() && detector.is_none();
    let server = shows_page.then(|| Server::bind(arguments.port, &answer_file)).transpose()?;
    let env = console.env().offline(arguments.offline).build()?;
    let candidates = Candidates::new(answer_file, settings(&arguments), &env)?;
    warn_of(&candidates.warnings);
    if let Some(detector) = detector {
        let summary = candidates.write_detector(&detector, &env)?;
        warn_of(&summary.warnings);
        show_detector(&summary, &display_path(&detector.path));
        return Ok(Outcome::Done);
    }
    if !arguments.sample && arguments.examples.is_empty() && !candidates.answer_file.has_a_yes()? {
        console.notice(
            "batches are random until you answer yes to a clip; to start from calls that you have, give --examples",
        );
    }
    let picking = if arguments.sample { Picking::Sample } else { Picking::Search };
    let batch = candidates.next_batch(picking, &env)?;
    if let Some((export, path)) = export.zip(arguments.export) {
        export.write(&batch)?;
        show(format_args!(
            "Wrote {} clips to {}, with their sounds in {}. Fill in `answer` with yes, no or unsure, then pass the file to --import.",
            batch.clips.len(),
            display_path(&path),
            display_path(&export.sounds)
        ));
    }
    if let Some(server) = server {
        show(format_args!("Paste this address into your browser: {}", server.address()));
        if let Some(launcher) = server.launcher() {
            show(format_args!(
                "The address holds a secret that keeps this machine's other users out. Clicking the address may show it to them in a command line, so paste it, or open this file in the browser: {}",
                launcher.display()
            ));
        }
        show(format_args!(
            "There are {} clips. Each answer is saved at once to {answers}, which other commands read as {dataset}. Ctrl-C stops.",
            candidates.windows
        ));
        server.serve(&candidates, batch, &env);
    }
    Ok(Outcome::Done)
}

fn show_detector(summary: &DetectorSummary, folder: &str) {
    let DetectorSummary { input, yes, no, examples, likely_negatives, .. } = summary;
    let DetectorSummary { sampled, flagged, unsearched, flagged_range, .. } = summary;
    show(format_args!("Input: {input}"));
    show(format_args!(
        "Learned from {yes} clips with a yes, {no} with a no, {examples} examples and {likely_negatives} likely negatives."
    ));
    let range = flagged_range.map(|[least, most]| format!(" (95% interval: {least} to {most})"));
    show(format_args!(
        "The random sample's {sampled} answers set the threshold so that it flags {flagged}{} of the {unsearched} clips that the search left.",
        range.unwrap_or_default()
    ));
    show(format_args!(
        "Wrote {folder}, in which that threshold is a score of 0.5. `bench predict --format raven` lists its detections."
    ));
}

fn settings(arguments: &Arguments) -> LabelSettings {
    LabelSettings {
        examples: arguments.examples.clone(),
        learner: LearnerSpec {
            backbone: arguments.backbone.clone(),
            embedding: arguments.embedding.clone(),
            seconds: arguments.seconds,
            band_hz: arguments.band.as_ref().map(|band| [band[0], band[1]]),
            ..LearnerSpec::default()
        },
        strategy: arguments.strategy,
        batch: arguments.batch.into(),
        seed: Seed(arguments.seed),
        skip_unreadable: arguments.skip_unreadable,
    }
}
