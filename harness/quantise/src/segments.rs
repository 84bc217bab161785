//! A network cut before each layer, so that any engine can show and take the values in between.
//!
//! A backend has one input and one output, so a segment's values travel end to end in one list.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use chorus_core::Result;
use chorus_core::backend::{self, Backend, Batch, Format, LoadOptions, Model, Output};
use chorus_graph::{Dim, Element, Graph, Node, Port, Tensor};

use crate::layout::Layers;
use crate::network::elements;

/// The values of one call, by name.
pub type Values = HashMap<String, Arc<[f32]>>;

/// Some consecutive nodes of a graph whose shapes are fixed.
pub struct Segment {
    /// The layer that it starts with; the first segment may have none.
    pub layer: Option<String>,
    pub nodes: Range<usize>,
    pub inputs: Vec<String>,
    /// If one's size is unknown, it is the last.
    pub outputs: Vec<String>,
}

/// Cuts `graph` before each of `layers`. Segments give out the `watched` values too.
pub fn cut(graph: &Graph, layers: &Layers, watched: &HashSet<String>) -> Vec<Segment> {
    let is_start = |place: &usize| *place == 0 || layers.contains(&graph.nodes[*place].outputs[0]);
    let starts: Vec<usize> = (0..graph.nodes.len()).filter(is_start).collect();
    let mut needed: HashSet<&str> = watched.iter().map(String::as_str).collect();
    needed.insert(&graph.outputs[0].name);
    let computed = computed_values(graph);
    let (mut segments, mut end) = (Vec::new(), graph.nodes.len());
    for start in starts.into_iter().rev() {
        let nodes = &graph.nodes[start..end];
        let made = || nodes.iter().flat_map(|node| &node.outputs);
        let mut outputs: Vec<String> =
            made().filter(|name| needed.contains(name.as_str())).cloned().collect();
        outputs.sort_by_key(|name| graph.shape(name).is_none());
        let mut inputs: Vec<&str> = nodes.iter().flat_map(Node::reads).collect();
        inputs.retain(|name| computed.contains_key(name) && !made().any(|own| own == name));
        inputs.sort_unstable();
        inputs.dedup();
        needed.extend(&inputs);
        segments.push(Segment {
            layer: layers.get(&nodes[0].outputs[0]).cloned(),
            nodes: start..end,
            inputs: inputs.into_iter().map(str::to_owned).collect(),
            outputs,
        });
        end = start;
    }
    segments.reverse();
    segments
}

/// For each node, whether the shapes of all the values that cross a cut before it are known.
pub fn can_cut_before(graph: &Graph) -> Vec<bool> {
    let computed = computed_values(graph);
    let mut can_cut = vec![true; graph.nodes.len()];
    for (place, node) in graph.nodes.iter().enumerate() {
        for name in node.reads().into_iter().filter(|name| graph.shape(name).is_none()) {
            computed
                .get(name)
                .into_iter()
                .for_each(|&first| can_cut[first.min(place + 1)..=place].fill(false));
        }
    }
    can_cut
}

/// The inputs and the nodes' outputs, each with the place of the first node that can read it.
fn computed_values(graph: &Graph) -> HashMap<&str, usize> {
    let outputs =
        graph.nodes.iter().enumerate().flat_map(|(place, node)| {
            node.outputs.iter().map(move |name| (name.as_str(), place + 1))
        });
    graph.inputs.iter().map(|port| (port.name.as_str(), 0)).chain(outputs).collect()
}

/// A segment on an engine.
pub struct LoadedSegment {
    model: Box<dyn Model>,
    inputs: Vec<String>,
    /// Each with its number of elements, where that is known.
    outputs: Vec<(String, Option<usize>)>,
}

impl Segment {
    /// `body` holds this segment's nodes as they are to run, and `whole` is the graph that was cut.
    pub fn load(
        &self,
        mut body: Graph,
        whole: &Graph,
        backend: &dyn Backend,
    ) -> Result<LoadedSegment> {
        const PACKED: [&str; 2] = ["segment:input", "segment:output"];
        let mut list = |name: String, values: Vec<i64>| {
            body.constants.insert(name.clone(), Tensor::list(values));
            name
        };
        let (mut nodes, mut length) = (Vec::new(), 0);
        for name in &self.inputs {
            let known = &whole.types[name];
            let [part, shaped] = ["part", "shaped"].map(|step| format!("{name}:{step}"));
            let start = list(format!("{name}:start"), vec![0, length as i64]);
            length += elements(whole, name);
            let end = list(format!("{name}:end"), vec![1, length as i64]);
            let shape = list(
                format!("{name}:sizes"),
                known.shape.iter().map(|&size| size as i64).collect(),
            );
            nodes.push(Node::new("Slice", &[PACKED[0], &start, &end], &part));
            nodes.push(Node::new("Reshape", &[&part, &shape], &shaped));
            nodes.push(Node::new("Cast", &[&shaped], name).with("to", known.element as i64));
        }
        let one_row = list("segment:row".into(), vec![1, -1]);
        nodes.append(&mut body.nodes);
        let mut join = Node::new("Concat", &[], PACKED[1]).with("axis", 1);
        for name in &self.outputs {
            let [real, row] = ["real", "row"].map(|step| format!("{name}:{step}"));
            nodes.push(Node::new("Cast", &[name], &real).with("to", Element::Float as i64));
            nodes.push(Node::new("Reshape", &[&real, &one_row], &row));
            join.inputs.push(row);
        }
        nodes.push(join);
        body.nodes = nodes;
        body.inputs = vec![Port::new(PACKED[0], vec![Dim::Fixed(1), Dim::Fixed(length)])];
        body.outputs = vec![Port::new(PACKED[1], vec![Dim::Fixed(1), Dim::Free("values".into())])];
        let network = backend::Network {
            format: Format::Onnx,
            path: "a part of the network".into(),
            built: Some(Arc::new(body.to_bytes())),
        };
        let size = |name: &String| whole.shape(name).map(|shape| shape.iter().product());
        Ok(LoadedSegment {
            model: backend.load(&network, &LoadOptions::new(vec![length]))?,
            inputs: self.inputs.clone(),
            outputs: self.outputs.iter().map(|name| (name.clone(), size(name))).collect(),
        })
    }
}

impl LoadedSegment {
    /// Reads its inputs from `values`, and puts its outputs there.
    pub fn run(&self, values: &mut Values) -> Result<()> {
        let inputs: Vec<&[f32]> = self.inputs.iter().map(|name| &*values[name]).collect();
        let (mut session, mut output) = (self.model.session()?, Output::default());
        match inputs[..] {
            [only] => session.run_batch(Batch::of(only), &mut output)?,
            _ => session.run_batch(Batch::of(&inputs.concat()), &mut output)?,
        }
        let mut rest = &output.values[..];
        for (name, size) in &self.outputs {
            let (own, others) = rest.split_at(size.map_or(rest.len(), |size| size.min(rest.len())));
            values.insert(name.clone(), own.into());
            rest = others;
        }
        Ok(())
    }
}

/// Frees the values that none of the `later` segments reads, other than those to `keep`.
pub fn forget_unread(values: &mut Values, later: &[Segment], keep: &[&str]) {
    values.retain(|name, _| {
        keep.contains(&name.as_str()) || later.iter().any(|segment| segment.inputs.contains(name))
    });
}
