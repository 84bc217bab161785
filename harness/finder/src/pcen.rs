//! PCEN. Its gain and smoothing are fitted with the framing. Its bias and power only bend each
//! value, so they can wait for the end.

use chorus_audio::{FeatureSpec, Log, MelNorm, Normalize, PcenSpec, PcenStart};

use crate::Tables;
use crate::analysis::Analysis;
use crate::gauss_newton::{Residuals, minimise};
use crate::rows::Rows;
use crate::scaling::{per_window, without_scaling};
use crate::target::Target;

/// librosa's manual multiplies the spectrogram by this first.
const THIRTY_TWO_BITS: f64 = 2_147_483_648.0;
/// With less, PCEN could pass for a logarithm.
const MIN_GAIN: f64 = 0.25;
const USUAL_GAIN: f64 = 0.98;
const USUAL_SHARE: f64 = 0.04;

/// The same framing and filters, with each energy divided by its past and nothing more.
pub(crate) fn start(analysis: &Analysis) -> Analysis {
    let pcen = PcenSpec {
        gain: Some(USUAL_GAIN),
        b: Some(USUAL_SHARE),
        bias: Some(0.0),
        power: Some(1.0),
        start: Some(PcenStart::FirstFrame),
        ..PcenSpec::default()
    };
    let later = without_scaling(&analysis.later);
    analysis.with(|own| own.later = FeatureSpec { log: Some(Log::Pcen), pcen: Some(pcen), ..later })
}

fn with_pcen(spec: &mut FeatureSpec, change: impl FnOnce(&mut PcenSpec)) {
    change(spec.pcen.get_or_insert_default());
}

/// The choices that set the size of the energies, beside the one that the smoothing starts from.
pub(crate) fn gains(analysis: &Analysis) -> Vec<Analysis> {
    let scales = [None, Some(THIRTY_TWO_BITS.powf(analysis.power.recip())), Some(THIRTY_TWO_BITS)];
    let mut all = Vec::new();
    for sample_scale in scales {
        for norm in [MelNorm::Slaney, MelNorm::None] {
            all.extend([PcenStart::One, PcenStart::FirstFrame].map(|start| {
                analysis.with(|own| {
                    (own.later.sample_scale, own.later.mel_norm) = (sample_scale, Some(norm));
                    with_pcen(&mut own.later, |pcen| pcen.start = Some(start));
                })
            }));
        }
    }
    all
}

/// [`gains`] at both powers. Another gain can imitate another power, so each needs its own fit.
pub(crate) fn at_each_power(analysis: &Analysis) -> Vec<Analysis> {
    [1.0, 2.0]
        .into_iter()
        .flat_map(|power| gains(&analysis.with(|own| own.power = power)))
        .collect()
}

pub(crate) fn with_fitted_smoothing(rows: &Rows<'_>, start: Analysis) -> Analysis {
    let pcen = start.later.pcen.unwrap_or_default();
    let point = [pcen.gain.unwrap_or(USUAL_GAIN), pcen.b.unwrap_or(USUAL_SHARE).ln()];
    let at = |[gain, ln_share]: [f64; 2]| {
        start.with(|own| {
            with_pcen(&mut own.later, |pcen| {
                (pcen.gain, pcen.b) = (Some(gain), Some(ln_share.exp()))
            })
        })
    };
    let clamp =
        |[gain, ln_share]: [f64; 2]| [gain.clamp(MIN_GAIN, 1.5), ln_share.clamp(-9.0, -0.01)];
    at(minimise(point, [0.002, 0.005], clamp, |point| rows.residuals(&at(point))))
}

/// `base` with all four numbers fitted to the tensor.
pub(crate) fn solve(target: &Target<'_>, base: &Tables, card: &Tables) -> Option<Tables> {
    let spec = base.features.as_ref()?;
    let (pcen, scale) = (spec.pcen?, target.deviation * (target.values.len() as f64).sqrt());
    let frames_per_second = f64::from(base.audio.sample_rate) / spec.hop? as f64;
    let share = pcen.b.or(pcen.time_constant.map(|seconds| {
        let square = (seconds * frames_per_second).powi(2);
        ((1.0 + 4.0 * square).sqrt() - 1.0) / (2.0 * square)
    }))?;
    let fit = |base: Tables, is_scaled: bool| {
        let at = |[gain, ln_share, ln_bias, power]: [f64; 4]| {
            let (b, bias) = (Some(ln_share.exp()), Some(ln_bias.exp()));
            let (gain, power) = (Some(gain), Some(power));
            let pcen = PcenSpec { gain, b, bias, power, time_constant: None, ..pcen };
            base.with_features(|own| {
                (own.standardize, own.min_max) = (None, None);
                (own.pcen, own.mean, own.std) = (Some(pcen), Some(0.0), Some(1.0))
            })
        };
        let residuals = |point: [f64; 4]| {
            let mut ours = target.ours(&at(point))?;
            if is_scaled {
                target.bring_nearest(&mut ours)?;
            }
            let misses = ours.iter().zip(&target.values).map(|(a, b)| (a - b) / scale as f32);
            // The first frames may have the wrong padding, and are better as rows of their own.
            Some(Residuals(Vec::from_iter(misses).chunks(64).map(<[f32]>::to_vec).collect()))
        };
        let clamp = |[gain, ln_share, ln_bias, power]: [f64; 4]| {
            [
                gain.clamp(MIN_GAIN, 1.5),
                ln_share.clamp(-9.0, -0.01),
                ln_bias.clamp(-9.0, 9.0),
                power.clamp(0.02, 1.5),
            ]
        };
        let start = [pcen.gain.unwrap_or(USUAL_GAIN), share.ln(), 2f64.ln(), 0.5];
        let nudges = [0.001, 0.005, 0.005, 0.001];
        at(minimise(start, nudges, clamp, residuals))
    };
    let in_seconds = |tables: &Tables| {
        tables.with_features(|own| {
            with_pcen(own, |pcen| {
                pcen.time_constant = pcen.b.take().map(|b| (1.0 - b).sqrt() / b / frames_per_second)
            })
        })
    };
    let mut fitted = Vec::new();
    // PCEN takes out most of any gain, so the rows alone could not tell these apart.
    let norms = [MelNorm::Slaney, MelNorm::None];
    for (norm, normalize) in
        norms.into_iter().flat_map(|norm| [(norm, Normalize::None), (norm, Normalize::Peak)])
    {
        let base = base.with(|own| own.windows.normalize = Some(normalize));
        let base = base.with_features(|own| own.mel_norm = own.mel_norm.and(Some(norm)));
        let scaled = fit(base.clone(), true);
        let specs = scaled.features.iter().flat_map(per_window);
        fitted.extend(specs.map(|spec| Tables { features: Some(spec), ..base.clone() }));
        fitted.extend([fit(base, false), scaled]);
    }
    target.likeliest(fitted.iter().flat_map(|one| [in_seconds(one), one.clone()]).collect(), card)
}
