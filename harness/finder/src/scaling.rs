//! Stage 4: the norm, the logarithm and the scaling, which are solved for rather than searched.
//!
//! With the right energies `e`, each window's values are `slope * ln(max(e + offset, floor)) +
//! intercept`, or a line in `e` itself. Only the offset needs a search, in one dimension.

use std::f64::consts::LN_10;

use chorus_audio::{DbReference, FeatureSpec, Log, MelNorm, Normalize};
use rayon::prelude::*;

use crate::Tables;
use crate::numbers::{Line, largest, least, lowest, quantile, rounded};
use crate::tables::NORMALIZATIONS;
use crate::target::{Target, sample};

/// The values of 16-bit samples, as Kaldi reads them.
pub(crate) const SIXTEEN_BITS: f64 = 32_768.0;

/// `base` with the likeliest of the scalings that bring it nearest.
pub(crate) fn solve(target: &Target<'_>, base: &Tables, card: &Tables) -> Option<Tables> {
    let spec = without_scaling(base.features.as_ref()?);
    // The rows of a filter bank have shown their power but not their norm. Those of single bins have neither.
    let banks = match spec.mel_norm {
        Some(_) => [MelNorm::None, MelNorm::Slaney]
            .map(|norm| FeatureSpec { mel_norm: Some(norm), ..spec.clone() }),
        None => [2.0, 1.0].map(|power| FeatureSpec { power: Some(power), ..spec.clone() }),
    };
    let energies = |(bank, normalize): (&FeatureSpec, Normalize)| {
        let tables = base.with(|own| {
            (own.features, own.windows.normalize) = (Some(bank.clone()), Some(normalize))
        });
        Some((Curve::fit(target, &target.ours(&tables)?)?, tables))
    };
    let inputs = banks.iter().flat_map(|bank| NORMALIZATIONS.map(|normalize| (bank, normalize)));
    let curves: Vec<_> = Vec::from_iter(inputs).into_par_iter().filter_map(energies).collect();
    let (best, ()) = lowest(curves.iter().map(|(curve, _)| (curve.error, ())))?;
    let near =
        curves.iter().filter(|(curve, _)| curve.error <= 2.0 * best + 1e-5 * target.deviation);
    target.likeliest(near.flat_map(|(curve, tables)| curve.cards(tables)).collect(), card)
}

/// The same energies with nothing done to them.
pub(crate) fn without_scaling(spec: &FeatureSpec) -> FeatureSpec {
    FeatureSpec {
        sample_scale: None,
        log: Some(Log::None),
        log_offset: None,
        log_floor: None,
        db_multiplier: None,
        db_ref: None,
        top_db: None,
        standardize: None,
        min_max: None,
        mean: Some(0.0),
        std: Some(1.0),
        scale: Some(1.0),
        ..spec.clone()
    }
}

/// How a tensor's values follow some energies.
struct Curve {
    /// `None` if there is no logarithm.
    offset: Option<f64>,
    /// The typical miss, in the tensor's units.
    error: f64,
    /// For each window that has a floor: the floor and the largest energy, both with the offset.
    floors: Vec<(f64, f64)>,
}

/// One window's energies and values, where the values are above its floor.
struct Points {
    pairs: Vec<(f32, f32)>,
    least_value: f32,
    /// The least energy among those that gave the least value. A floor has raised it, if there is one.
    min_energy: f32,
    max_energy: f32,
}

impl Points {
    fn of(energies: &[f32], values: &[f32]) -> Self {
        let low = least(values);
        let pairs = energies.iter().copied().zip(values.iter().copied());
        let pairs: Vec<_> = pairs.filter(|(energy, value)| *energy > 0.0 && *value > low).collect();
        let lowest = energies.iter().zip(values).filter(|(_, value)| **value == low);
        Self {
            pairs: sample(pairs.iter().copied(), 2 * pairs.len()),
            least_value: low,
            min_energy: lowest.map(|(energy, _)| *energy).fold(f32::INFINITY, f32::min),
            max_energy: largest(energies),
        }
    }

    /// The line through the points under a logarithm with this offset, or under none, and its typical miss.
    fn line(&self, offset: Option<f64>) -> Option<(Line, f64)> {
        let bend = |energy: f32| offset.map_or(energy, |offset| (energy + offset as f32).ln());
        let points: Vec<_> =
            self.pairs.iter().map(|(energy, value)| (bend(*energy), *value)).collect();
        let line = Line::through(&points)?;
        let misses: Vec<f32> = points.iter().map(|point| line.miss(*point)).collect();
        // An offset may show only in the quietest few values, so those count, but not without limit.
        let cap = 30.0 * quantile(misses.iter().copied(), 0.9);
        let sum: f32 = misses.iter().map(|miss| miss.min(cap)).sum();
        Some((line, f64::from(sum) / misses.len() as f64))
    }
}

