//! How well a framing and a filter bank explain a tensor whose scaling is not yet known.
//!
//! With the right ones, the logarithms of a row's energies are a smooth function of that row of the
//! tensor, whatever the norm, gain, logarithm and normalisation. What a regression on a few such
//! functions leaves over is the error. The tensor never changes, so the regression is prepared once.

use std::collections::HashMap;
use std::sync::Mutex;

use chorus_audio::Log;

use crate::analysis::Analysis;
use crate::gauss_newton::Residuals;
use crate::numbers::{dot, least, make_unit, quantile};
use crate::reading::Reading;
use crate::sound::{MAX_SAMPLES, Sound};

const MAX_FRAMES: usize = 48;
/// PCEN remembers earlier frames, so it is judged on the first ones, all in a row.
const PCEN_FRAMES: usize = 96;
const MAX_ROWS: usize = 160;
const MIN_VALUES: usize = 8;
const VALUES_PER_FUNCTION: usize = 5;

pub(crate) struct Rows<'a> {
    sound: &'a Sound,
    frames: Vec<usize>,
    count: usize,
    rows: Vec<Row>,
    /// Each round of the search comes back to many of the last one's guesses.
    losses: Mutex<HashMap<String, f64>>,
}

struct Row {
    index: usize,
    /// Those of the frames in which the row is above the floor.
    columns: Vec<usize>,
    /// Functions of the row's values there, made orthonormal.
    basis: Vec<Vec<f32>>,
}

impl<'a> Rows<'a> {
    /// `None` if too little of the tensor is above its floor.
    pub fn new(sound: &'a Sound, reading: &Reading, analysis: &Analysis) -> Option<Self> {
        let (floor, is_cepstral) = (least(reading.first.values()), analysis.later.mfcc.is_some());
        let frames = match analysis.later.log {
            Some(Log::Pcen) => (0..reading.filled_frames().min(PCEN_FRAMES)).collect(),
            _ => telling_frames(reading, analysis, floor),
        };
        let heights = reading.first.values().iter().map(|value| value - floor);
        let small = quantile(heights.filter(|height| *height > 0.0), 0.001);
        let prepare = |(index, values): (usize, &[f32])| {
            let is_above = |column: &usize| values[frames[*column]] > floor;
            let columns: Vec<usize> = (0..frames.len()).filter(is_above).collect();
            let height = |column: &usize| f64::from(values[frames[*column]]) - f64::from(floor);
            let heights: Vec<f64> = columns.iter().map(height).collect();
            let functions =
                if is_cepstral { 1 } else { (columns.len() / VALUES_PER_FUNCTION).max(2) };
            let basis = basis(&heights, small.into(), functions);
            (columns.len() >= MIN_VALUES && !basis.is_empty()).then_some(Row {
                index,
                columns,
                basis,
            })
        };
        let all = reading.first.rows().enumerate().step_by(reading.rows().div_ceil(MAX_ROWS));
        let rows: Vec<Row> = all.filter_map(prepare).collect();
        (!rows.is_empty()).then_some(Self {
            sound,
            frames,
            count: reading.rows(),
            rows,
            losses: Mutex::default(),
        })
    }

    pub fn middle_frame(&self) -> usize {
        self.frames.iter().sum::<usize>() / self.frames.len()
    }

    /// `None` if no card could say this, or if it gives another number of rows.
    pub fn residuals(&self, analysis: &Analysis) -> Option<Residuals> {
        let ours = analysis.of_frames(self.sound, &self.frames)?;
        if ours.row_count() != self.count {
            return None;
        }
        let is_linear = analysis.later.log == Some(Log::Pcen);
        let left_over = |row: &Row| {
            let all = ours.row(row.index);
            let mut values: Vec<f32> = row.columns.iter().map(|column| all[*column]).collect();
            if is_linear {
                values.iter_mut().for_each(|value| *value = value.max(1e-30).ln());
            }
            make_unit(&mut values);
            if values.iter().all(|value| *value == 0.0) {
                // An empty filter explains nothing of a row that is not empty.
                return row.basis[0].clone();
            }
            for function in &row.basis {
                let share = dot(&values, function);
                values.iter_mut().zip(function).for_each(|(value, own)| *value -= share * own);
            }
            values
        };
        Some(Residuals(self.rows.iter().map(left_over).collect()))
    }

