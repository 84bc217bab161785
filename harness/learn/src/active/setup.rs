//! A learner's input and network: a small CNN on spectrograms, or a linear layer on embeddings.

use std::path::PathBuf;

use chorus_audio::{AudioSpec, FeatureSpec, FrontEnd, Normalize, WindowSpec};
use chorus_core::learn::{LearnOptions, Learner};
use chorus_core::{Activation, Error, Result, Seed};
use chorus_graph::{Architecture, Blueprint, NetworkOptions, Pooling};
use chorus_infer::Env;
use chorus_infer::embed::{Backbone, Embedder, FeatureSet, Standardizer};
use chorus_model::Windows;

use super::LearnerSpec;
use crate::training::linear_learner;

const DEFAULT_SECONDS: f64 = 2.0;
const DEFAULT_SIZE: [usize; 2] = [32, 32];
const DEFAULT_CHANNELS: [usize; 3] = [8, 16, 32];
const DEFAULT_STEPS: usize = 40;
const DEFAULT_LEARNING_RATE: f64 = 0.003;

/// A [`LearnerSpec`], checked and with its defaults filled in.
pub(crate) struct LearnerSetup {
    pub input: LearnerInput,
    pub(super) steps: usize,
    pub learning_rate: f64,
}

pub(crate) enum LearnerInput {
    Spectrogram(Box<SpectrogramInput>),
    Backbone(Box<Backbone>),
}

pub(crate) struct SpectrogramInput {
    embedder: Embedder,
    network: NetworkOptions,
    /// The front end, as a card's tables give it.
    pub tables: (AudioSpec, WindowSpec, FeatureSpec),
}

impl SpectrogramInput {
    pub fn blueprint(&self) -> Blueprint<'_> {
        Blueprint {
            architecture: Architecture::BlockCnn,
            options: &self.network,
            input_shape: self.embedder.front_end().input_shape(),
            classes: 1,
            dropout: 0.0,
        }
    }
}

impl LearnerSetup {
    /// `lowest_rate` is the lowest sample rate among the recordings. `resolve` finds a backbone from
    /// its path as written, and `windows` places its windows. Errors name their key in `spec`.
    pub fn new(
        spec: &LearnerSpec,
        lowest_rate: u32,
        windows: Windows,
        resolve: impl Fn(&str) -> PathBuf,
        env: &Env,
    ) -> Result<Self> {
        spec.check()?;
        let input = match &spec.backbone {
            Some(written) => {
                let backbone =
                    Backbone::load(&resolve(written), spec.embedding.as_deref(), windows, env)
                        .map_err(
                            |error| if error.has_key() { error } else { error.at("backbone") },
                        )?;
                LearnerInput::Backbone(Box::new(backbone))
            }
            None => {
                let size = spec.size.unwrap_or(DEFAULT_SIZE);
                let tables = front_end(spec, size, lowest_rate)?;
                let (audio, windows, features) = &tables;
                let embedder =
                    Embedder::features(FrontEnd::new(audio, windows, Some(features))?.into());
                let network = network(spec, size)?;
                LearnerInput::Spectrogram(Box::new(SpectrogramInput { embedder, network, tables }))
            }
        };
        Ok(Self {
            input,
            steps: spec.steps.unwrap_or(DEFAULT_STEPS),
            learning_rate: spec.learning_rate.unwrap_or(DEFAULT_LEARNING_RATE),
        })
    }

    pub fn embedder(&self) -> &Embedder {
        match &self.input {
            LearnerInput::Spectrogram(input) => &input.embedder,
            LearnerInput::Backbone(backbone) => &backbone.embedder,
        }
    }

    /// Standardises embeddings, which needs no label. Spectrograms are standardised already.
    pub fn prepare(&self, features: &mut FeatureSet) -> Option<Standardizer> {
        let is_backbone = matches!(self.input, LearnerInput::Backbone(_));
        is_backbone.then(|| features.standardizer()).inspect(|own| features.standardize(own))
    }

