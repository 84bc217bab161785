//! Active learning with a person: picks stretches of unlabelled audio, keeps the answers, and
//! makes a detector of them.

mod answers;
mod committee;
mod coverage;
mod dataset_file;
mod detector;
mod export;
mod preview;
mod recordings;
mod sample;
mod secret;
mod server;
mod spectrogram;
mod stretch;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use chorus_audio::decode::{self, Header};
use chorus_core::files::display_path;
use chorus_core::{Error, Result, Seed, Span, collect_all};
use chorus_infer::Env;
use chorus_infer::embed::{FeatureSet, Item, Standardizer, overlap_by_half};
use chorus_infer::hearing;
use rayon::prelude::*;

pub use self::answers::{Answer, AnswerFile, Answered};
use self::coverage::{Coverage, pick_apart};
pub use self::detector::{DetectorFolder, DetectorSummary};
pub use self::export::{BatchExport, import};
pub use self::preview::ClipPreview;
pub use self::sample::ADVISED_SAMPLE;
use self::sample::Ranking;
pub use self::server::Server;
pub use self::stretch::Stretch;
use crate::active::{ActiveLearner, LearnerSetup, LearnerSpec, Strategy};

/// A row that the user wrote may span hours, which is too much to draw and to send.
const MAX_PREVIEW_SECONDS: f64 = 60.0;

pub struct LabelSettings {
    /// Recordings that each hold the class, or folders of them.
    pub examples: Vec<PathBuf>,
    pub learner: LearnerSpec,
    pub strategy: Strategy,
    pub batch: usize,
    pub seed: Seed,
    pub skip_unreadable: bool,
}

/// What a batch is picked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Picking {
    /// To find the class and to learn it, as the strategy says.
    Search,
    /// To set a detector's threshold.
    Sample,
}

pub struct Batch {
    pub clips: Vec<ClipPreview>,
    pub picking: Picking,
}

/// What some answers say of the items.
struct Progress {
    /// The windows with a yes or a no, and the examples, each with whether it is positive.
    known: Vec<(usize, bool)>,
    /// The windows that are not all answered, without copies.
    open: Vec<usize>,
    /// Those of them to which no answer applies.
    unlabelled: Vec<usize>,
    /// For each recording.
    answered: Vec<Coverage>,
    /// The number of windows to which an answer applies.
    answers: usize,
}

/// The audio to label. Its features have an item for each window, and then one for each example.
pub struct Candidates {
    pub answer_file: AnswerFile,
    settings: LabelSettings,
    setup: LearnerSetup,
    features: FeatureSet,
    /// What a backbone's embeddings have been standardised by.
    standardizer: Option<Standardizer>,
    /// The file of each of the features' recordings.
    paths: Vec<PathBuf>,
    /// Kept from one batch of the random sample to the next.
    ranking: Mutex<Option<Arc<Ranking>>>,
    /// The name and header of each recording to label, in the order of the names.
    files: Vec<(String, Header)>,
    /// The number of windows to label, which are the first items.
    pub windows: usize,
    /// The audio that lies in no window, as a backbone's card may leave gaps or drop the tail.
    unoffered_seconds: f64,
    pub warnings: Vec<String>,
}

impl Candidates {
    /// Reads and embeds the recordings and the examples.
    pub fn new(answer_file: AnswerFile, settings: LabelSettings, env: &Env) -> Result<Self> {
        env.install(|| Self::embed(answer_file, settings, env))
    }

