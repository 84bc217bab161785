//! Writing a model in fewer bits for a user, with a check of what that changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chorus_core::files::has_extension;
use chorus_core::{Error, Matrix, Result, WorkFolder};
use chorus_model::{Model, Windows};
use chorus_quantise::{MIN_WINDOWS, relative_error, to_float16};
use chorus_table::{Cells, Columns, CsvWriter};
use rayon::prelude::*;

use super::calibration::evenly;
use super::folder::{ASIDE, NETWORK, reserve};
use super::{CALIBRATION_WINDOWS, Calibration, Layer, ModelFiles, ModelSize, Selection};
use super::{calibrate, graph_of, load, size, telling_logits};
use crate::Env;
use crate::engines::{Changes, LoadedModel};
use crate::inputs::find_inputs;

/// The most windows on which the new model is compared with the original.
const COMPARED_WINDOWS: usize = 144;
const LAYERS_FILE: &str = "layers.csv";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    /// Weights in f16, which engines widen as they load them.
    Float16,
    Int8(Selection),
}

/// What `bench export --precision` does.
#[derive(Debug, Clone)]
pub struct Export {
    pub form: Form,
    /// Recordings and folders of them, to calibrate on and to compare on. f16 needs none.
    pub audio: Vec<PathBuf>,
    /// Counted from 0.
    pub channel: Option<usize>,
    pub skip_unreadable: bool,
    /// A new folder for the model, or a new `.onnx` file for its network alone.
    pub out: PathBuf,
}

#[derive(Debug)]
pub struct Exported {
    pub original: ModelSize,
    pub file_bytes: u64,
    /// Empty for f16.
    pub layers: Vec<Layer>,
    pub calibration_windows: usize,
    /// `None` if calibration left no window over.
    pub comparison: Option<Comparison>,
    pub warnings: Vec<String>,
}

/// The new model against the original, on windows that took no part in calibration.
#[derive(Debug, Clone, Copy)]
pub struct Comparison {
    /// Of windows, or of their frames.
    pub changes: Changes,
    /// As [`Layer::error`]; NaN if the original gives all these windows the same scores.
    pub error: f64,
}

impl Export {
    pub fn run(&self, model: &Arc<Model>, env: &Env) -> Result<Exported> {
        let is_file = has_extension(&self.out, &["onnx"]);
        let work = match is_file {
            true => WorkFolder::take_for_file(&self.out, false)?,
            false => reserve(&self.out)?,
        };
        match env.install(|| self.write_aside(model, &work, env)) {
            Ok(exported) => {
                let made = if is_file { format!("{ASIDE}/{NETWORK}") } else { ASIDE.to_owned() };
                work.publish(&made).map(|()| exported)
            }
            Err(error) => {
                work.discard();
                Err(error)
            }
        }
    }

    fn write_aside(&self, model: &Arc<Model>, work: &WorkFolder, env: &Env) -> Result<Exported> {
        let graph = graph_of(model)?;
        let [mut calibration, compared] = self.windows(model, env)?;
        let original = (!self.audio.is_empty()).then(|| load(model, env)).transpose()?;
        let (mut layers, mut warnings) = (Vec::new(), Vec::new());
        let files = match (self.form, &original) {
            (Form::Float16, _) if graph.is_quantised() => {
                let error = Error::input("the network is quantised, so f16 would not shrink it");
                return Err(error.in_file(&model.path).help("start from the network in f32"));
            }
            (Form::Float16, _) => {
                let network = to_float16(graph);
                warnings.extend(network.kept.iter().map(|name| {
                    format!(
                        "the weights `{name}` stay in f32, being too large or too small for f16"
                    )
                }));
                calibration.clear();
                ModelFiles::of(model, &network.graph, "with its weights in f16")?
            }
            (Form::Int8(selection), Some(original)) => {
                let quantised = calibrate(original, graph, &calibration, selection, env)?;
                layers = quantised.layers;
                let mut files = quantised.files.ok_or_else(|| not_worth_it(model, selection))?;
                files.0.push((LAYERS_FILE, table_of(&layers)));
                files
            }
            (Form::Int8(_), None) => {
                return Err(Error::input("int8 needs audio to calibrate on")
                    .help("add --audio with recordings like those that the model will score; they need no labels"));
            }
        };
        files.write_aside(work, &self.out)?;
        let written = Arc::new(Model::read(&work.path().join(ASIDE), Windows::AsCard, true)?);
        let mut comparison = None;
        if let Some(original) = original.filter(|_| !compared.is_empty()) {
            let new = LoadedModel::new(&written, original.backend, original.runtime)?;
            comparison = Some(compare(&new, &original, &compared, env)?);
        }
        Ok(Exported {
            original: size(model)?,
            file_bytes: files.network().len() as u64,
            layers,
            calibration_windows: calibration.len(),
            comparison,
            warnings,
        })
    }

