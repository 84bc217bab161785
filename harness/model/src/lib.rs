//! What gives scores, as read from files and before any engine has loaded it: model cards, ensembles
//! and saved predictions.

mod background;
mod by_split;
mod card;
mod cascade;
mod catalogue;
mod data;
mod folds;
mod further_inputs;
pub mod hub;
mod model;
mod name_files;
mod own_classes;
mod python;
pub mod saved;
mod system;
pub mod training;
mod weights;

pub use by_split::BySplit;
pub use card::{Card, Emits, Labels, OutputAxis, WeightsSpec};
pub use cascade::{IsScored, MAX_BATCH};
pub use catalogue::{Catalogue, each_match};
pub use data::{UNKNOWN, read_dataset, read_taxonomy};
pub use folds::Folds;
pub use model::{Model, Windows};
pub use python::PythonModel;
pub use system::{
    ConfiguredModel, Ensemble, Kind, Setting, Source, Stages, System, distinct_models,
};
pub use weights::Origin;
