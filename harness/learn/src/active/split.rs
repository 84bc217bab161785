//! One seed's division of the clips into the starting labels, the pool and the test set.

use chorus_core::{Error, Result, Seed};

use super::ActiveLearningSpec;

/// An item of the feature set, with its true label.
pub(super) struct LabelledItem<'a> {
    pub item: usize,
    pub is_positive: bool,
    /// Unique, and the same wherever the dataset is stored, so that the split is too.
    pub name: String,
    pub group: &'a str,
}

/// Items with whether they are positive. Every strategy gets the same split for a seed.
#[derive(Debug, PartialEq)]
pub(super) struct SimulationSplit {
    pub start: Vec<(usize, bool)>,
    pub pool: Vec<(usize, bool)>,
    pub test: Vec<(usize, bool)>,
}

impl SimulationSplit {
    pub fn draw(
        labelled_items: &[LabelledItem<'_>],
        spec: &ActiveLearningSpec,
        seed: Seed,
    ) -> Result<Self> {
        let mut shuffled: Vec<&LabelledItem<'_>> = labelled_items.iter().collect();
        shuffled.sort_by_cached_key(|labelled| {
            (seed.derive(labelled.group).0, seed.derive(&labelled.name).0)
        });
        let mut groups: Vec<&[&LabelledItem<'_>]> =
            shuffled.chunk_by(|one, next| one.group == next.group).collect();
        // Groups with and without positives are held out apart, so that the test set has both.
        let has_positive =
            |group: &[&LabelledItem<'_>]| group.iter().any(|labelled| labelled.is_positive);
        groups.sort_by_key(|group| has_positive(group));
        let mut test = Vec::new();
        let mut rest: Vec<&LabelledItem<'_>> = Vec::new();
        for kind in groups.chunk_by(|one, next| has_positive(one) == has_positive(next)) {
            let (held, kept) =
                kind.split_at((kind.len() as f64 * spec.test_share).round() as usize);
            test.extend(held.concat().iter().map(|labelled| (labelled.item, labelled.is_positive)));
            rest.extend(kept.concat());
        }
        if spec.test_share > 0.0
            && [true, false]
                .iter()
                .any(|wanted| !test.iter().any(|(_, is_positive)| is_positive == wanted))
        {
            return Err(Error::input(
                "the held-out groups do not have both a positive and a negative",
            )
            .help("raise `test_share`, or set it to 0 in `search` mode")
            .at("test_share"));
        }

        rest.sort_by_cached_key(|labelled| seed.derive("order").derive(&labelled.name).0);
        let items = |wanted: bool| -> Vec<(usize, bool)> {
            rest.iter()
                .filter(|labelled| labelled.is_positive == wanted)
                .map(|labelled| (labelled.item, wanted))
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
            let max_positives = (negatives.len() as f64 * odds).round() as usize;
            let max_negatives = (positives.len() as f64 / odds).round() as usize;
            positives.truncate(max_positives);
            negatives.truncate(max_negatives);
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
        let labelled = |item: usize| LabelledItem {
            item,
            is_positive: item < 200,
            name: format!("clip {item}"),
            group: &groups[item / 5],
        };
        let labelled_items: Vec<LabelledItem<'_>> = (0..1000).map(labelled).collect();
        for (prevalence, expected) in
            [(None, (760, 140)), (Some(0.05), (653, 33)), (Some(0.5), (280, 140))]
        {
            let spec = ActiveLearningSpec { prevalence, ..ActiveLearningSpec::default() };
            let split = SimulationSplit::draw(&labelled_items, &spec, Seed(1)).unwrap();
            assert_eq!((split.pool.len(), split.pool_positives()), expected);
            assert_eq!((split.start.len(), split.test.len()), (40, 200));
            let seen: HashSet<usize> =
                split.start.iter().chain(&split.pool).map(|(item, _)| *item).collect();
            assert_eq!(seen.len(), 40 + expected.0);
            let seen_groups: HashSet<usize> = seen.iter().map(|item| item / 5).collect();
            assert!(split.test.iter().all(|(item, _)| !seen_groups.contains(&(item / 5))));
            assert_ne!(split, SimulationSplit::draw(&labelled_items, &spec, Seed(2)).unwrap());
        }
    }
}
