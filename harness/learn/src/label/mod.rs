//! Active learning with a person: picks stretches of unlabelled audio, and keeps the answers.

mod answers;
mod clip;
mod server;
mod sheet;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use chorus_audio::{decode, recordings_under};
use chorus_core::{Error, Result, Seed, collect_all};
use chorus_infer::Env;
use chorus_infer::embed::{FeatureSet, is_same_stretch};
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

pub use self::answers::{Answer, Manifest, Stretch};
pub use self::clip::Clip;
pub use self::server::Server;
pub use self::sheet::{Sheet, import};
use crate::active::{Design, LearnerSpec, Seeker, Strategy};

pub struct Settings {
    /// Recordings that each hold the class, or folders of them.
    pub examples: Vec<PathBuf>,
    pub learner: LearnerSpec,
    pub strategy: Strategy,
    pub batch: usize,
    pub seed: Seed,
    pub skip_unreadable: bool,
}

/// The audio to label, with each window as an item, and after those an item for each example.
pub struct Search {
    pub manifest: Manifest,
    settings: Settings,
    design: Design,
    pool: FeatureSet,
    /// The name and path of each recording before the examples.
    files: Vec<(String, PathBuf)>,
    /// The items before the examples.
    pub windows: usize,
    pub warnings: Vec<String>,
}

impl Search {
    /// Reads and embeds the recordings and the examples.
    pub fn new(manifest: Manifest, settings: Settings, env: &Env) -> Result<Self> {
        env.install(|| Self::embed(manifest, settings, env))
    }

    fn embed(manifest: Manifest, settings: Settings, env: &Env) -> Result<Self> {
        let mut sources: Vec<(Option<String>, PathBuf)> = recordings(&manifest.root)?
            .into_iter()
            .map(|(name, path)| (Some(name), path))
            .collect();
        if !settings.examples.is_empty() {
            sources.extend(
                chorus_infer::inputs::find_inputs(&settings.examples, false)?
                    .into_iter()
                    .map(|input| (None, input.path)),
            );
        }
        let headers: Vec<_> = sources.par_iter().map(|(_, path)| decode::probe(path)).collect();
        let Some(lowest_rate) = headers.iter().flatten().map(|header| header.rate).min() else {
            return Err(
                collect_all(headers).expect_err("there is a recording, and none can be read")
            );
        };
        let mend = |error: Error| error.help("mend these, or pass --skip-unreadable");
        if !settings.skip_unreadable {
            collect_all(headers.iter().cloned().map(|header| header.map_err(mend)))?;
        }
        let design = Design::new(
            &settings.learner,
            lowest_rate,
            chorus_model::Windows::EndToEnd,
            |path| path.into(),
            env,
        )?;
        design
            .embedder()
            .check_size(headers.iter().flatten().filter_map(decode::Header::seconds))?;

        let paths: Vec<&Path> = sources.iter().map(|(_, path)| path.as_path()).collect();
        let embedded = design.embedder().embed_files(&paths, manifest.channel, env)?;
        let (mut pool, mut files, mut faults) = (FeatureSet::default(), Vec::new(), Vec::new());
        for (embedded, (name, path)) in embedded.into_iter().zip(sources) {
            match (embedded, name) {
                (Err(fault), _) => faults.push(fault),
                (Ok(example), None) => pool.add(example, [(None, Vec::new())]),
                (Ok(recording), Some(name)) => {
                    pool.add_windows(recording);
                    files.push((name, path));
                }
            }
        }
        let mut warnings = std::mem::take(&mut pool.warnings);
        warnings.extend(faults.iter().map(|fault| format!("skipped {}", fault.message())));
        if let Some(error) =
            Error::join(faults).filter(|_| !settings.skip_unreadable || files.is_empty())
        {
            return Err(mend(error));
        }
        design.prepare(&mut pool);
        let windows = pool.items.partition_point(|item| item.recording < files.len());
        Ok(Self { manifest, settings, design, pool, files, windows, warnings })
    }

    /// Learns from all the answers so far, and picks the next batch. Empty once all is answered.
    pub fn next_batch(&self, env: &Env) -> Result<Vec<Clip>> {
        env.install(|| self.pick_batch(env))
    }

    fn pick_batch(&self, env: &Env) -> Result<Vec<Clip>> {
        let Settings { strategy, batch, seed, .. } = self.settings;
        let answers = self.answers_by_item()?;
        let is_positive = |answer| (answer != Answer::Unsure).then_some(answer == Answer::Yes);
        let mut known: Vec<(usize, bool)> = answers
            .iter()
            .filter_map(|(item, answer)| Some((*item, is_positive(*answer)?)))
            .collect();
        known.extend((self.windows..self.pool.items.len()).map(|example| (example, true)));
        // Nobody should be asked about the same sound twice, and digital silence can fill hours.
        let mut heard: HashSet<_> = answers.keys().map(|item| self.pool.sound(*item)).collect();
        let mut unlabelled: Vec<usize> =
            (0..self.windows).filter(|item| heard.insert(self.pool.sound(*item))).collect();

        let mut seeker =
            Seeker::new(strategy, &self.design, &self.pool, seed.nth(answers.len()), env)?;
        if strategy != Strategy::Random {
            seeker.learn(&known, &unlabelled)?;
        }
        let mut picked = seeker.pick(&mut unlabelled, batch)?;
        picked.sort_unstable();
        let [_, high_hz] = self.design.embedder().front_end().band_hz();
        let recording = |item: &usize| self.pool.items[*item].recording;
        let cut = |items: &[usize]| {
            let (file, path) = &self.files[recording(&items[0])];
            let stretches = items
                .iter()
                .map(|item| Stretch { file: file.clone(), span: self.pool.items[*item].span });
            Clip::cut(path, self.manifest.channel, &Vec::from_iter(stretches), high_hz)
        };
        let clips: Result<Vec<_>> =
            picked.par_chunk_by(|one, next| recording(one) == recording(next)).map(cut).collect();
        Ok(clips?.into_iter().flatten().collect())
    }

    /// An answer holds for the windows that share half of its stretch, so it outlasts a change of
    /// their length. Where several meet in a window, one yes is enough.
    fn answers_by_item(&self) -> Result<BTreeMap<usize, Answer>> {
        let places: HashMap<&str, usize> = self
            .files
            .iter()
            .enumerate()
            .map(|(place, (name, _))| (name.as_str(), place))
            .collect();
        let mut answers = BTreeMap::new();
        for (Stretch { file, span }, answer) in self.manifest.read()? {
            let Some(&recording) = places.get(file.as_str()) else { continue };
            let first = self.pool.items.partition_point(|item| item.recording < recording);
            let items =
                self.pool.recordings[recording].windows_of(span).map(|window| first + window);
            for item in items.filter(|item| is_same_stretch(self.pool.items[*item].span, span)) {
                answers
                    .entry(item)
                    .and_modify(|known: &mut Answer| *known = answer.min(*known))
                    .or_insert(answer);
            }
        }
        Ok(answers)
    }
}

/// Each recording under `root` by the name that a manifest has for it.
fn recordings(root: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let named = |path: PathBuf| {
        let parts: Vec<_> = path
            .strip_prefix(root)
            .unwrap_or(&path)
            .iter()
            .map(|part| part.to_string_lossy())
            .collect();
        (parts.join("/").nfc().collect(), path.clone())
    };
    Ok(recordings_under(root)?.into_iter().map(named).collect())
}
