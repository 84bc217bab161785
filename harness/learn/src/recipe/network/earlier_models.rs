//! The models that a network starts from or learns from.

use std::path::{Path, PathBuf};

use chorus_core::files::{folder_of, read_text};
use chorus_core::{Error, FileKind, HashedFile, Key, Result, TomlSource};
use chorus_dataset::read_labels;
use chorus_graph::Architecture;
use chorus_model::{Card, hub};

use super::{NetworkMethod, Teacher};
use crate::recipe::folder::{CARD, LABELS, WEIGHTS};
use crate::recipe::job::Job;
use crate::recipe::provenance::TrainingProvenance;

/// Holds the sizes of an AST, which its checkpoint does not show.
pub(super) const AST_CONFIG: &str = "config.json";

pub(in crate::recipe) struct EarlierModels {
    /// The weights to start from.
    pub checkpoint: Option<PathBuf>,
    hashed_checkpoint: Option<HashedFile>,
    /// Whether its head has the dataset's size, but other labels or another order of them.
    pub has_other_labels: bool,
    pub distil: Option<Teacher>,
    pub pseudo_labels: Option<Teacher>,
    pub unlabelled: Option<Teacher>,
    /// A digest of their content.
    pub key: Key,
}

impl EarlierModels {
    /// For a head or a matcher, which has no checkpoint and no teacher.
    pub fn with_key(key: Key) -> Self {
        Self {
            checkpoint: None,
            hashed_checkpoint: None,
            has_other_labels: false,
            distil: None,
            pseudo_labels: None,
            unlabelled: None,
            key,
        }
    }

    /// Adds what each has learned from to `provenance`.
    pub fn read(
        NetworkMethod { spec, activation, .. }: &NetworkMethod,
        job: &Job<'_>,
        provenance: &mut TrainingProvenance<'_>,
    ) -> Result<Self> {
        let offline = job.env.is_offline();
        let find_checkpoint = |written: &String| -> Result<PathBuf> {
            let path = if hub::is_reference(written) {
                hub::resolve(written, offline)?
            } else {
                resolve(job, written)?
            };
            chorus_core::finish_publishing(if path.is_dir() { &path } else { folder_of(&path) });
            let file = weights_file(&path)?;
            provenance.add_model(folder_of(&file))?;
            Ok(file)
        };
        let checkpoint = spec.start_from.as_ref().map(find_checkpoint).transpose();
        let checkpoint = checkpoint.map_err(|error| error.at("start_from"))?;
        let labels =
            checkpoint.as_deref().map(|file| labels_in(folder_of(file), spec.architecture));
        let labels = labels.transpose().map_err(|error| error.at("start_from"))?.flatten();
        let classes = &job.recipe.dataset.classes;
        let has_other_labels =
            labels.is_some_and(|labels| labels.len() == classes.len() && labels != *classes);
        let mut read_teacher = |table: &str, written: Option<&String>| {
            let read = |written: &String| -> Result<Teacher> {
                let path = resolve(job, written)?;
                let teacher = Teacher::read(&path, &job.recipe.dataset, *activation, offline)?;
                for model in teacher.models() {
                    provenance.add_model(model.record_folder())?;
                }
                Ok(teacher)
            };
            written.map(read).transpose().map_err(|error| error.at("teacher").at(table))
        };
        let distil = read_teacher("distil", spec.distil.as_ref().map(|spec| &spec.teacher))?;
        let pseudo_labels =
            read_teacher("pseudo_labels", spec.pseudo_labels.as_ref().map(|spec| &spec.teacher))?;
        let unlabelled =
            read_teacher("unlabelled", spec.unlabelled.as_ref().map(|spec| &spec.teacher))?;
        let hashed_checkpoint = checkpoint.as_deref().map(HashedFile::read).transpose()?;
        let key = Key::of((
            hashed_checkpoint.as_ref().map(HashedFile::hash),
            [&distil, &pseudo_labels].map(|teacher| teacher.as_ref().map(Teacher::key)),
        ));
        let key = if has_other_labels { Key::of((key, "new head")) } else { key };
        let key = unlabelled.as_ref().map_or(key, |teacher| Key::of((key, teacher.key())));
        Ok(Self {
            checkpoint,
            hashed_checkpoint,
            has_other_labels,
            distil,
            pseudo_labels,
            unlabelled,
            key,
        })
    }

