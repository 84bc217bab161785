//! Recordings from outside a dataset that a model learns from beside it.

use std::path::Path;

use chorus_audio::{path_text, recordings_under};
use chorus_core::Result;
use chorus_core::files::{folder_name, real_path};

use crate::load::group_in;
use crate::{Clip, Dataset, Leak};

impl Dataset {
    /// The recordings under `folder`, with no class and no split. They are grouped, heard and
    /// skipped as this dataset's are.
    pub fn unlabelled_like(&self, folder: &Path) -> Result<Self> {
        let clip = |path: std::path::PathBuf| {
            let relative = path.strip_prefix(folder).unwrap_or(&path);
            let id = Vec::from_iter(relative.iter().map(|part| path_text(part.as_ref()))).join("/");
            let group = group_in(&id, self.group_pattern.as_ref()).to_owned();
            Clip { name: id.clone(), group, id, path, exists: true, ..Clip::default() }
        };
        Ok(Self {
            path: folder.to_owned(),
            root: folder.to_owned(),
            channel: self.channel,
            skip_unreadable: self.skip_unreadable,
            clips: recordings_under(folder)?.into_iter().map(clip).collect(),
            ..Self::empty(&folder_name(folder))
        })
    }

    /// For each of another dataset's clips, how it leaks into a split of this one that is not `learned`.
    pub fn leaks_into(&self, foreign: &[&Clip], learned: &[String]) -> Vec<Option<Leak>> {
        let is_held_back =
            |clip: &&Clip| clip.split.as_ref().is_some_and(|split| !learned.contains(split));
        let held_back = Vec::from_iter(self.clips.iter().filter(is_held_back));
        // Both datasets may have a `0.wav` and a split `train`, which says nothing of their audio.
        let renamed = Vec::from_iter(foreign.iter().map(|&clip| {
            let id = real_path(&clip.path).to_string_lossy().into_owned();
            let group = if clip.group == clip.id { id.clone() } else { clip.group.clone() };
            Clip { id, group, split: None, ..clip.clone() }
        }));
        self.leaks_from(&Vec::from_iter(&renamed), &held_back)
    }
}
