//! A figure with its resamples, and the 95% interval that follows from them.
//!
//! Percentiles of the resamples fail on small data: they have no width at 0 of n, and they repeat a
//! metric's bias instead of undoing it. So the resamples give a variance and a bias, and those give
//! a score interval; `docs/methods.md` has the method, and `docs/results.md` its coverage.

use std::sync::OnceLock;

use multiversion::multiversion;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::disagreements::GroupOutcomes;
use crate::formula::GroupSum;
use crate::lanes::Number;

const Z: f64 = 1.959_963_984_540_054;

/// A little variance, in groups, that is added for outcomes too rare to appear in the data.
const UNSEEN_VARIANCE: f64 = 0.1;

/// How much of a sum of gaps may be noise, as a multiple of the bias that its resamples show. A
/// resample doubles the noise's variance, which adds 0.41 of the noise on average, and less where the
/// gaps happen to be large.
const NOISE_PER_BIAS: f64 = 3.0;

/// A figure with its 95% interval. A part that is not defined is NaN.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub value: f64,
    pub lo: f64,
    pub hi: f64,
}

impl Interval {
    pub const UNDEFINED: Self = Self::value_only(f64::NAN);

    pub const fn value_only(value: f64) -> Self {
        Self { value, lo: f64::NAN, hi: f64::NAN }
    }
}

/// The kind of number that a figure is, which shapes its interval.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Scale {
    /// A share of rows.
    Share,
    /// An F1 score, which is a function of the share of hits among the true or predicted rows.
    F1,
    /// Any other figure between two bounds.
    Between(f64, f64),
    /// An area from 0 to 1, which one more of some rare mistake would lower by `step`.
    Area { step: f64 },
    /// A mean of positive amounts with a long tail.
    Loss,
    /// A count for each unit of time.
    Rate,
    /// A sum of absolute gaps, which noise alone keeps above zero.
    Gaps,
}

/// How much data a figure is computed from.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SampleSize {
    /// The effective number of groups.
    pub groups: f64,
    /// One changed answer moves the figure by about one over this. Infinite for a figure of scores.
    pub rows: f64,
    /// The factor by which the resamples understate the variance.
    pub inflation: f64,
}

impl SampleSize {
    pub fn of(rows: &GroupSum) -> Self {
        Self { groups: rows.effective_groups(), rows: rows.total(), inflation: 1.0 }
    }

    /// For a figure in which all `classes` count alike. Each is given as its positives, and
    /// `influences` sums each positive's share of its class.
    pub fn balanced<'a>(
        classes: impl Iterator<Item = &'a GroupSum> + Clone,
        influences: &GroupSum,
    ) -> Self {
        let present = classes.clone().filter(|class| class.total() > 0.0).count() as f64;
        Self {
            groups: influences.effective_groups(),
            rows: present.powi(2).over(classes.clone().map(|class| 1.0.over(class.total())).sum()),
            // The bootstrap understates each class's variance by one group, as dividing by n does.
            inflation: 1.0 + present.over(classes.map(GroupSum::effective_groups).sum()),
        }
    }

    /// For a figure that is continuous in the scores, unlike one that counts answers.
    pub fn smooth(self) -> Self {
        Self { rows: f64::INFINITY, ..self }
    }
}

/// A figure on the data and on each resample. Estimates from the same groups and seed are paired.
#[derive(Debug, Clone)]
pub struct Estimate {
    pub(crate) value: f64,
    /// The value without a known bias that resamples cannot show; otherwise the value itself.
    pub(crate) corrected: f64,
    /// NaN for a resample in which the figure is not defined.
    pub(crate) replicates: Vec<f32>,
    pub(crate) scale: Scale,
    pub(crate) size: SampleSize,
    pub(crate) outcomes: GroupOutcomes,
}

#[derive(Clone, Copy)]
pub(crate) struct Spread {
    pub variance: f64,
    pub bias: f64,
    /// The lowest and the highest of the value and its two corrections for bias.
    pub centres: (f64, f64),
}

impl Estimate {
    pub(crate) fn undefined() -> Self {
        Self {
            value: f64::NAN,
            corrected: f64::NAN,
            replicates: Vec::new(),
            scale: Scale::Share,
            size: SampleSize::of(&GroupSum::default()),
            outcomes: GroupOutcomes::default(),
        }
    }

    /// For the precision of a class that is there but never predicted, which scores 0, as in the
    /// macro average.
    pub(crate) fn or_zero(mut self) -> Self {
        if self.value.is_nan() {
            (self.value, self.corrected) = (0.0, 0.0);
            self.replicates.fill(0.0);
        }
        self
    }

    /// NaN if the figure is not defined.
    pub fn value(&self) -> f64 {
        self.value
    }

