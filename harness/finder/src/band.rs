//! Stage 2: where the filters are. Each row moves in time as the recording does at its own
//! frequency, and those frequencies lie evenly on a mel scale.

use chorus_audio::{FeatureSpec, Log, MelScale};
use chorus_core::Matrix;

use crate::analysis::cut_frames;
use crate::numbers::{dot, largest, make_unit, quantile, signed_root};
use crate::sound::spectrogram;
use crate::timing::Timing;

/// The narrow bands of the recording with which each row is compared.
const PROBES: usize = 384;
/// The places on a mel scale at which the band may start and end.
const STEPS: usize = 256;
const MAX_ROWS: usize = 48;
const MAX_FRAMES: usize = 128;

/// A rough filter bank.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Band {
    pub scale: MelScale,
    pub hz: [f64; 2],
    /// The mean of `-ln(1 - r²)` over the rows.
    pub likeness: f32,
}

/// The best band on each scale.
pub(crate) fn bands(
    levels: &Matrix,
    live_frames: &[usize],
    timing: Timing,
    samples: &[f32],
    rate: u32,
) -> Option<Vec<Band>> {
    let (frames, rows) = (fullest_stretch(levels, live_frames), levels.row_count());
    let own = levels.rows().flat_map(|row| frames.iter().map(|frame| row[*frame]));
    let theirs = changes(&Matrix::new(frames.len(), own.collect()));
    let ours = changes(&probe_levels(&frames, timing, rows, samples, rate)?);
    let compare = |row: usize| {
        let likeness =
            |probe: &[f32]| -(1.0 - dot(theirs.row(row), probe).clamp(0.0, 0.99).powi(2)).ln();
        (row, ours.rows().map(likeness).collect())
    };
    let likeness: Vec<(usize, Vec<f32>)> =
        (0..rows).step_by(rows.div_ceil(MAX_ROWS)).map(compare).collect();

    let nyquist = f64::from(rate) / 2.0;
    let probe_at = |hz: f64| {
        let share = MelScale::Htk.to_mel(hz) / MelScale::Htk.to_mel(nyquist);
        ((share * PROBES as f64) as usize).min(PROBES - 1)
    };
    let mean = |probe_of: &dyn Fn(usize) -> usize| {
        likeness.iter().map(|(row, own)| own[probe_of(*row)]).sum::<f32>() / likeness.len() as f32
    };
    let best_on = |scale: MelScale| {
        const FINE: usize = 4;
        let hz = |step: f64| scale.to_hz(scale.to_mel(nyquist) * step / STEPS as f64).min(nyquist);
        let probes: Vec<usize> =
            (0..=STEPS * FINE).map(|fine| probe_at(hz(fine as f64 / FINE as f64))).collect();
        let mut best = (f32::MIN, [0, STEPS]);
        for (low, high) in (0..STEPS).flat_map(|low| (low + 8..=STEPS).map(move |high| (low, high)))
        {
            let spacing = ((high - low) * FINE) as f32 / (rows + 1) as f32;
            let likeness = mean(&|row| probes[low * FINE + ((row + 1) as f32 * spacing) as usize]);
            if likeness > best.0 {
                best = (likeness, [low, high]);
            }
        }
        Band { scale, hz: best.1.map(|step| hz(step as f64)), likeness: best.0 }
    };
    let bins = Band {
        scale: MelScale::None,
        hz: [0.0, nyquist],
        likeness: mean(&|row| probe_at(nyquist * row as f64 / (rows - 1) as f64)),
    };
    Some(vec![best_on(MelScale::Slaney), best_on(MelScale::Htk), bins])
}

/// The run of live frames with the most values above the floor.
fn fullest_stretch(levels: &Matrix, live_frames: &[usize]) -> Vec<usize> {
    let above = |frame: &usize| levels.rows().filter(|row| !row[*frame].is_nan()).count();
    let counts: Vec<usize> = live_frames.iter().map(above).collect();
    let len = MAX_FRAMES.min(counts.len());
    let total = |start: &usize| counts[*start..][..len].iter().sum::<usize>();
    let start = (0..=counts.len() - len).rev().max_by_key(total).unwrap_or(0);
    live_frames[start..][..len].to_vec()
}

/// The logarithms of the energies in bands about as wide as those of `rows` filters.
fn probe_levels(
    frames: &[usize],
    Timing { hop, win_length, centre, .. }: Timing,
    rows: usize,
    samples: &[f32],
    rate: u32,
) -> Option<Matrix> {
    let n_fft = 2 * win_length;
    let spec = FeatureSpec {
        n_fft: Some(n_fft),
        win_length: Some(win_length),
        hop: Some(n_fft),
        center: Some(false),
        mel_scale: Some(MelScale::None),
        log: Some(Log::None),
        ..FeatureSpec::default()
    };
    let starts = frames.iter().map(|frame| (centre + frame * hop) as isize - win_length as isize);
    let power = spectrogram(cut_frames(samples, starts, n_fft), rate, spec)?;
    let floor = 1e-11 * largest(power.values());
    let top = MelScale::Htk.to_mel(f64::from(rate) / 2.0);
    let bin_at = |share: f64| {
        let hz = MelScale::Htk.to_hz(top * share.clamp(0.0, 1.0));
        ((hz / f64::from(rate) * n_fft as f64).round() as usize).min(power.row_count() - 1)
    };
    let reach = 0.4 / (rows + 1) as f64;
    let mut levels = Matrix::zeros(PROBES, frames.len());
    for (probe, sums) in levels.rows_mut().enumerate() {
        let centre = (probe as f64 + 0.5) / PROBES as f64;
        for bin in bin_at(centre - reach)..=bin_at(centre + reach) {
            sums.iter_mut().zip(power.row(bin)).for_each(|(sum, energy)| *sum += energy);
        }
        sums.iter_mut().for_each(|sum| *sum = if *sum > floor { sum.ln() } else { f32::NAN });
    }
    Some(levels)
}

/// Each row's changes from frame to frame, less what all rows share, as unit vectors.
fn changes(levels: &Matrix) -> Matrix {
    let steps = levels.rows().flat_map(|row| row.windows(2).map(|pair| pair[1] - pair[0]));
    let mut steps = Matrix::new(levels.column_count() - 1, steps.collect());
    let shared = |frame: usize| {
        quantile(steps.rows().map(|row| row[frame]).filter(|step| !step.is_nan()), 0.5)
    };
    let shared: Vec<f32> = (0..steps.column_count()).map(shared).collect();
    for row in steps.rows_mut() {
        for (step, shared) in row.iter_mut().zip(&shared) {
            *step = if step.is_nan() { 0.0 } else { signed_root(*step - shared) };
        }
        make_unit(row);
    }
    steps
}
