//! The spectrogram of one window.

mod cepstrum;
mod framing;
mod layout;
mod lpc;
mod mel;
mod pcen;
mod preset;
mod rows;
mod scaling;
pub(crate) mod spec;
mod spectrogram;
mod stft;

use std::ops::Range;

use chorus_core::encode::{Choice, Encode, fill};
use chorus_core::{Error, Result};
use multiversion::multiversion;

use self::cepstrum::Cepstrum;
use self::framing::Framing;
use self::layout::Layout;
pub(crate) use self::preset::kaldi_frame;
use self::rows::Analysis;
use self::scaling::Scaling;
use self::spec::{FeatureSpec, Pad, Preset};
pub(crate) use self::spectrogram::{Spectrogram, Statistics, Strip};
use self::stft::{Bin, Stft, StftScratch};
use crate::check::{checked, unused};
use crate::vector::{LANES, Lanes, add_scaled, extremes, moments};

/// The most values in one window's features.
const MAX_VALUES: usize = 1 << 24;
/// The most samples that one window's frames may add up to.
const MAX_TRANSFORMED: usize = 1 << 29;

/// A window's length.
#[derive(Clone, Copy)]
pub(crate) enum Length {
    Samples(usize),
    /// The window is a patch of the whole recording's spectrogram.
    Frames(usize),
}

pub(crate) struct Features {
    preset: Preset,
    length: Length,
    /// The frames in a row, before any resizing.
    frames: usize,
    pad: Pad,
    sample_scale: f32,
    stft: Stft,
    rows: Analysis,
    scaling: Scaling,
    cepstrum: Option<Cepstrum>,
    layout: Layout,
}

/// The buffers that one thread reuses from window to window.
#[derive(Default)]
pub(crate) struct Workspace {
    stft: StftScratch,
    clean: Vec<Bin>,
    noise: Vec<Bin>,
    /// For each sum of the last [`Features::analyse`], for each block of frames, its rows.
    energies: Vec<Lanes>,
    /// How many frames hold sound.
    filled: usize,
    values: Vec<f32>,
    coefficients: Vec<f32>,
    resize: [Vec<f32>; 2],
}

impl Features {
    pub fn new(spec: &FeatureSpec, rate: u32, length: Length) -> Result<Self> {
        let preset = spec.conventions();
        let framing = Framing::new(spec, rate, length)?;
        let rows = Analysis::new(spec, rate, &framing)?;
        if spec.preset == Preset::Lpc {
            unused("mfcc", &spec.mfcc, "with preset = \"lpc\"")?;
        }
        let cepstrum = Cepstrum::new(spec, rows.count())?;
        let fixed = checked("frames", spec.frames.unwrap_or(preset.frames), 0..=MAX_VALUES)?;
        let (frames, key, help) = match (length, fixed) {
            (Length::Frames(_), _) if spec.preset == Preset::Lpc => {
                let error = Error::input("linear prediction filters each window's own samples");
                return Err(error.help("give [windows] `seconds`, not `frames`").at("preset"));
            }
            (Length::Frames(frames), _) => {
                unused("frames", &spec.frames, "here when [windows] has its own")?;
                (frames, "mels", "lower `frames` under [windows]")
            }
            (Length::Samples(window), 0) => (
                framing.frames(window),
                "hop",
                "raise `hop`, which is in samples, or use shorter windows",
            ),
            (Length::Samples(_), frames) => (frames, "frames", "lower `frames`"),
        };
        if frames * rows.count() > MAX_VALUES {
            return Err(too_large(frames * rows.count()).help(help).at(key));
        }
        if frames * framing.n_fft > MAX_TRANSFORMED {
            let error = Error::input(format!(
                "{frames} FFTs of {} samples for each window pass the limit of {MAX_TRANSFORMED} samples in all",
                framing.n_fft
            ));
            return Err(error.help(help).at(key));
        }
        let frames_per_second = f64::from(rate) / framing.hop as f64;
        let row_count = cepstrum.as_ref().map_or(rows.count(), |cepstrum| cepstrum.count);
        let sample_scale = spec.sample_scale.unwrap_or(1.0);
        Ok(Self {
            preset: spec.preset,
            length,
            frames,
            pad: spec.pad.unwrap_or(preset.pad),
            sample_scale: checked("sample_scale", sample_scale, 1e-3..=4_294_967_296.0)? as f32,
            scaling: Scaling::new(spec, rows.degree() == 1, frames_per_second)?,
            layout: Layout::new(spec, [row_count, frames])?,
            cepstrum,
            stft: Stft::new(framing),
            rows,
        })
    }

    pub fn is_patch(&self) -> bool {
        matches!(self.length, Length::Frames(_))
    }

    /// The samples from one frame to the next.
    pub fn hop(&self) -> usize {
        self.stft.framing.hop
    }

    /// The values in a frame, before any resizing.
    pub fn frame_len(&self) -> usize {
        self.layout.source[0]
    }

    pub fn shape(&self) -> Vec<usize> {
        self.layout.shape()
    }

