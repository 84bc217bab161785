//! Reading a recording from start to end, wherever its samples come from.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};

use chorus_core::{Error, Result};

use super::Signal;
use super::derived::{Derived, DerivedCursor};
use crate::decode::{Downmix, Reader};
use crate::noise::NoiseGenerator;

/// Where a streamed recording's samples come from.
pub(super) enum StreamSource {
    File { path: PathBuf, downmix: Downmix },
    Noise(NoiseGenerator),
    Derived(Box<Derived>),
}

/// Reads ranges whose starts never go back.
pub(crate) enum Cursor<'a> {
    Held(&'a Signal),
    File(Box<Reader>, &'a Path),
    Noise(&'a NoiseGenerator),
    Derived(Box<DerivedCursor<'a>>),
}

impl Signal {
    pub(crate) fn cursor(&self) -> Result<Cursor<'_>> {
        Ok(match self.source.as_deref() {
            None => Cursor::Held(self),
            Some(StreamSource::File { path, downmix }) => {
                Cursor::File(Reader::with_downmix(path, downmix.clone())?.into(), path)
            }
            Some(StreamSource::Noise(noise)) => Cursor::Noise(noise),
            Some(StreamSource::Derived(derived)) => Cursor::Derived(derived.cursor()?.into()),
        })
    }
}

impl Cursor<'_> {
    pub(crate) fn check_ends_at(&mut self, len: usize) -> Result<()> {
        let Self::File(reader, path) = self else { return Ok(()) };
        if reader.read(len..len + 1)?.is_empty() && reader.warnings().is_empty() {
            return Ok(());
        }
        Err(Error::input("the file does not end where its header says").in_file(path))
    }

    /// The samples in `range`, which lies inside the recording.
    pub(crate) fn read(&mut self, range: Range<usize>) -> Result<Cow<'_, [f32]>> {
        Ok(match self {
            Self::Held(signal) => {
                signal.audio.samples[range.start - signal.start..range.end - signal.start].into()
            }
            Self::File(reader, path) => read_exactly(reader, path, range)?.into(),
            Self::Noise(noise) => noise.samples(range)?.into(),
            Self::Derived(cursor) => cursor.read(range)?.into(),
        })
    }
}

pub(super) fn read_exactly<'a>(
    reader: &'a mut Reader,
    path: &Path,
    range: Range<usize>,
) -> Result<&'a [f32]> {
    let samples = reader.read(range.clone())?;
    if samples.len() < range.len() {
        return Err(Error::input("the file became shorter while it was being read")
            .in_file(path)
            .help("run again once nothing is writing to it"));
    }
    Ok(samples)
}
