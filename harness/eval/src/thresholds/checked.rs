//! A threshold from a sample of detections that a person has marked right or wrong.
//!
//! This is how BirdNET's scores are validated (Wood and Kahl, 2024): logistic regression of the
//! verdict on the score's logit, solved for a chance of being right. It holds however the sample was
//! spread over the scores, which a count of right detections above a threshold would not.

use std::collections::BTreeMap;

use super::{Example, Fit, Target, to_digits};
use crate::Interval;
use crate::estimate::critical_t;

/// With fewer detections, a slope and an intercept are guesses.
const MIN_CHECKED: usize = 20;
/// With fewer groups, how much they differ cannot be told.
const MIN_GROUPS: usize = 5;
/// A table's `1.0000` stands for anything from here up, and has no logit.
const ROUNDS_TO_ONE: f64 = 0.99995;
const MAX_ITERATIONS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CheckedFit {
    pub fit: Fit,
    /// The 95% interval of the score at which the regression crosses the target, where it has one.
    pub range: Option<(f32, f32)>,
    /// `None` if the verdicts or the scores are all the same.
    pub regression: Option<Regression>,
}

/// The log odds that a detection is right, as a line in its score's logit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Regression {
    pub intercept: f64,
    pub slope: f64,
    covariance: Symmetric,
    /// The standard errors on each side of a 95% interval.
    critical: f64,
    /// What a score of 1 is read as.
    highest: f64,
}

/// A symmetric 2 by 2 matrix, over the intercept and the slope.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Symmetric([f64; 3]);

struct Point {
    logit: f64,
    /// 1 if the detection is right, and else 0.
    verdict: f64,
    group: u32,
}

/// The score from which a detection is right with this `chance`. Those above it are right more
/// often still. The threshold never lies outside the scores that were checked.
pub fn fit_checked(checked: &[Example], chance: f64) -> CheckedFit {
    let needed = Target::Precision(chance).examples_needed().max(MIN_CHECKED);
    if checked.len() < needed {
        return CheckedFit { fit: Fit::TooFew { needed }, range: None, regression: None };
    }
    let scores = || checked.iter().map(|example| example.score);
    let (lowest, highest) = (scores().fold(1.0, f32::min), scores().fold(0.0, f32::max));
    let regression = Regression::fit(checked, chance);
    let Some(rising) = regression.filter(|regression| regression.slope > 0.0) else {
        // The score tells nothing here, so all checked scores are good enough, or none.
        let right = checked.iter().filter(|example| example.is_true).count();
        let best = right as f64 / (checked.len() + 1) as f64;
        let fit = if best >= chance { Fit::At(lowest) } else { Fit::OutOfReach { best } };
        return CheckedFit { fit, range: None, regression };
    };
    let best = rising.chance_at(highest).value;
    if best < chance {
        return CheckedFit { fit: Fit::OutOfReach { best }, range: None, regression };
    }
    let crossing = sigmoid((logit(chance) - rising.intercept) / rising.slope) as f32;
    // Four digits of the distance from 1, or from 0.
    let decimals = 3 + (-(1.0 - crossing).log10()).clamp(0.0, 5.0) as usize;
    let threshold = to_digits(crossing, decimals).clamp(lowest, highest);
    let range = rising.crossing_range(chance).filter(|_| crossing >= lowest);
    CheckedFit { fit: Fit::At(threshold), range, regression }
}

impl Regression {
    /// The chance that a detection of this score is right.
    pub fn chance_at(&self, score: f32) -> Interval {
        let at = logit(f64::from(score).clamp(f32::MIN_POSITIVE.into(), self.highest));
        let (odds, margin) =
            (self.intercept + self.slope * at, self.critical * self.covariance.at(at).sqrt());
        Interval { value: sigmoid(odds), lo: sigmoid(odds - margin), hi: sigmoid(odds + margin) }
    }

    /// By maximum likelihood, as R's `glm`. Where one score parts right from wrong that has no
    /// solution, and Firth's penalty gives one. The intervals allow for the groups at `chance`.
    fn fit(checked: &[Example], chance: f64) -> Option<Self> {
        let below_one = checked.iter().map(|one| f64::from(one.score)).filter(|score| *score < 1.0);
        let highest = below_one.fold(0.0, f64::max).midpoint(1.0).max(ROUNDS_TO_ONE);
        let point = |example: &Example| Point {
            logit: logit(f64::from(example.score).clamp(f32::MIN_POSITIVE.into(), highest)),
            verdict: example.is_true.into(),
            group: example.group,
        };
        let points: Vec<Point> = checked.iter().map(point).collect();
        let extent = |verdict: f64| {
            let logits = points.iter().filter(|one| one.verdict == verdict).map(|one| one.logit);
            Some((logits.clone().reduce(f64::min)?, logits.reduce(f64::max)?))
        };
        let (wrong, right) = (extent(0.0)?, extent(1.0)?);
        if wrong.0.min(right.0) == wrong.1.max(right.1) {
            return None;
        }
        let is_separated = wrong.1 <= right.0 || right.1 <= wrong.0;
        let line = maximise(&points, is_separated);
        let covariance = information(&points, line).inverse();
        let crossing = (logit(chance) - line[0]) / line[1];
        let (inflation, groups) = design_effect(&points, line, covariance, crossing);
        Some(Self {
            intercept: line[0],
            slope: line[1],
            covariance: Symmetric(covariance.0.map(|entry| entry * inflation)),
            critical: critical_t(groups as f64),
            highest,
        })
    }

