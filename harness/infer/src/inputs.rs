//! The recordings among the files and folders that a user names.

use std::collections::HashSet;
use std::ops::Range;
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

impl Input {
    /// Reads the file's header. Any fault is found again, and reported, when it is scored.
    pub fn probe(path: &Path) -> Self {
        let relative = path.file_name().unwrap_or_default().into();
        Self { path: path.to_owned(), relative, header: decode::probe(path).ok() }
    }

    fn seconds(&self) -> Option<f64> {
        self.header?.seconds()
    }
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
        header.map_err(|error| error.help("fix these, or pass --skip-unreadable"))
    };
    let headers: Vec<_> = inputs.par_iter_mut().map(probe).collect();
    if !skip_unreadable {
        collect_all(headers)?;
    }
    Ok(inputs)
}

/// Runs of neighbouring files whose windows go to an engine together, so that little of each
/// `batch` is padding. `windows_in` counts the windows in a file of so many seconds.
pub(crate) fn sharing_batches(
    inputs: &[Input],
    batch: usize,
    windows_in: impl Fn(f64) -> usize,
) -> Vec<Range<usize>> {
    /// A longer file is shared between threads, and fills most of its own batches.
    const MAX_SECONDS: f64 = 60.0;
    let windows_of =
        |input: &Input| input.seconds().filter(|seconds| *seconds <= MAX_SECONDS).map(&windows_in);
    let (mut runs, mut in_run): (Vec<Range<usize>>, Option<usize>) = (Vec::new(), None);
    for (index, input) in inputs.iter().enumerate() {
        let gains = |&(before, own): &(usize, usize)| {
            let padding = before.next_multiple_of(batch) - before;
            own <= padding || 8 * padding > before
        };
        match (in_run.zip(windows_of(input)).filter(gains), runs.last_mut()) {
            (Some((before, own)), Some(run)) => {
                run.end += 1;
                in_run = Some(before + own);
            }
            _ => {
                runs.push(index..index + 1);
                in_run = windows_of(input);
            }
        }
    }
    runs
}

/// The `tasks` in chunks of at most `max_tasks`, each ending once it holds `enough_seconds`.
pub(crate) fn chunks(
    inputs: &[Input],
    tasks: Vec<Range<usize>>,
    max_tasks: usize,
    enough_seconds: f64,
) -> Vec<Vec<Range<usize>>> {
    // Only a compressed file may state no length, and few are under 32 kbit/s.
    let guess =
        |input: &Input| input.path.metadata().map_or(0.0, |file| file.len() as f64 / 4000.0);
    let (mut chunks, mut chunk, mut seconds) = (Vec::new(), Vec::new(), 0.0);
    for task in tasks {
        seconds += inputs[task.clone()]
            .iter()
            .map(|input| input.seconds().unwrap_or_else(|| guess(input)))
            .sum::<f64>();
        chunk.push(task);
        if chunk.len() >= max_tasks || seconds >= enough_seconds {
            chunks.push(std::mem::take(&mut chunk));
            seconds = 0.0;
        }
    }
    chunks.extend((!chunk.is_empty()).then_some(chunk));
    chunks
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(seconds: u64) -> Input {
        let header = Header::new(100, 1, Some(100 * seconds));
        Input { path: PathBuf::new(), relative: PathBuf::new(), header: Some(header) }
    }

    #[test]
    fn a_chunk_ends_at_enough_files_or_enough_sound() {
        let inputs = [1, 1, 1, 3600, 40, 30, 1].map(input);
        let tasks = sharing_batches(&inputs, 1, |_| 1);
        let sizes: Vec<usize> = chunks(&inputs, tasks, 3, 60.0).iter().map(Vec::len).collect();
        assert_eq!(sizes, [3, 1, 2, 1]);
    }

    #[test]
    fn short_files_share_a_batch_until_it_is_nearly_full() {
        let inputs = [2, 2, 2, 2, 3, 3600, 5, 5, 5, 1, 1].map(input);
        let runs = sharing_batches(&inputs, 8, |seconds| seconds as usize);
        assert_eq!(runs, [0..4, 4..5, 5..6, 6..10, 10..11]);
    }
}