    fn embed(answer_file: AnswerFile, settings: LabelSettings, env: &Env) -> Result<Self> {
        // Each file with its name in the answers. Examples have none.
        let recordings = answer_file.recordings.paths.iter();
        let mut sources =
            Vec::from_iter(recordings.map(|(name, path)| (Some(name.clone()), path.clone())));
        if !settings.examples.is_empty() {
            let examples = chorus_infer::inputs::find_inputs(&settings.examples, false)?;
            sources.extend(examples.into_iter().map(|input| (None, input.path)));
        }
        let headers: Vec<_> = sources.par_iter().map(|(_, path)| decode::probe(path)).collect();
        let Some(lowest_rate) = headers.iter().flatten().map(|header| header.rate).min() else {
            return Err(
                collect_all(headers).expect_err("there is a recording, and none can be read")
            );
        };
        let with_help = |error: Error| error.help("fix these, or pass --skip-unreadable");
        if !settings.skip_unreadable {
            collect_all(headers.iter().cloned().map(|header| header.map_err(with_help)))?;
        }
        let windows = chorus_model::Windows::EndToEnd;
        let setup =
            LearnerSetup::new(&settings.learner, lowest_rate, windows, |path| path.into(), env)?;
        setup.embedder().check_size(headers.iter().flatten().filter_map(Header::seconds))?;

        let paths: Vec<&Path> = sources.iter().map(|(_, path)| path.as_path()).collect();
        let embedded = setup.embedder().embed_files(&paths, answer_file.channel, env)?;
        let named = sources
            .iter()
            .zip(&headers)
            .filter_map(|((_, path), header)| Some((display_path(path), *header.as_ref().ok()?)));
        let mut warnings =
            hearing::warnings([("the learner", setup.embedder().front_end())], named);
        let mut features = FeatureSet::default();
        let mut files = Vec::new();
        let mut errors = Vec::new();
        let mut paths = Vec::new();
        for ((embedded, (name, path)), header) in embedded.into_iter().zip(sources).zip(headers) {
            paths.extend(embedded.is_ok().then_some(path));
            match (embedded, name) {
                (Err(error), _) => errors.push(error),
                (Ok(example), None) => features.add(example, [(None, Vec::new())]),
                (Ok(recording), Some(name)) => {
                    features.add_windows(recording);
                    files.push((name, header?));
                }
            }
        }
        warnings.append(&mut features.warnings);
        warnings.extend(errors.iter().map(|error| format!("skipped {}", error.message())));
        if let Some(error) =
            Error::join(errors).filter(|_| !settings.skip_unreadable || files.is_empty())
        {
            return Err(with_help(error));
        }
        let standardizer = setup.prepare(&mut features);
        let windows = features.items.partition_point(|item| item.recording < files.len());
        let unoffered_seconds = unoffered_seconds(&features, files.len());
        if unoffered_seconds > 0.0 {
            warnings.push(format!(
                "{unoffered_seconds:.1} s of the audio lie in none of the learner's windows, and will not be offered; see `[windows]` and trimming in the backbone's card"
            ));
        }
        warnings.extend(answer_file.warnings()?);
        Ok(Self {
            answer_file,
            settings,
            setup,
            features,
            standardizer,
            paths,
            ranking: Mutex::default(),
            files,
            windows,
            unoffered_seconds,
            warnings,
        })
    }

    /// Learns from the answers so far, and picks the next batch. Empty once all is answered.
    pub fn next_batch(&self, picking: Picking, env: &Env) -> Result<Batch> {
        env.install(|| self.pick_batch(picking, env))
    }

    fn pick_batch(&self, picking: Picking, env: &Env) -> Result<Batch> {
        let answers = self.answer_file.read()?;
        let progress = self.progress(&answers);
        let ranked = match picking {
            Picking::Search => self.search(&progress, env)?,
            Picking::Sample => self.sample(&answers, env)?.draw(&progress, &self.settings),
        };
        let items = &self.features.items;
        let picked = pick_apart(ranked, items, &progress.answered, self.settings.batch);
        let clips = self.previews(picked.into_iter().map(|item| self.stretch(item)).collect())?;
        Ok(Batch { clips, picking })
    }

    /// The open windows, in the order in which the strategy wants their answers.
    fn search(&self, progress: &Progress, env: &Env) -> Result<Vec<usize>> {
        let LabelSettings { strategy, seed, .. } = self.settings;
        let seed = seed.nth(progress.answers);
        let mut learner = ActiveLearner::new(strategy, &self.setup, &self.features, seed, env)?;
        if strategy != Strategy::Random {
            learner.learn(&progress.known, &progress.unlabelled)?;
        }
        learner.pick(&mut progress.open.clone(), usize::MAX)
    }

