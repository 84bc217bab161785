//! Sound for people to listen to in a browser.

use crate::{Audio, decode, resample};

/// Browsers play the rates between these, and people hear them.
pub const SLOWEST_RATE: u32 = 8_000;
pub const FASTEST_RATE: u32 = 48_000;

/// The sound as a WAV file at a comfortable level, and the speed at which that plays it.
pub fn playable(mut sound: Audio) -> (Vec<u8>, f64) {
    let own_rate = sound.rate;
    let speed = match own_rate {
        ..SLOWEST_RATE => f64::from(SLOWEST_RATE) / f64::from(own_rate),
        // Only bat recorders go this high, and their calls are heard by slowing them down.
        192_000.. => f64::from(FASTEST_RATE) / f64::from(own_rate),
        _ => 1.0,
    };
    sound.rate = (f64::from(own_rate) * speed).round() as u32;
    if sound.rate > FASTEST_RATE {
        sound = resample(&sound, FASTEST_RATE);
    }
    let peak = sound.samples.iter().fold(1e-6, |peak: f32, sample| peak.max(sample.abs()));
    sound.samples.iter_mut().for_each(|sample| *sample *= 0.5 / peak);
    (decode::wav_bytes(&sound), speed)
}
