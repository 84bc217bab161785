//! From a recording to a model's inputs: resampling, windows and features.

mod ast;
mod context;
mod crops;
mod edit;
mod padding;
mod passes;
mod patches;
mod placement;
mod selection;
mod spec;
mod sweep;
mod whole;
mod windows;

use chorus_core::encode::{Choice, Encode};
use chorus_core::{Error, Result, Span};

pub use self::ast::AstPreprocessor;
use self::edit::Edit;
use self::passes::Passes;
use self::placement::Placement;
pub use self::placement::window_starts;
pub use self::spec::{AudioSpec, Normalize, Tail, TrimMethod, WaveformAxis, WindowSpec};
use self::sweep::Sum;
pub use self::sweep::{Level, Mix};
use self::whole::Coverage;
pub use self::windows::{Window, Windowed};
use crate::check::{checked, unused};
use crate::features::{Features, Length};
use crate::resample::ResamplePlan;
use crate::signal::Resampled;
use crate::{FeatureSpec, Resampler, Signal};

/// Raise this with any change that moves a feature, so that cached logits are dropped.
const VERSION: u32 = 2;

const MAX_WINDOW_SAMPLES: usize = 1 << 25;

/// A model card's `[audio]`, `[windows]` and `[features]` tables, checked and ready to run.
pub struct FrontEnd {
    rate: u32,
    resampler: Resampler,
    edit: Edit,
    placement: Placement,
    /// The samples before each window that its input starts with.
    context: usize,
    normalize: Normalize,
    /// `None` for a model that takes the waveform.
    features: Option<Features>,
    shape: Vec<usize>,
    coverage: Coverage,
}

impl FrontEnd {
    /// Errors name their key from the card's root, such as `features.hop`.
    pub fn new(
        audio: &AudioSpec,
        windows: &WindowSpec,
        features: Option<&FeatureSpec>,
    ) -> Result<Self> {
        let rate = checked("sample_rate", audio.sample_rate, 100..=1_000_000)
            .map_err(|error| error.at("audio"))?;
        if windows.whole == Some(true) {
            return Self::for_whole_recordings(audio, windows, features);
        }
        let edit = Edit::new(audio).map_err(|error| error.at("audio"))?;
        let placed =
            |unit| Placement::new(windows, rate, unit).map_err(|error| error.at("windows"));
        let mut placement = placed(1)?;
        let context = context::samples(windows, rate).map_err(|error| error.at("windows"))?;
        let length =
            windows.frames.map_or(Length::Samples(context + placement.size), Length::Frames);
        let features = features
            .map(|spec| Features::new(spec, rate, length))
            .transpose()
            .map_err(|error| error.at("features"))?;
        if windows.frames.is_some() {
            let features = features.as_ref().ok_or_else(|| {
                Error::input("a waveform has no frames")
                    .help("add [features], or give the windows' length in `seconds`")
                    .at("windows.frames")
            })?;
            placement = placed(features.hop())?;
        }
        let shape = match &features {
            Some(features) => unused(
                "layout",
                &windows.layout,
                "here when the card has [features], which has its own",
            )
            .map(|()| features.shape()),
            None => waveform_shape(windows.layout.as_deref(), context + placement.size),
        };
        Ok(Self {
            rate,
            resampler: audio.resampler.unwrap_or_default(),
            edit,
            placement,
            context,
            normalize: windows.normalize.unwrap_or_default(),
            features,
            shape: shape.map_err(|error| error.at("windows"))?,
            coverage: Coverage::Windows,
        })
    }

    /// The same number of windows, each starting `seconds` later (or earlier, if negative) as far
    /// as the recording allows.
    pub fn shifted(mut self, seconds: f64) -> Self {
        let unit = self.placement.unit;
        let units = (seconds * f64::from(self.rate) / unit as f64).round() as isize;
        self.placement.shift = units.saturating_mul(unit as isize);
        self
    }

    /// The same front end, but it cuts no further windows where a dataset has labels. A network with
    /// a state must not hear any out of turn.
    pub fn evenly_spaced(mut self) -> Self {
        if matches!(self.coverage, Coverage::Windows) {
            self.coverage = Coverage::EvenWindows;
        }
        self
    }

    /// The shape of one window's features, without the batch axis.
    pub fn input_shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn sample_rate(&self) -> u32 {
        self.rate
    }

    pub fn window_seconds(&self) -> f64 {
        self.placement.size as f64 / f64::from(self.rate)
    }

    /// The windows in a recording of this length, if no silence is trimmed from it.
    pub fn window_count(&self, seconds: f64) -> usize {
        self.placement.count(self.placed_len(samples_in(seconds, self.rate)))
    }

    /// The length over which windows are placed: a recording's own, or for patches a hop for each frame.
    fn placed_len(&self, len: usize) -> usize {
        self.patches().map_or(len, |features| features.frames_in(len) * features.hop())
    }

    /// The lowest and the highest frequency that reach the model.
    pub fn band_hz(&self) -> [f64; 2] {
        self.features.as_ref().map_or([0.0, f64::from(self.rate) / 2.0], Features::band_hz)
    }

