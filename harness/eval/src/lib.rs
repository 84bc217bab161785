//! Metrics, intervals, paired tests and calibration, as pure functions.
//!
//! [`Resamples`] of the groups and each row's labels make a [`Truth`]. An [`Evaluation`] sets a
//! system's scores against it and gives an [`Estimate`] of any [`Metric`]. An estimate has an
//! [`Interval`], and two estimates have a paired [`Difference`].

mod assignment;
mod best;
mod curves;
mod disagreements;
mod estimate;
mod evaluation;
mod events;
mod fit;
mod formula;
pub mod gate;
mod label_order;
mod lanes;
mod metric;
mod paired;
mod probability;
mod ranking;
mod repeat;
mod resamples;
mod seeds;
mod sweep;
pub mod thresholds;
pub mod timing;
mod truth;

pub use best::Comparisons;
pub use curves::{OperatingPoint, curve_points, operating_points};
pub use estimate::{Estimate, Interval};
pub use evaluation::{Confusion, Evaluation};
pub use fit::{apply_temperature, fit_temperature, fit_threshold};
pub use label_order::{LabelledRow, Reordering, find_reordering, is_near_chance};
pub use metric::{Direction, Metric};
pub use paired::{Difference, SIGNIFICANCE, holm};
pub use probability::{Bin, reliability};
pub use resamples::Resamples;
pub use seeds::mean_of;
pub use sweep::{Gain, area_under, gain_in_level, halves_at};
pub use truth::{DecisionRule, Truth};
