//! What the files that Hugging Face's `save_pretrained` writes say of an exported model.

use std::collections::BTreeMap;
use std::path::Path;

use chorus_audio::AstPreprocessor;
use chorus_core::files::read_text;
use chorus_core::{Activation, Error, Result};
use chorus_graph::{CONFIG_FILE, PREPROCESSOR_FILE};
use serde::Deserialize;
use serde_json::Value;

use super::source::Source;

/// From version 5, `transformers` saves a processor's feature extractor in here.
const PROCESSOR_FILE: &str = "processor_config.json";

/// The values of `model_type` whose feature extractor is wav2vec 2.0's.
const WAVEFORM_TYPES: [&str; 9] = [
    "wav2vec2",
    "wav2vec2-conformer",
    "hubert",
    "wavlm",
    "data2vec-audio",
    "sew",
    "sew-d",
    "unispeech",
    "unispeech-sat",
];
const WHISPER_TYPE: &str = "whisper";
const AST_TYPE: &str = "audio-spectrogram-transformer";

pub(super) struct Pretrained {
    config: Config,
    extractor: Option<Extractor>,
}

/// `config.json`.
#[derive(Default, Deserialize)]
struct Config {
    model_type: Option<String>,
    architectures: Option<Vec<String>>,
    problem_type: Option<String>,
    id2label: Option<BTreeMap<usize, Value>>,
}

/// `preprocessor_config.json`. What it leaves out has the default of its class.
#[derive(Deserialize)]
struct Extractor {
    feature_extractor_type: Option<String>,
    sampling_rate: Option<u32>,
    do_normalize: Option<bool>,
    feature_size: Option<usize>,
    n_fft: Option<usize>,
    hop_length: Option<usize>,
    chunk_length: Option<f64>,
    num_mel_bins: Option<usize>,
    max_length: Option<usize>,
    mean: Option<f64>,
    std: Option<f64>,
}

/// The `model_type` in this `config.json`, if such a model runs only once it is exported.
pub(super) fn type_to_export(config: &Path) -> Option<String> {
    let model_type = read_json(config).ok()?.get("model_type")?.as_str()?.to_owned();
    (model_type == WHISPER_TYPE || WAVEFORM_TYPES.contains(&model_type.as_str()))
        .then_some(model_type)
}

fn read_json(path: &Path) -> Result<Value> {
    serde_json::from_str(&read_text(path)?).map_err(|cause| unreadable(path, &cause))
}

fn unreadable(path: &Path, cause: &serde_json::Error) -> Error {
    Error::input(cause)
        .in_file(path)
        .help("write it again with `save_pretrained`, or move it away if it is not this model's")
}

impl Pretrained {
    /// `None` if no such files lie with the weights.
    pub fn read(source: &Source) -> Result<Option<Self>> {
        // Other programs have a `config.json` too, which need not even be JSON.
        let config = source.neighbour(CONFIG_FILE)?.and_then(|path| match read_text(&path) {
            Ok(text) if text.contains("\"model_type\"") || text.contains("\"id2label\"") => {
                Some(serde_json::from_str(&text).map_err(|cause| unreadable(&path, &cause)))
            }
            _ => None,
        });
        let config: Option<Config> = config.transpose()?;
        let settings = match source.neighbour(PREPROCESSOR_FILE)? {
            Some(path) => Some((read_json(&path)?, path)),
            None => match source.neighbour(PROCESSOR_FILE)? {
                Some(path) => read_json(&path)?.get("feature_extractor").cloned().zip(Some(path)),
                None => None,
            },
        };
        let extractor = settings
            .map(|(json, path)| {
                Extractor::deserialize(json).map_err(|cause| unreadable(&path, &cause))
            })
            .transpose()?;
        Ok((config.is_some() || extractor.is_some())
            .then(|| Self { config: config.unwrap_or_default(), extractor }))
    }

    /// In the order of the outputs; none unless `id2label` counts from 0 without a gap.
    pub fn into_labels(self) -> Vec<String> {
        let names = self.config.id2label.filter(|map| map.keys().copied().eq(0..map.len()));
        let text = |name: Value| name.as_str().map_or_else(|| name.to_string(), str::to_owned);
        names.into_iter().flat_map(BTreeMap::into_values).map(text).collect()
    }

    /// Whether the model is one of the library's classifiers, all of which give logits.
    pub fn gives_logits(&self) -> bool {
        self.config.architectures.iter().flatten().any(|class| class.ends_with("Classification"))
    }

