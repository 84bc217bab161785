//! Choosing among recordings of one name by their folders, where each of thousands of folders may
//! hold an `audio.wav`.

use std::collections::{BTreeSet, HashMap};

use crate::listing::Location;

pub(crate) struct Namesakes {
    files: Vec<Location>,
    /// Indices into `files`, by the name of each folder that they are under.
    by_folder: HashMap<String, Vec<usize>>,
}

impl Namesakes {
    pub fn new(files: Vec<Location>) -> Self {
        let mut by_folder = HashMap::<String, Vec<usize>>::new();
        for (index, file) in files.iter().enumerate() {
            for folder in file.folders() {
                by_folder.entry(folder.to_owned()).or_default().push(index);
            }
        }
        Self { files, by_folder }
    }

    /// Those in exactly the folders `near`, or else those that are under most of them.
    pub fn nearest(&self, near: &[&str]) -> Vec<&Location> {
        let wanted = BTreeSet::from_iter(near.iter().copied());
        let likeness = |index: usize| {
            let own = self.files[index].folders();
            (own == near, wanted.iter().filter(|folder| own.contains(folder)).count())
        };
        let mut lists =
            Vec::from_iter(wanted.iter().filter_map(|folder| self.by_folder.get(*folder)));
        lists.sort_by_key(|list| list.len());
        // Rarest folder first. A file that has not come up yet shares at most the folders that remain.
        let (mut candidates, mut most_shared) = (BTreeSet::new(), 0);
        for (done, list) in lists.iter().enumerate() {
            if most_shared > lists.len() - done {
                break;
            }
            candidates.extend(list.iter().copied());
            most_shared = list.iter().map(|&index| likeness(index).1).fold(most_shared, usize::max);
        }
        if candidates.is_empty() {
            candidates.extend(0..self.files.len());
        }
        let best = candidates.iter().map(|&index| likeness(index)).max();
        let nearest = candidates.into_iter().filter(|&index| Some(likeness(index)) == best);
        nearest.map(|index| &self.files[index]).collect()
    }
}
