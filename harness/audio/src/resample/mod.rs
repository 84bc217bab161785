//! Changing the sample rate as soxr, SciPy, torchaudio or resampy does.

mod banded;
mod kernel;
mod polyphase;
mod spectral;

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::banded::Banded;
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
    /// resampy's quicker filter, as librosa calls it. BirdNET-Analyzer uses this.
    KaiserFast,
    /// resampy's default filter, which was also librosa's default before 0.10.
    KaiserBest,
}

impl Resampler {
    fn is_resampy(self) -> bool {
        matches!(self, Self::KaiserFast | Self::KaiserBest)
    }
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
    Banded(Banded),
    Polyphase(Polyphase),
}

/// One change of rate. Its output comes in chunks that are computed independently, so a sample
/// does not depend on which others were asked for.
pub(crate) struct ResamplePlan {
    resampler: Resampler,
    ratio: Ratio,
    method: Method,
    /// For [`ResamplePlan::follow_resampys_clock`]: the taps of an output that lies a hair before
    /// an input sample, which is in their middle. Empty where they would make no difference.
    early_taps: Vec<f32>,
}

impl ResamplePlan {
    pub fn new(resampler: Resampler, from: u32, to: u32) -> Self {
        let (mut divisor, mut rest) = (from, to);
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        let ratio = Ratio { up: (to / divisor) as usize, down: (from / divisor) as usize };
        let kernel = Kernel::new(resampler, ratio);
        // The other filters let some sound alias, which cutting a spectrum would not.
        let method = if resampler == Resampler::Soxr && Spectral::suits(ratio) {
            Method::Spectral(Spectral::new(&kernel, ratio))
        } else {
            // Sums in another order would move the last bits of SciPy's and torchaudio's samples.
            let banded = resampler.is_resampy().then(|| Banded::new(&kernel, ratio)).flatten();
            banded.map_or_else(|| Method::Polyphase(Polyphase::new(&kernel, ratio)), Method::Banded)
        };
        let mut early_taps = Vec::new();
        if resampler.is_resampy() && ratio.down > ratio.up {
            let lead = kernel.reach() - 1;
            early_taps.extend((0..2 * lead).map(|input| kernel.tap(lead - 1, 1.0, input)));
        }
        Self { resampler, ratio, method, early_taps }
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
            // librosa's arithmetic, whose rounding can add a sample.
            Resampler::KaiserFast | Resampler::KaiserBest => {
                (input_len as f64 * (up as f64 / down as f64)).ceil() as usize
            }
        }
    }

    /// Ends the `index`th chunk as the library ends a recording of `input_len` samples. resampy
    /// rounds its length down, and librosa makes that up with a zero.
    pub fn mend_end(&self, index: usize, mut chunk: Vec<f32>, input_len: usize) -> Vec<f32> {
        if self.resampler.is_resampy() {
            let len = input_len * self.ratio.up / self.ratio.down;
            let kept = len.saturating_sub(index * chunk.len()).min(chunk.len());
            chunk[kept..].fill(0.0);
        }
        chunk
    }

    pub fn chunk_len(&self) -> usize {
        match &self.method {
            Method::Spectral(spectral) => spectral.chunk_len(),
            Method::Banded(banded) => banded.chunk_len(),
            Method::Polyphase(_) => polyphase::CHUNK_LEN,
        }
    }

    /// How many input samples a chunk needs, which bounds how far any output's inputs are from it.
    pub fn reach(&self) -> usize {
        self.input_span(0).1
    }

    /// The input samples that the `index`th chunk needs: the first, and how many.
    pub fn input_span(&self, index: usize) -> (isize, usize) {
        match &self.method {
            Method::Spectral(spectral) => spectral.input_span(index),
            Method::Banded(banded) => banded.input_span(index),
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
        let input = fetch(start, len);
        let mut output = match &self.method {
            Method::Spectral(spectral) => spectral.chunk(&input),
            Method::Banded(banded) => banded.chunk(&input),
            Method::Polyphase(polyphase) => polyphase.chunk(&input, index),
        };
        if !self.early_taps.is_empty() {
            self.follow_resampys_clock(index * output.len(), &mut output, start, &input);
        }
        output
    }

    /// resampy multiplies to find an output's time. Where that should be an input sample's own time
    /// and rounding leaves it a hair short, the taps are others, by up to a part in a thousand.
    fn follow_resampys_clock(&self, first: usize, output: &mut [f32], start: isize, input: &[f32]) {
        let Ratio { up, down } = self.ratio;
        let increment = 1.0 / (up as f64 / down as f64);
        for index in (first.next_multiple_of(up)..first + output.len()).step_by(up) {
            let time = index / up * down;
            if index as f64 * increment < time as f64 {
                let from = (time as isize - start) as usize - self.early_taps.len() / 2;
                let products = input[from..].iter().zip(&self.early_taps);
                output[index - first] = products.map(|(sample, tap)| sample * tap).sum();
            }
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
