//! The LiteRT backend, for TFLite files.

mod api;
mod banner;
mod buffer;
mod interpreter;

use chorus_core::backend::{Backend, Format, LoadOptions, Model, Network};
use chorus_core::{Error, Result};
use chorus_runtime::LITERT;
use chorus_tflite::{Graph, Tflite};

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

    fn feeds_further_inputs(&self) -> bool {
        true
    }

    fn load(&self, network: &Network, options: &LoadOptions) -> Result<Box<dyn Model>> {
        options.require_f32(LITERT.engine)?;
        options.require_cpu(LITERT.engine)?;
        let api = Api::get()?;
        let file = Tflite::read(network)?;
        let threads = options.threads.max(1);
        let model = file.graph().check_stateless().and_then(|()| {
            file.graph().signature().prepare(options, move |call| {
                let outputs: Vec<usize> = call.outputs.iter().map(|output| output.index).collect();
                let graph = file.graph();
                outputs.iter().try_for_each(|&output| check_size_is_settled(&graph, output))?;
                // Other outputs would need buffers too, and nothing bounds their sizes.
                let bytes = file.clone().with_outputs(&outputs);
                let config = Config { api, bytes, call: call.clone(), threads };
                Ok(Box::new(move || Ok(Box::new(Interpreter::new(config.clone())?))))
            })
        });
        model.map_err(|error| error.in_file(&network.path))
    }
}

/// LiteRT writes an output into our buffer before it checks that the buffer is large enough.
fn check_size_is_settled(graph: &Graph, output: usize) -> Result<()> {
    let Some(operator) = graph.sized_by_data(output) else { return Ok(()) };
    let name = graph.tensors[graph.outputs[output]].name;
    Err(Error::input(format!(
        "the size of the output `{name}` depends on the audio, through the operator {operator}"
    ))
    .help("set `output` in the card to the class scores, or export the network with a fixed batch size and a fixed shape for them"))
}

#[cfg(test)]
mod tests {
    use chorus_conformance::fixture;

    use super::*;

    chorus_conformance::suite!(crate::LiteRt, tflite);

    /// Its output `growing` has 30 million values or more, and `pooled` is the largest of those.
    fn load_growing(output: &str) -> Result<Box<dyn Model>> {
        LiteRt.install().unwrap();
        let network =
            Network { format: Format::Tflite, path: fixture("growing.tflite"), built: None };
        let options = LoadOptions { output: Some(output.into()), ..LoadOptions::new(vec![4]) };
        LiteRt.load(&network, &options)
    }

    #[test]
    fn an_output_whose_size_follows_the_data_is_refused() {
        let error = load_growing("growing").err().unwrap();
        assert!(
            ["growing.tflite", "`growing`", "FILL"]
                .iter()
                .all(|word| error.to_string().contains(word)),
            "{error}"
        );
    }

    #[test]
    fn the_other_outputs_of_such_a_network_run() {
        for (name, expected) in [("negated", &[-1.0, -2.0, -3.0, -4.0][..]), ("pooled", &[5.0])] {
            let (mut session, mut output) =
                (load_growing(name).unwrap().session().unwrap(), Vec::new());
            session.run(&[1.0, 2.0, 3.0, 4.0], &mut output).unwrap();
            assert_eq!(output, expected);
        }
    }
}
