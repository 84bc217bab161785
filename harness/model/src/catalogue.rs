//! Reading the models and ensemble files that a suite names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chorus_core::files::{display_path, folder_of};
use chorus_core::wildcards::{self, Match};
use chorus_core::{Error, FileKind, Result, Task, TomlSource, collect_all};
use chorus_dataset::Dataset;
use chorus_ensemble::{Average, EnsembleSpec, MemberSpec, StageSpec};
use rayon::prelude::*;

use crate::by_split::BySplit;
use crate::cascade::check_stages;
use crate::folds::{Folds, has_folds, name_without_split};
use crate::model::{Model, Windows};
use crate::name_files;
use crate::saved::Saved;
use crate::system::{ConfiguredModel, Kind, Setting, System};

const MAX_DEPTH: usize = 8;
const MAX_MEMBERS: usize = 10_000;

/// Reads models and ensembles, each model once however many systems use it.
#[derive(Clone)]
pub struct Catalogue {
    windows: Windows,
    folds: Folds,
    offline: bool,
    models: HashMap<PathBuf, Result<Arc<Model>>>,
    configured: Vec<Arc<ConfiguredModel>>,
    saved: HashMap<PathBuf, Result<Option<Arc<Saved>>>>,
    /// The task and classes of the dataset that is to be scored, if there is one.
    scored_on: Option<(Task, Vec<String>)>,
    /// The ensemble files being read, outermost first.
    open: Vec<PathBuf>,
    members_read: usize,
}

impl Catalogue {
    pub fn new(windows: Windows, folds: Folds, offline: bool) -> Self {
        Self {
            windows,
            folds,
            configured: Vec::new(),
            offline,
            models: HashMap::new(),
            saved: HashMap::new(),
            scored_on: None,
            open: Vec::new(),
            members_read: 0,
        }
    }

    /// Lets the dataset's classes settle what the headings of saved predictions leave in doubt.
    pub fn scored_on(self, dataset: Option<&Dataset>) -> Self {
        Self { scored_on: dataset.map(|dataset| (dataset.task, dataset.classes.clone())), ..self }
    }

    /// Reads a model, saved predictions or an ensemble file, whichever `path` is.
    pub fn system_at(&mut self, path: &Path) -> Result<System> {
        if let Some(system) = self.saved_at(path)? {
            return Ok(system);
        }
        if !has_folds(path) {
            let file = TomlSource::read(&Model::card_at(path)?)?;
            if file.parse::<toml::Table>()?.contains_key("members") {
                return self.ensemble_in(&file, &Setting::default());
            }
        }
        let name = name_without_split(&path.to_string_lossy());
        self.model_at(path, name, Setting::default(), Average::Probabilities, &|error| error)
    }

    /// Reads a card or an ensemble that is a table in memory.
    pub fn system_in_memory(&mut self, table: &TomlSource) -> Result<System> {
        match FileKind::of(table)? {
            Some(FileKind::Ensemble) => self.ensemble_in(table, &Setting::default()),
            _ => self.model_in_memory(table, Setting::default()),
        }
    }

    fn model_in_memory(&mut self, card: &TomlSource, setting: Setting) -> Result<System> {
        let read = || Model::from_source(card, self.windows, self.offline).map(Arc::new);
        let model = self.models.entry(card.path().to_owned()).or_insert_with(read).clone()?;
        let system = self.configure(BySplit::for_all(model), setting);
        Ok(System { in_memory: Some(card.clone()), ..system })
    }

    /// Reads the model, or the saved predictions, that a suite names at `key`.
    pub fn model(&mut self, source: &TomlSource, key: &str, written: &str) -> Result<System> {
        self.model_in(source, key, written, Setting::default(), Average::Probabilities)
    }