    /// The mean of those estimates of one metric that are defined, such as one for each repeat.
    pub fn mean(estimates: impl IntoIterator<Item = Self>) -> Self {
        let mut defined: Vec<Self> =
            estimates.into_iter().filter(|estimate| !estimate.value.is_nan()).collect();
        match defined.len() {
            1 => defined.remove(0),
            _ => Self::weighted_mean(
                &defined.iter().map(|estimate| (1.0, estimate)).collect::<Vec<_>>(),
            ),
        }
    }

    pub(crate) fn weighted_mean(parts: &[(f64, &Self)]) -> Self {
        let Some((_, first)) = parts.first() else { return Self::undefined() };
        let total: f64 = parts.iter().map(|(weight, _)| weight).sum();
        let mean = |of: fn(&Self) -> f64| {
            parts.iter().map(|(weight, part)| weight * of(part)).sum::<f64>() / total
        };
        let (mut sums, mut weights) =
            (vec![0.0; first.replicates.len()], vec![0.0; first.replicates.len()]);

        for (weight, part) in parts {
            for ((sum, weights), replicate) in
                sums.iter_mut().zip(&mut weights).zip(&part.replicates)
            {
                let (weight, replicate) =
                    if replicate.is_nan() { (0.0, 0.0) } else { (*weight as f32, *replicate) };
                (*sum, *weights) = (*sum + weight * replicate, *weights + weight);
            }
        }
        sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum /= weight);
        let rows = match first.scale {
            // Repeats hear the same hours, so they do not make a rate of zero any surer.
            Scale::Rate => first.size.rows,
            _ => parts.iter().map(|(_, part)| part.size.rows).sum(),
        };
        let size = SampleSize { groups: mean(|part| part.size.groups), rows, ..first.size };
        Self {
            value: mean(|part| part.value),
            corrected: mean(|part| part.corrected),
            replicates: sums,
            scale: first.scale,
            size,
            outcomes: GroupOutcomes::weighted_mean(
                parts.iter().map(|(weight, part)| (weight / total, &part.outcomes)),
            ),
        }
    }

    /// The interval holds the value. It has no ends if the figure rests on one group.
    pub fn interval(&self) -> Interval {
        let (value, spread) = (self.value, self.spread());
        let Spread { variance, centres, .. } = spread;
        let SampleSize { groups, rows, .. } = self.size;
        if variance.is_nan() {
            return Interval::value_only(value);
        }

        let (lo, hi) = match self.scale {
            Scale::Share => wilson(value, self.trials(value, variance).min(rows).max(groups)),
            Scale::F1 => {
                let (share, slope) = (value / (2.0 - value), 2.0 / (2.0 - value).powi(2));
                let trials = self.trials(share, variance * slope * slope).min(rows).max(groups);
                let (lo, hi) = wilson(share, trials);
                (2.0 * lo / (1.0 + lo), 2.0 * hi / (1.0 + hi))
            }
            Scale::Between(min, max) => self.ends_between(min, max, spread),
            Scale::Area { step } => {
                // The data may hold none of those mistakes, so the lower end allows for one more.
                let with_unseen = Spread { variance: variance + step * step, ..spread };
                // PSDS subtracts the gaps between its classes, which noise alone keeps above zero.
                let highest = centres.1.max(value - NOISE_PER_BIAS * spread.bias);
                let without_noise = Spread { centres: (centres.0, highest), ..spread };
                (
                    self.ends_between(0.0, 1.0, with_unseen).0,
                    self.ends_between(0.0, 1.0, without_noise).1,
                )
            }
            Scale::Loss => {
                let error = (variance.over(value * value) + groups.powi(-2)).sqrt();
                // Where a few groups hold most of the loss, its variance is known from those alone.
                let telling_groups = groups.min(2.0 / (error * error + groups.recip()));
                let factor = (critical_t(telling_groups) * error).exp();
                (value / factor, value * factor)
            }
            Scale::Rate => {
                let cluster = variance.over(value).max(rows.recip());
                gamma_interval(value, cluster, critical_t(groups))
            }
            Scale::Gaps => {
                let margin = critical_t(groups) * (variance + groups.powi(-2)).sqrt();
                ((centres.0 - margin).max(0.0), (value + margin).min(1.0))
            }
        };
        Interval { value, lo: lo.min(value), hi: hi.max(value) }
    }

    fn ends_between(&self, min: f64, max: f64, spread: Spread) -> (f64, f64) {
        let (value, Spread { variance, bias, centres }) = (self.value, spread);
        let range = max - min;
        let share = |value: f64| ((value - min) / range).clamp(0.0, 1.0);
        let trials = self.trials(share(value), variance / (range * range));
        // An end moves as far as its centre does, even where the interval would narrow towards a bound.
        let ends = |centre: f64| {
            let ((lo, hi), shift) = (wilson(share(value), trials), share(centre) - share(value));
            let moved = wilson(share(centre), trials);
            (moved.0.min(lo + shift).max(0.0), moved.1.max(hi + shift).min(1.0))
        };
        // A value that is known to lie too high, as AP's is, needs no full margin above it.
        let highest =
            if self.corrected < value { (value - bias).max(self.corrected) } else { centres.1 };
        let (lo, hi) = (ends(centres.0).0, ends(highest).1);
        (min + lo * range, min + hi * range)
    }

    /// How far the resamples lie above the value, on average.
    pub(crate) fn bias(&self) -> f64 {
        self.mean_and_deviation().0 - self.value
    }

    /// Of the defined resamples.
    pub(crate) fn mean_and_deviation(&self) -> (f64, f64) {
        let [count, sum, squares] = moments(&self.replicates, self.value as f32);
        let bias = sum / count;
        let variance = if count > 1.0 { (squares - sum * bias) / (count - 1.0) } else { f64::NAN };
        (self.value + bias, variance.clamp(0.0, f64::INFINITY).sqrt())
    }

    /// The variance is NaN without two defined resamples and more than one group.
    pub(crate) fn spread(&self) -> Spread {
        let (mean, deviation) = self.mean_and_deviation();
        let bias = mean - self.value;
        let variance = if self.size.groups > 1.0 + 1e-9 {
            deviation * deviation * self.size.inflation
        } else {
            f64::NAN
        };
        let multiple = if matches!(self.scale, Scale::Gaps) { NOISE_PER_BIAS } else { 1.0 };
        let others = [self.value - multiple * bias, self.corrected];
        let extreme = |pick: fn(f64, f64) -> f64| others.into_iter().fold(self.value, pick);
        Spread { variance, bias, centres: (extreme(f64::min), extreme(f64::max)) }
    }

    /// The independent trials that would give a share this variance.
    fn trials(&self, share: f64, variance: f64) -> f64 {
        let groups = self.size.groups;
        // Where nothing varied, each group counts as one trial.
        let unseen = UNSEEN_VARIANCE / groups;
        let trials = (share * (1.0 - share) + unseen) / (variance + unseen / groups);
        // A variance from few groups is itself uncertain, which lowers the count, but not below one
        // trial for each group.
        (trials * (Z / critical_t(groups)).powi(2)).max(trials.min(groups))
    }
}