    pub fn axes(&self) -> [(usize, usize); 3] {
        self.layout.axes()
    }

    pub fn time_axis(&self) -> usize {
        self.layout.time_axis()
    }

    /// The frames that so many samples give by themselves, counted after any resizing.
    pub fn real_steps(&self, samples: usize) -> usize {
        let framing = &self.stft.framing;
        let frames = match self.preset {
            // Whisper pads first, and masks in every frame whose centre holds sound.
            Preset::Whisper => samples.div_ceil(framing.hop),
            _ => framing.frames(samples.max(framing.min_len())),
        };
        (frames.min(self.frames) * self.layout.size[1]).div_ceil(self.frames)
    }

    /// The samples that the frames stand for, if `frames` has added some to a window's own or cut some off.
    pub fn fixed_extent(&self) -> Option<usize> {
        let Length::Samples(window) = self.length else { return None };
        (self.stft.framing.frames(window) != self.frames).then(|| self.frames * self.hop())
    }

    pub fn band_hz(&self) -> [f64; 2] {
        self.rows.band_hz()
    }

    pub fn summary(&self) -> String {
        let (count, rows) = match &self.cepstrum {
            Some(cepstrum) => (cepstrum.count, "MFCCs"),
            None => (self.rows.count(), self.rows.noun()),
        };
        let resized = match self.layout.size {
            size if size == [count, self.frames] => String::new(),
            [rows, frames] => format!(", resized to {rows} × {frames}"),
        };
        let preset = format!("{:?}", self.preset).to_lowercase();
        format!("{count} {rows} × {} frames ({preset}){resized}", self.frames)
    }

    /// How many sums one [`Features::analyse`] should be given at most, to bound its memory.
    pub fn max_sums(&self) -> usize {
        const MAX_BYTES: usize = 16 << 20;
        (MAX_BYTES / (self.sum_len() * size_of::<Lanes>())).max(1)
    }

    fn sum_len(&self) -> usize {
        self.frames.div_ceil(LANES) * self.analysed_rows()
    }

    /// The bank's rows, and then one for the frames' energies if the cepstrum uses them.
    pub fn analysed_rows(&self) -> usize {
        self.rows.count() + usize::from(self.cepstrum.as_ref().is_some_and(Cepstrum::has_energy))
    }

    /// Writes the features of `gain * samples`.
    pub fn compute(&self, samples: &[f32], gain: f32, workspace: &mut Workspace, out: &mut [f32]) {
        self.analyse(&[samples], &[(0, &[0.0])], workspace);
        self.finish(0, gain, workspace, out);
    }

    /// Computes the energies of the sums `signals[0] + gain * signals[index]`, for each gain of
    /// each `(index, gains)`. A gain of zero gives the bits of `signals[0]` alone. The signals that
    /// are used have one length, a window's at most.
    pub fn analyse(
        &self,
        signals: &[impl AsRef<[f32]>],
        sums: &[(usize, &[f32])],
        workspace: &mut Workspace,
    ) {
        let Workspace { stft: scratch, clean, noise, energies, filled, .. } = workspace;
        let framing = &self.stft.framing;
        let extent = match (self.pad, self.length) {
            (Pad::Audio, Length::Samples(window)) => window,
            _ => signals[0].as_ref().len().max(framing.min_len()),
        };
        *filled = framing.frames(extent).min(self.frames);
        let count: usize = sums.iter().map(|(_, gains)| gains.len()).sum();
        energies.resize(count * self.sum_len(), Lanes::default());
        let bank = match &self.rows {
            Analysis::FilterBank(bank) => bank,
            Analysis::Lpc(lpc) => {
                let terms = sums
                    .iter()
                    .flat_map(|(index, gains)| gains.iter().map(move |gain| (*index, *gain)));
                for ((index, gain), out) in terms.zip(energies.chunks_exact_mut(self.sum_len())) {
                    let mut mixed = signals[0].as_ref().to_vec();
                    add_scaled(&mut mixed, signals[index].as_ref(), gain);
                    lpc.analyse(mixed, extent, framing, *filled, out);
                }
                return;
            }
        };
        // Every sum is made from a block's spectra while they are still in the nearest caches.
        for block in 0..filled.div_ceil(LANES) {
            let frames = block * LANES..((block + 1) * LANES).min(*filled);
            self.stft.block(signals[0].as_ref(), extent, frames.clone(), scratch, clean);
            let mut offset = block * self.analysed_rows();
            for &(index, gains) in sums {
                if index > 0 {
                    let samples = signals[index].as_ref();
                    self.stft.block(samples, extent, frames.clone(), scratch, noise);
                }
                let noise = if index > 0 { &*noise } else { &*clean };
                bank.apply(clean, noise, gains, &mut energies[offset..], self.sum_len());
                if self.analysed_rows() > self.rows.count() {
                    let pair = [signals[0].as_ref(), signals[index].as_ref()];
                    let rows = energies[offset + self.rows.count()..].iter_mut();
                    for (row, gain) in rows.step_by(self.sum_len()).zip(gains) {
                        *row = frame_energies(framing, pair, *gain, extent, frames.clone());
                    }
                }
                offset += gains.len() * self.sum_len();
            }
        }
    }

