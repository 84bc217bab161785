//! The student as an ONNX graph.

use chorus_core::{Matrix, Seed};
use chorus_graph::{Dim, Graph, Node, Port, Tensor};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

/// A spectrogram is first averaged down to about this many bands and frames.
const BANDS: usize = 32;
const FRAMES: usize = 100;
const FILTERS: usize = 48;
const FILTER_SIZE: usize = 5;
/// Each filter's response is summed up over all frames, in this many ranges of frequency.
const RANGES: usize = 4;

/// The fixed part of a student: from a window's features to the mean and the maximum of each band,
/// and of each random filter's response.
pub struct Summary {
    graph: Graph,
    pub width: usize,
}

fn list(values: &[usize]) -> Vec<i64> {
    values.iter().map(|value| *value as i64).collect()
}

fn pool(operator: &str, input: &str, output: &str, size: [usize; 2]) -> Node {
    Node::new(operator, &[input], output)
        .with("kernel_shape", list(&size))
        .with("strides", list(&size))
}

fn batch_of(name: &str, shape: &[usize]) -> Port {
    let sizes = shape.iter().map(|size| Dim::Fixed(*size));
    Port::new(name, [Dim::Free("batch".into())].into_iter().chain(sizes).collect())
}

impl Summary {
    /// For features of this `shape`, without the batch axis. `None` for a waveform, or for a
    /// spectrogram that is too small for the filters.
    pub fn new(shape: &[usize], time_axis: usize, seed: Seed) -> Option<Self> {
        let frames = shape[time_axis];
        let bands = shape.iter().product::<usize>() / frames;
        let step = [(bands / BANDS).max(1), frames.div_ceil(FRAMES + FRAMES / 4)];
        let small = [bands / step[0], frames / step[1]];
        let [filtered_bands, filtered_frames] =
            small.map(|size| size.saturating_sub(FILTER_SIZE - 1));
        if filtered_bands < RANGES || filtered_frames == 0 {
            return None;
        }

        let mut axes = Vec::from_iter((0..=shape.len()).filter(|axis| *axis != time_axis + 1));
        axes.push(time_axis + 1);
        let mut nodes = vec![
            Node::new("Transpose", &["input"], "time_last").with("perm", list(&axes)),
            Node::new("Reshape", &["time_last", "picture_shape"], "picture"),
            pool("AveragePool", "picture", "small", step),
            Node::new("Conv", &["small", "filters"], "filtered")
                .with("kernel_shape", list(&[FILTER_SIZE; 2])),
            Node::new("Relu", &["filtered"], "responses"),
        ];
        let (range, mut parts) = (filtered_bands / RANGES, Vec::new());
        for (input, size) in [("responses", [range, filtered_frames]), ("small", [1, small[1]])] {
            for operator in ["AveragePool", "MaxPool"] {
                let (pooled, flat) =
                    (format!("{input}_{operator}"), format!("part_{}", parts.len()));
                nodes.push(pool(operator, input, &pooled, size));
                nodes.push(Node::new("Flatten", &[&pooled], &flat));
                parts.push(flat);
            }
        }
        let parts = Vec::from_iter(parts.iter().map(String::as_str));
        nodes.push(Node::new("Concat", &parts, "summary").with("axis", 1_i64));

        let width = 2 * (FILTERS * (filtered_bands / range) + small[0]);
        let constants = [
            ("picture_shape".into(), Tensor::list([-1, 1, bands as i64, frames as i64])),
            ("filters".into(), random_filters(seed)),
        ];
        let graph = Graph {
            nodes,
            constants: constants.into(),
            inputs: vec![batch_of("input", shape)],
            outputs: vec![batch_of("summary", &[width])],
            opset: 17,
            ..Graph::default()
        };
        Some(Self { graph, width })
    }

    /// The network that gives the summary.
    pub fn onnx(&self) -> Vec<u8> {
        self.graph.to_bytes()
    }

    /// The whole student: `exp(-|point - centre|²)` for each centre, times `weights`.
    pub(super) fn with_regression(
        &self,
        mean: Vec<f32>,
        factor: Vec<f32>,
        centres: &Matrix,
        weights: &Matrix,
    ) -> Vec<u8> {
        let mut graph = self.graph.clone();
        let (examples, classes) = (centres.row_count(), weights.column_count());
        let squares = centres.rows().map(|centre| -centre.iter().map(|x| x * x).sum::<f32>());
        let doubled = centres.values().iter().map(|value| 2.0 * value).collect();
        graph.constants.extend([
            ("mean".into(), Tensor::f32([self.width], mean)),
            ("factor".into(), Tensor::f32([self.width], factor)),
            ("centres".into(), Tensor::f32([examples, self.width], doubled)),
            ("centre_squares".into(), Tensor::f32([examples], squares.collect())),
            ("weights".into(), Tensor::f32([examples, classes], weights.values().to_vec())),
        ]);
        graph.nodes.extend([
            Node::new("Sub", &["summary", "mean"], "centred"),
            Node::new("Mul", &["centred", "factor"], "point"),
            Node::new("Gemm", &["point", "centres", "centre_squares"], "products")
                .with("transB", 1_i64),
            Node::new("ReduceSumSquare", &["point"], "point_square").with("axes", vec![1]),
            Node::new("Sub", &["products", "point_square"], "closeness"),
            Node::new("Exp", &["closeness"], "likeness"),
            Node::new("MatMul", &["likeness", "weights"], "logits"),
        ]);
        graph.outputs = vec![batch_of("logits", &[classes])];
        graph.to_bytes()
    }
}

/// Each sums to 0, so that it answers to edges and textures, and not to the level.
fn random_filters(seed: Seed) -> Tensor {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed.derive("student").0);
    let cells = FILTER_SIZE * FILTER_SIZE;
    let mut values =
        Vec::from_iter((0..FILTERS * cells).map(|_| rng.sample::<f32, _>(StandardNormal)));
    for filter in values.chunks_mut(cells) {
        let mean = filter.iter().sum::<f32>() / cells as f32;
        filter.iter_mut().for_each(|value| *value -= mean);
    }
    Tensor::f32([FILTERS, 1, FILTER_SIZE, FILTER_SIZE], values)
}
