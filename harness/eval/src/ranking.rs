//! Average precision and ROC-AUC. A class's rows are sorted once; a resample only changes weights.

use chorus_core::Score;

use crate::formula::GroupSum;
use crate::lanes::{Number, Weights};

/// The all-ones rows that padded cmAP adds to truth and scores.
const PADDING_ROWS: f64 = 5.0;

#[derive(Debug, Clone, Copy)]
pub enum RankMetric {
    Auc,
    AveragePrecision,
    PaddedAveragePrecision,
    /// Each positive is left out of the precision at its own rank. Counting itself is what lifts the
    /// average precision of a class with few positives above that of its population.
    LeaveOneOutPrecision,
}

/// One class's rows, from the highest score down to its last positive.
#[derive(Debug)]
pub struct Ranking {
    pub positives: GroupSum,
    groups: Vec<u32>,
    /// For rank 0, where padding ties, and then for each score that a positive has: where in
    /// `groups` the negatives above it, the negatives tied with it, and its positives end.
    steps: Vec<[u32; 3]>,
    /// The steps above a score of zero. A positive at zero was not found, and has no precision.
    named_steps: usize,
}

impl Ranking {
    /// Each row gives its score, whether it is positive, and its group.
    /// Groups must come in order.
    pub fn new(rows: impl Iterator<Item = (Score, bool, u32)>) -> Self {
        const POSITIVE: u64 = 1 << 31;
        let (mut positives, mut last_rank) = (GroupSum::default(), 0);
        let key = |(score, positive, group): (Score, bool, u32)| {
            let rank = score.complement().order();
            if positive {
                positives.add(group, 1.0);
                last_rank = last_rank.max(rank);
            }
            (u64::from(rank) << 32) | (u64::from(positive) * POSITIVE) | u64::from(group)
        };
        let mut keys: Vec<u64> = rows.map(key).collect();
        keys.retain(|key| key >> 32 <= u64::from(last_rank));
        keys.sort_unstable();

        let mut steps = Vec::new();
        if keys.first().is_none_or(|key| key >> 32 > 0) {
            steps.push([0; 3]);
        }
        let mut start = 0;
        for tie in keys.chunk_by(|a, b| a >> 32 == b >> 32) {
            let end = start + tie.len() as u32;
            if tie[tie.len() - 1] & POSITIVE != 0 || tie[0] >> 32 == 0 {
                let negatives = tie.partition_point(|key| key & POSITIVE == 0) as u32;
                steps.push([start, start + negatives, end]);
            }
            start = end;
        }
        let named_steps = steps.len() - usize::from(last_rank == Score::ONE.order());
        let groups = keys.iter().map(|key| (key % POSITIVE) as u32).collect();
        Self { positives, groups, steps, named_steps }
    }

    /// The summary as a fraction, whose denominator is 0 where it is not defined. `rows` is the
    /// weight of all rows, which only AUC reads.
    #[inline(always)]
    pub(crate) fn area<W: Weights>(
        &self,
        summary: RankMetric,
        rows: W::Number,
        weights: W,
    ) -> (W::Number, W::Number) {
        let zero = W::Number::splat(0.0);
        let (mut positives, mut negatives, mut area) = (zero, zero, zero);
        let mut padding =
            if matches!(summary, RankMetric::PaddedAveragePrecision) { PADDING_ROWS } else { 0.0 };
        let mut start = 0;
        for (step, &[above_end, tied_end, end]) in self.steps.iter().enumerate() {
            let above = self.add(negatives, start, above_end, weights);
            negatives = self.add(above, above_end, tied_end, weights);
            let found =
                self.add(Number::splat(std::mem::take(&mut padding)), tied_end, end, weights);
            positives = positives + found;
            let height = match summary {
                RankMetric::Auc => (above + negatives) * Number::splat(0.5),
                _ if step >= self.named_steps => zero,
                RankMetric::LeaveOneOutPrecision => {
                    W::Number::splat(1.0)
                        - negatives.over(positives + negatives - Number::splat(1.0))
                }
                _ => positives.over(positives + negatives),
            };
            area = area + found * height;
            start = end;
        }
        match summary {
            RankMetric::Auc => {
                let pairs = positives * (rows - positives);
                (pairs - area, pairs)
            }
            _ => (area, positives),
        }
    }

    #[inline(always)]
    fn add<W: Weights>(&self, sum: W::Number, start: u32, end: u32, weights: W) -> W::Number {
        weights.add_all(sum, &self.groups[start as usize..end as usize])
    }
}
