//! One seeded set of resamples of the groups, shared by every figure so that differences are paired.
//!
//! This is the Poisson bootstrap: in each resample, each group counts a Poisson(1) number of times.
//! Groups are drawn independently, so any subset of the rows is resampled correctly too.

use std::collections::BTreeMap;

use chorus_core::Seed;
use multiversion::multiversion;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use crate::disagreements::GroupOutcomes;
use crate::estimate::{Estimate, SampleSize, Scale};
use crate::formula::{Formula, GroupSum};
use crate::lanes::{Block, LANES, MAX_WEIGHT, Unweighted};

/// With more groups than this, blocks of resamples reuse draws, for other groups. Memory then grows
/// with groups plus resamples instead of their product.
const FRESH_LINES: usize = 4096;

/// Poisson(1)'s distribution function, in 65,536ths.
const POISSON: [u16; MAX_WEIGHT as usize] =
    [24_109, 48_219, 60_273, 64_292, 65_296, 65_497, 65_531];

/// A formula with fewer terms is not worth sharing between threads.
const TERMS_PER_TASK: usize = 20_000;

/// The resamples of a set of rows. They depend on the seed and the set of group names alone.
#[derive(Debug)]
pub struct Resamples {
    group_of_row: Vec<u32>,
    group_of_recording: Vec<u32>,
    count: usize,
    /// Block `b` reads group `g`'s weights at `b * shift + g`.
    lines: Vec<[u8; LANES]>,
    shift: usize,
}

