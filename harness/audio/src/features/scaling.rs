//! From a window's energies to the values that a model takes: the logarithm and normalisation.

use std::f32::consts::LOG10_E;

use chorus_core::encode::{Encode, fill};
use chorus_core::{Error, Result};
use multiversion::multiversion;

use super::pcen::Pcen;
use super::spec::{DbReference, FeatureSpec, Log, LpcValues, Preset};
use crate::check::{checked, optional, unused};
use crate::vector::{Moments, extremes, ln, moments, shift_and_scale};

/// The least spread that a window is divided by, so that a constant one becomes zeros.
const MIN_SPREAD: f32 = 1e-6;

pub(super) struct Scaling {
    compression: Option<Compression>,
    relative_to_max: bool,
    top_db: f32,
    per_window: PerWindow,
    mean: f32,
    factor: f32,
}

enum Compression {
    Logarithm(Logarithm),
    Pcen(Pcen),
}

/// `factor * ln(max(x + offset, floor))`.
#[derive(Clone, Copy)]
struct Logarithm {
    factor: f32,
    offset: f32,
    floor: f32,
}

enum PerWindow {
    Nothing,
    Standardize,
    MinMax,
}

impl Scaling {
    pub fn new(spec: &FeatureSpec, magnitude: bool, frames_per_second: f64) -> Result<Self> {
        let preset = spec.conventions();
        let is_energy = spec.preset != Preset::Lpc || spec.values == Some(LpcValues::Envelope);
        let log = spec.log.unwrap_or(if is_energy { preset.log } else { Log::None });
        if log != Log::Db {
            unused("top_db", &spec.top_db, "unless log = \"db\"")?;
            unused("db_ref", &spec.db_ref, "unless log = \"db\"")?;
            unused("db_multiplier", &spec.db_multiplier, "unless log = \"db\"")?;
        }
        let compression = if log == Log::Pcen {
            let pcen = Pcen::new(spec.pcen.unwrap_or_default(), frames_per_second);
            Some(Compression::Pcen(pcen.map_err(|error| error.at("pcen"))?))
        } else {
            unused("pcen", &spec.pcen, "unless log = \"pcen\"")?;
            None
        };
        let top_db = optional("top_db", spec.top_db, 1.0..=f64::INFINITY)?;
        let per_window = match (spec.standardize.unwrap_or(false), spec.min_max.unwrap_or(false)) {
            (false, false) => PerWindow::Nothing,
            (true, false) => PerWindow::Standardize,
            (false, true) => PerWindow::MinMax,
            (true, true) => {
                return Err(Error::input("`min_max` would undo `standardize`")
                    .help("keep one of them")
                    .at("min_max"));
            }
        };
        // A preset's fixed statistics are those of raw values, not of ones normalised per window.
        let [mean, std, scale] = match per_window {
            PerWindow::Nothing => [preset.mean, preset.std, preset.scale],
            PerWindow::Standardize | PerWindow::MinMax => [0.0, 1.0, 1.0],
        };
        let std = checked("std", spec.std.unwrap_or(std), 1e-9..=1e9)?;
        Ok(Self {
            compression: Logarithm::new(spec, log, magnitude)?
                .map(Compression::Logarithm)
                .or(compression),
            relative_to_max: spec.db_ref == Some(DbReference::Max),
            top_db: if log == Log::Db {
                top_db.unwrap_or(preset.top_db) as f32
            } else {
                f32::INFINITY
            },
            per_window,
            mean: checked("mean", spec.mean.unwrap_or(mean), -1e9..=1e9)? as f32,
            factor: (checked("scale", spec.scale.unwrap_or(scale), 1e-9..=1e9)? / std) as f32,
        })
    }

    /// Takes the logarithm, or the PCEN, of `gain` times some rows of `frames` values. `memory` is
    /// what earlier frames have left, and is empty before the first.
    pub fn compress(&self, rows: &mut [f32], frames: usize, gain: f32, memory: &mut Vec<f32>) {
        match &self.compression {
            Some(Compression::Logarithm(log)) => take_logarithm(rows, gain, *log),
            Some(Compression::Pcen(pcen)) => pcen.apply(rows, frames, gain, memory),
            None => shift_and_scale(rows, 0.0, gain),
        }
    }

    /// Whether the values depend on the largest of them.
    pub fn needs_largest(&self) -> bool {
        self.relative_to_max || self.top_db.is_finite()
    }

    /// Applies `top_db` and `db_ref`.
    pub fn limit(&self, values: &mut [f32], largest: f32) {
        let origin = if self.relative_to_max { largest } else { 0.0 };
        raise_and_shift(values, largest - self.top_db, origin);
    }

