//! One compiled copy of a network with its buffers.
//!
//! Every handle passed to C here is live, because its owner is a local or a field of the same value.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;
use std::sync::Arc;

use chorus_core::Result;
use chorus_core::signature::{Call, Runner, refused};
use chorus_core::tensor::{Tensor, TensorRef};
use chorus_runtime::LITERT;

use crate::api::{Api, CPU, Handle, Layout, Owned, RankedTensorType, Status, check, out_param};
use crate::banner;
use crate::buffer::Buffer;

/// All that it takes to make an [`Interpreter`].
#[derive(Clone)]
pub struct Config {
    pub api: &'static Api,
    /// A file with only the call's outputs.
    pub bytes: Arc<Vec<u8>>,
    pub call: Call,
    pub threads: usize,
}

/// Fields are dropped in order, and the compiled model refers to all that follow it.
pub struct Interpreter {
    compiled: Owned,
    /// The inputs', then the outputs'.
    buffers: Vec<Buffer>,
    _options: Owned,
    model: Owned,
    config: Config,
}

impl Interpreter {
    pub fn new(config: Config) -> Result<Self> {
        let api = config.api;
        let bytes = &config.bytes;
        // SAFETY: the bytes outlive the model, which reads them in place.
        let model = Owned::new(api.destroy_model, "reading the file", |model| unsafe {
            (api.create_model)(api.environment, bytes.as_ptr(), bytes.len(), model)
        })?;
        let options = options(api, config.threads)?;
        let compiled = banner::muted(|| {
            // SAFETY: live handles, and a place for a new one.
            Owned::new(api.destroy_compiled, "compiling", |compiled| unsafe {
                (api.compile)(api.environment, model.0, options.0, compiled)
            })
        })?;
        let mut interpreter =
            Self { buffers: Vec::new(), compiled, _options: options, model, config };
        interpreter.allocate()?;
        Ok(interpreter)
    }

    fn allocate(&mut self) -> Result<()> {
        let Config { api, call, .. } = &self.config;
        let compiled = self.compiled.0;
        let action = "making buffers";
        let mut ports = Vec::new();
        for (index, input) in call.inputs.iter().enumerate() {
            let shape: Vec<c_int> = input.shape.iter().map(|&length| length as c_int).collect();
            // SAFETY: live handles, and an array with its length.
            let layout = unsafe {
                if !shape.is_empty() {
                    let (axes, rank) = (shape.as_ptr(), shape.len());
                    self.explain((api.resize_input)(compiled, 0, index, axes, rank))?;
                }
                out_param(action, |layout| (api.input_layout)(compiled, 0, index, layout))?
            };
            ports.push((api.input_tensor, index, layout));
        }
        let outputs = self.output_layouts(true)?.into_iter().enumerate();
        ports.extend(outputs.map(|(index, layout)| (api.output_tensor, index, layout)));
        for (tensor_at, index, layout) in ports {
            // SAFETY: live handles; the model owns the signature and the tensor.
            let mut kind: RankedTensorType = unsafe {
                let signature = out_param(action, |found| (api.signature)(self.model.0, 0, found))?;
                let tensor = out_param(action, |tensor| tensor_at(signature, index, tensor))?;
                out_param(action, |kind| (api.tensor_type)(tensor, kind))?
            };
            kind.layout = layout;
            self.buffers.push(Buffer::new(api, &kind, call.batch)?);
        }
        Ok(())
    }

    fn output_layouts(&self, reallocate: bool) -> Result<Vec<Layout>> {
        let mut layouts = vec![Layout::default(); self.config.call.outputs.len()];
        let (count, places) = (layouts.len(), layouts.as_mut_ptr());
        // SAFETY: a live handle, and a place for each output's layout.
        self.explain(unsafe {
            (self.config.api.output_layouts)(self.compiled.0, 0, count, places, reallocate)
        })?;
        Ok(layouts)
    }

    /// Turns a failed status into an error with the engine's own message.
    fn explain(&self, status: Status) -> Result<()> {
        let mut text = ptr::null_mut();
        // SAFETY: on success the text is a C string from `malloc`, which the caller frees.
        unsafe {
            if status != 0
                && (self.config.api.errors)(self.compiled.0, &mut text) == 0
                && !text.is_null()
            {
                let message =
                    CStr::from_ptr(text).to_string_lossy().lines().next().map(str::to_owned);
                libc::free(text.cast());
                message.map_or(Ok(()), |message| Err(refused(LITERT.engine, message)))?;
            }
        }
        check(status, "running")
    }
}

impl Runner for Interpreter {
    fn run(&mut self, inputs: &[TensorRef<'_>], outputs: &mut [Tensor]) -> Result<()> {
        for (input, buffer) in inputs.iter().zip(&mut self.buffers) {
            buffer.bytes(input.bytes.len()).copy_from_slice(input.bytes);
        }
        let handles: Vec<Handle> = self.buffers.iter().map(Buffer::handle).collect();
        let (given, taken) = handles.split_at(inputs.len());
        // SAFETY: live handles, in arrays with their lengths.
        self.explain(unsafe {
            let run = self.config.api.run;
            run(self.compiled.0, 0, given.len(), given.as_ptr(), taken.len(), taken.as_ptr())
        })?;
        for (place, layout) in self.output_layouts(false)?.into_iter().enumerate() {
            let element = self.config.call.outputs[place].encoding.element;
            let bytes = outputs[place].reuse_as(element, layout.shape());
            bytes.copy_from_slice(self.buffers[inputs.len() + place].bytes(bytes.len()));
        }
        Ok(())
    }
}

fn options(api: &Api, threads: usize) -> Result<Owned> {
    unsafe extern "C" fn free(text: *mut c_char) {
        // SAFETY: LiteRT hands back, once, the pointer from `into_raw` below.
        drop(unsafe { CString::from_raw(text) });
    }
    // Mode 2 keeps errors for `explain` instead of printing them.
    let tables = [
        (c"cpu_options", format!("num_threads = {threads}\n")),
        (c"runtime_options_string", "error_reporter_mode = 2\n".to_owned()),
    ];
    let action = "setting options";
    // SAFETY: live handles. The options take over each table, and each table its text.
    unsafe {
        let options =
            Owned::new(api.destroy_options, action, |options| (api.create_options)(options))?;
        check((api.set_accelerators)(options.0, CPU), action)?;
        for (name, text) in tables {
            let text = CString::new(text).expect("the text has no NUL").into_raw();
            let table = out_param(action, |table| {
                (api.create_opaque_options)(name.as_ptr(), text, free, table)
            })?;
            check((api.add_opaque_options)(options.0, table), action)?;
        }
        Ok(options)
    }
}