    /// `average` is that of the ensemble that names the model, by which its folds are averaged too.
    fn model_in(
        &mut self,
        source: &TomlSource,
        key: &str,
        written: &str,
        setting: Setting,
        average: Average,
    ) -> Result<System> {
        if let Some(card) = source.table_in_memory(written) {
            return self.model_in_memory(&card, setting);
        }
        let located = |error: Error| source.locate(error.at(key));
        let path = source.resolve(written);
        match self.saved_at(&path)? {
            Some(_) if setting.shift != 0.0 => {
                let error = Error::input("the windows of saved predictions cannot be shifted");
                Err(located(error.help("remove `shifts`")))
            }
            Some(system) => Ok(system),
            None => self.model_at(&path, name_without_split(written), setting, average, &located),
        }
    }

    /// `name_of_folds` names the system if `path` holds `{split}`. `located` shows where the path is written.
    fn model_at(
        &mut self,
        path: &Path,
        name_of_folds: Option<String>,
        setting: Setting,
        average: Average,
        located: &dyn Fn(Error) -> Error,
    ) -> Result<System> {
        if !has_folds(path) {
            let model = self.read_model(&Model::card_at(path).map_err(located)?)?;
            return Ok(self.configure(BySplit::for_all(model), setting));
        }
        let paths = self.folds.paths(path).map_err(located)?;
        let models = collect_all(paths.into_iter().map(|(split, path)| {
            Ok((split, self.read_model(&Model::card_at(&path).map_err(located)?)?))
        }))?;
        let models = BySplit::for_each(models).expect("there is a fold");
        check_folds_agree(&models).map_err(located)?;
        let system = match self.folds {
            Folds::HeldOut(_) => self.configure(models, setting),
            Folds::Averaged => {
                let fold = |model: &Arc<Model>| {
                    vec![self.configure(BySplit::for_all(Arc::clone(model)), setting.clone())]
                };
                System::mean_of(models.values().map(fold).collect(), average).map_err(located)?
            }
        };
        Ok(System { name: name_of_folds.unwrap_or(system.name), path: path.to_owned(), ..system })
    }

    fn saved_at(&mut self, path: &Path) -> Result<Option<System>> {
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let dataset = self.scored_on.as_ref().map(|(task, classes)| (*task, &classes[..]));
        let saved = self
            .saved
            .entry(identity)
            .or_insert_with(|| Ok(Saved::read(path, dataset)?.map(Arc::new)))
            .clone()?;
        Ok(saved.map(|saved| System {
            name: saved.name.clone(),
            path: path.to_owned(),
            in_memory: None,
            classes: Arc::clone(&saved.classes),
            activation: saved.activation,
            named_pooling: saved.card.pooling,
            kind: Kind::Saved(saved),
        }))
    }

    fn read_model(&mut self, card: &Path) -> Result<Arc<Model>> {
        let identity = card.canonicalize().map_err(|cause| Error::reading(card, &cause))?;
        let read = || Model::read(card, self.windows, self.offline).map(Arc::new);
        self.models.entry(identity).or_insert_with(read).clone()
    }

    /// Reads on all threads the models that an ensemble names, since hashing or building large
    /// networks takes a while. Any that fails or needs a download is left for its turn.
    fn read_ahead(&mut self, spec: &EnsembleSpec, file: &TomlSource) {
        let stages = spec.cascade.iter().flat_map(|cascade| &cascade.stages);
        let written = spec.members.iter().map(|member| &member.model);
        let written = written.chain(stages.map(|stage| &stage.model)).flatten();
        let card = |written: &String| {
            let card = Model::card_at(&file.resolve(written)).ok()?;
            Some((card.canonicalize().ok()?, card))
        };
        // Of two paths to one card, the first names the model.
        let mut cards: HashMap<PathBuf, PathBuf> = written.rev().filter_map(card).collect();
        cards.retain(|identity, _| !self.models.contains_key(identity));
        let read = |(identity, card): (PathBuf, PathBuf)| {
            Some((identity, Ok(Arc::new(Model::read(&card, self.windows, true).ok()?))))
        };
        let models = Vec::from_par_iter(cards.into_iter().par_bridge().filter_map(read));
        self.models.extend(models);
    }

