//! Reading the models and ensemble files that a suite names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chorus_core::files::display_path;
use chorus_core::{Error, Result, TomlSource, collect_all};
use chorus_ensemble::{EnsembleSpec, MemberSpec};

use super::{Kind, Part, Setting, System};
use crate::model::Model;
use crate::saved::Saved;

/// In a model's path, this stands for the split of the clip being scored.
const SPLIT: &str = "{split}";
const MAX_DEPTH: usize = 8;
const MAX_MEMBERS: usize = 10_000;

/// Reads models and ensembles, each model once however many systems use it.
pub struct Catalogue {
    pub parts: Vec<Part>,
    /// Whether models hear the whole of each recording, whatever `count` their cards give.
    pub covers_recordings: bool,
    splits: Vec<String>,
    offline: bool,
    models: HashMap<PathBuf, Result<Arc<Model>>>,
    saved: HashMap<PathBuf, Result<Option<Arc<Saved>>>>,
    /// The ensemble files being read, outermost first.
    open: Vec<PathBuf>,
    members_read: usize,
}

impl Catalogue {
    /// `splits` are those that `{split}` in a model's path stands for.
    pub fn new(splits: Vec<String>, offline: bool) -> Self {
        Self {
            parts: Vec::new(),
            covers_recordings: false,
            splits,
            offline,
            models: HashMap::new(),
            saved: HashMap::new(),
            open: Vec::new(),
            members_read: 0,
        }
    }

    /// Reads the model whose folder or card `source` names at `key`.
    pub fn model(
        &mut self,
        source: &TomlSource,
        key: &str,
        written: &str,
        setting: Setting,
    ) -> Result<System> {
        let located = |error: Error| source.locate(error.at(key));
        if let Some(system) = self.saved_at(&source.resolve(written))? {
            if setting.shift != 0.0 {
                return Err(located(
                    Error::input("the windows of saved predictions cannot be shifted")
                        .help("remove `shifts`"),
                ));
            }
            return Ok(system);
        }
        let paths: Vec<(Option<String>, PathBuf)> =
            match (written.contains(SPLIT), &self.splits[..]) {
                (false, _) => vec![(None, source.resolve(written))],
                (true, []) => {
                    return Err(located(
                        Error::input(format!("there is no split for {SPLIT} to stand for"))
                            .help("name one model, or use a dataset with folds"),
                    ));
                }
                (true, splits) => splits
                    .iter()
                    .map(|split| {
                        (Some(split.clone()), source.resolve(&written.replace(SPLIT, split)))
                    })
                    .collect(),
            };
        let models = collect_all(paths.into_iter().map(|(split, path)| {
            let card = Model::card_at(&path).map_err(located)?;
            Ok((split, self.read_model(&card)?))
        }))?;
        let first = &models[0].1;
        if let Some((_, other)) = models.iter().find(|(_, model)| {
            (&model.classes, model.activation, model.card.pooling)
                != (&first.classes, first.activation, first.card.pooling)
        }) {
            let error = Error::input(format!(
                "{} and {} differ in their labels, activation or pooling",
                first.name, other.name
            ));
            return Err(located(error.help("the models of all folds must agree in those")));
        }
        let mut system = self.of_models(models, setting);
        if written.contains(SPLIT) {
            system.name = name_without_split(written).unwrap_or(system.name);
        }
        Ok(system)
    }

    /// Reads a model by its folder or card.
    pub fn model_at(&mut self, path: &Path) -> Result<System> {
        let model = self.read_model(&Model::card_at(path)?)?;
        Ok(self.of_models(vec![(None, model)], Setting::default()))
    }

    /// Reads a model, saved predictions or an ensemble file, whichever `path` is.
    pub fn system_at(&mut self, path: &Path) -> Result<System> {
        if let Some(system) = self.saved_at(path)? {
            return Ok(system);
        }
        let file = TomlSource::read(&Model::card_at(path)?)?;
        if file.parse::<toml::Table>()?.contains_key("members") {
            self.ensemble_in(&file, &Setting::default())
        } else {
            self.model_at(path)
        }
    }

