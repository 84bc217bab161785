//! Saved predictions as a model, so that a model from any framework can be scored and ensembled.

mod layout;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chorus_core::files::hash_file;
use chorus_core::written::within;
use chorus_core::{
    Activation, Error, Logits, Matrix, Probabilities, Result, Span, TomlSource, list_some,
};
use chorus_dataset::{Clip, Dataset, Recording};
use chorus_ensemble::{Pooling, Track};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::layout::SavedScores;
use crate::card::Emits;
use crate::model::{Model, model_name, rename_classes};

/// The `backend` of saved predictions in the tables.
pub const BACKEND: &str = "saved";
const EXTENSIONS: [&str; 4] = ["csv", "tsv", "parquet", "jsonl"];

/// What a table of predictions cannot say of itself.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SavedCard {
    pub predictions: String,
    pub activation: Option<Activation>,
    pub emits: Option<Emits>,
    pub pooling: Option<Pooling>,
    /// The length of a window, where the table gives only one of its ends.
    pub window_seconds: Option<f64>,
    /// All the classes of a list of detections, which names only those that it found.
    pub labels: Option<String>,
    #[serde(default)]
    pub label_map: BTreeMap<String, String>,
    /// The column that holds the answers, where the table leaves that in doubt.
    pub label_column: Option<String>,
    /// Columns that are not classes.
    #[serde(default)]
    pub ignore: Vec<String>,
}

pub struct Saved {
    pub name: String,
    /// The table.
    pub path: PathBuf,
    pub hash: blake3::Hash,
    pub card: SavedCard,
    pub classes: Arc<[String]>,
    pub activation: Activation,
    holds_logits: bool,
    scores: SavedScores,
    /// The rows of each recording, by the name that the table gives it.
    rows: HashMap<String, Vec<usize>>,
    /// The table's names by their last part without its extension.
    by_stem: HashMap<String, Vec<String>>,
}

