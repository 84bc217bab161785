//! MFCCs. Their cosine transform follows the logarithm, so that cannot be solved for, and the
//! libraries' own habits are tried instead.

use chorus_audio::{FeatureSpec, Log, MelNorm, Preset};

use crate::Tables;
use crate::analysis::Analysis;
use crate::scaling::{SIXTEEN_BITS, per_window, without_scaling};
use crate::tables::NORMALIZATIONS;
use crate::target::Target;

const USUAL_MELS: [usize; 11] = [20, 23, 24, 26, 32, 40, 48, 64, 80, 96, 128];

/// The same analysis with each usual number of mels and with one more or less, at either power:
/// fewer filters of magnitudes can imitate more filters of power.
pub(crate) fn banks(analysis: &Analysis) -> Vec<Analysis> {
    let counts = USUAL_MELS.into_iter().chain([analysis.mels - 1, analysis.mels + 1]);
    let counts =
        counts.chain(analysis.later.mfcc).filter(|mels| Some(*mels) >= analysis.later.mfcc);
    let with_mels = |mels: usize| {
        // The cosines reach half a filter beyond the outer centres, and should keep their reach.
        let [low, high] = analysis.band_hz.map(|hz| analysis.scale.to_mel(hz));
        let reach = (high - low) * analysis.mels as f64 / (analysis.mels + 1) as f64;
        let half = reach * (mels + 1) as f64 / mels as f64 / 2.0;
        let hz = |side: f64| {
            analysis.scale.to_hz((low + high) / 2.0 + side * half).clamp(0.0, analysis.nyquist())
        };
        [1.0, 2.0].map(|power| Analysis {
            mels,
            power,
            band_hz: [-1.0, 1.0].map(hz),
            ..analysis.clone()
        })
    };
    counts.flat_map(with_mels).collect()
}

pub(crate) fn logarithms(analysis: &Analysis) -> Vec<Analysis> {
    let later = usual_logarithms(&analysis.later).into_iter();
    later.map(|later| Analysis { later, ..analysis.clone() }).collect()
}

/// Those of librosa, torchaudio, TensorFlow and Kaldi, under each norm.
fn usual_logarithms(spec: &FeatureSpec) -> Vec<FeatureSpec> {
    let natural = |offset: f64, floor: f64| FeatureSpec {
        log: Some(Log::Ln),
        log_offset: Some(offset),
        log_floor: Some(floor),
        ..without_scaling(spec)
    };
    let decibels = |top_db: f64| FeatureSpec {
        log: Some(Log::Db),
        db_multiplier: Some(10.0),
        top_db: Some(top_db),
        ..natural(0.0, 1e-10)
    };
    let kaldi = natural(0.0, f32::EPSILON.into());
    let sixteen_bits = FeatureSpec { sample_scale: Some(SIXTEEN_BITS), ..kaldi.clone() };
    let specs = [decibels(80.0), decibels(f64::INFINITY), natural(1e-6, 0.0), kaldi, sixteen_bits];
    let normed = |spec: FeatureSpec| {
        [MelNorm::Slaney, MelNorm::None]
            .map(|norm| FeatureSpec { mel_norm: Some(norm), ..spec.clone() })
    };
    specs.into_iter().flat_map(normed).collect()
}

/// `base` with what scales whole rows: the logarithm's base, the lifter and the energy.
pub(crate) fn solve(target: &Target<'_>, base: &Tables, card: &Tables) -> Option<Tables> {
    let spec = base.features.as_ref()?;
    let with = |spec: FeatureSpec| Tables { features: Some(spec), ..base.clone() };
    let twice = 2.0 * spec.mfcc? as f64;
    let lifters = [
        (spec.preset, 0.0),
        (Preset::Kaldi, 22.0),
        (Preset::Librosa, 22.0),
        (Preset::Librosa, twice),
        (Preset::Tensorflow, 0.0),
    ];
    let mut candidates = Vec::new();
    for spec in usual_logarithms(spec) {
        for (preset, lifter) in lifters {
            let spec = FeatureSpec { preset, lifter: Some(lifter), ..spec.clone() };
            let with_energy = |floor: f64| FeatureSpec {
                energy: Some(true),
                energy_floor: Some(floor),
                ..spec.clone()
            };
            if preset == Preset::Kaldi {
                candidates.extend([0.0, 1.0].map(with_energy));
            }
            candidates.push(FeatureSpec { energy: None, energy_floor: None, ..spec });
        }
    }
    let normalized = |tables: Tables| {
        NORMALIZATIONS.map(|normalize| tables.with(|own| own.windows.normalize = Some(normalize)))
    };
    let best = target.likeliest(candidates.into_iter().map(with).collect(), card)?.features?;
    let finals = [usual_logarithms(&best), per_window(&best)].concat();
    target.likeliest(finals.into_iter().map(with).flat_map(normalized).collect(), card)
}
