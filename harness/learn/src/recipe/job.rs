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
use super::training_set::{TrainingSet, remove_leaks};
use super::{LearningCurves, Method, Recipe, Splits};
use crate::training::TrainingSpec;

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
    /// The recipe's own dataset, and then the further ones.
    pub train: Vec<TrainingSet<'a>>,
    pub unlabelled: Option<TrainingSet<'a>>,
    /// Without the copies of training clips.
    pub validation: Option<Recordings>,
    /// Each of those copies, with what it is a copy of.
    validation_copies: Vec<String>,
    pub folder: ModelFolder<'a>,
    pub options: TrainOptions,
    pub env: &'a Env,
}

/// What a head or a matcher learns from. Each set comes with the dataset's recording for each of its own.
pub(super) struct JobFeatures<'a> {
    /// One for each of the job's training sets.
    pub train: Vec<(FeatureSet, Vec<&'a Recording>)>,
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
        let mut train = vec![TrainingSet::own(&recipe.dataset, splits)?];
        let select = |more| TrainingSet::more(more, &recipe.dataset, splits);
        for (index, more) in recipe.more_data.iter().enumerate() {
            train
                .push(select(more).map_err(|error| error.at("dataset").at(index).at("more_data"))?);
        }
        let unlabelled = recipe.unlabelled.as_ref().map(select).transpose();
        let unlabelled = unlabelled.map_err(|error| error.at("unlabelled.audio"))?;
        let mut validation = (!splits.validation.is_empty())
            .then(|| Recordings::select(&recipe.dataset, &splits.validation))
            .transpose()?;
        let validation_copies = match &mut validation {
            Some(validation) => remove_copies(&recipe.dataset, validation, &train[0].recordings)?,
            None => Vec::new(),
        };
        let folder = ModelFolder { path: folder };
        Ok(Self {
            recipe,
            seed,
            splits,
            train,
            unlabelled,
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
        let mut provenance = TrainingProvenance::new(
            dataset,
            self.splits,
            &self.train[0].recordings,
            self.validation.as_ref(),
        );
        self.further_sets().for_each(|set| provenance.add_set(set));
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
        self.further_sets().flat_map(|set| &set.notices).for_each(|line| self.notice(line));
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
        let train = content_keys(dataset, &self.train[0].recordings);
        let validation =
            self.validation.as_ref().map(|recordings| content_keys(dataset, recordings));
        let key = match method {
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
        };
        let mut further = Vec::from_iter(self.further_sets().map(
            |TrainingSet { dataset, recordings, .. }| {
                Key::of((&dataset.classes, dataset.channel, content_keys(dataset, recordings)))
            },
        ));
        let training = match method {
            Method::Network(network) => Some(network.training()),
            Method::Head(head) => Some(&head.training),
            Method::Matcher(_) => None,
        };
        if training.is_some_and(TrainingSpec::tells_secondary_labels_apart) {
            further.extend(self.train.iter().map(TrainingSet::secondary_key));
        }
        if further.is_empty() { key } else { Key::of((key, further)) }
    }

    /// All that it learns from beside the recipe's own dataset.
    fn further_sets(&self) -> impl Iterator<Item = &TrainingSet<'a>> {
        self.train[1..].iter().chain(&self.unlabelled)
    }

    fn warn_of_hearing(&self, front_end: &FrontEnd) {
        let validation = self.validation.iter().flat_map(|recordings| &recordings.readable);
        let train =
            self.train.iter().chain(&self.unlabelled).flat_map(|set| &set.recordings.readable);
        let recordings = train.chain(validation).map(hearing::named);
        for warning in hearing::warnings([(self.name().as_str(), front_end)], recordings) {
            self.notice(&warning);
        }
    }

    fn warn_of_shared_groups(&self) {
        let Some(Recordings { readable: validation, .. }) = &self.validation else { return };
        let groups: HashSet<&String> = self.train[0]
            .recordings
            .readable
            .iter()
            .map(|recording| &recording.clip.group)
            .collect();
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
        let embed = |dataset, recordings| {
            let (features, recordings) =
                FeatureSet::of_dataset(embedder, dataset, recordings, self.env)?;
            features.warnings.iter().for_each(|warning| self.notice(warning));
            Ok((features, recordings))
        };
        let lengths = self.train.iter().flat_map(|set| &set.recordings.readable);
        embedder.check_size(lengths.filter_map(|recording| recording.header.seconds()))?;
        let train = self.train.iter().map(|set| embed(set.dataset, &set.recordings));
        let train: Vec<_> = train.collect::<Result<_>>()?;
        let validation = self.validation.as_ref().map(|own| embed(dataset, own)).transpose()?;
        if train[0].0.items.iter().all(|item| item.labels.is_empty()) {
            return Err(no_units(dataset, "to learn from"));
        }
        Ok(JobFeatures { train, validation })
    }
}

/// For each recording, a digest of its audio and its labels.
fn content_keys(dataset: &Dataset, recordings: &Recordings) -> Vec<Key> {
    let content_key = |Recording { clip, header, hash, .. }: &Recording| {
        let windows = dataset.windows(clip, header.seconds().unwrap_or(0.0));
        Key::of((*hash, &clip.labels, &clip.events, windows))
    };
    recordings.readable.iter().map(content_key).collect()
}

/// Takes the exact and near copies of training clips out of `validation`, and describes each.
fn remove_copies(
    dataset: &Dataset,
    validation: &mut Recordings,
    train: &Recordings,
) -> Result<Vec<String>> {
    let [ours, theirs]: [Vec<&Clip>; 2] = [&*validation, train]
        .map(|recordings| recordings.readable.iter().map(|recording| &recording.clip).collect());
    let leaks = dataset.copies_of(&ours, &theirs);
    let copies = remove_leaks(validation, leaks);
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
/// output and of the data, and the list of seeds, to which one may be added later.
fn deciding_settings(settings: &serde_json::Value) -> String {
    let mut table = settings.as_object().expect("a recipe is a table").clone();
    table.retain(|key, _| key != "title" && key != "out");
    table["dataset"] = "".into();
    let more_data = table.get_mut("more_data").and_then(serde_json::Value::as_array_mut);
    more_data.into_iter().flatten().for_each(|more| more["dataset"] = "".into());
    if let Some(unlabelled) = table.get_mut("unlabelled") {
        unlabelled["audio"] = "".into();
    }
    if let Some(seeds) = table.get_mut("seeds") {
        *seeds = serde_json::json!([]);
    }
    serde_json::Value::from(table).to_string()
}
