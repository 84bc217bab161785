//! `bench check MODEL`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chorus::models::Model;
use chorus::probe::{Batching, EngineTrial, Findings, FoundFrontEnd, Probe, Stage};
use chorus::{Env, Error, Result, Windows};
use comfy_table::{Table, presets};

use super::{Outcome, check_alternatives};
use crate::cli::console::{show, warn_of};

#[derive(clap::Args)]
pub struct Options {
    /// A recording to try the model on [default: white, pink and brown noise]
    #[arg(long, value_name = "FILE")]
    audio: Option<PathBuf>,

    /// Your own `audio`, `input` and `logits` tensors from Python, as .safetensors or .pt. If the
    /// card gives other values, Chorus searches for the front end that gives yours
    #[arg(long, value_name = "FILE")]
    reference: Option<PathBuf>,

    /// The engines to try [default: all that are present]
    #[arg(long = "backend", value_name = "NAME", value_delimiter = ',')]
    backends: Vec<String>,

    /// Check that batches of this size give the same outputs as single inputs
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=256))]
    batch: u16,

    /// The largest difference in a logit (a raw output of the network) that counts as agreement [default: 0.001, or a quantised network's decisions]
    #[arg(long, value_name = "X")]
    tolerance: Option<f32>,

    #[command(flatten)]
    alternatives: check_alternatives::Options,

    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

impl Options {
    pub fn names_a_file(&self) -> bool {
        self.audio.is_some() || self.reference.is_some() || self.alternatives.names_a_file()
    }
}

pub fn execute(path: &Path, options: Options, env: &Env) -> Result<Outcome> {
    let Options { audio, reference, backends, batch, tolerance, alternatives, json } = options;
    if let Some(tuning) = alternatives.tuning() {
        let backend = match &backends[..] {
            [] => None,
            [backend] => Some(backend.as_str()),
            _ => return Err(Error::input("--data scores on one engine").help("give one --backend")),
        };
        let env = env.with(|env| env.choose_backend(backend));
        return check_alternatives::execute(path, &tuning, json, &env);
    }
    let model = Arc::new(Model::read(path, Windows::AsCard, env.is_offline())?);
    let probe = Probe { audio, reference, backends, batch: batch.into(), tolerance };
    let findings = probe.run(&model, env)?;
    warn_of(&findings.warnings);
    if json {
        show(serde_json::to_string_pretty(&findings).expect("findings are plain data"));
    } else {
        let frames = findings.trials.first().and_then(|trial| trial.frames);
        let frames = frames.map(|count| format!(" in {count} frames")).unwrap_or_default();
        show(format_args!(
            "{}: {} classes{frames}; {}",
            model.name,
            model.classes.len(),
            model.summary()
        ));
        show_engines(&probe, &findings);
        show_stages(&findings);
    }
    Ok(if findings.all_agree() { Outcome::Done } else { Outcome::Failed })
}

fn show_engines(probe: &Probe, findings: &Findings) {
    if findings.trials.is_empty() {
        return show(
            "\nNo engine was tried, because the card's features have another shape than the reference's.",
        );
    }
    let row = |trial: &EngineTrial| {
        let batching = match trial.batching {
            Batching::NotTried => "-".to_owned(),
            Batching::Only(batch) => format!("takes only {batch}"),
            Batching::LargestDifference(difference) => format!("{difference:.1e}"),
        };
        [
            trial.backend.clone(),
            trial.version.clone(),
            format!("{:.1e}", trial.largest_difference),
            format!("{} of {}", trial.flipped, trial.windows),
            batching,
            format!("{:.2}", trial.milliseconds),
            if trial.agrees { "agrees" } else { "DIFFERS" }.to_owned(),
        ]
    };
    let difference = format!("against {}", findings.baseline);
    let batching = if probe.batch > 1 {
        format!("batch {} against 1", probe.batch)
    } else {
        "batches".to_owned()
    };
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header([
        "backend",
        "version",
        &difference,
        "flipped",
        &batching,
        "ms a window",
        "",
    ]);
    show(format_args!("\n{}", table.add_rows(findings.trials.iter().map(row)).trim_fmt()));
    for (backend, reason) in &findings.refusals {
        show(format_args!("\n{backend} did not run: {reason}"));
    }
    if findings.stages.is_empty() && !findings.all_agree() {
        show(format_args!(
            "\nSome logits differ by more than {}; --tolerance sets the limit.",
            probe.tolerance.unwrap_or(chorus::probe::DEFAULT_TOLERANCE)
        ));
    }
}

fn show_stages(findings: &Findings) {
    if findings.stages.is_empty() {
        return;
    }
    show_stage_table("against reference", &findings.stages);
    let is_mended = findings.front_end.as_ref().is_some_and(|found| found.reproduces);
    match findings.stages.iter().find(|stage| !stage.agrees) {
        Some(Stage { name, .. }) if is_mended => {
            show(format_args!("\nThe first difference is in the {name}."))
        }
        Some(Stage { name, advice, .. }) => {
            show(format_args!("\nThe first difference is in the {name}: {advice}."))
        }
        None => {}
    }
    findings.front_end.iter().for_each(show_front_end);
}

fn show_stage_table(heading: &str, stages: &[Stage]) {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["stage", heading, ""]);
    table.add_rows(stages.iter().map(|stage| {
        [stage.name, &stage.finding, if stage.agrees { "agrees" } else { "DIFFERS" }]
    }));
    show(format_args!("\n{}", table.trim_fmt()));
}

fn show_front_end(found: &FoundFrontEnd) {
    show(if found.reproduces {
        "\nThese lines reproduce the reference. Put them in place of the card's own:"
    } else {
        "\nNo front end that was tried reproduces the reference. These lines came nearest:"
    });
    show(format_args!("\n{}", found.lines));
    show_stage_table("with these lines", &found.stages);
    if !found.reproduces {
        return show(
            "\nCheck that the tensor is of this recording, from its start, and made without augmentation or dither.",
        );
    }
    if !found.undecided.is_empty() {
        show(format_args!(
            "\nThis recording cannot show the right `{}`. Look in your code, or try a recording that has another sample rate and some silence.",
            found.undecided.join("`, `")
        ));
    }
    if found.has_doubtful_constants {
        show(
            "\n`mean` and `std` were fitted to one window, and may be wrong for others: check again with another recording.",
        );
    }
}
