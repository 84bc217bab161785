//! Least squares in a few parameters, with derivatives by finite differences.

use crate::numbers::{dot, lowest};

const MAX_ITERATIONS: usize = 16;
/// Far from the answer a full step is often too short, and near a kink too long.
const STEP_SCALES: [f64; 3] = [1.0, 2.5, 0.35];
/// A row that is reproduced to within rounding gains nothing from coming nearer.
const EXACT: f32 = 1e-8;

/// What is left unexplained of each row, as a share of its spread.
pub(crate) struct Residuals(pub Vec<Vec<f32>>);

impl Residuals {
    /// The mean logarithm of the rows' squared errors, so that a few rows which cannot be
    /// reproduced do not hide what the others show.
    pub fn loss(&self) -> f64 {
        let logarithms = self.0.iter().map(|row| f64::from(dot(row, row) + EXACT).ln());
        logarithms.sum::<f64>() / self.0.len() as f64
    }
}

/// Moves `start` to where the loss is lowest nearby. `nudges` are small changes of each parameter,
/// and `clamp` keeps the parameters valid.
pub(crate) fn minimise<const N: usize>(
    start: [f64; N],
    nudges: [f64; N],
    clamp: impl Fn([f64; N]) -> [f64; N],
    residuals: impl Fn([f64; N]) -> Option<Residuals>,
) -> [f64; N] {
    let Some(mut current) = residuals(start) else { return start };
    let mut point = start;
    for _ in 0..MAX_ITERATIONS {
        let nudged = |index: usize| {
            let mut moved = point;
            moved[index] += nudges[index];
            residuals(moved)
        };
        let Some(nudged) = (0..N).map(nudged).collect::<Option<Vec<_>>>() else { break };
        let step: [f64; N] = step(&current, &nudged);
        let tried = STEP_SCALES.into_iter().filter_map(|scale| {
            let moved = clamp(std::array::from_fn(|at| point[at] + scale * step[at] * nudges[at]));
            residuals(moved).map(|left| (left.loss(), (moved, left)))
        });
        let before = current.loss();
        let Some((loss, better)) = lowest(tried).filter(|(loss, _)| *loss < before) else { break };
        (point, current) = better;
        if before - loss < 0.003 {
            break;
        }
    }
    point
}

/// The step, in nudges, that would be best if the residuals changed linearly.
fn step<const N: usize>(current: &Residuals, nudged: &[Residuals]) -> [f64; N] {
    let (mut normal, mut right) = ([[0.0; N]; N], [0.0; N]);
    for (index, row) in current.0.iter().enumerate() {
        let slope =
            |moved: &Residuals| moved.0[index].iter().zip(row).map(|(a, b)| a - b).collect();
        let slopes: Vec<Vec<f32>> = nudged.iter().map(slope).collect();
        let weight = f64::from(dot(row, row) + EXACT).recip();
        for (one, slope) in slopes.iter().enumerate() {
            right[one] -= weight * f64::from(dot(slope, row));
            for (sum, other) in normal[one].iter_mut().zip(&slopes) {
                *sum += weight * f64::from(dot(slope, other));
            }
        }
    }
    // Gauss-Jordan elimination. A little damping leaves a parameter without any effect in place.
    (0..N).for_each(|at| normal[at][at] = normal[at][at] * 1.000_001 + 1e-9);
    for pivot in 0..N {
        let (pivot_row, pivot_right) = (normal[pivot], right[pivot]);
        for other in (0..N).filter(|other| *other != pivot) {
            let factor = normal[other][pivot] / pivot_row[pivot];
            normal[other].iter_mut().zip(pivot_row).for_each(|(own, by)| *own -= factor * by);
            right[other] -= factor * pivot_right;
        }
    }
    std::array::from_fn(|at| right[at] / normal[at][at])
}