    pub fn loss(&self, analysis: &Analysis) -> f64 {
        let (key, known) = (format!("{analysis:?}"), || self.losses.lock().expect("no panic"));
        if let Some(loss) = known().get(&key) {
            return *loss;
        }
        let loss = self.residuals(analysis).map_or(f64::INFINITY, |residuals| residuals.loss());
        known().insert(key, loss);
        loss
    }
}

/// Loud frames from all through the window. Those at its ends depend on the padding, and are left out.
fn telling_frames(reading: &Reading, analysis: &Analysis, floor: f32) -> Vec<usize> {
    let margin = analysis.win_length.div_ceil(analysis.hop).min(reading.live_frames.len() / 8);
    let heard = MAX_SAMPLES / analysis.hop;
    let inside = margin..(reading.filled_frames() - margin).min(heard);
    let column = |frame: usize| reading.first.rows().map(move |row| row[frame]);
    let above = |frame: usize| column(frame).filter(|value| *value > floor).count();
    let mut frames = reading.live_frames.clone();
    frames.retain(|frame| inside.contains(frame));
    let mut counts: Vec<usize> = frames.iter().map(|frame| above(*frame)).collect();
    counts.sort_unstable_by(|a, b| b.cmp(a));
    let enough = counts.iter().take(MAX_FRAMES).next_back().map_or(0, |least| least * 3 / 4);
    frames.retain(|frame| above(*frame) >= enough);

    // A cepstrum's first coefficient is its loudness.
    let rows = if analysis.later.mfcc.is_some() { 1 } else { reading.rows() };
    let loudness = |frame: &usize| column(*frame).take(rows).sum::<f32>();
    let parts = MAX_FRAMES.min(frames.len());
    let loudest = |part: usize| {
        let own = &frames[part * frames.len() / parts..(part + 1) * frames.len() / parts];
        own.iter().copied().max_by(|a, b| loudness(a).total_cmp(&loudness(b)))
    };
    (0..parts).filter_map(loudest).collect()
}

/// Up to `count` orthonormal functions of a row's `heights` above the floor. The first serves a
/// logarithm, the second its absence, and the others the bend that an offset makes between the two.
fn basis(heights: &[f64], small: f64, count: usize) -> Vec<Vec<f32>> {
    let typical = f64::from(quantile(heights.iter().map(|height| *height as f32), 0.5));
    let functions: [&dyn Fn(f64) -> f64; 6] = [
        &|_| 1.0,
        &|height| height,
        &|height| (height + small).ln(),
        &|height| (height + small).recip(),
        &|height| (height + typical).ln(),
        &|height| height * height,
    ];
    let inner = |one: &[f64], other: &[f64]| one.iter().zip(other).map(|(a, b)| a * b).sum::<f64>();
    let mut basis: Vec<Vec<f64>> = Vec::new();
    for function in functions.into_iter().take(count + 1) {
        let mut values: Vec<f64> = heights.iter().map(|height| function(*height)).collect();
        let before = inner(&values, &values).sqrt();
        for earlier in &basis {
            let share = inner(&values, earlier);
            values.iter_mut().zip(earlier).for_each(|(value, own)| *value -= share * own);
        }
        let length = inner(&values, &values).sqrt();
        if length > 1e-7 * before {
            basis.push(values.iter().map(|value| value / length).collect());
        }
    }
    // The constant is left out, since the other side has a mean of zero.
    basis.iter().skip(1).map(|values| values.iter().map(|value| *value as f32).collect()).collect()
}
