//! Kernel ridge regression with a Gaussian kernel, and its exact held-out predictions.
//!
//! It has no intercept, so a sound unlike all the examples gets logits near 0, and stays in the cascade.

use chorus_core::Matrix;
use rayon::prelude::*;

/// The penalties that are tried, against a kernel whose diagonal is 1.
const PENALTIES: [f64; 3] = [0.01, 0.05, 0.25];
/// The nearest examples that a held-out prediction does without.
const NEIGHBOURS: usize = 8;

pub(super) struct Ridge<'a> {
    points: &'a Matrix,
    /// The rows that it learned from.
    examples: Vec<usize>,
    /// The inverse of their kernel matrix with the penalty.
    inverse: Vec<Vec<f64>>,
    /// By example, then by class.
    weights: Vec<Vec<f64>>,
}

fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

/// The sum of `rows`, each times its factor.
fn combination<'r>(factors: &[f64], rows: impl Iterator<Item = &'r Vec<f64>>) -> Vec<f64> {
    let mut sum = Vec::new();
    for (factor, row) in factors.iter().zip(rows) {
        sum.resize(row.len(), 0.0);
        sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += factor * value);
    }
    sum
}

/// The lower triangle of a positive definite matrix's Cholesky factor.
struct Cholesky(Vec<Vec<f64>>);

impl Cholesky {
    fn of(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut factor: Vec<Vec<f64>> = Vec::with_capacity(size);
        for row in 0..size {
            let mut own = Vec::with_capacity(row + 1);
            for (column, above) in factor.iter().enumerate() {
                own.push((entry(row, column) - dot(&own, above)) / above[column]);
            }
            own.push((entry(row, row) - dot(&own, &own)).sqrt());
            factor.push(own);
        }
        Self(factor)
    }

    fn solve(&self, mut values: Vec<f64>) -> Vec<f64> {
        for (index, row) in self.0.iter().enumerate() {
            values[index] = (values[index] - dot(&values[..index], row)) / row[index];
        }
        for (index, row) in self.0.iter().enumerate().rev() {
            let solved = values[index] / row[index];
            values[index] = solved;
            values[..index].iter_mut().zip(row).for_each(|(value, by)| *value -= solved * by);
        }
        values
    }
}

/// The kernel between one row and each of the examples.
fn likeness(points: &Matrix, row: usize, examples: &[usize]) -> Vec<f64> {
    let of_example = |example: &usize| {
        let pairs = points.row(row).iter().zip(points.row(*example));
        f64::from(-pairs.map(|(a, b)| (a - b) * (a - b)).sum::<f32>()).exp()
    };
    examples.iter().map(of_example).collect()
}

impl<'a> Ridge<'a> {
    /// Takes the penalty with the least leave-one-out error.
    pub fn fit(points: &'a Matrix, targets: &Matrix, examples: Vec<usize>) -> Self {
        let size = examples.len();
        let kernel: Vec<_> =
            examples.par_iter().map(|row| likeness(points, *row, &examples)).collect();
        let target = |row: &usize| Vec::from_iter(targets.row(*row).iter().map(|t| f64::from(*t)));
        let targets = Vec::from_iter(examples.iter().map(target));
        let with_penalty = |penalty: f64| {
            let unit = |a: usize, b: usize| f64::from(a == b);
            let factor = Cholesky::of(size, |a, b| kernel[a][b] + penalty * unit(a, b));
            let column = |own: usize| factor.solve((0..size).map(|row| unit(row, own)).collect());
            let inverse: Vec<_> = (0..size).into_par_iter().map(column).collect();
            let weights: Vec<_> =
                inverse.par_iter().map(|row| combination(row, targets.iter())).collect();
            let error = |row: usize| dot(&weights[row], &weights[row]) / inverse[row][row].powi(2);
            ((0..size).map(error).sum::<f64>(), inverse, weights)
        };
        let fits = PENALTIES.into_iter().map(with_penalty);
        let (_, inverse, weights) =
            fits.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a penalty");
        Self { points, examples, inverse, weights }
    }

    /// A row for each example.
    pub fn centres(&self) -> Matrix {
        let values = self.examples.iter().flat_map(|row| self.points.row(*row));
        Matrix::new(self.points.column_count(), values.copied().collect())
    }

    /// A row for each example, and a column for each class.
    pub fn weights(&self) -> Matrix {
        Matrix::new(
            self.weights[0].len(),
            self.weights.concat().iter().map(|w| *w as f32).collect(),
        )
    }

    /// Every point's prediction from a fit without its group and its nearest examples.
    pub fn held_out(&self, groups: &[usize]) -> Matrix {
        let predict = |row: usize| {
            let mut kernel = likeness(self.points, row, &self.examples);
            let (mut left_out, mut others): (Vec<usize>, Vec<usize>) = (0..kernel.len())
                .partition(|example| groups[self.examples[*example]] == groups[row]);
            others.sort_by(|a, b| kernel[*b].total_cmp(&kernel[*a]));
            left_out.extend(others.iter().take(NEIGHBOURS));
            // Leaving a block out takes its part of the inverse away, by Schur's complement.
            let block = Cholesky::of(left_out.len(), |a, b| self.inverse[left_out[a]][left_out[b]]);
            let reach = left_out.iter().map(|example| dot(&self.inverse[*example], &kernel));
            let correction = block.solve(reach.collect());
            left_out.iter().zip(correction).for_each(|(example, by)| kernel[*example] -= by);
            combination(&kernel, self.weights.iter()).into_iter().map(|logit| logit as f32)
        };
        let logits = (0..self.points.row_count()).into_par_iter().flat_map_iter(predict);
        Matrix::new(self.weights[0].len(), logits.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_out_prediction_is_that_of_a_fit_without_the_group_and_the_neighbours() {
        let points = Matrix::new(1, (0..30).map(|row| (row as f32).powf(1.1) / 20.0).collect());
        let targets = points.map(|point| (3.0 * point).sin());
        let groups = Vec::from_iter((0..30).map(|row| row % 15));
        let ridge = Ridge::fit(&points, &targets, (0..30).collect());

        // Row 0 shares its group with row 15, and rows 1 to 8 are nearest. A smooth target takes the least penalty.
        let rest = Vec::from_iter((9..30).filter(|row| *row != 15));
        let kernel = Vec::from_iter(rest.iter().map(|row| likeness(&points, *row, &rest)));
        let entry = |a: usize, b: usize| kernel[a][b] + PENALTIES[0] * f64::from(a == b);
        let aims = Vec::from_iter(rest.iter().map(|row| f64::from(targets.row(*row)[0])));
        let weights = Cholesky::of(rest.len(), entry).solve(aims.clone());
        for (row, aim) in aims.iter().enumerate() {
            let fitted: f64 = weights.iter().enumerate().map(|(b, w)| entry(row, b) * w).sum();
            assert!((fitted - aim).abs() < 1e-9);
        }
        let expected = dot(&likeness(&points, 0, &rest), &weights);
        assert!((f64::from(ridge.held_out(&groups).row(0)[0]) - expected).abs() < 1e-5);
    }
}