    fn configure(&mut self, models: BySplit<Arc<Model>>, setting: Setting) -> System {
        let first = Arc::clone(models.first());
        let is_same = |other: &&Arc<ConfiguredModel>| {
            let identity = |(split, model)| (split, Arc::as_ptr(model));
            other.setting == setting
                && other.models.iter().map(identity).eq(models.iter().map(identity))
        };
        let configured = match self.configured.iter().find(is_same) {
            Some(known) => Arc::clone(known),
            None => {
                Arc::clone(self.configured.push_mut(Arc::new(ConfiguredModel { models, setting })))
            }
        };
        System {
            name: first.name.clone(),
            path: first.path.clone(),
            in_memory: None,
            classes: Arc::clone(&first.classes),
            activation: first.activation,
            named_pooling: first.card.pooling,
            kind: Kind::Model(configured),
        }
    }

    /// Reads the ensemble file that `source` names at `key`.
    pub fn ensemble(
        &mut self,
        source: &TomlSource,
        key: &str,
        written: &str,
        setting: &Setting,
    ) -> Result<System> {
        if let Some(table) = source.table_in_memory(written) {
            return self.ensemble_in(&table, setting);
        }
        let located = |error: Error| source.locate(error.at(key));
        let path = source.resolve(written);
        let file = TomlSource::read(&path).map_err(located)?;
        let identity = path.canonicalize().map_err(|cause| Error::reading(&path, &cause))?;
        if self.open.contains(&identity) {
            return Err(located(
                Error::input(format!("{} contains itself", display_path(&path)))
                    .help("remove this member"),
            ));
        }
        if self.open.len() >= MAX_DEPTH {
            return Err(located(
                Error::input(format!("ensembles are nested more than {MAX_DEPTH} deep"))
                    .help("list the members in fewer files"),
            ));
        }
        self.open.push(identity);
        let system = self.ensemble_in(&file, setting);
        self.open.pop();
        system
    }

    fn ensemble_in(&mut self, file: &TomlSource, setting: &Setting) -> Result<System> {
        self.ensemble_of(FileKind::Ensemble.parse(file)?, file, setting)
    }

    /// Reads the members of `spec`, as if it were the text of `file`.
    pub fn ensemble_of(
        &mut self,
        mut spec: EnsembleSpec,
        file: &TomlSource,
        setting: &Setting,
    ) -> Result<System> {
        if let Some(cascade) = &spec.cascade {
            check_stages(cascade, &spec).map_err(|error| file.locate(error.at("cascade")))?;
        }
        self.read_ahead(&spec, file);
        let stages = spec.cascade.iter().flat_map(|cascade| &cascade.stages);
        let members = collect_all((0..spec.members.len()).map(|index| {
            let own = stages.clone().find(|stage| stage.exact_member(&spec.members) == Some(index));
            let (member, key) = (&spec.members[index], format!("members.{index}"));
            self.copies(file, &spec, &key, member, own, setting)
        }))?;
        let stages = collect_all(stages.enumerate().map(|(index, stage)| {
            let member = stage.member_index(&spec.members).map(|member| &spec.members[member]);
            let mut member = member.cloned().unwrap_or_default();
            if stage.model.is_some() {
                let (model, shifts) = (stage.model.clone(), member.shifts);
                member = MemberSpec { model, shifts, ..MemberSpec::default() };
            }
            self.copies(
                file,
                &spec,
                &format!("cascade.stage.{index}"),
                &member,
                Some(stage),
                setting,
            )
        }))?;
        let described = Vec::from_iter(members.iter().map(|copies| copies[0].described()));
        name_files::read_into(&mut spec, &described, file).map_err(|error| file.locate(error))?;
        let system = System::ensemble(file.stem(), file.path().to_owned(), spec, members)
            .and_then(|whole| if stages.is_empty() { Ok(whole) } else { whole.with_stages(stages) })
            .map_err(|error| file.locate(error))?;
        Ok(System { in_memory: file.is_in_memory().then(|| file.clone()), ..system })
    }

