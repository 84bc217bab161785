//! The user's own tensors from Python. Each stage is given their result of the stage before it, so
//! that a difference belongs to the stage that shows it.

use std::path::Path;

use chorus_audio::{Audio, AudioSpec, FrontEnd, Resampler, WindowSpec};
use chorus_core::{Error, Matrix, Result, list_some};
use chorus_finder::{Tables, relative_error};
use chorus_model::Model;
use serde::Serialize;

use super::{EngineTrial, windows};

/// As shares of the reference's own spread. Resamplers of one design differ by a little at the top
/// of the band, and features of the same samples differ only by rounding.
pub(super) const RESAMPLING_TOLERANCE: f64 = 0.005;
pub(super) const FEATURE_TOLERANCE: f64 = 0.002;
/// A logarithm magnifies what the resamplers leave in quiet bands.
const COMBINED_TOLERANCE: f64 = 0.02;

const TENSORS_HELP: &str = "save `audio` (the resampled recording), `input` (the windows' features) and `logits`, or some of them; see docs/guides/models.md";

#[derive(Debug, Serialize)]
pub struct Stage {
    pub name: &'static str,
    pub agrees: bool,
    /// Before the network, the root mean square difference as a share of the reference's standard
    /// deviation, or infinity if the shapes differ. For the network, the largest difference.
    pub error: f64,
    /// The size of the difference, in words.
    pub finding: String,
    /// What to look at if the stage differs.
    pub advice: &'static str,
}

#[derive(Default)]
pub(super) struct Reference {
    /// At the card's rate.
    pub audio: Option<Audio>,
    /// The shape and the values of `input`, whatever the card calls for.
    pub tensor: Option<(Vec<usize>, Vec<f32>)>,
    /// `input` as the network's windows, if it has the card's shape.
    inputs: Option<Matrix>,
    /// Why it has not, which is an error unless another front end explains it.
    pub misfit: Option<Error>,
    logits: Option<Matrix>,
}

