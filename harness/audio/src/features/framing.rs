//! How a window's samples are cut into frames.

use std::f64::consts::TAU;

use chorus_core::encode::{Choice, Encode, fill};
use chorus_core::{Error, Result};

use super::spec::{FeatureSpec, FrameLength, PadMode, Preset, Taper};
use super::{Length, kaldi_frame};
use crate::check::{checked, optional, unused};
use crate::vector::copy_excerpt;

const MAX_FFT: usize = 1 << 16;

/// Lengths are in samples.
pub(super) struct Framing {
    pub n_fft: usize,
    pub hop: usize,
    /// The samples that a frame spans.
    pub span: usize,
    win_length: usize,
    taper: Taper,
    /// `None` if frames are not centred.
    padding: Option<PadMode>,
    ending: Ending,
    pub remove_dc: bool,
    pub preemphasis: f32,
}

/// Which frame is the last.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    LastThatFits,
    /// The one before that, as in Whisper.
    DropLast,
    /// The last that starts within the sound, as with TensorFlow's `pad_end`.
    Pad,
}

impl Framing {
    pub fn new(spec: &FeatureSpec, rate: u32, length: Length) -> Result<Self> {
        let preset = spec.conventions();
        let (kaldi_length, kaldi_hop) = kaldi_frame(rate);
        let win_length = optional("win_length", spec.win_length, 2..=MAX_FFT)?;
        let is_in_milliseconds =
            matches!(spec.preset, Preset::Kaldi | Preset::Tensorflow | Preset::Lpc);
        let win_length = win_length.or(is_in_milliseconds.then_some(kaldi_length));
        let n_fft = spec.n_fft.unwrap_or(match spec.preset {
            Preset::Librosa => 2048,
            Preset::Torchaudio | Preset::Whisper => 400,
            Preset::Kaldi | Preset::Tensorflow => {
                win_length.unwrap_or(kaldi_length).next_power_of_two()
            }
            Preset::Lpc => win_length.unwrap_or(kaldi_length).max(2),
        });
        let n_fft = checked("n_fft", n_fft, 2..=MAX_FFT)?;
        let win_length = win_length.unwrap_or(n_fft);
        if win_length > n_fft {
            let error = Error::input(format!(
                "`win_length` is {win_length}, which is more than `n_fft`, {n_fft}"
            ));
            return Err(error.help("raise `n_fft` or lower `win_length`").at("win_length"));
        }
        let hop = spec.hop.unwrap_or(match spec.preset {
            Preset::Librosa => 512,
            Preset::Torchaudio => win_length / 2,
            Preset::Whisper => 160,
            Preset::Kaldi | Preset::Tensorflow | Preset::Lpc => kaldi_hop,
        });
        let span = match spec.frame_length.unwrap_or(preset.frame_length) {
            FrameLength::NFft => n_fft,
            FrameLength::WinLength => win_length,
        };
        let center = spec.center.unwrap_or(preset.center);
        if center {
            unused("pad_end", &spec.pad_end, "unless center = false")?;
        } else {
            unused("pad_mode", &spec.pad_mode, "unless center = true")?;
        }
        let ending = match spec.preset {
            _ if spec.pad_end == Some(true) => Ending::Pad,
            Preset::Whisper => Ending::DropLast,
            _ => Ending::LastThatFits,
        };
        // TensorFlow's periodic windows are symmetric at an odd length.
        let is_symmetric = spec.preset == Preset::Tensorflow && win_length % 2 == 1;
        let taper = match spec.window.unwrap_or(preset.window) {
            Taper::Hann if is_symmetric => Taper::HannSymmetric,
            Taper::Hamming if is_symmetric => Taper::HammingSymmetric,
            taper => taper,
        };
        let framing = Self {
            n_fft,
            hop: checked("hop", hop, 1..=MAX_FFT)?,
            span,
            win_length,
            taper,
            padding: center.then_some(spec.pad_mode.unwrap_or(preset.pad_mode)),
            ending,
            remove_dc: spec.remove_dc.unwrap_or(preset.remove_dc),
            preemphasis: checked(
                "preemphasis",
                spec.preemphasis.unwrap_or(preset.preemphasis),
                0.0..=1.0,
            )? as f32,
        };
        if let Length::Samples(window) = length
            && window < framing.min_len()
        {
            let error = Error::input(format!(
                "a frame of {span} samples does not fit a window of {window}"
            ));
            return Err(error
                .help("lower `n_fft`, or raise `seconds` under [windows]")
                .at("n_fft"));
        }
        Ok(framing)
    }

