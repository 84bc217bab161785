//! Each tuned operator and fusion against candle's own operators, on seeded inputs of odd sizes.

use candle_core::{Device, Tensor};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::fuse::fuse;
use crate::plan::{Binary, Id, Op, Plan, Reduction, Unary, Window, WindowAxis};
use crate::stock;

/// A plan that grows from its output.
struct Trial {
    plan: Plan,
    random: Xoshiro256PlusPlus,
}

impl Trial {
    fn new(shape: &[usize]) -> Self {
        Self { plan: Plan::new(shape), random: Xoshiro256PlusPlus::seed_from_u64(7) }
    }

    fn tensor(&mut self, shape: &[usize]) -> Tensor {
        let values =
            (0..shape.iter().product()).map(|_| self.random.random_range(-1.0..1.0_f32)).collect();
        Tensor::from_vec(values, shape, &Device::Cpu).unwrap()
    }

    fn with(mut self, op: Op, others: &[Id]) -> Self {
        self.plan.output = self.plan.push(op, &[&[self.plan.output], others].concat()).unwrap();
        self
    }

    /// Applies `op` to the output and to random constants of those shapes.
    fn then(mut self, op: Op, constants: &[&[usize]]) -> Self {
        let tensors: Vec<_> = constants.iter().map(|shape| self.tensor(shape)).collect();
        let ids: Vec<_> = tensors.into_iter().map(|tensor| self.plan.constant(tensor)).collect();
        self.with(op, &ids)
    }

    fn map(self, function: Unary) -> Self {
        self.then(Op::Unary(function), &[])
    }

    /// Checks the answer, and that threads change no bit of it. Gives the number of tuned steps.
    fn check(mut self) -> usize {
        let input = self.tensor(&self.plan.values[Plan::INPUT].shape.clone());
        let (plan, flat) =
            (&self.plan, |x: Tensor| x.flatten_all().unwrap().to_vec1::<f32>().unwrap());
        let expected = stock::compile(plan, &Device::Cpu).unwrap().run(input.clone()).unwrap();
        let simplified = plan.clone().simplify().unwrap();
        let [alone, shared] = [1, 3].map(|threads| {
            super::compile(&simplified, threads).unwrap().run(input.clone()).unwrap()
        });
        assert_eq!(
            [alone.dims(), expected.dims()],
            [plan.shape(plan.output); 2],
            "{:?}",
            plan.steps
        );

        let (alone, expected) = (flat(alone), flat(expected));
        let scale = expected.iter().fold(1.0, |largest: f32, value| largest.max(value.abs()));
        for (at, (got, expected)) in alone.iter().zip(expected).enumerate() {
            assert!(
                (got - expected).abs() <= 5e-6 * scale,
                "at {at}: {got} for {expected} in {:?}",
                plan.steps
            );
        }
        assert!(alone == flat(shared), "{:?}", plan.steps);
        fuse(&simplified).unwrap().len()
    }
}

fn slide(kernel: usize, stride: usize, padding: usize) -> WindowAxis {
    WindowAxis { kernel, stride, dilation: 1, before: padding, after: padding }
}

/// Windows that fit 13 by 13 pixels.
fn windows(count: usize, largest_dilation: usize) -> Vec<Window> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut slide = || {
        let kernel = random.random_range(1..=5);
        let [stride, dilation, before, after] =
            [1..=3, 1..=largest_dilation, 0..=kernel - 1, 0..=kernel - 1]
                .map(|range| random.random_range(range));
        WindowAxis { kernel, stride, dilation, before, after }
    };
    (0..count).map(|_| [slide(), slide()]).collect()
}

#[test]
fn dense_grouped_and_depthwise_convolutions() {
    let channels =
        [(1, 5, 1), (3, 50, 1), (6, 9, 3), (4, 8, 4), (7, 7, 7), (117, 117, 117), (70, 33, 1)];
    for (window, (inputs, outputs, groups)) in
        windows(42, 3).into_iter().zip(channels.into_iter().cycle())
    {
        let ([down, across], depth) = (window, inputs / groups);
        Trial::new(&[2, inputs, 13, 17])
            .then(Op::Conv { window, groups }, &[&[outputs, depth, down.kernel, across.kernel]])
            .check();
        let signal = Op::Conv { window: [WindowAxis::UNIT, across], groups };
        Trial::new(&[3, inputs, 29]).then(signal, &[&[outputs, depth, across.kernel]]).check();
    }
}

