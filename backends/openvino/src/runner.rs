//! Calls into one compiled copy of a network.

use chorus_core::Result;
use chorus_core::signature::{FedInput, Runner, refused};
use chorus_core::tensor::{ElementType, Tensor, TensorRef};
use chorus_runtime::OPENVINO;
use openvino::{InferRequest, InferenceError, Shape};

use crate::compiler::{Compiler, refusal};

pub struct OpenVinoRunner {
    inputs: Vec<Input>,
    request: InferRequest,
    /// The network's number for each of the call's outputs.
    read: Vec<usize>,
    takes_any_length: bool,
}

/// One of the network's inputs.
struct Input {
    /// Among the call's.
    place: usize,
    /// The tensor that the request reads, with its shape.
    bound: Option<(openvino::Tensor, Vec<usize>)>,
}

impl OpenVinoRunner {
    pub fn new(
        compiler: &mut Compiler,
        fed: &[(usize, FedInput)],
        read: Vec<usize>,
    ) -> std::result::Result<Self, InferenceError> {
        let request = compiler.request(&Vec::from_iter(fed.iter().map(|(_, input)| input)))?;
        let mut inputs = Vec::new();
        for (index, (place, input)) in fed.iter().enumerate() {
            // The C interface cannot make a scalar, so the request's own is used.
            let scalar =
                input.shape.is_empty().then(|| request.get_tensor(&compiler.input_name(index)?));
            let bound = scalar.transpose()?.map(|tensor| (tensor, Vec::new()));
            inputs.push(Input { place: *place, bound });
        }
        let takes_any_length = fed.iter().any(|(_, input)| input.varying_axis.is_some());
        Ok(Self { inputs, request, read, takes_any_length })
    }

    fn infer(&mut self, given: &[TensorRef<'_>]) -> std::result::Result<(), InferenceError> {
        for (index, Input { place, bound }) in self.inputs.iter_mut().enumerate() {
            let TensorRef { element, shape, bytes } = given[*place];
            let (tensor, _) = match bound {
                Some(bound) if bound.1 == shape => bound,
                _ => {
                    let tensor = new_tensor(element, shape)?;
                    self.request.set_input_tensor_by_index(index, &tensor)?;
                    bound.insert((tensor, shape.to_vec()))
                }
            };
            tensor.get_raw_data_mut()?.copy_from_slice(bytes);
        }
        self.request.infer()
    }
}

impl Runner for OpenVinoRunner {
    fn run(&mut self, inputs: &[TensorRef<'_>], outputs: &mut [Tensor]) -> Result<()> {
        self.infer(inputs).map_err(refusal)?;
        for (&index, output) in self.read.iter().zip(outputs) {
            let answer = self.request.get_output_tensor_by_index(index).map_err(refusal)?;
            let held = answer.get_element_type().map_err(refusal)?;
            let element =
                ElementType::ALL.into_iter().find(|&element| engine_type(element) == held);
            let element = element
                .ok_or_else(|| refused(OPENVINO.engine, format!("an output holds {held}")))?;
            let shape = answer.get_shape().map_err(refusal)?;
            let shape = shape.get_dimensions().iter().map(|&length| length as usize);
            let bytes = output.reuse_as(element, shape);
            if !bytes.is_empty() {
                bytes.copy_from_slice(answer.get_raw_data().map_err(refusal)?);
            }
        }
        Ok(())
    }

    fn takes_any_length(&self) -> bool {
        self.takes_any_length
    }
}

fn new_tensor(
    element: ElementType,
    shape: &[usize],
) -> std::result::Result<openvino::Tensor, InferenceError> {
    let lengths: Vec<i64> = shape.iter().map(|&length| length as i64).collect();
    openvino::Tensor::new(engine_type(element), &Shape::new(&lengths)?)
}

fn engine_type(element: ElementType) -> openvino::ElementType {
    match element {
        ElementType::F32 => openvino::ElementType::F32,
        ElementType::F16 => openvino::ElementType::F16,
        ElementType::Bf16 => openvino::ElementType::Bf16,
        ElementType::F64 => openvino::ElementType::F64,
        ElementType::I8 => openvino::ElementType::I8,
        ElementType::U8 => openvino::ElementType::U8,
        ElementType::I16 => openvino::ElementType::I16,
        ElementType::I32 => openvino::ElementType::I32,
        ElementType::I64 => openvino::ElementType::I64,
        ElementType::Bool => openvino::ElementType::Boolean,
    }
}
