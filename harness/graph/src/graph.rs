//! A network as plain data.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::{self, Display};

use crate::onnx::proto::FunctionProto;
use crate::{Element, Node, Tensor};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Graph {
    /// Each node comes after those whose outputs it reads.
    pub nodes: Vec<Node>,
    /// The weights, and the values of ONNX's `Constant` nodes.
    pub constants: BTreeMap<String, Tensor>,
    /// The inputs that have no constant value.
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// The version of ONNX's standard operators.
    pub opset: i64,
    /// The versions of other domains' operators.
    pub other_opsets: BTreeMap<String, i64>,
    /// Operators that the file defines for itself, kept so that they can be written again.
    pub functions: Vec<FunctionProto>,
    /// What [`Graph::simplify`] worked out about computed values. Empty before that.
    pub types: HashMap<String, ValueType>,
}

/// An input or an output, as the file declares it.
#[derive(Debug, Clone, PartialEq)]
pub struct Port {
    pub name: String,
    pub element: Element,
    /// With the batch axis. `None` where the file does not give even the rank.
    pub shape: Option<Vec<Dim>>,
}

/// The size of one axis.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Dim {
    Fixed(usize),
    /// Any size, under a name that may be empty.
    Free(String),
}

/// A value's type and its fixed shape.
#[derive(Debug, Clone, PartialEq)]
pub struct ValueType {
    pub element: Element,
    pub shape: Vec<usize>,
}

impl Graph {
    /// The shape of a constant or, after [`Graph::simplify`], of any value. It is unknown after an
    /// operator that Chorus does not know, or one whose shape depends on the data.
    pub fn shape(&self, value: &str) -> Option<&[usize]> {
        let constant = self.constants.get(value).map(|tensor| &tensor.shape);
        constant.or_else(|| Some(&self.types.get(value)?.shape)).map(Vec::as_slice)
    }

    /// A value's type, known when its [shape](Graph::shape) is.
    pub fn element(&self, value: &str) -> Option<Element> {
        self.constants
            .get(value)
            .map(Tensor::element)
            .or_else(|| Some(self.types.get(value)?.element))
    }

    /// A node's input, if it is given and constant.
    pub fn constant(&self, node: &Node, input: usize) -> Option<&Tensor> {
        self.constants.get(node.input(input)?)
    }

    /// Integers, such as `axes`, that older opsets give as an attribute and newer ones as an input.
    pub fn integers(&self, node: &Node, attribute: &str, input: usize) -> Option<Vec<i64>> {
        node.ints(attribute).map(<[i64]>::to_vec).or_else(|| self.constant(node, input)?.to_i64())
    }

    /// How many times each value is read, counting the graph's outputs.
    pub fn readers(&self) -> HashMap<String, usize> {
        let mut readers = HashMap::new();
        let outputs = self.outputs.iter().map(|port| port.name.as_str());
        for name in self.nodes.iter().flat_map(Node::reads).chain(outputs) {
            *readers.entry(name.to_owned()).or_default() += 1;
        }
        readers
    }

    /// Drops the nodes and constants that no output depends on.
    pub fn prune(&mut self) {
        let mut needed: HashSet<String> =
            self.outputs.iter().map(|port| port.name.clone()).collect();
        self.nodes.reverse();
        self.nodes.retain(|node| {
            let live = node.outputs.iter().any(|name| needed.contains(name));
            if live {
                needed.extend(node.reads().into_iter().map(str::to_owned));
            }
            live
        });
        self.nodes.reverse();
        self.constants.retain(|name, _| needed.contains(name));
    }
}

impl Port {
    pub fn new(name: &str, shape: Vec<Dim>) -> Self {
        Self { name: name.into(), element: Element::Float, shape: Some(shape) }
    }

    /// Whether a tensor of this shape, batch axis included, fits the declared one.
    pub(crate) fn accepts(&self, shape: &[usize]) -> bool {
        self.shape.as_ref().is_none_or(|dims| {
            dims.len() == shape.len()
                && dims
                    .iter()
                    .zip(shape)
                    .all(|(dim, &size)| dim.fixed().is_none_or(|fixed| fixed == size))
        })
    }
}

/// `` `input` [batch, 1, 64, 201] ``, for messages.
impl Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}`", self.name)?;
        let Some(dims) = &self.shape else { return Ok(()) };
        let sizes = dims.iter().map(|dim| match dim {
            Dim::Fixed(size) => size.to_string(),
            Dim::Free(name) if name.is_empty() => "?".into(),
            Dim::Free(name) => name.clone(),
        });
        write!(formatter, " [{}]", sizes.collect::<Vec<_>>().join(", "))
    }
}

impl Dim {
    pub fn fixed(&self) -> Option<usize> {
        if let Self::Fixed(size) = self { Some(*size) } else { None }
    }
}
