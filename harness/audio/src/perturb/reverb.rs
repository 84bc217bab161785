//! Convolution with a recorded impulse response.

use std::sync::Arc;

use chorus_core::{Error, Result, collect_all};

use crate::fft::{Complex, RealFft};
use crate::folder::AudioFolder;
use crate::signal::{Input, Process};
use crate::vector::{add_scaled, peak, shift_and_scale};
use crate::{Audio, Signal, resample};

pub(super) const MAX_RESPONSE_SECONDS: f64 = 60.0;

/// An impulse response at a recording's rate.
pub(super) struct Response {
    samples: Vec<f32>,
    /// The index of the strongest sample.
    delay: usize,
}

impl Response {
    pub fn new(sound: &Audio, rate: u32) -> Result<Self> {
        let samples = resample(sound, rate).samples;
        let strongest = peak(&samples);
        match samples.iter().position(|sample| sample.abs() == strongest && strongest > 0.0) {
            Some(delay) => Ok(Self { samples, delay }),
            None => {
                Err(Error::input("the impulse response is silent")
                    .help("remove it from the folder"))
            }
        }
    }
}

/// Refuses a silent response now, and not when it is first drawn.
pub(super) fn check_responses(responses: AudioFolder) -> Result<AudioFolder> {
    let check = |index: usize| {
        let sound = responses.sound(index)?.whole()?;
        Response::new(&sound, sound.rate)
            .map(drop)
            .map_err(|error| error.in_file(responses.file(index)))
    };
    collect_all((0..responses.len()).map(check)).map(|_| responses)
}

/// Replaces the share `wet` of the sound with its convolution, at the same RMS level.
///
/// The response's strongest sample counts as time zero and the length stays, so timed labels hold.
pub(super) fn reverberate(dry: &Signal, response: Response, wet: f32) -> Result<Signal> {
    let len = dry.sample_count();
    let convolution = Convolution::new(response, len);
    let convolved = dry.derive(len, convolution.clone())?;
    let (dry_power, wet_power) = (dry.mean_square()?, convolved.mean_square()?);
    if wet_power <= 0.0 {
        return Ok(dry.shared());
    }
    let gains = Gains { dry: 1.0 - wet, wet: wet * (dry_power / wet_power).sqrt() as f32 };
    if convolved.is_streamed() {
        return dry.derive(len, Convolution { mix: Some(gains), ..convolution });
    }
    let mut mixed = dry.audio().clone();
    gains.mix(&mut mixed.samples, &convolved.audio().samples);
    Ok(Signal::new(mixed))
}

#[derive(Clone, Copy)]
struct Gains {
    dry: f32,
    wet: f32,
}

impl Gains {
    fn mix(self, dry: &mut [f32], wet: &[f32]) {
        shift_and_scale(dry, 0.0, self.dry);
        add_scaled(dry, wet, self.wet);
    }
}

/// Overlap and add.
#[derive(Clone)]
struct Convolution {
    fft: RealFft,
    /// The response's spectrum.
    spectrum: Arc<[Complex]>,
    size: usize,
    hop: usize,
    delay: usize,
    /// Without these, the convolution comes alone.
    mix: Option<Gains>,
    /// Where the next block of the input starts.
    start: usize,
    /// What the blocks before it add from there on.
    sums: Vec<f32>,
}

impl Convolution {
    fn new(Response { mut samples, delay }: Response, input_len: usize) -> Self {
        samples.truncate(delay + input_len);
        let size = (2 * samples.len()).next_power_of_two().max(1024);
        let (fft, hop) = (RealFft::new(size), size - samples.len());
        let spectrum = fft.forward(samples).into();
        Self { fft, spectrum, size, hop, delay, mix: None, start: 0, sums: Vec::new() }
    }
}

impl Process for Convolution {
    fn append_next(&mut self, input: &mut Input<'_>, out: &mut Vec<f32>) -> Result<()> {
        // The delay is shorter than a hop, so only the first block has sums before time zero.
        let early = self.delay.saturating_sub(self.start);
        let before = out.len();
        if self.mix.is_some() {
            let first = self.start.saturating_sub(self.delay);
            out.extend_from_slice(&input.read(first as isize, self.hop - early)?);
        }
        self.sums.resize(self.size, 0.0);
        if self.start < input.len() {
            let block = input.read(self.start as isize, self.hop.min(input.len() - self.start))?;
            let mut bins = self.fft.forward(block.into_owned());
            bins.iter_mut().zip(&*self.spectrum).for_each(|(bin, gain)| *bin *= gain);
            add_scaled(&mut self.sums, &self.fft.inverse(bins), (self.size as f32).recip());
        }
        match self.mix {
            Some(gains) => gains.mix(&mut out[before..], &self.sums[early..]),
            None => out.extend_from_slice(&self.sums[early..self.hop]),
        }
        self.sums.drain(..self.hop);
        self.start += self.hop;
        Ok(())
    }
}
