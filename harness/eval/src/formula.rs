//! Every metric as a function of the groups' weights.

use crate::lanes::{LANES, Number, Unweighted, Weights};
use crate::ranking::{RankMetric, Ranking};

/// An amount for each group that has one.
#[derive(Debug, Clone, Default)]
pub struct GroupSum {
    terms: Vec<(u32, f64)>,
    /// Its total in every resample, for a sum that many figures divide by. Otherwise empty.
    totals: Vec<[f32; LANES]>,
}

impl GroupSum {
    /// Groups must come in order.
    pub fn add(&mut self, group: u32, amount: f64) {
        match self.terms.last_mut() {
            Some((last, sum)) if *last == group => *sum += amount,
            _ if amount == 0.0 => {}
            _ => self.terms.push((group, amount)),
        }
    }

    /// Keeps what `weigh_all` gives, which is this sum in each block of resamples. Add nothing after.
    pub fn with_totals(self, weigh_all: impl FnOnce(&Formula<'_>) -> Vec<[f32; LANES]>) -> Self {
        Self { totals: weigh_all(&Formula::Total(&self)), ..self }
    }

    pub fn total(&self) -> f64 {
        self.weigh(Unweighted)
    }

    /// Each group that has an amount, in order.
    pub fn terms(&self) -> impl Iterator<Item = (u32, f64)> {
        self.terms.iter().copied()
    }

    /// Kish's count: as many groups of equal size would carry the same information.
    pub fn effective_groups(&self) -> f64 {
        self.total().powi(2).over(self.terms.iter().map(|(_, amount)| amount * amount).sum())
    }

    #[inline(always)]
    fn weigh<W: Weights>(&self, weights: W) -> W::Number {
        if let Some(total) = weights.cached_total(&self.totals) {
            return total;
        }
        let mut sum = W::Number::splat(0.0);
        for &(group, amount) in &self.terms {
            sum = sum + weights.of(group) * Number::splat(amount);
        }
        sum
    }
}

impl FromIterator<(u32, f64)> for GroupSum {
    fn from_iter<I: IntoIterator<Item = (u32, f64)>>(terms: I) -> Self {
        let mut sum = Self::default();
        terms.into_iter().for_each(|(group, amount)| sum.add(group, amount));
        sum
    }
}

/// A class's rows: labelled with it, predicted as it, both, and either.
#[derive(Debug, Clone, Default)]
pub struct ClassCounts {
    pub actual: GroupSum,
    pub predicted: GroupSum,
    pub hits: GroupSum,
    pub either: GroupSum,
}

impl ClassCounts {
    pub fn add(&mut self, group: u32, actual: bool, predicted: bool) {
        self.actual.add(group, actual.into());
        self.predicted.add(group, predicted.into());
        self.hits.add(group, (actual && predicted).into());
        self.either.add(group, 1.0);
    }

    /// Hits, actual and predicted.
    #[inline(always)]
    fn weigh<W: Weights>(&self, weights: W) -> [W::Number; 3] {
        [self.hits.weigh(weights), self.actual.weigh(weights), self.predicted.weigh(weights)]
    }
}

#[derive(Debug, Clone, Copy)]
pub enum ClassScore {
    Precision,
    Recall,
    F1,
}

/// What each class counts for in an average.
#[derive(Debug, Clone, Copy)]
pub enum ClassAverage {
    /// One, if it is true or predicted of some row.
    Macro,
    /// One, if it is true of some row.
    Balanced,
    /// The rows of which it is true.
    Weighted,
}

pub enum Formula<'a> {
    Total(&'a GroupSum),
    /// The first sum over the second.
    Ratio(&'a GroupSum, &'a GroupSum),
    F1(&'a ClassCounts),
    Averaged(Vec<&'a ClassCounts>, ClassScore, ClassAverage),
    /// The classes, and all rows.
    Mcc(Vec<&'a ClassCounts>, &'a GroupSum),
    /// The absolute values of the first sums, over the second.
    Gaps(&'a [GroupSum], &'a GroupSum),
    /// The mean over the classes for which the summary is defined; the sum counts all rows.
    Ranked(&'a [Ranking], RankMetric, &'a GroupSum),
}

impl Formula<'_> {
    /// Roughly the additions in one evaluation.
    pub fn terms(&self) -> usize {
        match self {
            Self::Total(whole)
            | Self::Ratio(_, whole)
            | Self::Mcc(_, whole)
            | Self::Gaps(_, whole) => whole.terms.len(),
            Self::F1(tally) => tally.either.terms.len(),
            Self::Averaged(tallies, ..) => {
                tallies.iter().map(|tally| tally.either.terms.len()).sum()
            }
            Self::Ranked(classes, _, rows) => classes.len() * rows.terms.len(),
        }
    }

    /// NaN where the metric is not defined. Plain loops keep all of this inside the vectorised caller.
    #[inline(always)]
    pub fn evaluate<W: Weights>(&self, weights: W) -> W::Number {
        let zero = W::Number::splat(0.0);
        let (mut part, mut whole) = (zero, zero);
        match self {
            Self::Total(sum) => return sum.weigh(weights),
            Self::Ratio(some, all) => (part, whole) = (some.weigh(weights), all.weigh(weights)),
            Self::F1(tally) => {
                let hits = tally.hits.weigh(weights);
                (part, whole) = (hits + hits, hits + tally.either.weigh(weights));
            }
            Self::Averaged(tallies, score, average) => {
                for tally in tallies {
                    let [hits, actual, predicted] = tally.weigh(weights);
                    let score = match score {
                        ClassScore::Precision => hits.over(predicted),
                        ClassScore::Recall => hits.over(actual),
                        ClassScore::F1 => (hits + hits).over(actual + predicted),
                    };
                    let counts_for = match average {
                        ClassAverage::Macro => (actual + predicted).present(),
                        ClassAverage::Balanced => actual.present(),
                        ClassAverage::Weighted => actual,
                    };
                    (part, whole) = (part + score * counts_for, whole + counts_for);
                }
            }
            Self::Mcc(tallies, rows) => {
                let rows = rows.weigh(weights);
                let (mut actual_spread, mut predicted_spread) = (zero, zero);
                for tally in tallies {
                    let [hits, actual, predicted] = tally.weigh(weights);
                    part = part + (hits * rows - actual * predicted);
                    actual_spread = actual_spread + actual * (rows - actual);
                    predicted_spread = predicted_spread + predicted * (rows - predicted);
                }
                (part, whole) =
                    (part.over((actual_spread * predicted_spread).sqrt()), rows.present());
            }
            Self::Gaps(gaps, all) => {
                for gap in *gaps {
                    part = part + gap.weigh(weights).abs();
                }
                whole = all.weigh(weights);
            }
            Self::Ranked(classes, summary, rows) => {
                let rows =
                    if matches!(summary, RankMetric::Auc) { rows.weigh(weights) } else { zero };
                for class in *classes {
                    let (area, of) = class.area(*summary, rows, weights);
                    (part, whole) = (part + area.over(of), whole + of.present());
                }
            }
        }
        part / whole
    }
}
