//! Convolution with a recorded impulse response.

use chorus_core::{Error, Result};

use crate::fft::RealFft;
use crate::vector::{add_scaled, moments, peak, shift_and_scale};
use crate::{Audio, resample};

pub(super) const MAX_RESPONSE_SECONDS: f64 = 60.0;

/// Replaces the share `wet` of the sound with its convolution, at the same RMS level.
///
/// The response's strongest sample counts as time zero and the length stays, so timed labels hold.
pub(super) fn reverberate(audio: &mut Audio, response: &Audio, wet: f32) -> Result<()> {
    let response = resample(response, audio.rate).samples;
    let strongest = peak(&response);
    let Some(delay) =
        response.iter().position(|sample| sample.abs() == strongest && strongest > 0.0)
    else {
        return Err(
            Error::input("the impulse response is silent").help("remove it from the folder")
        );
    };
    let len = audio.samples.len();
    let convolved =
        &convolve(&audio.samples, &response[..response.len().min(delay + len)])[delay..][..len];
    let (dry_power, wet_power) =
        (moments(&audio.samples).mean_square(), moments(convolved).mean_square());
    if wet_power > 0.0 {
        shift_and_scale(&mut audio.samples, 0.0, 1.0 - wet);
        add_scaled(&mut audio.samples, convolved, wet * (dry_power / wet_power).sqrt() as f32);
    }
    Ok(())
}

/// The full convolution, by overlap and add.
fn convolve(samples: &[f32], response: &[f32]) -> Vec<f32> {
    let size = (2 * response.len()).next_power_of_two().max(1024);
    let (fft, hop) = (RealFft::new(size), size - response.len());
    let gains = fft.forward(response.to_vec());
    let mut output = vec![0.0; samples.len() + response.len()];
    for (index, block) in samples.chunks(hop).enumerate() {
        let mut bins = fft.forward(block.to_vec());
        bins.iter_mut().zip(&gains).for_each(|(bin, gain)| *bin *= gain);
        add_scaled(&mut output[index * hop..], &fft.inverse(bins), (size as f32).recip());
    }
    output
}
