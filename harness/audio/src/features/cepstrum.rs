//! Cepstral coefficients (MFCCs): the cosine transform of each frame's logarithms.

use std::f64::consts::PI;

use chorus_core::encode::{Encode, fill};
use chorus_core::{Error, Result};

use super::spec::{FeatureSpec, Preset};
use crate::check::{checked, unused};
use crate::vector::{add_scaled, ln};

pub(super) struct Cepstrum {
    pub count: usize,
    lifter: f64,
    /// The number that the lifter gives the first coefficient: 1 in librosa, and 0 in Kaldi.
    lifter_origin: usize,
    /// Whether the first coefficient is scaled to make the transform orthonormal. TensorFlow's is not.
    is_orthonormal: bool,
    /// Where set, the first coefficient is the logarithm of the frame's energy, or of this if that is less.
    energy_floor: Option<f32>,
    /// For each coefficient, the weight of each row.
    weights: Vec<Vec<f32>>,
}

impl Cepstrum {
    /// `None` if the card asks for none.
    pub fn new(spec: &FeatureSpec, rows: usize) -> Result<Option<Self>> {
        let has_energy = spec.energy == Some(true);
        if !has_energy {
            unused("energy_floor", &spec.energy_floor, "without energy = true")?;
        }
        let Some(count) = spec.mfcc else {
            unused("lifter", &spec.lifter, "without `mfcc`")?;
            unused("energy", &spec.energy, "without `mfcc`")?;
            return Ok(None);
        };
        if count > rows {
            let error = Error::input(format!("{rows} mels cannot give {count} coefficients"));
            return Err(error.help("lower `mfcc` or raise `mels`").at("mfcc"));
        }
        let usual_lifter = if spec.preset == Preset::Kaldi { 22.0 } else { 0.0 };
        let floor = checked("energy_floor", spec.energy_floor.unwrap_or(0.0), 0.0..=1e9)? as f32;
        let mut cepstrum = Self {
            count: checked("mfcc", count, 1..=1024)?,
            lifter: checked("lifter", spec.lifter.unwrap_or(usual_lifter), 0.0..=1e4)?,
            lifter_origin: usize::from(spec.preset == Preset::Librosa),
            is_orthonormal: spec.preset != Preset::Tensorflow,
            energy_floor: has_energy.then_some(floor.max(f32::EPSILON)),
            weights: Vec::new(),
        };
        cepstrum.weights = (0..count).map(|index| cepstrum.weights_of(index, rows)).collect();
        Ok(Some(cepstrum))
    }

    fn weights_of(&self, index: usize, rows: usize) -> Vec<f32> {
        let square = if index == 0 && self.is_orthonormal { 1.0 } else { 2.0 };
        let mut scale = (square / rows as f64).sqrt();
        if self.lifter > 0.0 {
            let angle = PI * (index + self.lifter_origin) as f64 / self.lifter;
            scale *= 1.0 + self.lifter / 2.0 * angle.sin();
        }
        let cosine = |row: usize| (PI * index as f64 * (row as f64 + 0.5) / rows as f64).cos();
        (0..rows).map(|row| (scale * cosine(row)) as f32).collect()
    }

    pub fn has_energy(&self) -> bool {
        self.energy_floor.is_some()
    }

    /// Takes the logarithm of the frames' energies, which are those of the samples before `gain`.
    pub fn compress_energies(&self, energies: &mut [f32], gain: f32) {
        let floor = self.energy_floor.unwrap_or(f32::EPSILON);
        energies.iter_mut().for_each(|energy| *energy = ln((*energy * gain * gain).max(floor)));
    }

    /// Writes a row of `frames` values for each coefficient. The last of `rows` holds the
    /// [energies](Cepstrum::compress_energies), if they are used.
    pub fn apply(&self, rows: &[f32], frames: usize, out: &mut Vec<f32>) {
        out.clear();
        out.resize(self.count * frames, 0.0);
        for (coefficients, weights) in out.chunks_exact_mut(frames).zip(&self.weights) {
            for (row, weight) in rows.chunks_exact(frames).zip(weights) {
                add_scaled(coefficients, row, *weight);
            }
        }
        if self.has_energy() {
            out[..frames].copy_from_slice(&rows[rows.len() - frames..]);
        }
    }
}

impl Encode for Cepstrum {
    fn encode(&self, out: &mut String) {
        let Self { count, lifter, lifter_origin, is_orthonormal, energy_floor, weights: _ } = self;
        let lifter = (*lifter > 0.0).then_some((lifter, lifter_origin));
        let template = "Cepstrum { count: $, lifter: $, orthonormal: $, energy_floor: $ }";
        fill(out, template, &[count, &lifter, is_orthonormal, energy_floor]);
    }
}
