//! Causal fourth-order Butterworth filters, as SciPy's `butter` and `sosfilt` give them.

use std::f64::consts::PI;

use crate::Audio;

/// Keeps the sound between two frequencies: a high-pass and then a low-pass Butterworth filter,
/// each causal and of the fourth order. An edge at zero or at Nyquist has no filter.
pub fn band_pass(audio: &mut Audio, band_hz: [f64; 2]) {
    BandFilter::new(band_hz, audio.rate).run(&mut audio.samples);
}

/// The filters of [`band_pass`], which carry their state from one block to the next.
#[derive(Clone)]
pub(super) struct BandFilter {
    /// `None` if the band lies above Nyquist, which leaves silence.
    filters: Option<Vec<Butterworth>>,
}

impl BandFilter {
    pub fn new([low, high]: [f64; 2], rate: u32) -> Self {
        // The analogue frequency that the bilinear transform maps to `hz`.
        let warp = |hz: f64| {
            let cycles = hz / f64::from(rate);
            (cycles < 0.5).then(|| (PI * cycles).tan())
        };
        let mut filters = Vec::new();
        if low > 0.0 {
            let Some(warped) = warp(low) else { return Self { filters: None } };
            filters.push(Butterworth::new(warped, [1.0, -2.0, 1.0]));
        }
        if let Some(warped) = warp(high) {
            filters
                .push(Butterworth::new(warped, [1.0, 2.0, 1.0].map(|tap| tap * warped * warped)));
        }
        Self { filters: Some(filters) }
    }

    pub fn run(&mut self, samples: &mut [f32]) {
        match &mut self.filters {
            Some(filters) => filters.iter_mut().for_each(|filter| filter.run(samples)),
            None => samples.fill(0.0),
        }
    }
}

#[derive(Clone)]
struct Butterworth([Section; 2]);

/// Of the second order.
#[derive(Clone, Copy)]
struct Section {
    forward: [f64; 3],
    back: [f64; 2],
    state: [f64; 2],
}

impl Butterworth {
    fn new(warped: f64, numerator: [f64; 3]) -> Self {
        Self([1.0, 3.0].map(|pole: f64| {
            let (damping, square) = (2.0 * (pole * PI / 8.0).cos() * warped, warped * warped);
            let scale = (1.0 + damping + square).recip();
            Section {
                forward: numerator.map(|tap| tap * scale),
                back: [2.0 * (square - 1.0) * scale, (1.0 - damping + square) * scale],
                state: [0.0; 2],
            }
        }))
    }

    fn run(&mut self, samples: &mut [f32]) {
        let mut sections = self.0;
        for block in samples.chunks_mut(64) {
            for sample in block {
                let mut value = f64::from(*sample);
                for Section { forward, back, state } in &mut sections {
                    let output = forward[0] * value + state[0];
                    *state = [
                        forward[1] * value - back[0] * output + state[1],
                        forward[2] * value - back[1] * output,
                    ];
                    value = output;
                }
                *sample = value as f32;
            }
            // In silence the state would decay into subnormal numbers, which are very slow.
            sections
                .iter_mut()
                .flat_map(|section| &mut section.state)
                .filter(|state| state.abs() < 1e-30)
                .for_each(|state| *state = 0.0);
        }
        self.0 = sections;
    }
}