impl Curve {
    fn fit(target: &Target<'_>, energies: &[f32]) -> Option<Self> {
        let len = target.window_len();
        let pairs = energies.chunks_exact(len).zip(target.values.chunks_exact(len));
        let mut windows: Vec<Points> =
            pairs.map(|(ours, theirs)| Points::of(ours, theirs)).collect();
        windows.retain(|window| window.pairs.len() >= 10);
        let error = |offset: Option<f64>| {
            let errors = windows.iter().map(|window| Some(window.line(offset)?.1));
            errors.sum::<Option<f64>>().map_or(f64::INFINITY, |sum| sum / windows.len() as f64)
        };
        let all = || windows.iter().flat_map(|window| &window.pairs).map(|(energy, _)| *energy);
        let range = [1e-3 * quantile(all(), 0.01), 100.0 * quantile(all(), 1.0)].map(f64::from);
        let offset = best_offset(range, |offset| error(Some(offset)));
        // An offset has to earn its place, since a little of one always fits noise.
        let options = [(Some(0.0), 1.0), (None, 1.0), (offset, 1.1)];
        let (error, offset) = lowest(options.map(|(offset, cost)| (cost * error(offset), offset)))?;
        let floor = |window: &Points| {
            let level = window.line(Some(offset?))?.0.solve(window.least_value).exp();
            let is_raised = level > 1.02 * (f64::from(window.min_energy) + offset?);
            is_raised.then_some((level, f64::from(window.max_energy) + offset?))
        };
        Some(Self { offset, error, floors: windows.iter().filter_map(floor).collect() })
    }

    /// Each way to write the curve, short of `mean` and `std`. `base` gives the energies.
    fn cards(&self, base: &Tables) -> Vec<Tables> {
        let Some(spec) = &base.features else { return Vec::new() };
        let sixteen_bits = FeatureSpec { sample_scale: Some(SIXTEEN_BITS), ..spec.clone() };
        let specs = match self.offset {
            None => [vec![spec.clone(), sixteen_bits], per_window(spec)].concat(),
            Some(offset) => {
                let gain = SIXTEEN_BITS.powf(spec.power.unwrap_or(2.0));
                let mut specs = self.logarithms(spec, offset, 1.0);
                if base.windows.normalize == Some(Normalize::None) {
                    let scaled = self.logarithms(&sixteen_bits, offset, gain).into_iter();
                    specs.extend(
                        scaled.filter(|own| own.log == Some(Log::Ln) && !is_per_window(own)),
                    );
                }
                specs
            }
        };
        specs.into_iter().map(|spec| Tables { features: Some(spec), ..base.clone() }).collect()
    }

    /// `gain` is the factor between the energies of `spec` and those that the curve was fitted to.
    fn logarithms(&self, spec: &FeatureSpec, offset: f64, gain: f64) -> Vec<FeatureSpec> {
        let floor = self.floors.iter().map(|(floor, _)| *floor).reduce(f64::min);
        let decades =
            self.floors.iter().map(|(floor, top)| (top / floor).ln() / LN_10).reduce(f64::max);
        // A floor that stays put, one that follows the largest value, or both in different windows.
        let mut limits = vec![(None, None)];
        if floor.is_some() {
            limits.extend([(floor, None), (None, decades)]);
            limits.extend((self.floors.len() > 1).then_some((floor, decades)));
        }
        let mut specs = Vec::new();
        for (floor, decades) in limits {
            let with_log = |log: Log| FeatureSpec {
                log: Some(log),
                log_offset: Some(tidied(offset * gain)),
                log_floor: Some(tidied(floor.unwrap_or(0.0) * gain)),
                ..spec.clone()
            };
            let decibels = |multiplier: f64, reference: DbReference| FeatureSpec {
                db_multiplier: Some(multiplier),
                db_ref: Some(reference),
                top_db: Some(decades.map_or(f64::INFINITY, |decades| decades * multiplier)),
                ..with_log(Log::Db)
            };
            let usual = 20.0 / spec.power.unwrap_or(2.0);
            for multiplier in [usual, 30.0 - usual] {
                specs.extend(
                    [DbReference::One, DbReference::Max].map(|to| decibels(multiplier, to)),
                );
            }
            specs.extend(per_window(&decibels(usual, DbReference::One)));
            if decades.is_none() {
                specs.extend([Log::Ln, Log::Log10].map(with_log));
            }
        }
        specs
    }
}

pub(crate) fn per_window(spec: &FeatureSpec) -> Vec<FeatureSpec> {
    vec![
        FeatureSpec { standardize: Some(true), ..spec.clone() },
        FeatureSpec { min_max: Some(true), ..spec.clone() },
    ]
}

fn is_per_window(spec: &FeatureSpec) -> bool {
    spec.standardize.is_some() || spec.min_max.is_some()
}

/// An offset or a floor is known to about 1%, and is nearly always a power of ten or `f32`'s epsilon.
fn tidied(value: f64) -> f64 {
    let is_near = |other: &f64| (other - value).abs() < 0.01 * value;
    [rounded(value, 1), f32::EPSILON.into()].into_iter().find(is_near).unwrap_or(value)
}

/// The offset in `range` with the lowest error: the best power of ten, unless golden sections around
/// it find a clearly better one.
fn best_offset(range: [f64; 2], error: impl Fn(f64) -> f64) -> Option<f64> {
    let at = |exponent: f64| error(10f64.powf(exponent));
    let [low, high] = range.map(|offset| offset.clamp(1e-30, 1e30).log10().round() as i32);
    let (best_error, best) =
        lowest((low..=high).map(f64::from).map(|exponent| (at(exponent), exponent)))?;
    let share = (5f64.sqrt() - 1.0) / 2.0;
    // `inner` is the best so far, and divides the way from `far` to `near` in the golden ratio.
    let (mut far, mut near) = (best - 1.0, best + 1.0);
    let mut inner = far + share * (near - far);
    let mut inner_error = at(inner);
    for _ in 0..16 {
        let probe = far + share * (inner - far);
        match at(probe) {
            better if better < inner_error => (near, inner, inner_error) = (inner, probe, better),
            _ => (far, near) = (near, probe),
        }
    }
    Some(10f64.powf(if 1.1 * inner_error < best_error { inner } else { best }))
}
