//! Hsu's multiple comparisons with the best: which systems cannot be the best of a ranking.
//!
//! The leader of many systems was picked by the same data, so tests of its lead alone would be too
//! bold, and a correction for all pairs is too timid. This asks instead of each system whether, if it
//! were the best, any of its rivals would be so far ahead. Only the true best can be ruled out wrongly,
//! so the correction is for its rivals alone.

use statrs::distribution::{ContinuousCDF, Normal};

use crate::{Difference, Direction, Estimate, holm};

/// The tests of a ranking.
pub struct Comparisons {
    /// The places of each pair, the better one first.
    pub pairs: Vec<(usize, usize)>,
    /// For each pair.
    pub differences: Vec<Difference>,
    /// For each place, the p-value of the hypothesis that no other system is better. Empty if no pair
    /// could be tested.
    pub p_best: Vec<f64>,
}

impl Comparisons {
    /// `ranking` runs from the best to the worst, with estimates from the same groups and seed.
    pub fn of(ranking: &[&Estimate], direction: Direction) -> Self {
        let count = ranking.len();
        let pairs: Vec<(usize, usize)> = (0..count)
            .flat_map(|ahead| (ahead + 1..count).map(move |behind| (ahead, behind)))
            .collect();
        let differences: Vec<Difference> =
            pairs.iter().map(|(ahead, behind)| ranking[*ahead].minus(ranking[*behind])).collect();
        let p_values: Vec<f64> = differences.iter().map(|difference| difference.p_value).collect();
        if p_values.iter().all(|p_value| p_value.is_nan()) {
            return Self { pairs, differences, p_best: Vec::new() };
        }

        let chances: Vec<ChanceLeads> =
            (0..count).map(|place| ChanceLeads::over(place, ranking, direction)).collect();
        let mut p_best = vec![1f64; count];
        for ((&(_, behind), p_value), adjusted) in pairs.iter().zip(&p_values).zip(holm(&p_values))
        {
            // A lead that is supported among all pairs rules a system out too.
            p_best[behind] = p_best[behind].min(chances[behind].p_best(*p_value)).min(adjusted);
        }
        Self { pairs, differences, p_best }
    }
}

/// How far ahead of one system the luckiest of its rivals gets by chance.
struct ChanceLeads {
    /// In standard errors, for each resample.
    leads: Vec<f32>,
    rivals: usize,
}

impl ChanceLeads {
    fn over(place: usize, ranking: &[&Estimate], direction: Direction) -> Self {
        let system = ranking[place];
        let mut leads = vec![0f32; system.replicates.len()];
        for rival in ranking[..place].iter().chain(&ranking[place + 1..]) {
            let paired = rival.paired_with(system);
            let (mean, deviation) = paired.mean_and_deviation();
            if deviation > 0.0 {
                let (mean, scale) = (mean as f32, direction.merit(deviation.recip()) as f32);
                for (lead, replicate) in leads.iter_mut().zip(&paired.replicates) {
                    // `max` passes over the NaN of a resample in which the figure is not defined.
                    *lead = lead.max((replicate - mean) * scale);
                }
            }
        }
        Self { leads, rivals: ranking.len() - 1 }
    }

    /// The p-value of the system's being the best, given that of one rival's lead over it. It lies
    /// between that p-value and Bonferroni's for the rivals, and is the lower the more alike they are.
    fn p_best(&self, p_value: f64) -> f64 {
        if p_value.is_nan() {
            return p_value;
        }
        // Going by the p-value carries over the pair's allowances for few groups and few disagreements.
        let lead = -Normal::standard().inverse_cdf(p_value / 2.0) as f32;
        let as_far = self.leads.iter().filter(|chance| **chance >= lead).count();
        // Doubled like any two-sided p-value, so that with one rival it is the pair's own.
        let resampled = 2.0 * (as_far + 1) as f64 / (self.leads.len() + 1) as f64;
        resampled.min(p_value * self.rivals as f64).max(p_value).min(1.0)
    }
}