#[test]
fn a_gate_for_each_channel_joins_the_next_pointwise_convolution() {
    let pointwise = Op::Conv { window: [slide(1, 2, 1), slide(1, 1, 0)], groups: 1 };
    // The last two cases keep the product apart: each image has its own gate, or the image is small.
    for (shape, steps) in
        [([1, 800, 5, 9], 2), ([1, 21, 7, 9], 2), ([2, 21, 7, 9], 3), ([1, 21, 2, 3], 3)]
    {
        let gated = Trial::new(&shape)
            .then(Op::Reduce { kind: Reduction::Mean, axes: vec![2, 3] }, &[])
            .map(Unary::Sigmoid)
            .with(Op::Binary(Binary::Mul), &[Plan::INPUT])
            .then(pointwise.clone(), &[&[35, shape[1], 1, 1]])
            .then(Op::Binary(Binary::Add), &[&[35, 1, 1]]);
        assert_eq!(gated.check(), steps, "{shape:?}");
    }
}

#[test]
fn winograd_convolutions() {
    let cases = [
        (1, 16, 32, 1, (2, 2)),
        (2, 32, 16, 0, (1, 1)),
        (3, 16, 48, 2, (4, 1)),
        (1, 48, 16, 1, (1, 2)),
        (1, 32, 32, 1, (1, 1)),
    ];
    for (batch, channels, outputs, padding, (tall, wide)) in cases {
        let (input, weights) = ([batch, channels, 23, 45], [outputs, channels, 3, 3]);
        let window = [slide(3, 1, padding), WindowAxis { after: 0, ..slide(3, 1, padding) }];
        assert!(super::winograd::suits(&weights, input, &window, 1));
        let sums = || {
            Trial::new(&input)
                .then(Op::Conv { window, groups: 1 }, &[&weights])
                .then(Op::Binary(Binary::Add), &[&[outputs, 1, 1]])
        };
        sums().map(Unary::Silu).check();
        let pool = Op::MaxPool([slide(tall, tall, 0), slide(wide, wide, 0)]);
        assert_eq!(sums().map(Unary::Clip { low: 0.0, high: 9.0 }).then(pool, &[]).check(), 1);
    }
}

#[test]
fn a_convolution_with_weights_from_the_input() {
    let conv = Op::Conv { window: [slide(3, 1, 1); 2], groups: 1 };
    Trial::new(&[2, 5, 3, 3]).map(Unary::Tanh).with(conv, &[Plan::INPUT]).map(Unary::RELU).check();
}

#[test]
fn a_convolution_absorbs_batch_norm_activation_and_pooling() {
    for (tall, wide, channels) in [(2, 2, 3), (1, 2, 100), (4, 1, 16), (2, 2, 24)] {
        let per_channel: &[&[usize]] = &[&[19, 1, 1]];
        let trial = Trial::new(&[2, channels, 21, 35])
            .then(Op::Conv { window: [slide(3, 1, 1); 2], groups: 1 }, &[&[19, channels, 3, 3]]);
        let trial = [Binary::Sub, Binary::Mul, Binary::Add]
            .into_iter()
            .fold(trial, |trial, kind| trial.then(Op::Binary(kind), per_channel));
        let pooled = trial
            .map(Unary::RELU)
            .then(Op::MaxPool([slide(tall, tall, 0), slide(wide, wide, 0)]), &[]);
        assert_eq!(pooled.then(Op::Binary(Binary::Mul), per_channel).check(), 1);
    }
}

#[test]
fn steps_that_do_not_commute_keep_their_order() {
    let conv = || {
        Trial::new(&[1, 6, 6, 6])
            .then(Op::Conv { window: [slide(3, 1, 1); 2], groups: 1 }, &[&[6, 6, 3, 3]])
    };
    let pool = || Op::MaxPool([slide(2, 2, 0); 2]);
    assert_eq!(conv().map(Unary::Silu).then(pool(), &[]).check(), 2);
    assert_eq!(conv().then(pool(), &[]).map(Unary::times(-2.0)).map(Unary::RELU).check(), 1);
    assert_eq!(conv().with(Op::Binary(Binary::Add), &[Plan::INPUT]).map(Unary::RELU).check(), 1);
    // As many values as channels, but along the width.
    assert_eq!(conv().then(Op::Binary(Binary::Add), &[&[6]]).check(), 1);
    let read_twice = conv();
    let sums = read_twice.plan.output;
    assert_eq!(read_twice.map(Unary::RELU).with(Op::Binary(Binary::Sub), &[sums]).check(), 2);
}

#[test]
fn pooling() {
    for (window, channels) in windows(20, 1).into_iter().zip([1, 3, 21, 117].into_iter().cycle()) {
        for pool in [Op::MaxPool, Op::MeanPool] {
            Trial::new(&[2, channels, 13, 14]).then(pool(window), &[]).check();
            Trial::new(&[2, channels, 15]).then(pool([WindowAxis::UNIT, window[1]]), &[]).check();
        }
    }
}

