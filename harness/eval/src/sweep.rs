//! A whole sweep in two figures.

use crate::Estimate;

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
    fn the_halving_level_is_the_first_crossing_from_the_mild_end() {
        let snr = [(-10.0, 0.5), (0.0, 0.25), (10.0, 0.75)];
        assert_eq!(halves_at(&snr, 2, 1.0), Some(5.0));
        assert_eq!(halves_at(&snr, 2, 0.4), None);
        assert_eq!(halves_at(&snr, 2, 2.0), Some(10.0));
        let pitch = [(-4.0, 0.25), (0.0, 0.75), (4.0, 0.0), (8.0, 0.0)];
        assert_eq!(halves_at(&pitch, 1, 0.75), Some(2.0));
    }
}
