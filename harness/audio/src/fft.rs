//! FFT plans, made once for each length and shared by all threads.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock, Mutex};

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftDirection, FftPlanner};

pub(crate) type Complex = num_complex::Complex32;

/// An unscaled complex transform, done in place.
pub(crate) struct ComplexFft(Arc<dyn Fft<f32>>);

impl ComplexFft {
    pub fn forward(len: usize) -> Self {
        Self::plan(len, FftDirection::Forward)
    }

    pub fn inverse(len: usize) -> Self {
        Self::plan(len, FftDirection::Inverse)
    }

    /// A forward transform whose length follows a recording's. Plans for such lengths would pile
    /// up, so each thread keeps only its last.
    pub fn forward_uncached(len: usize) -> Self {
        thread_local!(static LAST: RefCell<Option<Arc<dyn Fft<f32>>>> = const { RefCell::new(None) });
        LAST.with_borrow_mut(|last| {
            last.take_if(|fft| fft.len() != len);
            Self(last.get_or_insert_with(|| FftPlanner::new().plan_fft_forward(len)).clone())
        })
    }

    fn plan(len: usize, direction: FftDirection) -> Self {
        static PLANNER: LazyLock<Mutex<FftPlanner<f32>>> =
            LazyLock::new(|| Mutex::new(FftPlanner::new()));
        Self(PLANNER.lock().expect("planning does not panic").plan_fft(len, direction))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Transforms each `len()` values of `values`; `scratch` grows as needed.
    pub fn run(&self, values: &mut [Complex], scratch: &mut Vec<Complex>) {
        scratch.resize(scratch.len().max(self.0.get_inplace_scratch_len()), Complex::ZERO);
        self.0.process_with_scratch(values, scratch);
    }
}

/// An unscaled transform between an even number of real samples and their spectrum.
#[derive(Clone)]
pub(crate) struct RealFft {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
}

impl RealFft {
    pub fn new(len: usize) -> Self {
        static PLANNER: LazyLock<Mutex<RealFftPlanner<f32>>> = LazyLock::new(Mutex::default);
        let mut planner = PLANNER.lock().expect("planning does not panic");
        Self { forward: planner.plan_fft_forward(len), inverse: planner.plan_fft_inverse(len) }
    }

    /// The spectrum of `samples`, which are cut or padded with zeros to the transform's length.
    pub fn forward(&self, mut samples: Vec<f32>) -> Vec<Complex> {
        samples.resize(self.forward.len(), 0.0);
        let mut bins = self.forward.make_output_vec();
        self.forward.process(&mut samples, &mut bins).expect("the lengths fit");
        bins
    }

    /// The spectrum of `samples`, less `offset`, under the window function `taper`.
    pub fn tapered(&self, samples: &[f32], offset: f32, taper: &[f32]) -> Vec<Complex> {
        self.forward(samples.iter().zip(taper).map(|(x, weight)| (x - offset) * weight).collect())
    }

    pub fn inverse(&self, mut bins: Vec<Complex>) -> Vec<f32> {
        bins[0].im = 0.0;
        bins[self.inverse.len() / 2].im = 0.0;
        let mut samples = self.inverse.make_output_vec();
        self.inverse.process(&mut bins, &mut samples).expect("the lengths fit");
        samples
    }
}
