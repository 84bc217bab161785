//! One window at a time, cut wherever the caller likes, as training does.

use chorus_core::Result;

use super::passes::Passes;
use super::sweep::Sum;
use super::windows::{peak_gain, standard_gain};
use super::{FrontEnd, Normalize};
use crate::features::Workspace;
use crate::vector::{add_scaled, moments, peak, shift_and_scale};
use crate::{Audio, Signal};

impl FrontEnd {
    /// The whole recording as windows are cut from it: at the model's rate, trimmed and repeated.
    pub fn hear(&self, audio: Audio) -> Audio {
        let signal = Signal::new(audio);
        let mut samples = Vec::with_capacity(self.heard(&signal).len());
        let keep = |piece: &[f32]| {
            samples.extend_from_slice(piece);
            Ok(())
        };
        self.hear_in_pieces(&signal, keep).expect("samples in memory can be read");
        samples.shrink_to_fit();
        Audio { samples, rate: self.rate }
    }

    /// Like [`FrontEnd::hear`], for a recording that may be streamed. `visit` sees the samples in order.
    pub fn hear_in_pieces(
        &self,
        signal: &Signal,
        mut visit: impl FnMut(&[f32]) -> Result<()>,
    ) -> Result<()> {
        let passes = Passes { front_end: self, signals: &[signal], sums: &[Sum::CLEAN] };
        passes.edited(&passes.kept()?, &mut |_, samples| visit(samples))
    }

    /// Writes the model's input for up to a window of what [`FrontEnd::hear`] gave, if the front end
    /// [allows that](FrontEnd::check_crops).
    ///
    /// # Panics
    /// If `out` is not as long as the product of [`FrontEnd::input_shape`].
    pub fn window_features(&self, mut samples: Vec<f32>, out: &mut [f32]) {
        samples.truncate(self.placement.size);
        self.write_input(&mut samples, &mut Workspace::default(), out);
    }

    /// The length and the stride of the input's channels, mels and frames; `None` for a waveform.
    pub fn spectrogram_axes(&self) -> Option<[(usize, usize); 3]> {
        self.features.as_ref().map(|features| features.axes())
    }

    pub(super) fn write_input(
        &self,
        samples: &mut [f32],
        workspace: &mut Workspace,
        out: &mut [f32],
    ) {
        assert_eq!(out.len(), self.input_len(), "the buffer does not fit the model's input");
        let gain = match self.normalize {
            Normalize::None => 1.0,
            Normalize::Peak => peak_gain(peak(samples)),
            Normalize::Standardize => {
                let moments = moments(samples);
                shift_and_scale(samples, moments.mean as f32, standard_gain(moments));
                1.0
            }
        };
        match &self.features {
            Some(features) => features.compute(samples, gain, workspace, out),
            None => {
                out.fill(0.0);
                add_scaled(out, samples, gain);
            }
        }
    }
}
