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
        if self.is_whole() || (samples >= size && self.fixed_extent().is_none()) {
            return None;
        }
        let samples = samples.min(size) + self.context;
        Some(self.features.as_ref().map_or(samples, |features| features.real_steps(samples)))
    }

    /// The time that the whole of that axis stands for. It is the window's, with any padding, unless
    /// the features keep a fixed number of frames.
    pub fn input_seconds(&self, window: &Window) -> f64 {
        match self.fixed_extent() {
            None => window.padded_seconds,
            Some(samples) if self.is_whole() => samples as f64 / f64::from(self.rate),
            // The window's own length shows whether a perturbation has stretched the time.
            Some(samples) => window.padded_seconds * samples as f64 / self.placement.size as f64,
        }
    }

    /// Whether the input starts with sound from before its window.
    pub fn has_context(&self) -> bool {
        self.context > 0
    }

    fn fixed_extent(&self) -> Option<usize> {
        self.features.as_ref()?.fixed_extent()
    }
}