    /// What `read` makes of the checkpoint, if that is still the one that the key covers.
    pub fn with_checkpoint<T>(&self, read: impl FnOnce(Option<&Path>) -> Result<T>) -> Result<T> {
        let read = || read(self.checkpoint.as_deref());
        HashedFile::while_all_unchanged(&self.hashed_checkpoint, read)?
    }
}

/// The labels of the checkpoint in `folder`, if its card, a label file or an AST's configuration gives them.
fn labels_in(folder: &Path, architecture: Architecture) -> Result<Option<Vec<String>>> {
    if folder.join(CARD).is_file() {
        let source = TomlSource::read(&folder.join(CARD))?;
        let card: Card = FileKind::Card.parse(&source)?;
        if let Some(labels) = &card.labels {
            let labels = labels.read(card.label_column.as_deref(), &source)?;
            let renamed = |label: String| card.label_map.get(&label).cloned().unwrap_or(label);
            return Ok(Some(labels.into_iter().map(renamed).collect()));
        }
    }
    if folder.join(LABELS).is_file() {
        return read_labels(&folder.join(LABELS), None).map(Some);
    }
    // A configuration need not name the labels, and building the network reports its faults.
    let is_ast = architecture == Architecture::Ast;
    Ok(is_ast.then(|| read_labels(&folder.join(AST_CONFIG), None).ok()).flatten())
}

/// A path in the recipe, in which `{seed}` and `{split}` stand for the job's seed and held-out fold.
fn resolve(job: &Job<'_>, written: &str) -> Result<PathBuf> {
    if written.contains("{split}") && job.splits.held_out.is_none() {
        return Err(Error::input("the path holds {split}, but the recipe has no folds")
            .help("name one model, or add `folds`"));
    }
    let fold = job.splits.held_out.as_deref().unwrap_or_default();
    let filled = written.replace("{seed}", &job.seed.to_string()).replace("{split}", fold);
    let path = job.recipe.source.resolve(&filled);
    path.metadata().map_err(|cause| {
        Error::reading(&path, &cause).help("if an earlier recipe makes it, train that one first")
    })?;
    Ok(path)
}

/// The checkpoint that `path` is, or holds.
fn weights_file(path: &Path) -> Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.to_owned());
    }
    let candidates = [WEIGHTS, "pytorch_model.bin"].map(|name| path.join(name));
    candidates.into_iter().find(|file| file.is_file()).ok_or_else(|| {
        let help = "name a folder that `bench train` wrote, or a checkpoint; an ONNX file cannot be trained on";
        Error::input(format!("this folder holds no {WEIGHTS}")).in_file(path).help(help)
    })
}

/// The [`AST_CONFIG`] beside `checkpoint`, with other labels.
pub(super) fn ast_config(checkpoint: &Path, classes: &[String]) -> Result<String> {
    let path = folder_of(checkpoint).join(AST_CONFIG);
    let mut config: serde_json::Map<_, _> = serde_json::from_str(&read_text(&path)?)
        .map_err(|cause| Error::input(cause).in_file(&path))?;
    let numbered = || classes.iter().cloned().enumerate();
    config.insert(
        "id2label".into(),
        numbered().map(|(index, class)| (index.to_string(), class)).collect(),
    );
    config.insert("label2id".into(), numbered().map(|(index, class)| (class, index)).collect());
    Ok(serde_json::to_string_pretty(&config).expect("it was read as JSON"))
}