    /// One line for people, such as `16 kHz, 5 × 2 s, 64 mels × 201 frames (librosa)`.
    pub fn summary(&self) -> String {
        let features = self.features.as_ref().map_or("waveform".to_owned(), Features::summary);
        if self.is_whole() {
            let (rate, seconds) = (f64::from(self.rate) / 1e3, self.window_seconds());
            let nominal =
                if self.features.is_some() { format!(" for {seconds} s") } else { "".into() };
            return format!("{rate} kHz, whole recordings, {features}{nominal}");
        }
        format!(
            "{} kHz, {}, {features}",
            f64::from(self.rate) / 1e3,
            self.placement.summary(self.rate)
        )
    }

    /// Every setting with its defaults filled in, however the card spelled it. Front ends with
    /// equal fingerprints give equal features.
    pub fn fingerprint(&self) -> String {
        let Self {
            rate,
            resampler,
            edit,
            placement,
            context,
            normalize,
            features,
            shape,
            coverage,
        } = self;
        let settings =
            (rate, Choice(resampler), edit, placement, Choice(normalize), features, shape);
        let coverage = match coverage {
            Coverage::Whole(_) => " whole",
            Coverage::EvenWindows => " evenly spaced",
            Coverage::Windows | Coverage::Fitted => "",
        };
        let context = if *context > 0 { format!(" context: {context}") } else { String::new() };
        format!("front end {VERSION} {}{coverage}{context}", settings.encoded())
    }

    /// Resamples all that the windows will read, which otherwise happens as they read it.
    pub fn resample(&self, signal: &Signal) {
        let recording = self.heard(signal);
        if self.needs_whole(signal) {
            // Each pass over a long recording resamples it anew.
            if !signal.is_too_long_for(&[self]) {
                recording.visit(0..recording.len(), |_| ());
            }
            return;
        }
        for range in self.windows(signal).ranges() {
            recording.visit(range.clone(), |_| ());
        }
    }

    /// The windows of a recording that is not streamed.
    pub fn windows<'a>(&'a self, signal: &'a Signal) -> Windowed<'a> {
        if !self.needs_whole(signal) {
            let labelled = self.labelled_starts(signal.labelled_windows());
            return Windowed::whole(self, self.heard(signal), &labelled);
        }
        let passes = Passes { front_end: self, signals: &[signal], sums: &[Sum::CLEAN] };
        passes.windows(|_, _| Ok(())).expect("samples in memory can be read").remove(0)
    }

    /// Whether the windows depend on all of a recording, as patches do, and any where silence is
    /// trimmed. [`FrontEnd::sweep`] must then be given the whole of it, which may be streamed.
    /// Nothing is trimmed from under labelled windows, which are scored on their own samples.
    pub fn needs_whole(&self, signal: &Signal) -> bool {
        self.is_whole()
            || self.patches().is_some()
            || (self.edit.touches(self.heard(signal).len())
                && self.labelled_starts(signal.labelled_windows()).is_empty())
    }

    /// The starts, in samples, of those `labelled` windows that are as long as this front end's, to 1%.
    pub fn labelled_starts(&self, labelled: &[Span]) -> Vec<f64> {
        if !matches!(self.coverage, Coverage::Windows) {
            return Vec::new();
        }
        let seconds = self.window_seconds();
        let fitting =
            labelled.iter().filter(|span| (span.seconds() - seconds).abs() < 0.01 * seconds);
        fitting.map(|span| span.start * f64::from(self.rate)).collect()
    }

    /// How many samples of a recording at `rate` a window needs before its start, and from there on.
    pub(crate) fn margins(&self, rate: u32) -> [usize; 2] {
        let reach = if rate == self.rate {
            0
        } else {
            ResamplePlan::cached(self.resampler, rate, self.rate).reach() + 1
        };
        [self.context, self.placement.size]
            .map(|samples| (samples * rate as usize).div_ceil(self.rate as usize) + reach)
    }

    /// The samples of a recording at `rate` that `count` windows in a row advance by.
    pub(crate) fn stride(&self, count: usize, rate: u32) -> Option<usize> {
        Some((count * self.placement.hop()? * rate as usize).div_ceil(self.rate as usize))
    }

    fn heard<'a>(&self, signal: &'a Signal) -> Resampled<'a> {
        signal.at_rate(self.resampler, self.rate)
    }

    fn input_len(&self) -> usize {
        self.shape.iter().product()
    }
}

fn waveform_shape(layout: Option<&[WaveformAxis]>, size: usize) -> Result<Vec<usize>> {
    let layout = layout.unwrap_or(&[WaveformAxis::Samples]);
    if layout.iter().filter(|axis| **axis == WaveformAxis::Samples).count() != 1 || layout.len() > 4
    {
        let error =
            Error::input("a waveform's `layout` has \"samples\" once, and four axes at most");
        return Err(error
            .help("write it like [\"channels\", \"samples\"], without the batch axis")
            .at("layout"));
    }
    Ok(layout.iter().map(|axis| if *axis == WaveformAxis::Samples { size } else { 1 }).collect())
}

/// Rounds halves to even, as Python does.
fn samples_in(seconds: f64, rate: u32) -> usize {
    (seconds * f64::from(rate)).round_ties_even() as usize
}
