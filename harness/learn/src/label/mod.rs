//! Active learning with a person: picks stretches of unlabelled audio, and keeps the answers.

mod answers;
mod coverage;
mod dataset_file;
mod export;
mod preview;
mod recordings;
mod secret;
mod server;
mod stretch;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use chorus_audio::decode::{self, Header};
use chorus_core::files::display_path;
use chorus_core::{Error, Result, Seed, Span, collect_all};
use chorus_infer::Env;
use chorus_infer::embed::{FeatureSet, Item, overlap_by_half};
use chorus_infer::hearing;
use rayon::prelude::*;

pub use self::answers::{Answer, AnswerFile};
use self::coverage::{Coverage, pick_apart};
pub use self::export::{BatchExport, import};
pub use self::preview::ClipPreview;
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

/// The audio to label. Its features have an item for each window, and then one for each example.
pub struct Candidates {
    pub answer_file: AnswerFile,
    settings: LabelSettings,
    setup: LearnerSetup,
    features: FeatureSet,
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
        for ((embedded, (name, _)), header) in embedded.into_iter().zip(sources).zip(headers) {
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
        setup.prepare(&mut features);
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
            files,
            windows,
            unoffered_seconds,
            warnings,
        })
    }

    /// Learns from all the answers so far, and picks the next batch. Empty once all is answered.
    pub fn next_batch(&self, env: &Env) -> Result<Vec<ClipPreview>> {
        env.install(|| self.pick_batch(env))
    }

    fn pick_batch(&self, env: &Env) -> Result<Vec<ClipPreview>> {
        let LabelSettings { strategy, batch, seed, .. } = self.settings;
        let (answers, answered) = self.answers_by_item()?;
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

        let mut learner = ActiveLearner::new(
            strategy,
            &self.setup,
            &self.features,
            seed.nth(answers.len()),
            env,
        )?;
        if strategy != Strategy::Random {
            learner.learn(&known, &unlabelled)?;
        }
        let ranked = learner.pick(&mut open, usize::MAX)?;
        let stretch = |item: usize| {
            let (file, header) = &self.files[items[item].recording];
            Stretch { file: file.clone(), span: header.in_file_time(items[item].span) }
        };
        self.previews(
            pick_apart(ranked, items, &answered, batch).into_iter().map(stretch).collect(),
        )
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
    fn answers_by_item(&self) -> Result<(BTreeMap<usize, Answer>, Vec<Coverage>)> {
        let mut answers = BTreeMap::new();
        let mut answered = vec![Coverage::default(); self.files.len()];
        for (stretch, answer) in self.answer_file.read()? {
            let Some((recording, span)) = self.locate(&stretch) else { continue };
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
        Ok((answers, answered))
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
