//! Stage 6: the shortest card that is as near, with round numbers and the preset that says the most.

use chorus_audio::{Preset, Resampler};
use rayon::prelude::*;

use crate::Tables;
use crate::numbers::{MAX_DIGITS, lowest, rounded};
use crate::target::{Target, is_as_near};

const PRESETS: [Preset; 5] =
    [Preset::Librosa, Preset::Torchaudio, Preset::Kaldi, Preset::Whisper, Preset::Tensorflow];
const FITTED: [&str; 10] = [
    "features.pcen.gain",
    "features.pcen.power",
    "features.pcen.bias",
    "features.pcen.b",
    "features.pcen.time_constant",
    "features.log_offset",
    "features.log_floor",
    "features.top_db",
    "features.std",
    "features.mean",
];
/// Keys that can only leave together, or whose defaults depend on each other.
const GROUPS: [&[&str]; 4] = [
    &["features.mean", "features.std", "features.scale"],
    &["features.log_offset", "features.log_floor"],
    &["features.center", "features.pad_mode", "features.pad_end"],
    &["features.frames", "features.pad"],
];
/// A reader looks for these, even where they are the preset's.
const ALWAYS_SHOWN: [&str; 4] =
    ["features.n_fft", "features.hop", "features.mels", "features.mfcc"];

/// `tables` must leave nothing to their preset.
pub(crate) fn simplify(target: &Target<'_>, tables: Tables, card: &Tables) -> Tables {
    let tables = round_numbers(target, tables);
    let best = target.distance(&tables);
    // An axis of one channel changes no value, but the network needs it where it is.
    let shape = |tables: &Tables| tables.front_end().map(|own| own.input_shape().to_vec());
    let own_shape = shape(&tables);
    let is_near =
        |other: &Tables| shape(other) == own_shape && is_as_near(target.distance(other), best);
    let shortest = |preset: Preset| {
        let start = Some(tables.with_features(|own| own.preset = preset)).filter(is_near)?;
        let short = drop_keys(start, card, is_near);
        let is_cards = card.features.as_ref().is_some_and(|own| own.preset == preset);
        Some((short.keys().len() as f64 - if is_cards { 0.5 } else { 0.0 }, short))
    };
    let spellings: Vec<_> = PRESETS.into_par_iter().filter_map(shortest).collect();
    lowest(spellings).map_or(tables, |(_, shortest)| shortest)
}

fn round_numbers(target: &Target<'_>, mut tables: Tables) -> Tables {
    let mut best = target.distance(&tables);
    // Two numbers that were fitted together may only be rounded together.
    for keys in [&FITTED[..5], &FITTED[8..]].into_iter().chain(FITTED.chunks(1)) {
        let to_digits = |digits: usize| {
            tables.with_keys(|all| {
                for key in keys {
                    if let Some(toml::Value::Float(value)) = all.get_mut(*key) {
                        *value = rounded(*value, digits);
                    }
                }
            })
        };
        let mut rounder = (1..=MAX_DIGITS).filter_map(to_digits);
        if let Some(rounder) = rounder.find(|one| is_as_near(target.distance(one), best)) {
            best = best.min(target.distance(&rounder));
            tables = rounder;
        }
    }
    tables
}

fn drop_keys(mut tables: Tables, card: &Tables, is_near: impl Fn(&Tables) -> bool) -> Tables {
    // The recording may not show what the card says of itself and of later windows, so that stays.
    let (written, own) = (card.keys(), tables.keys());
    let stays = |key: &str| {
        ALWAYS_SHOWN.contains(&key)
            || (!key.starts_with("features.") && written.get(key) == own.get(key))
    };
    let singles: Vec<&str> = own.keys().map(String::as_str).filter(|key| !stays(key)).collect();
    for keys in GROUPS.into_iter().chain(singles.chunks(1)).chain(singles.chunks(1)) {
        let without = tables.with_keys(|all| all.retain(|key, _| !keys.contains(&key.as_str())));
        if let Some(without) = without.filter(|without| *without != tables && is_near(without)) {
            tables = without;
        }
    }
    tables
}

/// The settings that could be otherwise without changing this tensor, though they change others.
pub(crate) fn undecided(target: &Target<'_>, tables: &Tables) -> Vec<&'static str> {
    let best = target.distance(tables);
    let is_open =
        |values: Vec<Tables>| values.iter().all(|other| is_as_near(target.distance(other), best));
    let resamplers = [Resampler::Soxr, Resampler::Torchaudio];
    let resamplers = resamplers.map(|one| tables.with(|own| own.audio.resampler = Some(one)));
    let limits = [80.0, f64::INFINITY].map(|db| tables.with_features(|own| own.top_db = Some(db)));
    let floors = [0.0, 1e-10].map(|floor| tables.with_features(|own| own.log_floor = Some(floor)));
    let mut keys = Vec::from_iter(is_open(resamplers.into()).then_some("resampler"));
    if let Some(spec) = &tables.features {
        keys.extend(is_open(limits.into()).then_some("top_db"));
        keys.extend((spec.log_offset.is_none() && is_open(floors.into())).then_some("log_floor"));
    }
    keys
}
