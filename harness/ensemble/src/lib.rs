//! Averaging, post-processing and pooling of window scores, as pure functions.
//!
//! A [`Track`] is one system's scores for one recording. A [`Combiner`] makes one track from its
//! members' tracks, so ensembles nest. [`Pooling`] turns a track into a clip's scores, and
//! [`align`] carries it onto a dataset's labelled windows.

mod align;
mod average;
mod cascade;
mod checks;
mod class_names;
mod combiner;
mod compatibility;
mod frames;
mod label_map;
mod member;
mod pooling;
mod rank;
mod rows;
mod rules;
mod shifts;
mod spec;
mod taxonomy;
mod thresholds;
mod track;

pub use align::{
    Aligned, align, overlapping_rows, same_window, shared_step, span_bits, windows_behind,
};
pub use cascade::{
    Answer, Cascade, CascadeSpec, Input, Needed, Per, StageSpec, StageTracks, StopRule,
};
pub use checks::columns_of;
pub use class_names::ClassNames;
pub use combiner::Combiner;
pub use label_map::{LabelMap, LabelTable};
pub use member::Member;
pub use pooling::Pooling;
pub use rules::{
    Allowed, Boost, Hysteresis, Length, Level, Median, Pull, Rule, Rules, Scale, Threshold,
};
pub use shifts::merge_shifted;
pub use spec::{Average, EnsembleSpec, MemberSpec};
pub use taxonomy::{Hierarchy, TaxonAnswer, Taxonomy};
pub use thresholds::drop_absent;
pub use track::Track;
