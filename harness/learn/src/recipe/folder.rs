//! The model folder that training writes.

use std::path::{Path, PathBuf};

use chorus_audio::{AudioSpec, FeatureSpec, WindowSpec};
use chorus_core::files::write_atomically;
use chorus_core::{Activation, Error, Result};
use chorus_ensemble::Pooling;
use chorus_model::training::{RECORD_FILE, TrainingRecord};
use chorus_model::{Card, WeightsSpec};

use super::network::Checkpoint;

const CARD: &str = "model.toml";
const LABELS: &str = "labels.txt";
pub const ONNX: &str = "model.onnx";
pub const TFLITE: &str = "model.tflite";
pub const WEIGHTS: &str = "model.safetensors";
const CHECKPOINT: &str = "checkpoint.safetensors";

/// What an output folder holds already.
pub(super) enum FolderState {
    Empty,
    Interrupted(Checkpoint),
    Finished(Box<TrainingRecord>),
}

/// All that goes into a model's folder.
pub(super) struct TrainedModel {
    /// The name and content of the weights' and the history's files.
    pub files: Vec<(&'static str, Vec<u8>)>,
    pub card: Card,
    pub classes: Vec<String>,
    pub record: TrainingRecord,
}

pub(super) struct ModelFolder<'a> {
    pub path: &'a Path,
}

impl ModelFolder<'_> {
    /// Refuses a folder that holds anything but the training with this `key`, finished or not.
    pub fn inspect(&self, key: &str) -> Result<FolderState> {
        if self.checkpoint().is_file() {
            let checkpoint = Checkpoint::read(&self.checkpoint())?;
            if checkpoint.key == key {
                return Ok(FolderState::Interrupted(checkpoint));
            }
        }
        let has = |name| self.path.join(name).is_file();
        let is_whole = has(CARD) && has(LABELS) && (has(ONNX) || has(TFLITE));
        match TrainingRecord::read(self.path)?.filter(|record| record.key == key && is_whole) {
            Some(record) => Ok(FolderState::Finished(Box::new(record))),
            None => self.check_empty().map(|()| FolderState::Empty),
        }
    }

    /// Hidden files, which file managers leave, do not count.
    fn check_empty(&self) -> Result<()> {
        let is_visible =
            |entry: std::fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        if self.path.read_dir().is_ok_and(|entries| entries.flatten().any(is_visible)) {
            let error = Error::input(
                "this folder holds files that this recipe and these recordings did not make",
            );
            return Err(error.in_file(self.path).help(
                "choose another with --out, or pass --overwrite to replace the model in it",
            ));
        }
        Ok(())
    }

    /// Fails now, not after hours, if the folder cannot be written.
    pub fn create(&self) -> Result<()> {
        std::fs::create_dir_all(self.path)
            .and_then(|()| tempfile::tempfile_in(self.path))
            .map(drop)
            .map_err(|cause| Error::writing(self.path, cause))
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.path.join(CHECKPOINT)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        write_atomically(&self.path.join(name), bytes.as_ref())
    }

    /// The record marks a folder as finished, so it is written last.
    pub fn write_model(&self, model: &TrainedModel, title: Option<&str>) -> Result<()> {
        let TrainedModel { files, card, classes, record } = model;
        // An older model's card and record must never stand beside newer weights.
        self.remove(RECORD_FILE)?;
        self.remove(CARD)?;
        for (name, bytes) in files {
            self.write(name, bytes)?;
        }
        self.write(LABELS, classes.join("\n") + "\n")?;
        let credit = match (&record.credit, record.synthetic) {
            (_, true) => format!("Trained on synthetic data ({}).", record.dataset),
            (credit, false) => {
                format!("Trained on {}.", credit.as_ref().unwrap_or(&record.dataset))
            }
        };
        let lines =
            title.into_iter().chain([&*credit]).flat_map(|text| text.split(char::is_control));
        let comment: String = lines.map(|line| format!("# {line}\n")).collect();
        let mut table = toml::Table::try_from(card).expect("a card is plain data");
        table.retain(|_, value| value.as_table().is_none_or(|table| !table.is_empty()));
        self.write(CARD, comment + &table.to_string())?;
        self.write(
            RECORD_FILE,
            serde_json::to_string_pretty(record).expect("the record is plain data") + "\n",
        )?;
        self.remove(CHECKPOINT)
    }

    fn remove(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        match std::fs::remove_file(&path) {
            Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => {
                Err(Error::writing(&path, cause))
            }
            _ => Ok(()),
        }
    }
}

/// The card of a folder whose network is [`ONNX`].
pub(super) fn card(
    activation: Activation,
    pooling: Option<Pooling>,
    audio: Option<AudioSpec>,
    windows: Option<WindowSpec>,
    features: Option<FeatureSpec>,
) -> Card {
    Card {
        labels: Some(LABELS.into()),
        label_column: None,
        classes: None,
        label_map: Default::default(),
        activation,
        emits: None,
        output: None,
        pooling,
        backend: None,
        weights: WeightsSpec { onnx: Some(ONNX.into()), ..WeightsSpec::default() },
        architecture: None,
        network: None,
        audio,
        windows,
        features,
    }
}