    fn saved_at(&mut self, path: &Path) -> Result<Option<System>> {
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let saved = self
            .saved
            .entry(identity)
            .or_insert_with(|| Ok(Saved::read(path)?.map(Arc::new)))
            .clone()?;
        Ok(saved.map(|saved| System {
            name: saved.name.clone(),
            path: path.to_owned(),
            classes: Arc::clone(&saved.classes),
            activation: saved.activation,
            named_pooling: saved.card.pooling,
            kind: Kind::Saved(saved),
        }))
    }

    fn read_model(&mut self, card: &Path) -> Result<Arc<Model>> {
        let identity = card.canonicalize().map_err(|cause| Error::reading(card, &cause))?;
        self.models
            .entry(identity)
            .or_insert_with(|| {
                let model = Model::read(card, self.offline)?;
                Ok(Arc::new(if self.covers_recordings { model.covering()? } else { model }))
            })
            .clone()
    }

    fn of_models(&mut self, models: Vec<(Option<String>, Arc<Model>)>, setting: Setting) -> System {
        let first = Arc::clone(&models[0].1);
        let same = |part: &Part| {
            part.setting == setting
                && part
                    .models
                    .iter()
                    .map(|(split, model)| (split, Arc::as_ptr(model)))
                    .eq(models.iter().map(|(split, model)| (split, Arc::as_ptr(model))))
        };
        let part = self.parts.iter().position(same).unwrap_or(self.parts.len());
        if part == self.parts.len() {
            self.parts.push(Part { models, setting });
        }
        System {
            name: first.name.clone(),
            path: first.path.clone(),
            classes: Arc::clone(&first.classes),
            activation: first.activation,
            named_pooling: first.card.pooling,
            kind: Kind::Model(part),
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

    /// Reads an ensemble file.
    pub fn ensemble_in(&mut self, file: &TomlSource, setting: &Setting) -> Result<System> {
        let spec: EnsembleSpec = crate::FileKind::Ensemble.parse(file)?;
        let members = collect_all(spec.members.iter().enumerate().map(|(index, member)| {
            let shifts = [0.0].into_iter().chain(member.shifts.iter().copied());
            shifts.map(|shift| self.member(file, index, member, setting, shift)).collect()
        }))?;
        System::ensemble(file.stem(), file.path().to_owned(), spec, members)
            .map_err(|error| file.locate(error))
    }

    fn member(
        &mut self,
        file: &TomlSource,
        index: usize,
        member: &MemberSpec,
        outer: &Setting,
        shift: f64,
    ) -> Result<System> {
        self.members_read += 1;
        if self.members_read > MAX_MEMBERS {
            return Err(Error::input(format!(
                "the ensembles have more than {MAX_MEMBERS} members in all"
            ))
            .in_file(&self.open.first().cloned().unwrap_or_else(|| file.path().to_owned()))
            .help("use fewer members, shifts or levels of nesting"));
        }
        let setting = Setting {
            backend: member.backend.clone().or(outer.backend.clone()),
            precision: member.precision.or(outer.precision),
            shift: outer.shift + shift,
        };
        let key = format!("members.{index}");
        match (&member.model, &member.ensemble) {
            (Some(model), None) => self.model(file, &key, model, setting),
            (None, Some(ensemble)) => self.ensemble(file, &key, ensemble, &setting),
            _ => Err(file.locate(
                Error::input("a member needs either `model` or `ensemble`")
                    .help("write it like { model = \"../models/a\" }")
                    .at(key),
            )),
        }
    }
}

/// `runs/cnn-fold{split}` is `cnn-fold`, and `cnn/{split}` is `cnn`.
fn name_without_split(written: &str) -> Option<String> {
    let parts = written.trim_end_matches("model.toml").rsplit(['/', '\\']);
    parts
        .map(|part| part.replace(SPLIT, "").trim_matches(['-', '_', '.', ' ']).to_owned())
        .find(|name| !name.is_empty() && name != "fold")
}
