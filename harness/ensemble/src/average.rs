//! The arithmetic of the averages, on members that already share columns and windows.

use std::hint::select_unpredictable;

use chorus_core::{Activation, Logits, Matrix, MatrixOf, Score};
use multiversion::multiversion;

use crate::Average;
use crate::align::Regridded;
use crate::member::ResolvedMember;
use crate::rows::Value;

/// The part of a vote that is the member's probability: enough to order ties, and no more.
const TIE_BREAK: f64 = 1e-4;
/// Scores are multiplied by this before they are squared, so that the square of a tiny one is not 0.
const SQUARE_SCALE: f64 = 1e144;

/// The members that cover one window, with their rows there.
struct Window<'a, T> {
    members: Vec<(&'a ResolvedMember, &'a [T])>,
    /// Their summed weight for each class.
    totals: Vec<f64>,
}

impl<'a, T: Value> Window<'a, T> {
    fn new(classes: usize) -> Self {
        Self { members: Vec::new(), totals: vec![0.0; classes] }
    }

    #[inline(always)]
    fn move_to(
        &mut self,
        row: usize,
        resolved: &[&'a ResolvedMember],
        views: &'a [Regridded<'_, T>],
    ) {
        let had_all = self.members.len() == resolved.len();
        let present = resolved.iter().zip(views).filter(|(_, view)| view.covers(row));
        self.members.clear();
        self.members.extend(present.map(|(member, view)| (*member, view.scores.row(row))));
        if !(had_all && self.members.len() == resolved.len()) {
            self.totals.fill(0.0);
            for (member, _) in &self.members {
                self.totals
                    .iter_mut()
                    .zip(&member.weights)
                    .for_each(|(total, weight)| *total += weight);
            }
        }
    }
}

/// The weighted mean of each window and class, over the members that have the class and cover the
/// window. Where there are none, the class is not named.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn average_logits(resolved: &[&ResolvedMember], views: &[Regridded<'_, f32>]) -> Logits {
    let (rows, columns) = (views[0].scores.row_count(), views[0].scores.column_count());
    let mut averaged = Matrix::zeros(rows, columns);
    let (mut window, mut sums) = (Window::new(columns), vec![0.0; columns]);
    for (row, into) in averaged.rows_mut().enumerate() {
        window.move_to(row, resolved, views);
        sums.fill(0.0);
        for (member, logits) in &window.members {
            for ((sum, weight), logit) in sums.iter_mut().zip(&member.weights).zip(*logits) {
                *sum += weight * f64::from(*logit);
            }
        }
        for ((mean, sum), total) in into.iter_mut().zip(&sums).zip(&window.totals) {
            *mean = if *total > 0.0 { (sum / total) as f32 } else { Logits::OF_ZERO };
        }
    }
    Logits(averaged)
}

