//! The best linear guess at the original's logits, from the members so far and the student.
//!
//! It puts every stage's scores on the original's scale, so that windows which leave at different
//! stages can be ranked together.

use std::ops::RangeInclusive;

use chorus_core::{Activation, Logits, Matrix};
use chorus_ensemble::StageSpec;

use crate::rounded;

/// Logits beyond this are those of a probability that was rounded to 0 or 1.
const LARGEST_LOGIT: f32 = 25.0;
const TEMPERATURES: RangeInclusive<f64> = 0.25..=4.0;
/// The members must keep a say, or a stage could not learn anything from running one.
const LARGEST_SHARE: f64 = 0.9;

/// Logits that can be compared and fitted: softmax rows are centred, and a class that has no score is NaN.
pub(crate) fn comparable(logits: &Matrix, activation: Activation) -> Matrix {
    let mut logits = logits.map(|logit| if logit == Logits::OF_ZERO { f32::NAN } else { logit });
    for row in logits.rows_mut() {
        if activation == Activation::Softmax {
            let known = || row.iter().filter(|logit| !logit.is_nan());
            let mean = known().sum::<f32>() / known().count() as f32;
            row.iter_mut().for_each(|logit| *logit -= mean);
        }
        row.iter_mut().for_each(|logit| *logit = logit.clamp(-LARGEST_LOGIT, LARGEST_LOGIT));
    }
    logits
}

/// Sets the stage's temperature, offsets and share of the student by least squares. All three
/// matrices are [`comparable`], with a row for each window.
pub(crate) fn fit(
    stage: &mut StageSpec,
    running: &Matrix,
    student: Option<&Matrix>,
    original: &Matrix,
    classes: &[String],
) {
    let cells = || {
        let inputs = running.values().iter().zip(student.unwrap_or(running).values());
        let cells = inputs.zip(original.values()).map(|((a, b), c)| [*a, *b, *c].map(f64::from));
        let cells = (0..classes.len()).cycle().zip(cells);
        cells.filter(|(_, cell)| cell.iter().all(|logit| !logit.is_nan()))
    };
    let (mut means, mut counts) = (vec![[0.0; 3]; classes.len()], vec![0.0; classes.len()]);
    for (class, cell) in cells() {
        counts[class] += 1.0;
        for (mean, logit) in means[class].iter_mut().zip(cell) {
            *mean += (logit - *mean) / counts[class];
        }
    }
    let mut products = [[0.0; 3]; 3];
    for (class, cell) in cells() {
        let centred = [0, 1, 2].map(|index| cell[index] - means[class][index]);
        for (row, one) in products.iter_mut().zip(centred) {
            row.iter_mut().zip(centred).for_each(|(sum, other)| *sum += one * other);
        }
    }

    let [[own, both, own_aim], [_, theirs, their_aim], [.., aim]] = products;
    let (for_own, for_student) =
        (own_aim * theirs - their_aim * both, their_aim * own - own_aim * both);
    let share = match student {
        Some(_) if for_student > 0.0 => for_student / (for_own.max(0.0) + for_student),
        _ => 0.0,
    };
    let share = rounded(share.min(LARGEST_SHARE));
    let rest = 1.0 - share;
    let squares = rest * rest * own + 2.0 * rest * share * both + share * share * theirs;
    let towards_aim = rest * own_aim + share * their_aim;
    if towards_aim <= 0.0 {
        return;
    }
    let temperature =
        rounded((squares / towards_aim).clamp(*TEMPERATURES.start(), *TEMPERATURES.end()));
    let left = aim - 2.0 * towards_aim / temperature + squares / temperature.powi(2);
    let variance = left.max(0.0) / counts.iter().sum::<f64>();

    (stage.stand_in_share, stage.temperature) = (share, temperature);
    for ((name, [own, theirs, aim]), count) in classes.iter().zip(means).zip(counts) {
        let offset = rounded(aim - (rest * own + share * theirs) / temperature);
        // One within two standard errors of 0 would be noise, and a line in the file.
        if offset * offset * count > 4.0 * variance {
            stage.class_offsets.insert(name.clone(), offset.clamp(-100.0, 100.0));
        }
    }
}