    fn progress<'a>(&self, answers: impl IntoIterator<Item = &'a Answered>) -> Progress {
        let (answers, answered) = self.answers_by_item(answers);
        let is_positive = |answer| (answer != Answer::Unsure).then_some(answer == Answer::Yes);
        let mut known: Vec<(usize, bool)> = answers
            .iter()
            .filter_map(|(item, answer)| Some((*item, is_positive(*answer)?)))
            .collect();
        known.extend((self.windows..self.features.items.len()).map(|example| (example, true)));
        let items = &self.features.items;
        let (done, mut open): (Vec<usize>, Vec<usize>) = (0..self.windows)
            .partition(|item| answered[items[*item].recording].holds(items[*item].span));
        // Nobody should be asked about the same sound twice, and digital silence can fill hours.
        let mut seen: HashSet<_> =
            done.iter().map(|item| self.features.content_hash(*item)).collect();
        open.retain(|item| seen.insert(self.features.content_hash(*item)));
        let unlabelled =
            Vec::from_iter(open.iter().copied().filter(|item| !answers.contains_key(item)));
        Progress { known, open, unlabelled, answered, answers: answers.len() }
    }

    fn stretch(&self, window: usize) -> Stretch {
        let Item { recording, span, .. } = self.features.items[window];
        let (file, header) = &self.files[recording];
        Stretch { file: file.clone(), span: header.in_file_time(span) }
    }

    /// The `stretches`, which [can be shown](Self::can_show), in the order of their files and times.
    fn previews(&self, mut stretches: Vec<Stretch>) -> Result<Vec<ClipPreview>> {
        stretches.sort_by(Stretch::order);
        let [_, high_hz] = self.setup.embedder().front_end().band_hz();
        let cut = |stretches: &[Stretch]| {
            let path = &self.answer_file.recordings.paths[&stretches[0].file];
            ClipPreview::cut(path, self.answer_file.channel, stretches, high_hz)
        };
        let clips: Result<Vec<_>> =
            stretches.par_chunk_by(|one, next| one.file == next.file).map(cut).collect();
        Ok(clips?.into_iter().flatten().collect())
    }

    /// The index of a stretch's recording, and its span in real time.
    fn locate(&self, stretch: &Stretch) -> Option<(usize, Span)> {
        let recording = self.files.binary_search_by(|(name, _)| name.cmp(&stretch.file)).ok()?;
        let (_, header) = self.files[recording];
        Some((recording, header.in_real_time(stretch.span)))
    }

    /// The items that overlap a `span` of a `recording` by half.
    fn items_of(&self, recording: usize, span: Span) -> impl Iterator<Item = usize> {
        let items = &self.features.items;
        let first = items.partition_point(|item| item.recording < recording);
        let near = self.features.recordings[recording].windows_of(span);
        near.map(move |window| first + window)
            .filter(move |item| overlap_by_half(items[*item].span, span))
    }

    /// Whether a stretch lies in one of the recordings, and is short enough for the page.
    fn can_show(&self, stretch: &Stretch) -> bool {
        let Some((recording, span)) = self.locate(stretch) else { return false };
        let is_short = |item: usize| {
            span.seconds()
                <= MAX_PREVIEW_SECONDS.max(2.0 * self.features.items[item].span.seconds())
        };
        span.start >= 0.0 && self.items_of(recording, span).any(is_short)
    }

    /// What the answers say of each item, and which of each recording's audio they cover.
    ///
    /// An answer applies to each window that overlaps its stretch by half, so it survives a change of
    /// the window length. If several apply to one window, a yes prevails. Only a yes applies to a
    /// window that is not all covered, as the rest of it may hold a call.
    fn answers_by_item<'a>(
        &self,
        rows: impl IntoIterator<Item = &'a Answered>,
    ) -> (BTreeMap<usize, Answer>, Vec<Coverage>) {
        let mut answers = BTreeMap::new();
        let mut answered = vec![Coverage::default(); self.files.len()];
        for &Answered { ref stretch, answer, .. } in rows {
            let Some((recording, span)) = self.locate(stretch) else { continue };
            answered[recording].add(span);
            for item in self.items_of(recording, span) {
                let known = answers.entry(item).or_insert(answer);
                *known = answer.min(*known);
            }
        }
        answers.retain(|item, answer| {
            let Item { recording, span, .. } = self.features.items[*item];
            *answer == Answer::Yes || answered[recording].holds(span)
        });
        (answers, answered)
    }
}

/// The seconds of the first `recordings` that no window covers.
fn unoffered_seconds(features: &FeatureSet, recordings: usize) -> f64 {
    let mut seconds = 0.0;
    for recording in &features.recordings[..recordings] {
        let mut offered = Coverage::default();
        recording.windows.iter().for_each(|window| offered.add(window.span));
        let whole = Span { start: 0.0, end: recording.seconds };
        if !offered.holds(whole) {
            seconds += whole.seconds() - offered.seconds_of(whole);
        }
    }
    seconds
}
