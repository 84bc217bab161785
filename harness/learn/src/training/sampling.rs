//! Epochs that take some examples more often than others.

use std::collections::HashMap;

use chorus_core::Seed;
use rand::RngExt;

use super::{ClassWeights, seeded_rng};

/// How many times an epoch takes each example, on average.
#[derive(Debug, Clone)]
pub struct Sampling {
    /// The running total over the examples.
    totals: Vec<f64>,
}

impl Sampling {
    /// For the labelled examples, which have these `classes`, followed by `unlabelled.0` more that
    /// fill the share `unlabelled.1` of an epoch. `None` where each example is simply taken once.
    ///
    /// An example's weight is the mean of its classes' weights, and those without a class count as
    /// a class of their own. An epoch takes as many labelled examples as there are.
    pub fn new(
        by_class: ClassWeights,
        classes: &[&[usize]],
        unlabelled: Option<(usize, f64)>,
    ) -> Option<Self> {
        const NO_CLASS: &[usize] = &[usize::MAX];
        if by_class == ClassWeights::None && unlabelled.is_none() {
            return None;
        }
        let classes = || classes.iter().map(|own| if own.is_empty() { NO_CLASS } else { own });
        let mut counts = HashMap::<usize, f64>::new();
        classes().flatten().for_each(|class| *counts.entry(*class).or_default() += 1.0);
        let weight = |class: &usize| counts[class].powf(-f64::from(by_class.power()));
        let mut draws = Vec::from_iter(
            classes().map(|own| own.iter().map(weight).sum::<f64>() / own.len() as f64),
        );
        let labelled = draws.len() as f64;
        let scale = labelled / draws.iter().sum::<f64>();
        draws.iter_mut().for_each(|draws| *draws *= scale);
        if let Some((count, share)) = unlabelled {
            let all = (labelled * share / (1.0 - share)).round().max(1.0);
            draws.extend(std::iter::repeat_n(all / count as f64, count));
        }
        let add = |total: &mut f64, draws: f64| {
            *total += draws;
            Some(*total)
        };
        Some(Self { totals: draws.into_iter().scan(0.0, add).collect() })
    }

    /// The examples in an epoch.
    pub fn draws(&self) -> usize {
        self.total().round() as usize
    }

    /// How often an epoch takes this example.
    pub fn draws_of(&self, example: usize) -> f64 {
        self.totals[example] - example.checked_sub(1).map_or(0.0, |before| self.totals[before])
    }

    /// The example at a `place` from 0 to 1, so that a uniform place draws one by its weight.
    pub fn at(&self, place: f64) -> usize {
        let reached = place * self.total();
        self.totals.partition_point(|total| *total <= reached).min(self.totals.len() - 1)
    }

    /// The examples of `repeats` epochs. The places are evenly spaced, so each example comes as
    /// often as is its due, rounded up or down.
    pub fn draw(&self, repeats: usize, seed: Seed) -> Vec<usize> {
        let (count, offset) = (self.draws() * repeats, seeded_rng(seed).random::<f64>());
        (0..count).map(|index| self.at((index as f64 + offset) / count as f64)).collect()
    }

    fn total(&self) -> f64 {
        *self.totals.last().expect("there is an example")
    }
}

/// The sum of each class's targets in an epoch. Class weights that come from these correct only
/// the imbalance that sampling has left.
pub fn class_totals<'a>(
    classes: usize,
    targets: impl Iterator<Item = &'a [(usize, f32)]>,
    sampling: Option<&Sampling>,
) -> Vec<f32> {
    let mut totals = vec![0.0; classes];
    for (example, targets) in targets.enumerate() {
        let draws = sampling.map_or(1.0, |sampling| sampling.draws_of(example) as f32);
        targets.iter().for_each(|&(class, target)| totals[class] += draws * target);
    }
    totals
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::training::tests::assert_near;

    const CLASSES: [&[usize]; 7] = [&[0], &[0], &[0], &[0, 1], &[], &[], &[2]];

    fn draws(sampling: &Sampling) -> Vec<f32> {
        (0..sampling.totals.len()).map(|example| sampling.draws_of(example) as f32).collect()
    }

    #[test]
    fn rare_classes_are_drawn_more_often_and_the_epoch_keeps_its_length() {
        assert!(Sampling::new(ClassWeights::None, &CLASSES, None).is_none());
        let half = 0.5f32.sqrt();
        for (by_class, weights) in [
            (ClassWeights::Balanced, [0.25, 0.25, 0.25, 0.625, 0.5, 0.5, 1.0]),
            (ClassWeights::Sqrt, [0.5, 0.5, 0.5, 0.75, half, half, 1.0]),
        ] {
            let sampling = Sampling::new(by_class, &CLASSES, None).unwrap();
            let expected = weights.map(|weight| 7.0 * weight / weights.iter().sum::<f32>());
            assert_near(&draws(&sampling), &expected);
            let mut mean = [0.0; 7];
            for seed in 0..1000 {
                let drawn = sampling.draw(2, Seed(seed));
                assert_eq!(drawn.len(), 14);
                for (example, mean) in mean.iter_mut().enumerate() {
                    let count = drawn.iter().filter(|drawn| **drawn == example).count() as f32;
                    assert!((count - 2.0 * expected[example]).abs() < 1.0);
                    *mean += count / 2000.0;
                }
            }
            assert!(mean.iter().zip(expected).all(|(mean, due)| (mean - due).abs() < 0.03));
        }
    }

    #[test]
    fn unlabelled_windows_fill_their_share_and_each_labelled_example_still_comes_once() {
        let sampling = Sampling::new(ClassWeights::None, &CLASSES, Some((1000, 0.75))).unwrap();
        let drawn = sampling.draw(1, Seed(3));
        assert_eq!((&drawn[..7], drawn.len()), (&[0, 1, 2, 3, 4, 5, 6][..], 28));
        assert!(drawn[7] >= 7 && drawn[27] > 950);
    }

    #[test]
    fn balanced_sampling_leaves_class_weights_nothing_to_correct() {
        let classes: [&[usize]; 4] = [&[0], &[0], &[0], &[1]];
        let targets = classes.map(|own| [(own[0], 1.0)]);
        let sampling = Sampling::new(ClassWeights::Balanced, &classes, None);
        let totals = class_totals(2, targets.iter().map(|own| &own[..]), sampling.as_ref());
        assert_near(&totals, &[2.0, 2.0]);
    }
}
