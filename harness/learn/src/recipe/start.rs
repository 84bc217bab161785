//! The checkpoint that a training starts from.

use std::path::{Path, PathBuf};

use chorus_core::files::{folder_of, read_text};
use chorus_core::{Error, Result};

use super::folder::WEIGHTS;

/// Holds the sizes of an AST, which its checkpoint does not show.
pub(super) const AST_CONFIG: &str = "config.json";

/// The checkpoint that `path` is, or holds.
pub(super) fn weights_file(path: &Path) -> Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.to_owned());
    }
    [WEIGHTS, "pytorch_model.bin"].iter().map(|name| path.join(name)).find(|file| file.is_file()).ok_or_else(|| {
        Error::input(format!("this folder holds no {WEIGHTS}")).in_file(path).help("name a folder that `bench train` wrote, or a checkpoint; an ONNX file cannot be trained on")
    })
}

/// The [`AST_CONFIG`] beside `checkpoint`, with other labels.
pub(super) fn ast_config(checkpoint: &Path, classes: &[String]) -> Result<String> {
    let path = folder_of(checkpoint).join(AST_CONFIG);
    let mut config: serde_json::Map<_, _> = serde_json::from_str(&read_text(&path)?)
        .map_err(|cause| Error::input(cause).in_file(&path))?;
    let numbered = || classes.iter().cloned().enumerate();
    config.insert(
        "id2label".into(),
        numbered().map(|(index, class)| (index.to_string(), class)).collect(),
    );
    config.insert("label2id".into(), numbered().map(|(index, class)| (class, index)).collect());
    Ok(serde_json::to_string_pretty(&config).expect("it was read as JSON"))
}
