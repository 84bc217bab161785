//! Per-channel energy normalisation: each energy is divided by a smoothed copy of its row's past.

use chorus_core::encode::{Choice, Encode, fill};
use chorus_core::{Error, Result};
use multiversion::multiversion;

use super::spec::{PcenSpec, PcenStart};
use crate::check::{checked, optional};
use crate::vector::{exp, ln};

/// `(x / (eps + smoothed)^gain + bias)^power - bias^power`.
#[derive(Clone, Copy)]
pub(super) struct Pcen {
    gain: f32,
    bias: f32,
    power: f32,
    /// Each frame's share in the smoothed energy.
    share: f32,
    eps: f32,
    start: PcenStart,
}

impl Pcen {
    pub fn new(spec: PcenSpec, frames_per_second: f64) -> Result<Self> {
        if spec.b.is_some() && spec.time_constant.is_some() {
            let error = Error::input("`b` and `time_constant` are two ways to set the smoothing");
            return Err(error.help("keep one of them").at("b"));
        }
        let seconds = optional("time_constant", spec.time_constant, 1e-4..=1e3)?.unwrap_or(0.4);
        let square = (seconds * frames_per_second).powi(2);
        let share = optional("b", spec.b, 0.0..=1.0)?
            .unwrap_or(((1.0 + 4.0 * square).sqrt() - 1.0) / (2.0 * square));
        Ok(Self {
            gain: checked("gain", spec.gain.unwrap_or(0.98), 0.0..=2.0)? as f32,
            bias: checked("bias", spec.bias.unwrap_or(2.0), 0.0..=1e6)? as f32,
            power: checked("power", spec.power.unwrap_or(0.5), 0.0..=2.0)? as f32,
            share: share as f32,
            eps: checked("eps", spec.eps.unwrap_or(1e-6), 1e-18..=1e9)? as f32,
            start: spec.start.unwrap_or(PcenStart::One),
        })
    }

    /// Normalises `gain` times some rows of `frames` energies. `memory` takes each row's smoothed
    /// energy from one call to the next, and is empty before the first frame.
    pub fn apply(&self, rows: &mut [f32], frames: usize, gain: f32, memory: &mut Vec<f32>) {
        // Smoothing `eps + x` keeps silence from decaying into subnormal numbers, which are slow.
        if memory.is_empty() {
            memory.extend(rows.chunks_exact(frames).map(|row| match self.start {
                PcenStart::One => self.eps + 1.0,
                PcenStart::FirstFrame => self.eps + row[0] * gain,
            }));
        }
        let mut smoothed = vec![0.0; frames];
        for (row, last) in rows.chunks_exact_mut(frames).zip(memory) {
            for (smoothed, energy) in smoothed.iter_mut().zip(&*row) {
                *last = (1.0 - self.share) * *last + self.share * (self.eps + energy * gain);
                *smoothed = *last;
            }
            divide_and_compress(*self, row, gain, &smoothed);
        }
    }
}

#[multiversion(targets = "simd")]
fn divide_and_compress(pcen: Pcen, row: &mut [f32], gain: f32, smoothed: &[f32]) {
    for (value, smoothed) in row.iter_mut().zip(smoothed) {
        *value *= gain * exp(-pcen.gain * ln(*smoothed));
    }
    if pcen.power == 0.0 {
        for value in row {
            *value = ln(1.0 + *value);
        }
        return;
    }
    let raised = |value: f32| {
        let power = exp(pcen.power * ln(value.max(f32::MIN_POSITIVE)));
        if value > 0.0 { power } else { 0.0 }
    };
    let origin = raised(pcen.bias);
    for value in row {
        *value = raised(*value + pcen.bias) - origin;
    }
}

impl Encode for Pcen {
    fn encode(&self, out: &mut String) {
        let Self { gain, bias, power, share, eps, start } = self;
        let template = "Pcen { gain: $, bias: $, power: $, share: $, eps: $, start: $ }";
        fill(out, template, &[gain, bias, power, share, eps, &Choice(start)]);
    }
}
