//! The one path from audio to window scores. Each recording is decoded once, for all models and conditions.
//!
//! `dataset` hands recordings to the workers. For each, `recording` looks in the cache and decodes
//! the file, `grid` runs the front ends and the engines on what is missing, and `scorer` checks the
//! outputs and turns them into `tracks`. Cascades come back for further `rounds` on some of the windows.

mod costs;
mod dataset;
mod facts;
mod finite;
mod frames;
mod grid;
mod kept;
mod output_check;
mod outputs;
mod recording;
mod rounds;
mod scorer;
mod tracks;

pub use self::costs::{Costs, Job, MemberCosts};
pub use self::dataset::Scored;
pub use self::facts::Facts;
pub(crate) use self::grid::OutputGrid;
pub(crate) use self::output_check::OutputSummary;
pub(crate) use self::outputs::VERSION as OUTPUTS_VERSION;
pub use self::outputs::track_of;
pub(crate) use self::recording::AudioFile;
pub(crate) use self::rounds::Cascaded;
pub use self::scorer::Scorer;
pub(crate) use self::scorer::{Fault, Sources};
pub use self::tracks::Tracks;
