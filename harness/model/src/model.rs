//! A model as resolved from its card: labels, front end and network, but no engine yet.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chorus_audio::{AstPreprocessor, FrontEnd, WindowSpec};
use chorus_birdnet::BirdnetFrontEnd;
use chorus_core::backend::{Backend, Format, Network};
use chorus_core::encode::Choice;
use chorus_core::files::{display_path, folder_of};
use chorus_core::written::within;
use chorus_core::{Activation, Error, HashedFile, Key, Result, TomlSource, finish_publishing};
use chorus_dataset::Dataset;
use chorus_ensemble::columns_of;
use chorus_graph::{Architecture, AstFolder, Graph};
use serde::{Deserialize, Serialize};

use crate::card::{Card, Labels, OutputAxis};
use crate::name_files::settle_label_map;
use crate::own_classes;
use crate::python::PythonModel;
use crate::training::{TrainingRecord, record_folder};
use crate::weights::Origin;

const CARD_FILE: &str = "model.toml";

/// Which windows of a recording a model scores. The two differ only for a card with `count`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Windows {
    /// As its card says. With `count` that is a sample, which serves for one answer to a whole clip.
    AsCard,
    /// From one end of the recording to the other, as any answer with times needs.
    EndToEnd,
}

impl Windows {
    /// Those that a dataset's labels need.
    pub fn for_dataset(dataset: &Dataset) -> Self {
        if dataset.has_windows() { Self::EndToEnd } else { Self::AsCard }
    }

    /// Changes a `[windows]` table to give these windows.
    pub fn apply(self, spec: &mut WindowSpec) {
        if self == Self::EndToEnd {
            spec.count = None;
        }
    }
}

pub struct Model {
    /// Its folder's name, or its card's if that is not `model.toml`.
    pub name: String,
    /// The card's path.
    pub path: PathBuf,
    /// With what a Hugging Face folder supplies filled in.
    pub card: Card,
    pub classes: Arc<[String]>,
    pub activation: Activation,
    pub front_end: Arc<FrontEnd>,
    /// Where set, it turns the front end's waveform into the network's input.
    pub birdnet: Option<BirdnetFrontEnd>,
    pub origin: Origin,
    pub network: Network,
    pub python: Option<PythonModel>,
    /// Covers the network and all its weights.
    pub network_key: Key,
    /// The files that engines read, which must stay as `network_key` found them.
    pub network_files: Vec<HashedFile>,
    /// Whether the network's file shows that it takes only features, and gives one row of scores.
    pub declares_one_row: bool,
}

