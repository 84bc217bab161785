//! PyTorch state dicts, read as data.

mod arrays;
mod safetensors;
#[cfg(feature = "pytorch")]
mod torch;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use chorus_core::{Error, Result};

pub use arrays::{read_arrays, write_arrays};

use crate::{Tensor, formats};

/// What the weights are called in a Hugging Face folder, the preferred name first.
pub const WEIGHT_FILES: [&str; 2] = ["model.safetensors", "pytorch_model.bin"];
pub const CONFIG_FILE: &str = "config.json";
pub const PREPROCESSOR_FILE: &str = "preprocessor_config.json";

pub(crate) type StateDict = BTreeMap<String, Tensor>;

/// `path` itself, or the weights in the folder that it names.
pub(crate) fn weights_file(path: &Path) -> Result<PathBuf> {
    formats::refuse_saved_model(path)?;
    if !path.is_dir() {
        return Ok(path.into());
    }
    WEIGHT_FILES.iter().map(|name| path.join(name)).find(|file| file.is_file()).ok_or_else(|| {
        Error::input(format!("this folder holds no {}", WEIGHT_FILES.join(" or ")))
            .in_file(path)
            .help("name the checkpoint file itself")
    })
}

/// Reads a `.safetensors` or `.pt` file, told apart by content.
pub fn read_tensors(file: &Path) -> Result<BTreeMap<String, Tensor>> {
    let bytes = fs::read(file).map_err(|cause| Error::reading(file, &cause))?;
    let tensors = match formats::foreign_content(&bytes) {
        Some(error) => Err(error),
        None if bytes.get(8) == Some(&b'{') => safetensors::read(&bytes),
        #[cfg(feature = "pytorch")]
        None if bytes.starts_with(b"PK") => torch::read(&bytes),
        #[cfg(not(feature = "pytorch"))]
        None if bytes.starts_with(b"PK") => Err(Error::input("this build does not read .pt files")
            .help("save the weights as safetensors, or build with the `pytorch` feature")),
        None if bytes[0] == 0x80 => {
            Err(Error::input("this is a bare pickle, or a checkpoint from before PyTorch 1.6")
                .help(SAVE_AGAIN))
        }
        None => Err(Error::input("this is neither a safetensors file nor a PyTorch checkpoint")
            .help("an ONNX file goes under `weights.onnx`")),
    };
    let tensors = tensors.map_err(|error| error.in_file(file))?;
    // DataParallel and torch.compile put these into the names of whatever they wrap.
    let unwrapped = |name: &str| {
        name.split('.')
            .filter(|part| !matches!(*part, "module" | "_orig_mod"))
            .collect::<Vec<_>>()
            .join(".")
    };
    let mut state = StateDict::new();
    for (name, tensor) in
        tensors.into_iter().filter(|(name, _)| !name.ends_with("num_batches_tracked"))
    {
        if state.insert(unwrapped(&name), tensor).is_some() {
            return Err(Error::input(format!("tensor `{}` is there twice", unwrapped(&name)))
                .in_file(file)
                .help(SAVE_AGAIN));
        }
    }
    if state.is_empty() {
        return Err(Error::input("the checkpoint holds no named tensors")
            .in_file(file)
            .help(SAVE_AGAIN));
    }
    Ok(state)
}

const SAVE_AGAIN: &str =
    "load it in PyTorch and save it with `torch.save(model.state_dict(), \"model.pt\")`";

fn unreadable_type(tensor: &str, kind: impl std::fmt::Display) -> Error {
    Error::input(format!("tensor `{tensor}` has the type {kind}, which Chorus does not read"))
        .help("save the weights as 32-bit or 16-bit floats")
}
