//! Noise for a recording, and the gain that gives an SNR.

mod background;
mod colour;
mod gaussian;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use chorus_core::{Error, Result, Seed};

use self::background::Excerpt;
pub use self::colour::Colour;
use crate::band::MAX_UNTILED;
use crate::folder::AudioFolder;
use crate::vector::add_scaled;
use crate::{Audio, Signal};

/// Raise this with any change that moves a sample of noise, so that cached logits are dropped.
pub(crate) const VERSION: u32 = 2;

/// A band with a smaller share of a recording's variance holds only rounding errors.
const MIN_SHARE: f64 = 1e-10;
/// A recording with less variance, 300 dB below full scale, is silent.
const MIN_VARIANCE: f64 = 1e-30;
const MAX_DRAWS: usize = 100;

/// A source of noise.
pub struct Noise(NoiseKind);

enum NoiseKind {
    Coloured(Colour),
    Recorded(Arc<AudioFolder>),
}

/// The noise for one recording, which every SNR shares.
pub struct DrawnNoise {
    signal: Signal,
    /// The recording's variance over the noise's, in the band that defines the SNR.
    ratio: f64,
    /// Set if the noise's spectrum need not be measured.
    nominal: Option<Colour>,
}

/// Makes any range of one draw of noise, without the rest.
pub(crate) enum NoiseGenerator {
    Coloured { colour: Colour, len: usize, seed: Seed },
    Recorded(Excerpt),
}

impl NoiseGenerator {
    pub fn samples(&self, range: Range<usize>) -> Result<Vec<f32>> {
        match self {
            Self::Coloured { colour, len, seed } => Ok(colour.part(*len, *seed, range)),
            Self::Recorded(stretch) => stretch.samples(range),
        }
    }

    /// Whether [`NoiseGenerator::samples`] can fail.
    pub fn reads_a_file(&self) -> bool {
        matches!(self, Self::Recorded(stretch) if stretch.reads_a_file())
    }
}

impl Noise {
    pub fn coloured(colour: Colour) -> Self {
        Self(NoiseKind::Coloured(colour))
    }

    /// The recordings in `folder` and below it. Fails, naming them all, if any cannot be opened.
    pub fn recorded(folder: &Path) -> Result<Self> {
        Ok(Self(NoiseKind::Recorded(AudioFolder::open(folder, f64::INFINITY)?.into())))
    }

    /// Changes with the noise's content, and not with where it lies.
    pub fn fingerprint(&self) -> String {
        let source = match &self.0 {
            NoiseKind::Coloured(colour) => colour.name(),
            NoiseKind::Recorded(folder) => folder.fingerprint(),
        };
        format!("noise {VERSION} {source}")
    }

    /// Noise with the rate and the length of `clean`. SNRs are ratios of variances within
    /// `band_hz`, or over all frequencies. `None` if `clean` is silent there, and so has no SNR.
    pub fn draw(
        &self,
        clean: &Signal,
        band_hz: Option<[f64; 2]>,
        seed: Seed,
    ) -> Result<Option<DrawnNoise>> {
        let Some(wanted) = audible_variance(clean, band_hz) else { return Ok(None) };
        let (len, rate) = (clean.sample_count(), clean.rate());
        if let (NoiseKind::Coloured(colour), Some(band)) = (&self.0, band_hz)
            && colour.share(band.map(|hz| hz / f64::from(rate))) == 0.0
        {
            let start = colour::START * f64::from(rate);
            let error = Error::input(format!(
                "at a rate of {rate} Hz, {} noise starts at {start} Hz, above the band of the SNR",
                colour.name()
            ));
            return Err(error.help("widen `band_hz`, or use white noise"));
        }
        for attempt in 0..MAX_DRAWS {
            let seed = seed.nth(attempt);
            let (noise, colour) = match &self.0 {
                &NoiseKind::Coloured(colour) => {
                    (NoiseGenerator::Coloured { colour, len, seed }, Some(colour))
                }
                NoiseKind::Recorded(folder) => {
                    (NoiseGenerator::Recorded(Excerpt::draw(folder, len, rate, seed)?), None)
                }
            };
            let signal = clean.matching_noise(noise)?;
            if let Some(variance) = audible_variance(&signal, band_hz) {
                // A long draw has its colour's spectrum closely enough, and measuring is slow.
                let nominal = colour.filter(|_| band_hz.is_none() && len > MAX_UNTILED);
                return Ok(Some(DrawnNoise { signal, ratio: wanted / variance, nominal }));
            }
        }
        let band =
            band_hz.map(|[low, high]| format!(" from {low} to {high} Hz")).unwrap_or_default();
        let error =
            Error::input(format!("{MAX_DRAWS} stretches of the noise in a row were silent{band}"));
        Err(match &self.0 {
            NoiseKind::Coloured(_) => error.help("widen `band_hz`"),
            NoiseKind::Recorded(folder) => error
                .in_file(folder.path())
                .help("remove the silent recordings, or add some with sound at those frequencies"),
        })
    }
}

impl DrawnNoise {
    pub fn signal(&self) -> &Signal {
        &self.signal
    }

    /// What the noise is multiplied by to give this SNR.
    pub fn gain(&self, snr_db: f64) -> f32 {
        (self.ratio.sqrt() * 10f64.powf(-snr_db / 20.0)) as f32
    }

    /// By how many decibels the SNR within a model's band exceeds the nominal one, at any level.
    /// `None` if the recording or the noise has nothing in that band.
    pub fn band_offset_db(&self, clean: &Signal, band_hz: [f64; 2]) -> Option<f64> {
        let noise = match self.nominal {
            Some(colour) => {
                let share = colour.share(band_hz.map(|hz| hz / f64::from(clean.rate())));
                (share > 0.0).then(|| share * self.signal.variance(None))
            }
            None => audible_variance(&self.signal, Some(band_hz)),
        }?;
        Some(10.0 * (audible_variance(clean, Some(band_hz))? / noise / self.ratio).log10())
    }

    /// `sound`, which is the recording from its `start`th sample on, with the noise added.
    /// Nothing is clipped.
    pub fn mix(&self, sound: &Audio, start: usize, snr_db: f64) -> Result<Audio> {
        let (mut mixed, noise) =
            (sound.clone(), self.signal.excerpt(start..start + sound.samples.len())?);
        add_scaled(&mut mixed.samples, &noise.samples, self.gain(snr_db));
        Ok(mixed)
    }
}

/// Whether a recording never changes, as in digital silence with or without an offset.
pub(crate) fn is_silent(variance: f64) -> bool {
    variance < MIN_VARIANCE
}

fn audible_variance(signal: &Signal, band_hz: Option<[f64; 2]>) -> Option<f64> {
    let whole = Some(signal.variance(None)).filter(|whole| !is_silent(*whole))?;
    Some(signal.variance(band_hz)).filter(|part| *part > MIN_SHARE * whole)
}