/// As [`average_logits`], for every other average. `views` holds probabilities or ranks.
#[multiversion(targets("x86_64+avx2"))]
pub(crate) fn average_scores(
    average: Average,
    resolved: &[&ResolvedMember],
    views: &[Regridded<'_, Score>],
) -> MatrixOf<Score> {
    let (rows, columns) = (views[0].scores.row_count(), views[0].scores.column_count());
    let mut averaged = MatrixOf::zeros(rows, columns);
    let mut window = Window::new(columns);
    let mut sums = Sums(vec![0.0; columns], vec![0.0; columns]);
    for (row, into) in averaged.rows_mut().enumerate() {
        window.move_to(row, resolved, views);
        sums.0.fill(0.0);
        sums.1.fill(0.0);
        match average {
            Average::Logits => unreachable!("logits are averaged as logits"),
            Average::Probabilities | Average::Rank => {
                for (member, scores) in &window.members {
                    sums.add(member, scores, |_, score| score.sides());
                }
                sums.finish(&window, into, Score::from_sides);
            }
            Average::Geometric => geometric(&window, &mut sums, into),
            Average::Power(2.0) => root_mean_square(&window, &mut sums, into),
            Average::Power(power) => power_mean(power, &window, &mut sums, into),
            Average::Min => extreme(Score::ONE, Score::min, &window, into),
            Average::Max => extreme(Score::ZERO, Score::max, &window, into),
            Average::Vote => vote(&window, &mut sums, into),
        }
    }
    averaged
}

/// Two weighted sums for each class. Most averages need the second for the result's complement.
struct Sums(Vec<f64>, Vec<f64>);

// Inlined, so that each average gets loops of its own, which the compiler can vectorise.
impl Sums {
    #[inline(always)]
    fn add(
        &mut self,
        member: &ResolvedMember,
        scores: &[Score],
        terms: impl Fn(usize, Score) -> (f64, f64),
    ) {
        let cells = self.0.iter_mut().zip(&mut self.1).zip(&member.weights).zip(scores);
        for (class, (((first, second), weight), score)) in cells.enumerate() {
            let terms = terms(class, *score);
            *first += weight * terms.0;
            *second += weight * terms.1;
        }
    }

    /// `score` gets the two means of a class.
    #[inline(always)]
    fn finish(
        &self,
        window: &Window<'_, Score>,
        into: &mut [Score],
        score: impl Fn(f64, f64) -> Score,
    ) {
        let cells = into.iter_mut().zip(&self.0).zip(&self.1).zip(&window.totals);
        for (((cell, first), second), total) in cells {
            let unit = total.recip();
            let found = score(first * unit, second * unit);
            *cell = if *total > 0.0 { found } else { Score::ZERO };
        }
    }
}

/// One member's zero must not erase the order of the others' scores.
#[inline(always)]
fn finite_ln(score: Score) -> f64 {
    if score == Score::ZERO { Logits::OF_ZERO.into() } else { score.ln() }
}

#[inline(always)]
fn geometric(window: &Window<'_, Score>, sums: &mut Sums, into: &mut [Score]) {
    for (member, scores) in &window.members {
        sums.add(member, scores, |_, score| (finite_ln(score), f64::from(score > Score::ZERO)));
    }
    sums.finish(
        window,
        into,
        |ln, named| if named > 0.0 { Score::from_ln(ln) } else { Score::ZERO },
    );
}

#[inline(always)]
fn root_mean_square(window: &Window<'_, Score>, sums: &mut Sums, into: &mut [Score]) {
    for (member, scores) in &window.members {
        sums.add(member, scores, |_, score| {
            let (probability, complement) = score.sides();
            ((probability * SQUARE_SCALE).powi(2), complement * (1.0 + probability))
        });
    }
    sums.finish(window, into, |square, complement| {
        let root = square.sqrt() * SQUARE_SCALE.recip();
        Score::from_sides(root, complement / (1.0 + root))
    });
}

/// Powers are taken relative to the largest of them, so that none overflows or vanishes.
fn power_mean(power: f64, window: &Window<'_, Score>, sums: &mut Sums, into: &mut [Score]) {
    let ln = |score: Score| if power > 0.0 { score.ln() } else { finite_ln(score) };
    let mut largest = vec![f64::MIN; into.len()];
    let mut exponents = Vec::with_capacity(window.members.len() * into.len());
    for (member, scores) in &window.members {
        for ((largest, weight), score) in largest.iter_mut().zip(&member.weights).zip(*scores) {
            let exponent = if *weight > 0.0 { power * ln(*score) } else { f64::NEG_INFINITY };
            *largest = largest.max(exponent);
            exponents.push(exponent);
        }
    }
    for ((member, scores), exponents) in window.members.iter().zip(exponents.chunks(into.len())) {
        sums.add(member, scores, |class, score| {
            // `exp_m1`, without its unpredictable branches.
            let below = exponents[class] - largest[class];
            let change =
                select_unpredictable(below > -1e-5, below + below * below / 2.0, below.exp() - 1.0);
            (change, f64::from(score > Score::ZERO))
        });
    }
    for (class, mean) in into.iter_mut().enumerate().filter(|(class, _)| sums.1[*class] > 0.0) {
        let below = (sums.0[class] / window.totals[class]).ln_1p();
        *mean = Score::from_ln((largest[class] + below) / power);
    }
}

#[inline(always)]
fn extreme(
    start: Score,
    pick: impl Fn(Score, Score) -> Score,
    window: &Window<'_, Score>,
    into: &mut [Score],
) {
    for (held, total) in into.iter_mut().zip(&window.totals) {
        *held = if *total > 0.0 { start } else { Score::ZERO };
    }
    for (member, scores) in &window.members {
        for ((held, weight), score) in into.iter_mut().zip(&member.weights).zip(*scores) {
            *held = if *weight > 0.0 { pick(*held, *score) } else { *held };
        }
    }
}

#[inline(always)]
fn vote(window: &Window<'_, Score>, sums: &mut Sums, into: &mut [Score]) {
    let ballot = |score: Score, vote: f64| {
        let (probability, complement) = score.sides();
        let side = |score: f64, vote: f64| TIE_BREAK * score + (1.0 - TIE_BREAK) * vote;
        (side(probability, vote), side(complement, 1.0 - vote))
    };
    for (member, scores) in &window.members {
        match (member.activation, &member.thresholds[..]) {
            (Activation::Sigmoid, []) => {
                sums.add(member, scores, |_, score| ballot(score, (score >= Score::HALF).into()));
            }
            (Activation::Sigmoid, thresholds) => sums.add(member, scores, |class, score| {
                let lowest = thresholds[class].map_or(Score::HALF, Score::lowest_reaching);
                ballot(score, (score >= lowest).into())
            }),
            (Activation::Softmax, _) => {
                // Tied top classes split the vote, and a row that rules have emptied casts none.
                let top = scores.iter().copied().fold(Score::ZERO.next_up(), Score::max);
                let share = (scores.iter().filter(|score| **score == top).count() as f64).recip();
                sums.add(member, scores, |_, score| {
                    ballot(score, if score == top { share } else { 0.0 })
                });
            }
        }
    }
    sums.finish(window, into, Score::from_sides);
}
