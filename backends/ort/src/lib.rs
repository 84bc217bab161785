//! The ONNX Runtime backend.

mod mistakes;
mod runner;

use std::env;
use std::sync::{Arc, OnceLock};

use chorus_core::backend::{Backend, Device, Format, LoadOptions, Model, Network};
use chorus_core::signature::{Port, Signature, refused};
use chorus_core::{Error, Result};
use chorus_graph::{Int8Weights, Processor};
use chorus_runtime::{ONNX_RUNTIME, SLOWER_INT8, with_warning};
use ort::environment::Environment;
use ort::ep::CUDA;
use ort::logging::LogLevel;
use ort::session::builder::SessionBuilder;
use ort::value::Outlet;

use crate::runner::{OrtRunner, element_type};

pub struct Ort;

impl Backend for Ort {
    fn name(&self) -> &'static str {
        ONNX_RUNTIME.backend
    }

    fn description(&self) -> &'static str {
        "ONNX Runtime with all its graph optimisations: the same native library that its Python package holds."
    }

    fn reads(&self, format: Format) -> bool {
        format == Format::Onnx
    }

    fn version(&self) -> Result<String> {
        Ok(ONNX_RUNTIME.find()?.version)
    }

    fn install(&self) -> Result<()> {
        ONNX_RUNTIME.install().map(drop)
    }

    fn feeds_further_inputs(&self) -> bool {
        true
    }

    fn load(&self, network: &Network, options: &LoadOptions) -> Result<Box<dyn Model>> {
        options.require_f32(ONNX_RUNTIME.engine)?;
        let mut builder = builder(environment()?, options.threads).map_err(refusal)?;
        if options.device == Device::Cuda {
            builder = on_cuda(builder)?;
        }
        // It multiplies uint8 weights in 32 bits, and this setting turns int8 ones into those.
        let can_overflow =
            Int8Weights::at_risk(network, Processor::this()) == Int8Weights::EightBits;
        if can_overflow {
            builder = builder.with_precise_qmm().map_err(|cause| refusal(cause.into()))?;
        }
        mistakes::refuse(network)?;
        let model =
            prepare(builder, network, options).map_err(|error| error.in_file(&network.path))?;
        Ok(with_warning(model, can_overflow.then_some(SLOWER_INT8)))
    }
}

/// The only complete way to turn telemetry off. ONNX Runtime's API takes effect too late: by then
/// it has stored an identifier for the machine, and queued a report of it.
const DISABLE_TELEMETRY: &str = "ORT_DISABLE_TELEMETRY";

/// Turns off the usage reports that ONNX Runtime sends by default, by setting
/// `ORT_DISABLE_TELEMETRY=1`. [`Ort`] loads no model unless that is set.
///
/// # Safety
/// No other thread may be using the environment, so call this at the start of `main`.
pub unsafe fn disable_telemetry() {
    // SAFETY: the caller's promise.
    unsafe { env::set_var(DISABLE_TELEMETRY, "1") };
}

fn check_telemetry_is_off() -> Result<()> {
    if env::var_os(DISABLE_TELEMETRY).is_some_and(|value| value == "1") {
        return Ok(());
    }
    Err(Error::input("ONNX Runtime was not loaded, because it would send telemetry").help(format!(
        "set {DISABLE_TELEMETRY}=1, or call `chorus_ort::disable_telemetry` at the start of `main`"
    )))
}

fn environment() -> Result<&'static Environment> {
    static ENVIRONMENT: OnceLock<Result<Environment>> = OnceLock::new();
    check_telemetry_is_off()?;
    let library = ONNX_RUNTIME.find()?;
    let start = || {
        let builder = ort::init_from(&library.path)
            .map_err(|cause| ONNX_RUNTIME.unloadable(&library, cause))?;
        // The variable does not reach the event tracing of Windows builds.
        let environment = builder
            .with_telemetry(false)
            .build()
            .map_err(|cause| ONNX_RUNTIME.unloadable(&library, cause))?;
        // Errors are returned as well as logged.
        environment.set_log_level(LogLevel::Fatal);
        Ok(environment)
    };
    ENVIRONMENT.get_or_init(start).as_ref().map_err(Error::clone)
}

fn builder(environment: &Environment, threads: usize) -> ort::Result<SessionBuilder> {
    Ok(SessionBuilder::new(environment)?
        .with_log_level(LogLevel::Fatal)?
        .with_intra_threads(threads.max(1))?
        .with_inter_threads(1)?
        // Threads spin between a call's operators, but not between calls, when others need the cores.
        .with_config_entry("session.force_spinning_stop", "1")?)
}

fn on_cuda(builder: SessionBuilder) -> Result<SessionBuilder> {
    // TF32 is on by default, and keeps only 10 bits of an f32's mantissa.
    let provider = CUDA::default().with_tf32(false).build().error_on_failure();
    builder.with_execution_providers([provider]).map_err(|cause| {
        Error::input(format!("ONNX Runtime cannot run on cuda: {}", cause.message().trim())).help(
            "it needs an NVIDIA GPU, CUDA, cuDNN and onnxruntime-gpu in the active Python environment; \
             or use device = \"cpu\"",
        )
    })
}

fn prepare(
    mut builder: SessionBuilder,
    network: &Network,
    options: &LoadOptions,
) -> Result<Box<dyn Model>> {
    let loaded = match &network.built {
        Some(bytes) => builder.commit_from_memory(bytes),
        None => builder.commit_from_file(&network.path),
    };
    let engine = Arc::new(loaded.map_err(refusal)?);
    let signature = Signature {
        inputs: engine.inputs().iter().map(declared).collect(),
        outputs: engine.outputs().iter().map(declared).collect(),
    };
    signature.prepare(options, move |call| {
        let (engine, call) = (Arc::clone(&engine), call.clone());
        Ok(Box::new(move || Ok(Box::new(OrtRunner::new(Arc::clone(&engine), &call)?))))
    })
}

fn declared(port: &Outlet) -> Port {
    // An unknown rank reads as no axes.
    let axes = port.dtype().tensor_shape().filter(|axes| !axes.is_empty());
    let shape = axes.map(|axes| axes.iter().map(|&length| usize::try_from(length).ok()).collect());
    let element = port.dtype().tensor_type().and_then(element_type);
    let encoding = element.map(Into::into).ok_or_else(|| port.dtype().to_string());
    Port { name: port.name().to_owned(), shape, encoding }
}

fn refusal(cause: ort::Error) -> Error {
    refused(ONNX_RUNTIME.engine, cause.message())
}

#[cfg(test)]
mod tests {
    use chorus_conformance::{Case, operators};
    use chorus_core::backend::Format;

    chorus_conformance::suite!(crate::Ort, onnx, quantised_onnx);

    #[test]
    fn a_node_that_it_would_mistake_is_named_with_the_cause() {
        let case = Case::new(&crate::Ort, Format::Onnx);
        operators::assert_refused(
            &case,
            "strides=[5,6]",
            &["plain.onnx", "Conv node", "`auto_pad`"],
        );
    }
}
