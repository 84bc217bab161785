//! One operation of a graph, with ONNX's names and meanings.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use crate::onnx::proto::AttributeProto;
use crate::{Graph, Tensor};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Node {
    /// The operator, such as `Conv`.
    pub op: String,
    /// Empty for ONNX's standard operators.
    pub domain: String,
    pub name: String,
    /// Names of values. An empty name is an optional input that is left out.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub attributes: BTreeMap<String, Attribute>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Attribute {
    Int(i64),
    Ints(Vec<i64>),
    Float(f32),
    Floats(Vec<f32>),
    Text(String),
    Texts(Vec<String>),
    Tensor(Tensor),
    /// The body of an `If`, a `Loop` or a `Scan`.
    Graph(Box<Graph>),
    /// Any other kind, kept so that it can be written again.
    Other(Box<AttributeProto>),
}

impl Node {
    /// A standard operator with one output, after which the node is named.
    pub fn new(op: &str, inputs: &[&str], output: &str) -> Self {
        let inputs = inputs.iter().map(|&name| name.into()).collect();
        Self {
            op: op.into(),
            name: output.into(),
            inputs,
            outputs: vec![output.into()],
            ..Self::default()
        }
    }

    /// Sets an attribute.
    pub fn with(mut self, name: &str, value: impl Into<Attribute>) -> Self {
        self.attributes.insert(name.into(), value.into());
        self
    }

    /// Whether this is the standard operator `op`.
    pub fn is(&self, op: &str) -> bool {
        self.domain.is_empty() && self.op == op
    }

    /// The name of an input, unless it is left out.
    pub fn input(&self, index: usize) -> Option<&str> {
        self.inputs.get(index).map(String::as_str).filter(|name| !name.is_empty())
    }

    pub fn int(&self, name: &str) -> Option<i64> {
        if let Attribute::Int(value) = self.attributes.get(name)? { Some(*value) } else { None }
    }

    pub fn ints(&self, name: &str) -> Option<&[i64]> {
        if let Attribute::Ints(values) = self.attributes.get(name)? { Some(values) } else { None }
    }

    pub fn float(&self, name: &str) -> Option<f32> {
        if let Attribute::Float(value) = self.attributes.get(name)? { Some(*value) } else { None }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        if let Attribute::Text(value) = self.attributes.get(name)? { Some(value) } else { None }
    }

    /// Whether an `LSTM`, a `GRU` or an `RNN` has ONNX's default activations in each direction.
    pub fn has_usual_activations(&self) -> bool {
        let usual: &[&str] = match self.op.as_str() {
            "LSTM" => &["Sigmoid", "Tanh", "Tanh"],
            "GRU" => &["Sigmoid", "Tanh"],
            _ => &["Tanh"],
        };
        match self.attributes.get("activations") {
            Some(Attribute::Texts(names)) => names.chunks(usual.len()).all(|names| names == usual),
            other => other.is_none(),
        }
    }

    /// Every value that this node reads, including those that its bodies take from outside.
    pub fn reads(&self) -> Vec<&str> {
        let mut names = self.captures();
        names.extend(self.inputs.iter().map(String::as_str).filter(|name| !name.is_empty()));
        names
    }

    /// The values that this node's bodies read. Names are unique across scopes, so listing a
    /// body's own values too does no harm.
    pub fn captures(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for attribute in self.attributes.values() {
            if let Attribute::Graph(body) = attribute {
                names.extend(body.nodes.iter().flat_map(Self::reads));
                names.extend(body.outputs.iter().map(|port| port.name.as_str()));
            }
        }
        names
    }
}

/// ``Conv node `stem` ``, for messages.
impl Display for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.name.is_empty() {
            self.outputs.first().unwrap_or(&self.name)
        } else {
            &self.name
        };
        let dot = if self.domain.is_empty() { "" } else { "." };
        write!(formatter, "{}{dot}{} node `{name}`", self.domain, self.op)
    }
}

impl From<i64> for Attribute {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<Vec<i64>> for Attribute {
    fn from(values: Vec<i64>) -> Self {
        Self::Ints(values)
    }
}

impl From<f32> for Attribute {
    fn from(value: f32) -> Self {
        Self::Float(value)
    }
}

impl From<&str> for Attribute {
    fn from(value: &str) -> Self {
        Self::Text(value.into())
    }
}