#[test]
fn activations() {
    use Unary::*;
    let clip = Clip { low: -0.5, high: 2.0 };
    for scale in [1.0, 6.0, 200.0] {
        for function in [
            clip,
            LeakyRelu(0.1),
            Elu(0.7),
            Sigmoid,
            Silu,
            Tanh,
            Erf,
            Gelu,
            GeluTanh,
            Square,
            Abs,
            Floor,
            Ceil,
            Round,
            Sin,
            Cos,
        ] {
            Trial::new(&[3, 1001]).map(Unary::times(scale)).map(function).check();
        }
    }
    for function in [Exp, Log, Sqrt, Power(0.3), Reciprocal] {
        Trial::new(&[77]).map(Unary::plus(1.1)).map(function).check();
    }
    Trial::new(&[77]).map(Sqrt).map(ZeroNan).check();
}

#[test]
fn spelled_out_activations_become_one_step() {
    let times_input = |trial: Trial| trial.with(Op::Binary(Binary::Mul), &[Plan::INPUT]);
    let silu = times_input(Trial::new(&[9]).map(Unary::Sigmoid));
    let gate =
        Trial::new(&[9]).map(Unary::times(0.5_f32.sqrt())).map(Unary::Erf).map(Unary::plus(1.0));
    for (trial, function) in
        [(silu, Unary::Silu), (times_input(gate).map(Unary::times(0.5)), Unary::Gelu)]
    {
        let ops: Vec<_> =
            trial.plan.clone().simplify().unwrap().steps.into_iter().map(|step| step.op).collect();
        assert_eq!(ops, [Op::Unary(function)]);
        trial.check();
    }
}

#[test]
fn every_layout_is_read_rightly() {
    for order in [[0, 1, 2, 3], [0, 3, 1, 2], [2, 0, 3, 1], [3, 2, 1, 0]] {
        let view = || {
            let mut stored = [0; 4];
            order.iter().zip([2, 19, 23, 37]).for_each(|(&axis, size)| stored[axis] = size);
            Trial::new(&stored).then(Op::Permute(order.to_vec()), &[])
        };
        for shape in
            [&[2, 19, 23, 37][..], &[19, 1, 1], &[37], &[23, 1], &[2, 1, 1, 37], &[3, 1, 1, 1, 1]]
        {
            for kind in [Binary::Add, Binary::Sub, Binary::Mul, Binary::Div, Binary::Max] {
                view().then(Op::Binary(kind), &[shape]).check();
            }
        }
        for axes in [&[0][..], &[1], &[3], &[2, 3], &[1, 3], &[0, 1, 2, 3]] {
            for kind in [Reduction::Sum, Reduction::Mean, Reduction::Max, Reduction::Min] {
                view().then(Op::Reduce { kind, axes: axes.to_vec() }, &[]).map(Unary::Abs).check();
            }
        }
        view()
            .then(Op::Narrow { axis: 2, start: 3, length: 5 }, &[])
            .then(Op::Reshape(vec![38, 185]), &[])
            .check();
        view().then(Op::Concat { axis: 1 }, &[&[2, 3, 23, 37]]).check();
        view().map(Unary::times(30.0)).then(Op::Softmax, &[]).check();
        view().then(Op::LayerNorm { epsilon: 1e-5 }, &[&[37], &[37]]).check();
        view()
            .then(Op::MatMul, &[&[37, 53]])
            .then(Op::Binary(Binary::Add), &[&[53]])
            .map(Unary::Gelu)
            .check();
        view().then(Op::MatMul, &[&[3, 1, 19, 37, 5]]).check();
    }
}

#[test]
fn linear_layers() {
    for (rows, depth, width) in [(1, 1, 1), (1, 1025, 130), (9, 7, 2), (301, 800, 65)] {
        assert_eq!(
            Trial::new(&[rows, depth])
                .then(Op::MatMul, &[&[depth, width]])
                .map(Unary::RELU)
                .check(),
            1
        );
    }
}

#[test]
fn attention() {
    let scores =
        || Trial::new(&[2, 3, 71, 13]).then(Op::MatMul, &[&[3, 13, 205]]).map(Unary::times(0.7));
    let weigh = |scores: Trial| {
        scores
            .then(Op::Softmax, &[])
            .map(Unary::ZeroNan)
            .then(Op::MatMul, &[&[2, 1, 205, 21]])
            .check()
    };
    assert_eq!(weigh(scores()), 1);
    assert_eq!(weigh(scores().then(Op::Binary(Binary::Add), &[&[71, 205]])), 3);
}

#[test]
fn recurrent_layers() {
    for (batch, size, reverse) in [(1, 1, false), (1, 37, true), (3, 5, true), (9, 18, false)] {
        let state: &[usize] = &[batch, size];
        Trial::new(&[7, batch, 4 * size])
            .then(Op::Lstm { reverse }, &[&[size, 4 * size], state, state])
            .check();
        Trial::new(&[7, batch, 3 * size])
            .then(Op::Gru { reverse }, &[&[size, 3 * size], state, &[3 * size]])
            .check();
    }
}
