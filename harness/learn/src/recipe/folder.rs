//! The model folder that training writes.

use std::path::PathBuf;

use chorus_audio::{AudioSpec, FeatureSpec, WindowSpec};
use chorus_core::files::write_atomically;
use chorus_core::{Activation, Error, Result};
use chorus_ensemble::Pooling;
use chorus_eval::{Direction, Metric};
use chorus_model::training::{RECORD, Record};
use chorus_model::{Card, WeightsSpec};

use super::checkpoint::Checkpoint;
use super::{Curves, Epoch, Options};

pub const CARD: &str = "model.toml";
pub const LABELS: &str = "labels.txt";
pub const ONNX: &str = "model.onnx";
pub const TFLITE: &str = "model.tflite";
pub const WEIGHTS: &str = "model.safetensors";
const CHECKPOINT: &str = "checkpoint.safetensors";

/// What an output folder holds already.
pub(super) enum Found {
    Nothing,
    Interrupted(Checkpoint),
    Finished(Box<Record>),
}

pub struct ModelFolder(pub PathBuf);

impl ModelFolder {
    /// Refuses a folder that holds anything but the training `key`'s own work, finished or not.
    pub(super) fn inspect(&self, key: &str) -> Result<Found> {
        let checkpoint = self
            .checkpoint()
            .is_file()
            .then(|| Checkpoint::read(&self.checkpoint()))
            .transpose()?;
        if let Some(checkpoint) = checkpoint.filter(|checkpoint| checkpoint.key == key) {
            return Ok(Found::Interrupted(checkpoint));
        }
        let has = |name| self.0.join(name).is_file();
        let is_whole = has(CARD) && has(LABELS) && (has(ONNX) || has(TFLITE));
        match Record::read(&self.0)?.filter(|record| record.key == key && is_whole) {
            Some(record) => Ok(Found::Finished(Box::new(record))),
            None => self.check_empty().map(|()| Found::Nothing),
        }
    }

    /// Hidden files, which file managers leave, do not count.
    pub fn check_empty(&self) -> Result<()> {
        let is_shown =
            |entry: std::fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        if self.0.read_dir().is_ok_and(|entries| entries.flatten().any(is_shown)) {
            let error = Error::input(
                "this folder holds files that this recipe and these recordings did not make",
            );
            return Err(error.in_file(&self.0).help(
                "choose another with --out, or pass --overwrite to replace the model in it",
            ));
        }
        Ok(())
    }

    /// Fails now, not after hours, if the folder cannot be written.
    pub fn create(&self) -> Result<()> {
        std::fs::create_dir_all(&self.0)
            .and_then(|()| tempfile::tempfile_in(&self.0))
            .map(drop)
            .map_err(|cause| Error::writing(&self.0, cause))
    }

    pub(super) fn checkpoint(&self) -> PathBuf {
        self.0.join(CHECKPOINT)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        write_atomically(&self.0.join(name), bytes.as_ref())
    }

    /// Writes the labels, the card under `title` and the data's credit, and last the record, which
    /// marks the folder as finished.
    pub fn finish(
        &self,
        card: &Card,
        classes: &[String],
        title: Option<&str>,
        record: &Record,
    ) -> Result<()> {
        self.write(LABELS, classes.join("\n") + "\n")?;
        let data = match (&record.credit, record.synthetic) {
            (_, true) => format!("Trained on synthetic data ({}).", record.dataset),
            (credit, false) => {
                format!("Trained on {}.", credit.as_ref().unwrap_or(&record.dataset))
            }
        };
        let lines = title.into_iter().chain([&*data]).flat_map(|text| text.split(char::is_control));
        let comment: String = lines.map(|line| format!("# {line}\n")).collect();
        let mut table = toml::Table::try_from(card).expect("a card is plain data");
        table.retain(|_, value| value.as_table().is_none_or(|table| !table.is_empty()));
        self.write(CARD, comment + &table.to_string())?;
        self.write(
            RECORD,
            serde_json::to_string_pretty(record).expect("the record is plain data") + "\n",
        )?;
        self.remove(CHECKPOINT)
    }

    /// Writes `history.csv` and its plot.
    pub(super) fn write_history(
        &self,
        history: &[Epoch],
        metrics: &[Metric],
        is_synthetic: bool,
        options: Options,
    ) -> Result<()> {
        let curve = |value: &dyn Fn(&Epoch) -> Option<f64>| {
            history
                .iter()
                .zip(1..)
                .filter_map(|(epoch, number)| Some((f64::from(number), value(epoch)?)))
                .collect()
        };
        let (mut losses, mut scores) =
            (vec![("Training loss".to_owned(), curve(&|epoch| Some(epoch.loss)))], Vec::new());
        for (index, metric) in metrics.iter().enumerate() {
            let panel = match metric.direction() {
                Direction::HigherIsBetter => &mut scores,
                Direction::LowerIsBetter => &mut losses,
            };
            panel.push((
                format!("{} on validation", metric.title()),
                curve(&|epoch| *epoch.scores.get(index)?),
            ));
        }
        let curves = Curves {
            title: chorus_core::files::folder_name(&self.0),
            is_synthetic,
            losses,
            scores,
        };
        self.write("history.csv", history_csv(history, metrics))?;
        self.write("history.png", (options.plot)(&curves))
    }

    /// Takes an older model's card and record away, so that they never stand beside newer weights.
    pub fn unfinish(&self) -> Result<()> {
        self.remove(RECORD).and_then(|()| self.remove(CARD))
    }

    fn remove(&self, name: &str) -> Result<()> {
        let path = self.0.join(name);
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

/// `history.csv`, with a row for each epoch.
fn history_csv(history: &[Epoch], metrics: &[Metric]) -> String {
    let headings: String =
        metrics.iter().map(|metric| format!(",validation_{}", metric.name())).collect();
    let mut text = format!("epoch,learning_rate,loss{headings}\n");
    for (epoch, number) in history.iter().zip(1..) {
        let cell = |index| {
            epoch
                .scores
                .get(index)
                .copied()
                .flatten()
                .map_or(",".to_owned(), |score: f64| format!(",{score:.6}"))
        };
        text += &format!(
            "{number},{:.4e},{:.6}{}\n",
            epoch.learning_rate,
            epoch.loss,
            (0..metrics.len()).map(cell).collect::<String>()
        );
    }
    text
}
