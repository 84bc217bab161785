//! What a frame becomes: a filter bank's energies, or a linear prediction.

use chorus_core::Result;
use chorus_core::encode::Encode;

use super::framing::Framing;
use super::lpc::{self, Lpc};
use super::mel::FilterBank;
use super::spec::{FeatureSpec, LpcValues, Preset};

pub(super) enum Analysis {
    FilterBank(FilterBank),
    Lpc(Lpc),
}

impl Analysis {
    pub fn new(spec: &FeatureSpec, rate: u32, framing: &Framing) -> Result<Self> {
        if spec.preset == Preset::Lpc {
            return Lpc::new(spec, rate, framing).map(Self::Lpc);
        }
        lpc::refuse_keys(spec)?;
        FilterBank::new(spec, rate, framing.n_fft).map(Self::FilterBank)
    }

    pub fn count(&self) -> usize {
        match self {
            Self::FilterBank(bank) => bank.rows(),
            Self::Lpc(lpc) => lpc.rows(),
        }
    }

    pub fn band_hz(&self) -> [f64; 2] {
        match self {
            Self::FilterBank(bank) => bank.settings.band_hz,
            Self::Lpc(lpc) => lpc.settings.band_hz,
        }
    }

    pub fn noun(&self) -> &'static str {
        match self {
            Self::FilterBank(bank) if bank.settings.mels.is_some() => "mels",
            Self::FilterBank(_) => "bins",
            Self::Lpc(lpc) if lpc.settings.values == LpcValues::Coefficients => "coefficients",
            Self::Lpc(_) => "values",
        }
    }

    /// The power of a sound's gain by which the values grow.
    pub fn degree(&self) -> i32 {
        match self {
            Self::FilterBank(bank) if bank.settings.magnitude => 1,
            Self::Lpc(lpc) if lpc.settings.values != LpcValues::Envelope => 0,
            _ => 2,
        }
    }
}

impl Encode for Analysis {
    fn encode(&self, out: &mut String) {
        match self {
            Self::FilterBank(bank) => bank.settings.encode(out),
            Self::Lpc(lpc) => lpc.settings.encode(out),
        }
    }
}
