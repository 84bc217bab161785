//! Every operator's gradient against finite differences, at even and odd sizes.

use chorus_core::Seed;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::blocks::BlockMatcher;
use super::{Role, Tape};
use crate::plan::{Binary, Id, Op, Plan, Reduction, Unary, Window, WindowAxis};

const NUDGE: f32 = 1e-3;
/// The values of each variable that are nudged.
const TRIED: usize = 60;

/// A plan whose variables are named by their ids: 1, 2 and so on.
struct Trial {
    plan: Plan,
    roles: Vec<Role>,
    values: Vec<Vec<f32>>,
    random: Xoshiro256PlusPlus,
}

impl Trial {
    /// Values are evenly spaced from -1 to 1, which keeps small tensors clear of ties.
    fn new(input: &[usize], variables: &[&[usize]]) -> Self {
        let (mut plan, mut random) = (Plan::new(input), Xoshiro256PlusPlus::seed_from_u64(3));
        variables.iter().for_each(|shape| _ = plan.variable(shape));
        let values = plan.values.iter().map(|value| {
            let count: usize = value.shape.iter().product();
            let mut values: Vec<_> =
                (0..count).map(|at| (2.0 * at as f32 + 0.7) / count as f32 - 1.0).collect();
            values.shuffle(&mut random);
            values
        });
        let values = values.collect();
        Self { plan, roles: vec![Role::Trainable; variables.len()], values, random }
    }

    fn push(&mut self, op: Op, inputs: &[Id]) -> Id {
        self.plan.output = self.plan.push(op, inputs).unwrap();
        self.plan.output
    }

    fn positive(&mut self, id: Id) {
        self.values[id].iter_mut().for_each(|value| *value += 1.5);
    }

    /// Batch normalisation by the four variables from `first`.
    fn normalise(&mut self, x: Id, first: Id, statistics: Role) -> Id {
        self.roles[first + 1..first + 3].fill(statistics);
        self.positive(first + 3);
        self.push(Op::BatchNorm { epsilon: 1e-5 }, &[x, first, first + 1, first + 2, first + 3])
    }

    fn check(mut self) {
        let mut tape = Tape::from_plan(self.plan.clone(), &self.roles).unwrap();
        let run = |tape: &mut Tape, values: &[Vec<f32>]| {
            let variables: Vec<&[f32]> = values[1..].iter().map(Vec::as_slice).collect();
            tape.forward(&values[0], &variables, Seed(5)).unwrap()
        };
        let forward = run(&mut tape, &self.values);
        let probe: Vec<f32> =
            forward.logits.iter().map(|_| self.random.random_range(-1.0..1.0)).collect();
        let gradients = tape.backward(forward, &probe).unwrap();
        let size =
            |values: &mut dyn Iterator<Item = f64>| values.map(|x| x * x).sum::<f64>().sqrt();
        // Rounding in the outputs limits what differences can show.
        let floor = 1e-6 / f64::from(NUDGE) * (probe.len() as f64).sqrt();
        for (id, gradient) in
            (1..).zip(gradients).filter(|&(id, _)| self.roles[id - 1] == Role::Trainable)
        {
            assert_eq!(gradient.len(), self.values[id].len());
            let places = rand::seq::index::sample(
                &mut self.random,
                gradient.len(),
                TRIED.min(gradient.len()),
            );
            let pairs = places.into_iter().map(|at| {
                let [up, level, down] = [NUDGE, 0.0, -NUDGE].map(|nudge| {
                    let mut values = self.values.clone();
                    values[id][at] += nudge;
                    let outputs = run(&mut tape, &values).logits.into_iter().zip(&probe);
                    outputs
                        .map(|(y, &p)| f64::from(y) * f64::from(p) / f64::from(NUDGE))
                        .sum::<f64>()
                });
                // The two sides' slopes enclose the true one, even at the corner of a ReLU or a maximum.
                let (found, through_statistics) =
                    (f64::from(gradient[at]), [up - level, level - down]);
                (
                    found,
                    found.clamp(
                        through_statistics[0].min(through_statistics[1]),
                        through_statistics[0].max(through_statistics[1]),
                    ),
                )
            });
            let pairs: Vec<_> = pairs.collect();
            let (error, whole) = (
                size(&mut pairs.iter().map(|(a, b)| a - b)),
                size(&mut pairs.iter().map(|pair| pair.1)),
            );
            assert!(
                error < 0.002 * whole + floor,
                "input {id} of {:?}: {pairs:?}",
                self.plan.steps
            );
        }
    }
}

