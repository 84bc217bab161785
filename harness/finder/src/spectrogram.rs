//! The stages in their order, for a tensor that holds spectrograms.

use std::cell::LazyCell;
use std::ops::Range;

use chorus_audio::{Axis, FeatureSpec, Log, MelScale, Taper, Triangles};

use crate::analysis::{Alignment, Analysis, plain_logarithm};
use crate::band::{Band, bands};
use crate::excerpt::Excerpt;
use crate::numbers::lowest;
use crate::reading::Reading;
use crate::refine::{NEARLY_EXACT, Refinement};
use crate::rows::Rows;
use crate::sound::Sound;
use crate::target::Target;
use crate::timing::{Envelopes, Loudness, Timing};
use crate::windows::{Lengths, known_lengths, place};
use crate::{Tables, Tensor, cepstra, pcen, scaling};

pub(crate) const MAX_STARTS: usize = 4;
/// PCEN is rare, and takes as long again.
const MAX_PCEN_STARTS: usize = 2;
/// Rows that are less alike than this have a correlation below one half.
const DOUBTFUL: f32 = 0.3;
/// The timings at one rate whose bands are looked for.
const MAX_TIMINGS: usize = 6;
/// The most coefficients that are taken for cepstra.
const MAX_CEPSTRA: usize = 128;
const MAX_KALDI_CEPSTRA: usize = 40;
/// At these losses the rows are 3% and 60% apart.
const ROUGHLY_RIGHT: f64 = -7.0;
const HOPELESS: f64 = -1.0;
/// The distances from the tensor that a detail of the filters may account for.
const SLIGHTLY_OFF: Range<f64> = 1e-4..0.1;

pub(crate) struct Search<'a> {
    sound: &'a Sound,
    tensor: Tensor<'a>,
    card: &'a Tables,
    /// Those that the model may have.
    rates: &'a [u32],
    /// The sound of the window that `readings` hold, on which stages 1 to 3 work.
    heard: &'a Sound,
    readings: Vec<Reading>,
}

/// Where a refinement may start.
struct Start {
    reading: usize,
    analysis: Analysis,
    likeness: f32,
}

impl<'a> Search<'a> {
    pub fn new(
        sound: &'a Sound,
        tensor: Tensor<'a>,
        excerpt: Option<&'a Excerpt<'a>>,
        card: &'a Tables,
        rates: &'a [u32],
        input_rank: usize,
    ) -> Self {
        let layout: &[Axis] =
            card.features.as_ref().and_then(|own| own.layout.as_deref()).unwrap_or(&[]);
        let (heard, read, skipped) =
            excerpt.map_or((sound, tensor, 0), |own| (&own.sound, own.tensor(), own.skipped));
        let mut readings = Reading::all(read, layout, input_rank);
        readings.iter_mut().for_each(|reading| reading.window_count += skipped);
        Self { sound, tensor, card, rates, heard, readings }
    }

    /// Follows the likeliest starts, and hands `offer` each front end that explains the rows better
    /// than those before it. `offer` answers whether the search should go on.
    pub fn run(&self, mut offer: impl FnMut(Option<(Tables, usize)>) -> bool) {
        let (card_rate, source_rate) = (self.rates[0], self.sound.signal.rate());
        let mut starts = self.starts(card_rate);
        // At too low a rate the top of the band is out of sight, and from any other the refinement finds its way.
        let mut higher_rate = (source_rate > card_rate).then_some(source_rate);
        let (mut best_loss, mut best_likeness) = (f64::INFINITY, 0f32);
        for tried in 0..MAX_STARTS {
            let is_doubtful =
                tried > 0 || starts.first().is_none_or(|first| first.likeness < DOUBTFUL);
            if let Some(rate) = higher_rate.take_if(|_| is_doubtful) {
                starts.extend(self.starts(rate));
                starts.sort_by(|a, b| b.likeness.total_cmp(&a.likeness));
            }
            if starts.first().is_none_or(|next| next.likeness < 0.4 * best_likeness) {
                return;
            }
            let start = starts.remove(0);
            best_likeness = best_likeness.max(start.likeness);
            let better = self
                .refine(&start, tried < MAX_PCEN_STARTS)
                .filter(|(loss, _)| *loss < best_loss - 0.05);
            let completed = better.and_then(|(loss, analysis)| {
                best_loss = loss;
                self.complete(&start, &analysis)
            });
            // Once the rows are explained, what is still wrong lies in a later stage.
            if !offer(completed) || best_loss < NEARLY_EXACT {
                return;
            }
        }
    }

