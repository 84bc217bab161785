//! Saved predictions as a model, so that a model from any framework can be scored and ensembled.

mod card;
mod checks;
mod class_columns;
mod expansion;
mod extra_columns;
mod folder;
mod headings;
mod layout;
mod names;
mod scores;
pub mod spelling;
mod step;
mod sums;
mod times;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use chorus_core::files::hash_file;
use chorus_core::{
    Account, Activation, Error, Logits, MatrixOf, Result, Score, Span, Task, TomlSource,
};
use chorus_dataset::{Clip, Recording, TimeBase};
use chorus_ensemble::Track;

pub use self::card::SavedCard;
use self::names::Names;
use self::scores::{Scores, Values};
use crate::model::{Model, model_name};
use crate::name_files::settle_label_map;

/// The `backend` of saved predictions in the tables.
pub const BACKEND: &str = "saved";

/// The task and the classes of the dataset on which predictions will be scored.
pub(crate) type ScoredOn<'a> = (Task, &'a [String]);

/// All that is known of a table before it is read.
struct Reading<'a> {
    card: &'a SavedCard,
    /// The classes in the card's label file.
    labels: Option<&'a [String]>,
    dataset: Option<ScoredOn<'a>>,
}

impl Reading<'_> {
    fn task(&self) -> Option<Task> {
        self.dataset.map(|(task, _)| task)
    }

    fn dataset_classes(&self) -> &[String] {
        self.dataset.map_or(&[], |(_, classes)| classes)
    }
}

pub struct Saved {
    pub name: String,
    /// The table, or the folder of tables.
    pub path: PathBuf,
    pub hash: blake3::Hash,
    pub card: SavedCard,
    pub classes: Arc<[String]>,
    pub activation: Activation,
    /// Columns outside the dataset that are some row's answer, though nothing shows that they are classes.
    pub doubtful_classes: Vec<String>,
    /// For a list with times, the spacing of the windows that it was picked from.
    pub(crate) step: Option<Duration>,
    scores: Scores,
    names: Names,
    /// Of the files and the columns. That of the rows depends on what is scored.
    accounts: Vec<Account>,
    row_count: usize,
    unselected: Vec<String>,
    possible_times: Vec<String>,
}

impl Saved {
    /// Reads a table of predictions, a folder of them, or a card that names either. `None` if
    /// `path` is none of those.
    pub(crate) fn read(path: &Path, dataset: Option<ScoredOn<'_>>) -> Result<Option<Self>> {
        let without_card = |name: Option<&std::ffi::OsStr>| {
            let card = SavedCard {
                predictions: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                ..SavedCard::default()
            };
            let name = name.unwrap_or_default().to_string_lossy().into_owned();
            Self::of_tables(name, path, &Reading { card: &card, labels: None, dataset }).map(Some)
        };
        if folder::is_table(path) {
            return without_card(path.file_stem());
        }
        let source = match Model::card_at(path) {
            Ok(card) => TomlSource::read(&card)?,
            _ if path.is_dir() && folder::holds_tables(path) => {
                return without_card(path.file_name());
            }
            _ => return Ok(None),
        };
        if !source.parse::<toml::Table>()?.contains_key("predictions") {
            return Ok(None);
        }
        let mut card: SavedCard = source.parse()?;
        let mut read = || {
            card.check()?;
            let read_labels =
                |file: &String| chorus_dataset::read_labels(&source.resolve(file), None);
            let labels = card.labels.as_ref().map(read_labels).transpose()?;
            let read_tables = |card: &SavedCard| {
                let reading = Reading { card, labels: labels.as_deref(), dataset };
                Self::of_tables(model_name(&source), &source.resolve(&card.predictions), &reading)
            };
            if card.label_map.table.is_some() {
                // Which of a table's rows apply depends on the names as the predictions have them.
                let classes = match &labels {
                    Some(labels) => labels.clone(),
                    None => read_tables(&card)?.classes.to_vec(),
                };
                settle_label_map(&mut card.label_map, &classes, "the table", &source)?;
            }
            read_tables(&card)
        };
        read().map(Some).map_err(|error| if error.has_key() { source.locate(error) } else { error })
    }