    /// Writes the features of `gain` times the `sum`th sum of the last [`Features::analyse`].
    pub fn finish(&self, sum: usize, gain: f32, workspace: &mut Workspace, out: &mut [f32]) {
        let Workspace { energies, filled, values, coefficients, resize, .. } = workspace;
        let in_place = self.layout.changes_nothing() && self.cepstrum.is_none();
        values.resize(if in_place { 0 } else { self.analysed_rows() * self.frames }, 0.0);
        let rows = if in_place { &mut *out } else { &mut values[..] };
        join_blocks(&energies[sum * self.sum_len()..], *filled, self.frames, rows);
        self.compress(rows, gain, &mut Vec::new());
        let largest = self.scaling.needs_largest().then(|| self.largest(rows));
        let rows = self.limit_and_transform(rows, largest, coefficients);
        if *filled < self.frames {
            rows.chunks_exact_mut(self.frames).for_each(|row| row[*filled..].fill(0.0));
        }
        self.scaling.normalize(rows);
        if !in_place {
            self.layout.write(
                if self.cepstrum.is_some() { coefficients } else { values },
                resize,
                out,
            );
        }
    }

    /// Takes the logarithms of the [analysed rows](Features::analysed_rows) of `gain` times a sound.
    fn compress(&self, rows: &mut [f32], gain: f32, memory: &mut Vec<f32>) {
        let (frames, gain) = (rows.len() / self.analysed_rows(), gain * self.sample_scale);
        let (bank, energies) = rows.split_at_mut(self.rows.count() * frames);
        self.scaling.compress(bank, frames, gain.powi(self.rows.degree()), memory);
        if let Some(cepstrum) = &self.cepstrum {
            cepstrum.compress_energies(energies, gain);
        }
    }

    /// The value that `top_db` and `db_ref` refer to, among compressed rows.
    fn largest(&self, rows: &[f32]) -> f32 {
        extremes(&rows[..rows.len() / self.analysed_rows() * self.rows.count()]).1
    }

    /// The steps between the logarithm and normalisation, which work frame by frame.
    fn limit_and_transform<'a>(
        &self,
        rows: &'a mut [f32],
        largest: Option<f32>,
        coefficients: &'a mut Vec<f32>,
    ) -> &'a mut [f32] {
        let frames = rows.len() / self.analysed_rows();
        if let Some(largest) = largest {
            self.scaling.limit(&mut rows[..self.rows.count() * frames], largest);
        }
        let Some(cepstrum) = &self.cepstrum else { return rows };
        cepstrum.apply(rows, frames, coefficients);
        coefficients
    }
}

/// The sums of squares in a block of frames of `clean + gain * noise`, before pre-emphasis and the
/// window function.
fn frame_energies(
    framing: &Framing,
    [clean, noise]: [&[f32]; 2],
    gain: f32,
    extent: usize,
    frames: Range<usize>,
) -> Lanes {
    let (mut energies, mut mixed, mut edge) = (Lanes::default(), Vec::new(), Vec::new());
    for (energy, frame) in energies.0.iter_mut().zip(frames) {
        framing.frame(clean, extent, frame, &mut edge).clone_into(&mut mixed);
        add_scaled(&mut mixed, framing.frame(noise, extent, frame, &mut edge), gain);
        let moments = moments(&mixed);
        let mean_square = if framing.remove_dc { moments.variance } else { moments.mean_square() };
        *energy = (mean_square * mixed.len() as f64) as f32;
    }
    energies
}

/// Lays the first `filled` frames of `blocks` out as rows of `frames`, which end in zeros.
#[multiversion(targets = "simd")]
fn join_blocks(blocks: &[Lanes], filled: usize, frames: usize, rows: &mut [f32]) {
    let blocks = blocks.chunks_exact(rows.len() / frames);
    for (first, block) in (0..filled).step_by(LANES).zip(blocks) {
        for (row, lanes) in rows.chunks_exact_mut(frames).zip(block) {
            match row[first..filled].first_chunk_mut() {
                Some(whole) => *whole = lanes.0,
                None => {
                    row[first..filled].copy_from_slice(&lanes.0[..filled - first]);
                }
            }
        }
    }
    if filled < frames {
        rows.chunks_exact_mut(frames).for_each(|row| row[filled..].fill(0.0));
    }
}

fn too_large(values: usize) -> Error {
    Error::input(format!(
        "one window's features would be {values} values, and the limit is {MAX_VALUES}"
    ))
}

impl Encode for Features {
    fn encode(&self, out: &mut String) {
        (Choice(self.pad), &self.stft.framing, &self.rows, &self.scaling, &self.layout).encode(out);
        if self.is_patch() {
            out.push_str(" patch");
        }
        if self.sample_scale != 1.0 {
            fill(out, " sample_scale: $", &[&self.sample_scale]);
        }
        if let Some(cepstrum) = &self.cepstrum {
            fill(out, " cepstrum: $", &[cepstrum]);
        }
    }
}
