//! Looks for the front end that made the user's tensors, where the card's does not.

use chorus_audio::{Audio, AudioSpec};
use chorus_core::Result;
use chorus_core::backend::Format;
use chorus_finder::{Evidence, Found, STEPS, Tables, Tensor, find};
use chorus_model::Model;
use serde::Serialize;

use super::reference::{FEATURE_TOLERANCE, RESAMPLING_TOLERANCE, Reference, Stage, tolerance_for};
use crate::Env;

/// Enough samples to tell resamplers apart.
const MAX_RESAMPLED: usize = 1 << 18;
/// A card that agrees is only told of a front end that is this many times nearer.
const MUCH_NEARER: f64 = 3.0;

/// The nearest front end to the user's that was found.
#[derive(Debug, Serialize)]
pub struct FoundFrontEnd {
    /// Whether a card with these lines agrees at each stage before the network.
    pub reproduces: bool,
    /// Those stages, for such a card.
    pub stages: Vec<Stage>,
    /// The card's `[audio]`, `[windows]` and `[features]`, as TOML.
    pub lines: String,
    /// Keys that could have other values and give this tensor, though not that of every recording.
    pub undecided: Vec<&'static str>,
    /// Whether `mean` and `std` may be statistics of this one window, and no constants.
    pub has_doubtful_constants: bool,
}

/// A model's front end as its card has it.
pub(super) fn tables_of(model: &Model) -> Tables {
    Tables {
        audio: model.card.audio.clone().unwrap_or_default(),
        windows: model.card.windows.clone().unwrap_or_default(),
        features: model.card.features.clone(),
    }
}

/// `stages` are those of the card. `None` if nothing is nearer than the card.
pub(super) fn front_end(
    model: &Model,
    reference: &Reference,
    recording: Option<&Audio>,
    stages: &[Stage],
    env: &Env,
) -> Result<Option<FoundFrontEnd>> {
    // The wider tolerance for resampled features lets a wrong resampler or window function pass.
    if stages.iter().all(|stage| stage.agrees && stage.error <= FEATURE_TOLERANCE) {
        return Ok(None);
    }
    let observer = env.observer();
    observer.begin("Searching for the front end", STEPS);
    let goes_on = || {
        observer.advance(1);
        !observer.is_cancelled()
    };
    let search = || search(model, reference, recording, stages, &goes_on);
    let found = env.while_waiting("searching for the front end", search);
    observer.end();
    env.check_cancelled()?;

    let Some(Found { tables, undecided, has_doubtful_constants, .. }) = found else {
        return Ok(None);
    };
    let own = reference.front_end_stages(&tables, recording)?;
    let total = |stages: &[Stage]| stages.iter().map(|stage| stage.error).sum::<f64>();
    let reproduces = own.iter().all(|stage| stage.agrees);
    let is_news = match stages.iter().all(|stage| stage.agrees) {
        true => MUCH_NEARER * total(&own) < total(stages),
        false => reproduces || total(&own) < total(stages),
    };
    let lines = tables.lines();
    Ok(is_news.then_some(FoundFrontEnd {
        reproduces,
        stages: own,
        lines,
        undecided,
        has_doubtful_constants,
    }))
}

fn search(
    model: &Model,
    reference: &Reference,
    recording: Option<&Audio>,
    stages: &[Stage],
    goes_on: &dyn Fn() -> bool,
) -> Option<Found> {
    let mut card = tables_of(model);
    let resampled = reference.audio.as_ref().zip(recording);
    if let Some((theirs, recording)) = resampled {
        card.audio = resampling(&card.audio, recording, &theirs.samples, goes_on)?;
    }
    let rate = card.audio.sample_rate;
    let is_only_resampling = rate == model.front_end.sample_rate()
        && resampled.is_some()
        && stages[1..].iter().all(|stage| stage.agrees);
    // The search knows only windows of one length.
    let is_done = is_only_resampling || model.front_end.is_whole();
    let Some((shape, values)) = reference.tensor.as_ref().filter(|_| !is_done) else {
        return Some(Found {
            tables: card,
            error: 0.0,
            undecided: Vec::new(),
            has_doubtful_constants: false,
        });
    };
    let theirs = reference.audio.as_ref().map(|audio| Audio { rate, ..audio.clone() });
    let audio = theirs.or(recording.cloned())?;
    let evidence = Evidence {
        is_at_model_rate: reference.audio.is_some(),
        tensor: Tensor { shape, values },
        card: &card,
        input_rank: input_rank(model, shape),
        tolerance: tolerance_for(&audio, rate),
        audio,
    };
    let mut found = find(evidence, goes_on)?;
    if resampled.is_some_and(|(_, recording)| recording.rate != rate) {
        found.undecided.retain(|key| *key != "resampler");
    }
    Some(found)
}

/// `card` with the rate and the resampler that come nearest to the user's `samples`.
fn resampling(
    card: &AudioSpec,
    recording: &Audio,
    samples: &[f32],
    goes_on: &dyn Fn() -> bool,
) -> Option<AudioSpec> {
    let values = &samples[..samples.len().min(MAX_RESAMPLED)];
    let AudioSpec { sample_rate, resampler, .. } = *card;
    let audio = AudioSpec { sample_rate, resampler, ..AudioSpec::default() };
    let evidence = Evidence {
        audio: recording.clone(),
        is_at_model_rate: false,
        tensor: Tensor { shape: &[values.len()], values },
        card: &Tables { audio, ..Tables::default() },
        input_rank: 1,
        tolerance: RESAMPLING_TOLERANCE,
    };
    let AudioSpec { sample_rate, resampler, .. } = find(evidence, goes_on)?.tables.audio;
    Some(AudioSpec { sample_rate, resampler, ..card.clone() })
}

/// The axes of the network's input after the batch axis. The card may be wrong about that too.
fn input_rank(model: &Model, tensor_shape: &[usize]) -> usize {
    let network = &model.network;
    let is_file = network.format == Format::Onnx && network.built.is_none();
    let signature = is_file.then(|| chorus_graph::inspect(&network.path).ok()).flatten();
    let ranks = signature.iter().flat_map(|own| &own.inputs).filter_map(|port| port.shape.as_ref());
    match ranks.map(Vec::len).next() {
        Some(rank) => rank.saturating_sub(1),
        None if tensor_shape.len() == 4 => 3,
        None => model.front_end.input_shape().len(),
    }
}
