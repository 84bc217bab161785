//! Oscillators and filters. They use `libm`, as the system's sine and exponential differ between
//! machines in the last bit.

use std::f32::consts::{PI, TAU};
use std::sync::LazyLock;

pub(crate) const SAMPLE_RATE: u32 = 16_000;
pub(crate) const RATE: f32 = SAMPLE_RATE as f32;

const TABLE_BITS: u32 = 12;
static SINE: LazyLock<[f32; 1 << TABLE_BITS]> = LazyLock::new(|| {
    std::array::from_fn(|index| libm::sinf(TAU * index as f32 / (1 << TABLE_BITS) as f32))
});

pub(crate) fn samples(seconds: f32) -> usize {
    (seconds * RATE) as usize
}

pub(crate) fn db_to_gain(level: f32) -> f32 {
    libm::powf(10.0, level / 20.0)
}

/// Rises from 0 and falls to 0 as `progress` goes from 0 to 1, quickly at first and last.
pub(crate) fn envelope(progress: f32) -> f32 {
    let rise = (progress.min(1.0 - progress) * 4.0).min(1.0);
    rise * rise * (3.0 - 2.0 * rise)
}

/// A sine whose frequency may change at every sample.
#[derive(Default)]
pub(crate) struct Oscillator {
    phase: u32,
}

impl Oscillator {
    pub fn next(&mut self, hz: f32) -> f32 {
        self.phase = self.phase.wrapping_add((hz * (u32::MAX as f32 / RATE)) as u32);
        SINE[(self.phase >> (32 - TABLE_BITS)) as usize]
    }
}

/// A one-pole low-pass filter.
pub(crate) struct LowPass {
    step: f32,
    held: f32,
}

impl LowPass {
    pub fn new(hz: f32) -> Self {
        Self { step: 1.0 - libm::expf(-TAU * hz / RATE), held: 0.0 }
    }

    pub fn next(&mut self, input: f32) -> f32 {
        self.held += self.step * (input - self.held);
        self.held
    }

    /// The gain that gives white noise its variance back.
    pub fn makeup_gain(&self) -> f32 {
        ((2.0 - self.step) / self.step).sqrt()
    }
}

/// A two-pole band-pass filter, scaled so that white noise keeps its variance.
pub(crate) struct Resonator {
    gain: f32,
    feedback: [f32; 2],
    state: [f32; 2],
}

impl Resonator {
    pub fn new(centre_hz: f32, width_hz: f32) -> Self {
        let radius = libm::expf(-PI * width_hz / RATE);
        let feedback = [2.0 * radius * libm::cosf(TAU * centre_hz / RATE), -radius * radius];
        Self { gain: ((1.0 - radius * radius) / 2.0).sqrt(), feedback, state: [0.0; 2] }
    }

    pub fn next(&mut self, input: f32) -> f32 {
        let [last, earlier] = self.state;
        let now = input + self.feedback[1] * earlier + self.feedback[0] * last;
        self.state = [now, last];
        self.gain * (now - earlier)
    }
}
