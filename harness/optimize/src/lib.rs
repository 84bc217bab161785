//! The search for a faster cascade and the bound on its changed answers, as pure functions.
//!
//! The tuning groups are [divided](divide) in two. On the first part, [`choose`] picks the stages
//! from an [`Offer`], and makes a [`Ladder`] of stopping rules from the most careful to the boldest.
//! On the second, [`Judge::climb`] tests the rungs in turn, and stops at the first that fails. As
//! the order is fixed beforehand, the choice costs no confidence: this is the fixed-sequence form of
//! Learn then Test (Angelopoulos et al.).

mod blend;
mod bound;
mod certify;
mod forecast;
mod ladder;
mod offer;
mod risk;
mod search;
pub mod student;

pub use bound::{SIGNIFICANCE, Tally};
pub use certify::{Answer, Certified, Changes, Division, Judge, divide};
pub use forecast::Target;
pub use ladder::Ladder;
pub use offer::{Form, Offer, Outputs};
pub use search::choose;

/// To the decimals that an ensemble file shows, so that what is certified is what is written.
fn rounded(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}
