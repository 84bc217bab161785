//! How a file's channels become one.

use super::Header;
use super::polarity::Correlations;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Downmix {
    /// Counted from 0.
    Channel(usize),
    /// The mean, for as long as nothing shows that channels cancel in it.
    Unchecked,
    Mean,
    /// The mean, once these channels are inverted.
    Inverting(Vec<usize>),
}

impl Downmix {
    pub fn of(channel: Option<usize>) -> Self {
        channel.map_or(Self::Unchecked, Self::Channel)
    }

    pub(super) fn channel(&self) -> Option<usize> {
        match self {
            Self::Channel(channel) => Some(*channel),
            _ => None,
        }
    }

    pub(super) fn sign(&self, channel: usize) -> f32 {
        match self {
            Self::Inverting(inverted) if inverted.contains(&channel) => -1.0,
            _ => 1.0,
        }
    }

    pub(super) fn warning(&self) -> Option<String> {
        let Self::Inverting(inverted) = self else { return None };
        let numbers: Vec<_> = inverted.iter().map(|channel| (channel + 1).to_string()).collect();
        Some(format!(
            "the channels would cancel in the mix, so channel {} was inverted first",
            numbers.join(" and ")
        ))
    }
}

/// A downmix at work on one pass over a file.
pub(super) struct Mixer {
    pub downmix: Downmix,
    /// Of the channels as they enter the mean, if they are being watched.
    pub correlations: Option<Correlations>,
}

impl Mixer {
    pub fn new(downmix: Downmix, header: Header) -> Self {
        let is_watched = downmix == Downmix::Unchecked && header.channels > 1;
        Self { correlations: is_watched.then(|| Correlations::sampled(header)), downmix }
    }

    /// Appends a block of `frames`, whose samples `sample(frame, channel)` gives. `plain` does so
    /// for one channel or for the mean of all, in a loop that suits the block's layout.
    pub fn append(
        &mut self,
        [frames, channels]: [usize; 2],
        sample: impl Fn(usize, usize) -> f32,
        out: &mut Vec<f32>,
        plain: impl FnOnce(Option<usize>, &mut Vec<f32>),
    ) {
        // An MP3 file may turn from stereo to mono, which then stands for both channels.
        let present = |channel: usize| channel.min(channels - 1);
        let signed = |frame, channel| {
            let channel = present(channel);
            self.downmix.sign(channel) * sample(frame, channel)
        };
        if let Downmix::Inverting(_) = self.downmix {
            out.extend((0..frames).map(|frame| {
                (0..channels).map(|channel| signed(frame, channel)).sum::<f32>() / channels as f32
            }));
            if let Some(correlations) = &mut self.correlations {
                correlations.add(frames, signed);
            }
            return;
        }
        plain(self.downmix.channel().map(present), out);
        if let Some(correlations) = &mut self.correlations {
            correlations.add(frames, |frame, channel| sample(frame, present(channel)));
        }
    }
}
