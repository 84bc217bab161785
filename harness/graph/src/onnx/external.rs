//! Weights that lie in a file beside the model.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use chorus_core::files::{display_path, folder_of};
use chorus_core::{Error, Result};

use super::proto::{EXTERNAL, TensorProto};
use super::tensors::byte_length;
use crate::formats::COPY_AGAIN;

/// Where one tensor's bytes are, in a file that was checked to be long enough.
pub(super) struct Extent {
    pub file: PathBuf,
    offset: u64,
    length: u64,
}

impl Extent {
    /// `None` for a tensor that lies in the model's own file.
    pub fn of(tensor: &TensorProto, model: Option<&Path>) -> Result<Option<Self>> {
        if tensor.data_location != Some(EXTERNAL) {
            return Ok(None);
        }
        let name = &tensor.name;
        let entries = &tensor.external_data;
        let entry = |key| Some(entries.iter().find(|entry| entry.key == key)?.value.as_str());
        let number = |key| {
            let parsed = entry(key).map(str::parse::<u64>).transpose();
            parsed.map_err(|_| {
                Error::input(format!("the {key} of tensor `{name}` is not a number"))
                    .help("export the model again")
            })
        };
        let model = model.ok_or_else(|| {
            Error::input(format!(
                "tensor `{name}` lies in another file, but the model has no folder"
            ))
        })?;
        let (file, size) = locate(name, entry("location").unwrap_or_default(), model)?;
        let offset = number("offset")?.unwrap_or(0);
        let length = number("length")?
            .map_or_else(|| byte_length(tensor).map(|length| length as u64), Ok)?;
        let end = offset.saturating_add(length);
        if end > size {
            let message = format!(
                "tensor `{name}` ends at byte {end} of {}, which has only {size} bytes",
                display_path(&file)
            );
            return Err(Error::input(message).help(COPY_AGAIN));
        }
        Ok(Some(Self { file, offset, length }))
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let read = || -> io::Result<_> {
            let (mut file, mut bytes) = (File::open(&self.file)?, vec![0; self.length as usize]);
            file.seek(SeekFrom::Start(self.offset))?;
            file.read_exact(&mut bytes)?;
            Ok(bytes)
        };
        read().map_err(|cause| Error::reading(&self.file, &cause))
    }
}

/// The path and size of a weights file. It must be in the model's folder, so that an untrusted
/// model cannot read the user's other files.
fn locate(tensor: &str, location: &str, model: &Path) -> Result<(PathBuf, u64)> {
    let outside = || {
        Error::input(format!("tensor `{tensor}` lies in `{location}`, outside the model's folder"))
            .help("save the model again with its weights in a file beside it")
    };
    if !Path::new(location)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    {
        return Err(outside());
    }
    let file = folder_of(model).join(location);
    let Some(size) =
        file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
    else {
        let message =
            format!("tensor `{tensor}` lies in {}, which is missing", display_path(&file));
        return Err(
            Error::input(message).help("copy that file along with the model, under that name")
        );
    };
    // In Hugging Face's cache both files are links into one folder of blobs.
    let resolve = |path: &Path| path.canonicalize().map_err(|cause| Error::reading(path, &cause));
    let target = resolve(&file)?;
    if !target.starts_with(resolve(folder_of(model))?)
        && !target.starts_with(folder_of(&resolve(model)?))
    {
        return Err(outside());
    }
    Ok((file, size))
}
