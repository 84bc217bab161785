//! The filter bank, which sums a spectrum's bins into rows.

use chorus_core::encode::{Choice, Encode, fill};
use chorus_core::{Error, Result};
use multiversion::multiversion;

use super::spec::{FeatureSpec, MelNorm, MelScale, Preset, Triangles};
use super::stft::Bin;
use crate::check::{checked, unused};
use crate::vector::{LANES, Lanes};

const MAX_MELS: usize = 4096;

pub(super) struct BankSettings {
    pub band_hz: [f64; 2],
    /// Magnitudes are summed instead of their squares.
    pub magnitude: bool,
    bin_hz: f64,
    /// `None` keeps the FFT's bins.
    pub mels: Option<Mels>,
}

pub(super) struct Mels {
    count: usize,
    scale: MelScale,
    norm: MelNorm,
    triangles: Triangles,
}

/// The bins between two neighbouring edges, where one filter falls and the next one rises. Going by
/// segments rather than by filters visits each bin once.
struct Segment {
    first: usize,
    /// For each bin, its weight in the falling filter and in the rising one.
    weights: Vec<[f32; 2]>,
}

pub(super) struct FilterBank {
    pub settings: BankSettings,
    /// One more than there are rows.
    segments: Vec<Segment>,
}

impl FilterBank {
    pub fn new(spec: &FeatureSpec, rate: u32, n_fft: usize) -> Result<Self> {
        let settings = BankSettings::new(spec, rate, n_fft)?;
        let [low, high] = settings.band_hz;
        let segments: Vec<Segment> = match &settings.mels {
            Some(mels) => mels.segments(&settings, n_fft / 2),
            None => (0..=n_fft / 2)
                .filter(|bin| (low - 1e-6..=high + 1e-6).contains(&(*bin as f64 * settings.bin_hz)))
                .map(|first| Segment { first, weights: vec![[0.0, 1.0]] })
                .chain([Segment { first: 0, weights: Vec::new() }])
                .collect(),
        };
        if segments.iter().all(|segment| segment.weights.is_empty()) {
            let error = Error::input(format!("no bin of the FFT lies between {low} and {high} Hz"));
            return Err(error
                .help("widen the band from `fmin` to `fmax` (both in hertz), or raise `n_fft`")
                .at("fmax"));
        }
        Ok(Self { settings, segments })
    }

    pub fn rows(&self) -> usize {
        self.segments.len() - 1
    }

    /// Writes the rows of `clean + gain * noise` for each gain, `stride` apart in `out`.
    pub fn apply(
        &self,
        clean: &[Bin],
        noise: &[Bin],
        gains: &[f32],
        out: &mut [Lanes],
        stride: usize,
    ) {
        // Gains that are taken together share the loads, which would otherwise be the limit.
        const GROUP: usize = 4;
        let segments = &self.segments;
        for (gains, out) in gains.chunks(GROUP).zip(out.chunks_mut(GROUP * stride)) {
            match (gains.len(), self.settings.magnitude) {
                (1, false) => sum_rows::<1, false>(segments, clean, noise, gains, out, stride),
                (1, true) => sum_rows::<1, true>(segments, clean, noise, gains, out, stride),
                (_, false) => sum_rows::<GROUP, false>(segments, clean, noise, gains, out, stride),
                (_, true) => sum_rows::<GROUP, true>(segments, clean, noise, gains, out, stride),
            }
        }
    }
}

/// [`FilterBank::apply`] for up to `GROUP` gains.
///
/// Mixing comes before squaring: the three terms of the square cancel badly in `f32`.
#[multiversion(targets = "simd")]
fn sum_rows<const GROUP: usize, const MAGNITUDE: bool>(
    segments: &[Segment],
    clean: &[Bin],
    noise: &[Bin],
    gains: &[f32],
    out: &mut [Lanes],
    stride: usize,
) {
    let group: [f32; GROUP] = std::array::from_fn(|level| gains[level % gains.len()]);
    let mut falling = [Lanes::default(); GROUP];
    for (index, Segment { first, weights }) in segments.iter().enumerate() {
        let mut rising = [Lanes::default(); GROUP];
        for (([fall, rise], clean), noise) in
            weights.iter().zip(&clean[*first..]).zip(&noise[*first..])
        {
            // With the levels as the outer loop, the compiler vectorises across them, by gathers.
            for lane in 0..LANES {
                for level in 0..GROUP {
                    let re = clean.re.0[lane] + noise.re.0[lane] * group[level];
                    let im = clean.im.0[lane] + noise.im.0[lane] * group[level];
                    let square = re * re + im * im;
                    let power = if MAGNITUDE { square.sqrt() } else { square };
                    falling[level].0[lane] += power * fall;
                    rising[level].0[lane] += power * rise;
                }
            }
        }
        for (level, sum) in falling.iter().enumerate() {
            if index > 0 && level < gains.len() {
                out[level * stride + index - 1] = *sum;
            }
        }
        falling = rising;
    }
}

