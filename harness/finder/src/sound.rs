//! The recording, as any front end would hear it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use chorus_audio::{Audio, AudioSpec, FeatureSpec, FrontEnd, Resampler, Signal};
use chorus_core::Matrix;

use crate::Tables;

/// The framing and the filters are found from a window's first samples.
pub(crate) const MAX_SAMPLES: usize = 1 << 20;

type Copies = HashMap<(u32, Resampler), Arc<[f32]>>;

pub(crate) struct Sound {
    pub signal: Signal,
    /// The card's, whose trimming and repeating are taken as right.
    pub spec: AudioSpec,
    starts: Mutex<Copies>,
}

impl Sound {
    pub fn new(audio: Audio, spec: &AudioSpec) -> Self {
        Self { signal: Signal::new(audio), spec: spec.clone(), starts: Mutex::default() }
    }

    /// The recording's length in samples at `rate`.
    pub fn len_at(&self, rate: u32) -> usize {
        (self.signal.seconds() * f64::from(rate)).round() as usize
    }

    /// The samples with which the first window starts.
    pub fn start(&self, rate: u32, resampler: Resampler) -> Arc<[f32]> {
        let mut starts = self.starts.lock().expect("resampling does not panic");
        let resample = || {
            let repeated = self.spec.repeat_to_seconds.unwrap_or(0.0) * f64::from(rate);
            let len = self.len_at(rate).max(repeated as usize).clamp(1, MAX_SAMPLES);
            let audio =
                AudioSpec { sample_rate: rate, resampler: Some(resampler), ..self.spec.clone() };
            let front_end = Tables { audio, ..Tables::one_window(rate, len, None) }.front_end();
            let samples = front_end.and_then(|waveform| inputs(&waveform, &self.signal, &[0]));
            samples.unwrap_or_default().into()
        };
        Arc::clone(starts.entry((rate, resampler)).or_insert_with(resample))
    }
}

/// The inputs of the windows with these numbers, one after another; `None` if there are fewer. A
/// window that the card repeats counts each time, as it does in Python.
pub(crate) fn inputs(front_end: &FrontEnd, signal: &Signal, numbers: &[usize]) -> Option<Vec<f32>> {
    let mut windows = front_end.windows(signal);
    let copies = windows.list().iter().enumerate();
    let indices: Vec<usize> =
        copies.flat_map(|(index, window)| std::iter::repeat_n(index, window.copies)).collect();
    let len: usize = front_end.input_shape().iter().product();
    let mut values = vec![0.0; len * numbers.len()];
    for (number, out) in numbers.iter().zip(values.chunks_exact_mut(len)) {
        windows.features(*indices.get(*number)?, out);
    }
    Some(values)
}

/// The features of all the `samples`, as rows of frames. `spec` must leave the frames last.
pub(crate) fn spectrogram(samples: Vec<f32>, rate: u32, spec: FeatureSpec) -> Option<Matrix> {
    let front_end = Tables::one_window(rate, samples.len(), Some(spec)).front_end()?;
    let values = inputs(&front_end, &Signal::new(Audio { samples, rate }), &[0])?;
    Some(Matrix::new(*front_end.input_shape().last()?, values))
}
