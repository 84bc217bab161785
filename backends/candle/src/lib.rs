//! The candle backends, which run an ONNX graph on `candle-core`.
//!
//! At load the graph is lowered to a plan of typed steps. [`Candle`] runs that plan on candle's own
//! operators; [`CandleTuned`] fuses steps and runs them on ours. [`training`] differentiates it.

mod kernels;
mod lower;
mod plan;
mod program;
mod session;
mod stock;
mod threads;
pub mod training;
mod tuned;

use chorus_core::Result;
use chorus_core::backend::{Backend, Format, LoadOptions, Model, Network};

use session::Operators;
pub use threads::configure_threads;

const VERSION: &str = "0.11.1";

/// What a program on candle's own operators gets.
pub struct Candle;

/// candle with our fusions and custom operators.
pub struct CandleTuned;

macro_rules! backend {
    ($backend:ty, $operators:expr, $description:literal) => {
        impl Backend for $backend {
            fn name(&self) -> &'static str {
                $operators.name()
            }

            fn description(&self) -> &'static str {
                $description
            }

            fn reads(&self, format: Format) -> bool {
                format == Format::Onnx
            }

            fn version(&self) -> Result<String> {
                Ok(VERSION.to_owned())
            }

            fn feeds_further_inputs(&self) -> bool {
                true
            }

            fn load(&self, network: &Network, options: &LoadOptions) -> Result<Box<dyn Model>> {
                session::load($operators, network, options)
            }
        }
    };
}

backend!(
    Candle,
    Operators::Stock,
    "candle with its stock operators only, which is what your own candle program would get."
);
backend!(
    CandleTuned,
    Operators::Tuned,
    "candle with Chorus's own fused operators, which shows what custom kernels gain and is not what candle gives by itself."
);
