//! Numbers that are too many to hold and too slow to work out again, kept in a temporary file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use chorus_core::{Error, Result};

/// The numbers that are written at a time, which take 1 MiB.
const BLOCK: usize = 1 << 18;

/// A temporary file that any number of series share, so that they take one file descriptor. It is
/// made when it is first written. It has no name, so it goes with its last user, or with the
/// process if that is killed.
#[derive(Clone, Default)]
pub struct Spool(Arc<OnceLock<io::Result<Mutex<File>>>>);

impl Spool {
    /// Keeps the numbers that `write` hands to its argument, in pieces of any length.
    pub fn keep(
        &self,
        write: impl FnOnce(&mut dyn FnMut(&[f32]) -> Result<()>) -> Result<()>,
    ) -> Result<Spooled> {
        let mut series = Spooled { spool: self.clone(), offsets: Vec::new(), len: 0 };
        let mut block = Vec::new();
        write(&mut |mut values| {
            while let Some(fitting) = values.split_off(..BLOCK - block.len()) {
                block.extend_from_slice(fitting);
                series.append(&block)?;
                block.clear();
            }
            block.extend_from_slice(values);
            Ok(())
        })?;
        series.append(&block)?;
        Ok(series)
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let failed = |cause: &io::Error| {
            Error::writing(&folder(), cause).help(
                "a long recording is kept there, decoded, while it is in use; make room, or set TMPDIR to another folder",
            )
        };
        let file = self.0.get_or_init(|| tempfile::tempfile_in(folder()).map(Mutex::new));
        let mut file =
            file.as_ref().map_err(failed)?.lock().expect("nothing panics under this lock");
        work(&mut file).map_err(|cause| failed(&cause))
    }
}

/// `/tmp` is often kept in memory, and `/var/tmp` is on a disk.
fn folder() -> PathBuf {
    let on_disk = Path::new("/var/tmp");
    if std::env::var_os("TMPDIR").is_none() && tempfile::tempfile_in(on_disk).is_ok() {
        return on_disk.to_owned();
    }
    std::env::temp_dir()
}

/// One series in a [`Spool`].
pub struct Spooled {
    spool: Spool,
    /// Where each block lies in the file.
    offsets: Vec<u64>,
    len: usize,
}

impl Spooled {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// # Panics
    /// If `range` ends past the series.
    pub fn read(&self, range: Range<usize>) -> Result<Vec<f32>> {
        assert!(range.end <= self.len, "the range ends past the series");
        let mut values = vec![0.0; range.len()];
        for block in range.start / BLOCK..range.end.div_ceil(BLOCK) {
            let (from, to) = (range.start.max(block * BLOCK), range.end.min((block + 1) * BLOCK));
            let offset = self.offsets[block] + (from % BLOCK * size_of::<f32>()) as u64;
            let part = &mut values[from - range.start..to - range.start];
            self.spool.with_file(|file| {
                file.seek(SeekFrom::Start(offset))?;
                file.read_exact(bytemuck::cast_slice_mut(part))
            })?;
        }
        Ok(values)
    }

    fn append(&mut self, block: &[f32]) -> Result<()> {
        self.offsets.push(self.spool.with_file(|file| {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(bytemuck::cast_slice(block)).map(|()| offset)
        })?);
        self.len += block.len();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_that_are_written_at_once_read_back_in_any_range() {
        let spool = Spool::default();
        let values: Vec<f32> = (0..2 * BLOCK + 9).map(|index| index as f32).collect();
        let mut inner = None;
        let outer = spool.keep(|write| {
            write(&values[..BLOCK + 5])?;
            inner = Some(spool.keep(|write| write(&values[7..BLOCK + 7]))?);
            values[BLOCK + 5..].chunks(1000).try_for_each(write)
        });
        let (outer, inner) = (outer.unwrap(), inner.unwrap());
        for range in [0..values.len(), BLOCK - 1..2 * BLOCK + 1, BLOCK..BLOCK, 3..4] {
            assert!(outer.read(range.clone()).unwrap() == values[range]);
        }
        assert!(inner.len() == BLOCK && inner.read(0..BLOCK).unwrap() == values[7..BLOCK + 7]);
    }
}
