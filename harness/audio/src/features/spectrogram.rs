//! The spectrogram of a whole recording, worked out a strip at a time as its samples go by.

use chorus_core::Result;

use super::rows::Analysis;
use super::spec::Pad;
use super::{Features, Workspace, frame_energies, join_blocks};
use crate::tally::Tally;
use crate::vector::{LANES, Lanes, shift_and_scale};

/// The frames in a strip.
const STRIP: usize = 8 * LANES;

pub(crate) struct Spectrogram<'a> {
    features: &'a Features,
    /// The recording's length, which is enough for a frame.
    len: usize,
    /// What is subtracted from the samples, and what they are then multiplied by.
    scaling: [f32; 2],
    /// The samples that are still needed, which begin `skipped` hops into the recording.
    samples: Vec<f32>,
    skipped: usize,
    /// The frames that have been handed over.
    done: usize,
    /// What PCEN remembers of them.
    memory: Vec<f32>,
}

/// Rows of successive frames, after the logarithm.
#[derive(Clone)]
pub(crate) struct Strip {
    rows: Vec<f32>,
    /// True for frames beyond the recording's end, which fill its last patch.
    is_padding: bool,
}

/// What one pass over a spectrogram finds out.
#[derive(Clone, Copy)]
pub(crate) enum Survey {
    /// For `top_db` and `db_ref`.
    Largest,
    /// For `standardize` and `min_max`, which come after those.
    Spread,
}

#[derive(Clone, Default)]
pub(crate) struct Statistics {
    largest: Option<f32>,
    values: Tally,
}

impl<'a> Spectrogram<'a> {
    pub fn new(features: &'a Features, len: usize, scaling: [f32; 2]) -> Self {
        let len = len.max(features.stft.framing.min_len());
        Self {
            features,
            len,
            scaling,
            samples: Vec::new(),
            skipped: 0,
            done: 0,
            memory: Vec::new(),
        }
    }

    /// Takes the next samples, and hands over the strips that they complete.
    pub fn push(
        &mut self,
        samples: &[f32],
        workspace: &mut Workspace,
        mut take: impl FnMut(Strip) -> Result<()>,
    ) -> Result<()> {
        let (framing, before) = (&self.features.stft.framing, self.samples.len());
        self.samples.extend_from_slice(samples);
        shift_and_scale(&mut self.samples[before..], self.scaling[0], self.scaling[1]);
        while (self.done + STRIP - self.skipped) * framing.hop + framing.span <= self.samples.len()
        {
            take(self.next_strip(STRIP, workspace))?;
            // A span before the next frame is enough for its margin, and for any reflection.
            let skipped = self.done.saturating_sub(framing.span.div_ceil(framing.hop));
            self.samples.drain(..(skipped - self.skipped) * framing.hop);
            self.skipped = skipped;
        }
        Ok(())
    }

    /// Hands over the last strips, and then padding until there are `end` frames.
    pub fn finish(
        mut self,
        end: usize,
        workspace: &mut Workspace,
        mut take: impl FnMut(Strip) -> Result<()>,
    ) -> Result<()> {
        let frames = self.features.frames_in(self.len);
        while self.done < frames {
            take(self.next_strip(STRIP.min(frames - self.done), workspace))?;
        }
        if end > frames {
            let mut rows = vec![0.0; (end - frames) * self.features.analysed_rows()];
            self.features.compress(&mut rows, 1.0, &mut self.memory);
            take(Strip { rows, is_padding: true })?;
        }
        Ok(())
    }

    fn next_strip(&mut self, count: usize, workspace: &mut Workspace) -> Strip {
        let Features { stft, rows: Analysis::FilterBank(bank), .. } = self.features else {
            unreachable!("linear prediction is refused for patches");
        };
        let Workspace { stft: scratch, clean: bins, energies, .. } = workspace;
        let (height, first) = (self.features.analysed_rows(), self.done - self.skipped);
        let (samples, extent) = (&self.samples[..], self.len - self.skipped * stft.framing.hop);
        energies.resize(count.div_ceil(LANES) * height, Lanes::default());
        for (start, block) in (first..).step_by(LANES).zip(energies.chunks_exact_mut(height)) {
            let frames = start..(start + LANES).min(first + count);
            stft.block(samples, extent, frames.clone(), scratch, bins);
            bank.apply(bins, bins, &[0.0], block, height);
            if let Some(last) = block.get_mut(bank.rows()) {
                *last = frame_energies(&stft.framing, [samples; 2], 0.0, extent, frames);
            }
        }
        let mut rows = vec![0.0; height * count];
        join_blocks(energies, count, count, &mut rows);
        self.features.compress(&mut rows, 1.0, &mut self.memory);
        self.done += count;
        Strip { rows, is_padding: false }
    }
}

impl Features {
    /// The frames of a whole recording.
    pub fn frames_in(&self, len: usize) -> usize {
        self.stft.framing.frames(len.max(self.stft.framing.min_len()))
    }

    /// The length of the shortest window that has as many frames as a patch.
    pub fn samples_for_frames(&self) -> usize {
        self.stft.framing.len_for(self.frames)
    }

    /// The passes that come before any strip can be finished, in order.
    pub fn surveys(&self) -> Vec<Survey> {
        let largest = self.scaling.needs_largest().then_some(Survey::Largest);
        largest.into_iter().chain(self.scaling.needs_spread().then_some(Survey::Spread)).collect()
    }

    pub fn measure(&self, survey: Survey, mut strip: Strip, statistics: &mut Statistics) {
        let Statistics { largest, values } = statistics;
        match survey {
            _ if strip.is_padding => {}
            Survey::Largest => {
                *largest = Some(self.largest(&strip.rows).max(largest.unwrap_or(f32::MIN)));
            }
            Survey::Spread => {
                values.add(self.limit_and_transform(&mut strip.rows, *largest, &mut Vec::new()));
            }
        }
    }

    /// A strip's final values, frame after frame.
    pub fn finish_strip(&self, mut strip: Strip, statistics: &Statistics) -> Vec<f32> {
        let (Statistics { largest, values }, mut coefficients) = (statistics, Vec::new());
        let rows = self.limit_and_transform(&mut strip.rows, *largest, &mut coefficients);
        if strip.is_padding && self.pad == Pad::Frames {
            rows.fill(0.0);
        }
        self.scaling.normalize_by(rows, |_| values.moments, |_| values.extremes);
        let mut frames = Vec::new();
        transpose(rows, rows.len() / self.frame_len(), &mut frames);
        frames
    }

    /// Writes the model's input for a patch of [finished frames](Features::finish_strip).
    pub fn write_patch(&self, frames: &[f32], workspace: &mut Workspace, out: &mut [f32]) {
        transpose(frames, self.frame_len(), &mut workspace.values);
        self.layout.write(&workspace.values, &mut workspace.resize, out);
    }
}

/// Turns lines of `width` values into `width` lines.
fn transpose(values: &[f32], width: usize, out: &mut Vec<f32>) {
    out.clear();
    (0..width).for_each(|column| out.extend(values[column..].iter().step_by(width)));
}
