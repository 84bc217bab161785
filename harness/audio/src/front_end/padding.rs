//! Where a window's sound ends along the input's time axis, for networks that take a mask or a length.

use super::{FrontEnd, Window};

impl FrontEnd {
    /// The axis of [`FrontEnd::input_shape`] that counts samples or frames.
    pub fn time_axis(&self) -> usize {
        match &self.features {
            Some(features) => features.time_axis(),
            // A waveform's other axes are one long.
            None => self.shape.iter().position(|&length| length > 1).unwrap_or(0),
        }
    }

    /// The steps along that axis that come before the window's padding, or `None` if it has none.
    /// A spectrogram's are the frames that the sound would give by itself.
    pub fn real_steps(&self, window: &Window) -> Option<usize> {
        let seconds: f64 = window.stretches().iter().map(|stretch| stretch.seconds()).sum();
        let size = self.placement.size;
        let samples = (seconds / window.padded_seconds * size as f64).round() as usize;
        if samples >= size || self.is_whole() {
            return None;
        }
        let samples = samples + self.context;
        Some(self.features.as_ref().map_or(samples, |features| features.real_steps(samples)))
    }
}