impl Model {
    /// The card of a model that is named by its folder or by the card itself.
    pub fn card_at(path: &Path) -> Result<PathBuf> {
        let card = if path.is_dir() { path.join(CARD_FILE) } else { path.to_owned() };
        if !card.exists() {
            finish_publishing(folder_of(&card));
        }
        let draft = "name a model's folder or its card; `bench init --model FILE` drafts a card from a weights file";
        match card.metadata() {
            Ok(_)
                if card
                    .extension()
                    .is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) =>
            {
                Ok(card)
            }
            Ok(_) => Err(Error::input("this is not a model card").in_file(path).help(draft)),
            Err(cause) if path.is_dir() => Err(Error::reading(&card, &cause)
                .help(format!("{draft}, and `bench init --dataset DIR` a dataset file from recordings"))),
            Err(cause) => Err(Error::reading(&card, &cause).help(
                "check the path, which in a TOML file is relative to that file; a recipe's model needs `bench train` first",
            )),
        }
    }

    /// Reads a model by its folder or its card.
    pub fn read(path: &Path, windows: Windows, offline: bool) -> Result<Self> {
        Self::from_source(&TomlSource::read(&Self::card_at(path)?)?, windows, offline)
    }

    /// Reads a model from its card's text.
    pub fn from_source(source: &TomlSource, windows: Windows, offline: bool) -> Result<Self> {
        let card = chorus_core::FileKind::Card.parse(source)?;
        // An error about the weights or the labels names their file, and needs no second name.
        Self::resolve(card, source, windows, offline)
            .map_err(|error| if error.has_key() { source.locate(error) } else { error })
    }

    fn resolve(
        mut card: Card,
        source: &TomlSource,
        windows: Windows,
        offline: bool,
    ) -> Result<Self> {
        let origin = Origin::of(&card, source, offline)?;
        let own_labels = match &origin {
            Origin::Checkpoint(Architecture::Ast, path)
                if card.audio.is_none()
                    || card.windows.is_none()
                    || card.features.is_none()
                    || card.labels.is_none() =>
            {
                Some(fill_from_ast_folder(&mut card, AstFolder::read(path)?))
            }
            _ => None,
        };
        let mut classes = read_classes(&mut card, source, own_labels)?;
        let background = card.background.iter().flat_map(|names| names.iter());
        columns_of(background, &classes, "the model").map_err(|error| error.at("background"))?;
        card.settle_further_inputs()?;
        // The card is checked as written, so that a wrong one is wrong for every command.
        let mut front_end = front_end(&card)?;
        if let Some(spec) = card.windows.as_mut().filter(|spec| spec.count.is_some()) {
            windows.apply(spec);
            front_end = self::front_end(&card)?;
        }
        card.pooling
            .map_or(Ok(()), |pooling| pooling.check())
            .map_err(|error| error.at("pooling"))?;
        if card.activation == Activation::Softmax && classes.len() == 1 {
            return Err(Error::input("a softmax over one class is always 1")
                .help("use activation = \"sigmoid\" for a single output")
                .at("activation"));
        }
        check_output_layout(&card, classes.len())?;
        let python = PythonModel::of(&card, source)?;
        let mut prepared = origin.prepare(&card, source.path(), &front_end, classes.len())?;
        if let Some(python) = &python {
            python.add_to(&mut prepared);
        }
        if let Some(own) = prepared.own_classes.as_ref().filter(|_| card.labels.is_some()) {
            own_classes::put_in_order(&mut classes, own, &card.label_map)?;
        }
        let model = Self {
            name: model_name(source),
            path: source.path().to_owned(),
            activation: card.activation,
            card,
            classes: classes.into(),
            front_end: Arc::new(front_end),
            birdnet: prepared.birdnet,
            origin,
            network: prepared.network,
            python,
            network_key: prepared.key,
            network_files: prepared.files,
            declares_one_row: prepared.declares_one_row,
        };
        model.with_trained_features()
    }

    /// A model that Chorus trained keeps the features that it learned from.
    fn with_trained_features(mut self) -> Result<Self> {
        let trained = self.trained_db_multiplier()?;
        if let Some(features) = self.card.features.as_mut().filter(|_| trained.is_some()) {
            features.db_multiplier = trained;
            self.front_end = Arc::new(front_end(&self.card)?);
        }
        Ok(self)
    }

    /// Whether `backend` reads the network, or the Python code that it was exported from.
    pub fn is_read_by(&self, backend: &dyn Backend) -> bool {
        backend.reads(self.network.format)
            || (self.python.is_some() && backend.reads(Format::Python))
    }

    /// The shape of one input of [`Model::network`].
    pub fn input_shape(&self) -> Vec<usize> {
        self.birdnet
            .as_ref()
            .map_or_else(|| self.front_end.input_shape().to_vec(), BirdnetFrontEnd::input_shape)
    }

    /// Turns one window's features into the network's input, at the end of `inputs`.
    pub fn append_input(&self, features: &[f32], inputs: &mut Vec<f32>) {
        let Some(birdnet) = &self.birdnet else { return inputs.extend_from_slice(features) };
        let start = inputs.len();
        inputs.resize(start + birdnet.input_shape().iter().product::<usize>(), 0.0);
        birdnet.apply(features, &mut inputs[start..]);
    }

    /// The front end with its windows moved in time.
    pub fn shifted_front_end(&self, seconds: f64) -> Result<Arc<FrontEnd>> {
        if seconds == 0.0 {
            return Ok(Arc::clone(&self.front_end));
        }
        if self.card.has_state() {
            return Err(Error::input("the windows of a model with `state` cannot be shifted")
                .in_file(&self.path)
                .help("remove the shift: its windows must follow each other from the recording's start"));
        }
        Ok(Arc::new(front_end(&self.card)?.shifted(seconds)))
    }

    /// The network as a graph; `None` for a TFLite file.
    pub fn graph(&self) -> Result<Option<Graph>> {
        self.origin.graph(&self.card, self.front_end.input_shape(), self.classes.len())
    }

    pub fn summary(&self) -> String {
        let weights = if self.card.weights.random.is_some() { ", random weights" } else { "" };
        format!("{}{weights}", self.front_end.summary())
    }

    /// Covers the network, and what the card gives its further inputs.
    pub fn fed_network_key(&self) -> Key {
        match self.card.further_inputs() {
            further if further.is_empty() => self.network_key,
            further => Key::of((self.network_key, further)),
        }
    }

    /// Changes when the model's answers can.
    pub fn content_key(&self) -> Key {
        let key = Key::of((
            self.fed_network_key(),
            self.front_end.fingerprint(),
            &self.card.output,
            self.card.emits.map(Choice),
            Choice(self.activation),
            &*self.classes,
        ));
        let layout = self.card.output_layout.as_ref();
        layout.map_or(key, |axes| Key::of((key, Vec::from_iter(axes.iter().map(Choice)))))
    }

    /// What messages call the place where the labels are written.
    pub fn label_source(&self) -> &str {
        match &self.card.labels {
            Some(Labels::File(file)) => file,
            _ => "the label list",
        }
    }

    /// The error for a network that has `outputs` scores where the card has another number of labels.
    pub fn wrong_width(&self, outputs: usize) -> Error {
        let labels = self.label_source();
        Error::input(format!(
            "{} lists {} labels, but {} has {outputs} outputs",
            display_path(&self.path),
            self.classes.len(),
            display_path(&self.network.path)
        ))
        .help(format!("{labels} needs one entry per output, in the model's order"))
    }

    /// Where its `training.json` lies, if it has one.
    pub fn record_folder(&self) -> &Path {
        record_folder(&self.path, &self.network.path)
    }

    /// The `db_multiplier` that Chorus trained it with, where its card leaves that to a default
    /// that has changed since 0.1.0.
    fn trained_db_multiplier(&self) -> Result<Option<f64>> {
        if !self.card.features.as_ref().is_some_and(|spec| spec.has_changed_db_default()) {
            return Ok(None);
        }
        let record = TrainingRecord::read(self.record_folder())?;
        Ok(record.map(|record| record.db_multiplier.unwrap_or(20.0)))
    }
}