    /// Whether the values depend on the moments or the extremes of them all.
    pub fn needs_spread(&self) -> bool {
        !matches!(self.per_window, PerWindow::Nothing)
    }

    pub fn normalize(&self, values: &mut [f32]) {
        self.normalize_by(values, moments, extremes);
    }

    /// Like [`Scaling::normalize`], with statistics that may be those of more than `values`.
    pub fn normalize_by(
        &self,
        values: &mut [f32],
        moments: impl Fn(&[f32]) -> Moments,
        extremes: impl Fn(&[f32]) -> (f32, f32),
    ) {
        match self.per_window {
            PerWindow::Nothing => {}
            PerWindow::Standardize => {
                let moments = moments(values);
                let deviation = (moments.variance.sqrt() as f32).max(MIN_SPREAD);
                shift_and_scale(values, moments.mean as f32, deviation.recip());
            }
            PerWindow::MinMax => {
                let (least, largest) = extremes(values);
                shift_and_scale(values, least, (largest - least).max(MIN_SPREAD).recip());
            }
        }
        if (self.mean, self.factor) != (0.0, 1.0) {
            shift_and_scale(values, self.mean, self.factor);
        }
    }
}

impl Logarithm {
    fn new(spec: &FeatureSpec, log: Log, magnitude: bool) -> Result<Option<Self>> {
        // `AmplitudeToDB()` takes its input for power, whatever the spectrogram before it holds.
        let usual = if magnitude && spec.preset != Preset::Torchaudio { 20.0 } else { 10.0 };
        let multiplier = spec.db_multiplier.unwrap_or(usual);
        if multiplier != 10.0 && multiplier != 20.0 {
            return Err(Error::input(format!("`db_multiplier` cannot be {multiplier}"))
                .help("give 10 for the decibels of power, or 20 for those of magnitudes")
                .at("db_multiplier"));
        }
        let factor = match log {
            Log::Db => multiplier as f32 * LOG10_E,
            Log::Log10 => LOG10_E,
            Log::Ln => 1.0,
            Log::Pcen | Log::None => {
                unused("log_offset", &spec.log_offset, "without a logarithm")?;
                unused("log_floor", &spec.log_floor, "without a logarithm")?;
                return Ok(None);
            }
        };
        // A card that gives a floor has chosen that in place of the preset's offset.
        let usual = if spec.log_floor.is_some() { 0.0 } else { spec.conventions().log_offset };
        let offset = checked("log_offset", spec.log_offset.unwrap_or(usual), 0.0..=1e9)?;
        let floor =
            optional("log_floor", spec.log_floor, 0.0..=1e9)?.unwrap_or(match (spec.preset, log) {
                _ if offset > 0.0 => 0.0,
                // `amplitude_to_db` has a floor of its own.
                (Preset::Librosa, Log::Db) if multiplier == 20.0 => 1e-5,
                _ => spec.conventions().log_floor,
            });
        Ok(Some(Self {
            factor,
            offset: offset as f32,
            floor: (floor as f32).max(f32::MIN_POSITIVE),
        }))
    }
}

#[multiversion(targets = "simd")]
fn take_logarithm(values: &mut [f32], gain: f32, log: Logarithm) {
    for value in values {
        let raised = *value * gain + log.offset;
        *value = log.factor * ln(if raised > log.floor { raised } else { log.floor });
    }
}

#[multiversion(targets = "simd")]
fn raise_and_shift(values: &mut [f32], least: f32, origin: f32) {
    for value in values {
        *value = if *value > least { *value } else { least } - origin;
    }
}

impl Encode for Scaling {
    fn encode(&self, out: &mut String) {
        let Self { compression, relative_to_max, top_db, per_window, mean, factor } = self;
        fill(out, "Scaling { log: $, relative_to_max: $, ", &[compression, relative_to_max]);
        fill(out, "top_db: $, per_window: ", &[top_db]);
        out.push_str(match per_window {
            PerWindow::Nothing => "Nothing",
            PerWindow::Standardize => "Standardize",
            PerWindow::MinMax => "MinMax",
        });
        fill(out, ", mean: $, factor: $ }", &[mean, factor]);
    }
}

impl Encode for Compression {
    fn encode(&self, out: &mut String) {
        match self {
            Self::Logarithm(log) => log.encode(out),
            Self::Pcen(pcen) => pcen.encode(out),
        }
    }
}

impl Encode for Logarithm {
    fn encode(&self, out: &mut String) {
        let Self { factor, offset, floor } = self;
        fill(out, "Logarithm { factor: $, offset: $, floor: $ }", &[factor, offset, floor]);
    }
}
