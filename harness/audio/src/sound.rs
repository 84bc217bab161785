//! A recording that is read at random places, as backgrounds and training windows are.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use chorus_core::Result;

use crate::decode::Reader;
use crate::signal::{MAX_UNSTREAMED, PIECE};
use crate::{Audio, Spool, Spooled};

/// A decoded recording of which any part can be read.
#[derive(Clone)]
pub enum Sound {
    Held(Arc<Audio>),
    /// A long one, with its rate.
    Spooled(Arc<Spooled>, u32),
}

impl Sound {
    pub(crate) fn decode(path: &Path) -> Result<Self> {
        let mut reader = Reader::open(path, None)?;
        let rate = reader.rate();
        if reader.read(0..MAX_UNSTREAMED + 1)?.len() <= MAX_UNSTREAMED {
            return Ok(Self::Held(Audio { samples: reader.into_samples(), rate }.into()));
        }
        loop {
            let downmix = reader.downmix().clone();
            let samples = Spool::default().keep(|write| {
                let mut len = 0;
                while let piece @ [_, ..] = reader.read(len..len + PIECE)? {
                    write(piece)?;
                    len += piece.len();
                }
                Ok(())
            })?;
            if *reader.downmix() == downmix {
                return Ok(Self::Spooled(samples.into(), rate));
            }
            // The channels were found to cancel only after the opening had been kept.
            reader = Reader::with_downmix(path, reader.downmix().clone())?;
        }
    }

    pub fn rate(&self) -> u32 {
        match self {
            Self::Held(audio) => audio.rate,
            Self::Spooled(_, rate) => *rate,
        }
    }

    pub fn sample_count(&self) -> usize {
        match self {
            Self::Held(audio) => audio.samples.len(),
            Self::Spooled(samples, _) => samples.len(),
        }
    }

    pub fn read(&self, range: Range<usize>) -> Result<Cow<'_, [f32]>> {
        Ok(match self {
            Self::Held(audio) => audio.samples[range].into(),
            Self::Spooled(samples, _) => samples.read(range)?.into(),
        })
    }

    pub(crate) fn whole(&self) -> Result<Arc<Audio>> {
        Ok(match self {
            Self::Held(audio) => Arc::clone(audio),
            Self::Spooled(samples, rate) => {
                Audio { samples: samples.read(0..samples.len())?, rate: *rate }.into()
            }
        })
    }
}
