//! Scoring unlabelled audio, a few files at a time.

mod checks;
mod class_columns;
mod event_files;
mod events;
mod output;
mod settings;
mod start_time;
mod table;

use std::path::{Path, PathBuf};

use chorus_audio::{decode, files_under};
use chorus_core::written::within;
use chorus_core::{Error, Probabilities, Result, Score, Span, list_some};
use chorus_ensemble::{Hierarchy, Taxonomy, align};
use chorus_model::{Catalogue, Folds, Model, System, Windows, read_taxonomy};

use self::class_columns::ClassColumns;
pub use self::output::Format;
use self::output::Output;
use self::start_time::StartTime;
pub use self::start_time::TimeSource;
use crate::engines::Request;
use crate::inputs::{Input, find_inputs};
use crate::journal::Work;
use crate::scoring::Facts;
use crate::{Classifier, Env, FileOptions, FilesSummary, ScoredFile};

const BIRDCLEF_WINDOW_SECONDS: f64 = 5.0;
pub const DEFAULT_HIERARCHY_THRESHOLD: f32 = Hierarchy::DEFAULT_THRESHOLD;

/// What to score, and where the answers go.
#[derive(Debug, Clone, Default)]
pub struct Prediction {
    /// A model's folder or card, or an ensemble file.
    pub system: PathBuf,
    /// Files and folders.
    pub audio: Vec<PathBuf>,
    pub format: Format,
    /// A file, or a folder for formats that have one file for each recording. Standard output if `None`.
    pub out: Option<PathBuf>,
    pub overwrite: bool,
    pub per_clip: bool,
    /// Answers on this grid in place of the model's own windows.
    pub window_seconds: Option<f64>,
    /// A row for each of the highest classes, in place of a column for every class.
    pub top: Option<usize>,
    /// The score from which a class is listed, if it also reaches the system's own threshold.
    pub threshold: Option<f32>,
    /// A taxonomy file, and the probability that a hierarchical answer needs.
    pub taxonomy: Option<(PathBuf, f32)>,
    /// A file that [lists](chorus_dataset::read_classes) the columns of a submission.
    pub classes: Option<PathBuf>,
    pub flags: bool,
    /// Adds each row's or event's date and time.
    pub datetime: Option<TimeSource>,
    pub channel: Option<usize>,
    pub skip_unreadable: bool,
}

/// One recording's scores.
struct Answer<'a> {
    /// Its place among the inputs.
    index: usize,
    input: &'a Input,
    facts: Facts,
    start: Option<StartTime>,
    windows: Vec<Span>,
    scores: Probabilities,
}

impl Answer<'_> {
    /// The classes that reach the system's own threshold and the one that the user `asked` for.
    /// `default` holds for a class that has neither.
    fn present(
        &self,
        window: usize,
        asked: Option<f32>,
        default: f32,
    ) -> impl Iterator<Item = usize> {
        let lowest = Score::lowest_reaching(asked.unwrap_or(0.0));
        let present = self.scores.present(window, asked.unwrap_or(default));
        present.filter(move |class| self.scores.row(window)[*class] >= lowest)
    }
}

/// What turns scores into words.
struct Vocabulary<'a> {
    system: &'a System,
    /// The band that its models listen to.
    band_hz: [f64; 2],
    hierarchy: Option<(Taxonomy, Hierarchy, f32)>,
    class_columns: ClassColumns,
    /// The classes that are no detection.
    background: Vec<usize>,
}

impl Prediction {
    /// Scores every file, and writes the answers. After an interruption, the same prediction goes
    /// on where it stopped, unless it writes to standard output.
    pub fn run(&self, env: &Env) -> Result<FilesSummary> {
        let hierarchy_threshold = self.taxonomy.as_ref().map_or(0.0, |(_, threshold)| *threshold);
        within("--top", self.top.unwrap_or(1), 1..=1_000_000)?;
        within("--threshold", self.threshold.unwrap_or(0.0), 0.0..=1.0)?;
        within("--hierarchy-threshold", hierarchy_threshold, 0.0..=1.0)?;
        within("--window-seconds", self.window_seconds.unwrap_or(1.0), 0.01..=86_400.0)?;
        self.check_options()?;
        env.install(|| self.score(env))
    }