    /// Fieller's interval: the scores whose own interval holds `chance`. It has no ends unless the
    /// slope is surely above 0.
    fn crossing_range(&self, chance: f64) -> Option<(f32, f32)> {
        let [first, both, second] = self.covariance.0.map(|entry| entry * self.critical.powi(2));
        let gap = self.intercept - logit(chance);
        let (a, b, c) = (self.slope.powi(2) - second, gap * self.slope - both, gap * gap - first);
        let end = |sign: f64| sigmoid((-b + sign * (b * b - a * c).sqrt()) / a) as f32;
        (a > 0.0).then(|| (end(-1.0), end(1.0)))
    }
}

/// Newton's method, with a step halved until it gains.
fn maximise(points: &[Point], is_penalised: bool) -> [f64; 2] {
    let objective = |line: [f64; 2]| {
        let of_point = |point: &Point| {
            let odds = line[0] + line[1] * point.logit;
            point.verdict * odds - odds.max(0.0) - (-odds.abs()).exp().ln_1p()
        };
        let penalty = || information(points, line).determinant().ln() / 2.0;
        points.iter().map(of_point).sum::<f64>() + if is_penalised { penalty() } else { 0.0 }
    };
    let mut line = [0.0; 2];
    for _ in 0..MAX_ITERATIONS {
        let covariance = information(points, line).inverse();
        let mut gradient = [0.0; 2];
        for point in points {
            let chance = point.chance(line);
            let leverage = chance * (1.0 - chance) * covariance.at(point.logit);
            let penalty = if is_penalised { leverage * (0.5 - chance) } else { 0.0 };
            let residual = point.verdict - chance + penalty;
            gradient = [gradient[0] + residual, gradient[1] + residual * point.logit];
        }
        let (step, before) = (covariance.times(gradient), objective(line));
        let moved = |halvings: i32| [0, 1].map(|at| line[at] + step[at] * 0.5f64.powi(halvings));
        match (0..30).map(moved).find(|next| objective(*next) > before) {
            Some(next) => line = next,
            None => break,
        }
    }
    line
}

fn information(points: &[Point], line: [f64; 2]) -> Symmetric {
    let mut sums = [0.0; 3];
    for point in points {
        let chance = point.chance(line);
        let weight = chance * (1.0 - chance);
        sums = [0, 1, 2].map(|power| sums[power] + weight * point.logit.powi(power as i32));
    }
    Symmetric(sums)
}

/// How many times larger the line's variance at `logit` is than independent verdicts would make it,
/// by the sandwich estimator, and the number of groups behind that.
fn design_effect(
    points: &[Point],
    line: [f64; 2],
    covariance: Symmetric,
    logit: f64,
) -> (f64, usize) {
    let direction = covariance.times([1.0, logit]);
    let mut influences = BTreeMap::<u32, f64>::new();
    for point in points {
        *influences.entry(point.group).or_default() +=
            (point.verdict - point.chance(line)) * (direction[0] + direction[1] * point.logit);
    }
    let groups = influences.len();
    if groups < MIN_GROUPS || groups == points.len() {
        return (1.0, points.len());
    }
    let squares: f64 = influences.values().map(|influence| influence * influence).sum();
    ((squares * groups as f64 / (groups - 1) as f64 / covariance.at(logit)).max(1.0), groups)
}

impl Point {
    fn chance(&self, line: [f64; 2]) -> f64 {
        sigmoid(line[0] + line[1] * self.logit)
    }
}

impl Symmetric {
    fn determinant(self) -> f64 {
        self.0[0] * self.0[2] - self.0[1] * self.0[1]
    }

    fn inverse(self) -> Self {
        Self([self.0[2], -self.0[1], self.0[0]].map(|entry| entry / self.determinant()))
    }

    fn times(self, [a, b]: [f64; 2]) -> [f64; 2] {
        [self.0[0] * a + self.0[1] * b, self.0[1] * a + self.0[2] * b]
    }

    /// As a covariance: the variance of the line at `logit`.
    fn at(self, logit: f64) -> f64 {
        self.0[0] + 2.0 * self.0[1] * logit + self.0[2] * logit * logit
    }
}

fn logit(share: f64) -> f64 {
    (share / (1.0 - share)).ln()
}

fn sigmoid(odds: f64) -> f64 {
    (1.0 + (-odds).exp()).recip()
}
