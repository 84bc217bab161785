//! The model folder that training writes.

use std::path::{Path, PathBuf};

use chorus_audio::{AudioSpec, FeatureSpec, WindowSpec};
use chorus_core::files::{hash_file, read_text};
use chorus_core::{Activation, Error, FolderLock, Key, Result, StagedFolder};
use chorus_ensemble::Pooling;
use chorus_model::training::{RECORD_FILE, TrainingRecord};
use chorus_model::{Card, Labels, WeightsSpec};

use super::network::Checkpoint;

pub const CARD: &str = "model.toml";
pub const LABELS: &str = "labels.txt";
pub const ONNX: &str = "model.onnx";
pub const TFLITE: &str = "model.tflite";
pub const WEIGHTS: &str = "model.safetensors";
const WEIGHTS_FILES: [&str; 3] = [ONNX, TFLITE, WEIGHTS];
const CHECKPOINT: &str = "checkpoint.safetensors";

/// What an output folder holds already.
pub(super) enum FolderState {
    Empty,
    Interrupted(Checkpoint),
    Finished(Box<TrainingRecord>),
}

/// All that goes into a model's folder.
pub(crate) struct TrainedModel {
    /// The name and content of the weights' and the history's files.
    pub files: Vec<(&'static str, Vec<u8>)>,
    pub card: Card,
    pub classes: Vec<String>,
    pub record: TrainingRecord,
}

pub(crate) struct ModelFolder<'a> {
    pub path: &'a Path,
}

impl ModelFolder<'_> {
    /// Refuses a folder that holds anything but the training with this `key`, finished or not.
    pub(super) fn inspect(&self, key: &str) -> Result<FolderState> {
        if self.checkpoint().is_file() {
            let checkpoint = Checkpoint::read(&self.checkpoint())?;
            if checkpoint.key == key {
                return Ok(FolderState::Interrupted(checkpoint));
            }
        }
        let is_whole = self.has(CARD) && self.has(LABELS) && (self.has(ONNX) || self.has(TFLITE));
        match TrainingRecord::read(self.path)?.filter(|record| record.key == key && is_whole) {
            Some(record) => Ok(FolderState::Finished(Box::new(record))),
            None => self.check_empty().map(|()| FolderState::Empty),
        }
    }

    /// As [`inspect`](Self::inspect), for a training that replaces any model. It goes on from its
    /// own checkpoint, which leads to the same weights as starting again.
    pub(super) fn inspect_to_overwrite(&self, key: &str) -> FolderState {
        let own = Checkpoint::read(&self.checkpoint()).ok().filter(|found| found.key == key);
        own.map_or(FolderState::Empty, FolderState::Interrupted)
    }

    /// The files that are there, but are no longer as `record` says that they were written.
    pub fn altered_files<'r>(&self, record: &'r TrainingRecord) -> Vec<&'r str> {
        let files = record.model_files.iter().filter(|(name, _)| self.has(name));
        let altered = files.filter(|(name, digest)| self.digest(name).as_ref() != Some(digest));
        altered.map(|(name, _)| name.as_str()).collect()
    }

    fn has(&self, name: &str) -> bool {
        self.path.join(name).is_file()
    }

    /// `None` if the file cannot be read.
    fn digest(&self, name: &str) -> Option<String> {
        let path = self.path.join(name);
        match name {
            CARD => digest_of_card(&read_text(&path).ok()?),
            LABELS => Some(digest_of_labels(&read_text(&path).ok()?)),
            _ => hash_file(&path).ok().map(|hash| hash.to_string()),
        }
    }

    /// Hidden files, which file managers leave, do not count.
    pub fn is_empty(&self) -> bool {
        let is_visible =
            |entry: std::fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        !self.path.read_dir().is_ok_and(|entries| entries.flatten().any(is_visible))
    }

    fn check_empty(&self) -> Result<()> {
        if !self.is_empty() {
            let error = Error::input(
                "this folder holds files that were not trained from this recipe and these recordings",
            );
            return Err(error.in_file(self.path).help(
                "choose another with --out, or pass --overwrite to replace the model in it",
            ));
        }
        Ok(())
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.path.join(CHECKPOINT)
    }

    /// Replaces the folder's model, and returns the record as stored. The earlier model and the
    /// checkpoint stay until every new file is on the disk.
    pub fn write_model(
        &self,
        lock: &FolderLock,
        model: TrainedModel,
        title: Option<&str>,
    ) -> Result<TrainingRecord> {
        let TrainedModel { files, mut card, classes, mut record } = model;
        if let Some(features) = &mut card.features {
            // Without it, the folder would be taken for one from before this default changed.
            if features.has_changed_db_default() {
                features.db_multiplier = Some(10.0);
            }
            record.db_multiplier = features.db_multiplier;
        }
        let (card, labels) = (card_text(&card, &record, title), classes.join("\n") + "\n");
        let weights = files.iter().filter(|(name, _)| WEIGHTS_FILES.contains(name));
        let digests =
            weights.map(|(name, bytes)| (*name, blake3::hash(bytes).to_string())).chain([
                (CARD, digest_of_card(&card).expect("the card was written as TOML")),
                (LABELS, digest_of_labels(&labels)),
            ]);
        record.model_files = digests.map(|(name, digest)| (name.to_owned(), digest)).collect();
        let json = serde_json::to_string_pretty(&record).expect("the record is plain data") + "\n";

        let mut staged = StagedFolder::create(lock)?;
        files.iter().try_for_each(|(name, bytes)| staged.put(name, bytes))?;
        for (name, text) in [(LABELS, labels), (CARD, card), (RECORD_FILE, json)] {
            staged.put(name, text.as_bytes())?;
        }
        // `start_from` would take an earlier model's leftover weights for this one's.
        let earlier = TrainingRecord::read(self.path).ok().flatten().unwrap_or_default();
        let is_leftover = |name: &&str| {
            let written = earlier.model_files.get(*name);
            !record.model_files.contains_key(*name)
                && written.is_some_and(|digest| self.digest(name).as_ref() == Some(digest))
        };
        WEIGHTS_FILES.into_iter().filter(is_leftover).for_each(|name| staged.remove(name));
        staged.remove(CHECKPOINT);
        // An older model's card must never stand beside newer weights.
        staged.publish(CARD).map(|()| record)
    }
}