fn front_end(card: &Card) -> Result<FrontEnd> {
    let missing = |table: &str, example: &str| {
        Error::input(format!("the card has no [{table}]"))
            .help(format!("add it, with `{example}` as in training"))
            .at(table)
    };
    let audio = card.audio.as_ref().ok_or_else(|| missing("audio", "sample_rate"))?;
    let windows = card.windows.as_ref().ok_or_else(|| missing("windows", "seconds"))?;
    let front_end = FrontEnd::new(audio, windows, card.features.as_ref())?;
    Ok(if card.has_state() { front_end.evenly_spaced() } else { front_end })
}

fn check_output_layout(card: &Card, classes: usize) -> Result<()> {
    use OutputAxis::{Classes, Frames};
    match card.output_layout.as_deref() {
        None | Some([Frames, Classes] | [Classes, Frames]) => Ok(()),
        Some([Frames]) if classes == 1 => Ok(()),
        Some(_) => Err(Error::input(
            "`output_layout` needs \"frames\" once, and \"classes\" once if there are several",
        )
        .help("write it like [\"frames\", \"classes\"], without the batch axis")
        .at("output_layout")),
    }
}

/// Returns the folder's labels.
fn fill_from_ast_folder(card: &mut Card, folder: AstFolder) -> Vec<String> {
    let (mean, std) = folder.normalization.unwrap_or_default();
    let preprocessor = AstPreprocessor {
        sampling_rate: folder.sample_rate,
        num_mel_bins: folder.mels,
        max_length: folder.frames,
        do_normalize: folder.normalization.is_some(),
        mean: mean.into(),
        std: std.into(),
    };
    let (audio, windows, features) = preprocessor.specs();
    card.audio.get_or_insert(audio);
    card.windows.get_or_insert(windows);
    card.features.get_or_insert(features);
    folder.labels
}

fn read_classes(
    card: &mut Card,
    source: &TomlSource,
    own_labels: Option<Vec<String>>,
) -> Result<Vec<String>> {
    let mut classes = match (&card.labels, card.classes, own_labels) {
        (Some(labels), None, _) => {
            labels.read(card.label_column.as_deref(), source).map_err(|error| error.at("labels"))?
        }
        (None, Some(count), _) => within("classes", count, 1..=1_000_000)
            .map(|()| (0..count).map(|class| format!("class {class}")).collect())?,
        (None, None, Some(labels)) => labels,
        _ => {
            let error = Error::input("a card needs either `labels` or `classes`");
            return Err(error.help("add `labels = \"labels.txt\"`, a file with one line per output; a count of `classes` serves for timing").at("labels"));
        }
    };
    settle_label_map(&mut card.label_map, &classes, "the model", source)?;
    rename_classes(&mut classes, &card.label_map)?;
    Ok(classes)
}

/// A model's name: its folder's, or its card's if that is not `model.toml`.
pub(crate) fn model_name(card: &TomlSource) -> String {
    let is_usual = card.path().file_name().is_some_and(|name| name.eq_ignore_ascii_case(CARD_FILE));
    if is_usual { chorus_core::files::folder_name(folder_of(card.path())) } else { card.stem() }
}

/// Applies a card's `label_map`, and refuses two classes of one name.
pub(crate) fn rename_classes(
    classes: &mut [String],
    label_map: &BTreeMap<String, String>,
) -> Result<()> {
    let columns = columns_of(label_map.keys(), classes, "the model");
    let columns = columns.map_err(|error| error.at("label_map"))?;
    for (column, renamed) in columns.into_iter().zip(label_map.values()) {
        classes[column].clone_from(renamed);
    }
    let mut seen = HashSet::new();
    if let Some(twice) = classes.iter().find(|class| !seen.insert(*class)) {
        return Err(Error::input(format!("two outputs are called `{twice}`"))
            .help("classes are matched by name, so give each output its own")
            .at("labels"));
    }
    Ok(())
}
