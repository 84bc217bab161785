//! Dealing groups of clips out to splits, so that each split has its share of the clips and of each class.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

/// A single-label draw by class stands unless a split misses its share by this much more, as a part
/// of all clips, than under iterative stratification. Models and baselines rest on such draws.
const TOLERATED_MISS: f64 = 0.025;

/// What a split's size weighs against a group's classes. Under 1, so that the second clip of a class
/// of two goes to the other half, even where that half is a clip ahead.
const SIZE_WEIGHT: f64 = 0.9;

/// Clips that stay together.
pub(crate) struct Group {
    pub clips: usize,
    /// The number of its clips that have each class.
    pub classes: BTreeMap<usize, usize>,
}

/// Each group's split, as an index into `shares`. The groups come in a random order.
pub(crate) fn deal(groups: &[Group], shares: &[f64], is_multilabel: bool) -> Vec<usize> {
    let (by_class, iterative) = (deal_by_class(groups, shares), deal_iteratively(groups, shares));
    let [by_class_miss, iterative_miss] =
        [&by_class, &iterative].map(|splits| worst_miss(groups, shares, splits));
    let tolerance = (TOLERATED_MISS * clip_count(groups)).max(1.0);
    let by_class_stands = if is_multilabel {
        iterative_miss.is_infinite()
    } else {
        by_class_miss <= iterative_miss + tolerance
    };
    if by_class_stands { by_class } else { iterative }
}

fn clip_count(groups: &[Group]) -> f64 {
    groups.iter().map(|group| group.clips).sum::<usize>() as f64
}

fn class_sizes(groups: &[Group]) -> HashMap<usize, usize> {
    let mut sizes = HashMap::new();
    for (&class, clips) in groups.iter().flat_map(|group| &group.classes) {
        *sizes.entry(class).or_default() += clips;
    }
    sizes
}

/// The most clips by which a split misses its share; infinite if one is empty.
fn worst_miss(groups: &[Group], shares: &[f64], splits: &[usize]) -> f64 {
    let mut sizes = vec![0; shares.len()];
    groups.iter().zip(splits).for_each(|(group, &split)| sizes[split] += group.clips);
    let all = clip_count(groups);
    let miss = |(&size, share): (&usize, &f64)| match size {
        0 => f64::INFINITY,
        _ => (size as f64 - share * all).abs(),
    };
    sizes.iter().zip(shares).map(miss).fold(0.0, f64::max)
}

/// Cuts each class by the shares, with a group counted under its rarest class. Every class is
/// rounded the same way, so many small ones add up to a large miss.
fn deal_by_class(groups: &[Group], shares: &[f64]) -> Vec<usize> {
    let sizes = class_sizes(groups);
    let mut strata = BTreeMap::<Option<&usize>, Vec<usize>>::new();
    for (index, group) in groups.iter().enumerate() {
        let rarest = group.classes.keys().min_by_key(|class| sizes[class]);
        strata.entry(rarest).or_default().push(index);
    }
    let mut splits = vec![0; groups.len()];
    for stratum in strata.into_values() {
        let total: usize = stratum.iter().map(|&index| groups[index].clips).sum();
        let mut dealt = 0;
        for index in stratum {
            let clips = groups[index].clips;
            splits[index] = split_at(shares, (dealt as f64 + clips as f64 / 2.0) / total as f64);
            dealt += clips;
        }
    }
    splits
}

/// The split at `place`, when their shares are laid end to end from 0 to 1.
fn split_at(shares: &[f64], mut place: f64) -> usize {
    let holding = shares.iter().position(|share| {
        place -= share;
        place < 0.0
    });
    holding.unwrap_or(shares.len() - 1)
}

/// Iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011), over groups: the rarest
/// classes go first, each group to the split that lacks its classes most. There a split's size only
/// breaks ties, which gives every class of one clip to the largest split. Here it always counts, and
/// large groups go before small ones, which can then even the sizes out.
fn deal_iteratively(groups: &[Group], shares: &[f64]) -> Vec<usize> {
    let (sizes, ranks) = (class_sizes(groups), ranks_by_rarity(groups));
    let classes_of = |group: &Group| {
        let mut classes =
            Vec::from_iter(group.classes.iter().map(|(&class, &clips)| (class, clips)));
        classes.sort_by_key(|(class, _)| ranks[class]);
        classes
    };
    let mut order = Vec::from_iter(0..groups.len());
    order.sort_by_cached_key(|&index| {
        let rarest = groups[index].classes.keys().map(|class| ranks[class]).min();
        (Reverse(groups[index].clips.ilog2()), rarest.unwrap_or(usize::MAX))
    });

    let mut all = Shortfall::new(shares);
    let mut by_class: HashMap<usize, Shortfall> =
        sizes.keys().map(|&class| (class, Shortfall::new(shares))).collect();
    let mut splits = vec![0; groups.len()];
    for index in order {
        let (clips, classes) = (groups[index].clips, classes_of(&groups[index]));
        // A class weighs by the part of it that this group holds.
        let weight = |&(class, clips): &(usize, usize)| clips as f64 / sizes[&class] as f64;
        let total_weight: f64 = classes.iter().map(weight).sum();
        let need = |split: usize| {
            let of_class = |held: &(usize, usize)| {
                weight(held) / total_weight * by_class[&held.0].with(held.1, split)
            };
            classes.iter().map(of_class).sum::<f64>() + SIZE_WEIGHT * all.with(clips, split)
        };
        let neediest = (0..shares.len()).max_by(|&a, &b| need(a).total_cmp(&need(b)));
        let split = neediest.expect("there is a share");
        splits[index] = split;
        all.give(clips, split);
        for (class, clips) in classes {
            by_class.get_mut(&class).expect("every class has a size").give(clips, split);
        }
    }
    splits
}

/// Each class's place, from the rarest. Ties go by the groups that hold them, not by their names.
fn ranks_by_rarity(groups: &[Group]) -> HashMap<usize, usize> {
    let mut holders = BTreeMap::<usize, Vec<(usize, usize)>>::new();
    for (index, group) in groups.iter().enumerate() {
        for (&class, &clips) in &group.classes {
            holders.entry(class).or_default().push((index, clips));
        }
    }
    let mut classes = Vec::from_iter(holders.keys().copied());
    classes.sort_by_key(|class| (holders[class].len(), &holders[class]));
    classes.into_iter().zip(0..).collect()
}

/// How many clips each split lacks of its share of those dealt so far.
struct Shortfall<'a> {
    shares: &'a [f64],
    lacks: Vec<f64>,
}

impl<'a> Shortfall<'a> {
    fn new(shares: &'a [f64]) -> Self {
        Self { shares, lacks: vec![0.0; shares.len()] }
    }

    /// What `split` would lack if `clips` more went to another.
    fn with(&self, clips: usize, split: usize) -> f64 {
        self.lacks[split] + self.shares[split] * clips as f64
    }

    fn give(&mut self, clips: usize, split: usize) {
        for (lack, share) in self.lacks.iter_mut().zip(self.shares) {
            *lack += share * clips as f64;
        }
        self.lacks[split] -= clips as f64;
    }
}
