//! One model's way from its recordings to its folder, whatever the method.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::Path;

use chorus_audio::FrontEnd;
use chorus_core::encode::Choice;
use chorus_core::files::display_path;
use chorus_core::written::OneOrMany;
use chorus_core::{Error, FolderLock, Key, Result, list_some};
use chorus_dataset::{Clip, Dataset, Recording, Recordings};
use chorus_infer::embed::{Backbone, Embedder, FeatureSet};
use chorus_infer::units::no_units;
use chorus_infer::{Env, hearing};
use chorus_model::training::TrainingRecord;

use super::folder::{FolderState, ModelFolder};
use super::head::{HeadMethod, add_backbone};
use super::matcher::MatcherMethod;
use super::network::{AudioStore, EarlierModels, NetworkMethod};
use super::provenance::TrainingProvenance;
use super::{LearningCurves, Method, Recipe, Splits};

/// The settings of a training that are not in its recipe.
#[derive(Clone, Copy)]
pub struct TrainOptions {
    /// Replaces whatever model the folder holds.
    pub overwrite: bool,
    /// Stops a network's training, with a checkpoint, after this many more epochs.
    pub pause_after: Option<usize>,
    /// Draws `history.png`.
    pub plot: fn(&LearningCurves) -> Vec<u8>,
}

/// What became of one model.
pub enum JobOutcome {
    Trained(Box<TrainingRecord>),
    /// The folder held this very model already.
    UpToDate(Box<TrainingRecord>),
    /// The folder holds a model from this recipe, but nothing by which to tell that its weights are that model's.
    Unverified,
    Paused {
        epochs_done: usize,
    },
}

