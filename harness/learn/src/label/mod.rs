//! Active learning with a person: picks stretches of unlabelled audio, and keeps the answers.

mod answers;
mod export;
mod preview;
mod server;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use chorus_audio::decode::Header;
use chorus_audio::{decode, recordings_under};
use chorus_core::files::display_path;
use chorus_core::{Error, Result, Seed, collect_all};
use chorus_infer::Env;
use chorus_infer::embed::{FeatureSet, overlap_by_half};
use chorus_infer::hearing;
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

pub use self::answers::{Answer, AnswerFile, Stretch};
pub use self::export::{BatchExport, import};
pub use self::preview::ClipPreview;
pub use self::server::Server;
use crate::active::{ActiveLearner, LearnerSetup, LearnerSpec, Strategy};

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
    /// The name, path and header of each recording to label.
    files: Vec<(String, PathBuf, Header)>,
    /// The number of windows to label, which are the first items.
    pub windows: usize,
    pub warnings: Vec<String>,
}

impl Candidates {
    /// Reads and embeds the recordings and the examples.
    pub fn new(answer_file: AnswerFile, settings: LabelSettings, env: &Env) -> Result<Self> {
        env.install(|| Self::embed(answer_file, settings, env))
    }

    fn embed(answer_file: AnswerFile, settings: LabelSettings, env: &Env) -> Result<Self> {
        // Each file with its name in the answers. Examples have none.
        let mut sources: Vec<(Option<String>, PathBuf)> = recordings(&answer_file.root)?
            .into_iter()
            .map(|(name, path)| (Some(name), path))
            .collect();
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
        let with_help = |error: Error| error.help("mend these, or pass --skip-unreadable");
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
        for ((embedded, (name, path)), header) in embedded.into_iter().zip(sources).zip(headers) {
            match (embedded, name) {
                (Err(error), _) => errors.push(error),
                (Ok(example), None) => features.add(example, [(None, Vec::new())]),
                (Ok(recording), Some(name)) => {
                    features.add_windows(recording);
                    files.push((name, path, header?));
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
        Ok(Self { answer_file, settings, setup, features, files, windows, warnings })
    }

    /// Learns from all the answers so far, and picks the next batch. Empty once all is answered.
    pub fn next_batch(&self, env: &Env) -> Result<Vec<ClipPreview>> {
        env.install(|| self.pick_batch(env))
    }

    fn pick_batch(&self, env: &Env) -> Result<Vec<ClipPreview>> {
        let LabelSettings { strategy, batch, seed, .. } = self.settings;
        let answers = self.answers_by_item()?;
        let is_positive = |answer| (answer != Answer::Unsure).then_some(answer == Answer::Yes);
        let mut known: Vec<(usize, bool)> = answers
            .iter()
            .filter_map(|(item, answer)| Some((*item, is_positive(*answer)?)))
            .collect();
        known.extend((self.windows..self.features.items.len()).map(|example| (example, true)));
        // Nobody should be asked about the same sound twice, and digital silence can fill hours.
        let mut seen: HashSet<_> =
            answers.keys().map(|item| self.features.content_hash(*item)).collect();
        let mut unlabelled: Vec<usize> = (0..self.windows)
            .filter(|item| seen.insert(self.features.content_hash(*item)))
            .collect();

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
        let mut picked = learner.pick(&mut unlabelled, batch)?;
        picked.sort_unstable();
        let [_, high_hz] = self.setup.embedder().front_end().band_hz();
        let recording = |item: &usize| self.features.items[*item].recording;
        let cut = |items: &[usize]| {
            let (file, path, header) = &self.files[recording(&items[0])];
            let stretches = items
                .iter()
                .map(|item| header.in_file_time(self.features.items[*item].span))
                .map(|span| Stretch { file: file.clone(), span });
            ClipPreview::cut(path, self.answer_file.channel, &Vec::from_iter(stretches), high_hz)
        };
        let clips: Result<Vec<_>> =
            picked.par_chunk_by(|one, next| recording(one) == recording(next)).map(cut).collect();
        Ok(clips?.into_iter().flatten().collect())
    }

    /// An answer applies to each window that overlaps its stretch by half, so it survives a change of
    /// the window length. If several apply to one window, a yes prevails.
    fn answers_by_item(&self) -> Result<BTreeMap<usize, Answer>> {
        let indices: HashMap<&str, usize> =
            self.files.iter().map(|(name, ..)| name.as_str()).zip(0..).collect();
        let mut answers = BTreeMap::new();
        for (Stretch { file, span }, answer) in self.answer_file.read()? {
            let Some(&recording) = indices.get(file.as_str()) else { continue };
            let (.., header) = self.files[recording];
            let span = header.in_real_time(span);
            let first = self.features.items.partition_point(|item| item.recording < recording);
            let items =
                self.features.recordings[recording].windows_of(span).map(|window| first + window);
            for item in items.filter(|item| overlap_by_half(self.features.items[*item].span, span))
            {
                let known = answers.entry(item).or_insert(answer);
                *known = answer.min(*known);
            }
        }
        Ok(answers)
    }
}

/// Each recording under `root` by the name that the answers have for it.
fn recordings(root: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let named = |path: PathBuf| {
        let relative = path.strip_prefix(root).unwrap_or(&path);
        let parts: Vec<_> =
            relative.iter().map(|part| chorus_audio::path_text(part.as_ref())).collect();
        (parts.join("/").nfc().collect(), path.clone())
    };
    Ok(recordings_under(root)?.into_iter().map(named).collect())
}