    /// Stages 1 and 2 at one rate, for each way to read the tensor. The likeliest start is first.
    fn starts(&self, rate: u32) -> Vec<Start> {
        if self.readings.is_empty() {
            return Vec::new();
        }
        let samples = self.heard.start(rate, self.sound.spec.resampler.unwrap_or_default());
        let envelopes = Envelopes::of(&samples, rate, Loudness::OfBands);
        let energies = LazyCell::new(|| Envelopes::of(&samples, rate, Loudness::OfWhole));
        let lengths = known_lengths(self.sound, self.card, rate);
        let mut views = Vec::new();
        for (index, reading) in self.readings.iter().enumerate() {
            views.push((index, false, reading.levels()));
            if reading.rows() <= MAX_CEPSTRA {
                views.push((index, true, reading.levels_of_cepstra()));
            }
        }
        let mut timings = Vec::new();
        for view @ (index, is_cepstral, levels) in &views {
            let reading = &self.readings[*index];
            let mut own = envelopes.timings(levels, &reading.live_frames, &lengths);
            if *is_cepstral && reading.rows() <= MAX_KALDI_CEPSTRA {
                own.extend(energies.timings(levels, &reading.live_frames, &lengths));
                own.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
            }
            // Each view's best is tried before any view's second best of equal evidence.
            let rank = |(place, timing): (usize, Timing)| {
                (timing.evidence / (1.0 + 0.2 * place as f32), timing, view)
            };
            timings.extend(own.into_iter().enumerate().map(rank));
        }
        timings.sort_by(|a, b| b.0.total_cmp(&a.0));

        let mut starts = Vec::new();
        for (_, timing, (index, is_cepstral, levels)) in timings.into_iter().take(MAX_TIMINGS) {
            let reading = &self.readings[*index];
            let bands =
                bands(levels, &reading.live_frames, timing, &samples, rate).unwrap_or_default();
            let start = |band: Band| {
                let analysis = self.analysis(reading.rows(), *is_cepstral, rate, timing, band)?;
                // Among so many bands, one is alike by luck, and the more so the fewer the frames.
                let luck = 2.0 / reading.live_frames.len() as f32;
                Some(Start { reading: *index, analysis, likeness: band.likeness - luck })
            };
            starts.extend(bands.into_iter().filter_map(start));
        }
        starts.sort_by(|a, b| b.likeness.total_cmp(&a.likeness));
        starts
    }

    fn analysis(
        &self,
        rows: usize,
        is_cepstral: bool,
        rate: u32,
        timing: Timing,
        band: Band,
    ) -> Option<Analysis> {
        let (mut n_fft, mut band_hz) = (timing.win_length, band.hz);
        if band.scale == MelScale::None {
            // An odd number of bins is all of them, and an even number has lost one.
            n_fft =
                Some(rows / 2 * 4).filter(|n_fft| !is_cepstral && 2 * n_fft > timing.win_length)?;
            band_hz[1] = ((rows - 1) as f64 * f64::from(rate) / n_fft as f64).min(band_hz[1]);
        }
        let analysis = Analysis {
            rate,
            resampler: self.sound.spec.resampler.unwrap_or_default(),
            n_fft,
            win_length: timing.win_length.min(n_fft),
            hop: timing.hop,
            alignment: Alignment::Around(timing.centre),
            taper: Taper::Hann,
            remove_dc: false,
            preemphasis: 0.0,
            power: 2.0,
            mels: if is_cepstral { rows.max(40) } else { rows },
            scale: band.scale,
            triangles: Triangles::Hz,
            band_hz,
            later: FeatureSpec { mfcc: is_cepstral.then_some(rows), ..plain_logarithm() },
        };
        if is_cepstral { cepstra::logarithms(&analysis).into_iter().next() } else { Some(analysis) }
    }