/// Checks one operator on variables of these shapes. Those of `positive` are kept above zero.
fn check(op: Op, shapes: &[&[usize]], positive: &[Id]) {
    let mut trial = Trial::new(&[1], shapes);
    positive.iter().for_each(|&id| trial.positive(id));
    trial.push(op, &(1..=shapes.len()).collect::<Vec<_>>());
    trial.check();
}

fn slide(kernel: usize, stride: usize, before: usize, after: usize) -> WindowAxis {
    WindowAxis { kernel, stride, dilation: 1, before, after }
}

#[test]
fn activations() {
    let affine = Unary::Affine { scale: -1.5, shift: 2.0 };
    for function in [affine, Unary::RELU, Unary::Sigmoid, Unary::Silu, Unary::Tanh, Unary::Gelu] {
        check(Op::Unary(function), &[&[3, 19]], &[]);
    }
    check(Op::Unary(Unary::Sqrt), &[&[3, 19]], &[1]);
    check(Op::Dropout { rate: 0.4 }, &[&[3, 19]], &[]);
    check(Op::Softmax, &[&[2, 3, 7]], &[]);
}

#[test]
fn arithmetic_that_broadcasts() {
    let pairs: [[&[usize]; 2]; 4] =
        [[&[3, 5], &[3, 5]], [&[2, 3, 5], &[3, 1]], [&[5], &[3, 5]], [&[3, 1], &[1, 4]]];
    for kind in [Binary::Add, Binary::Sub, Binary::Mul, Binary::Div] {
        pairs.iter().for_each(|shapes| check(Op::Binary(kind), shapes, &[2]));
    }
}

#[test]
fn rearrangements() {
    let ops = [
        Op::Reshape(vec![5, 3]),
        Op::Permute(vec![2, 0, 1]),
        Op::Expand(vec![2, 3, 4, 5]),
        Op::Narrow { axis: 2, start: 1, length: 3 },
        Op::Select { axis: 2, indices: vec![4, 0, 4, 2] },
    ];
    ops.into_iter().for_each(|op| check(op, &[&[3, 1, 5]], &[]));
    check(Op::Concat { axis: 1 }, &[&[2, 3, 2], &[2, 1, 2], &[2, 2, 2]], &[]);
}

#[test]
fn reductions() {
    for kind in [Reduction::Sum, Reduction::Mean, Reduction::Max, Reduction::Min] {
        for axes in [vec![0], vec![2], vec![1, 2]] {
            check(Op::Reduce { kind, axes }, &[&[3, 4, 5]], &[]);
        }
    }
}

#[test]
fn products() {
    let pairs: [[&[usize]; 2]; 4] = [
        [&[5, 3], &[3, 7]],
        [&[2, 19], &[19, 17]],
        [&[2, 3, 5], &[5, 4]],
        [&[2, 3, 4, 5], &[3, 5, 3]],
    ];
    pairs.iter().for_each(|shapes| check(Op::MatMul, shapes, &[]));
}

