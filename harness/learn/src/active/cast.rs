//! One seed's division of the clips into the starting labels, the pool and the test set.

use chorus_core::{Error, Result, Seed};

use super::ActiveLearningSpec;

/// What the simulation knows of an item of the pool.
pub(super) struct Truth<'a> {
    pub item: usize,
    pub is_positive: bool,
    /// Tells the item from the others wherever the dataset lies.
    pub name: String,
    pub group: &'a str,
}

/// Items with whether they are positive. Every strategy gets the same cast for a seed.
#[derive(Debug, PartialEq)]
pub(super) struct Cast {
    pub start: Vec<(usize, bool)>,
    pub pool: Vec<(usize, bool)>,
    pub test: Vec<(usize, bool)>,
}

impl Cast {
    pub fn draw(truths: &[Truth<'_>], spec: &ActiveLearningSpec, seed: Seed) -> Result<Self> {
        let mut shuffled: Vec<&Truth<'_>> = truths.iter().collect();
        shuffled
            .sort_by_cached_key(|truth| (seed.derive(truth.group).0, seed.derive(&truth.name).0));
        let mut groups: Vec<&[&Truth<'_>]> =
            shuffled.chunk_by(|one, next| one.group == next.group).collect();
        // Groups with and without positives are held out apart, so that the test set has both.
        let has_positive = |group: &[&Truth<'_>]| group.iter().any(|truth| truth.is_positive);
        groups.sort_by_key(|group| has_positive(group));
        let (mut test, mut rest) = (Vec::new(), Vec::<&Truth<'_>>::new());
        for kind in groups.chunk_by(|one, next| has_positive(one) == has_positive(next)) {
            let (held, kept) =
                kind.split_at((kind.len() as f64 * spec.test_share).round() as usize);
            test.extend(held.concat().iter().map(|truth| (truth.item, truth.is_positive)));
            rest.extend(kept.concat());
        }
        if spec.test_share > 0.0
            && [true, false].iter().any(|wanted| !test.iter().any(|(_, is)| is == wanted))
        {
            return Err(Error::input(
                "the held-out groups do not have both a positive and a negative",
            )
            .help("raise `test_share`, or set it to 0 in `search` mode")
            .at("test_share"));
        }

        rest.sort_by_cached_key(|truth| seed.derive("order").derive(&truth.name).0);
        let items = |wanted: bool| -> Vec<(usize, bool)> {
            rest.iter()
                .filter(|truth| truth.is_positive == wanted)
                .map(|truth| (truth.item, wanted))
                .collect()
        };
        let (mut positives, mut negatives) = (items(true), items(false));
        let mut start = Vec::new();
        for (items, count, kind) in [
            (&mut positives, spec.start_positives, "positives"),
            (&mut negatives, spec.start_negatives, "negatives"),
        ] {
            if items.len() <= count {
                let error = Error::input(format!(
                    "{} {kind} are too few to start with {count} and leave some in the pool",
                    items.len()
                ));
                return Err(error
                    .help(format!("lower `start_{kind}` or `test_share`"))
                    .at(format!("start_{kind}")));
            }
            start.extend(items.drain(..count));
        }
        if let Some(prevalence) = spec.prevalence {
            let odds = prevalence / (1.0 - prevalence);
            let most = [negatives.len() as f64 * odds, positives.len() as f64 / odds];
            positives.truncate(most[0].round() as usize);
            negatives.truncate(most[1].round() as usize);
            if positives.is_empty() || negatives.is_empty() {
                let error =
                    Error::input(format!("the pool is too small for a prevalence of {prevalence}"));
                return Err(error.help("choose one nearer to the data's own").at("prevalence"));
            }
        }
        Ok(Self { start, pool: [positives, negatives].concat(), test })
    }

    pub fn pool_positives(&self) -> usize {
        self.pool.iter().filter(|(_, is_positive)| *is_positive).count()
    }

    pub fn prevalence(&self) -> f64 {
        self.pool_positives() as f64 / self.pool.len() as f64
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_parts_are_apart_and_the_pool_has_the_prevalence() {
        let groups: Vec<String> = (0..200).map(|group| group.to_string()).collect();
        let truth = |item: usize| Truth {
            item,
            is_positive: item < 200,
            name: format!("clip {item}"),
            group: &groups[item / 5],
        };
        let truths: Vec<Truth<'_>> = (0..1000).map(truth).collect();
        for (prevalence, expected) in
            [(None, (760, 140)), (Some(0.05), (653, 33)), (Some(0.5), (280, 140))]
        {
            let spec = ActiveLearningSpec { prevalence, ..ActiveLearningSpec::default() };
            let cast = Cast::draw(&truths, &spec, Seed(1)).unwrap();
            assert_eq!((cast.pool.len(), cast.pool_positives()), expected);
            assert_eq!((cast.start.len(), cast.test.len()), (40, 200));
            let seen: HashSet<usize> =
                cast.start.iter().chain(&cast.pool).map(|(item, _)| *item).collect();
            assert_eq!(seen.len(), 40 + expected.0);
            let seen_groups: HashSet<usize> = seen.iter().map(|item| item / 5).collect();
            assert!(cast.test.iter().all(|(item, _)| !seen_groups.contains(&(item / 5))));
            assert_ne!(cast, Cast::draw(&truths, &spec, Seed(2)).unwrap());
        }
    }
}