    /// The frames in each of a spectrogram's rows; `None` for embeddings.
    pub fn frames(&self) -> Option<usize> {
        match &self.input {
            LearnerInput::Spectrogram(input) => {
                input.embedder.front_end().input_shape().last().copied()
            }
            LearnerInput::Backbone(_) => None,
        }
    }

    /// An untrained learner with one output.
    pub fn learner(&self, seed: Seed, env: &Env) -> Result<Box<dyn Learner>> {
        let options = LearnOptions { weight_decay: 0.01, ..LearnOptions::new(Activation::Sigmoid) };
        match &self.input {
            LearnerInput::Spectrogram(input) => {
                env.trainer()?.learner(&input.blueprint().start(seed, None)?.network, &options)
            }
            LearnerInput::Backbone(backbone) => {
                linear_learner([backbone.width(), 1], 0.0, &options, seed, env)
            }
        }
    }
}

/// A log-mel spectrogram of `[mels, frames]` across the band.
fn front_end(
    spec: &LearnerSpec,
    [mels, frames]: [usize; 2],
    lowest_rate: u32,
) -> Result<(AudioSpec, WindowSpec, FeatureSpec)> {
    let nyquist = f64::from(lowest_rate) / 2.0;
    let [low, high] = spec.band_hz.unwrap_or([0.0, nyquist]);
    if high > nyquist {
        let error = Error::input(format!(
            "the band reaches {high} Hz, but a recording at {lowest_rate} Hz ends at {nyquist} Hz"
        ));
        return Err(error.help("lower the band's upper edge").at("band_hz"));
    }
    let rate = rate_for(high, lowest_rate);
    let seconds = spec.seconds.unwrap_or(DEFAULT_SECONDS);
    let hop = (seconds * f64::from(rate)) as usize / frames;
    // Frames overlap by half or more, and no mel is narrower than a bin.
    let n_fft =
        (2 * hop).max((f64::from(rate) * mels as f64 / (high - low)) as usize).next_power_of_two();
    if hop == 0 || n_fft > (hop * frames).min(1 << 16) {
        let error = Error::input(format!(
            "{seconds} s from {low} to {high} Hz do not make a spectrogram of {mels} by {frames}"
        ));
        return Err(error
            .help("change the length of a window, the band or the spectrogram's size")
            .at("seconds"));
    }
    let features = FeatureSpec {
        n_fft: Some(n_fft),
        hop: Some(hop),
        mels: Some(mels),
        fmin: Some(low),
        fmax: Some(high),
        frames: Some(frames),
        standardize: Some(true),
        ..FeatureSpec::default()
    };
    let windows = WindowSpec {
        seconds: Some(seconds),
        normalize: Some(Normalize::Peak),
        ..WindowSpec::default()
    };
    let audio = AudioSpec { sample_rate: rate, ..AudioSpec::default() };
    Ok((audio, windows, features))
}

/// A rate that holds sound up to `high_hz` with room to spare, and is no higher than the recording's.
pub(crate) fn rate_for(high_hz: f64, own_rate: u32) -> u32 {
    own_rate.min(((5.0 * high_hz) as u32).next_multiple_of(100).max(100))
}

/// Pools over time only, so that a call's pitch matters and its position in the window does not.
fn network(spec: &LearnerSpec, size: [usize; 2]) -> Result<NetworkOptions> {
    let channels = spec.channels.clone().unwrap_or(DEFAULT_CHANNELS.into());
    let max_blocks = size[0].min(size[1]).ilog2() as usize;
    if !(1..=max_blocks).contains(&channels.len()) {
        let error = Error::input(format!(
            "`channels` lists {} blocks, and each halves the spectrogram",
            channels.len()
        ));
        return Err(error.help(format!("give from 1 to {max_blocks}")).at("channels"));
    }
    Ok(NetworkOptions {
        grid: Some([size[0] >> channels.len(), 1]),
        channels: Some(channels),
        dense: Some(Vec::new()),
        pool: Some(Pooling::Max),
        ..NetworkOptions::default()
    })
}
