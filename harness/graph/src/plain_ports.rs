//! Inputs and outputs that are wrapped in a way which only the graph explains: scikit-learn's
//! `ZipMap`, and the integers at either end of a fully quantised network.

use crate::{Attribute, Element, Graph, Node, Tensor};

const ML_DOMAIN: &str = "ai.onnx.ml";

impl Graph {
    /// The same network with a tensor of floats in place of each such output, and input if asked.
    pub fn with_plain_ports(mut self, also_inputs: bool) -> Self {
        for node in self.nodes.iter_mut().filter(|node| is_zip_map(&node.domain, &node.op)) {
            let (Some(scores), Some(maps)) = (node.input(0), node.outputs.first()) else {
                continue;
            };
            *node = Node::new("Identity", &[scores], maps);
            for port in self.outputs.iter_mut().filter(|port| port.name == node.outputs[0]) {
                (port.element, port.shape) = (Element::Float, None);
            }
        }
        if also_inputs {
            (0..self.inputs.len()).for_each(|place| _ = self.quantise_input(place));
        }
        (0..self.outputs.len()).for_each(|place| _ = self.dequantise_output(place));
        self
    }

    /// `None` unless all that reads the input dequantises it in one way.
    fn quantise_input(&mut self, place: usize) -> Option<()> {
        let name = self.inputs[place].name.clone();
        let mut readers = self.nodes.iter().filter(|node| node.reads().contains(&name.as_str()));
        let first = readers.next().filter(|node| node.is("DequantizeLinear"))?.clone();
        readers.all(|node| node.op == first.op && node.inputs == first.inputs).then_some(())?;
        let [scale, zero] = self.scale_and_zero(&first, self.inputs[place].element)?;
        let levels = format!("{name}:levels");
        self.rename(&name, &levels);
        self.nodes.insert(0, Node::new("QuantizeLinear", &[&name, &scale, &zero], &levels));
        self.inputs[place].element = Element::Float;
        Some(())
    }

    fn dequantise_output(&mut self, place: usize) -> Option<()> {
        let name = self.outputs[place].name.clone();
        let is_source = |node: &&Node| node.is("QuantizeLinear") && node.outputs.contains(&name);
        let source = self.nodes.iter().find(is_source)?.clone();
        let [scale, zero] = self.scale_and_zero(&source, self.outputs[place].element)?;
        let levels = format!("{name}:levels");
        self.rename(&name, &levels);
        self.nodes.push(Node::new("DequantizeLinear", &[&levels, &scale, &zero], &name));
        self.outputs[place].element = Element::Float;
        Some(())
    }

    /// The names of a node's one constant scale in f32, and of its zero point, which is made if the
    /// node has none.
    fn scale_and_zero(&mut self, node: &Node, levels: Element) -> Option<[String; 2]> {
        let scale = self.constant(node, 1).filter(|scale| scale.element() == Element::Float)?;
        (scale.to_f32()?.len() == 1 && LEVELS.contains(&levels)).then_some(())?;
        let (scale, shape) = (node.inputs[1].clone(), scale.shape.clone());
        if let Some(zero) = node.input(2) {
            return self.constants.contains_key(zero).then(|| [scale, zero.to_owned()]);
        }
        let zero = format!("{scale}:{levels:?}-zero");
        self.constants.insert(zero.clone(), Tensor::from_integers(levels, shape, vec![0])?);
        Some([scale, zero])
    }

    /// In the nodes, and not in the inputs and outputs.
    fn rename(&mut self, old: &str, new: &str) {
        let names =
            self.nodes.iter_mut().flat_map(|node| node.inputs.iter_mut().chain(&mut node.outputs));
        names.filter(|name| *name == old).for_each(|name| new.clone_into(name));
    }
}

/// The types that `QuantizeLinear` gives.
pub(crate) const LEVELS: [Element; 4] =
    [Element::Int8, Element::Uint8, Element::Int16, Element::Uint16];

pub(crate) fn is_zip_map(domain: &str, op: &str) -> bool {
    domain == ML_DOMAIN && op == "ZipMap"
}

/// What a scikit-learn model calls its classes, in the order of its scores.
#[derive(Debug, Clone, PartialEq)]
pub enum OwnClasses {
    Names(Vec<String>),
    Numbers(Vec<i64>),
}

impl OwnClasses {
    pub(crate) fn of(attribute_name: &str, value: Attribute) -> Option<Self> {
        match (attribute_name, value) {
            ("classlabels_strings", Attribute::Texts(names)) => Some(Self::Names(names)),
            ("classlabels_int64s" | "classlabels_ints", Attribute::Ints(numbers)) => {
                Some(Self::Numbers(numbers))
            }
            _ => None,
        }
    }
}
