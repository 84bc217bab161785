//! Telling that a recording is still the one that was scored, without reading it.

use std::ops::Range;

use chorus_core::files::hash_file;
use chorus_core::{Key, Stamp};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::inputs::Input;

/// Covers a file and the others of its task, since their windows share batches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Identity {
    /// A hash of their paths, headers and stamps.
    pub stamps: u128,
    /// A hash of their content, where one was written so lately that another write might not have
    /// changed its stamp.
    pub content: Option<u128>,
}

impl Identity {
    /// One for each of `inputs`, which `tasks` divide. `None` for a file that has gone.
    pub fn of_all(inputs: &[Input], tasks: &[Range<usize>]) -> Vec<Option<Self>> {
        let of_each = |task: &Range<usize>| {
            let shared = Self::of_task(&inputs[task.clone()]);
            let of_file = move |place: usize| {
                shared.map(|shared| Self { stamps: shared.stamps ^ place as u128, ..shared })
            };
            (0..task.len()).map(of_file)
        };
        tasks.par_iter().flat_map_iter(of_each).collect()
    }

    fn of_task(files: &[Input]) -> Option<Self> {
        let (mut hasher, mut are_settled) = (blake3::Hasher::new(), true);
        for Input { path, header, .. } in files {
            let stamp = Stamp::of(path).ok()?;
            are_settled &= stamp.is_settled();
            hasher.update(&stamp.key().0).update(&Key::of((path, format!("{header:?}"))).0);
        }
        let content = if are_settled { None } else { Some(content_of(files)?) };
        Some(Self { stamps: shortened(hasher.finalize()), content })
    }
}

/// As in [`Identity::content`].
pub(super) fn content_of(files: &[Input]) -> Option<u128> {
    let mut hasher = blake3::Hasher::new();
    for file in files {
        hasher.update(hash_file(&file.path).ok()?.as_bytes());
    }
    Some(shortened(hasher.finalize()))
}

/// A hash of a file's path alone.
pub(super) fn name_of(file: &Input) -> u64 {
    shortened(blake3::hash(file.path.as_os_str().as_encoded_bytes())) as u64
}

fn shortened(hash: blake3::Hash) -> u128 {
    u128::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
}
