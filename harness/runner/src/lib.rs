//! Suites: evaluation, ablations, timing, gates and shards.
//!
//! [`Plan::read`] turns a suite into checked data, and [`Plan::run`] turns that into a
//! [`Run`](chorus_record::Run).

mod ablation;
mod ensemble_file;
mod evaluate;
mod events;
mod figures;
pub mod gates;
mod git;
mod held_out;
mod lpc;
mod optimize;
mod options;
mod plan;
mod run;
pub mod schemas;
pub mod shard;
pub mod suite;
mod thresholds;
pub mod timing;
mod without_audio;

pub use options::RunOptions;
pub use plan::Plan;