    fn of_tables(name: String, path: &Path, reading: &Reading<'_>) -> Result<Self> {
        let (rows, files, hash) = if path.is_dir() {
            folder::read(path, reading).map(|(rows, files, hash)| (rows, Some(files), hash))?
        } else {
            (layout::read(path, None, reading)?, None, hash_file(path)?)
        };
        let refuse = |cause: &str, help: &str| Err(Error::input(cause).in_file(path).help(help));
        let Some(mut rows) = rows else {
            return refuse(
                "there are no rows",
                "save a row for each clip or window; where nothing was found, one with an empty label",
            );
        };
        if rows.segments.is_empty() {
            return refuse(
                "no row is among the card's `rows`",
                "write each value as the table does",
            );
        }
        let doubtful_classes =
            extra_columns::leave_out(&mut rows, reading).map_err(|error| error.in_file(path))?;
        let row_count = rows.segments.len() + rows.unselected.len();
        let scores = Scores::new(rows.segments, rows.answers, reading)
            .map_err(|error| error.in_file(path))?;
        Ok(Self {
            name,
            path: path.to_owned(),
            hash,
            card: reading.card.clone(),
            classes: scores.classes.clone().into(),
            activation: scores.activation,
            doubtful_classes,
            step: scores.is_list.then(|| step::of_list(&scores.segments)).flatten(),
            names: Names::new(&scores.segments),
            scores,
            accounts: files.into_iter().chain([rows.columns]).collect(),
            row_count,
            unselected: rows.unselected,
            possible_times: rows.possible_times,
        })
    }

    pub fn summary(&self) -> String {
        let unit = if self.is_timed() { "windows" } else { "clips" };
        let kind = match self.scores.values {
            Values::Logits(_) => "logits",
            Values::Probabilities(_) => "probabilities",
        };
        let activation = match self.activation {
            Activation::Softmax => "softmax",
            Activation::Sigmoid => "sigmoid",
        };
        format!(
            "saved predictions for {} {unit}, read as {activation} {kind}",
            self.scores.segments.len()
        )
    }

    /// Whether it is a list of detections or answers, and does not have a column for each class.
    pub fn is_list(&self) -> bool {
        self.scores.is_list
    }

    /// Whether its classes are only those that it happens to name, so that it may know others.
    pub fn may_know_other_classes(&self) -> bool {
        self.is_list() && self.card.labels.is_none()
    }

    pub fn is_timed(&self) -> bool {
        self.scores.segments[0].1.is_some()
    }

    /// Where the last of a clip's windows ends, if it has any.
    pub fn last_end(&self, clip: &Clip) -> Option<f64> {
        let windows = self.segments_of(clip).iter().filter_map(|row| self.scores.segments[*row].1);
        windows.map(|window| window.end).reduce(f64::max)
    }

    /// The track of a clip that lasts `seconds`, and that [`check_covers`](Self::check_covers) has passed.
    pub fn track(&self, recording: &Recording, seconds: f64) -> Track {
        let base = self.time_base(recording).expect("the times were checked");
        let whole = Span { start: 0.0, end: seconds };
        let mut rows: Vec<(Span, usize)> = self
            .segments_of(&recording.clip)
            .iter()
            .map(|&row| (self.real_window(row, recording, base).unwrap_or(whole), row))
            .filter(|(window, _)| *window != times::NO_WINDOW && window.start < seconds)
            .collect();
        // Windows that start together must not be in the order of the table's rows.
        rows.sort_by(|(a, _), (b, _)| a.start.total_cmp(&b.start).then(a.end.total_cmp(&b.end)));
        let (mut windows, rows): (Vec<Span>, Vec<usize>) = rows.into_iter().unzip();
        match &self.scores.values {
            Values::Logits(all) => {
                Track::from_logits(windows, Logits(pick(all, &rows)), self.activation)
            }
            Values::Probabilities(all) if self.scores.is_list => {
                let (mut scores, silences) = (pick(all, &rows), gaps(&windows, seconds));
                scores.extend(&vec![Score::ZERO; silences.len() * self.classes.len()]);
                windows.extend(silences);
                let expansion =
                    if base == TimeBase::File { recording.header.expansion() } else { 1.0 };
                Track::from_detections(windows, scores.into(), self.activation)
                    .with_step(self.step.map(|step| step.div_f64(expansion)))
            }
            Values::Probabilities(all) => {
                Track::from_probabilities(windows, pick(all, &rows).into(), self.activation)
            }
        }
    }

    fn segments_of(&self, clip: &Clip) -> &[usize] {
        self.names.of(clip).ok().flatten().map_or(&[], |name| &self.names.segments[name])
    }
}

fn pick<T: Copy + Default>(all: &MatrixOf<T>, rows: &[usize]) -> MatrixOf<T> {
    MatrixOf::new(all.column_count(), rows.iter().flat_map(|row| all.row(*row)).copied().collect())
}

/// The stretches of a recording that no window covers.
fn gaps(windows: &[Span], seconds: f64) -> Vec<Span> {
    const MIN_GAP_SECONDS: f64 = 0.01;
    let mut sorted = windows.to_vec();
    sorted.sort_by(|a, b| a.start.total_cmp(&b.start));
    let mut gaps = Vec::new();
    let mut reached = 0.0;
    for window in sorted.into_iter().chain([Span { start: seconds, end: seconds }]) {
        if window.start - reached > MIN_GAP_SECONDS || windows.is_empty() {
            gaps.push(Span { start: reached, end: window.start });
        }
        reached = window.end.max(reached);
    }
    gaps
}