    /// Reads a member, and a copy for each of its shifts, to run as its `stage` says if it has one.
    fn copies(
        &mut self,
        file: &TomlSource,
        spec: &EnsembleSpec,
        key: &str,
        member: &MemberSpec,
        stage: Option<&StageSpec>,
        outer: &Setting,
    ) -> Result<Vec<System>> {
        let backend = stage.and_then(|stage| stage.backend.as_ref()).or(member.backend.as_ref());
        let precision = stage.and_then(|stage| stage.precision).or(member.precision);
        // Few windows reach most stages, and a batch that is mostly padding would waste the gain.
        let batch = stage.and_then(|stage| stage.batch).or(outer.batch);
        let batch = batch.or(spec.cascade.as_ref().map(|_| 1));
        let copy = |shift: &f64| {
            let setting = Setting {
                backend: backend.or(outer.backend.as_ref()).cloned(),
                precision: precision.or(outer.precision),
                batch,
                shift: outer.shift + shift,
            };
            self.member(file, key, member, setting, spec.average)
        };
        [0.0].iter().chain(&member.shifts).map(copy).collect()
    }

    fn member(
        &mut self,
        file: &TomlSource,
        key: &str,
        member: &MemberSpec,
        setting: Setting,
        average: Average,
    ) -> Result<System> {
        self.members_read += 1;
        if self.members_read > MAX_MEMBERS {
            return Err(Error::input(format!(
                "the ensembles have more than {MAX_MEMBERS} members in all"
            ))
            .in_file(&self.open.first().cloned().unwrap_or_else(|| file.path().to_owned()))
            .help("use fewer members, shifts or levels of nesting"));
        }
        match (&member.model, &member.ensemble) {
            (Some(model), None) => self.model_in(file, key, model, setting, average),
            (None, Some(ensemble)) => self.ensemble(file, key, ensemble, &setting),
            _ => Err(file.locate(
                Error::input("a member needs either `model` or `ensemble`")
                    .help("write it like { model = \"../models/a\" }")
                    .at(key),
            )),
        }
    }
}

/// Reads the system at each path that fits `written`, which `source` has at `key`. Where all those
/// paths end alike, as in `runs/*/predictions.csv`, each is named after what `*` stands for.
pub fn each_match(
    source: &TomlSource,
    key: &str,
    written: &str,
    mut read: impl FnMut(&str) -> Result<System>,
) -> Result<Vec<System>> {
    let found = wildcards::matches(folder_of(source.path()), written);
    let found = found.map_err(|error| source.locate(error.at(key)))?;
    let last_part = written.trim_end_matches(['/', '\\']).rsplit(['/', '\\']).next();
    let ends_alike = last_part.is_some_and(|part| !part.contains('*'));
    collect_all(found.into_iter().map(|Match { written, mut names }| {
        let system = read(&written)?;
        if !ends_alike && let Some(last) = names.last_mut() {
            last.clone_from(&system.name);
        }
        Ok(if names.is_empty() { system } else { System { name: names.join("-"), ..system } })
    }))
}

fn check_folds_agree(models: &BySplit<Arc<Model>>) -> Result<()> {
    let first = models.first();
    let differs = |model: &&Arc<Model>| {
        (&model.classes, model.activation, model.card.pooling)
            != (&first.classes, first.activation, first.card.pooling)
    };
    match models.values().find(differs) {
        Some(other) => Err(Error::input(format!(
            "{} and {} differ in their labels, activation or pooling",
            first.name, other.name
        ))
        .help("the models of all folds must agree in those")),
        None => Ok(()),
    }
}
