//! The LiteRT backend, for TFLite files.

mod api;
mod banner;
mod buffer;
mod interpreter;

use chorus_core::Result;
use chorus_core::backend::{Backend, Format, LoadOptions, Model, Network};
use chorus_runtime::LITERT;
use chorus_tflite::Tflite;

use crate::api::Api;
use crate::interpreter::{Config, Interpreter};

pub struct LiteRt;

impl Backend for LiteRt {
    fn name(&self) -> &'static str {
        LITERT.backend
    }

    fn description(&self) -> &'static str {
        "LiteRT (formerly TensorFlow Lite) with its XNNPACK kernels: the native library from its Python package."
    }

    fn reads(&self, format: Format) -> bool {
        format == Format::Tflite
    }

    fn version(&self) -> Result<String> {
        Ok(LITERT.find()?.version)
    }

    fn install(&self) -> Result<()> {
        LITERT.install().map(drop)
    }

    fn load(&self, network: &Network, options: &LoadOptions) -> Result<Box<dyn Model>> {
        options.require_f32(LITERT.engine)?;
        options.require_cpu(LITERT.engine)?;
        let api = Api::get()?;
        let file = Tflite::read(network)?;
        let graph = file.graph();
        let bytes = file.clone().without_signatures();
        let output_count = graph.outputs.len();
        let threads = options.threads.max(1);
        let model = graph.check_stateless().and_then(|()| {
            graph.signature().prepare(options, |call| {
                let (input, output) = graph.encodings(call.output)?;
                let config = Config {
                    api,
                    bytes: bytes.clone(),
                    call: call.clone(),
                    input,
                    output,
                    output_count,
                    threads,
                };
                Ok(Box::new(move || Ok(Box::new(Interpreter::new(config.clone())?))))
            })
        });
        model.map_err(|error| error.in_file(&network.path))
    }
}

#[cfg(test)]
mod tests {
    chorus_conformance::suite!(crate::LiteRt, tflite);
}
