//! Linear prediction: each frame as an all-pole filter, fitted by the autocorrelation method.

use std::f64::consts::TAU;

use chorus_core::encode::{Choice, Encode, fill};
use chorus_core::{Error, Result};
use multiversion::multiversion;

use super::framing::Framing;
use super::spec::{FeatureSpec, LpcValues};
use crate::Audio;
use crate::check::{checked, unused};
use crate::perturb::band_pass;
use crate::vector::{LANES, Lanes};

const MAX_ORDER: usize = 256;
const MAX_POINTS: usize = 4096;

pub(super) struct LpcSettings {
    pub band_hz: [f64; 2],
    pub order: usize,
    pub values: LpcValues,
    /// The envelope's frequencies, spread evenly from one edge of the band to the other.
    points: usize,
}

pub(super) struct Lpc {
    pub settings: LpcSettings,
    rate: u32,
    /// For each point of the envelope, its frequency and the sine and cosine of each delay there.
    turns: Vec<(f64, Vec<(f64, f64)>)>,
}

impl Lpc {
    pub fn new(spec: &FeatureSpec, rate: u32, framing: &Framing) -> Result<Self> {
        let settings = LpcSettings::new(spec, rate, framing)?;
        let [low, high] = settings.band_hz;
        let turn = |point: usize| {
            let hz = low + (high - low) * point as f64 / (settings.points - 1) as f64;
            let angle = TAU * hz / f64::from(rate);
            (hz, (0..=settings.order).map(|delay| (angle * delay as f64).sin_cos()).collect())
        };
        Ok(Self { turns: (0..settings.points).map(turn).collect(), settings, rate })
    }

    pub fn rows(&self) -> usize {
        match self.settings.values {
            LpcValues::Coefficients => self.settings.order + 1,
            LpcValues::Envelope => self.settings.points,
            LpcValues::Bandwidth => 2,
        }
    }

    /// Writes the rows of `frames` frames in blocks, as the filter bank does. `samples` count as
    /// extended with zeros to `extent`.
    pub fn analyse(
        &self,
        samples: Vec<f32>,
        extent: usize,
        framing: &Framing,
        frames: usize,
        out: &mut [Lanes],
    ) {
        let mut sound = Audio { samples, rate: self.rate };
        sound.samples.resize(extent, 0.0);
        band_pass(&mut sound, self.settings.band_hz);
        for index in (1..extent).rev() {
            sound.samples[index] -= framing.preemphasis * sound.samples[index - 1];
        }
        let (taper, mut edge) = (framing.weights(), Vec::new());
        // The zeros after the frame let every lag be summed in whole vectors.
        let mut frame = vec![0.0; framing.span.next_multiple_of(SUMS) + self.settings.order];
        let mut lags = vec![0.0; self.settings.order + 1];
        let mut coefficients = lags.clone();
        for index in 0..frames {
            let samples = framing.frame(&sound.samples, extent, index, &mut edge);
            for ((value, sample), weight) in frame.iter_mut().zip(samples).zip(&taper) {
                *value = f64::from(*sample) * f64::from(*weight);
            }
            autocorrelate(&frame, &mut lags);
            let error = levinson(&lags, &mut coefficients);
            let rows = &mut out[index / LANES * self.rows()..];
            let put = |(row, value): (usize, f64)| rows[row].0[index % LANES] = value as f32;
            match self.settings.values {
                LpcValues::Coefficients => coefficients.iter().copied().enumerate().for_each(put),
                LpcValues::Envelope => self
                    .response(&coefficients)
                    .map(|(_, gain)| error * gain)
                    .enumerate()
                    .for_each(put),
                LpcValues::Bandwidth => {
                    self.spread(&coefficients).into_iter().enumerate().for_each(put)
                }
            }
        }
    }

    /// The all-pole filter's gain in power at each frequency of the envelope.
    fn response(&self, coefficients: &[f64]) -> impl Iterator<Item = (f64, f64)> {
        self.turns.iter().map(|(hz, turns)| {
            let terms = coefficients.iter().zip(turns);
            let (im, re) =
                terms.fold((0.0, 0.0), |(im, re), (a, (sin, cos))| (im + a * sin, re + a * cos));
            (*hz, (re * re + im * im).max(1e-30).recip())
        })
    }