impl Resamples {
    /// `groups` names each row's group.
    pub fn new<'a>(groups: impl IntoIterator<Item = &'a str>, count: usize, seed: Seed) -> Self {
        Self::with_recordings(groups, [], count, seed)
    }

    /// As [`new`](Self::new), with the group of each recording whose events are scored. The rows get
    /// the same draws as they do without these.
    pub fn with_recordings<'a>(
        groups: impl IntoIterator<Item = &'a str>,
        recordings: impl IntoIterator<Item = &'a str>,
        count: usize,
        seed: Seed,
    ) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed.derive("resamples").0);
        let mut by_name: Vec<(&str, usize)> = groups.into_iter().zip(0..).collect();
        by_name.sort_unstable();
        let mut members: Vec<_> = by_name.chunk_by(|a, b| a.0 == b.0).collect();
        // The groups that share a draw must be unrelated, whatever pattern their names follow.
        members.shuffle(&mut rng);
        let mut group_of_row = vec![0; by_name.len()];
        for (group, rows) in (0..).zip(&members) {
            rows.iter().for_each(|(_, row)| group_of_row[*row] = group);
        }
        let group_of_row_named = |name: &str| {
            let place = by_name.binary_search_by_key(&name, |(name, _)| name).ok()?;
            Some(group_of_row[by_name[place].1])
        };
        // A group can have audio and no row, where all of its windows are left out.
        let recordings: Vec<&str> = recordings.into_iter().collect();
        let without_rows = recordings.iter().filter(|name| group_of_row_named(name).is_none());
        let mut further: BTreeMap<&str, u32> = without_rows.map(|name| (*name, 0)).collect();
        further.values_mut().zip(members.len() as u32..).for_each(|(own, group)| *own = group);
        let group_of = |name: &&str| group_of_row_named(name).unwrap_or_else(|| further[name]);
        let group_of_recording = recordings.iter().map(group_of).collect();

        let shift = members.len().min(FRESH_LINES);
        let lines = members.len() + further.len() + count.div_ceil(LANES).saturating_sub(1) * shift;
        let lines = (0..lines).map(|_| draw_line(&mut rng)).collect();
        Self { group_of_row, group_of_recording, count, lines, shift }
    }

    /// The share of `true` among the rows for which `outcome` gives an answer.
    pub fn share(&self, outcome: impl Fn(usize) -> Option<bool>) -> Estimate {
        let rows = self.group_of_row.iter().enumerate();
        let mut outcomes: Vec<_> =
            rows.filter_map(|(row, group)| Some((*group, outcome(row)?))).collect();
        outcomes.sort_unstable();
        let part = outcomes.iter().map(|(group, outcome)| (*group, f64::from(*outcome))).collect();
        self.share_of(&part, &outcomes.iter().map(|(group, _)| (*group, 1.0)).collect())
    }

    /// A count for each hour. `outcome` gives each row's count and its hours.
    pub fn rate(&self, outcome: impl Fn(usize) -> (f64, f64)) -> Estimate {
        let [counts, hours] = self.group_sums(outcome);
        self.rate_of(&counts, &hours)
    }

    /// A share of things that rows hold several of. `outcome` gives each row's part and its whole.
    pub fn share_of_counts(&self, outcome: impl Fn(usize) -> (f64, f64)) -> Estimate {
        let [part, whole] = self.group_sums(outcome);
        self.share_of(&part, &whole)
    }

    fn group_sums(&self, outcome: impl Fn(usize) -> (f64, f64)) -> [GroupSum; 2] {
        let mut rows: Vec<(u32, usize)> = self.group_of_row.iter().copied().zip(0..).collect();
        rows.sort_unstable();
        let first = rows.iter().map(|(group, row)| (*group, outcome(*row).0)).collect();
        [first, rows.iter().map(|(group, row)| (*group, outcome(*row).1)).collect()]
    }

    pub(crate) fn rate_of(&self, counts: &GroupSum, hours: &GroupSum) -> Estimate {
        self.mean_of(counts, hours, Scale::Rate, SampleSize::of(hours))
    }

    pub(crate) fn share_of(&self, part: &GroupSum, whole: &GroupSum) -> Estimate {
        self.mean_of(part, whole, Scale::Share, SampleSize::of(whole))
    }

    pub(crate) fn mean_of(
        &self,
        part: &GroupSum,
        whole: &GroupSum,
        scale: Scale,
        size: SampleSize,
    ) -> Estimate {
        let outcomes = GroupOutcomes::additive(part.terms());
        Estimate { outcomes, ..self.estimate(&Formula::Ratio(part, whole), scale, size) }
    }

    pub(crate) fn group_of(&self, row: usize) -> u32 {
        self.group_of_row[row]
    }

    pub(crate) fn row_count(&self) -> usize {
        self.group_of_row.len()
    }

    pub(crate) fn groups_of_recordings(&self) -> &[u32] {
        &self.group_of_recording
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    /// What `evaluate` makes of the weights of these `groups` in each block of resamples. The last
    /// block may reach past [`count`](Self::count).
    pub(crate) fn each_block<T: Send>(
        &self,
        groups: &[u32],
        evaluate: impl Fn(&[&[u8; LANES]]) -> T + Sync,
    ) -> Vec<T> {
        let of_block = |index: usize| {
            let lines = &self.lines[index * self.shift..];
            evaluate(&Vec::from_iter(groups.iter().map(|group| &lines[*group as usize])))
        };
        (0..self.count.div_ceil(LANES)).into_par_iter().map(of_block).collect()
    }

    /// `sum` with its total in each resample cached, for a denominator that many figures share.
    pub(crate) fn with_cached_totals(&self, sum: GroupSum) -> GroupSum {
        sum.with_totals(|total| self.in_blocks(total))
    }

    fn in_blocks(&self, formula: &Formula<'_>) -> Vec<[f32; LANES]> {
        let mut replicates = vec![[0.0; LANES]; self.count.div_ceil(LANES)];
        let fill = |(index, lanes): (usize, &mut _)| {
            let lines = &self.lines[index * self.shift..];
            evaluate_block(formula, Block { index, lines }, lanes)
        };
        if formula.terms() < TERMS_PER_TASK {
            replicates.iter_mut().enumerate().for_each(fill);
        } else {
            replicates.par_iter_mut().enumerate().for_each(fill);
        }
        replicates
    }

    /// A formula's value on the data and on each resample.
    pub(crate) fn estimate(
        &self,
        formula: &Formula<'_>,
        scale: Scale,
        size: SampleSize,
    ) -> Estimate {
        let mut replicates = self.in_blocks(formula).into_flattened();
        replicates.truncate(self.count);
        let value = formula.evaluate(Unweighted);
        let outcomes = GroupOutcomes::default();
        Estimate { value, corrected: value, replicates, scale, size, outcomes }
    }
}

fn draw_line(rng: &mut Xoshiro256PlusPlus) -> [u8; LANES] {
    let mut bytes = [[0; 2]; LANES];
    rng.fill_bytes(bytes.as_flattened_mut());
    let uniform = bytes.map(u16::from_le_bytes);
    let mut line = [0; LANES];
    for step in POISSON {
        line.iter_mut()
            .zip(&uniform)
            .for_each(|(weight, uniform)| *weight += u8::from(*uniform >= step));
    }
    line
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn evaluate_block(formula: &Formula<'_>, weights: Block<'_>, lanes: &mut [f32; LANES]) {
    *lanes = formula.evaluate(weights).0;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_groups_take_little_memory_and_give_the_binomial_variance() {
        let names: Vec<String> = (0..100_000).map(|row| format!("{row:06}")).collect();
        let resamples = Resamples::new(names.iter().map(String::as_str), 1000, Seed(1));
        assert!(size_of_val(&resamples.lines[..]) < 11 << 20);
        // An outcome that follows the names' order is the worst case for reused draws.
        let spread = resamples.share(|row| Some(row < 30_000)).spread();
        assert!((spread.variance / (0.3 * 0.7 / 1e5) - 1.0).abs() < 0.15, "{}", spread.variance);
    }
}