fn wilson(share: f64, trials: f64) -> (f64, f64) {
    let extra = Z * Z / trials;
    let margin = (extra * share * (1.0 - share) + extra * extra / 4.0).sqrt();
    let end = |margin: f64| ((share + extra / 2.0 + margin) / (1.0 + extra)).clamp(0.0, 1.0);
    (end(-margin), end(margin))
}

/// The exact interval of a Poisson count whose events each add `cluster` to the rate, which allows
/// for events that come in bursts (Fay and Feuer, 1997). Its quantiles are Wilson and Hilferty's, at
/// this many standard errors.
fn gamma_interval(rate: f64, cluster: f64, critical: f64) -> (f64, f64) {
    let quantile = |count: f64, score: f64| {
        let root = 1.0 - 1.0 / (9.0 * count) + score / (3.0 * count.sqrt());
        cluster * count * root.max(0.0).powi(3)
    };
    (quantile(rate / cluster, -critical), quantile(rate / cluster + 1.0, critical))
}

/// Beyond this, Student's t is within 0.2% of the normal distribution.
const MAX_DEGREES: usize = 1000;

fn degrees_of_freedom(groups: f64) -> usize {
    ((groups - 1.0).round() as usize).clamp(1, MAX_DEGREES)
}

pub(crate) fn student(groups: f64) -> StudentsT {
    StudentsT::new(0.0, 1.0, degrees_of_freedom(groups) as f64)
        .expect("the degrees of freedom are positive")
}

/// The critical value of Student's t for a 95% interval on the mean of so many groups.
pub(crate) fn critical_t(groups: f64) -> f64 {
    static KNOWN: [OnceLock<f64>; MAX_DEGREES + 1] = [const { OnceLock::new() }; MAX_DEGREES + 1];
    *KNOWN[degrees_of_freedom(groups)].get_or_init(|| student(groups).inverse_cdf(0.975))
}

/// The count, sum and sum of squares of the defined replicates' distances from `centre`.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn moments(replicates: &[f32], centre: f32) -> [f64; 3] {
    const WIDTH: usize = 16;
    let (whole, rest) = replicates.as_chunks::<WIDTH>();
    let mut last = [f32::NAN; WIDTH];
    last[..rest.len()].copy_from_slice(rest);
    let [mut count, mut sum, mut squares] = [[0.0f32; WIDTH]; 3];
    for chunks in [whole, &[last]] {
        for chunk in chunks {
            for lane in 0..WIDTH {
                let distance = chunk[lane] - centre;
                let (one, distance) = if distance.is_nan() { (0.0, 0.0) } else { (1.0, distance) };
                count[lane] += one;
                sum[lane] += distance;
                squares[lane] += distance * distance;
            }
        }
    }
    [count, sum, squares].map(|lanes| lanes.into_iter().map(f64::from).sum())
}