    /// The centroid and the bandwidth of the envelope's magnitude, in hertz.
    fn spread(&self, coefficients: &[f64]) -> [f64; 2] {
        let [total, first, second] =
            self.response(coefficients).fold([0.0; 3], |sums, (hz, gain)| {
                let weight = gain.sqrt();
                [sums[0] + weight, sums[1] + weight * hz, sums[2] + weight * hz * hz]
            });
        let centroid = first / total;
        [centroid, (second / total - centroid * centroid).max(0.0).sqrt()]
    }
}

impl LpcSettings {
    fn new(spec: &FeatureSpec, rate: u32, framing: &Framing) -> Result<Self> {
        let when = "with preset = \"lpc\"";
        unused("n_fft", &spec.n_fft, &format!("{when}, whose frames are `win_length` long"))?;
        unused("frame_length", &spec.frame_length, when)?;
        unused("remove_dc", &spec.remove_dc, when)?;
        unused("power", &spec.power, when)?;
        unused("mels", &spec.mels, when)?;
        unused("mel_scale", &spec.mel_scale, when)?;
        unused("mel_norm", &spec.mel_norm, when)?;
        unused("triangles", &spec.triangles, when)?;
        let values = spec.values.unwrap_or_default();
        if values != LpcValues::Envelope {
            unused("log", &spec.log, "unless values = \"envelope\"")?;
        }
        if values == LpcValues::Coefficients {
            unused("points", &spec.points, "on coefficients")?;
        }
        let order = checked("order", spec.order.unwrap_or(14), 1..=MAX_ORDER)?;
        if order >= framing.span {
            let error = Error::input(format!(
                "a frame of {} samples is too short for order {order}",
                framing.span
            ));
            return Err(error.help("raise `win_length` or lower `order`").at("win_length"));
        }
        let nyquist = f64::from(rate) / 2.0;
        let high = checked("fmax", spec.fmax.unwrap_or(nyquist), 1.0..=nyquist)?;
        let low = checked("fmin", spec.fmin.unwrap_or(0.0), 0.0..=high - 1.0)?;
        let points = checked("points", spec.points.unwrap_or(64), 2..=MAX_POINTS)?;
        Ok(Self { band_hz: [low, high], order, values, points })
    }
}

/// Refuses the keys of linear prediction in a spectrogram's table.
pub(super) fn refuse_keys(spec: &FeatureSpec) -> Result<()> {
    let when = "unless preset = \"lpc\"";
    unused("order", &spec.order, when)?;
    unused("values", &spec.values, when)?;
    unused("points", &spec.points, when)
}

/// The partial sums of one lag. Their number is fixed, so every processor adds in the same order.
const SUMS: usize = 8;

#[multiversion(targets = "simd")]
fn autocorrelate(frame: &[f64], lags: &mut [f64]) {
    let body = frame[..frame.len() + 1 - lags.len()].as_chunks::<SUMS>().0;
    for (lag, total) in lags.iter_mut().enumerate() {
        let mut sums = [0.0; SUMS];
        for (now, later) in body.iter().zip(frame[lag..].as_chunks::<SUMS>().0) {
            (0..SUMS).for_each(|lane| sums[lane] += now[lane] * later[lane]);
        }
        *total = sums.iter().sum();
    }
}

/// The Levinson-Durbin recursion. Writes `[1, a1, …]`, and returns the energy left unpredicted.
fn levinson(lags: &[f64], coefficients: &mut [f64]) -> f64 {
    coefficients.fill(0.0);
    coefficients[0] = 1.0;
    let mut error = lags[0];
    for order in 1..lags.len() {
        // Silence, or a frame that is predicted to within rounding, has no more to fit.
        if error <= 1e-14 * lags[0] {
            break;
        }
        let missed: f64 = (0..order).map(|index| coefficients[index] * lags[order - index]).sum();
        let reflection = (-missed / error).clamp(-1.0, 1.0);
        for index in 0..=order / 2 {
            let (near, far) = (coefficients[index], coefficients[order - index]);
            coefficients[index] = near + reflection * far;
            coefficients[order - index] = far + reflection * near;
        }
        error *= 1.0 - reflection * reflection;
    }
    error
}

impl Encode for LpcSettings {
    fn encode(&self, out: &mut String) {
        let Self { band_hz, order, values, points } = self;
        let template = "LpcSettings { band_hz: $, order: $, values: $, points: $ }";
        fill(out, template, &[band_hz, order, &Choice(values), points]);
    }
}
