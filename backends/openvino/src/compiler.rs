//! Reading a network into OpenVINO, and compiling it for the CPU.

use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;

use chorus_core::backend::{LoadOptions, Network, Precision};
use chorus_core::signature::{FedInput, refused};
use chorus_core::{Error, Result};
use chorus_runtime::OPENVINO;
use openvino::{
    Core, DeviceType, Dimension, InferRequest, InferenceError, PartialShape, PropertyKey,
    RwPropertyKey,
};

/// A core of its own for each network, because a core's properties apply to all that it compiles.
pub struct Engine(Core);

pub struct Compiler {
    model: openvino::Model,
    core: Core,
}

impl Engine {
    /// With `int8_in_floats`, a quantised network's products are worked out in floats.
    pub fn new(options: &LoadOptions, int8_in_floats: bool) -> Result<Self> {
        static LOADED: OnceLock<Result<()>> = OnceLock::new();
        let library = OPENVINO.find()?;
        let load = || {
            openvino_sys::library::load_from(&library.path)
                .map_err(|cause| OPENVINO.unloadable(&library, cause))
        };
        LOADED.get_or_init(load).clone()?;
        let mut core = Core::new().map_err(|cause| OPENVINO.unloadable(&library, cause))?;
        if options.precision == Precision::Bf16 {
            let key = PropertyKey::DeviceCapabilities;
            check_bf16(&core.get_property(&DeviceType::CPU, &key).map_err(refusal)?)?;
        }
        let precision = options.precision.to_string();
        let threads = options.threads.max(1).to_string();
        let properties = [
            // Left alone, it computes in bf16 where it can, and quantises some activations to int8.
            (RwPropertyKey::HintInferencePrecision, precision.as_str()),
            (RwPropertyKey::Other("DYNAMIC_QUANTIZATION_GROUP_SIZE".into()), "0"),
            (RwPropertyKey::NumStreams, "1"),
            (RwPropertyKey::InferenceNumThreads, &threads),
            // Otherwise it cuts the thread count down to the physical cores.
            (RwPropertyKey::HintEnableHyperThreading, "YES"),
            // Pinning would put every worker's session on the same core.
            (RwPropertyKey::HintEnableCpuPinning, "NO"),
        ];
        core.set_properties(&DeviceType::CPU, properties).map_err(refusal)?;
        if int8_in_floats {
            let in_floats = [(RwPropertyKey::Other("LP_TRANSFORMS_MODE".into()), "NO")];
            core.set_properties(&DeviceType::CPU, in_floats).map_err(refusal)?;
        }
        Ok(Self(core))
    }

    pub fn read_onnx(mut self, network: &Network) -> Result<Compiler> {
        let Some(bytes) = &network.built else { return self.read_file(&network.path) };
        Ok(Compiler {
            model: self.0.read_model_from_buffer(bytes, None).map_err(refusal)?,
            core: self.0,
        })
    }

    /// OpenVINO reads TFLite only from a file, and only by that extension.
    pub fn read_tflite(self, bytes: &[u8]) -> Result<Compiler> {
        let unwritable = |cause| Error::writing(&std::env::temp_dir(), cause);
        let mut file = tempfile::Builder::new().suffix(".tflite").tempfile().map_err(unwritable)?;
        file.write_all(bytes).map_err(unwritable)?;
        self.read_file(file.path())
    }

    fn read_file(mut self, path: &Path) -> Result<Compiler> {
        let path = path.to_str().ok_or_else(|| {
            Error::input("OpenVINO needs a path in UTF-8").help("rename the file")
        })?;
        Ok(Compiler {
            model: self.0.read_model_from_file(path, "").map_err(refusal)?,
            core: self.0,
        })
    }
}

impl Compiler {
    pub fn input_name(&self, index: usize) -> std::result::Result<String, InferenceError> {
        self.model.get_input_by_index(index)?.get_name()
    }

    /// Requests on one compiled model run one at a time, so each request gets a model of its own.
    pub fn request(
        &mut self,
        inputs: &[&FedInput],
    ) -> std::result::Result<InferRequest, InferenceError> {
        let shape = |input: &&FedInput| {
            let dimension = |(axis, &length): (usize, &usize)| match input.varying_axis {
                Some(varying) if varying == axis => Dimension::new(-1, -1),
                _ => Dimension::new(length as i64, length as i64),
            };
            let dimensions: Vec<_> = input.shape.iter().enumerate().map(dimension).collect();
            PartialShape::new(dimensions.len() as i64, &dimensions)
        };
        // The C interface has no partial shape for a scalar, which needs no new one.
        let shaped = inputs.iter().enumerate().filter(|(_, input)| !input.shape.is_empty());
        let shapes = shaped.map(|(index, input)| Ok((index, shape(input)?)));
        let shapes = shapes.collect::<std::result::Result<Vec<_>, InferenceError>>()?;
        let shapes: Vec<_> = shapes.iter().map(|(index, shape)| (*index, shape)).collect();
        self.model.reshape_by_port_indexes(&shapes)?;
        self.core.compile_model(&self.model, DeviceType::CPU)?.create_infer_request()
    }
}

fn check_bf16(capabilities: &str) -> Result<()> {
    if capabilities.split_whitespace().any(|capability| capability == "BF16") {
        return Ok(());
    }
    Err(Error::input("this processor has no bf16 instructions").help("use precision = \"f32\""))
}

/// OpenVINO's message, without the lines that only trace its own source files.
pub fn refusal(cause: InferenceError) -> Error {
    let text = cause.message.unwrap_or_else(|| cause.kind.to_string());
    let is_trace = |line: &&str| line.contains("src/") && line.ends_with(':');
    let lines: Vec<&str> =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !is_trace(line)).collect();
    refused(OPENVINO.engine, lines.join("\n  "))
}

#[cfg(test)]
mod tests {
    use super::check_bf16;

    #[test]
    fn bf16_needs_the_processors_support() {
        assert!(check_bf16("BF16 WINOGRAD FP32 INT8 BIN EXPORT_IMPORT").is_ok());
        assert!(
            check_bf16("FP32 FP16 INT8 BIN EXPORT_IMPORT").unwrap_err().message().contains("bf16")
        );
    }
}
