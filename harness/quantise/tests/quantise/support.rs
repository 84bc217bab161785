//! Building networks with seeded weights, and running them.

use chorus_core::Result;
use chorus_core::backend::{Backend, Format, LoadOptions, Network};
use chorus_graph::{Dim, Graph, Node, Port, Tensor};
use chorus_ort::Ort;
use chorus_quantise::{Int8Network, Job, Selection, relative_error, to_int8};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub const INPUT: [usize; 3] = [1, 16, 24];

/// A network from `x`, whose output is its last node's.
pub struct Builder {
    pub graph: Graph,
    rng: Xoshiro256PlusPlus,
}

impl Builder {
    pub fn new() -> Self {
        let shape = [Dim::Free("batch".into())].into_iter().chain(INPUT.map(Dim::Fixed));
        let inputs = vec![Port::new("x", shape.collect())];
        let graph = Graph { inputs, opset: 17, ..Graph::default() };
        Self { graph, rng: Xoshiro256PlusPlus::seed_from_u64(1) }
    }

    /// Each element is drawn evenly from within `size(place)` of 0.
    pub fn random(&mut self, shape: &[usize], size: impl Fn(usize) -> f32) -> String {
        let draw = |place| self.rng.random_range(-1.0..1.0) * size(place);
        let values = (0..shape.iter().product()).map(draw).collect();
        self.constant(Tensor::f32(shape.to_vec(), values))
    }

    pub fn constant(&mut self, tensor: Tensor) -> String {
        let name = format!("constant{}", self.graph.constants.len());
        self.graph.constants.insert(name.clone(), tensor);
        name
    }

    pub fn node(&mut self, op: &str, inputs: &[&str], finish: impl Fn(Node) -> Node) -> String {
        let name = format!("{op}{}", self.graph.nodes.len());
        self.graph.nodes.push(finish(Node::new(op, inputs, &name)));
        name
    }

    pub fn plain(&mut self, op: &str, inputs: &[&str]) -> String {
        self.node(op, inputs, |node| node)
    }

    /// A padded 3x3 convolution. `gain` takes the numbers of a weight's input and output channels.
    pub fn convolution(
        &mut self,
        input: &str,
        [from, to]: [usize; 2],
        gain: impl Fn(usize, usize) -> f32,
    ) -> String {
        let size = (6.0 / (9 * from) as f32).sqrt();
        let weights =
            self.random(&[to, from, 3, 3], |place| size * gain(place / 9 % from, place / 9 / from));
        self.node("Conv", &[input, &weights], |node| node.with("pads", vec![1; 4]))
    }

    /// A product along the last axis, with a bias.
    pub fn linear(&mut self, input: &str, [from, to]: [usize; 2]) -> String {
        let weights = self.random(&[from, to], |_| (6.0 / from as f32).sqrt());
        let (product, bias) =
            (self.plain("MatMul", &[input, &weights]), self.random(&[to], |_| 0.1));
        self.plain("Add", &[&product, &bias])
    }

    /// Pools a value with so many channels, and gives ten logits.
    pub fn finish(mut self, input: &str, channels: usize) -> Graph {
        let pooled = self.plain("GlobalAveragePool", &[input]);
        let flat = self.plain("Flatten", &[&pooled]);
        let logits = self.linear(&flat, [channels, 10]);
        let shape = vec![Dim::Free("batch".into()), Dim::Fixed(10)];
        Graph { outputs: vec![Port::new(&logits, shape)], ..self.graph }
    }
}

/// A residual network whose channels' sizes differ by a factor of up to `unevenness`.
pub fn residual(unevenness: f32) -> Graph {
    const WIDTH: usize = 48;
    let size = |channel: usize| unevenness.powf(channel as f32 / WIDTH as f32);
    let mut net = Builder::new();
    let stem = net.convolution("x", [1, WIDTH], |_, to| size(to));
    let stem = net.plain("Relu", &[&stem]);
    let halving = |node: Node| node.with("kernel_shape", vec![2, 2]).with("strides", vec![2, 2]);
    let mut trunk = net.node("MaxPool", &[&stem], halving);
    for _ in 0..2 {
        let mut branch = trunk.clone();
        for activation in ["Relu", "Identity"] {
            branch = net.convolution(&branch, [WIDTH; 2], |from, to| size(to) / size(from));
            branch = net.plain(activation, &[&branch]);
        }
        let sum = net.plain("Add", &[&trunk, &branch]);
        trunk = net.plain("Relu", &[&sum]);
    }
    let last = net.convolution(&trunk, [WIDTH; 2], |from, _| 1.0 / size(from));
    let last = net.plain("Relu", &[&last]);
    net.finish(&last, WIDTH)
}

/// Stripes in noise, each window with its own pitch, level and offset.
pub fn windows(seed: u64, count: usize) -> Vec<Vec<f32>> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let window = |_| {
        let [pitch, level, offset] = [(); 3].map(|()| rng.random_range(0.1..1.5_f32));
        let value = |place| level * (place as f32 * pitch).sin() + offset - rng.random::<f32>();
        (0..INPUT.iter().product::<usize>()).map(value).collect()
    };
    (0..count).map(window).collect()
}

pub fn options() -> LoadOptions {
    LoadOptions::new(INPUT.into())
}

pub fn quantise(graph: &Graph, windows: &[Vec<f32>], selection: Selection) -> Result<Int8Network> {
    Ort.install()?;
    let (logits, proceed) = (&|outputs: &[f32]| Ok(outputs.to_vec()), &|| Ok(()));
    let job = Job { options: &options(), windows, backend: &Ort, logits, proceed, selection };
    to_int8(graph.clone(), &job)
}

/// The logits of 24 windows that no test calibrates on.
pub fn logits(graph: &Graph, batch: usize) -> Vec<Vec<f32>> {
    Ort.install().unwrap();
    let built = Some(graph.to_bytes().into());
    let network = Network { format: Format::Onnx, path: "test.onnx".into(), built };
    let model = Ort.load(&network, &LoadOptions { batch, ..options() }).unwrap();
    let (mut session, mut all) = (model.session().unwrap(), Vec::new());
    for inputs in windows(99, 24).chunks(model.batch()) {
        let mut outputs = Vec::new();
        session.run(&inputs.concat(), &mut outputs).unwrap();
        all.extend(outputs.chunks(10).map(<[f32]>::to_vec));
    }
    all
}

pub fn error_of(given: &Graph, exact: &Graph) -> f64 {
    relative_error(&logits(given, 1), &logits(exact, 1))
}
