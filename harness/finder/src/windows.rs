//! Stage 5: the windows' length, their padding and their places in the recording.

use chorus_audio::{Pad, PadMode, Tail, WindowSpec};

use crate::Tables;
use crate::analysis::{Alignment, Analysis};
use crate::reading::Reading;
use crate::sound::Sound;
use crate::target::Target;

/// The lengths that a window may have, in samples, the likeliest first.
pub(crate) struct Lengths {
    rate: u32,
    hop: usize,
    all: Vec<usize>,
    /// One that gives just the frames before the padding, if the tensor ends in padding.
    unpadded: Option<usize>,
}

/// The card's length of a window at `rate`, and the recording's.
pub(crate) fn known_lengths(sound: &Sound, card: &Tables, rate: u32) -> Vec<usize> {
    let written = card.windows.seconds.map(|seconds| (seconds * f64::from(rate)).round() as usize);
    written.into_iter().chain([sound.len_at(rate)]).collect()
}

impl Lengths {
    pub fn new(sound: &Sound, card: &Tables, reading: &Reading, analysis: &Analysis) -> Self {
        let Analysis { rate, hop, .. } = *analysis;
        let span = analysis.span();
        let first_frame = if analysis.alignment == Alignment::Centred { span % 2 } else { span };
        let giving = |frames: usize| first_frame + (frames - 1) * hop..first_frame + frames * hop;
        let (frames, known) = (reading.frames(), known_lengths(sound, card, rate));
        // All the frames that fit, all but the last, or all that start within the sound.
        let ranges = [giving(frames), giving(frames + 1), (frames - 1) * hop + 1..frames * hop + 1];
        let fits = |len: &usize| ranges.iter().any(|range| range.contains(len));
        let mut all: Vec<usize> = known.iter().copied().filter(fits).collect();
        all.extend(ranges.iter().map(|range| roundest(range, rate)));
        all.extend([ranges[0].start, frames * hop].into_iter().chain(known.iter().copied()));

        let filled = giving(reading.filled_frames());
        let unpadded = known.into_iter().find(|len| filled.contains(len));
        let unpadded = unpadded.unwrap_or_else(|| roundest(&filled, rate));
        Self { rate, hop, all, unpadded: (reading.filled_frames() < frames).then_some(unpadded) }
    }

    fn apply(&self, tables: &Tables, len: usize) -> Tables {
        tables.with(|own| own.windows.seconds = Some(len as f64 / f64::from(self.rate)))
    }

    /// `tables` at each length and padding that is different enough to need its own scaling.
    pub fn starts(&self, tables: &Tables) -> Vec<Tables> {
        let padded = tables.with_features(|own| own.pad = Some(Pad::Frames));
        let mut starts = vec![self.apply(tables, self.all[0])];
        if let Some(unpadded) = self.unpadded {
            starts.extend([self.all[0], unpadded].map(|len| self.apply(&padded, len)));
        }
        starts
    }

    /// `tables` with the length and the padding that fit the frames at the ends.
    pub fn fit(&self, target: &Target<'_>, tables: Tables) -> Tables {
        let padded = |tables: Tables| {
            let is_centred = tables.features.as_ref().is_some_and(|own| own.center == Some(true));
            let modes = [(PadMode::Constant, false), (PadMode::Reflect, true)];
            modes.map(|(mode, pads_end)| {
                tables.with_features(|own| match is_centred {
                    true => own.pad_mode = Some(mode),
                    false => own.pad_end = Some(pads_end),
                })
            })
        };
        let lengths = self.all.iter().map(|len| self.apply(&tables, *len));
        let candidates = [tables.clone()].into_iter().chain(lengths).flat_map(padded).collect();
        let usual = target.nearest(tables, candidates);

        let (mut best, mut step) = (usual.clone(), self.hop / 2);
        while step > 0 && target.distance(&best) > 1e-4 {
            let len = (best.windows.seconds.unwrap_or(0.0) * f64::from(self.rate)).round() as usize;
            let moved = [len.saturating_sub(step), len + step].map(|len| self.apply(&best, len));
            (best, step) = (target.nearest(best, moved.into()), step / 2);
        }
        if target.distance(&best) < 0.7 * target.distance(&usual) { best } else { usual }
    }
}

/// `tables` with the spacing that gives the tensor's `count` windows, the card's if that does.
pub(crate) fn place(
    target: &Target<'_>,
    tables: &Tables,
    count: usize,
    sound: &Sound,
    card: &Tables,
) -> Tables {
    let WindowSpec { seconds, normalize, layout, .. } = tables.windows.clone();
    let own = WindowSpec { seconds, normalize, layout: layout.clone(), ..card.windows.clone() };
    let plain = WindowSpec { seconds, normalize, layout, ..WindowSpec::default() };
    let (rate, seconds) = (tables.audio.sample_rate, seconds.unwrap_or(0.0));
    let spare = sound.len_at(rate).saturating_sub((seconds * f64::from(rate)) as usize);
    let filling = roundest(&(spare / count + 1..spare / (count - 1).max(1) + 1), rate);
    let hops = [1.0, 0.5, 0.25, 0.75].map(|share| share * seconds);
    let hops = hops.into_iter().chain([1.0, 0.5, filling as f64 / f64::from(rate)]);
    let spaced = |hop: f64| {
        [Tail::Align, Tail::Pad].map(|tail| WindowSpec {
            hop_seconds: Some(hop),
            tail: Some(tail),
            ..plain.clone()
        })
    };
    let counted = WindowSpec { count: Some(count), ..plain.clone() };
    let with = |windows: WindowSpec| Tables { windows, ..tables.clone() };
    let candidates = [plain.clone()].into_iter().chain(hops.flat_map(spaced)).chain([counted]);
    // A card's patches of one spectrogram have no `seconds`, and count their own frames.
    let patches = with(card.windows.clone()).with_features(|own| own.frames = Some(0));
    let own = if card.windows.frames.is_some() { patches } else { with(own) };
    // The scaling rests on the first window so far, and may be wrong for the others.
    let best = target.nearest_by(Target::distance_in_shape, own, candidates.map(with).collect());
    // Where no spacing gives so many windows, the first window is still worth reporting.
    if target.distance(&best).is_finite() { best } else { tables.clone() }
}

/// The length in `range` that is the roundest in seconds.
fn roundest(range: &std::ops::Range<usize>, rate: u32) -> usize {
    let first_multiple = |seconds: f64| {
        let unit = seconds * f64::from(rate);
        ((range.start as f64 / unit).ceil() * unit).round() as usize
    };
    let lengths = [1.0, 0.5, 0.1, 0.01, 0.001].map(first_multiple);
    lengths.into_iter().find(|len| range.contains(len)).unwrap_or(range.start)
}
