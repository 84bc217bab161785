//! Small pieces of statistics, and what makes a number look chosen by a person.

/// The value that this `share` of the values lie below; 0 if there is none.
pub(crate) fn quantile(values: impl IntoIterator<Item = f32>, share: f64) -> f32 {
    let mut values: Vec<f32> = values.into_iter().collect();
    if values.is_empty() {
        return 0.0;
    }
    let place = ((values.len() - 1) as f64 * share) as usize;
    *values.select_nth_unstable_by(place, f32::total_cmp).1
}

pub(crate) fn least(values: &[f32]) -> f32 {
    values.iter().copied().fold(f32::INFINITY, f32::min)
}

pub(crate) fn largest(values: &[f32]) -> f32 {
    values.iter().copied().fold(f32::NEG_INFINITY, f32::max)
}

pub(crate) fn mean_and_deviation(values: &[f32]) -> (f64, f64) {
    let (count, values) = (values.len().max(1) as f64, || values.iter().copied().map(f64::from));
    let mean = values().sum::<f64>() / count;
    (mean, (values().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt())
}

pub(crate) fn dot(one: &[f32], other: &[f32]) -> f32 {
    // Separate sums let the compiler use vector instructions.
    let mut sums = [0.0; 8];
    let ((one, one_rest), (other, other_rest)) = (one.as_chunks::<8>(), other.as_chunks::<8>());
    for (one, other) in one.iter().zip(other) {
        (0..8).for_each(|lane| sums[lane] += one[lane] * other[lane]);
    }
    sums.into_iter().chain(one_rest.iter().zip(other_rest).map(|(a, b)| a * b)).sum()
}

/// Brings values to a mean of zero and a length of one, so that [`dot`] gives their correlation.
/// Constant values become zeros.
pub(crate) fn make_unit(values: &mut [f32]) {
    let (mean, deviation) = mean_and_deviation(values);
    let length = deviation * (values.len() as f64).sqrt();
    let scale = if deviation > 1e-6 * mean.abs() { length.recip() } else { 0.0 };
    values.iter_mut().for_each(|value| *value = ((f64::from(*value) - mean) * scale) as f32);
}

/// Keeps a few large changes, as out of silence, from outweighing the many small ones.
pub(crate) fn signed_root(value: f32) -> f32 {
    value.abs().sqrt().copysign(value)
}

/// `y = slope * x + intercept`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Line {
    pub slope: f64,
    pub intercept: f64,
}

impl Line {
    pub const IDENTITY: Self = Self { slope: 1.0, intercept: 0.0 };

    /// Least squares, repeated without the points that lie far off. Frames at the edges and rows
    /// at the top of the band may be wrong for reasons of their own.
    pub fn through(points: &[(f32, f32)]) -> Option<Self> {
        let mut line = Self::least_squares(points.iter().copied())?;
        for _ in 0..4 {
            let limit = 4.0 * quantile(points.iter().map(|point| line.miss(*point)), 0.6);
            let near = points.iter().copied().filter(|point| line.miss(*point) <= limit);
            line = Self::least_squares(near).unwrap_or(line);
        }
        Some(line)
    }

    fn least_squares(points: impl Iterator<Item = (f32, f32)> + Clone) -> Option<Self> {
        let points = points.map(|(x, y)| (f64::from(x), f64::from(y)));
        let (count, x_sum, y_sum) =
            points.clone().fold((0.0, 0.0, 0.0), |(n, xs, ys), (x, y)| (n + 1.0, xs + x, ys + y));
        let (x_mean, y_mean) = (x_sum / count, y_sum / count);
        let (xx, xy) = points.fold((0.0, 0.0), |(xx, xy), (x, y)| {
            (xx + (x - x_mean).powi(2), xy + (x - x_mean) * (y - y_mean))
        });
        let slope = xy / xx;
        (slope > 0.0 && slope.is_finite())
            .then_some(Self { slope, intercept: y_mean - slope * x_mean })
    }

    pub fn miss(self, (x, y): (f32, f32)) -> f32 {
        (self.slope * f64::from(x) + self.intercept - f64::from(y)).abs() as f32
    }

    /// The `x` at which the line reaches `y`.
    pub fn solve(self, y: f32) -> f64 {
        (f64::from(y) - self.intercept) / self.slope
    }
}

/// Beyond this many digits a number was fitted or measured, not chosen.
pub(crate) const MAX_DIGITS: usize = 6;

/// `value` to so many significant digits.
pub(crate) fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// The fewest significant digits that give `value` to a few parts in ten thousand.
pub(crate) fn digits(value: f64) -> usize {
    let is_near = |other: f64| (other - value).abs() <= 2e-4 * value.abs();
    if !value.is_finite() || is_near(f32::EPSILON.into()) {
        return 1;
    }
    (1..MAX_DIGITS).find(|digits| is_near(rounded(value, *digits))).unwrap_or(MAX_DIGITS)
}

/// The candidate with the lowest loss; of equals, the first.
pub(crate) fn lowest<T>(candidates: impl IntoIterator<Item = (f64, T)>) -> Option<(f64, T)> {
    let candidates = candidates.into_iter().filter(|(loss, _)| loss.is_finite());
    candidates.min_by(|a, b| a.0.total_cmp(&b.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_ignores_a_few_wild_points() {
        let point = |x: u8| {
            (f32::from(x), if x.is_multiple_of(10) { 99.0 } else { f32::from(x) / 4.0 - 3.0 })
        };
        let line = Line::through(&Vec::from_iter((0..100).map(point))).unwrap();
        assert!(
            (line.slope - 0.25).abs() < 1e-6 && (line.intercept + 3.0).abs() < 1e-5,
            "{line:?}"
        );
    }

    #[test]
    fn chosen_numbers_have_few_digits() {
        assert_eq!([1.00003e-6, 79.995, -4.2677393, 0.0].map(digits), [1, 1, 4, 1]);
    }
}
