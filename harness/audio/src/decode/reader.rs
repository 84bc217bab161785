//! Decoding a file from start to end while holding only a part of it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use chorus_core::Result;
use chorus_core::files::display_path;

use super::{BlockDecoder, check_length, no_samples, open, too_long, with_file};

pub struct Reader {
    path: PathBuf,
    channel: Option<usize>,
    blocks: Box<dyn BlockDecoder>,
    /// Memory is set aside for no more than the file can plausibly hold, whatever it claims.
    plausible_len: usize,
    buffer: Vec<f32>,
    /// The index of `buffer[0]` in the recording.
    start: usize,
    ended: bool,
}

impl Reader {
    pub fn open(path: &Path, channel: Option<usize>) -> Result<Self> {
        with_file(path, |source| {
            let max_len = source.length().saturating_mul(16);
            let blocks = open(source, channel)?;
            let plausible_len = blocks.header().frames.unwrap_or(0).min(max_len) as usize;
            Ok(Self {
                path: path.to_owned(),
                channel,
                blocks,
                plausible_len,
                buffer: Vec::new(),
                start: 0,
                ended: false,
            })
        })
    }

    pub fn rate(&self) -> u32 {
        self.blocks.header().rate
    }

    /// The samples in `range`, or as many as there are. No range may start before the one before.
    pub fn read(&mut self, range: Range<usize>) -> Result<&[f32]> {
        assert!(range.start >= self.start, "a reader only goes forwards");
        self.advance(&range).map_err(|error| error.in_file(&self.path))?;
        let index = |sample: usize| (sample - self.start).min(self.buffer.len());
        Ok(&self.buffer[index(range.start)..index(range.end)])
    }

    /// Whether [`Reader::excerpt`] works on this format.
    pub(crate) fn can_seek(&self) -> bool {
        self.blocks.can_seek()
    }

    /// The samples in `range` of a file that was just opened, without decoding those before them.
    /// `None` if the file is damaged there.
    pub(crate) fn excerpt(mut self, range: Range<usize>) -> Option<Vec<f32>> {
        self.start = self.blocks.seek(range.start as u64).ok()? as usize;
        let samples = (self.start <= range.start).then(|| self.read(range.clone()))?.ok()?;
        (samples.len() == range.len()).then(|| samples.to_vec())
    }

    fn advance(&mut self, range: &Range<usize>) -> Result<()> {
        let wanted = range.end.min(self.plausible_len).saturating_sub(range.start);
        self.buffer
            .try_reserve_exact(wanted.saturating_sub(self.buffer.len()))
            .map_err(|_| too_long("the memory that is free"))?;
        while !self.ended && self.start + self.buffer.len() < range.end {
            let passed = (range.start - self.start).min(self.buffer.len());
            self.buffer.drain(..passed);
            self.start += passed;
            self.ended = !self.blocks.append_next(self.channel, &mut self.buffer)?;
            check_length((self.start + self.buffer.len()) as u64)?;
        }
        if self.start + self.buffer.len() == 0 && self.ended { Err(no_samples()) } else { Ok(()) }
    }

    /// What was wrong with the file, once it has been read to its end.
    pub fn warnings(&self) -> Vec<String> {
        let named = |warning| format!("{}: {warning}", display_path(&self.path));
        self.blocks.warning().into_iter().map(named).collect()
    }

    /// All that has been read, if every range started at zero.
    pub fn into_samples(mut self) -> Vec<f32> {
        self.buffer.shrink_to_fit();
        self.buffer
    }
}
