//! What a frame becomes: a filter bank's energies, or a linear prediction.

use chorus_core::Result;
use chorus_core::encode::Encode;

use super::framing::Framing;
use super::lpc::{self, Lpc};
use super::mel::Bank;
use super::spec::{FeatureSpec, LpcValues, Preset};

pub(super) enum Rows {
    Bank(Bank),
    Lpc(Lpc),
}

impl Rows {
    pub fn new(spec: &FeatureSpec, rate: u32, framing: &Framing) -> Result<Self> {
        if spec.preset == Preset::Lpc {
            return Lpc::new(spec, rate, framing).map(Self::Lpc);
        }
        lpc::refuse_keys(spec)?;
        Bank::new(spec, rate, framing.n_fft).map(Self::Bank)
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Bank(bank) => bank.rows(),
            Self::Lpc(lpc) => lpc.rows(),
        }
    }

    pub fn band_hz(&self) -> [f64; 2] {
        match self {
            Self::Bank(bank) => bank.settings.band_hz,
            Self::Lpc(lpc) => lpc.settings.band_hz,
        }
    }

    pub fn noun(&self) -> &'static str {
        match self {
            Self::Bank(bank) if bank.settings.mels.is_some() => "mels",
            Self::Bank(_) => "bins",
            Self::Lpc(lpc) if lpc.settings.values == LpcValues::Coefficients => "coefficients",
            Self::Lpc(_) => "values",
        }
    }

    /// The power of a sound's gain by which the values grow.
    pub fn degree(&self) -> i32 {
        match self {
            Self::Bank(bank) if bank.settings.magnitude => 1,
            Self::Lpc(lpc) if lpc.settings.values != LpcValues::Envelope => 0,
            _ => 2,
        }
    }
}

impl Encode for Rows {
    fn encode(&self, out: &mut String) {
        match self {
            Self::Bank(bank) => bank.settings.encode(out),
            Self::Lpc(lpc) => lpc.settings.encode(out),
        }
    }
}
