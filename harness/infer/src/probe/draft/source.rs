//! The weights that the user named, and the files that lie with them, on disk or on Hugging Face.

use std::path::{Path, PathBuf};

use chorus_core::files::{folder_of, written_from};
use chorus_core::{Error, Result};
use chorus_graph::{CONFIG_FILE, WEIGHT_FILES};
use chorus_model::hub;

use super::{pretrained, quoted};

/// Where `optimum-cli` writes a network, and where repositories keep one beside their checkpoint.
const ONNX_FILES: [&str; 2] = ["model.onnx", "onnx/model.onnx"];

pub(super) struct Source {
    /// A file or, for a checkpoint, perhaps a folder.
    pub file: PathBuf,
    /// The `hf:` name that `file` is the cached copy of.
    reference: Option<String>,
}

impl Source {
    /// A folder or a repository stands for its checkpoint if Chorus may build that, and otherwise
    /// for its ONNX file.
    pub fn find(weights: &Path) -> Result<Self> {
        let reference = weights.to_str().filter(|name| hub::is_reference(name));
        let named = Self { file: weights.to_owned(), reference: reference.map(str::to_owned) };
        if !reference.map_or(weights.is_dir(), hub::is_repository) {
            return named.downloaded();
        }
        let config = named.inside(CONFIG_FILE)?;
        let unbuilt = config.and_then(|config| pretrained::type_to_export(&config.file));
        let onnx = || ONNX_FILES.iter().find_map(|name| named.inside(name).transpose()).transpose();
        if let Some(model_type) = unbuilt {
            return onnx()?.ok_or_else(|| {
                Error::input(format!("Chorus runs a {model_type} model from an ONNX file, and there is none here"))
                    .in_file(weights)
                    .help("export it with `optimum-cli export onnx --model MODEL --task audio-classification FOLDER`, and name that folder")
            });
        }
        let checkpoint = WEIGHT_FILES.iter().find_map(|name| named.inside(name).transpose());
        let exported = if checkpoint.transpose()?.is_none() { onnx()? } else { None };
        exported.map_or_else(|| named.downloaded(), Ok)
    }

    fn downloaded(self) -> Result<Self> {
        let Some(name) = &self.reference else { return Ok(self) };
        Ok(Self { file: hub::resolve(name, false)?, ..self })
    }

    /// A file of this folder, or of this reference's repository, if it has one of that name.
    fn inside(&self, name: &str) -> Result<Option<Self>> {
        let Some(reference) = &self.reference else {
            let file = self.file.join(name);
            return Ok(file.is_file().then_some(Self { file, reference: None }));
        };
        let reference = hub::with_file(reference, name);
        Ok(hub::find(&reference)?.map(|file| Self { file, reference: Some(reference) }))
    }

    /// A file beside the weights or, if they are in a folder `onnx`, beside that.
    pub fn neighbour(&self, name: &str) -> Result<Option<PathBuf>> {
        let folder = match self.reference.as_deref().and_then(hub::file_of) {
            Some(file) => PathBuf::from(file.rsplit_once('/').map_or("", |(folder, _)| folder)),
            None => real(folder_of(&self.file))?,
        };
        let above = folder.parent().filter(|_| folder.ends_with("onnx"));
        for path in [&*folder].into_iter().chain(above).map(|folder| folder.join(name)) {
            let found = match self.reference {
                None => path.is_file().then_some(path),
                Some(_) => self.inside(&path.to_string_lossy())?.map(|found| found.file),
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// The value of the card's key for the weights.
    pub fn as_written(&self, card_folder: &Path) -> Result<String> {
        self.reference
            .as_deref()
            .map_or_else(|| relative(&self.file, card_folder), |name| Ok(quoted(name)))
    }
}

fn real(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|cause| Error::reading(path, &cause))
}

/// The file keeps its own name, since a link's target may have another extension and other neighbours.
pub(super) fn relative(file: &Path, card_folder: &Path) -> Result<String> {
    let file = match file.file_name().filter(|_| file.is_file()) {
        Some(name) => real(folder_of(file))?.join(name),
        None => real(file)?,
    };
    Ok(quoted(&written_from(card_folder, &file)))
}