    /// The fewest samples that give a frame.
    pub fn min_len(&self) -> usize {
        match self.padding {
            None if self.ending == Ending::Pad => 1,
            None => self.span,
            Some(PadMode::Reflect) => self.span / 2 + 1,
            Some(PadMode::Constant) => 1,
        }
    }

    /// The frames in `len` samples, which are [`Framing::min_len`] or more.
    pub fn frames(&self, len: usize) -> usize {
        let hops = || (len + 2 * self.margin() - self.span) / self.hop;
        match self.ending {
            Ending::LastThatFits => 1 + hops(),
            Ending::DropLast => hops().max(1),
            Ending::Pad => len.div_ceil(self.hop),
        }
    }

    /// The fewest samples that give this many frames.
    pub fn len_for(&self, frames: usize) -> usize {
        let len = match self.ending {
            Ending::LastThatFits => (frames - 1) * self.hop + self.span - 2 * self.margin(),
            Ending::DropLast => frames * self.hop + self.span - 2 * self.margin(),
            Ending::Pad => (frames - 1) * self.hop + 1,
        };
        len.max(self.min_len())
    }

    fn margin(&self) -> usize {
        self.padding.map_or(0, |_| self.span / 2)
    }

    /// The `index`th frame of `samples`, which count as extended with zeros to `len`. It is built
    /// in `scratch` if it reaches past either end.
    pub fn frame<'a>(
        &self,
        samples: &'a [f32],
        len: usize,
        index: usize,
        scratch: &'a mut Vec<f32>,
    ) -> &'a [f32] {
        let start = (index * self.hop) as isize - self.margin() as isize;
        if let Some(inside) =
            usize::try_from(start).ok().and_then(|start| samples.get(start..start + self.span))
        {
            return inside;
        }
        scratch.resize(self.span, 0.0);
        copy_excerpt(samples, start, scratch);
        if self.padding == Some(PadMode::Reflect) {
            let last = len as isize - 1;
            for at in (start..0).chain(last + 1..start + self.span as isize) {
                let mirrored = if at < 0 { -at } else { 2 * last - at };
                scratch[(at - start) as usize] =
                    samples.get(mirrored as usize).copied().unwrap_or(0.0);
            }
        }
        scratch
    }

    /// The window function across a frame's span.
    pub fn weights(&self) -> Vec<f32> {
        let mut weights = vec![0.0; (self.span - self.win_length) / 2];
        weights.extend(self.taper.weights(self.win_length));
        weights.resize(self.span, 0.0);
        weights
    }
}

impl Taper {
    pub(crate) fn weights(self, len: usize) -> Vec<f32> {
        let (period, swing, exponent) = match self {
            Self::Hann => (len, 0.5, 1.0),
            Self::HannSymmetric => (len - 1, 0.5, 1.0),
            Self::Hamming => (len, 0.46, 1.0),
            Self::HammingSymmetric => (len - 1, 0.46, 1.0),
            Self::Povey => (len - 1, 0.5, 0.85),
            Self::Rectangular => (len, 0.0, 1.0),
        };
        let weight =
            |index: usize| 1.0 - swing - swing * (TAU * index as f64 / period as f64).cos();
        (0..len).map(|index| weight(index).powf(exponent) as f32).collect()
    }
}

impl Encode for Framing {
    fn encode(&self, out: &mut String) {
        let Self { n_fft, hop, span, win_length, taper, padding, ending, remove_dc, preemphasis } =
            self;
        let sizes = "Framing { n_fft: $, hop: $, span: $, win_length: $, ";
        fill(out, sizes, &[n_fft, hop, span, win_length]);
        fill(out, "taper: $, padding: $, ", &[&Choice(taper), &padding.map(Choice)]);
        out.push_str(match ending {
            Ending::LastThatFits => "",
            Ending::DropLast => "ending: DropLast, ",
            Ending::Pad => "ending: Pad, ",
        });
        fill(out, "remove_dc: $, preemphasis: $ }", &[remove_dc, preemphasis]);
    }
}
