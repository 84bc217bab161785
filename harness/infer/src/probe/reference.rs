//! The user's own tensors from Python. Each stage is given their result of the stage before it, so
//! that a difference belongs to the stage that shows it.

use std::path::Path;

use chorus_audio::{Audio, AudioSpec, FrontEnd, WindowSpec};
use chorus_core::{Error, Matrix, Result, list_some};
use chorus_model::Model;
use serde::Serialize;

use super::{EngineTrial, windows};

/// As shares of the reference's own spread. Resamplers of one design differ by a little at the top
/// of the band, and features of the same samples differ only by rounding.
const RESAMPLING_TOLERANCE: f64 = 0.005;
const FEATURE_TOLERANCE: f64 = 0.002;
/// A logarithm magnifies what the resamplers leave in quiet bands.
const COMBINED_TOLERANCE: f64 = 0.02;

const TENSORS_HELP: &str = "save `audio` (the resampled recording), `input` (the windows' features) and `logits`, or some of them; see docs/architectures.md";

#[derive(Debug, Serialize)]
pub struct Stage {
    pub name: &'static str,
    pub agrees: bool,
    /// The size of the difference, in words.
    pub finding: String,
    /// What to look at if the stage differs.
    pub advice: &'static str,
}

#[derive(Default)]
pub(super) struct Reference {
    audio: Option<Audio>,
    inputs: Option<Matrix>,
    logits: Option<Matrix>,
}

impl Reference {
    pub fn read(path: &Path, model: &Model, has_recording: bool) -> Result<Self> {
        let tensors = chorus_graph::read_tensors(path)?;
        let refuse = |cause: String, help: &str| Error::input(cause).in_file(path).help(help);
        // `row` is the shape of one row; axes of size 1 make no difference.
        let rows = |name: &str, row: &[usize], help| {
            let Some(tensor) = tensors.get(name) else { return Ok(None) };
            let sizes = |shape: &[usize]| {
                shape.iter().copied().filter(|&size| size != 1).collect::<Vec<_>>()
            };
            let (given, wanted) = (sizes(&tensor.shape), sizes(row));
            match tensor.to_f32() {
                Some(values)
                    if !values.is_empty()
                        && given.ends_with(&wanted)
                        && given.len() <= wanted.len() + 1 =>
                {
                    Ok(Some(Matrix::new(row.iter().product(), values.into_owned())))
                }
                _ => Err(refuse(
                    format!(
                        "`{name}` has the shape {:?}, but the card calls for rows of {row:?}",
                        tensor.shape
                    ),
                    help,
                )),
            }
        };
        let rate = model.front_end.sample_rate();
        let shape_of = |name| tensors.get(name).map(|tensor| &tensor.shape[..]);
        // A whole recording is one window, of any length.
        let whole =
            shape_of("input").and_then(|shape| model.front_end.shape_of(shape.iter().product()));
        let classes = [model.classes.len()];
        let frames = shape_of("logits").filter(|shape| shape.len() > 2).map(|shape| &shape[1..]);
        let reference = Self {
            audio: rows("audio", &[1], "save one channel of one recording")?
                .map(|samples| Audio { samples: samples.values().to_vec(), rate }),
            inputs: rows(
                "input",
                whole.as_deref().unwrap_or(model.front_end.input_shape()),
                "make the card's `seconds`, `hop`, `mels` and `layout` those used in Python",
            )?,
            logits: rows(
                "logits",
                frames.unwrap_or(&classes),
                "save one row for each window, and check the card's labels",
            )?,
        };
        if let Some(audio) = &reference.audio {
            model.front_end.check_length(audio.seconds()).map_err(|error| error.in_file(path))?;
        }
        let has_audio = reference.audio.is_some();
        let tensors_given = usize::from(has_audio)
            + usize::from(reference.inputs.is_some())
            + usize::from(reference.logits.is_some());
        match (&reference.inputs, &reference.logits) {
            (None, None) if !has_audio => Err(refuse(
                format!("this file holds only {}", list_some(tensors.keys(), 5)),
                TENSORS_HELP,
            )),
            (Some(inputs), Some(logits)) if inputs.row_count() != logits.row_count() => {
                Err(refuse(
                    format!(
                        "`input` has {} windows, but `logits` has {}",
                        inputs.row_count(),
                        logits.row_count()
                    ),
                    TENSORS_HELP,
                ))
            }
            _ if !has_recording && tensors_given < 2 => Err(refuse(
                "there is nothing to compare this tensor with".into(),
                "name the recording that it came from with --audio",
            )),
            _ => Ok(reference),
        }
    }

    /// What the mask was when the user's `logits` were made, as far as a recording tells it.
    pub fn real_steps(&self, model: &Model, recording: Option<&Audio>) -> Vec<Option<usize>> {
        let audio = self.audio.as_ref().or(recording).filter(|_| self.logits.is_some());
        audio.map_or(Vec::new(), |audio| windows::real_steps(&model.front_end, audio.clone()))
    }

