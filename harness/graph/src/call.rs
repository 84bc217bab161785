//! A graph as an adapter needs it: its signature, and the network for one way of calling it.

use chorus_core::Result;
use chorus_core::signature::{self, Call, Signature, Source};
use chorus_core::tensor::ElementType;

use crate::simplify::{Names, fixed};
use crate::{Attribute, Dim, Element, Graph, Port, Tensor, ValueType};

impl Graph {
    pub fn signature(&self) -> Signature {
        Port::signature(&self.inputs, &self.outputs)
    }

    /// The [simplified](Graph::simplify) network with only the call's outputs, in the call's order,
    /// and without the inputs that are constant.
    pub fn for_call(&self, call: &Call) -> Result<Self> {
        self.with_inputs_of(call).simplify_fixed(&call.features().shape, Names::Fewest)
    }

    /// As [`Graph::for_call`], but a node that changes nothing stays as an `Identity`, so that every
    /// computed value has the name that it has in this graph.
    pub fn for_call_keeping_names(&self, call: &Call) -> Result<Self> {
        self.with_inputs_of(call).simplify_fixed(&call.features().shape, Names::All)
    }

    fn with_inputs_of(&self, call: &Call) -> Self {
        let outputs = call.outputs.iter().map(|output| self.outputs[output.index].clone());
        let mut graph = Self { inputs: Vec::new(), outputs: outputs.collect(), ..self.clone() };
        graph.types.clear();
        for (port, input) in self.inputs.iter().zip(&call.inputs) {
            let (name, element, shape) = (port.name.clone(), port.element, input.shape.clone());
            if let Source::Constant(constant) = &input.source {
                let values = constant.view().to_f64().into_iter();
                let tensor = Tensor::from_reals(element, shape, values);
                graph.constants.extend(tensor.map(|tensor| (name, tensor)));
            } else {
                graph.inputs.push(Port { shape: Some(fixed(&shape)), ..port.clone() });
                graph.types.insert(name, ValueType { element, shape });
            }
        }
        graph
    }

    /// The network with f32 wherever it has 16-bit floats, which few processors can compute in.
    pub fn in_f32(mut self) -> Self {
        self.widen();
        self
    }

    fn widen(&mut self) {
        let is_short = |element| matches!(element, Element::Float16 | Element::Bfloat16);
        let widen = |tensor: &mut Tensor| {
            if is_short(tensor.element())
                && let Some(values) = tensor.to_f32()
            {
                *tensor = Tensor::f32(tensor.shape.clone(), values.into_owned());
            }
        };
        self.constants.values_mut().for_each(widen);
        let ports = self.inputs.iter_mut().chain(&mut self.outputs);
        ports.filter(|port| is_short(port.element)).for_each(|port| port.element = Element::Float);
        for (name, attribute) in self.nodes.iter_mut().flat_map(|node| &mut node.attributes) {
            match attribute {
                Attribute::Tensor(tensor) => widen(tensor),
                Attribute::Graph(body) => body.widen(),
                Attribute::Int(kind)
                    if matches!(name.as_str(), "to" | "dtype" | "output_datatype")
                        && Element::try_from(*kind as i32).is_ok_and(is_short) =>
                {
                    *kind = Element::Float as i64
                }
                _ => {}
            }
        }
    }
}

impl Port {
    /// The signature of a network with these inputs and outputs.
    pub fn signature(inputs: &[Self], outputs: &[Self]) -> Signature {
        let declared = |ports: &[Self]| ports.iter().map(Self::declared).collect();
        Signature { inputs: declared(inputs), outputs: declared(outputs) }
    }

    fn declared(&self) -> signature::Port {
        let element = match self.element {
            // A file need not give an output's type, and engines tell it with each answer.
            Element::Float | Element::Undefined => Ok(ElementType::F32),
            Element::Float16 => Ok(ElementType::F16),
            Element::Bfloat16 => Ok(ElementType::Bf16),
            Element::Double => Ok(ElementType::F64),
            Element::Int8 => Ok(ElementType::I8),
            Element::Uint8 => Ok(ElementType::U8),
            Element::Int16 => Ok(ElementType::I16),
            Element::Int32 => Ok(ElementType::I32),
            Element::Int64 => Ok(ElementType::I64),
            Element::Bool => Ok(ElementType::Bool),
            Element::String => Err("text".to_owned()),
            other => Err(format!("{other:?} values").to_lowercase()),
        };
        signature::Port {
            name: self.name.clone(),
            shape: self.shape.as_ref().map(|dims| dims.iter().map(Dim::fixed).collect()),
            encoding: element.map(Into::into),
        }
    }
}
