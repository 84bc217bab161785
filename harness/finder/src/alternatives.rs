//! The front ends that are most often mistaken for a given one.

use std::collections::HashSet;

use chorus_audio::{DbReference, FeatureSpec, Log, MelNorm, MelScale, PadMode, Preset, Taper};

use crate::Tables;
use crate::scaling::SIXTEEN_BITS;
use crate::tables::{NORMALIZATIONS, RESAMPLERS};

/// `card` with one habit changed at a time. Each gives an input of the same shape, and no two give
/// the same one. Other resamplers are among them if some recording `is_resampled`.
pub fn likely_alternatives(card: &Tables, is_resampled: bool) -> Vec<Tables> {
    let Some(own) = card.front_end() else { return Vec::new() };
    let resamplers = RESAMPLERS.into_iter().filter(|_| is_resampled);
    let mut all: Vec<Tables> =
        resamplers.map(|one| card.with(|own| own.audio.resampler = Some(one))).collect();
    all.extend(NORMALIZATIONS.map(|one| card.with(|own| own.windows.normalize = Some(one))));
    let specs = card.features.iter().flat_map(other_features);
    all.extend(specs.map(|spec| Tables { features: Some(spec), ..card.clone() }));

    let mut seen = HashSet::from([own.fingerprint()]);
    all.retain(|tables| {
        let same_shape =
            tables.front_end().filter(|other| other.input_shape() == own.input_shape());
        same_shape.is_some_and(|other| seen.insert(other.fingerprint()))
    });
    all
}

/// Of two that give one front end the first is kept, so those that change less come first.
fn other_features(spec: &FeatureSpec) -> Vec<FeatureSpec> {
    let with = |change: &dyn Fn(&mut FeatureSpec)| {
        let mut changed = spec.clone();
        change(&mut changed);
        changed
    };
    let (scales, norms) = ([MelScale::Slaney, MelScale::Htk], [MelNorm::Slaney, MelNorm::None]);
    let mut all = Vec::new();
    all.extend([Preset::Librosa, Preset::Torchaudio].map(|one| with(&|own| own.preset = one)));
    all.extend(scales.map(|one| with(&|own| own.mel_scale = Some(one))));
    all.extend(norms.map(|one| with(&|own| own.mel_norm = Some(one))));
    for (scale, norm) in scales.into_iter().zip(norms) {
        all.push(with(&|own| (own.mel_scale, own.mel_norm) = (Some(scale), Some(norm))));
    }
    all.extend([0.0, 50.0].map(|hz| with(&|own| own.fmin = Some(hz))));
    all.extend([None, Some(8000.0)].map(|hz| with(&|own| own.fmax = hz)));
    all.extend([1.0, 2.0].map(|one| with(&|own| own.power = Some(one))));

    for n_fft in spec.n_fft.into_iter().flat_map(|n_fft| [n_fft / 2, 2 * n_fft]) {
        all.push(with(&|own| own.n_fft = Some(n_fft)));
    }
    all.extend([Taper::Hann, Taper::Hamming].map(|one| with(&|own| own.window = Some(one))));
    all.extend(
        [PadMode::Constant, PadMode::Reflect].map(|one| with(&|own| own.pad_mode = Some(one))),
    );
    all.extend([0.0, 0.97].map(|factor| with(&|own| own.preemphasis = Some(factor))));
    if spec.preset == Preset::Kaldi {
        all.extend([None, Some(SIXTEEN_BITS)].map(|scale| with(&|own| own.sample_scale = scale)));
    }

    all.extend([80.0, f64::INFINITY].map(|db| with(&|own| own.top_db = Some(db))));
    all.extend([DbReference::One, DbReference::Max].map(|to| with(&|own| own.db_ref = Some(to))));
    let logarithms = [
        (Log::Db, None),
        (Log::Ln, None),
        (Log::Ln, Some(1e-6)),
        (Log::Ln, Some(1.0)),
        (Log::Log10, None),
    ];
    all.extend(logarithms.map(|(log, log_offset)| FeatureSpec {
        log: Some(log),
        log_offset,
        log_floor: None,
        db_multiplier: None,
        db_ref: None,
        top_db: None,
        pcen: None,
        ..spec.clone()
    }));
    let unscaled = FeatureSpec { mean: None, std: None, scale: None, ..spec.clone() };
    for (standardize, min_max) in [(None, None), (Some(true), None), (None, Some(true))] {
        all.push(FeatureSpec { standardize, min_max, ..unscaled.clone() });
    }
    all.push(FeatureSpec { mean: Some(0.0), std: Some(1.0), scale: Some(1.0), ..unscaled });
    all
}
