//! A guess at a front end's framing and filter bank.

use chorus_audio::{
    Axis, FeatureSpec, FrameLength, Log, MelNorm, MelScale, Pad, Preset, Resampler, Taper,
    Triangles,
};
use chorus_core::Matrix;

use crate::sound::{Sound, spectrogram};

/// Where the first frame lies.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Alignment {
    /// Around the first sample.
    Centred,
    /// From the first sample, with the window function in the middle of `n_fft`.
    InFft,
    /// From the first sample, with the window function at once.
    AtStart,
    /// Around this sample. No card can say so, but it lets the search move one length at a time.
    Around(usize),
}

/// Lengths are in samples.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Analysis {
    pub rate: u32,
    pub resampler: Resampler,
    pub n_fft: usize,
    pub win_length: usize,
    pub hop: usize,
    pub alignment: Alignment,
    pub taper: Taper,
    pub remove_dc: bool,
    pub preemphasis: f64,
    pub power: f64,
    pub mels: usize,
    pub scale: MelScale,
    pub triangles: Triangles,
    pub band_hz: [f64; 2],
    /// The keys of what follows the filter bank.
    pub later: FeatureSpec,
}

/// Keys that do nothing after the filter bank but take the logarithm. They leave none of that to
/// the preset, so that another preset changes only the habits which no key names.
pub(crate) fn plain_logarithm() -> FeatureSpec {
    FeatureSpec {
        preset: Preset::Librosa,
        mel_norm: Some(MelNorm::None),
        log: Some(Log::Ln),
        log_offset: Some(0.0),
        log_floor: Some(0.0),
        frames: Some(0),
        pad: Some(Pad::Audio),
        mean: Some(0.0),
        std: Some(1.0),
        scale: Some(1.0),
        layout: Some(vec![Axis::Mels, Axis::Frames]),
        ..FeatureSpec::default()
    }
}

impl Analysis {
    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    pub fn nyquist(&self) -> f64 {
        f64::from(self.rate) / 2.0
    }

    /// The middle of the first frame.
    pub fn centre(&self) -> usize {
        match self.alignment {
            Alignment::Centred => 0,
            Alignment::InFft => self.n_fft / 2,
            Alignment::AtStart => self.win_length / 2,
            Alignment::Around(centre) => centre,
        }
    }

    /// The samples that a frame spans.
    pub fn span(&self) -> usize {
        if self.alignment == Alignment::AtStart { self.win_length } else { self.n_fft }
    }

    /// With these lengths, and whichever of a card's alignments is nearest to its own.
    pub fn framed(&self, n_fft: usize, win_length: usize) -> Self {
        let alignments = [Alignment::Centred, Alignment::InFft, Alignment::AtStart];
        let aligned =
            alignments.map(|alignment| Self { n_fft, win_length, alignment, ..self.clone() });
        let nearest =
            aligned.into_iter().min_by_key(|other| other.centre().abs_diff(self.centre()));
        nearest.expect("there are three")
    }

    pub fn spec(&self) -> FeatureSpec {
        let has_filters = self.scale != MelScale::None;
        let spans_window = self.alignment == Alignment::AtStart;
        FeatureSpec {
            n_fft: Some(self.n_fft),
            win_length: Some(self.win_length),
            hop: Some(self.hop),
            window: Some(self.taper),
            center: Some(self.alignment == Alignment::Centred),
            frame_length: Some(if spans_window {
                FrameLength::WinLength
            } else {
                FrameLength::NFft
            }),
            remove_dc: Some(self.remove_dc),
            preemphasis: Some(self.preemphasis),
            power: Some(self.power),
            mels: has_filters.then_some(self.mels),
            fmin: Some(self.band_hz[0]),
            fmax: Some(self.band_hz[1]),
            mel_scale: Some(self.scale),
            mel_norm: self.later.mel_norm.filter(|_| has_filters),
            triangles: has_filters.then_some(self.triangles),
            ..self.later.clone()
        }
    }

    /// The features of some frames alone. They are laid end to end and handed to the real front
    /// end, so the search has no arithmetic of its own that could differ from it.
    pub fn of_frames(&self, sound: &Sound, frames: &[usize]) -> Option<Matrix> {
        let span = self.span();
        let first = self.centre() as isize - (span / 2) as isize;
        let starts = frames.iter().map(|frame| first + (frame * self.hop) as isize);
        let samples = cut_frames(&sound.start(self.rate, self.resampler), starts, span);
        let spec = FeatureSpec { hop: Some(span), center: Some(false), ..self.spec() };
        spectrogram(samples, self.rate, spec)
    }
}

/// The `span` samples from each start, with zeros beyond either end.
pub(crate) fn cut_frames(
    samples: &[f32],
    starts: impl Iterator<Item = isize>,
    span: usize,
) -> Vec<f32> {
    let mut frames = Vec::with_capacity(starts.size_hint().0 * span);
    for start in starts {
        let end = frames.len() + span;
        let inside = |at: isize| at.clamp(0, samples.len() as isize) as usize;
        frames.resize(frames.len() + span.min(start.min(0).unsigned_abs()), 0.0);
        frames.extend_from_slice(&samples[inside(start)..inside(start + span as isize)]);
        frames.resize(end, 0.0);
    }
    frames
}
