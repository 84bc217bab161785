//! The arithmetic of the averages, on members that already share columns and windows.

use chorus_core::{Activation, Matrix};
use multiversion::multiversion;

use crate::Average;
use crate::align::Regridded;
use crate::member::ResolvedMember;

/// Stands in for 0 where a logarithm or a negative power is taken.
const MIN_SCORE: f32 = 1e-30;
/// The logit of a class for which no member has any weight: a probability of 0 in effect.
const MISSING_LOGIT: f64 = -1e4;
/// The part of a vote that is the member's probability: enough to order ties, and no more.
const TIE_BREAK: f32 = 1e-4;

/// The weighted average of each window and class, over the members that have the class and cover
/// the window. `views` holds logits, ranks or probabilities, as `average` needs.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn average(
    average: Average,
    resolved: &[&ResolvedMember],
    views: &[Regridded<'_>],
) -> Matrix {
    let (rows, columns) = (views[0].scores.row_count(), views[0].scores.column_count());
    let mut averaged = Matrix::zeros(rows, columns);
    let (mut sums, mut totals) = (vec![0.0; columns], vec![0.0; columns]);
    let mut totals_are_of_all = false;
    for (row, into) in averaged.rows_mut().enumerate() {
        let present = || resolved.iter().zip(views).filter(|(_, view)| view.covers(row));
        let all_present = present().count() == resolved.len();
        if !(all_present && totals_are_of_all) {
            totals.fill(0.0);
            for (member, _) in present() {
                totals.iter_mut().zip(&member.weights).for_each(|(total, weight)| *total += weight);
            }
            totals_are_of_all = all_present;
        }
        sums.fill(if average == Average::Min { 1.0 } else { 0.0 });
        for (member, view) in present() {
            add_member(average, member, &view.scores, row, &mut sums);
        }
        finish(average, &sums, &totals, into);
    }
    averaged
}

#[inline(always)]
fn add_member(
    average: Average,
    member: &ResolvedMember,
    scores: &Matrix,
    row: usize,
    sums: &mut [f64],
) {
    let cells = sums.iter_mut().zip(&member.weights).zip(scores.row(row));
    // Each arm gets a loop of its own, which the compiler can vectorise.
    macro_rules! add {
        (|$score:ident| $term:expr) => {
            for ((sum, weight), &$score) in cells {
                *sum += weight * f64::from($term);
            }
        };
    }
    match average {
        Average::Logits | Average::Probabilities | Average::Rank => add!(|score| score),
        Average::Geometric => add!(|score| score.max(MIN_SCORE).ln()),
        Average::Power(2.0) => add!(|score| f64::from(score) * f64::from(score)),
        Average::Power(power) => add!(|score| (power * f64::from(score.max(MIN_SCORE).ln())).exp()),
        Average::Min | Average::Max => {
            for ((held, weight), score) in cells {
                let score = f64::from(*score);
                let wins = (score > *held) == (average == Average::Max);
                *held = if wins && *weight > 0.0 { score } else { *held };
            }
        }
        Average::Vote if member.activation == Activation::Sigmoid => {
            add!(|score| TIE_BREAK * score + if score >= 0.5 { 1.0 - TIE_BREAK } else { 0.0 })
        }
        Average::Vote => {
            // Tied top classes split the vote, and a row that rules have emptied casts none.
            let (_, top) = scores.top(row);
            let share = (1.0 - TIE_BREAK)
                / scores.row(row).iter().filter(|score| **score == top).count() as f32;
            add!(|score| TIE_BREAK * score + if score == top && top > 0.0 { share } else { 0.0 })
        }
    }
}

#[inline(always)]
fn finish(average: Average, sums: &[f64], totals: &[f64], into: &mut [f32]) {
    let missing = if average == Average::Logits { MISSING_LOGIT } else { 0.0 };
    macro_rules! set {
        (|$sum:ident, $total:pat_param| $value:expr) => {
            for ((cell, &$sum), &total) in into.iter_mut().zip(sums).zip(totals) {
                let $total = total;
                *cell = if total > 0.0 { $value } else { missing } as f32;
            }
        };
    }
    match average {
        Average::Logits | Average::Probabilities | Average::Rank | Average::Vote => {
            set!(|sum, total| sum / total)
        }
        Average::Geometric => set!(|sum, total| (sum / total).exp()),
        Average::Power(2.0) => set!(|sum, total| (sum / total).sqrt()),
        Average::Power(power) => set!(|sum, total| (sum / total).powf(power.recip())),
        Average::Min | Average::Max => set!(|held, _| held),
    }
}
