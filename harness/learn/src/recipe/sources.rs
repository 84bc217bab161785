//! The earlier models that a job starts from or learns from.

use std::path::PathBuf;

use chorus_core::files::{folder_of, hash_file};
use chorus_core::{Error, Key, Result};
use chorus_model::hub;

use super::Job;
use super::heard::Heard;
use super::start::weights_file;
use super::teacher::Teacher;

pub(super) struct Sources {
    pub checkpoint: Option<PathBuf>,
    pub distil: Option<Teacher>,
    pub pseudo_labels: Option<Teacher>,
    pub key: Key,
}

impl Job<'_> {
    pub(super) fn sources(&self, heard: &mut Heard<'_>, offline: bool) -> Result<Sources> {
        let (recipe, spec) = (self.recipe, &self.recipe.spec);
        let mut checkpoint = |written: &String| {
            let path = if hub::is_reference(written) {
                hub::resolve(written, offline)?
            } else {
                self.resolve(written)?
            };
            let file = weights_file(&path)?;
            heard.add(folder_of(&file))?;
            Ok(file)
        };
        let checkpoint = spec
            .start_from
            .as_ref()
            .map(&mut checkpoint)
            .transpose()
            .map_err(|error: Error| error.at("start_from"))?;
        let mut teacher = |table: &str, written: Option<&String>| {
            let read = |written: &String| {
                let teacher = Teacher::read(
                    &self.resolve(written)?,
                    &recipe.dataset,
                    recipe.activation,
                    offline,
                )?;
                for model in teacher.models() {
                    heard.add(folder_of(&model.path))?;
                }
                Ok(teacher)
            };
            written.map(read).transpose().map_err(|error: Error| error.at("teacher").at(table))
        };
        let distil = teacher("distil", spec.distil.as_ref().map(|distil| &distil.teacher))?;
        let pseudo_labels =
            teacher("pseudo_labels", spec.pseudo_labels.as_ref().map(|labels| &labels.teacher))?;
        let key = Key::of((
            checkpoint.as_deref().map(hash_file).transpose()?,
            [&distil, &pseudo_labels].map(|teacher| teacher.as_ref().map(Teacher::key)),
        ));
        Ok(Sources { checkpoint, distil, pseudo_labels, key })
    }

    /// A path in the recipe, in which `{seed}` and `{split}` stand for this job's seed and held-out fold.
    fn resolve(&self, written: &str) -> Result<PathBuf> {
        if written.contains("{split}") && self.splits.held_out.is_none() {
            return Err(Error::input("there is no fold for {split} to stand for")
                .help("name one model, or add `folds`"));
        }
        let fold = self.splits.held_out.as_deref().unwrap_or_default();
        let path = self
            .recipe
            .source
            .resolve(&written.replace("{seed}", &self.seed.to_string()).replace("{split}", fold));
        let missing = |cause| {
            Error::reading(&path, &cause)
                .help("if an earlier recipe makes it, train that one first")
        };
        path.metadata().map_err(missing).map(|_| path.clone())
    }
}