impl BankSettings {
    fn new(spec: &FeatureSpec, rate: u32, n_fft: usize) -> Result<Self> {
        let preset = spec.conventions();
        let nyquist = f64::from(rate) / 2.0;
        // Two libraries spread the bins up to the top even if `n_fft` is odd, and torchaudio's top
        // is a whole number of hertz.
        let bin_hz = match spec.preset {
            Preset::Torchaudio => nyquist.floor() / (n_fft / 2) as f64,
            Preset::Tensorflow => nyquist / (n_fft / 2) as f64,
            _ => f64::from(rate) / n_fft as f64,
        };
        let scale = spec.mel_scale.unwrap_or(preset.mel_scale);
        let [bottom, top] = match spec.preset {
            Preset::Torchaudio => [preset.fmin, nyquist.floor()],
            Preset::Tensorflow if scale == MelScale::None => [0.0, nyquist],
            Preset::Tensorflow => [preset.fmin, nyquist.min(3800.0)],
            Preset::Whisper => [preset.fmin, nyquist.min(8000.0)],
            _ => [preset.fmin, nyquist],
        };
        let fmax = checked("fmax", spec.fmax.unwrap_or(top), 1.0..=nyquist)?;
        let fmin = checked("fmin", spec.fmin.unwrap_or(bottom), 0.0..=fmax - 1.0)?;
        let power = spec.power.unwrap_or(preset.power);
        if power != 1.0 && power != 2.0 {
            return Err(Error::input(format!("`power` cannot be {power}"))
                .help("give 1 for magnitude or 2 for power")
                .at("power"));
        }
        let mels = match scale {
            MelScale::None => {
                let when = "with mel_scale = \"none\"";
                unused("mels", &spec.mels, when)?;
                unused("mel_norm", &spec.mel_norm, when)?;
                unused("triangles", &spec.triangles, when)?;
                None
            }
            scale => Some(Mels {
                count: checked("mels", spec.mels.unwrap_or(preset.mels), 1..=MAX_MELS)?,
                scale,
                norm: spec.mel_norm.unwrap_or(preset.mel_norm),
                triangles: spec.triangles.unwrap_or(preset.triangles),
            }),
        };
        Ok(Self { band_hz: [fmin, fmax], magnitude: power == 1.0, bin_hz, mels })
    }
}

impl Mels {
    fn segments(&self, settings: &BankSettings, last_bin: usize) -> Vec<Segment> {
        let [low, high] = settings.band_hz.map(|hz| self.scale.to_mel(hz));
        let edge = |index: usize| {
            self.scale.to_hz(low + (high - low) * index as f64 / (self.count + 1) as f64)
        };
        let axis =
            |hz: f64| if self.triangles == Triangles::Mel { self.scale.to_mel(hz) } else { hz };
        // The height of the filter that peaks at an edge; the outermost edges have none.
        let height = |index: usize| match self.norm {
            _ if index == 0 || index > self.count => 0.0,
            MelNorm::Slaney => 2.0 / (edge(index + 1) - edge(index - 1)),
            MelNorm::None => 1.0,
        };
        let segment = |index: usize| {
            let edges = [edge(index), edge(index + 1)];
            let [left, right] = edges.map(axis);
            let weights = |bin: usize| {
                let rise =
                    ((axis(bin as f64 * settings.bin_hz) - left) / (right - left)).clamp(0.0, 1.0);
                [height(index) * (1.0 - rise), height(index + 1) * rise].map(|weight| weight as f32)
            };
            let [below, last] = edges.map(|hz| ((hz / settings.bin_hz) as usize).min(last_bin));
            Segment { first: below + 1, weights: (below + 1..=last).map(weights).collect() }
        };
        (0..=self.count).map(segment).collect()
    }
}

impl MelScale {
    /// Slaney's scale is linear up to 15 mels at 1 kHz, then gains 27 mels for a factor of 6.4.
    pub fn to_mel(self, hz: f64) -> f64 {
        match self {
            MelScale::Slaney if hz < 1000.0 => hz * 0.015,
            MelScale::Slaney => 15.0 + 27.0 * (hz / 1000.0).log(6.4),
            _ => 2595.0 * (1.0 + hz / 700.0).log10(),
        }
    }

    pub fn to_hz(self, mel: f64) -> f64 {
        match self {
            MelScale::Slaney if mel < 15.0 => mel / 0.015,
            MelScale::Slaney => 1000.0 * 6.4f64.powf((mel - 15.0) / 27.0),
            _ => 700.0 * (10f64.powf(mel / 2595.0) - 1.0),
        }
    }
}

impl Encode for BankSettings {
    fn encode(&self, out: &mut String) {
        let Self { band_hz, magnitude, bin_hz, mels } = self;
        let template = "BankSettings { band_hz: $, magnitude: $, bin_hz: $, mels: $ }";
        fill(out, template, &[band_hz, magnitude, bin_hz, mels]);
    }
}

impl Encode for Mels {
    fn encode(&self, out: &mut String) {
        let Self { count, scale, norm, triangles } = self;
        let template = "Mels { count: $, scale: $, norm: $, triangles: $ }";
        fill(out, template, &[count, &Choice(scale), &Choice(norm), &Choice(triangles)]);
    }
}
