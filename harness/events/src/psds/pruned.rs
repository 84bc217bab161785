//! One class's changes in order, without the detail of thresholds that are far too low.
//!
//! Most changes come from the ripples of low scores, at which false detections are far beyond any
//! rate of interest. Sorting them would take longer than all the rest.

use std::cmp::Reverse;

use chorus_core::Score;

use crate::{Change, Counter};

const MAX_BANDS: usize = 4096;

/// What happens to the false detections within a range of thresholds.
#[derive(Clone, Copy, Default)]
struct Band {
    net: i32,
    /// The sum of the negative changes.
    falls: i32,
    /// Any of its thresholds.
    threshold: Score,
}

/// All the `lists` from the highest threshold down. They give the same counts at each threshold
/// with at most `limit` false detections, and more than `limit` at every other.
pub fn sorted_changes(lists: &[&[Change]], limit: f64) -> Vec<Change> {
    let all = || lists.iter().copied().flatten();
    let orders = all().map(|change| change.threshold.order());
    let (lowest, highest) =
        orders.fold((u32::MAX, 0), |(low, high), own| (low.min(own), high.max(own)));
    let wanted = lists.iter().map(|list| list.len()).sum::<usize>().clamp(2, MAX_BANDS);
    let shift = (highest.saturating_sub(lowest) / wanted as u32 + 1).next_power_of_two().ilog2();
    let band_of = |change: &Change| ((highest - change.threshold.order()) >> shift) as usize;

    let mut bands = vec![Band::default(); wanted];
    all().filter(|change| change.counter == Counter::False).for_each(|change| {
        let band = &mut bands[band_of(change)];
        band.net += change.amount;
        band.falls += change.amount.min(0);
        band.threshold = change.threshold;
    });
    let (mut changes, mut is_beyond, mut count) = (Vec::new(), Vec::new(), 0);
    for Band { net, falls, threshold } in bands {
        let stays_beyond = f64::from(count + falls) > limit;
        if stays_beyond && net != 0 {
            changes.push(Change { threshold, counter: Counter::False, amount: net });
        }
        is_beyond.push(stays_beyond);
        count += net;
    }
    let is_kept = |own: &&Change| own.counter != Counter::False || !is_beyond[band_of(own)];
    lists.iter().for_each(|list| changes.extend(list.iter().filter(is_kept)));
    changes.sort_unstable_by_key(|change| Reverse(change.threshold));
    changes
}

#[cfg(test)]
mod tests {
    use chorus_core::Seed;

    use super::*;

    #[test]
    fn counts_within_the_limit_are_exact_and_the_others_stay_beyond_it() {
        // The count rises to about 2,000 as the threshold falls, and then returns to near zero.
        let change = |place: usize| {
            let (threshold, chance) = (1.0 - place as f32 / 20_001.0, Seed(1).nth(place).0 % 10);
            let amount = if chance < if place < 10_000 { 6 } else { 4 } { 1 } else { -1 };
            Change { threshold: threshold.into(), counter: Counter::False, amount }
        };
        let all: Vec<Change> = (0..20_000).map(change).collect();
        let kept = sorted_changes(&[&all[7000..], &all[..7000]], 300.0);
        assert!(kept.len() < all.len() / 2, "{}", kept.len());
        let (mut rest, mut exact, mut pruned) = (kept.iter().peekable(), 0, 0);
        for change in &all {
            exact += change.amount;
            while let Some(own) = rest.next_if(|own| own.threshold >= change.threshold) {
                pruned += own.amount;
            }
            assert!(exact == pruned || exact.min(pruned) > 300, "{exact} and {pruned}");
        }
    }
}
