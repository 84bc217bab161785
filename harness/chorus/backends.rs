//! The only place that lists the backends.

use chorus_core::backend::Backend;
use chorus_infer::{Env, EnvBuilder};

/// The engines in this build, in the order that `auto` tries them.
pub const BACKENDS: &[&dyn Backend] = &[
    #[cfg(feature = "ort")]
    &chorus_ort::Ort,
    #[cfg(feature = "candle")]
    &chorus_candle::CandleTuned,
    #[cfg(feature = "tract")]
    &chorus_tract::Tract,
    #[cfg(feature = "litert")]
    &chorus_litert::LiteRt,
    #[cfg(feature = "openvino")]
    &chorus_openvino::OpenVino,
    #[cfg(feature = "candle")]
    &chorus_candle::Candle,
    &chorus_python::Python,
];

/// The default settings of an [`Env`], with [`BACKENDS`] and, given the feature `candle`, a trainer.
pub fn env() -> EnvBuilder {
    let settings = Env::builder(BACKENDS);
    #[cfg(feature = "candle")]
    let settings = settings.trainer(Some(&chorus_train::CandleTrainer));
    settings
}

/// Makes the settings that this build's engines read from the process's environment:
/// `disable_telemetry` and `configure_candle`.
///
/// # Safety
/// No other thread may be using the environment, so call this at the start of `main`.
pub unsafe fn configure_engines() {
    #[cfg(feature = "ort")]
    // SAFETY: the caller's promise.
    unsafe {
        chorus_ort::disable_telemetry();
    }
    #[cfg(feature = "candle")]
    // SAFETY: the caller's promise.
    unsafe {
        chorus_candle::configure_threads();
    }
}
