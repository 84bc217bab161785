//! The recordings among the files and folders that a user names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use chorus_audio::decode::{self, Header};
use chorus_audio::recordings_under;
use chorus_core::{Error, Result, collect_all};
use rayon::prelude::*;

#[derive(Debug, Clone)]
pub struct Input {
    pub path: PathBuf,
    /// Its path under the folder that was named, or its file name.
    pub relative: PathBuf,
    /// `None` if it cannot be read.
    pub header: Option<Header>,
}

/// Each recording once, in the order named, with folders in the order of their names. Unless
/// `skip_unreadable`, all whose headers cannot be read are named in one error.
pub fn find_inputs(named: &[PathBuf], skip_unreadable: bool) -> Result<Vec<Input>> {
    let list = |named: &PathBuf| {
        let is_folder = named
            .metadata()
            .map_err(|cause| Error::reading(named, &cause).help("check the path"))?
            .is_dir();
        let (paths, root) = if is_folder {
            (recordings_under(named)?, named.as_path())
        } else {
            (vec![named.clone()], named.parent().unwrap_or(Path::new("")))
        };
        Ok(paths
            .into_iter()
            .map(|path| Input {
                relative: path.strip_prefix(root).unwrap_or(&path).to_owned(),
                path,
                header: None,
            })
            .collect::<Vec<_>>())
    };
    let mut inputs: Vec<Input> =
        collect_all(named.iter().map(list))?.into_iter().flatten().collect();
    let mut seen = HashSet::new();
    inputs.retain(|input| {
        seen.insert(input.path.canonicalize().unwrap_or_else(|_| input.path.clone()))
    });
    let probe = |input: &mut Input| {
        let header = decode::probe(&input.path);
        input.header = header.as_ref().ok().copied();
        header.map_err(|error| error.help("mend these, or pass --skip-unreadable"))
    };
    let headers: Vec<_> = inputs.par_iter_mut().map(probe).collect();
    if !skip_unreadable {
        collect_all(headers)?;
    }
    Ok(inputs)
}

/// Consecutive runs of at most `max_files`, each ending once it holds `enough_seconds`.
pub(super) fn batches(inputs: &[Input], max_files: usize, enough_seconds: f64) -> Vec<&[Input]> {
    // Only an MP3 file may state no length, and few are under 32 kbit/s.
    let guess =
        |input: &Input| input.path.metadata().map_or(0.0, |file| file.len() as f64 / 4000.0);
    let (mut batches, mut first, mut seconds) = (Vec::new(), 0, 0.0);
    for (input, end) in inputs.iter().zip(1..) {
        seconds += input.header.and_then(|header| header.seconds()).unwrap_or_else(|| guess(input));
        if end - first >= max_files || seconds >= enough_seconds || end == inputs.len() {
            batches.push(&inputs[first..end]);
            (first, seconds) = (end, 0.0);
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_ends_at_enough_files_or_enough_sound() {
        let input = |seconds: u64| Input {
            path: PathBuf::new(),
            relative: PathBuf::new(),
            header: Some(Header { rate: 100, channels: 1, frames: Some(100 * seconds) }),
        };
        let inputs = [1, 1, 1, 3600, 40, 30, 1].map(input);
        let sizes: Vec<usize> = batches(&inputs, 3, 60.0).iter().map(|batch| batch.len()).collect();
        assert_eq!(sizes, [3, 1, 2, 1]);
    }
}
