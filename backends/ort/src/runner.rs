//! Calls into one ONNX Runtime session from any number of workers.
//!
//! The C API allows concurrent calls of `Run`, so the weights are loaded and packed once. The `ort`
//! crate's own `run` wants exclusive access, hence the direct call.

use std::ffi::CString;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::Arc;

use chorus_core::Result;
use chorus_core::signature::{Call, Runner, refused};
use chorus_core::tensor::{ElementType, Tensor, TensorRef};
use chorus_runtime::ONNX_RUNTIME;
use ort::AsPointer;
use ort::memory::MemoryInfo;
use ort::value::{DynTensorValueType, DynValue, TensorElementType};

use crate::refusal;

pub struct OrtRunner {
    engine: Arc<ort::session::Session>,
    inputs: Vec<CString>,
    outputs: Vec<CString>,
}

impl OrtRunner {
    pub fn new(engine: Arc<ort::session::Session>, call: &Call) -> Result<Self> {
        let name =
            |name: &str| CString::new(name).map_err(|cause| refused(ONNX_RUNTIME.engine, cause));
        let inputs = call.inputs.iter().map(|input| name(&input.name)).collect::<Result<_>>()?;
        let outputs =
            call.outputs.iter().map(|output| name(&output.name)).collect::<Result<_>>()?;
        Ok(Self { engine, inputs, outputs })
    }

    fn infer(&self, inputs: &[TensorRef<'_>], outputs: &mut [Tensor]) -> ort::Result<()> {
        let memory = MemoryInfo::default();
        let values = inputs.iter().map(|input| Borrowed::new(*input, &memory));
        let values = values.collect::<ort::Result<Vec<_>>>()?;
        let given: Vec<_> = values.iter().map(|value| value.0.cast_const()).collect();
        let names = |names: &[CString]| Vec::from_iter(names.iter().map(|name| name.as_ptr()));
        let mut answers = vec![ptr::null_mut(); self.outputs.len()];
        // SAFETY: each array has the length given, and outlives the call. On success the engine has
        // put new values in `answers`, which the results then own.
        let answers: Vec<Option<DynValue>> = unsafe {
            let status = (ort::api().Run)(
                self.engine.ptr().cast_mut(),
                ptr::null(),
                names(&self.inputs).as_ptr(),
                given.as_ptr(),
                given.len(),
                names(&self.outputs).as_ptr(),
                answers.len(),
                answers.as_mut_ptr(),
            );
            ort::Error::result_from_status(status)?;
            let own = |answer| DynValue::from_ptr(answer, Some(self.engine.allocator()));
            answers.into_iter().map(|answer| NonNull::new(answer).map(own)).collect()
        };
        answers.into_iter().zip(outputs).try_for_each(|(answer, output)| {
            copy(answer.ok_or_else(|| ort::Error::new("an output is empty"))?, output)
        })
    }
}

impl Runner for OrtRunner {
    fn run(&mut self, inputs: &[TensorRef<'_>], outputs: &mut [Tensor]) -> Result<()> {
        self.infer(inputs, outputs).map_err(refusal)
    }

    fn takes_any_length(&self) -> bool {
        true
    }
}

/// An engine's value that reads an input's bytes in place.
struct Borrowed<'a>(*mut ort::sys::OrtValue, PhantomData<&'a [u8]>);

impl<'a> Borrowed<'a> {
    fn new(input: TensorRef<'a>, memory: &MemoryInfo) -> ort::Result<Self> {
        let shape: Vec<i64> = input.shape.iter().map(|&length| length as i64).collect();
        let mut value = ptr::null_mut();
        // SAFETY: arrays with their lengths, and a place for a new value. `Run` never writes to an input.
        unsafe {
            let status = (ort::api().CreateTensorWithDataAsOrtValue)(
                memory.ptr(),
                input.bytes.as_ptr().cast_mut().cast(),
                input.bytes.len(),
                shape.as_ptr(),
                shape.len(),
                engine_type(input.element).into(),
                &mut value,
            );
            ort::Error::result_from_status(status)?;
        }
        Ok(Self(value, PhantomData))
    }
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        // SAFETY: the value is live, and nothing else releases it.
        unsafe { (ort::api().ReleaseValue)(self.0) }
    }
}

fn copy(answer: DynValue, output: &mut Tensor) -> ort::Result<()> {
    let answer = answer.downcast::<DynTensorValueType>()?;
    let element = answer.dtype().tensor_type().and_then(element_type);
    let element = element.ok_or_else(|| ort::Error::new("an output holds no numbers"))?;
    let bytes = output.reuse_as(element, answer.shape().iter().map(|&length| length as usize));
    if !bytes.is_empty() {
        // SAFETY: `Run` returns its outputs in the host's memory, and this one has that size.
        bytes.copy_from_slice(unsafe {
            slice::from_raw_parts(answer.data_ptr().cast(), bytes.len())
        });
    }
    Ok(())
}

fn engine_type(element: ElementType) -> TensorElementType {
    match element {
        ElementType::F32 => TensorElementType::Float32,
        ElementType::F16 => TensorElementType::Float16,
        ElementType::Bf16 => TensorElementType::Bfloat16,
        ElementType::F64 => TensorElementType::Float64,
        ElementType::I8 => TensorElementType::Int8,
        ElementType::U8 => TensorElementType::Uint8,
        ElementType::I16 => TensorElementType::Int16,
        ElementType::I32 => TensorElementType::Int32,
        ElementType::I64 => TensorElementType::Int64,
        ElementType::Bool => TensorElementType::Bool,
    }
}

pub fn element_type(held: TensorElementType) -> Option<ElementType> {
    ElementType::ALL.into_iter().find(|&element| engine_type(element) == held)
}