impl Saved {
    /// Reads a table of predictions, or a card that names one. `None` if `path` is neither.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        if path
            .extension()
            .is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
        {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let card = SavedCard {
                predictions: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                ..SavedCard::default()
            };
            return Self::of_table(name, path.to_owned(), card, None).map(Some);
        }
        let Ok(card) = Model::card_at(path) else { return Ok(None) };
        let source = TomlSource::read(&card)?;
        if !source.parse::<toml::Table>()?.contains_key("predictions") {
            return Ok(None);
        }
        let card: SavedCard = source.parse()?;
        let read = || {
            if let Some(seconds) = card.window_seconds {
                within("window_seconds", seconds, 0.001..=86_400.0)?;
            }
            if let Some(pooling) = card.pooling {
                pooling.check().map_err(|error| error.at("pooling"))?;
            }
            let classes = card
                .labels
                .as_ref()
                .map(|file| chorus_dataset::read_labels(&source.resolve(file), None))
                .transpose()?;
            Self::of_table(
                model_name(&source),
                source.resolve(&card.predictions),
                card.clone(),
                classes,
            )
        };
        read().map(Some).map_err(|error| if error.has_key() { source.locate(error) } else { error })
    }

    fn of_table(
        name: String,
        path: PathBuf,
        card: SavedCard,
        classes: Option<Vec<String>>,
    ) -> Result<Self> {
        let mut scores = layout::read(&path, &card, classes)?;
        rename_classes(&mut scores.classes, &card.label_map)
            .map_err(|error| error.in_file(&path))?;
        let (activation, holds_logits) =
            activation_and_kind(&card, &scores).map_err(|error| error.in_file(&path))?;
        let mut rows: HashMap<String, Vec<usize>> = HashMap::new();
        for (row, (file, _)) in scores.segments.iter().enumerate() {
            rows.entry(file.replace('\\', "/")).or_default().push(row);
        }
        let mut by_stem: HashMap<String, Vec<String>> = HashMap::new();
        for file in rows.keys() {
            by_stem.entry(stem(file).to_owned()).or_default().push(file.clone());
        }
        Ok(Self {
            name,
            hash: hash_file(&path)?,
            path,
            card,
            classes: scores.classes.clone().into(),
            activation,
            holds_logits,
            scores,
            rows,
            by_stem,
        })
    }

    pub fn summary(&self) -> String {
        let unit = if self.is_timed() { "windows" } else { "clips" };
        format!("saved predictions for {} {unit}", self.scores.segments.len())
    }

    fn is_timed(&self) -> bool {
        self.scores.segments[0].1.is_some()
    }

    /// Refuses detections that would be ignored in silence: if most start after their recording
    /// ends, or if some name an unknown recording while a `scored` one has no row.
    pub fn check_rows_are_used(&self, dataset: &Dataset, scored: &[Recording]) -> Result<()> {
        let mut rows = 0;
        let mut late = Vec::new();
        let mut without_rows = 0;
        for Recording { clip, header, .. } in scored.iter().filter(|_| self.is_timed()) {
            let Some(name) = self.name_of(clip)? else {
                without_rows += 1;
                continue;
            };
            let starts =
                self.rows[name].iter().filter_map(|row| Some(self.scores.segments[*row].1?.start));
            let seconds = header.seconds().unwrap_or(f64::INFINITY);
            rows += self.rows[name].len();
            late.extend(
                starts.filter(|start| *start > seconds).map(|start| (name, start, seconds)),
            );
        }
        if let Some((name, start, seconds)) = late.first().filter(|_| 2 * late.len() > rows) {
            let cause = format!(
                "most rows start after their recording ends, as at {start} s in {name}, which lasts {seconds:.1} s"
            );
            return Err(Error::input(cause)
                .in_file(&self.path)
                .help("times are seconds from the recording's start"));
        }
        if without_rows == 0 {
            return Ok(());
        }
        // The dataset's filters may have left some of the table's recordings out.
        let files = chorus_audio::files_under(&dataset.root)?;
        let present = files.iter().filter_map(|(path, _)| path.file_name()?.to_str()).map(stem);
        let known =
            dataset.clips.iter().filter_map(|clip| self.name_of(clip).ok()?).map(|name| stem(name));
        let known: BTreeSet<&str> = known.chain(present).collect();
        let unknown: BTreeSet<&String> =
            self.rows.keys().filter(|name| !known.contains(stem(name))).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let cause = format!(
            "{without_rows} scored clips have no row, and these names fit no clip of {}: {}",
            dataset.name,
            list_some(unknown, 5)
        );
        Err(Error::input(cause)
            .in_file(&self.path)
            .help("mend the names, or remove the rows of other recordings"))
    }

    /// Refuses clips that the table lacks, and rows that fit more than one clip.
    pub fn check_covers<'a>(&self, clips: impl IntoIterator<Item = &'a Clip>) -> Result<()> {
        let mut owners = HashMap::new();
        let mut missing = Vec::new();
        for clip in clips {
            match self.name_of(clip)? {
                Some(name) if owners.get(name).is_some_and(|owner| *owner != &clip.id) => {
                    return Err(self
                        .ambiguous(format!("`{name}` could be {} or {}", owners[name], clip.id)));
                }
                Some(name) => _ = owners.insert(name, &clip.id),
                None => missing.push(&clip.name),
            }
        }
        // A detector lists nothing for a recording in which it found nothing.
        let may_omit = self.scores.is_sparse && self.is_timed() && !owners.is_empty();
        if missing.is_empty() || may_omit {
            return Ok(());
        }
        let error = Error::input(format!(
            "there is no prediction for {} clips: {}",
            missing.len(),
            list_some(&missing, 10)
        ));
        Err(error.in_file(&self.path).help(format!(
            "name each by its path or its file name; the table's first is `{}`",
            self.scores.segments[0].0
        )))
    }

    /// Refuses a list whose labels are the true ones for every clip: people save those beside their scores.
    pub fn check_is_not_the_truth(&self, dataset: &Dataset, scored: &[Recording]) -> Result<()> {
        let in_milliseconds = |span: Option<Span>| {
            span.map(|span| [span.start, span.end].map(|time| (time * 1e3).round() as i64))
        };
        // In a binary task only the positives are compared, since the negatives go by many names.
        let is_compared = |(_, class): &(Option<[i64; 2]>, &String)| {
            dataset.positive.is_none_or(|positive| **class == dataset.classes[positive])
        };
        let equals_the_truth = |Recording { clip, header, .. }: &Recording| {
            let rows = self.rows_of(clip);
            let prediction = |row: &usize| {
                let (class, score) = self.scores.values.top(*row);
                (score > 0.0)
                    .then(|| (in_milliseconds(self.scores.segments[*row].1), &self.classes[class]))
            };
            let predictions: BTreeSet<_> =
                rows.iter().filter_map(prediction).filter(is_compared).collect();
            let equals = |truth: Vec<(Option<Span>, usize)>| {
                let truth = truth
                    .into_iter()
                    .map(|(span, label)| (in_milliseconds(span), &dataset.classes[label]));
                truth.filter(is_compared).collect::<BTreeSet<_>>() == predictions
            };
            let events =
                clip.events.iter().filter_map(|event| Some((Some(event.span), event.label?)));
            let windows = header
                .seconds()
                .and_then(|seconds| dataset.windows(clip, seconds))
                .unwrap_or_default();
            let windows = windows
                .iter()
                .flat_map(|(span, labels)| labels.iter().map(|label| (Some(*span), *label)));
            equals(clip.labels.iter().map(|label| (None, *label)).collect())
                || (!clip.events.is_empty()
                    && (equals(events.collect()) || equals(windows.collect())))
        };
        if self.scores.is_one_label_a_row
            && self.card.label_column.is_none()
            && scored.iter().all(equals_the_truth)
        {
            let error = Error::input(
                "the table's labels are the true ones for every clip, so they are probably not predictions",
            );
            return Err(error.in_file(&self.path).help("name the score's column after its class; or, if they are predictions, name their column as `label_column` in a card"));
        }
        Ok(())
    }

    /// The track of a clip that lasts `seconds`, and that [`check_covers`](Self::check_covers) has passed.
    pub fn track(&self, clip: &Clip, seconds: f64) -> Track {
        let whole = Span { start: 0.0, end: seconds };
        let rows = self.rows_of(clip);
        let mut windows: Vec<Span> =
            rows.iter().map(|&row| self.scores.segments[row].1.unwrap_or(whole)).collect();
        let mut values = Matrix::zeros(0, self.classes.len());
        rows.iter().for_each(|&row| values.extend(self.scores.values.row(row)));
        if self.scores.is_sparse {
            let silences = gaps(&windows, seconds);
            values.extend(&vec![0.0; silences.len() * self.classes.len()]);
            windows.extend(silences);
        }
        if self.holds_logits {
            Track::from_logits(windows, Logits(values), self.activation)
        } else if self.scores.is_sparse {
            Track::from_detections(windows, Probabilities::from(values), self.activation)
        } else {
            Track::from_probabilities(windows, Probabilities::from(values), self.activation)
        }
    }

    fn rows_of(&self, clip: &Clip) -> &[usize] {
        self.name_of(clip).ok().flatten().map_or(&[], |name| &self.rows[name])
    }

    /// The table's name for a clip: its path, perhaps under other folders, or its file name, with or without the extension.
    fn name_of(&self, clip: &Clip) -> Result<Option<&String>> {
        if let Some((name, _)) =
            [&clip.id, &clip.name].into_iter().find_map(|name| self.rows.get_key_value(name))
        {
            return Ok(Some(name));
        }
        let own = without_extension(&clip.id);
        let fits = |name: &&String| {
            let name = without_extension(name);
            let ends_with = |long: &str, short: &str| {
                long.strip_suffix(short).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
            };
            ends_with(name, own) || ends_with(own, name)
        };
        let fitting: BTreeSet<&String> =
            self.by_stem.get(stem(&clip.id)).into_iter().flatten().filter(fits).collect();
        if fitting.len() > 1 {
            return Err(self.ambiguous(format!(
                "{} could be any of {}",
                clip.id,
                list_some(fitting, 5)
            )));
        }
        // BirdCLEF 2021 leaves the date out: `7019_COR` is `7019_COR_20190904.ogg`.
        let undated = || {
            stem(&clip.id)
                .rsplit_once('_')
                .filter(|(_, date)| date.len() == 8 && date.parse::<u32>().is_ok())
                .and_then(|(rest, _)| self.rows.get_key_value(rest))
        };
        Ok(fitting.first().copied().or_else(|| Some(undated()?.0)))
    }

    fn ambiguous(&self, cause: String) -> Error {
        Error::input(cause)
            .in_file(&self.path)
            .help("name each clip by its path under the dataset's root")
    }
}