    /// The features to calibrate on, and the others.
    fn windows(&self, model: &Model, env: &Env) -> Result<[Vec<Vec<f32>>; 2]> {
        let inputs = find_inputs(&self.audio, self.skip_unreadable)?;
        let files: Vec<&Path> = inputs.iter().map(|input| input.path.as_path()).collect();
        let Self { channel, skip_unreadable, .. } = *self;
        let audio = Calibration { files: &files, channel, skip_unreadable };
        if self.form == Form::Float16 {
            return Ok([Vec::new(), audio.features(model, COMPARED_WINDOWS, env)?]);
        }
        let mut others = audio.features(model, CALIBRATION_WINDOWS + COMPARED_WINDOWS, env)?;
        let count = (others.len() * 2 / 3).clamp(MIN_WINDOWS, CALIBRATION_WINDOWS);
        let places = evenly(others.len(), count).into_iter().rev();
        let mut calibration: Vec<Vec<f32>> = places.map(|place| others.remove(place)).collect();
        calibration.reverse();
        Ok([calibration, others])
    }
}

fn not_worth_it(model: &Model, selection: Selection) -> Error {
    let error = match selection {
        Selection::Every => Error::input("the network has no layer that Chorus can quantise")
            .help("--precision f16 halves the file"),
        Selection::Worthwhile { .. } => Error::input(
            "int8 would change this network's answers, and save too little time for that",
        )
        .help("keep it in f32, or try bf16 on openvino; for a smaller file, use --precision f16 or --all-layers"),
    };
    error.in_file(&model.path)
}

fn compare(
    new: &LoadedModel,
    original: &LoadedModel,
    windows: &[Vec<f32>],
    env: &Env,
) -> Result<Comparison> {
    let outputs = |loaded: &LoadedModel| {
        let of_batch = |batch| env.check_cancelled().and_then(|()| loaded.outputs(batch));
        // A state runs through all the windows.
        let size = if loaded.model.card.has_state() { windows.len() } else { loaded.runtime.batch };
        let batches: Vec<Matrix> = windows.par_chunks(size).map(of_batch).collect::<Result<_>>()?;
        let values = batches.iter().flat_map(Matrix::values).copied();
        Ok::<_, Error>(Matrix::new(loaded.width(), values.collect()))
    };
    let logits = |outputs: &Matrix| {
        let of_window =
            |row: &[f32]| telling_logits(original, Matrix::new(row.len(), row.to_vec()));
        outputs.rows().map(of_window).collect::<Result<Vec<_>>>()
    };
    let (given, exact) = (outputs(new)?, outputs(original)?);
    let error = relative_error(&logits(&given)?, &logits(&exact)?);
    let (given, exact) = (original.rows_of_frames(given), original.rows_of_frames(exact));
    Ok(Comparison {
        changes: Changes::between(&original.model, &given, &exact),
        error: if error.is_finite() { error } else { f64::NAN },
    })
}

fn table_of(layers: &[Layer]) -> Vec<u8> {
    let text = |cell: fn(&Layer) -> String| Cells::text(layers.iter().map(cell));
    let errors = layers.iter().map(|layer| layer.error.map_or(f32::NAN, |error| error as f32));
    let columns: Columns<'_> = vec![
        ("layer".into(), text(|layer| layer.name.clone())),
        ("operator".into(), text(|layer| layer.operator.clone())),
        ("multiply_adds".into(), text(|layer| layer.multiply_adds.to_string())),
        ("error".into(), Cells::Scores(errors.collect())),
        ("treatment".into(), text(|layer| layer.treatment.to_string())),
    ];
    let mut writer = CsvWriter::new(Vec::new());
    let written = writer
        .header(columns.iter().map(|(heading, _)| heading.as_str()))
        .and_then(|()| writer.append(&columns));
    written.and_then(|()| writer.finish()).expect("writing to memory does not fail")
}
