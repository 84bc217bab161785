//! Noticing a library that was cut short. Loading one would end the process with SIGBUS.

use std::env::consts::DLL_SUFFIX;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use chorus_core::files::folder_of;

use crate::find::names_in;
use crate::{Library, Source, Wheel};

/// The start of a 64-bit, little-endian ELF file.
const ELF_MAGIC: &[u8] = b"\x7fELF\x02\x01";
/// Linkers put the table of segments straight after the header.
const HEAD_BYTES: u64 = 4096;

impl Wheel {
    /// The first damaged file among `library` and those beside it, which it may load in turn.
    pub(crate) fn damaged_file(&self, library: &Library) -> Option<PathBuf> {
        let folder = folder_of(&library.path);
        let Some(packages) = self.packages_of(&library.path) else {
            return is_cut_short(&library.path).then(|| library.path.clone());
        };
        let mut libraries =
            names_in(folder).filter(|name| name.contains(DLL_SUFFIX)).map(|name| folder.join(name));
        libraries.find(|path| is_cut_short(path)).or_else(|| {
            // Other installers may strip or patch a library, and leave pip's record as it was.
            (library.source == Source::Cache).then(|| self.unlike_its_record(packages))?
        })
    }

    /// The first library that is missing, or has another size than pip installed it with.
    fn unlike_its_record(&self, packages: &Path) -> Option<PathBuf> {
        let info = names_in(packages).find(|name| name.ends_with(".dist-info"))?;
        let record = fs::read_to_string(packages.join(info).join("RECORD")).ok()?;
        record.lines().find_map(|line| {
            let [name, _hash, size] = Vec::from_iter(line.split(','))[..] else { return None };
            let (path, size) = (packages.join(name), size.parse::<u64>().ok()?);
            let is_library = name.starts_with(self.folder) && name.contains(DLL_SUFFIX);
            (is_library && !fs::metadata(&path).is_ok_and(|file| file.len() == size))
                .then_some(path)
        })
    }
}

/// Whether an ELF file ends before one of its segments does. Other formats' loaders check that.
fn is_cut_short(path: &Path) -> bool {
    let segments_end = |head: &[u8]| {
        let number = |at: usize, bytes: usize| {
            let digits = head.get(at..at.checked_add(bytes)?)?.iter().rev();
            Some(digits.fold(0, |number, byte| number << 8 | u64::from(*byte)))
        };
        // e_phoff, e_phentsize and e_phnum; and then each segment's p_offset and p_filesz.
        let (table, size, count) = (number(32, 8)?, number(54, 2)?, number(56, 2)?);
        let end = |index: u64| {
            let entry = table.checked_add(index * size).filter(|at| *at < HEAD_BYTES)? as usize;
            Some(number(entry + 8, 8)?.saturating_add(number(entry + 32, 8)?))
        };
        (0..count).filter_map(end).max()
    };
    let check = || {
        let (file, mut head) = (File::open(path).ok()?, Vec::new());
        let length = file.metadata().ok()?.len();
        file.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
        Some(head.starts_with(ELF_MAGIC) && segments_end(&head)? > length)
    };
    check().unwrap_or(false)
}
