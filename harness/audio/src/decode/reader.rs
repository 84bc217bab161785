//! Decoding a file from start to end while holding only a part of it.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use chorus_core::files::display_path;
use chorus_core::{Error, Result};

use super::downmix::{Downmix, Mixer};
use super::polarity::{self, Correlations};
use super::{BlockDecoder, Header, check_length, no_samples, open, too_long, with_file};

/// Whether a file's channels cancel, which takes passes over all of it, for its readers to share.
pub(crate) type SharedVerdict = Arc<OnceLock<Result<Downmix>>>;

pub struct Reader {
    path: PathBuf,
    mixer: Mixer,
    verdict: SharedVerdict,
    blocks: Box<dyn BlockDecoder>,
    /// Memory is set aside for no more than the file can plausibly hold, whatever it claims.
    plausible_len: usize,
    buffer: Vec<f32>,
    /// The index of `buffer[0]` in the recording.
    start: usize,
    has_sought: bool,
    ended: bool,
}

impl Reader {
    pub fn open(path: &Path, channel: Option<usize>) -> Result<Self> {
        Self::with_downmix(path, Downmix::of(channel))
    }

    pub(crate) fn with_downmix(path: &Path, downmix: Downmix) -> Result<Self> {
        with_file(path, |source| {
            let max_len = source.length().saturating_mul(16);
            let blocks = open(source, downmix.channel())?;
            let plausible_len = blocks.header().frames.unwrap_or(0).min(max_len) as usize;
            Ok(Self {
                path: path.to_owned(),
                mixer: Mixer::new(downmix, blocks.header()),
                verdict: SharedVerdict::default(),
                blocks,
                plausible_len,
                buffer: Vec::new(),
                start: 0,
                has_sought: false,
                ended: false,
            })
        })
    }

    pub(crate) fn sharing(self, verdict: &SharedVerdict) -> Self {
        Self { verdict: Arc::clone(verdict), ..self }
    }

    pub fn header(&self) -> Header {
        self.blocks.header()
    }

    /// How the latest range was mixed. It changes at most once, when channels are found to cancel.
    pub(crate) fn downmix(&self) -> &Downmix {
        &self.mixer.downmix
    }

    pub fn rate(&self) -> u32 {
        self.blocks.header().rate
    }

    /// The samples in `range`, or as many as there are. No range may start before the one before.
    pub fn read(&mut self, range: Range<usize>) -> Result<&[f32]> {
        assert!(range.start >= self.start, "a reader only goes forwards");
        self.advance(&range).map_err(|error| error.in_file(&self.path))?;
        if self.mixer.correlations.as_ref().is_some_and(Correlations::cancel) {
            self.settle_downmix(&range)?;
        }
        let index = |sample: usize| (sample - self.start).min(self.buffer.len());
        Ok(&self.buffer[index(range.start)..index(range.end)])
    }

    /// Judges the whole file, and reads `range` again if its channels do cancel.
    fn settle_downmix(&mut self, range: &Range<usize>) -> Result<()> {
        let pass = |mixer: &mut Mixer| {
            with_file(&self.path, |source| {
                let (mut blocks, mut block) = (open(source, None)?, Vec::new());
                while blocks.append_next(mixer, &mut block)? {
                    block.clear();
                }
                Ok(())
            })
        };
        let refuse = |error: Error| {
            error
                .in_file(&self.path)
                .help("choose one with `channel` in the dataset file, or with --channel")
        };
        let settle = || polarity::settle(self.header(), refuse, pass);
        match self.verdict.get_or_init(settle).clone()? {
            Downmix::Mean => self.mixer.correlations = None,
            downmix => {
                let has_sought = self.has_sought;
                *self = Self::with_downmix(&self.path, downmix)?;
                if has_sought {
                    self.seek(range.start).map_err(|error| error.in_file(&self.path))?;
                }
                self.advance(range).map_err(|error| error.in_file(&self.path))?;
            }
        }
        Ok(())
    }

    /// Whether [`Reader::excerpt`] works on this format.
    pub(crate) fn can_seek(&self) -> bool {
        self.blocks.can_seek()
    }

    /// The samples in `range` of a file that was just opened, without decoding those before them.
    /// `None` if the file is damaged there.
    pub(crate) fn excerpt(mut self, range: Range<usize>) -> Option<Vec<f32>> {
        self.seek(range.start).ok()?;
        let samples = (self.start <= range.start).then(|| self.read(range.clone()))?.ok()?;
        (samples.len() == range.len()).then(|| samples.to_vec())
    }

    fn seek(&mut self, sample: usize) -> Result<()> {
        (self.start, self.has_sought) = (self.blocks.seek(sample as u64)? as usize, true);
        Ok(())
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
            self.ended = !self.blocks.append_next(&mut self.mixer, &mut self.buffer)?;
            check_length((self.start + self.buffer.len()) as u64)?;
        }
        if self.start + self.buffer.len() == 0 && self.ended { Err(no_samples()) } else { Ok(()) }
    }

    /// What was wrong with the file, once it has been read to its end.
    pub fn warnings(&self) -> Vec<String> {
        let named = |warning| format!("{}: {warning}", display_path(&self.path));
        self.blocks.warning().into_iter().chain(self.downmix().warning()).map(named).collect()
    }

    /// All that has been read, if every range started at zero.
    pub fn into_samples(mut self) -> Vec<f32> {
        self.buffer.shrink_to_fit();
        self.buffer
    }
}