fn without_extension(name: &str) -> &str {
    name.rsplit_once('.')
        .filter(|_| chorus_audio::decode::is_audio_file(Path::new(name)))
        .map_or(name, |(rest, _)| rest)
}

fn stem(name: &str) -> &str {
    without_extension(name).rsplit('/').next().unwrap_or_default()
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

/// The activation, and whether the scores are logits. The whole table decides, never one row.
fn activation_and_kind(card: &SavedCard, scores: &SavedScores) -> Result<(Activation, bool)> {
    let outside = scores.values.values().iter().find(|value| !(0.0..=1.0).contains(*value));
    let sums_to_one = || {
        scores.classes.len() > 1
            && scores.values.rows().all(|row| (row.iter().sum::<f32>() - 1.0).abs() < 0.01)
    };
    match (outside, card.emits, card.activation) {
        (Some(value), Some(Emits::Probabilities), _) => {
            Err(Error::input(format!("the score {value} is not a probability"))
                .help("set `emits = \"logits\"` in the card"))
        }
        (_, Some(Emits::Logits), _) if scores.is_sparse => {
            Err(Error::input("a list of detections cannot hold logits")
                .help("remove `emits`, or save a column for each class"))
        }
        (Some(_), _, Some(activation)) | (None, Some(Emits::Logits), Some(activation)) => {
            Ok((activation, true))
        }
        (Some(_), _, None) | (None, Some(Emits::Logits), None) => {
            let error = Error::input(
                "the scores are logits, and nothing says which activation follows them",
            );
            Err(error.help("name a card with `predictions = \"this file\"` and `activation = \"softmax\"` or \"sigmoid\"; if a column is no class, list it under `ignore`"))
        }
        (None, _, Some(activation)) => Ok((activation, false)),
        (None, _, None) => Ok((
            if scores.has_graded_scores && sums_to_one() {
                Activation::Softmax
            } else {
                Activation::Sigmoid
            },
            false,
        )),
    }
}
