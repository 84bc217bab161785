//! From scores over time to events, and how they compare with the true ones, as pure functions.
//!
//! A [`Timeline`] is one system's scores for one recording, and a [`Reference`] holds that
//! recording's true events. The two make a [`Tally`] of counts. Every metric is a function of the
//! recordings' tallies, so a resample only has to weigh them.

mod collar;
mod detect;
mod intersection;
mod overlap;
mod psds;
mod recall_curve;
mod reference;
mod segments;
mod spans;
mod steps;
mod tally;
mod timeline;

pub use detect::{Detection, detect};
pub use intersection::{Change, Counter, Scenario};
pub use overlap::{
    Judged, OperatingPoint, Outcome, counts_at, judge, operating_points, operating_points_by_class,
};
pub use psds::{Psds, Resampled, drop_unused_thresholds};
pub use recall_curve::{pooled, recall_curve};
pub use reference::Reference;
pub use tally::{ClassTally, Counts, Criteria, Tally};
pub use timeline::Timeline;
