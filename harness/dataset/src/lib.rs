//! Dataset files, manifests and annotations.

mod accounts;
mod annotations;
mod audit;
mod class_labels;
mod class_list;
mod clip;
mod copy_cache;
mod dataset;
mod detections;
mod draft;
mod draw;
mod entry;
mod fetch;
mod file;
mod filter;
mod folders;
mod foreign;
mod group_spelling;
mod label_file;
mod label_parser;
mod leakage;
mod listing;
mod load;
mod manifest;
mod name_pattern;
mod namesakes;
mod near_copies;
mod packed;
mod selection;
mod stratify;
mod tables;
mod text;
mod time_base;
mod timed;
mod unpacked;
mod windows;

pub use audit::{AudioSummary, Audit, AuditedClip};
pub use class_list::read_classes;
pub use clip::{Clip, Event};
pub use dataset::Dataset;
pub use detections::EmptyDetections;
pub use draft::{NOT_USED, draft};
pub use fetch::{Fetched, Progress, fetch};
pub use file::data_folder;
pub use label_file::read_labels;
pub use leakage::{Leak, LeakCause};
pub use selection::{Recording, Recordings, Unreadable, check_skipping};
pub use tables::{BESIDE_THIS_FILE, manifest_path};
pub use time_base::TimeBase;

/// The files that reading datasets has left in the cache. Any that is removed is made again.
pub fn cached_files() -> Vec<std::path::PathBuf> {
    [unpacked::cached_files(), copy_cache::cached_files()].concat()
}

/// The JSON Schema of a dataset file.
pub fn schema(generator: schemars::SchemaGenerator) -> schemars::Schema {
    generator.into_root_schema_for::<file::DatasetFile>()
}
