//! The permutation test of a paired difference.
//!
//! If two systems are alike, each group on which they disagree is as likely to favour one as the
//! other. Where such groups are few, that allows far fewer outcomes than Student's t supposes: five
//! to none happens once in 16 times, however many groups the systems agree on.

use std::sync::Arc;

use statrs::distribution::{Binomial, DiscreteCDF};

/// Up to this many disagreements of unequal size, every way to swap them is tried.
const MAX_ENUMERATED: usize = 14;

/// With more disagreements than this, Student's t is as good.
const MAX_DISAGREEMENTS: usize = 1000;

/// Amounts that differ by less than this share differ by rounding in `f32`.
const ROUNDING: f64 = 1e-6;

/// How a system fared in each group.
#[derive(Debug, Clone, Default)]
pub(crate) struct GroupOutcomes {
    /// In the order of the groups. A group that is left out has 0.
    amounts: Arc<[(u32, f32)]>,
    /// Whether the figure is in proportion to the sum of the amounts. If not, they are only
    /// fingerprints, which tell where two systems disagree.
    is_additive: bool,
}

impl GroupOutcomes {
    /// For a figure that is the sum of `amounts` over a total which all systems share.
    pub fn additive(amounts: impl Iterator<Item = (u32, f64)>) -> Self {
        Self { is_additive: true, ..Self::fingerprints(amounts) }
    }

    pub fn fingerprints(amounts: impl Iterator<Item = (u32, f64)>) -> Self {
        let amounts = amounts.map(|(group, amount)| (group, amount as f32)).collect();
        Self { amounts, is_additive: false }
    }

    pub fn is_additive(&self) -> bool {
        self.is_additive
    }

    /// The outcomes of a weighted mean of figures.
    pub fn weighted_mean<'a>(parts: impl Iterator<Item = (f64, &'a Self)>) -> Self {
        let (mut sums, mut is_additive) = (Vec::new(), true);
        for (weight, part) in parts {
            sums = side_by_side(&sums, &part.amounts)
                .map(|(group, sum, amount)| (group, (sum + weight * amount) as f32))
                .collect();
            is_additive &= part.is_additive;
        }
        Self { amounts: sums.into(), is_additive }
    }

    /// The two-sided p-value from swapping the systems within groups; `None` if they disagree on too
    /// many groups or on none. `standard_score` is the difference over the root of the sum of the
    /// groups' squared parts in it, and stands in for those parts where the figure is not additive.
    pub fn p_value(&self, other: &Self, standard_score: f64) -> Option<f64> {
        let gaps: Vec<f64> = side_by_side(&self.amounts, &other.amounts)
            .filter(|(_, ours, theirs)| (ours - theirs).abs() > ROUNDING * ours.abs())
            .map(|(_, ours, theirs)| ours - theirs)
            .take(MAX_DISAGREEMENTS + 1)
            .collect();
        if !(1..=MAX_DISAGREEMENTS).contains(&gaps.len()) {
            return None;
        }
        Some(if !(self.is_additive && other.is_additive) {
            sign_test(gaps.len(), standard_score)
        } else if gaps.len() <= MAX_ENUMERATED {
            every_swap(&gaps)
        } else {
            let squares: f64 = gaps.iter().map(|gap| gap * gap).sum();
            sign_test(gaps.len(), gaps.iter().sum::<f64>() / squares.sqrt())
        })
    }
}

/// A number from 1 to 2 that stands for some values, in their order.
pub(crate) fn fingerprint(values: impl Iterator<Item = u64>) -> f64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let hash = values.fold(ODD, |hash, value| (hash.rotate_left(26) ^ value).wrapping_mul(ODD));
    1.0 + (hash.rotate_left(26).wrapping_mul(ODD) as f64) / u64::MAX as f64
}

/// Each group that either list has, with its amount in both.
fn side_by_side<'a>(
    mut ours: &'a [(u32, f32)],
    mut theirs: &'a [(u32, f32)],
) -> impl Iterator<Item = (u32, f64, f64)> {
    std::iter::from_fn(move || {
        let group = ours.first().into_iter().chain(theirs.first()).map(|term| term.0).min()?;
        let take = |terms: &mut &[(u32, f32)]| match **terms {
            [(first, amount), ref rest @ ..] if first == group => {
                *terms = rest;
                f64::from(amount)
            }
            _ => 0.0,
        };
        Some((group, take(&mut ours), take(&mut theirs)))
    })
}

/// The share of all choices of the gaps' signs whose sum is as far from zero as theirs.
fn every_swap(gaps: &[f64]) -> f64 {
    let rounding = 10.0 * ROUNDING * gaps.iter().map(|gap| gap.abs()).sum::<f64>();
    let observed = gaps.iter().sum::<f64>().abs() - rounding;
    // Swapping every group only changes the sum's sign, so the first may stay as it is.
    let mut sums = vec![gaps[0]];
    for gap in &gaps[1..] {
        sums = sums.iter().flat_map(|sum| [sum + gap, sum - gap]).collect();
    }
    sums.iter().filter(|sum| sum.abs() >= observed).count() as f64 / sums.len() as f64
}

/// The sign test of as many disagreements of equal size as have this standard score. It is exact
/// where they are of equal size, as McNemar's test is.
fn sign_test(disagreements: usize, standard_score: f64) -> f64 {
    let count = disagreements as f64;
    let losses = (count - standard_score.abs() * count.sqrt()) / 2.0;
    // Unequal sizes lower the score as part of a loss would, so a fraction is rounded down, unless it
    // is so near to a whole loss that the resamples' noise may be all that it lacks.
    let losses = (losses + 0.25).max(0.0) as u64;
    let tosses = Binomial::new(0.5, disagreements as u64).expect("a half is a probability");
    (2.0 * tosses.cdf(losses)).min(1.0)
}
