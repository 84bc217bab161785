//! The plain path: one recording's windows, and the features of any one of them.

use std::ops::Range;

use chorus_core::Span;

use super::FrontEnd;
use super::edit::Kept;
use crate::features::{Features, Workspace};
use crate::signal::Resampled;
use crate::vector::{Moments, add_scaled};

/// One of a model's inputs.
#[derive(Debug, Clone, PartialEq)]
pub struct Window {
    /// The part of the original recording that the window holds, without padding.
    pub span: Span,
    /// How many of the card's windows are this very one, as when `count = 5` meets a clip no
    /// longer than a window. Its scores count that many times.
    pub copies: usize,
    /// True if it is cut only because it has labels, and the card places no window there.
    pub is_added: bool,
    /// The length of the model's input, with any padding.
    pub padded_seconds: f64,
    /// Where trimming or repeating has joined several stretches of the recording, each in turn.
    pub joined: Box<[Span]>,
}

impl Window {
    /// The stretches of the original recording that the input holds, one after the other.
    pub fn stretches(&self) -> &[Span] {
        if self.joined.is_empty() { std::slice::from_ref(&self.span) } else { &self.joined }
    }

    /// With the times from before the recording was stretched by `time_scale`.
    pub fn in_original_time(mut self, time_scale: f64) -> Self {
        for span in self.joined.iter_mut().chain([&mut self.span]) {
            *span = Span { start: span.start / time_scale, end: span.end / time_scale };
        }
        Self { padded_seconds: self.padded_seconds / time_scale, ..self }
    }
}

/// A recording cut into windows.
pub struct Windowed<'a> {
    front_end: &'a FrontEnd,
    source: Source<'a>,
    list: Vec<Window>,
    /// Each window's samples in `source`, or a patch's frames.
    ranges: Vec<Range<usize>>,
    /// For each of the first windows, the samples of its context that lie before the recording.
    leading_zeros: Vec<usize>,
    samples: Vec<f32>,
    workspace: Workspace,
}

enum Source<'a> {
    Whole(Resampled<'a>),
    Pushed(Pushed),
}

/// The samples of an edited recording, or the frames of its spectrogram, as far as they have come.
#[derive(Default)]
struct Pushed {
    values: Vec<f32>,
    /// How many values before these have been let go.
    dropped: usize,
    /// The windows that have been [taken](Windowed::take_complete).
    taken: usize,
}

/// Noise, and the gain at which it is added.
pub(super) type Added<'a> = Option<(&'a Resampled<'a>, f32)>;

impl<'a> Windowed<'a> {
    pub(super) fn whole(
        front_end: &'a FrontEnd,
        recording: Resampled<'a>,
        labelled: &[f64],
    ) -> Self {
        let kept = Kept::one(0..recording.len(), 0);
        Self::new(front_end, &kept, Source::Whole(recording), labelled)
    }

    /// Windows whose values have yet to be [pushed](Windowed::push).
    pub(super) fn edited(front_end: &'a FrontEnd, kept: &Kept, labelled: &[f64]) -> Self {
        Self::new(front_end, kept, Source::Pushed(Pushed::default()), labelled)
    }

    fn new(front_end: &'a FrontEnd, kept: &Kept, source: Source<'a>, labelled: &[f64]) -> Self {
        let (placement, len) = (&front_end.placement, kept.len());
        let seconds = |samples: usize| samples as f64 / f64::from(front_end.rate);
        let (mut list, mut ranges, mut leading_zeros) = (Vec::new(), Vec::new(), Vec::new());
        for same in
            placement.starts(front_end.placed_len(len), labelled).chunk_by(|a, b| a.0 == b.0)
        {
            let start = same[0].0;
            if matches!(&source, Source::Whole(recording) if !recording.owns(start)) {
                continue;
            }
            // The last frame of a spectrogram can be centred on the recording's end.
            let mut range = start.min(len.saturating_sub(1))..len.min(start + placement.size);
            let origin = kept.origin(range.clone());
            let span =
                |range: Range<usize>| Span { start: seconds(range.start), end: seconds(range.end) };
            let mut joined = kept.stretches(range.clone());
            joined.retain(|stretch| *stretch != origin || origin.len() != range.len());
            if front_end.patches().is_some() {
                // A labelled window keeps its own times, and gets the nearest frames.
                let first = (start + placement.unit / 2) / placement.unit;
                range = first..first + placement.size / placement.unit;
            }
            list.push(Window {
                span: span(origin),
                padded_seconds: front_end.window_seconds(),
                joined: joined.into_iter().map(span).collect(),
                copies: same.len(),
                is_added: same.iter().all(|(_, is_added)| *is_added),
            });
            let context = front_end.context;
            leading_zeros.extend(context.checked_sub(range.start).filter(|zeros| *zeros > 0));
            ranges.push(range.start.saturating_sub(context)..range.end);
        }
        Self {
            front_end,
            source,
            list,
            ranges,
            leading_zeros,
            samples: Vec::new(),
            workspace: Workspace::default(),
        }
    }

