//! Changes of speed, duration and pitch.

use std::sync::Arc;

use chorus_core::Result;

use crate::fft::{Complex, RealFft};
use crate::resample::ResamplePlan;
use crate::signal::{BLOCK, Input, Process};
use crate::{Resampler, Signal, Taper};

/// Plays the sound `factor` times as fast, which moves its pitch too.
pub(super) fn change_speed(sound: &Signal, factor: f64) -> Result<Signal> {
    match SpeedChange::new(sound.sample_count(), factor) {
        Some(change) => sound.derive(change.len.max(1), change),
        None => Ok(sound.shared()),
    }
}

/// Moves the pitch and keeps the length, as librosa's `pitch_shift` does.
pub(super) fn shift_pitch(sound: &Signal, semitones: f64) -> Result<Signal> {
    let (factor, len) = ((semitones / 12.0).exp2(), sound.sample_count());
    let stretched = stretch_time(sound, factor)?;
    match SpeedChange::new(stretched.sample_count(), factor) {
        Some(change) => stretched.derive(len, change),
        None => stretched.derive(len, Padded { start: 0 }),
    }
}

/// Makes the sound `factor` times as long at the same pitch, with librosa's phase vocoder.
pub(super) fn stretch_time(sound: &Signal, factor: f64) -> Result<Signal> {
    if factor == 1.0 {
        return Ok(sound.shared());
    }
    let len = ((sound.sample_count() as f64 * factor).round() as usize).max(1);
    sound.derive(len, PhaseVocoder::new(sound, factor))
}

/// The input as it is, and then silence.
#[derive(Clone)]
struct Padded {
    start: usize,
}

impl Process for Padded {
    fn append_next(&mut self, input: &mut Input<'_>, out: &mut Vec<f32>) -> Result<()> {
        out.extend_from_slice(&input.read(self.start as isize, BLOCK)?);
        self.start += BLOCK;
        Ok(())
    }
}

/// `len` resampled samples, and then silence.
#[derive(Clone)]
struct SpeedChange {
    plan: Arc<ResamplePlan>,
    len: usize,
    next_chunk: usize,
}

impl SpeedChange {
    /// `None` if the factor is too near one to change anything.
    fn new(input_len: usize, factor: f64) -> Option<Self> {
        // Fine enough to keep an hour's timed labels within 20 ms.
        const STEPS: u32 = 100_000;
        let from = (factor * f64::from(STEPS)).round() as u32;
        let plan = (from != STEPS).then(|| ResamplePlan::new(Resampler::Soxr, from, STEPS))?;
        Some(Self { len: plan.output_len(input_len), plan: plan.into(), next_chunk: 0 })
    }
}

impl Process for SpeedChange {
    fn append_next(&mut self, input: &mut Input<'_>, out: &mut Vec<f32>) -> Result<()> {
        let (start, len) = self.plan.input_span(self.next_chunk);
        let sound = input.read(start, len)?;
        let mut chunk = self.plan.chunk(self.next_chunk, |_, _| sound.as_ref().into());
        let left = self.len.saturating_sub(self.next_chunk * chunk.len());
        chunk.iter_mut().skip(left).for_each(|sample| *sample = 0.0);
        out.extend_from_slice(&chunk);
        self.next_chunk += 1;
        Ok(())
    }
}

/// Each step makes one frame of the output, from the two frames of the input around its time.
#[derive(Clone)]
struct PhaseVocoder {
    fft: RealFft,
    taper: Vec<f32>,
    hop: usize,
    factor: f64,
    frames: usize,
    steps: usize,
    next_step: usize,
    frames_analysed: usize,
    before: Polar,
    after: Polar,
    phases: Vec<Complex>,
    /// The frames' sum, and the sum of their squared tapers, from the next step's start on.
    sums: Vec<f32>,
    coverage: Vec<f32>,
}