/// A recipe's method, with what its jobs load once and share.
pub(super) enum LoadedMethod<'a> {
    Network(&'a NetworkMethod, AudioStore),
    Head(&'a HeadMethod, Box<Backbone>),
    Matcher(&'a MatcherMethod),
}

impl<'a> LoadedMethod<'a> {
    pub fn load(recipe: &'a Recipe, env: &Env) -> Result<Self> {
        Ok(match &recipe.method {
            Method::Network(network) => {
                Self::Network(network, AudioStore::new(network.front_end.clone()))
            }
            Method::Head(head) => Self::Head(head, head.load_backbone(recipe, env)?.into()),
            Method::Matcher(matcher) => Self::Matcher(matcher),
        })
    }

    pub fn front_end(&self) -> &FrontEnd {
        match self {
            Self::Network(network, _) => &network.front_end,
            Self::Head(_, backbone) => backbone.embedder.front_end(),
            Self::Matcher(matcher) => &matcher.front_end,
        }
    }
}

/// The training of one model: a recipe with one seed and one held-out fold.
pub(super) struct Job<'a> {
    pub recipe: &'a Recipe,
    pub seed: u64,
    pub splits: &'a Splits,
    pub train: Recordings,
    /// Without the copies of training clips.
    pub validation: Option<Recordings>,
    /// Each of those copies, with what it is a copy of.
    validation_copies: Vec<String>,
    pub folder: ModelFolder<'a>,
    pub options: TrainOptions,
    pub env: &'a Env,
}

/// What a head or a matcher learns from.
pub(super) struct JobFeatures<'a> {
    pub train: FeatureSet,
    /// With the dataset's recording for each of the set's.
    pub validation: Option<(FeatureSet, Vec<&'a Recording>)>,
}

impl<'a> Job<'a> {
    pub fn new(
        recipe: &'a Recipe,
        seed: u64,
        splits: &'a Splits,
        folder: &'a Path,
        options: TrainOptions,
        env: &'a Env,
    ) -> Result<Self> {
        let train = Recordings::select(&recipe.dataset, &splits.train)?;
        let mut validation = (!splits.validation.is_empty())
            .then(|| Recordings::select(&recipe.dataset, &splits.validation))
            .transpose()?;
        let validation_copies = match &mut validation {
            Some(validation) => remove_copies(&recipe.dataset, validation, &train)?,
            None => Vec::new(),
        };
        let folder = ModelFolder { path: folder };
        Ok(Self {
            recipe,
            seed,
            splits,
            train,
            validation,
            validation_copies,
            folder,
            options,
            env,
        })
    }

    /// Trains and writes the model, unless its folder is up to date. A network goes on from the
    /// folder's checkpoint if there is one.
    pub fn run(&self, method: &mut LoadedMethod<'_>) -> Result<JobOutcome> {
        let Recipe { dataset, keys, settings, .. } = self.recipe;
        let mut provenance =
            TrainingProvenance::new(dataset, self.splits, &self.train, self.validation.as_ref());
        let earlier = match method {
            LoadedMethod::Network(network, _) => {
                EarlierModels::read(network, self, &mut provenance)?
            }
            LoadedMethod::Head(_, backbone) => {
                EarlierModels::with_key(add_backbone(backbone, &mut provenance)?)
            }
            LoadedMethod::Matcher(_) => EarlierModels::with_key(Key::of(())),
        };
        let key = self.key(earlier.key).hex();
        // It is taken before the folder is looked at, but a finished model may be read-only.
        let lock = FolderLock::take(self.folder.path);
        let state = if self.options.overwrite {
            self.folder.inspect_to_overwrite(&key)
        } else {
            self.folder.inspect(&key)?
        };
        let checkpoint = match state {
            FolderState::Finished(record) => return self.verify(method, record),
            FolderState::Interrupted(checkpoint) => Some(checkpoint),
            FolderState::Empty => None,
        };
        let lock = lock?;

        if !self.validation_copies.is_empty() {
            self.notice(&format!(
                "{} validation clips are copies of training clips, and do not count: {}",
                self.validation_copies.len(),
                list_some(&self.validation_copies, 3)
            ));
        }
        self.warn_of_shared_groups();
        self.warn_of_hearing(method.front_end());
        let record = TrainingRecord {
            key,
            seed: self.seed,
            recipe: settings.clone(),
            ..provenance.into_record()
        };
        let mut model = match method {
            LoadedMethod::Network(network, audio) => {
                match network.train(self, &earlier, audio, checkpoint, record)? {
                    ControlFlow::Continue(model) => model,
                    ControlFlow::Break(paused) => return Ok(paused),
                }
            }
            LoadedMethod::Head(head, backbone) => head.train(self, backbone, record)?,
            LoadedMethod::Matcher(matcher) => matcher.train(self, record)?,
        };
        let background = dataset.background().filter(|class| model.classes.contains(class));
        model.card.background = background.map(|class| OneOrMany(vec![class.clone()]));
        let record = self.folder.write_model(&lock, model, keys.title.as_deref())?;
        Ok(JobOutcome::Trained(Box::new(record)))
    }

    /// A digest of all that decides the weights. Stored models are up to date only as long as the
    /// parts and their order stay as they are, which is why the methods' forms differ.
    fn key(&self, earlier_models: Key) -> Key {
        let Recipe { dataset, settings, method, .. } = self.recipe;
        let settings = deciding_settings(settings);
        let labelling = (&dataset.classes, Choice(dataset.task), dataset.channel);
        let train = self.content_keys(&self.train);
        let validation = self.validation.as_ref().map(|recordings| self.content_keys(recordings));
        match method {
            Method::Network(network) => Key::of((
                (settings, network.front_end.fingerprint(), network.augment.fingerprint()),
                self.seed,
                self.splits,
                labelling,
                [train, validation.unwrap_or_default()],
                earlier_models,
            )),
            Method::Head(_) | Method::Matcher(_) => {
                let contents = [Some(train), validation];
                Key::of((settings, earlier_models, self.splits, labelling, contents))
            }
        }
    }

    /// For each recording, a digest of its audio and its labels.
    fn content_keys(&self, recordings: &Recordings) -> Vec<Key> {
        let content_key = |Recording { clip, header, hash, .. }: &Recording| {
            let windows = self.recipe.dataset.windows(clip, header.seconds().unwrap_or(0.0));
            Key::of((*hash, &clip.labels, &clip.events, windows))
        };
        recordings.readable.iter().map(content_key).collect()
    }

    fn warn_of_hearing(&self, front_end: &FrontEnd) {
        let validation = self.validation.iter().flat_map(|recordings| &recordings.readable);
        let recordings = self.train.readable.iter().chain(validation).map(hearing::named);
        for warning in hearing::warnings([(self.name().as_str(), front_end)], recordings) {
            self.notice(&warning);
        }
    }

    fn warn_of_shared_groups(&self) {
        let Some(Recordings { readable: validation, .. }) = &self.validation else { return };
        let groups: HashSet<&String> =
            self.train.readable.iter().map(|recording| &recording.clip.group).collect();
        let shared =
            validation.iter().filter(|recording| groups.contains(&recording.clip.group)).count();
        if shared > 0 {
            self.notice(&format!(
                "{shared} of {} validation clips share a group with a training clip, so their scores may be too high",
                validation.len()
            ));
        }
    }

    /// The model's folder, as messages show it.
    pub fn name(&self) -> String {
        display_path(self.folder.path)
    }

    pub fn notice(&self, line: &str) {
        self.env.observer().notice(line);
    }

    /// Runs `embedder` over the job's recordings.
    pub fn features(&self, embedder: &Embedder) -> Result<JobFeatures<'_>> {
        let dataset = &self.recipe.dataset;
        let embed = |recordings| {
            let (features, recordings) =
                FeatureSet::of_dataset(embedder, dataset, recordings, self.env)?;
            features.warnings.iter().for_each(|warning| self.notice(warning));
            Ok((features, recordings))
        };
        let (train, _) = embed(&self.train)?;
        let validation = self.validation.as_ref().map(embed).transpose()?;
        if train.items.iter().all(|item| item.labels.is_empty()) {
            return Err(no_units(dataset, "to learn from"));
        }
        Ok(JobFeatures { train, validation })
    }
}

/// Takes the exact and near copies of training clips out of `validation`, and describes each.
fn remove_copies(
    dataset: &Dataset,
    validation: &mut Recordings,
    train: &Recordings,
) -> Result<Vec<String>> {
    let [ours, theirs]: [Vec<&Clip>; 2] = [&*validation, train]
        .map(|recordings| recordings.readable.iter().map(|recording| &recording.clip).collect());
    let mut leaks = dataset.copies_of(&ours, &theirs).into_iter();
    let mut copies = Vec::new();
    validation.readable.retain(|recording| {
        let leak = leaks.next().flatten();
        copies.extend(leak.iter().map(|leak| format!("{}: {leak}", recording.clip.name)));
        leak.is_none()
    });
    if validation.readable.is_empty() {
        let cause = format!(
            "every validation clip is a copy of a training clip: {}",
            list_some(&copies, 3)
        );
        return Err(Error::input(cause)
            .help("validate on other recordings, or remove `validation`")
            .at("validation"));
    }
    Ok(copies)
}

/// A recipe's settings without those that leave a model as it is: its title, the paths of the
/// output and of the dataset file, and the list of seeds, to which one may be added later.
fn deciding_settings(settings: &serde_json::Value) -> String {
    let mut table = settings.as_object().expect("a recipe is a table").clone();
    table.retain(|key, _| key != "title" && key != "out");
    table["dataset"] = "".into();
    if let Some(seeds) = table.get_mut("seeds") {
        *seeds = serde_json::json!([]);
    }
    serde_json::Value::from(table).to_string()
}