    pub fn front_end_stages(&self, model: &Model, recording: Option<&Audio>) -> Result<Vec<Stage>> {
        let mut stages = Vec::new();
        if let (Some(theirs), Some(recording)) = (&self.audio, recording) {
            stages.push(resampling(model, recording, theirs)?);
        }
        if let (Some(theirs), Some(audio)) = (&self.inputs, self.audio.as_ref().or(recording)) {
            let ours = windows::first(&model.front_end, audio.clone(), theirs.row_count());
            let (name, tolerance, advice) = if audio.rate == model.front_end.sample_rate() {
                (
                    "features",
                    FEATURE_TOLERANCE,
                    "compare [windows] and [features] with your code, `preset` first",
                )
            } else {
                (
                    "resampling and features",
                    COMBINED_TOLERANCE,
                    "add `audio` to the reference, to tell the two apart",
                )
            };
            stages.push(if ours.len() < theirs.row_count() {
                let finding = format!("{} windows against {}", ours.len(), theirs.row_count());
                Stage { name, agrees: false, finding, advice }
            } else {
                compare(name, &ours.concat(), theirs.values(), tolerance, advice)
            });
        }
        Ok(stages)
    }

    /// The windows to run the engines on, and the outputs that the user got for them.
    pub fn windows_and_logits(
        &self,
        model: &Model,
        recording: Option<Audio>,
    ) -> (Vec<Vec<f32>>, Option<Matrix>) {
        let max_windows =
            self.logits.as_ref().map_or(usize::MAX, Matrix::row_count).min(windows::MAX_WINDOWS);
        let windows = match (&self.inputs, self.audio.clone().or(recording)) {
            (Some(inputs), _) => inputs.rows().take(max_windows).map(<[f32]>::to_vec).collect(),
            (None, Some(audio)) if self.logits.is_some() => {
                windows::first(&model.front_end, audio, max_windows)
            }
            (None, audio) => windows::sample(&model.front_end, audio),
        };
        let expected = self.logits.as_ref().map(|logits| {
            let values = logits.rows().take(windows.len()).flatten().copied().collect();
            Matrix::new(logits.column_count(), values)
        });
        (windows, expected)
    }

    /// The network is the right one if any engine gives the user's outputs.
    pub fn network_stage(&self, trials: &[EngineTrial]) -> Option<Stage> {
        let closest = trials
            .iter()
            .min_by(|a, b| a.largest_difference.total_cmp(&b.largest_difference))
            .filter(|_| self.logits.is_some())?;
        let (name, advice) = match self.inputs {
            Some(_) => (
                "network",
                "check the weights, [network] and `output`, and that Python ran the model after `eval()`",
            ),
            None => {
                ("front end and network", "add `input` to the reference, to tell the two apart")
            }
        };
        Some(Stage {
            name,
            agrees: closest.agrees,
            finding: format!("at most {:.1e}, on {}", closest.largest_difference, closest.backend),
            advice,
        })
    }
}

fn resampling(model: &Model, recording: &Audio, theirs: &Audio) -> Result<Stage> {
    let name = "resampling";
    let advice = "compare `sample_rate` and `resampler` with your code, and how it mixes channels";
    let length = recording.seconds() * f64::from(theirs.rate);
    if (length - theirs.samples.len() as f64).abs() > 1.0 {
        let finding = format!("{length:.0} samples against {}", theirs.samples.len());
        return Ok(Stage { name, agrees: false, finding, advice });
    }
    // A front end whose one window is the recording's first 30 seconds does nothing but resample.
    let resampler = model.card.audio.as_ref().and_then(|audio| audio.resampler);
    let audio = AudioSpec { sample_rate: theirs.rate, resampler, ..AudioSpec::default() };
    let window = WindowSpec {
        seconds: Some(theirs.seconds().min(30.0)),
        count: Some(1),
        ..WindowSpec::default()
    };
    let ours =
        windows::first(&FrontEnd::new(&audio, &window, None)?, recording.clone(), 1).concat();
    let theirs = &theirs.samples[..ours.len().min(theirs.samples.len())];
    Ok(compare(name, &ours, theirs, RESAMPLING_TOLERANCE, advice))
}

fn compare(
    name: &'static str,
    ours: &[f32],
    theirs: &[f32],
    tolerance: f64,
    advice: &'static str,
) -> Stage {
    let mean = theirs.iter().map(|&value| f64::from(value)).sum::<f64>() / theirs.len() as f64;
    let spread: f64 = theirs.iter().map(|&value| (f64::from(value) - mean).powi(2)).sum();
    let differences =
        || ours.iter().zip(theirs).map(|(ours, theirs)| f64::from(ours - theirs).abs());
    let share = (differences().map(|difference| difference.powi(2)).sum::<f64>()
        / spread.max(f64::MIN_POSITIVE))
    .sqrt();
    let finding = format!(
        "at most {:.1e}; {:.2}% of the reference's spread",
        differences().fold(0.0, f64::max),
        100.0 * share
    );
    Stage { name, agrees: share <= tolerance, finding, advice }
}