impl Reference {
    pub fn read(path: &Path, model: &Model, has_recording: bool) -> Result<Self> {
        let tensors = chorus_graph::read_tensors(path)?;
        let refuse = |cause: String, help: &str| Error::input(cause).in_file(path).help(help);
        // `row` is the shape of one row; axes of size 1 make no difference.
        let rows = |name: &str, row: &[usize], help| {
            let Some(tensor) = tensors.get(name) else { return Ok(None) };
            match tensor.to_f32() {
                Some(values) if !values.is_empty() && has_rows(&tensor.shape, row) => {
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
        let tensor = tensors.get("input").and_then(|tensor| {
            let values = tensor.to_f32().filter(|values| !values.is_empty())?;
            Some((tensor.shape.clone(), values.into_owned()))
        });
        let inputs = rows(
            "input",
            whole.as_deref().unwrap_or(model.front_end.input_shape()),
            "make the card's `seconds`, `hop`, `mels` and `layout` those used in Python",
        );
        let can_search = tensor.is_some() && (has_recording || tensors.contains_key("audio"));
        let (inputs, misfit) = match inputs {
            Err(error) if can_search => (None, Some(error)),
            inputs => (inputs?, None),
        };
        let reference = Self {
            audio: rows("audio", &[1], "save one channel of one recording")?
                .map(|samples| Audio { samples: samples.values().to_vec(), rate }),
            tensor,
            inputs,
            misfit,
            logits: rows(
                "logits",
                frames.unwrap_or(&classes),
                "save one row for each window, and check the card's labels",
            )?,
        };
        if let Some(audio) = &reference.audio {
            model.front_end.check_length(audio.seconds()).map_err(|error| error.in_file(path))?;
        }
        let samples = reference.audio.as_ref().map(|audio| ("audio", &audio.samples));
        let features = reference.tensor.as_ref().map(|(_, values)| ("input", values));
        for (name, values) in samples.into_iter().chain(features) {
            if let Some(value) = values.iter().find(|value| !value.is_finite()) {
                let help = "save the tensors of a recording without digital silence";
                return Err(refuse(format!("`{name}` holds {value}"), help));
            }
        }
        let has_audio = reference.audio.is_some();
        let tensors_given = usize::from(has_audio)
            + usize::from(reference.tensor.is_some())
            + usize::from(reference.logits.is_some());
        match (&reference.inputs, &reference.logits) {
            (None, None) if tensors_given == 0 => Err(refuse(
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

    /// How a card with these tables compares, up to the network.
    pub fn front_end_stages(
        &self,
        tables: &Tables,
        recording: Option<&Audio>,
    ) -> Result<Vec<Stage>> {
        let (front_end, rate) = (tables.checked_front_end()?, tables.audio.sample_rate);
        let resampled = self.audio.as_ref().map(|audio| Audio { rate, ..audio.clone() });
        let mut stages = Vec::new();
        if let (Some(theirs), Some(recording)) = (&resampled, recording) {
            stages.push(resampling(tables.audio.resampler, recording, theirs)?);
        }
        if let (Some((shape, theirs)), Some(audio)) =
            (&self.tensor, resampled.as_ref().or(recording))
        {
            stages.push(features(&front_end, audio, shape, theirs));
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
            None => (
                "front end and network",
                "add `input` to the reference, to show which of the two differs",
            ),
        };
        Some(Stage {
            name,
            agrees: closest.agrees,
            error: closest.largest_difference.into(),
            finding: format!("at most {:.1e}, on {}", closest.largest_difference, closest.backend),
            advice,
        })
    }
}

/// Whether a tensor is one or more rows of this shape. Axes of size 1 make no difference.
fn has_rows(shape: &[usize], row: &[usize]) -> bool {
    let sizes = |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|size| *size != 1));
    let (given, wanted) = (sizes(shape), sizes(row));
    given.ends_with(&wanted) && given.len() <= wanted.len() + 1
}

/// For the features of `audio` at a model's `rate`.
pub(super) fn tolerance_for(audio: &Audio, rate: u32) -> f64 {
    if audio.rate == rate { FEATURE_TOLERANCE } else { COMBINED_TOLERANCE }
}

fn features(front_end: &FrontEnd, audio: &Audio, shape: &[usize], theirs: &[f32]) -> Stage {
    let (name, advice) = if audio.rate == front_end.sample_rate() {
        ("features", "compare [windows] and [features] with your code, `preset` first")
    } else {
        (
            "resampling and features",
            "add `audio` to the reference, to show which of the two differs",
        )
    };
    let misfit = |finding| Stage { name, agrees: false, error: f64::INFINITY, finding, advice };
    let whole = front_end.shape_of(theirs.len());
    let row = whole.as_deref().unwrap_or(front_end.input_shape());
    if !has_rows(shape, row) {
        return misfit(format!("rows of {row:?} against the shape {shape:?}"));
    }
    let count = theirs.len() / row.iter().product::<usize>();
    let ours = windows::first(front_end, audio.clone(), count);
    if ours.len() < count {
        return misfit(format!("{} windows against {count}", ours.len()));
    }
    let ours = ours.concat();
    if ours.len() != theirs.len() {
        return misfit(format!("{} values against {}", ours.len(), theirs.len()));
    }
    compare(name, &ours, theirs, tolerance_for(audio, front_end.sample_rate()), advice)
}

fn resampling(resampler: Option<Resampler>, recording: &Audio, theirs: &Audio) -> Result<Stage> {
    let name = "resampling";
    let advice = "compare `sample_rate` and `resampler` with your code, and how it mixes channels";
    let length = recording.seconds() * f64::from(theirs.rate);
    if (length - theirs.samples.len() as f64).abs() > 1.0 {
        let finding = format!("{length:.0} samples against {}", theirs.samples.len());
        return Ok(Stage { name, agrees: false, error: f64::INFINITY, finding, advice });
    }
    // A front end whose one window is the recording's first 30 seconds does nothing but resample.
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
    let error = relative_error(ours, theirs);
    let largest =
        ours.iter().zip(theirs).map(|(ours, theirs)| (ours - theirs).abs()).fold(0.0, f32::max);
    let finding = format!("at most {largest:.1e}; {:.2}% of the reference's spread", 100.0 * error);
    Stage { name, agrees: error <= tolerance, error, finding, advice }
}