    /// The distinct windows, in time order. Only a section of a recording can have none.
    pub fn list(&self) -> &[Window] {
        &self.list
    }

    /// Writes the model's input for the `index`th window of [`Windowed::list`].
    ///
    /// # Panics
    /// If `out` is not as long as the product of [`FrontEnd::input_shape`].
    pub fn features(&mut self, index: usize, out: &mut [f32]) {
        self.features_with(index, None, out);
    }

    pub(super) fn ranges(&self) -> &[Range<usize>] {
        &self.ranges
    }

    pub(super) fn features_with(&mut self, index: usize, added: Added<'_>, out: &mut [f32]) {
        let width = self.width();
        let (range, samples) = (self.ranges[index].clone(), &mut self.samples);
        match &self.source {
            Source::Whole(recording) => read(recording, range.clone(), samples),
            Source::Pushed(Pushed { values, dropped, .. }) => {
                let values = &values[range.start * width - dropped..range.end * width - dropped];
                if let Some(features) = self.front_end.patches() {
                    return features.write_patch(values, &mut self.workspace, out);
                }
                values.clone_into(samples);
            }
        }
        add_noise(added, range, samples);
        if let Some(&zeros) = self.leading_zeros.get(index) {
            samples.splice(..0, std::iter::repeat_n(0.0, zeros));
        }
        self.front_end.write_input(samples, &mut self.workspace, out);
    }

    /// The values in each of the samples or frames that [`Windowed::ranges`] count.
    fn width(&self) -> usize {
        self.front_end.patches().map_or(1, Features::frame_len)
    }

    /// The sample or the frame at which the last window ends.
    pub(super) fn end(&self) -> usize {
        self.ranges.last().map_or(0, |range| range.end)
    }

    pub(super) fn push(&mut self, values: &[f32]) {
        self.source.pushed().values.extend_from_slice(values);
    }

    /// Writes the next window's features, if all its values have been pushed. Otherwise it lets go
    /// of the values that no window needs any more.
    pub(super) fn take_complete(&mut self, out: &mut [f32]) -> Option<Window> {
        let width = self.width();
        let Pushed { values, dropped, taken } = self.source.pushed();
        let (index, held_end) = (*taken, *dropped + values.len());
        let next = self.ranges.get(index);
        if next.is_some_and(|range| range.end * width <= held_end) {
            *taken += 1;
            self.features(index, out);
            return Some(self.list[index].clone());
        }
        let needed = next.map_or(held_end, |range| held_end.min(range.start * width));
        values.drain(..needed - *dropped);
        *dropped = needed;
        None
    }
}

impl Source<'_> {
    fn pushed(&mut self) -> &mut Pushed {
        match self {
            Self::Pushed(pushed) => pushed,
            Self::Whole(_) => unreachable!("only edited windows are given values"),
        }
    }
}

/// The gain that brings samples to unit variance, as for wav2vec 2.0.
pub(super) fn standard_gain(moments: Moments) -> f32 {
    (moments.variance + 1e-7).sqrt().recip() as f32
}

/// The gain that brings a peak to one; silence stays silent.
pub(super) fn peak_gain(peak: f32) -> f32 {
    peak.max(1e-9).recip()
}

pub(super) fn read(recording: &Resampled<'_>, range: Range<usize>, samples: &mut Vec<f32>) {
    samples.clear();
    recording.visit(range, |piece| samples.extend_from_slice(piece));
}

fn add_noise(added: Added<'_>, range: Range<usize>, samples: &mut [f32]) {
    let Some((noise, gain)) = added else { return };
    let mut done = 0;
    noise.visit(range, |piece| {
        add_scaled(&mut samples[done..], piece, gain);
        done += piece.len();
    });
}
