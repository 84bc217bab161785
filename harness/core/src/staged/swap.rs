//! The steps that put a folder's staged files in the place of its earlier ones.
//!
//! They are written down before the first is taken, and any may be taken twice. So whoever finds
//! them after a kill can finish them, and the folder holds the new result.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::files::{folder_of, stays_inside};
use crate::{Error, Result};

/// In the stage, where no staged file has a name like it.
const STEPS_FILE: &str = ".chorus-steps";

/// Each names a path within the folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Step {
    Remove(String),
    /// Renames a file of the owner's that has taken a staged file's name.
    SetAside(String),
    Publish(String),
}

/// Where `name` waits in `stage`.
pub(super) fn staged(stage: &Path, name: &str) -> PathBuf {
    stage.join(name.replace('/', "+"))
}

/// From here on, the steps will be taken, if not by this command then by the next.
pub(super) fn commit(stage: &Path, steps: &[Step]) -> io::Result<()> {
    let mut file = File::create_new(stage.join(STEPS_FILE))?;
    file.write_all(&serde_json::to_vec(steps)?)?;
    file.sync_all()?;
    // Not every system can sync a folder.
    _ = File::open(stage).and_then(|stage| stage.sync_all());
    Ok(())
}

/// The steps in `stage`, if they were written to their end. Folders are passed around, so steps
/// that reach outside their own do not count.
pub(super) fn committed(stage: &Path) -> Option<Vec<Step>> {
    let steps: Vec<Step> = serde_json::from_slice(&fs::read(stage.join(STEPS_FILE)).ok()?).ok()?;
    let is_inside = |step: &Step| stays_inside(folder_of(stage), step.name());
    (!stage.is_symlink() && steps.iter().all(is_inside)).then_some(steps)
}

/// Takes the steps, and removes the stage.
pub(super) fn finish(stage: &Path, steps: &[Step]) -> Result<()> {
    take(stage, steps, steps.len())?;
    let record = stage.join(STEPS_FILE);
    fs::remove_file(&record).map_err(|cause| Error::writing(&record, cause))?;
    // What is left of it only wastes space.
    _ = fs::remove_dir_all(stage);
    Ok(())
}

/// Takes the first `count` steps, except for names whose new file is in place already.
pub(super) fn take(stage: &Path, steps: &[Step], count: usize) -> Result<()> {
    let is_published = |step: &&Step| matches!(step, Step::Publish(name) if staged(stage, name).symlink_metadata().is_err());
    let published: Vec<&str> = steps.iter().filter(is_published).map(Step::name).collect();
    for step in steps[..count].iter().filter(|step| !published.contains(&step.name())) {
        let path = folder_of(stage).join(step.name());
        let taken = match step {
            Step::Remove(_) => match fs::remove_file(&path) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
                removed => removed,
            },
            Step::SetAside(_) if !path.exists() => Ok(()),
            Step::SetAside(_) => {
                let mut copies = (1..).map(|copy| path.with_added_extension(format!("kept{copy}")));
                let aside = copies.find(|aside| !aside.exists()).expect("the range has no end");
                fs::rename(&path, aside)
            }
            Step::Publish(name) => fs::create_dir_all(folder_of(&path))
                .and_then(|()| fs::rename(staged(stage, name), &path)),
        };
        taken.map_err(|cause| Error::writing(&path, cause))?;
    }
    Ok(())
}

impl Step {
    fn name(&self) -> &str {
        let (Self::Remove(name) | Self::SetAside(name) | Self::Publish(name)) = self;
        name
    }
}
