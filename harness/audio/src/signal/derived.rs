//! A recording that is worked out from another, a block at a time.
//!
//! One [`Process`] serves short recordings and long ones, so both get the same bits. A short one
//! runs to its end at once. A long one is run afresh for each pass that reads it.

use std::borrow::Cow;
use std::ops::Range;

use chorus_core::Result;

use super::cursor::{Cursor, StreamSource};
use super::{MAX_UNSTREAMED, Signal};
use crate::Audio;
use crate::vector::excerpt;

/// The samples that a process should make at a time, so that they stay in the cache.
pub(crate) const BLOCK: usize = 1 << 15;

pub(crate) trait Process: Send {
    /// Appends the next block. The last one may run past the end of the result.
    fn append_next(&mut self, input: &mut Input<'_>, out: &mut Vec<f32>) -> Result<()>;
}

/// The recording that a process reads, with silence on both sides of it.
pub(crate) struct Input<'a> {
    cursor: Cursor<'a>,
    len: usize,
}

impl<'a> Input<'a> {
    fn of(signal: &'a Signal) -> Result<Self> {
        Ok(Self { cursor: signal.cursor()?, len: signal.len })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The `len` samples from `start` on. No start may lie before the one before.
    pub fn read(&mut self, start: isize, len: usize) -> Result<Cow<'_, [f32]>> {
        let clamp = |index: isize| index.clamp(0, self.len as isize) as usize;
        let inside = clamp(start)..clamp(start + len as isize);
        let samples = self.cursor.read(inside.clone())?;
        if inside.len() == len {
            return Ok(samples);
        }
        Ok(excerpt(&samples, start - inside.start as isize, len).into_owned().into())
    }
}

impl Signal {
    /// The first `len` samples that `process` makes of this recording. They are streamed if this
    /// recording is, or if they are longer than it and too many to hold.
    pub(crate) fn derive(
        &self,
        len: usize,
        mut process: impl Process + Clone + Sync + 'static,
    ) -> Result<Self> {
        if self.is_streamed() || len > MAX_UNSTREAMED.max(self.len) {
            let start = Box::new(move || Box::new(process.clone()) as Box<dyn Process>);
            let derived = Box::new(Derived { input: self.shared(), start });
            return Ok(Self::streamed(StreamSource::Derived(derived), len, self.rate()));
        }
        let (mut input, mut samples) = (Input::of(self)?, Vec::with_capacity(len + BLOCK));
        while samples.len() < len {
            process.append_next(&mut input, &mut samples)?;
        }
        samples.truncate(len);
        Ok(Self::new(Audio { samples, rate: self.rate() }))
    }

    /// This recording with each [`BLOCK`] changed in turn. `change` is told where the block starts.
    pub(crate) fn map_blocks(
        &self,
        change: impl FnMut(usize, &mut [f32]) + Clone + Send + Sync + 'static,
    ) -> Result<Self> {
        self.derive(self.len, MapBlocks { start: 0, change })
    }
}

#[derive(Clone)]
struct MapBlocks<Change> {
    start: usize,
    change: Change,
}

impl<Change: FnMut(usize, &mut [f32]) + Send> Process for MapBlocks<Change> {
    fn append_next(&mut self, input: &mut Input<'_>, out: &mut Vec<f32>) -> Result<()> {
        let (before, len) = (out.len(), BLOCK.min(input.len() - self.start));
        out.extend_from_slice(&input.read(self.start as isize, len)?);
        (self.change)(self.start, &mut out[before..]);
        self.start += len;
        Ok(())
    }
}

pub(super) struct Derived {
    input: Signal,
    /// Gives the process as it is before its first block.
    start: Box<dyn Fn() -> Box<dyn Process> + Send + Sync>,
}

impl Derived {
    pub fn cursor(&self) -> Result<DerivedCursor<'_>> {
        let (input, process) = (Input::of(&self.input)?, (self.start)());
        Ok(DerivedCursor { input, process, buffer: Vec::new(), start: 0 })
    }
}

pub(crate) struct DerivedCursor<'a> {
    input: Input<'a>,
    process: Box<dyn Process>,
    buffer: Vec<f32>,
    /// The index of `buffer[0]` in the recording.
    start: usize,
}

impl DerivedCursor<'_> {
    pub(super) fn read(&mut self, range: Range<usize>) -> Result<&[f32]> {
        while self.start + self.buffer.len() < range.end {
            let passed = (range.start - self.start).min(self.buffer.len());
            self.buffer.drain(..passed);
            self.start += passed;
            self.process.append_next(&mut self.input, &mut self.buffer)?;
        }
        Ok(&self.buffer[range.start - self.start..range.end - self.start])
    }
}
