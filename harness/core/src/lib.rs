//! The types and traits that Chorus's crates share. Every edit here rebuilds the rest.

mod account;
pub mod backend;
pub mod encode;
mod error;
mod file_kind;
pub mod files;
mod further_inputs;
mod hashed;
mod in_memory;
mod key;
pub mod learn;
mod names;
pub mod python;
mod score;
mod scores;
mod seal;
mod seed;
pub mod signature;
mod staged;
pub mod tensor;
mod toml_file;
pub mod wildcards;
pub mod written;

pub use account::{Account, LeftOut};
pub use error::{Error, ErrorKind, Result, collect_all};
pub use file_kind::FileKind;
pub use hashed::{HashedFile, Stamp};
pub use in_memory::InMemory;
pub use key::Key;
pub use names::{list_some, nearest};
pub use score::Score;
pub use scores::{Activation, Logits, Matrix, MatrixOf, Probabilities, Span, Task, Thresholds};
pub use seal::Seal;
pub use seed::Seed;
pub use staged::{
    FolderLock, StagedFile, StagedFolder, WorkFolder, finish_publishing, is_partial_file,
    remove_leftovers,
};
pub use toml_file::{TomlSource, parse_choice};