impl PhaseVocoder {
    fn new(sound: &Signal, factor: f64) -> Self {
        // Frames last 46 to 92 ms at any rate: librosa's 2,048 samples at 44.1 kHz.
        let size = (sound.rate() as usize * 46 / 1000).next_power_of_two().max(16);
        let hop = size / 4;
        let frames = 1 + sound.sample_count() / hop;
        Self {
            fft: RealFft::new(size),
            taper: Taper::Hann.weights(size),
            hop,
            factor,
            frames,
            steps: (frames as f64 * factor).ceil() as usize,
            next_step: 0,
            frames_analysed: 0,
            before: Polar::default(),
            after: Polar::default(),
            phases: Vec::new(),
            sums: Vec::new(),
            coverage: Vec::new(),
        }
    }

    fn analyse_next_frame(&mut self, input: &mut Input<'_>) -> Result<()> {
        let (frame, size) = (self.frames_analysed, self.taper.len());
        let sound = match frame < self.frames {
            true => input.read((frame * self.hop) as isize - size as isize / 2, size)?,
            false => vec![0.0; size].into(),
        };
        let spectrum = Polar::new(self.fft.tapered(&sound, 0.0, &self.taper));
        if frame == 0 {
            self.phases = spectrum.phases.clone();
        }
        self.before = std::mem::replace(&mut self.after, spectrum);
        self.frames_analysed += 1;
        Ok(())
    }

    /// The frame that lies the share `share` of the way from `before` to `after`.
    fn synthesise(&mut self, share: f32) -> Vec<f32> {
        let Self { before, after, phases, .. } = self;
        let magnitudes = before
            .magnitudes
            .iter()
            .zip(&after.magnitudes)
            .map(|(before, after)| before + (after - before) * share);
        let sound = self.fft.inverse(
            phases.iter().zip(magnitudes).map(|(phase, magnitude)| phase * magnitude).collect(),
        );
        for ((phase, before), after) in phases.iter_mut().zip(&before.phases).zip(&after.phases) {
            *phase *= after * before.conj();
            // One step of Newton's method keeps rounding from changing its length.
            *phase *= 1.5 - 0.5 * phase.norm_sqr();
        }
        sound
    }
}

impl Process for PhaseVocoder {
    fn append_next(&mut self, input: &mut Input<'_>, out: &mut Vec<f32>) -> Result<()> {
        const STEPS_IN_BLOCK: usize = 16;
        let (first, size) = (self.next_step, self.taper.len());
        let finished = STEPS_IN_BLOCK * self.hop;
        self.sums.resize(finished + size, 0.0);
        self.coverage.resize(finished + size, 0.0);
        self.next_step += STEPS_IN_BLOCK;
        for step in first..self.next_step.min(self.steps) {
            let position = step as f64 * self.factor.recip();
            while self.frames_analysed < position as usize + 2 {
                self.analyse_next_frame(input)?;
            }
            let sound = self.synthesise(position.fract() as f32);
            let start = (step - first) * self.hop;
            let places = self.sums[start..].iter_mut().zip(&mut self.coverage[start..]);
            for (((sum, covered), sample), weight) in places.zip(sound).zip(&self.taper) {
                *sum += sample * weight;
                *covered += weight * weight;
            }
        }
        // The first frame is centred on time zero.
        let kept = if first == 0 { size / 2..finished } else { 0..finished };
        let scaled =
            |(sum, covered): (&f32, &f32)| sum / (covered.max(f32::MIN_POSITIVE) * size as f32);
        out.extend(self.sums[kept.clone()].iter().zip(&self.coverage[kept]).map(scaled));
        self.sums.drain(..finished);
        self.coverage.drain(..finished);
        Ok(())
    }
}

/// A spectrum whose phases are complex numbers of length one, which need no trigonometry.
#[derive(Clone, Default)]
struct Polar {
    magnitudes: Vec<f32>,
    phases: Vec<Complex>,
}

impl Polar {
    fn new(mut bins: Vec<Complex>) -> Self {
        let magnitudes: Vec<f32> = bins.iter().map(|bin| bin.norm_sqr().sqrt()).collect();
        for (bin, &magnitude) in bins.iter_mut().zip(&magnitudes) {
            *bin = if magnitude > 1e-18 { *bin / magnitude } else { Complex::ONE };
        }
        Self { magnitudes, phases: bins }
    }
}
