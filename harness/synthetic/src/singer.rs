//! One insect, as a microphone hears it.

use crate::rng::Rng;
use crate::signal::{LowPass, Oscillator, Resonator, envelope, samples};
use crate::species::Song;

impl Song {
    /// One individual's version of its species' song.
    pub fn of_individual(self, rng: &mut Rng) -> Self {
        Self {
            carrier_hz: self.carrier_hz * rng.jitter(0.075),
            width_hz: self.width_hz * rng.jitter(0.15),
            sweep: self.sweep + 0.03 * rng.normal(),
            pulses_per_second: self.pulses_per_second * rng.jitter(0.14),
            duty: (self.duty * rng.jitter(0.13)).min(1.0),
            pulses_per_phrase: self.pulses_per_phrase * rng.jitter(0.22),
            rest_seconds: self.rest_seconds * rng.jitter(0.2),
        }
    }

    /// Insects sing faster, and a little higher, when warm.
    pub fn at_temperature(self, celsius: f32) -> Self {
        let (pace, pitch) = (1.0 + 0.03 * (celsius - 23.0), 1.0 + 0.004 * (celsius - 23.0));
        Self {
            carrier_hz: self.carrier_hz * pitch,
            pulses_per_second: self.pulses_per_second * pace,
            rest_seconds: self.rest_seconds / pace,
            ..self
        }
    }

    /// Adds the song, from `metres` away, to all of `mix`.
    pub fn sing_into(self, mix: &mut [f32], metres: f32, rng: &mut Rng) {
        // Singing starts before the mix does, so that the mix begins anywhere in a phrase.
        let lead = samples(
            rng.uniform(0.0, self.pulses_per_phrase / self.pulses_per_second + self.rest_seconds),
        );
        let dry = self.render(lead + mix.len(), rng);
        let mut air = LowPass::new(12_000.0 / metres.sqrt());
        let (delay, echo) = (samples(rng.uniform(0.008, 0.04)), (metres / 30.0).min(0.6));
        let gain = 0.15 / metres;
        for (at, sample) in (lead..).zip(mix) {
            let reflected = at.checked_sub(delay).map_or(0.0, |earlier| dry[earlier]);
            // A trace of DC keeps the filter out of subnormal numbers, which are slow.
            *sample += gain * air.next(dry[at] + echo * reflected + 1e-12);
        }
    }

    fn render(self, length: usize, rng: &mut Rng) -> Vec<f32> {
        let mut sound = vec![0.0; length];
        let (mut tone, mut buzz) =
            (Oscillator::default(), Resonator::new(self.carrier_hz, self.width_hz));
        let mut at = 0;
        while at < length {
            let pulses = (self.pulses_per_phrase * rng.jitter(0.08) + 0.5).max(1.0) as usize;
            for _ in 0..pulses {
                let period = rng.jitter(0.03) / self.pulses_per_second;
                let (size, loudness) = (samples(period * self.duty), rng.jitter(0.15));
                for (index, sample) in sound.iter_mut().skip(at).take(size).enumerate() {
                    let progress = index as f32 / size as f32;
                    let source = if self.width_hz == 0.0 {
                        tone.next(self.carrier_hz * (1.0 + self.sweep * (progress - 0.5)))
                    } else {
                        buzz.next(rng.normal())
                    };
                    *sample = loudness * envelope(progress) * source;
                }
                at += samples(period);
            }
            at += samples(self.rest_seconds * rng.jitter(0.12));
        }
        sound
    }
}
