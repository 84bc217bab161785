//! One compiled copy of a network with its buffers.
//!
//! Every handle passed to C here is live, because its owner is a local or a field of the same value.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;
use std::sync::Arc;

use chorus_core::Result;
use chorus_core::backend::Session;
use chorus_core::signature::{Call, refused};
use chorus_runtime::LITERT;
use chorus_tflite::Encoding;

use crate::api::{Api, CPU, Handle, Layout, Owned, RankedTensorType, Status, check, out_param};
use crate::banner;
use crate::buffer::Buffer;

/// All that it takes to make an [`Interpreter`].
#[derive(Clone)]
pub struct Config {
    pub api: &'static Api,
    /// A file with one output.
    pub bytes: Arc<Vec<u8>>,
    pub call: Call,
    pub input: Encoding,
    pub output: Encoding,
    pub threads: usize,
}

/// Fields are dropped in order, and the compiled model refers to all that follow it.
pub struct Interpreter {
    compiled: Owned,
    /// The input's, then the output's.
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
        let api = self.config.api;
        let compiled = self.compiled.0;
        let action = "making buffers";
        let shape: Vec<c_int> =
            self.config.call.shape.iter().map(|&length| length as c_int).collect();
        // SAFETY: live handles, and an array with its length.
        let (signature, input_layout) = unsafe {
            self.explain((api.resize_input)(compiled, 0, 0, shape.as_ptr(), shape.len()))?;
            let signature =
                out_param(action, |signature| (api.signature)(self.model.0, 0, signature))?;
            (signature, out_param(action, |layout| (api.input_layout)(compiled, 0, 0, layout))?)
        };
        let ports =
            [(api.input_tensor, input_layout), (api.output_tensor, self.output_layout(true)?)];
        for (tensor_at, layout) in ports {
            // SAFETY: live handles; the model owns the tensor.
            let mut kind: RankedTensorType = unsafe {
                let tensor = out_param(action, |tensor| tensor_at(signature, 0, tensor))?;
                out_param(action, |kind| (api.tensor_type)(tensor, kind))?
            };
            kind.layout = layout;
            self.buffers.push(Buffer::new(api, &kind, self.config.call.batch)?);
        }
        Ok(())
    }

    fn output_layout(&self, reallocate: bool) -> Result<Layout> {
        let mut layout = Layout::default();
        // SAFETY: a live handle, and a place for the one output's layout.
        self.explain(unsafe {
            (self.config.api.output_layouts)(self.compiled.0, 0, 1, &mut layout, reallocate)
        })?;
        Ok(layout)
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

impl Session for Interpreter {
    fn run(&mut self, inputs: &[f32], output: &mut Vec<f32>) -> Result<()> {
        let Config { api, input: to_engine, output: from_engine, .. } = self.config;
        to_engine.write(inputs, self.buffers[0].bytes(inputs.len() * to_engine.size()));
        let handles: Vec<Handle> = self.buffers.iter().map(Buffer::handle).collect();
        let (input, outputs) = handles.split_at(1);
        // SAFETY: live handles, in arrays with their lengths.
        self.explain(unsafe {
            (api.run)(self.compiled.0, 0, 1, input.as_ptr(), outputs.len(), outputs.as_ptr())
        })?;
        let layout = self.output_layout(false)?;
        self.config.call.check_output(layout.shape())?;
        let size = layout.shape().product::<usize>() * from_engine.size();
        from_engine.read(self.buffers[1].bytes(size), output);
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
