//! Average precision and ROC-AUC. A class's rows are sorted once; a resample only changes weights.

use crate::formula::Sum;
use crate::lanes::{Number, Weights};

/// The all-ones rows that padded cmAP adds to truth and scores.
const PADDING_ROWS: f64 = 5.0;

#[derive(Debug, Clone, Copy)]
pub enum Summary {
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
    pub positives: Sum,
    groups: Vec<u32>,
    /// For the best possible place, where padding ties, and then for each score that a positive has:
    /// where in `groups` the negatives above it, the negatives tied with it, and its positives end.
    steps: Vec<[u32; 3]>,
}

impl Ranking {
    /// Each row gives its place (0 is the best possible), whether it is positive, and its group.
    /// Groups must come in order.
    pub fn new(rows: impl Iterator<Item = (u32, bool, u32)>) -> Self {
        const POSITIVE: u64 = 1 << 31;
        let (mut positives, mut last_place) = (Sum::default(), 0);
        let key = |(place, positive, group)| {
            if positive {
                positives.add(group, 1.0);
                last_place = last_place.max(place);
            }
            (u64::from(place) << 32) | (u64::from(positive) * POSITIVE) | u64::from(group)
        };
        let mut keys: Vec<u64> = rows.map(key).collect();
        keys.retain(|key| key >> 32 <= u64::from(last_place));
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
        Self { positives, groups: keys.iter().map(|key| (key % POSITIVE) as u32).collect(), steps }
    }

    /// The summary as a fraction, whose denominator is 0 where it is not defined. `rows` is the
    /// weight of all rows, which only AUC reads.
    #[inline(always)]
    pub(crate) fn area<W: Weights>(
        &self,
        summary: Summary,
        rows: W::Number,
        weights: W,
    ) -> (W::Number, W::Number) {
        let zero = W::Number::all(0.0);
        let (mut positives, mut negatives, mut area) = (zero, zero, zero);
        let mut padding =
            if matches!(summary, Summary::PaddedAveragePrecision) { PADDING_ROWS } else { 0.0 };
        let mut start = 0;
        for &[above_end, tied_end, end] in &self.steps {
            let above = self.add(negatives, start, above_end, weights);
            negatives = self.add(above, above_end, tied_end, weights);
            let found = self.add(Number::all(std::mem::take(&mut padding)), tied_end, end, weights);
            positives = positives + found;
            let height = match summary {
                Summary::Auc => (above + negatives) * Number::all(0.5),
                Summary::LeaveOneOutPrecision => {
                    W::Number::all(1.0) - negatives.over(positives + negatives - Number::all(1.0))
                }
                _ => positives.over(positives + negatives),
            };
            area = area + found * height;
            start = end;
        }
        match summary {
            Summary::Auc => {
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
