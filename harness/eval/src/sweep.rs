//! A whole sweep in two figures, and how far apart two systems' curves lie.

use crate::timing::quantile;
use crate::{Direction, Estimate, Interval};

/// A gain is given only if the sweep is wide enough to show it in all but this share of the resamples.
const MAX_OUT_OF_RANGE: f64 = 0.025;

/// The area under the curve over the width of the axis. `points` are levels, in rising order, with
/// one metric's estimates. A single level gives its own estimate.
pub fn area_under(points: &[(f64, &Estimate)]) -> Estimate {
    let level = |index: usize| points[index.min(points.len() - 1)].0;
    let width = |index: usize| {
        if level(0) == level(usize::MAX) {
            1.0
        } else {
            level(index + 1) - level(index.saturating_sub(1))
        }
    };
    let parts = points.iter().enumerate().map(|(index, point)| (width(index), point.1));
    Estimate::weighted_mean(&Vec::from_iter(parts))
}

/// The level nearest to `points[mildest]` at which the score has fallen to half of `clean`, by linear
/// interpolation. `points` are levels, in rising order, with their scores. If the score is that low
/// at the mildest level already, that level is given.
pub fn halves_at(points: &[(f64, f64)], mildest: usize, clean: f64) -> Option<f64> {
    let (half, (start, first)) = (clean / 2.0, *points.get(mildest).filter(|_| clean > 0.0)?);
    if first <= half {
        return Some(start);
    }
    let crossing = |(from, to): (&(f64, f64), &(f64, f64))| {
        (to.1 <= half).then(|| from.0 + (to.0 - from.0) * (from.1 - half) / (from.1 - to.1))
    };
    let upwards = points[mildest..].windows(2).map(|pair| (&pair[0], &pair[1])).find_map(crossing);
    let downwards =
        points[..=mildest].windows(2).rev().map(|pair| (&pair[1], &pair[0])).find_map(crossing);
    upwards
        .into_iter()
        .chain(downwards)
        .min_by(|a, b| (a - start).abs().total_cmp(&(b - start).abs()))
}

/// How much lower a level one system stands than another.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gain {
    /// The score at which the two curves are read: the middle of the range that both cover.
    pub score: f64,
    /// The level at which the other system falls to that score, minus this one's, with the
    /// percentile interval of the paired resamples.
    pub levels: Interval,
}

/// For curves that worsen as the level falls, as with SNR. Both are in rising order of level.
pub fn gain_in_level(
    ours: &[(f64, &Estimate)],
    theirs: &[(f64, &Estimate)],
    direction: Direction,
) -> Option<Gain> {
    let extent = |curve: &[(f64, &Estimate)]| {
        let merits = curve.iter().map(|(_, estimate)| direction.merit(estimate.value));
        merits.fold((f64::MAX, f64::MIN), |(low, high), merit| (low.min(merit), high.max(merit)))
    };
    let (own, other) = (extent(ours), extent(theirs));
    let (low, high) = (own.0.max(other.0), own.1.min(other.1));
    let target = (low < high).then_some((low + high) / 2.0)?;
    let gain = |score_of: &dyn Fn(&Estimate) -> f64| {
        let level = |curve: &[(f64, &Estimate)]| {
            let points = curve.iter().rev();
            falls_to(points.map(|(level, own)| (*level, direction.merit(score_of(own)))), target)
        };
        Some(level(theirs)? - level(ours)?)
    };
    let value = gain(&|estimate| estimate.value)?;
    let count = ours.iter().chain(theirs).map(|(_, own)| own.replicates.len()).min()?;
    let resampled = |index: usize| gain(&|estimate| estimate.replicates[index].into());
    let gains: Vec<f64> = (0..count).filter_map(resampled).collect();
    if count == 0 || (count - gains.len()) as f64 > MAX_OUT_OF_RANGE * count as f64 {
        return None;
    }
    let [lo, hi] = [0.025, 0.975].map(|share| quantile(gains.iter().copied(), share));
    let levels = Interval { value, lo: lo.min(value), hi: hi.max(value) };
    Some(Gain { score: direction.merit(target), levels })
}

/// The first level at which a curve that starts above `target` falls to it.
fn falls_to(mut points: impl Iterator<Item = (f64, f64)>, target: f64) -> Option<f64> {
    let mut from = points.next().filter(|(_, score)| *score > target)?;
    for to in points {
        if to.1 <= target {
            let level = from.0 + (to.0 - from.0) * (from.1 - target) / (from.1 - to.1);
            return Some(level).filter(|level| !level.is_nan());
        }
        from = to;
    }
    None
}

#[cfg(test)]
mod tests {
    use chorus_core::Seed;

    use super::*;
    use crate::Resamples;

    #[test]
    fn the_area_follows_the_trapezoid_rule_on_uneven_levels() {
        let resamples = Resamples::new(["a", "b", "c", "d"], 100, Seed(0));
        let [none, half, all] = [0, 2, 4].map(|right| resamples.share(|row| Some(row < right)));
        let area = area_under(&[(0.0, &none), (10.0, &half), (40.0, &all)]);
        assert_eq!(area.value(), (10.0 * 0.25 + 30.0 * 0.75) / 40.0);
        assert_eq!(area_under(&[(5.0, &half)]).value(), 0.5);
    }

    #[test]
    fn a_curve_that_is_another_moved_by_7_db_gains_7_db() {
        // Row `i` is right down to an SNR of `i / 10 - 20` dB, so the curves are straight lines.
        let names: Vec<String> = (0..400).map(|row| row.to_string()).collect();
        let resamples = Resamples::new(names.iter().map(String::as_str), 500, Seed(0));
        let curve = |shift: f64| {
            [-13.0, -5.0, 0.0, 13.0].map(|level| {
                (level, resamples.share(|row| Some((row as f64) < (level + shift + 20.0) * 10.0)))
            })
        };
        let (sturdy, frail) = (curve(7.0), curve(0.0));
        let [sturdy, frail] =
            [&sturdy, &frail].map(|curve| curve.each_ref().map(|(level, own)| (*level, own)));
        let Gain { score, levels } =
            gain_in_level(&sturdy, &frail, Direction::HigherIsBetter).unwrap();
        assert!((score - (0.35 + 0.825) / 2.0).abs() < 1e-9 && (levels.value - 7.0).abs() < 1e-9);
        assert!((5.0..7.0).contains(&levels.lo) && (7.0..9.0).contains(&levels.hi), "{levels:?}");
        assert_eq!(gain_in_level(&sturdy[2..], &frail[..2], Direction::HigherIsBetter), None);
    }

    #[test]
    fn the_halving_level_is_the_first_crossing_from_the_mild_end() {
        let snr = [(-10.0, 0.5), (0.0, 0.25), (10.0, 0.75)];
        assert_eq!(halves_at(&snr, 2, 1.0), Some(5.0));
        assert_eq!(halves_at(&snr, 2, 0.4), None);
        assert_eq!(halves_at(&snr, 2, 2.0), Some(10.0));
        let pitch = [(-4.0, 0.25), (0.0, 0.75), (4.0, 0.0), (8.0, 0.0)];
        assert_eq!(halves_at(&pitch, 1, 0.75), Some(2.0));
    }
}