    /// The activation that the model was trained with, where the files show it.
    pub fn activation(&self) -> Option<Activation> {
        // These heads have only a cross-entropy loss. AST's has both, and AudioSet's models do not
        // say that they used the sigmoid.
        let has_softmax_loss = |class: &String| {
            class.ends_with("ForSequenceClassification") || class == "WhisperForAudioClassification"
        };
        match self.config.problem_type.as_deref() {
            Some("multi_label_classification") => Some(Activation::Sigmoid),
            Some("single_label_classification") => Some(Activation::Softmax),
            Some(_) => None,
            None if self.config.id2label.as_ref().is_some_and(|labels| labels.len() == 1) => None,
            None => {
                let mut classes = self.config.architectures.iter().flatten();
                classes.any(has_softmax_loss).then_some(Activation::Softmax)
            }
        }
    }

    /// The card's tables, if the feature extractor is a known one and gives inputs of this shape.
    pub fn front_end(&self, shape: &[Option<usize>]) -> Option<String> {
        let extractor = self.extractor.as_ref()?;
        let class = extractor.feature_extractor_type.as_deref();
        let model_type = self.config.model_type.as_deref().filter(|_| class.is_none());
        let rate = extractor.sampling_rate.unwrap_or(16_000);
        let tables = match (class, model_type) {
            (Some("WhisperFeatureExtractor"), _) | (_, Some(WHISPER_TYPE)) => {
                extractor.whisper(rate, shape)
            }
            (Some("ASTFeatureExtractor"), _) | (_, Some(AST_TYPE)) => extractor.ast(rate, shape),
            (Some("Wav2Vec2FeatureExtractor"), _) => extractor.waveform(rate, shape),
            (_, Some(name)) if WAVEFORM_TYPES.contains(&name) => extractor.waveform(rate, shape),
            _ => None,
        }?;
        Some(format!(
            "\n# From the model's feature extractor.\n[audio]\nsample_rate = {rate}\n\n{tables}"
        ))
    }
}

/// Whether a network's input can have these sizes.
fn fits(shape: &[Option<usize>], sizes: [usize; 2]) -> bool {
    shape.len() == 2 && shape.iter().zip(sizes).all(|(axis, size)| axis.is_none_or(|n| n == size))
}

impl Extractor {
    fn waveform(&self, rate: u32, shape: &[Option<usize>]) -> Option<String> {
        let length = match *shape {
            [None] => "whole = true".to_owned(),
            [Some(samples)] => format!("seconds = {:?}", samples as f64 / f64::from(rate)),
            _ => return None,
        };
        let normalize =
            if self.do_normalize.unwrap_or(true) { "normalize = \"standardize\"\n" } else { "" };
        Some(format!("[windows]\n{length}\n{normalize}"))
    }

    fn whisper(&self, rate: u32, shape: &[Option<usize>]) -> Option<String> {
        let (mels, n_fft) = (self.feature_size.unwrap_or(80), self.n_fft.unwrap_or(400));
        let (hop, seconds) = (self.hop_length.unwrap_or(160), self.chunk_length.unwrap_or(30.0));
        let frames = ((seconds * f64::from(rate)) as usize).checked_div(hop)?;
        // Whisper's filters end at 8 kHz, whatever the rate.
        fits(shape, [mels, frames]).then(|| {
            format!("[windows]\nseconds = {seconds:?}\n\n[features]\npreset = \"whisper\"\nn_fft = {n_fft}\nhop = {hop}\nmels = {mels}\nfmax = 8000\n")
        })
    }

    fn ast(&self, rate: u32, shape: &[Option<usize>]) -> Option<String> {
        let preprocessor = AstPreprocessor {
            sampling_rate: rate,
            num_mel_bins: self.num_mel_bins.unwrap_or(128),
            max_length: self.max_length.unwrap_or(1024),
            do_normalize: self.do_normalize.unwrap_or(true),
            mean: self.mean.unwrap_or(-4.267_739_3),
            std: self.std.unwrap_or(4.568_997_4),
        };
        let (_, windows, features) = preprocessor.specs();
        let (windows, features) =
            (toml::to_string(&windows).ok()?, toml::to_string(&features).ok()?);
        fits(shape, [preprocessor.max_length, preprocessor.num_mel_bins])
            .then(|| format!("[windows]\n{windows}\n[features]\n{features}"))
    }
}
