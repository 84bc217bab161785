//! Statistics of measured times; `docs/methods.md` has the reasons.
//!
//! Calls in one process share its memory layout and the machine's load at that time, so they are
//! not independent. Every interval here therefore rests on launches: fresh processes, each of which
//! gives one figure.

use statrs::distribution::ContinuousCDF;

use crate::Interval;
use crate::estimate::{critical_t, student};

/// A percentile is given only if this many samples lie beyond it.
const SAMPLES_BEYOND: f64 = 10.0;

/// The fewest samples that give the percentile below which `share` of them lie.
pub fn samples_needed(share: f64) -> usize {
    (SAMPLES_BEYOND / (1.0 - share)).round() as usize
}

fn sorted(samples: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples
}

fn quantile_of_sorted(samples: &[f64], share: f64) -> f64 {
    let Some(last) = samples.len().checked_sub(1) else { return f64::NAN };
    let place = share.clamp(0.0, 1.0) * last as f64;
    let (below, above) = (samples[place.floor() as usize], samples[place.ceil() as usize]);
    below + (above - below) * place.fract()
}

/// Interpolates as NumPy does; NaN without samples.
pub fn quantile(samples: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    quantile_of_sorted(&sorted(samples), share)
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    quantile(samples, 0.5)
}

/// The standard error of the logarithm of `centre`, from each launch's own figure.
fn log_error(figures: &[f64], centre: f64) -> f64 {
    let count = figures.len() as f64;
    let squares: f64 = figures.iter().map(|figure| (figure / centre).ln().powi(2)).sum();
    if figures.len() < 2 { f64::NAN } else { (squares / (count - 1.0) / count).sqrt() }
}

fn around(value: f64, log_margin: f64) -> Interval {
    Interval { value, lo: value / log_margin.exp(), hi: value * log_margin.exp() }
}

/// A percentile of all launches' samples; undefined if they are too few. Its 95% interval is the
/// wider of what the launches' disagreement and the number of samples allow.
pub fn percentile(launches: &[Vec<f64>], share: f64) -> Interval {
    let all = sorted(launches.iter().flatten().copied());
    if all.len() < samples_needed(share) {
        return Interval::UNDEFINED;
    }
    let value = quantile_of_sorted(&all, share);
    let own: Vec<f64> = launches.iter().map(|own| quantile(own.iter().copied(), share)).collect();
    let between = around(value, critical_t(own.len() as f64) * log_error(&own, value));
    let count = all.len() as f64;
    let margin = critical_t(count) * (share * (1.0 - share) / count).sqrt();
    Interval {
        value,
        lo: quantile_of_sorted(&all, share - margin).min(between.lo),
        hi: quantile_of_sorted(&all, share + margin).max(between.hi),
    }
}

/// The geometric mean of one positive figure from each launch, with its 95% interval.
pub fn across_launches(figures: &[f64]) -> Interval {
    geometric_mean(figures, critical_t(figures.len() as f64))
}

/// As [`across_launches`], with an interval that misses with probability `alpha`.
pub(crate) fn across_launches_at(figures: &[f64], alpha: f64) -> Interval {
    geometric_mean(figures, student(figures.len() as f64).inverse_cdf(1.0 - alpha / 2.0))
}

fn geometric_mean(figures: &[f64], errors: f64) -> Interval {
    let logs = figures.iter().map(|figure| figure.ln());
    let value = (logs.sum::<f64>() / figures.len() as f64).exp();
    around(value, errors * log_error(figures, value))
}

/// How many times longer `ours` takes than `theirs`: the median, over the rounds that they shared,
/// of the ratio of their medians. Whatever slows a whole round cancels.
pub fn paired_ratio(ours: &[Vec<f64>], theirs: &[Vec<f64>]) -> f64 {
    let ratio = |(ours, theirs): (&Vec<f64>, &Vec<f64>)| {
        median(ours.iter().copied()) / median(theirs.iter().copied())
    };
    median(ours.iter().zip(theirs).map(ratio))
}

/// `after` minus `before`, for figures that were measured apart.
pub fn unpaired_difference(after: Interval, before: Interval) -> Interval {
    let value = after.value - before.value;
    Interval {
        value,
        lo: value - (after.value - after.lo).hypot(before.hi - before.value),
        hi: value + (after.hi - after.value).hypot(before.value - before.lo),
    }
}

/// The samples past Tukey's outer fence that are also half as long again as the median.
pub fn count_outliers(samples: impl IntoIterator<Item = f64>) -> usize {
    let samples = sorted(samples);
    let [low, middle, high] = [0.25, 0.5, 0.75].map(|share| quantile_of_sorted(&samples, share));
    let fence = (high + 3.0 * (high - low)).max(1.5 * middle);
    samples.iter().filter(|sample| **sample > fence).count()
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_distr::{Distribution, LogNormal};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn a_percentile_needs_ten_samples_beyond_it() {
        assert_eq!([0.5, 0.9, 0.99].map(samples_needed), [20, 100, 1000]);
        let up_to = |count: u32| [(1..=count).map(f64::from).collect()];
        assert!(percentile(&up_to(99), 0.9).value.is_nan());
        // numpy.percentile(range(1, 101), 90)
        assert!((percentile(&up_to(100), 0.9).value - 90.1).abs() < 1e-9);
    }

    #[test]
    fn intervals_cover_the_truth_when_launches_differ() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let (of_launch, of_call) = (0.03f64, 0.1f64);
        let mut draw = |sigma| LogNormal::new(0.0, sigma).unwrap().sample(&mut rng);
        for (share, z) in [(0.5, 0.0), (0.9, 1.281_552), (0.99, 2.326_348)] {
            let truth = (z * of_launch.hypot(of_call)).exp();
            let covers = |_: &usize| {
                let launch = |_| {
                    let level = draw(of_launch);
                    (0..250).map(|_| level * draw(of_call)).collect()
                };
                let interval = percentile(&(0..4).map(launch).collect::<Vec<_>>(), share);
                (interval.lo..=interval.hi).contains(&truth)
            };
            let covered = (0..1000).filter(covers).count();
            assert!((930..=995).contains(&covered), "{covered} of 1,000 at {share}");
        }
    }

    #[test]
    fn the_mean_across_launches_is_students_on_the_logarithms() {
        // The logarithms are 0, 1 and 2: mean 1, deviation 1, and t is 4.302653 at 2 degrees.
        let Interval { value, hi, .. } = across_launches(&[0.0, 1.0, 2.0].map(f64::exp));
        assert!((value.ln() - 1.0).abs() < 1e-12);
        assert!((hi.ln() - 1.0 - 4.302_653 / 3f64.sqrt()).abs() < 1e-5);
        assert!(across_launches(&[2.0]).hi.is_nan());
    }

    #[test]
    fn drift_cancels_in_a_paired_ratio() {
        let rounds = |level: f64| [1.0, 3.0, 9.0].map(|drift| vec![level * drift; 3]);
        let mut disturbed = rounds(1.2);
        disturbed[1] = vec![50.0];
        assert!((paired_ratio(&disturbed, &rounds(1.0)) - 1.2).abs() < 1e-12);
    }

    #[test]
    fn a_very_steady_series_has_no_outliers_for_a_small_wobble() {
        let with = |last: f64| count_outliers([1.0; 20].into_iter().chain([last]));
        assert_eq!((with(1.2), with(2.0)), (0, 1));
    }
}