fn card_text(card: &Card, record: &TrainingRecord, title: Option<&str>) -> String {
    let describe = |dataset: &String, credit: &Option<String>, synthetic| match synthetic {
        true => format!("synthetic data ({dataset})"),
        false => credit.as_ref().unwrap_or(dataset).clone(),
    };
    let mut credit =
        format!("Trained on {}.", describe(&record.dataset, &record.credit, record.synthetic));
    for more in &record.more_data {
        credit += &format!("\nAlso on {}.", describe(&more.dataset, &more.credit, more.synthetic));
    }
    let lines = title.into_iter().chain([&*credit]).flat_map(|text| text.split(char::is_control));
    let comment: String = lines.map(|line| format!("# {line}\n")).collect();
    let mut table = toml::Table::try_from(card).expect("a card is plain data");
    table.retain(|_, value| value.as_table().is_none_or(|table| !table.is_empty()));
    comment + &table.to_string()
}

/// Of its keys and values, so that a comment or a formatter changes nothing. `None` if it is not TOML.
fn digest_of_card(text: &str) -> Option<String> {
    let mut values = serde_json::to_value(text.parse::<toml::Table>().ok()?).ok()?;
    values.sort_all_objects();
    Some(Key::of(values.to_string()).hex())
}

/// Of its lines, whose endings git may change.
fn digest_of_labels(text: &str) -> String {
    Key::of(Vec::from_iter(text.trim_end().lines())).hex()
}

/// The card of a folder whose network is [`ONNX`].
pub(crate) fn card(
    activation: Activation,
    pooling: Option<Pooling>,
    audio: Option<AudioSpec>,
    windows: Option<WindowSpec>,
    features: Option<FeatureSpec>,
) -> Card {
    Card {
        labels: Some(Labels::File(LABELS.into())),
        depends_on: None,
        label_column: None,
        classes: None,
        label_map: Default::default(),
        background: None,
        activation,
        emits: None,
        output: None,
        output_layout: None,
        inputs: Default::default(),
        state: Default::default(),
        input_scale: None,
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
