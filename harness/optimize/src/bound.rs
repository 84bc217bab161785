//! An upper confidence bound on a share of rows, where only the groups of rows are independent.
//!
//! This is Gaffke's test for the mean of a bounded variable. Each group gets an exponentially
//! distributed weight, and so does one unseen group, as large as the largest, in which every row has
//! changed. The p-value is the chance that the weighted share reaches the limit. With one row in each
//! group it is exactly the binomial test, and the bound is Clopper and Pearson's.

use std::collections::BTreeMap;
use std::f64::consts::PI;

/// The chance that a certified limit is wrong.
pub const SIGNIFICANCE: f64 = 0.05;

/// How many rows each group has, and how many of them changed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tally {
    /// The number of groups for each pair of (rows, changed rows).
    groups: BTreeMap<(usize, usize), usize>,
}

impl FromIterator<(usize, usize)> for Tally {
    /// From each group's rows and changed rows. A group without rows says nothing.
    fn from_iter<Groups: IntoIterator<Item = (usize, usize)>>(groups: Groups) -> Self {
        let mut tally = Self::default();
        for group in groups.into_iter().filter(|(rows, _)| *rows > 0) {
            *tally.groups.entry(group).or_default() += 1;
        }
        tally
    }
}

impl Tally {
    pub fn groups(&self) -> usize {
        self.groups.values().sum()
    }

    pub fn rows(&self) -> usize {
        self.groups.iter().map(|((rows, _), count)| rows * count).sum()
    }

    pub fn changed(&self) -> usize {
        self.groups.iter().map(|((_, changed), count)| changed * count).sum()
    }

    fn largest(&self) -> f64 {
        self.groups.keys().next_back().map_or(1.0, |(rows, _)| *rows as f64)
    }

    /// Whether the true share is at most `limit`, with 95% confidence.
    pub fn certifies(&self, limit: f64) -> bool {
        if limit >= 1.0 {
            return true;
        }
        if self.changed() == 0 {
            return self.log_p_without_changes(limit) <= SIGNIFICANCE.ln();
        }
        let excess = |(&(rows, changed), &count): (&(usize, usize), &usize)| {
            (changed as f64 - limit * rows as f64, count as f64)
        };
        let unseen = (self.largest() * (1.0 - limit), 1.0);
        is_rarely_positive(&self.groups.iter().map(excess).chain([unseen]).collect::<Vec<_>>())
    }

    /// The lowest limit that it [certifies](Self::certifies).
    pub fn upper_bound(&self) -> f64 {
        lowest_share(|limit| self.certifies(limit))
    }

    /// The [bound](Self::upper_bound) if no row had changed: the best that these groups can give.
    pub fn tightest_bound(&self) -> f64 {
        lowest_share(|limit| self.log_p_without_changes(limit) <= SIGNIFICANCE.ln())
    }

    /// How many groups of these sizes it takes to certify `limit`, if none of their rows changes.
    pub fn groups_needed(&self, limit: f64) -> usize {
        let of_one = match self.groups() {
            0 => (-limit).ln_1p(),
            groups => self.log_p_without_changes(limit) / groups as f64,
        };
        (SIGNIFICANCE.ln() / of_one).ceil() as usize
    }

    /// One exponential variable exceeds a sum of others with a chance that has a closed form.
    fn log_p_without_changes(&self, limit: f64) -> f64 {
        let odds = limit / (1.0 - limit) / self.largest();
        let of_size = |(&(rows, _), &count): (&(usize, usize), &usize)| {
            -(count as f64) * (odds * rows as f64).ln_1p()
        };
        self.groups.iter().map(of_size).sum()
    }
}

/// By bisection, from above, so that `holds` is true of the result unless that is 1.
fn lowest_share(holds: impl Fn(f64) -> bool) -> f64 {
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..40 {
        let middle = (low + high) / 2.0;
        *(if holds(middle) { &mut high } else { &mut low }) = middle;
    }
    high
}

/// Whether a sum of independent exponential variables, given as (factor, how many), is positive with
/// a chance of at most [`SIGNIFICANCE`].
fn is_rarely_positive(terms: &[(f64, f64)]) -> bool {
    let spread = terms.iter().map(|(factor, count)| count * factor * factor).sum::<f64>().sqrt();
    let score = -terms.iter().map(|(factor, count)| count * factor).sum::<f64>() / spread;
    // Cantelli's inequality settles the far cases, in which the integral below oscillates.
    let cantelli = 1.0 / (1.0 + score * score);
    if score > 0.0 && cantelli <= SIGNIFICANCE {
        return true;
    }
    if score < 0.0 && 1.0 - cantelli > SIGNIFICANCE {
        return false;
    }
    // Gil-Pelaez's inversion of the characteristic function, over the logarithm of the frequency.
    const STEP: f64 = 0.05;
    let integrand = |step: i32| {
        let frequency = (f64::from(step) * STEP).exp() / spread;
        let (mut phase, mut log_size) = (0.0, 0.0);
        for (factor, count) in terms {
            phase += count * (factor * frequency).atan();
            log_size -= count * (factor * frequency).powi(2).ln_1p() / 2.0;
        }
        phase.sin() * log_size.exp()
    };
    0.5 + (-400..=300).map(integrand).sum::<f64>() * STEP / PI <= SIGNIFICANCE
}
