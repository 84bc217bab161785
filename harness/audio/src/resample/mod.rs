//! Changing the sample rate as soxr, SciPy or torchaudio does.

mod kernel;
mod polyphase;
mod spectral;

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::kernel::Kernel;
use self::polyphase::Polyphase;
use self::spectral::Spectral;
use crate::Audio;
use crate::vector::excerpt;

/// Whose resampler to match. It is part of a model: they differ enough to change decisions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Resampler {
    /// soxr's HQ setting, which is librosa's default.
    #[default]
    Soxr,
    /// `scipy.signal.resample_poly`.
    Scipy,
    /// `torchaudio.functional.resample`.
    Torchaudio,
}

/// The whole of `audio` at another rate, as soxr gives it.
pub fn resample(audio: &Audio, rate: u32) -> Audio {
    if rate == audio.rate {
        return audio.clone();
    }
    Audio {
        samples: ResamplePlan::cached(Resampler::Soxr, audio.rate, rate).whole(&audio.samples),
        rate,
    }
}

/// `up` output samples for every `down` input samples, in lowest terms.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Ratio {
    up: usize,
    down: usize,
}

enum Method {
    Spectral(Spectral),
    Polyphase(Polyphase),
}

/// One change of rate. Its output comes in chunks that are computed independently, so a sample
/// does not depend on which others were asked for.
pub(crate) struct ResamplePlan {
    resampler: Resampler,
    ratio: Ratio,
    method: Method,
}

impl ResamplePlan {
    pub fn new(resampler: Resampler, from: u32, to: u32) -> Self {
        let (mut divisor, mut rest) = (from, to);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        let ratio = Ratio { up: (to / divisor) as usize, down: (from / divisor) as usize };
        let kernel = Kernel::new(resampler, ratio);
        // The other two filters let some sound alias, which cutting a spectrum would not.
        let method = if resampler == Resampler::Soxr && Spectral::suits(ratio) {
            Method::Spectral(Spectral::new(&kernel, ratio))
        } else {
            Method::Polyphase(Polyphase::new(&kernel, ratio))
        };
        Self { resampler, ratio, method }
    }

    /// Like [`ResamplePlan::new`], but kept for the next recording.
    pub fn cached(resampler: Resampler, from: u32, to: u32) -> Arc<Self> {
        type Plans = HashMap<(Resampler, u32, u32), Arc<ResamplePlan>>;
        const MAX_CACHED: usize = 64;
        static PLANS: LazyLock<Mutex<Plans>> = LazyLock::new(Mutex::default);
        let mut plans = PLANS.lock().expect("planning does not panic");
        if plans.len() > MAX_CACHED {
            plans.clear();
        }
        plans
            .entry((resampler, from, to))
            .or_insert_with(|| Arc::new(Self::new(resampler, from, to)))
            .clone()
    }

    pub fn output_len(&self, input_len: usize) -> usize {
        let Ratio { up, down } = self.ratio;
        match self.resampler {
            Resampler::Soxr => (2 * input_len * up + down) / (2 * down),
            Resampler::Scipy | Resampler::Torchaudio => (input_len * up).div_ceil(down),
        }
    }

    pub fn chunk_len(&self) -> usize {
        match &self.method {
            Method::Spectral(spectral) => spectral.chunk_len(),
            Method::Polyphase(_) => polyphase::CHUNK_LEN,
        }
    }

    /// How many input samples a chunk needs, which bounds how far any output's inputs are from it.
    pub fn reach(&self) -> usize {
        self.input_span(0).1
    }

    fn input_span(&self, index: usize) -> (isize, usize) {
        match &self.method {
            Method::Spectral(spectral) => spectral.input_span(index),
            Method::Polyphase(polyphase) => polyphase.input_span(index),
        }
    }

    /// The `index`th [`ResamplePlan::chunk_len`] samples of the output. `fetch(start, len)` gives the
    /// input, and is asked past both of its ends.
    pub fn chunk<'a>(
        &self,
        index: usize,
        fetch: impl Fn(isize, usize) -> Cow<'a, [f32]>,
    ) -> Vec<f32> {
        let (start, len) = self.input_span(index);
        match &self.method {
            Method::Spectral(spectral) => spectral.chunk(&fetch(start, len)),
            Method::Polyphase(polyphase) => polyphase.chunk(&fetch(start, len), index),
        }
    }

    /// The outputs in `range`, with `fetch` as for [`ResamplePlan::chunk`].
    pub fn range<'a>(
        &self,
        range: Range<usize>,
        fetch: impl Fn(isize, usize) -> Cow<'a, [f32]>,
    ) -> Vec<f32> {
        let mut output = Vec::with_capacity(range.len());
        for (index, part) in self.parts(range) {
            output.extend_from_slice(&self.chunk(index, &fetch)[part]);
        }
        output
    }

    /// The chunks that hold a range of outputs, and the part of each that does.
    pub fn parts(&self, range: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let len = self.chunk_len();
        (range.start / len..range.end.div_ceil(len)).map(move |index| {
            (index, range.start.saturating_sub(index * len)..(range.end - index * len).min(len))
        })
    }

    pub fn whole(&self, input: &[f32]) -> Vec<f32> {
        self.range(0..self.output_len(input.len()), |start, len| excerpt(input, start, len))
    }
}
