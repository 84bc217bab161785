//! The plain path: one recording's windows, and the features of any one of them.

use std::ops::Range;

use chorus_core::Span;

use super::FrontEnd;
use super::edit::Edited;
use crate::features::Workspace;
use crate::signal::Resampled;
use crate::vector::add_scaled;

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
    /// Each window's samples in `source`.
    ranges: Vec<Range<usize>>,
    samples: Vec<f32>,
    workspace: Workspace,
}

enum Source<'a> {
    Whole(Resampled<'a>),
    Edited(Edited),
}

/// Noise, and the gain at which it is added.
pub(super) type Added<'a> = Option<(&'a Resampled<'a>, f32)>;

impl<'a> Windowed<'a> {
    pub(super) fn whole(
        front_end: &'a FrontEnd,
        recording: Resampled<'a>,
        labelled: &[f64],
    ) -> Self {
        Self::new(front_end, recording.len(), Source::Whole(recording), labelled)
    }

    pub(super) fn edited(
        front_end: &'a FrontEnd,
        recording: &Resampled<'_>,
        added: Added<'_>,
    ) -> Self {
        let mut samples = Vec::with_capacity(recording.len());
        read(recording, 0..recording.len(), &mut samples);
        add_noise(added, 0..recording.len(), &mut samples);
        let edited = front_end.edit.apply(&samples);
        Self::new(front_end, edited.samples.len(), Source::Edited(edited), &[])
    }

    fn new(front_end: &'a FrontEnd, len: usize, source: Source<'a>, labelled: &[f64]) -> Self {
        let seconds = |samples: usize| samples as f64 / f64::from(front_end.rate);
        let (mut list, mut ranges) = (Vec::new(), Vec::new());
        for same in front_end.placement.starts(len, labelled).chunk_by(|a, b| a.0 == b.0) {
            let start = same[0].0;
            let range = start..len.min(start + front_end.placement.size);
            let origin = match &source {
                Source::Whole(recording) if !recording.owns(range.start) => continue,
                Source::Whole(_) => range.clone(),
                Source::Edited(edited) => edited.origin(range.clone()),
            };
            let span =
                |range: Range<usize>| Span { start: seconds(range.start), end: seconds(range.end) };
            let mut joined = match &source {
                Source::Whole(_) => Vec::new(),
                Source::Edited(edited) => edited.stretches(range.clone()),
            };
            joined.retain(|stretch| *stretch != origin || origin.len() != range.len());
            list.push(Window {
                span: span(origin),
                padded_seconds: front_end.window_seconds(),
                joined: joined.into_iter().map(span).collect(),
                copies: same.len(),
                is_added: same.iter().all(|(_, is_added)| *is_added),
            });
            ranges.push(range);
        }
        Self {
            front_end,
            source,
            list,
            ranges,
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
        let (range, samples) = (self.ranges[index].clone(), &mut self.samples);
        match &self.source {
            Source::Whole(recording) => read(recording, range.clone(), samples),
            Source::Edited(edited) => edited.samples[range.clone()].clone_into(samples),
        }
        add_noise(added, range, samples);
        self.front_end.write_input(samples, &mut self.workspace, out);
    }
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
