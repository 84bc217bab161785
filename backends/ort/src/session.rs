//! Calls into one ONNX Runtime session from any number of workers.
//!
//! The C API allows concurrent calls of `Run`, so the weights are loaded and packed once. The `ort`
//! crate's own `run` wants exclusive access, hence the direct call.

use std::ffi::CString;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use chorus_core::Result;
use chorus_core::backend::Session;
use chorus_core::signature::{Call, refused};
use chorus_runtime::ONNX_RUNTIME;
use ort::AsPointer;
use ort::value::{DynValue, TensorRef};

use crate::refusal;

pub struct OrtSession {
    engine: Arc<ort::session::Session>,
    call: Call,
    input: CString,
    output: CString,
}

impl OrtSession {
    pub fn new(engine: Arc<ort::session::Session>, call: Call) -> Result<Self> {
        let name =
            |name: &str| CString::new(name).map_err(|cause| refused(ONNX_RUNTIME.engine, cause));
        let input = name(engine.inputs()[0].name())?;
        let output = name(engine.outputs()[call.output].name())?;
        Ok(Self { engine, call, input, output })
    }

    fn infer(&self, inputs: &[f32]) -> ort::Result<DynValue> {
        let input = TensorRef::from_array_view((&self.call.shape[..], inputs))?;
        let mut output = ptr::null_mut();
        // SAFETY: each array holds one element that outlives the call. On success the engine has
        // put a new value in `output`, which the result then owns.
        unsafe {
            let status = (ort::api().Run)(
                self.engine.ptr().cast_mut(),
                ptr::null(),
                &self.input.as_ptr(),
                &input.ptr(),
                1,
                &self.output.as_ptr(),
                1,
                &mut output,
            );
            ort::Error::result_from_status(status)?;
            let output =
                NonNull::new(output).ok_or_else(|| ort::Error::new("the output is empty"))?;
            Ok(DynValue::from_ptr(output, Some(self.engine.allocator())))
        }
    }
}

impl Session for OrtSession {
    fn run(&mut self, inputs: &[f32], output: &mut Vec<f32>) -> Result<()> {
        let answer = self.infer(inputs).map_err(refusal)?;
        let (shape, values) = answer.try_extract_tensor::<f32>().map_err(refusal)?;
        self.call.check_output(shape.iter().map(|&length| length as usize))?;
        values.clone_into(output);
        Ok(())
    }
}
