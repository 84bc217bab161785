//! The folder of a model that is another with a new network.

use std::fs;
use std::path::Path;

use chorus_core::files::direct_path;
use chorus_core::{Error, FileKind, Result, TomlSource, WorkFolder};
use chorus_graph::Graph;
use chorus_model::training::{RECORD_FILE, TrainingRecord};
use chorus_model::{Card, Labels, Model, WeightsSpec};

pub(super) const CARD: &str = "model.toml";
pub(super) const NETWORK: &str = "model.onnx";

/// The name and content of each file of a model's folder. It needs no other file.
#[derive(Clone)]
pub struct ModelFiles(pub Vec<(&'static str, Vec<u8>)>);

impl ModelFiles {
    /// `made` follows the original's name in the card's first line.
    pub(super) fn of(original: &Model, network: &Graph, made: &str) -> Result<Self> {
        let mut table = toml::Table::try_from(card(original)?).expect("a card is plain data");
        table.retain(|_, value| value.as_table().is_none_or(|table| !table.is_empty()));
        let name = original.name.replace(char::is_control, " ");
        let card = format!("# {name} {made}.\n{table}");
        let mut files = vec![(NETWORK, network.to_bytes()), (CARD, card.into_bytes())];
        // It has learned from all that the original has, and must not be scored on that either.
        if let Some(record) = TrainingRecord::read(original.record_folder())? {
            let key = format!("{} {made}", record.key);
            let record = TrainingRecord { key, model_files: Default::default(), ..record };
            let json = serde_json::to_string_pretty(&record).expect("the record is plain data");
            files.push((RECORD_FILE, (json + "\n").into_bytes()));
        }
        Ok(Self(files))
    }

    /// The ONNX file.
    pub fn network(&self) -> &[u8] {
        let found = self.0.iter().find(|(name, _)| *name == NETWORK);
        &found.expect("a model has a network").1
    }

    /// Writes the folder whole or not at all. It must be new or empty.
    pub fn write_new(&self, folder: &Path) -> Result<()> {
        let work = reserve(folder)?;
        self.write_aside(&work, folder)?;
        work.publish(ASIDE)
    }

    /// Writes the files to [`ASIDE`] in `work`. Messages name `shown`.
    pub(super) fn write_aside(&self, work: &WorkFolder, shown: &Path) -> Result<()> {
        work.clear();
        let folder = work.path().join(ASIDE);
        let write = |(name, bytes): &(&str, Vec<u8>)| fs::write(folder.join(name), bytes);
        fs::create_dir(&folder).and_then(|()| self.0.iter().try_for_each(write)).map_err(|cause| {
            work.clear();
            Error::writing(shown, cause)
        })
    }
}

/// The folder within a [`WorkFolder`] that is to be published.
pub(super) const ASIDE: &str = "model";

/// Keeps other commands from writing to `folder`, which must be new or empty.
pub(super) fn reserve(folder: &Path) -> Result<WorkFolder> {
    let (work, there) = (WorkFolder::take(folder)?, direct_path(folder));
    if there.exists() && !there.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        work.discard();
        return Err(Error::input("something is there already")
            .in_file(folder)
            .help("remove it, or name another folder with --out"));
    }
    Ok(work)
}

/// The original's card, with its labels inside and [`NETWORK`] for its weights.
fn card(original: &Model) -> Result<Card> {
    let mut card = original.card.clone();
    if card.classes.is_none() {
        let unrenamed = |class: &String| {
            let renaming = card.label_map.iter().find(|(_, new)| *new == class);
            renaming.map_or(class, |(old, _)| old).clone()
        };
        card.labels = Some(Labels::Names(original.classes.iter().map(unrenamed).collect()));
    }
    // Reading a card for windows from end to end has dropped its `count`.
    if let Some(windows) = card.windows.as_mut().filter(|_| original.path.is_file()) {
        let written: Card = FileKind::Card.parse(&TomlSource::read(&original.path)?)?;
        windows.count = written.windows.map_or(windows.count, |written| written.count);
    }
    Ok(Card {
        label_column: None,
        backend: card.backend.filter(|_| original.python.is_none()),
        weights: WeightsSpec { onnx: Some(NETWORK.into()), ..WeightsSpec::default() },
        depends_on: None,
        architecture: None,
        network: None,
        ..card
    })
}
