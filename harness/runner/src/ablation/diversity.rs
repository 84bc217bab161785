//! How much an ensemble's members differ from each other.

use chorus_core::{Matrix, Probabilities};
use chorus_eval::{Evaluation, Metric, Truth};
use chorus_record::{Cell, DiversityRow, Unit};
use rayon::prelude::*;

/// One row for each pair of `members`, which are names with their scores for `units`.
pub fn rows(
    cell: &Cell,
    members: Vec<(&str, Probabilities)>,
    units: &[&Unit],
    truth: &Truth,
) -> Vec<DiversityRow> {
    let pairs: Vec<_> =
        (0..members.len()).flat_map(|a| (a + 1..members.len()).map(move |b| (a, b))).collect();
    let disagreement = |&(a, b): &(usize, usize)| {
        Evaluation::new(truth, [&members[a].1])
            .against(Some(&members[b].1))
            .estimate(Metric::FlipRate)
    };
    let disagreements: Vec<_> = pairs.par_iter().map(disagreement).collect();
    let errors: Vec<_> = members
        .into_par_iter()
        .map(|(name, scores)| (name, centred_errors(&scores, units)))
        .collect();
    let squares: Vec<f64> = errors.par_iter().map(|(_, errors)| dot(errors, errors)).collect();
    let rows =
        pairs.into_par_iter().zip(disagreements).map(|((a, b), disagreement)| DiversityRow {
            cell: cell.clone(),
            member: errors[a].0.to_owned(),
            other_member: errors[b].0.to_owned(),
            error_correlation: dot(&errors[a].1, &errors[b].1) / (squares[a] * squares[b]).sqrt(),
            disagreement: disagreement.interval(),
        });
    rows.collect()
}

fn centred_errors(scores: &Probabilities, units: &[&Unit]) -> Matrix {
    let mut scores = scores.to_f32();
    for (row, unit) in scores.rows_mut().zip(units) {
        unit.labels.iter().for_each(|label| row[*label] -= 1.0);
    }
    let mean = scores.values().iter().map(|error| f64::from(*error)).sum::<f64>()
        / scores.values().len() as f64;
    scores.values_mut().iter_mut().for_each(|error| *error -= mean as f32);
    scores
}

fn dot(a: &Matrix, b: &Matrix) -> f64 {
    a.values().iter().zip(b.values()).map(|(a, b)| f64::from(a * b)).sum()
}
