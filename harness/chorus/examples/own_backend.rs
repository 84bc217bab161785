//! Adds a backend, and runs a suite on it.
//!
//! ```sh
//! cargo run --release --example own_backend -- suites/accuracy.toml
//! ```
//!
//! This one wraps ONNX Runtime and rounds the features to whole numbers of eighths first, as a
//! small device might. A new engine has the same three parts.

use std::path::PathBuf;

use chorus::backend::{Backend, Format, LoadOptions, Model, Network, Session};
use chorus::{Error, Observer, Plan, Result, RunOptions};
use chorus_ort::Ort;

struct Coarse;

impl Backend for Coarse {
    fn name(&self) -> &'static str {
        "coarse"
    }

    fn description(&self) -> &'static str {
        "ONNX Runtime, with its inputs rounded to eighths."
    }

    fn reads(&self, format: Format) -> bool {
        Ort.reads(format)
    }

    // The version is in the cache's key, so it must change whenever the answers can.
    fn version(&self) -> Result<String> {
        Ok(format!("eighths on {}", Ort.version()?))
    }

    fn install(&self) -> Result<()> {
        Ort.install()
    }

    fn load(&self, network: &Network, options: &LoadOptions) -> Result<Box<dyn Model>> {
        Ok(Box::new(CoarseModel(Ort.load(network, options)?)))
    }
}

/// Shared by all workers.
struct CoarseModel(Box<dyn Model>);

impl Model for CoarseModel {
    fn batch(&self) -> usize {
        self.0.batch()
    }

    fn session(&self) -> Result<Box<dyn Session>> {
        Ok(Box::new(CoarseSession(self.0.session()?)))
    }
}

/// One worker's.
struct CoarseSession(Box<dyn Session>);

impl Session for CoarseSession {
    fn run(&mut self, inputs: &[f32], output: &mut Vec<f32>) -> Result<()> {
        let rounded: Vec<f32> = inputs.iter().map(|value| (value * 8.0).round() / 8.0).collect();
        self.0.run(&rounded, output)
    }
}

struct Notices;

impl Observer for Notices {
    fn notice(&self, line: &str) {
        eprintln!("{line}");
    }
}

fn main() -> Result<()> {
    // SAFETY: no other thread has started.
    unsafe { chorus::disable_telemetry() };
    let suite =
        PathBuf::from(std::env::args_os().nth(1).ok_or_else(|| Error::input("name a suite"))?);
    let env = chorus::env()
        .add_backend(&Coarse)
        .choose_backend(Some("coarse"))
        .observer(std::sync::Arc::new(Notices))
        .build()?;
    for row in Plan::read(&suite, &env)?.run(&RunOptions::default())?.tables.results {
        println!(
            "{} {} {} {:.3}",
            row.cell.system, row.cell.condition, row.metric, row.figure.value
        );
    }
    Ok(())
}