    fn score(&self, env: &Env) -> Result<FilesSummary> {
        let windows = if self.per_clip { Windows::AsCard } else { Windows::EndToEnd };
        let system =
            Catalogue::new(windows, Folds::Averaged, env.is_offline()).system_at(&self.system)?;
        // A competition hides its test recordings until the notebook has run once without them.
        let is_rehearsal =
            self.format == Format::Birdclef && self.audio.iter().all(|path| is_empty_folder(path));
        let inputs =
            if is_rehearsal { Vec::new() } else { find_inputs(&self.audio, self.skip_unreadable)? };
        let (starts, start_warning) = match self.datetime {
            Some(source) => start_time::find_all(&inputs, source)?,
            None => (vec![None; inputs.len()], None),
        };
        let mut request = Request::default_in(env)?;
        request.runtime.batch = batch_for(&system, &inputs);
        let classifier = Classifier::load_for(&inputs, system, request, env)?;
        classifier.check_hears_new_audio()?;
        let vocabulary = self.vocabulary(&classifier)?;
        self.check_names(&vocabulary, &inputs)?;
        if self.lists_detections() && !vocabulary.background.is_empty() {
            let names = vocabulary.background.iter().map(|class| &classifier.classes()[*class]);
            env.observer().notice(&format!("not listed, as background: {}", list_some(names, 5)));
        }
        let tasks = classifier.tasks(&inputs);
        let work =
            Work { inputs: &inputs, tasks: &tasks, settings: self.settings_key(&classifier)? };
        let (mut output, resumption) = Output::new(self, &vocabulary, work, env.observer())?;

        let options =
            FileOptions { channel: self.channel, with_flags: self.flags, is_timed: false };
        env.observer().begin("Scoring", inputs.len() as u64);
        let summary = classifier.score_remaining_files(
            &inputs,
            options,
            resumption,
            |file| self.answer(&file, starts[file.index], &classifier.system),
            |answers, outputs| output.append(&answers, outputs),
        );
        env.observer().end();
        let mut summary = match summary {
            Ok(summary) => summary,
            Err(error) => {
                output.stop();
                return Err(error);
            }
        };
        summary.warnings.extend(start_warning);
        summary.warnings.extend(vocabulary.class_columns.warnings.iter().cloned());
        let headers =
            inputs.iter().filter_map(|input| Some((input.relative.display(), input.header?)));
        summary.warnings.splice(..0, classifier.hearing_warnings(headers));
        if is_rehearsal {
            summary
                .warnings
                .push("there are no recordings, so the submission has no rows".to_owned());
        }
        // Hours of answers are worth keeping even if the command then fails for a few files.
        output.finish()?;
        if !(summary.unreadable.is_empty() || self.skip_unreadable) {
            let count =
                Error::input(format!("{} of the files have no scores", summary.unreadable.len()))
                    .help("the other files were scored; fix these, or pass --skip-unreadable");
            let causes = summary.unreadable.into_iter().chain([count]);
            return Err(Error::join(causes).expect("there is an error"));
        }
        summary
            .warnings
            .extend(summary.unreadable.iter().map(|cause| format!("skipped {}", cause.message())));
        Ok(summary)
    }

    /// A list of the highest classes alone is one of answers, and background is an answer.
    fn lists_detections(&self) -> bool {
        self.format.is_events() || self.threshold.is_some()
    }

