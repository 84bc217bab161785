//! A detector that thresholds the cosine similarity of a window's mean frame to references.

use chorus_graph::{Dim, Graph, Node, Port, Tensor};
use chorus_infer::embed::Standardizer;

/// Keeps the direction of a vector of zeros finite.
const MIN_SQUARE: f32 = 1e-12;
const NAMES: [&str; 5] =
    ["matcher.mean", "matcher.scale", "matcher.references", "matcher.threshold", "matcher.slope"];

pub struct Matcher {
    pub standardizer: Standardizer,
    /// Rows as wide as a frame.
    pub references: Vec<f32>,
    pub threshold: f32,
    /// The logit is `slope * (similarity - threshold)`.
    pub slope: f32,
}

impl Matcher {
    /// `None` unless [`Matcher::graph`] made the graph.
    pub fn of(graph: &Graph) -> Option<Self> {
        let [mean, scale, references, threshold, slope] =
            NAMES.map(|name| Some(graph.constants.get(name)?.to_f32()?.into_owned()));
        let standardizer =
            Standardizer { mean: mean.filter(|mean| !mean.is_empty())?, scale: scale? };
        Some(Self {
            standardizer,
            references: references?,
            threshold: *threshold?.first()?,
            slope: *slope?.first()?,
        })
    }

    /// A mean frame, standardised and then brought to length one.
    pub fn direction(&self, mut frame: Vec<f32>) -> Vec<f32> {
        self.standardizer.apply(&mut frame);
        let length = (dot(&frame, &frame) + MIN_SQUARE).sqrt();
        frame.into_iter().map(|value| value / length).collect()
    }

    /// The highest similarity of any of a clip's windows to any reference.
    pub fn of_clip<'a>(&self, windows: impl Iterator<Item = &'a [f32]>) -> f32 {
        let width = self.standardizer.mean.len();
        let nearest = |window: &[f32]| {
            let direction = self.direction(mean_of_rows(window.chunks_exact(width), width));
            self.references
                .chunks_exact(width)
                .map(|reference| dot(reference, &direction))
                .fold(f32::MIN, f32::max)
        };
        windows.map(nearest).fold(f32::MIN, f32::max)
    }

    /// The same for one window of `[frames, width]`, as a network with one logit.
    pub fn graph(&self, input_shape: &[usize]) -> Graph {
        let [mean, scale, references, threshold, slope] = NAMES;
        let width = self.standardizer.mean.len();
        let over_columns =
            |op, input, output| Node::new(op, &[input], output).with("axes", vec![1]);
        let nodes = vec![
            over_columns("ReduceMean", "input", "frame").with("keepdims", 0),
            Node::new("Sub", &["frame", mean], "centred"),
            Node::new("Mul", &["centred", scale], "scaled"),
            Node::new("Mul", &["scaled", "scaled"], "squares"),
            Node::new("MatMul", &["squares", "ones"], "square"),
            Node::new("Add", &["square", "least_square"], "safe_square"),
            Node::new("Sqrt", &["safe_square"], "length"),
            Node::new("Div", &["scaled", "length"], "direction"),
            Node::new("Gemm", &["direction", references], "cosines").with("transB", 1),
            over_columns("ReduceMax", "cosines", "similarity"),
            Node::new("Sub", &["similarity", threshold], "excess"),
            Node::new("Mul", &["excess", slope], "logits"),
        ];
        let count = self.references.len() / width;
        let number = |value| Tensor::f32([1], vec![value]);
        let constants = [
            (mean, Tensor::f32([width], self.standardizer.mean.clone())),
            (scale, Tensor::f32([width], self.standardizer.scale.clone())),
            (references, Tensor::f32([count, width], self.references.clone())),
            (threshold, number(self.threshold)),
            (slope, number(self.slope)),
            ("ones", Tensor::f32([width, 1], vec![1.0; width])),
            ("least_square", number(MIN_SQUARE)),
        ];
        let port = |name, shape: &[usize]| {
            let mut axes = vec![Dim::Free("batch".into())];
            axes.extend(shape.iter().copied().map(Dim::Fixed));
            Port::new(name, axes)
        };
        Graph {
            nodes,
            constants: constants.map(|(name, tensor)| (name.to_owned(), tensor)).into(),
            inputs: vec![port("input", input_shape)],
            outputs: vec![port("logits", &[1])],
            opset: 17,
            ..Graph::default()
        }
    }
}

fn dot(one: &[f32], other: &[f32]) -> f32 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}

pub fn mean_of_rows<'a>(rows: impl Iterator<Item = &'a [f32]>, width: usize) -> Vec<f32> {
    Standardizer::of(rows, width).mean
}
