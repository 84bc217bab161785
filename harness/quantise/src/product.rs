//! A convolution or a matrix product, seen as rows of weights that multiply patches of the input.

use std::borrow::Cow;

use chorus_graph::{Graph, Node};

use crate::network::{bias_name, elements, is_layer, transposed, weights_name};

/// A patch has a column for each input channel and tap, with a channel's taps together. A row of
/// weights covers the columns of its group.
pub struct Product {
    pub input: String,
    pub output: String,
    pub is_convolution: bool,
    pub groups: usize,
    pub channels: usize,
    pub outputs: usize,
    /// The axis of the input, and of the output, that counts channels.
    pub channel_axis: usize,
    /// The places of the input after its channel axis, of which a matrix product has one.
    area: usize,
    /// For each tap and each place of the output, the place of the input that it reads, unless it reads padding.
    sources: Vec<Vec<Option<u32>>>,
}

impl Product {
    /// `None` unless the node is a layer whose shapes are known.
    pub fn of(graph: &Graph, node: &Node) -> Option<Self> {
        let (input, output) = (node.input(0)?, &node.outputs[0]);
        if !is_layer(node) || graph.constants.contains_key(input) || elements(graph, output) == 0 {
            return None;
        }
        let shape = graph.shape(input)?;
        let is_convolution = node.is("Conv");
        let channel_axis = if is_convolution { 1 } else { shape.len().checked_sub(1)? };
        let mut sources = vec![vec![Some(0)]];
        if is_convolution {
            for (geometry, &size) in graph.kernel_geometry(node)?.iter().zip(&shape[2..]) {
                let along = |tap: usize, place: usize| {
                    let padded = place * geometry.stride + tap * geometry.dilation;
                    padded.checked_sub(geometry.pads.0).filter(|&source| source < size)
                };
                let extend = |outer: &[Option<u32>], tap| {
                    let places = outer.iter().flat_map(|&outer| {
                        (0..geometry.output).map(move |place| {
                            Some(outer? * size as u32 + along(tap, place)? as u32)
                        })
                    });
                    places.collect()
                };
                let taps = sources
                    .iter()
                    .flat_map(|outer| (0..geometry.kernel).map(move |tap| (outer, tap)));
                sources = taps.map(|(outer, tap)| extend(outer, tap)).collect();
            }
        }
        Some(Self {
            input: input.to_owned(),
            output: output.clone(),
            is_convolution,
            groups: node.int("group").unwrap_or(1).try_into().ok().filter(|&groups| groups > 0)?,
            channels: shape[channel_axis],
            outputs: elements(graph, &bias_name(output)),
            channel_axis,
            area: shape[channel_axis + 1..].iter().product(),
            sources,
        })
    }

    pub fn taps(&self) -> usize {
        self.sources.len()
    }

    /// The number of weights in a row.
    pub fn row_length(&self) -> usize {
        self.channels / self.groups * self.taps()
    }

    /// The columns of a patch that a row multiplies.
    pub fn columns_of<'a>(&self, row: usize, patch: &'a [f32]) -> &'a [f32] {
        let group = row / (self.outputs / self.groups);
        &patch[group * self.row_length()..][..self.row_length()]
    }

    pub fn reads_padding(&self) -> bool {
        self.sources.iter().flatten().any(Option::is_none)
    }

    /// The weights, with a row for each output channel.
    pub fn rows<'a>(&self, graph: &'a Graph) -> Cow<'a, [f32]> {
        let weights = floats(graph, &weights_name(&self.output));
        if self.is_convolution { weights } else { transposed(&weights, self.outputs).into() }
    }

    pub fn bias<'a>(&self, graph: &'a Graph) -> Cow<'a, [f32]> {
        floats(graph, &bias_name(&self.output))
    }

    pub fn patch_count(&self, input: &[f32]) -> usize {
        input.len() / (self.channels * self.area) * self.sources[0].len()
    }

    pub fn patch(&self, input: &[f32], index: usize) -> Vec<f32> {
        let (places, size) = (self.sources[0].len(), self.channels * self.area);
        let planes = input[index / places * size..][..size].chunks(self.area);
        let taps = planes.flat_map(|plane| {
            let sources = self.sources.iter().map(move |sources| sources[index % places]);
            sources.map(|source| source.map_or(0.0, |source| plane[source as usize]))
        });
        taps.collect()
    }

    pub fn mean_patch(&self, input: &[f32]) -> Vec<f32> {
        let mut sums = vec![0.0; self.channels * self.taps()];
        for item in input.chunks(self.channels * self.area) {
            if self.area == 1 && self.sources == [[Some(0)]] {
                sums.iter_mut().zip(item).for_each(|(sum, value)| *sum += value);
                continue;
            }
            // With the channels last, each place is added to a tap's sums as one vector.
            let places = transposed(item, self.area);
            for (tap, sources) in self.sources.iter().enumerate() {
                let mut own = vec![0.0; self.channels];
                for &source in sources.iter().flatten() {
                    let values = &places[source as usize * self.channels..][..self.channels];
                    own.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
                }
                let columns = sums.iter_mut().skip(tap).step_by(self.taps());
                columns.zip(own).for_each(|(sum, own)| *sum += own);
            }
        }
        let count = self.patch_count(input) as f32;
        sums.into_iter().map(|sum| sum / count).collect()
    }
}

fn floats<'a>(graph: &'a Graph, name: &str) -> Cow<'a, [f32]> {
    graph.constants[name].to_f32().expect("a layer's parameters are f32")
}

#[cfg(test)]
mod tests {
    use chorus_graph::{Dim, Port, Tensor};

    use super::*;

    #[test]
    fn patches_follow_strides_and_padding() {
        let node = Node::new("Conv", &["x", &weights_name("y"), &bias_name("y")], "y");
        let graph = Graph {
            nodes: vec![node.with("strides", vec![1, 2]).with("pads", vec![0, 1, 0, 0])],
            constants: [
                (weights_name("y"), Tensor::f32([1, 1, 2, 2], vec![0.0; 4])),
                (bias_name("y"), Tensor::f32([1], vec![0.0])),
            ]
            .into(),
            inputs: vec![Port::new("x", [1, 1, 2, 3].map(Dim::Fixed).into())],
            ..Graph::default()
        };
        let graph = graph.with_shapes(&[1, 1, 2, 3]).unwrap();
        let product = Product::of(&graph, &graph.nodes[0]).unwrap();
        let input = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
        assert_eq!(product.patch_count(&input), 2);
        assert_eq!(product.patch(&input, 0), [0.0, 1.0, 0.0, 4.0]);
        assert_eq!(product.patch(&input, 1), [2.0, 3.0, 5.0, 6.0]);
        assert_eq!(product.mean_patch(&input), [1.0, 2.0, 2.5, 5.0]);
    }
}
