//! What a microphone hears besides the insects.

use crate::rng::Rng;
use crate::signal::{LowPass, Oscillator, RATE, Resonator, db_to_gain, envelope, samples};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Weather {
    Calm,
    Wind,
    Rain,
}

impl Weather {
    pub fn draw(rng: &mut Rng) -> Self {
        [Self::Calm, Self::Wind, Self::Rain][rng.below(3)]
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Calm => "calm",
            Self::Wind => "wind",
            Self::Rain => "rain",
        }
    }

    /// Hiss and rumble, with this weather and the odd bird-like whistle.
    pub fn render(self, seconds: f32, rng: &mut Rng) -> Vec<f32> {
        let mut sound = self.ambience(samples(seconds), rng);
        if self == Self::Rain {
            scatter(&mut sound, rng.uniform(3.0, 12.0), rng, drip);
        }
        scatter(&mut sound, rng.uniform(0.0, 0.8), rng, whistle);
        sound
    }

    fn ambience(self, length: usize, rng: &mut Rng) -> Vec<f32> {
        let hiss =
            db_to_gain(rng.uniform(-72.0, -60.0) + if self == Self::Rain { 6.0 } else { 0.0 });
        let mut low = LowPass::new(rng.log_uniform(60.0, 400.0));
        let rumble = low.makeup_gain()
            * db_to_gain(rng.uniform(-66.0, -56.0) + if self == Self::Wind { 12.0 } else { 0.0 });
        let (mut gusts, gusts_per_second) = (Oscillator::default(), rng.uniform(0.1, 0.6));
        let sample = |_| {
            hiss * rng.normal()
                + rumble * (1.0 + 0.6 * gusts.next(gusts_per_second)) * low.next(rng.normal())
        };
        (0..length).map(sample).collect()
    }
}

/// Adds sounds at random times; `add` gets the rest of the recording from each.
fn scatter(sound: &mut [f32], per_second: f32, rng: &mut Rng, add: fn(&mut [f32], &mut Rng)) {
    let count = per_second * sound.len() as f32 / RATE + rng.uniform(0.0, 1.0);
    for _ in 0..count as usize {
        let start = rng.below(sound.len());
        add(&mut sound[start..], rng);
    }
}

fn drip(sound: &mut [f32], rng: &mut Rng) {
    let mut leaf = Resonator::new(rng.uniform(1000.0, 6500.0), 1500.0);
    let mut level = db_to_gain(rng.uniform(-52.0, -34.0));
    for sample in sound.iter_mut().take(samples(0.02)) {
        *sample += level * leaf.next(rng.normal());
        level *= 0.985;
    }
}

fn whistle(sound: &mut [f32], rng: &mut Rng) {
    let (size, level) = (samples(rng.uniform(0.08, 0.35)), db_to_gain(rng.uniform(-54.0, -36.0)));
    let (hz, sweep) = (rng.uniform(1200.0, 4500.0), rng.uniform(-0.4, 0.4));
    let mut tone = Oscillator::default();
    for (index, sample) in sound.iter_mut().take(size).enumerate() {
        let progress = index as f32 / size as f32;
        *sample += level * envelope(progress) * tone.next(hz * (1.0 + sweep * progress));
    }
}