    /// Stage 3. Gives the loss with the analysis.
    fn refine(&self, start: &Start, tries_pcen: bool) -> Option<(f64, Analysis)> {
        let refine = |analysis: Analysis| {
            let rows = Rows::new(self.heard, &self.readings[start.reading], &analysis)?;
            let mut refinement = Refinement::new(&rows, analysis, self.sound.signal.rate());
            refinement.run(self.rates);
            lowest([(refinement.loss, refinement.best)])
        };
        let freed = |analysis: &Analysis| {
            analysis.with(|own| own.alignment = Alignment::Around(own.centre()))
        };
        let mut best = refine(start.analysis.clone())?;
        if tries_pcen
            && best.0 > ROUGHLY_RIGHT
            && best.1.later.mfcc.is_none()
            && let Some(other) = refine(pcen::start(&start.analysis)).filter(|own| own.0 < best.0)
        {
            // PCEN can imitate a logarithm, and may have won by a better framing alone.
            let plain = freed(&other.1).with(|own| own.later = best.1.later.clone());
            let plain = (best.0 < HOPELESS).then(|| refine(plain)).flatten();
            best = lowest(plain.into_iter().chain([other]))?;
        }
        // The hop and the start were fitted under a rough window function, and may move under a better one.
        if (ROUGHLY_RIGHT..HOPELESS).contains(&best.0) {
            best = lowest(refine(freed(&best.1)).into_iter().chain([best]))?;
        }
        Some(best)
    }

    /// Stages 4 and 5. Gives tables that leave nothing to their preset, and the number of windows.
    fn complete(&self, start: &Start, analysis: &Analysis) -> Option<(Tables, usize)> {
        let reading = &self.readings[start.reading];
        let count = reading.window_count;
        let first = Target::first_window(self.sound, self.tensor.values, count);
        let lengths = Lengths::new(self.sound, self.card, reading, analysis);
        let solved = lengths.starts(&self.tables(reading, analysis)).into_iter();
        let solved = solved.filter_map(|tables| self.solve_scaling(&first, &tables));
        let (_, tables) = lowest(solved.map(|tables| (first.distance(&tables), tables)))?;
        let tables = lengths.fit(&first, tables);

        // Now that the ends and the later windows are right, they have a say in the scaling.
        let all = Target::some_windows(self.sound, self.tensor.values, count);
        let placed = place(&all, &tables, count, self.sound, self.card);
        let solved = self.solve_scaling(&all, &placed);
        let best =
            solved.filter(|solved| all.distance(solved) <= 1.1 * all.distance(&placed) + 1e-4);
        let tables = lengths.fit(&all, best.unwrap_or(placed));
        Some((self.with_nearest_filters(&all, tables, analysis), count))
    }

    /// The rows are blind to a filter's height, which is all that the triangles and the last hertz of
    /// the band change where a filter holds a bin or two. The tensor itself shows it.
    fn with_nearest_filters(
        &self,
        target: &Target<'_>,
        tables: Tables,
        analysis: &Analysis,
    ) -> Tables {
        if analysis.scale == MelScale::None || !SLIGHTLY_OFF.contains(&target.distance(&tables)) {
            return tables;
        }
        let mut others = Vec::new();
        for triangles in [Triangles::Hz, Triangles::Mel] {
            for step in [1.0, 10.0] {
                let [low, high] = analysis.band_hz.map(|hz| (hz / step).round() * step);
                let other = tables.with_features(|own| {
                    own.triangles = Some(triangles);
                    (own.fmin, own.fmax) = (Some(low), Some(high.min(analysis.nyquist())));
                });
                others.extend((other != tables && !others.contains(&other)).then_some(other));
            }
        }
        let solved = others.iter().filter_map(|other| self.solve_scaling(target, other));
        target.nearest(tables, solved.collect())
    }

    fn tables(&self, reading: &Reading, analysis: &Analysis) -> Tables {
        let spec = FeatureSpec {
            frames: Some(reading.frames()),
            channels: Some(reading.channels),
            layout: Some(reading.layout.clone()),
            ..analysis.spec()
        };
        let mut tables = Tables::one_window(analysis.rate, 1, Some(spec));
        tables.audio = self.sound.spec.clone();
        tables.audio.sample_rate = analysis.rate;
        if analysis.resampler != tables.audio.resampler.unwrap_or_default() {
            tables.audio.resampler = Some(analysis.resampler);
        }
        tables
    }

    fn solve_scaling(&self, target: &Target<'_>, tables: &Tables) -> Option<Tables> {
        let spec = tables.features.as_ref()?;
        let solve = match spec.log {
            _ if spec.mfcc.is_some() => cepstra::solve,
            Some(Log::Pcen) => pcen::solve,
            _ => scaling::solve,
        };
        solve(target, tables, self.card)
    }
}
