//! Stereo sound that is in memory already, mixed down as a file's is.

use chorus_core::{Error, Result};

use super::downmix::Mixer;
use super::{Header, polarity};
use crate::Audio;

impl Audio {
    /// The mean of two channels of so many `frames`, whose samples `sample(frame, channel)` gives.
    /// If they would cancel in it, one is inverted first.
    pub fn from_stereo(
        frames: usize,
        rate: u32,
        sample: impl Fn(usize, usize) -> f32,
    ) -> Result<Self> {
        let mix = |mixer: &mut Mixer| {
            let mut samples = Vec::new();
            mixer.append([frames, 2], &sample, &mut samples, |_, samples| {
                samples
                    .extend((0..frames).map(|frame| 0.5 * (sample(frame, 0) + sample(frame, 1))));
            });
            samples
        };
        let header = Header::new(rate, 2, Some(frames as u64));
        let refuse = |error: Error| error.help("give one of the channels");
        let downmix = polarity::settle(header, refuse, |mixer| {
            mix(mixer);
            Ok(())
        })?;
        Ok(Self { samples: mix(&mut Mixer::new(downmix, header)), rate })
    }
}