    fn vocabulary<'a>(&self, classifier: &'a Classifier) -> Result<Vocabulary<'a>> {
        let hierarchy = self.taxonomy.as_ref().map(|(path, threshold)| {
            let taxonomy = read_taxonomy(path)?;
            let hierarchy =
                taxonomy.over(classifier.classes()).map_err(|error| error.in_file(path))?;
            Ok((taxonomy, hierarchy, *threshold))
        });
        let bands = classifier.pipelines().map(|pipeline| pipeline.front_end.band_hz());
        let band_hz = bands
            .fold([f64::INFINITY, 0.0], |all, band| [all[0].min(band[0]), all[1].max(band[1])]);
        let class_columns = ClassColumns::new(classifier.classes(), self.classes.as_deref())?;
        Ok(Vocabulary {
            system: &classifier.system,
            class_columns,
            background: classifier.system.background(),
            band_hz,
            hierarchy: hierarchy.transpose()?,
        })
    }

    fn answer<'a>(
        &self,
        file: &ScoredFile<'a>,
        start: Option<StartTime>,
        system: &System,
    ) -> Answer<'a> {
        let (input, facts, track) = (file.input, &file.facts, file.track());
        let grid = self
            .window_seconds
            .or((self.format == Format::Birdclef).then_some(BIRDCLEF_WINDOW_SECONDS));
        let (windows, mut scores) = if self.per_clip {
            let pooled = system.pooling().pool(track);
            (
                vec![Span { start: 0.0, end: facts.seconds }],
                Probabilities::new(pooled.len(), pooled),
            )
        } else {
            let mut windows = grid.map_or_else(
                || distinct(track.windows()),
                |seconds| self.tiles(facts.seconds, seconds),
            );
            let mut aligned = align(track, &windows);
            // A submission needs every row. Elsewhere, what the model did not hear gets no answer.
            if self.format != Format::Birdclef && !aligned.uncovered.is_empty() {
                windows = (0..windows.len())
                    .filter(|row| aligned.uncovered.binary_search(row).is_err())
                    .map(|row| windows[row])
                    .collect();
                aligned = align(track, &windows);
            }
            let scores = aligned.scores;
            (windows, scores)
        };
        if let Some(thresholds) = system.thresholds() {
            system.set_thresholds(&mut scores, thresholds);
        }
        Answer { index: file.index, input, facts: facts.clone(), start, windows, scores }
    }

    /// Windows from 0 that cover a recording, leaving out a last sliver of under 1%. A submission
    /// leaves out up to half a window, since a row that the competition lacks would void it.
    fn tiles(&self, recording_seconds: f64, seconds: f64) -> Vec<Span> {
        let sliver = if self.format == Format::Birdclef { 0.5 } else { 0.01 };
        let count = (recording_seconds / seconds - sliver).ceil().max(1.0) as usize;
        (0..count)
            .map(|index| Span { start: index as f64 * seconds, end: (index + 1) as f64 * seconds })
            .collect()
    }
}

/// A recording that is repeated to fill a window gives the same stretch of itself several times.
fn distinct(windows: &[Span]) -> Vec<Span> {
    let mut seen = std::collections::HashSet::new();
    let is_new = |window: &Span| seen.insert([window.start, window.end].map(f64::to_bits));
    windows.iter().copied().filter(is_new).collect()
}

/// A last layer of thousands of classes outgrows the processor's caches, so it is read once for
/// several windows, unless recordings are so short that much of each batch would be padding.
fn batch_for(system: &System, inputs: &[Input]) -> usize {
    const BATCH: usize = 4;
    const MANY_CLASSES: usize = 4096;
    let seconds: f64 = inputs.iter().filter_map(|input| input.header?.seconds()).sum();
    let gains = |model: &Model| {
        model.classes.len() >= MANY_CLASSES
            && model.front_end.window_count(seconds) >= 4 * BATCH * inputs.len()
    };
    if system.models().iter().all(|model| gains(model.models.first())) { BATCH } else { 1 }
}

fn is_empty_folder(path: &Path) -> bool {
    let is_audio = |(file, _): &(PathBuf, bool)| decode::is_audio_file(file);
    path.is_dir() && files_under(path).is_ok_and(|files| !files.iter().any(is_audio))
}