#[test]
fn convolutions() {
    let dilated = WindowAxis { dilation: 2, ..slide(3, 1, 2, 1) };
    let windows = [
        [slide(3, 1, 1, 1); 2],
        [slide(3, 2, 1, 1); 2],
        [slide(2, 2, 0, 0), slide(5, 3, 1, 2)],
        [dilated, WindowAxis::UNIT],
    ];
    for (window, [height, width]) in
        windows.into_iter().flat_map(|window| [[6, 8], [7, 9]].map(|size| (window, size)))
    {
        // Dense, grouped and depthwise.
        for (outputs, groups) in [(5, 1), (6, 2), (4, 4)] {
            let weights = [outputs, 4 / groups, window[0].kernel, window[1].kernel];
            check(Op::Conv { window, groups }, &[&[2, 4, height, width], &weights], &[]);
        }
    }
    check(
        Op::Conv { window: [WindowAxis::UNIT, slide(5, 1, 2, 2)], groups: 1 },
        &[&[2, 3, 7], &[2, 3, 5]],
        &[],
    );
}

#[test]
fn pooling() {
    let windows: [Window; 3] =
        [[slide(2, 2, 0, 0); 2], [slide(2, 2, 0, 1); 2], [slide(3, 2, 1, 1), slide(3, 1, 0, 0)]];
    for (window, shape) in windows
        .into_iter()
        .flat_map(|window| [[2, 3, 4, 6], [2, 3, 5, 7]].map(|shape| (window, shape)))
    {
        check(Op::MaxPool(window), &[&shape], &[]);
        check(Op::MeanPool(window), &[&shape], &[]);
    }
}

#[test]
fn normalisations() {
    for width in [4, 7] {
        check(Op::LayerNorm { epsilon: 1e-5 }, &[&[2, 3, width], &[width], &[width]], &[]);
        for statistics in [Role::Statistic, Role::Frozen] {
            let mut trial = Trial::new(&[1], &[&[2, 3, 3, width], &[3], &[3], &[3], &[3]]);
            trial.normalise(1, 2, statistics);
            trial.check();
        }
    }
}

#[test]
fn recurrence() {
    for (reverse, size) in [(false, 4), (true, 3), (false, 17)] {
        check(
            Op::Lstm { reverse },
            &[&[5, 3, 4 * size], &[size, 4 * size], &[3, size], &[3, size]],
            &[],
        );
    }
}

#[test]
fn fused_blocks() {
    // From the network's one-channel input, or from a variable that has a gradient of its own.
    for (source, channels) in [(Plan::INPUT, 1), (1, 1), (1, 17)] {
        for (size, pools, statistics) in [
            ([4, 4], true, Role::Statistic),
            ([5, 7], true, Role::Statistic),
            ([3, 5], false, Role::Statistic),
            ([5, 3], true, Role::Frozen),
        ] {
            let (input, list) = ([2, channels, size[0], size[1]], &[18][..]);
            let mut trial = Trial::new(
                &input,
                &[&input, &[18, channels, 3, 3], &[18, 1, 1], list, list, list, list],
            );
            let mut x =
                trial.push(Op::Conv { window: [slide(3, 1, 1, 1); 2], groups: 1 }, &[source, 2]);
            x = trial.push(Op::Binary(Binary::Add), &[x, 3]);
            x = trial.normalise(x, 4, statistics);
            x = trial.push(Op::Unary(Unary::RELU), &[x]);
            if pools {
                x = trial.push(Op::MaxPool([slide(2, 2, 0, 0); 2]), &[x]);
            }
            assert_eq!(
                BlockMatcher::new(&trial.plan).blocks(&trial.plan.steps[0]).unwrap().output,
                x
            );
            trial.check();
        }
    }
}

#[test]
fn dropout_keeps_the_mean_and_follows_its_seed() {
    let mut plan = Plan::new(&[10_000]);
    plan.output = plan.push(Op::Dropout { rate: 0.2 }, &[Plan::INPUT]).unwrap();
    let mut tape = Tape::from_plan(plan, &[]).unwrap();
    let [first, again, other] =
        [1, 1, 2].map(|seed| tape.forward(&[1.0; 10_000], &[], Seed(seed)).unwrap().logits);
    let kept = first.iter().filter(|&&value| value == 1.25).count();
    assert!((7850..8150).contains(&kept) && first.iter().all(|value| [0.0, 1.25].contains(value)));
    assert!(first == again && first != other);
}
