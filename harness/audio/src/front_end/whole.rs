//! `[windows] whole = true`: one window for each recording, at the recording's own length.

use std::iter::successors;

use chorus_core::{Error, Result};

use super::sweep::Wanted;
use super::{AudioSpec, FrontEnd, Level, MAX_WINDOW_SAMPLES, Mix, Window, WindowSpec, samples_in};
use crate::check::{optional, unused};
use crate::{FeatureSpec, Signal};

/// A transformer's memory grows with the square of the length: wav2vec 2.0 needs gigabytes here.
const DEFAULT_MAX_SECONDS: f64 = 120.0;
/// The length at which the network is loaded and tried, where no recording gives one.
const NOMINAL_SECONDS: f64 = 5.0;

type Sink<'a> = dyn FnMut(Level, Window, &[f32]) -> Result<()> + 'a;

/// How a front end's windows relate to a recording.
pub(super) enum Coverage {
    /// They have the card's length, and there is one for each labelled window of that length.
    Windows,
    /// They have the card's length, and lie only where the card places them.
    EvenWindows,
    Whole(Box<Whole>),
    /// Its one window was made to fit one recording.
    Fitted,
}

/// What it takes to make a front end for each length.
pub(super) struct Whole {
    tables: Tables,
    /// In samples.
    max_len: usize,
    varying_axis: Option<usize>,
}

/// A card's tables, but for the length of a window.
#[derive(Clone)]
struct Tables {
    audio: AudioSpec,
    windows: WindowSpec,
    features: Option<FeatureSpec>,
}

impl Tables {
    fn with_one_window_of(&self, len: usize) -> Result<FrontEnd> {
        let seconds = Some(len as f64 / f64::from(self.audio.sample_rate));
        let windows = WindowSpec { seconds, count: Some(1), ..self.windows.clone() };
        let front_end = FrontEnd::new(&self.audio, &windows, self.features.as_ref())?;
        Ok(FrontEnd { coverage: Coverage::Fitted, ..front_end })
    }
}

impl FrontEnd {
    /// The sample rate has been checked.
    pub(super) fn for_whole_recordings(
        audio: &AudioSpec,
        windows: &WindowSpec,
        features: Option<&FeatureSpec>,
    ) -> Result<Self> {
        let rate = audio.sample_rate;
        let asked = check_keys(windows, rate).map_err(|error| error.at("windows"))?;
        let tables = Tables {
            audio: audio.clone(),
            windows: WindowSpec { whole: None, max_seconds: None, ..windows.clone() },
            features: features.cloned(),
        };
        let nominal_len = samples_in(asked.unwrap_or(f64::MAX).min(NOMINAL_SECONDS), rate);
        let nominal = tables.with_one_window_of(nominal_len)?;
        let (max_len, longest) = match asked.map(|seconds| samples_in(seconds, rate)) {
            Some(len) => (len, tables.with_one_window_of(len).map_err(too_long_for_features)?),
            // The limits on one window can be lower than the default, as they are for ultrasound.
            None => successors(Some(DEFAULT_MAX_SECONDS), |seconds| Some(seconds / 2.0))
                .map(|seconds| samples_in(seconds, rate).max(nominal_len))
                .find_map(|len| Some((len, tables.with_one_window_of(len).ok()?)))
                .expect("the nominal length fits"),
        };
        if longest_repeat(audio) > max_len {
            let error = Error::input("`repeat_to_seconds` is more than half of `max_seconds`");
            return Err(error.help("raise `max_seconds`").at("repeat_to_seconds").at("audio"));
        }
        let shorter = tables.with_one_window_of(max_len / 2)?;
        let varying_axis = longest.shape.iter().zip(&shorter.shape).position(|(a, b)| a != b);
        if varying_axis.is_none() && features.is_some_and(|spec| spec.resize.is_none()) {
            return Err(Error::input("these features keep a fixed number of frames, so they would leave out the end of a whole recording")
                .help("set `frames = 0` under [features], or use windows of so many `seconds`")
                .at("whole")
                .at("windows"));
        }
        let whole = Whole { tables, max_len, varying_axis };
        Ok(Self { coverage: Coverage::Whole(Box::new(whole)), ..nominal })
    }

    /// Whether each recording is one window. Only [`FrontEnd::sweep`] then gives that window: the
    /// shape, the length and [`FrontEnd::windows`] are those of a nominal first 5 seconds.
    pub fn is_whole(&self) -> bool {
        matches!(self.coverage, Coverage::Whole(_))
    }

    /// For one that takes whole recordings, one that takes the first 5 seconds of each.
    pub fn at_nominal_length(&self) -> Option<Self> {
        let Coverage::Whole(whole) = &self.coverage else { return None };
        whole.fitted_to(self.placement.size).ok()
    }

    /// The axis of the input that grows with the recording. A whole one has it, unless it is resized.
    pub fn varying_axis(&self) -> Option<usize> {
        if let Coverage::Whole(whole) = &self.coverage { whole.varying_axis } else { None }
    }

    /// The shape of an input of so many values, if that varies.
    pub fn shape_of(&self, values: usize) -> Option<Vec<usize>> {
        let (axis, mut shape) = (self.varying_axis()?, self.shape.clone());
        shape[axis] = values / (self.input_len() / shape[axis]);
        Some(shape)
    }

    /// Refuses whole recordings for training, whose examples all have one length.
    pub fn check_trainable(&self) -> Result<()> {
        if !self.is_whole() {
            return Ok(());
        }
        Err(Error::input("training takes windows of one length, not whole recordings")
            .help("under [windows], replace `whole` by `seconds`"))
    }

    /// Refuses a recording that is too long to be one window.
    pub fn check_length(&self, seconds: f64) -> Result<()> {
        let Coverage::Whole(whole) = &self.coverage else { return Ok(()) };
        if samples_in(seconds, self.rate) <= whole.max_len {
            return Ok(());
        }
        let limit = whole.max_len as f64 / f64::from(self.rate);
        Err(Error::input(format!(
            "{seconds:.2} s of sound is over the limit of {limit} s that `max_seconds` sets for a model of whole recordings"
        ))
        .help("under the card's [windows], raise `max_seconds` if memory allows, or replace `whole` by windows of so many `seconds`"))
    }
}

impl Whole {
    /// As [`FrontEnd::sweep_where`], which it runs on a front end made for this recording's length.
    pub fn sweep(
        &self,
        nominal: &FrontEnd,
        clean: &Signal,
        with_clean: bool,
        mixes: &[Mix<'_>],
        wanted: &mut Wanted<'_>,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        nominal.check_length(clean.seconds())?;
        if clean.is_streamed() {
            let held = |signal: &Signal| signal.excerpt(0..signal.extent().1).map(Signal::new);
            let noises = mixes.iter().map(|mix| held(mix.noise)).collect::<Result<Vec<_>>>()?;
            let mixes = mixes.iter().zip(&noises).map(|(mix, noise)| Mix { noise, ..*mix });
            return self.sweep(
                nominal,
                &held(clean)?,
                with_clean,
                &Vec::from_iter(mixes),
                wanted,
                sink,
            );
        }
        let len = nominal.heard(clean).len();
        if !nominal.edit.touches(len) {
            return self.fitted_to(len)?.sweep_where(clean, with_clean, mixes, wanted, sink);
        }
        // Trimming leaves each level its own length, which is known only once the sound is cut.
        let rate = nominal.rate;
        let waveform =
            Tables { features: None, windows: WindowSpec::default(), ..self.tables.clone() };
        let cutter = waveform.with_one_window_of(len.max(longest_repeat(&self.tables.audio)))?;
        let with_features = &mut |level, window: Window, samples: &[f32]| {
            let seconds = window.stretches().iter().map(|stretch| stretch.seconds()).sum();
            let samples = &samples[..samples_in(seconds, rate)];
            let fitted = self.fitted_to(samples.len())?;
            let window = Window { padded_seconds: fitted.window_seconds(), ..window };
            if !wanted(level, &window) {
                return Ok(());
            }
            let mut features = vec![0.0; fitted.input_len()];
            fitted.window_features(samples.to_vec(), &mut features);
            sink(level, window, &features)
        };
        cutter.sweep(clean, with_clean, mixes, with_features as &mut Sink<'_>)
    }

    /// Sound that is too short for a frame of the features is padded.
    fn fitted_to(&self, len: usize) -> Result<FrontEnd> {
        match self.tables.with_one_window_of(len) {
            Err(_) if len < self.max_len => self.fitted_to((2 * len).clamp(1, self.max_len)),
            fitted => fitted,
        }
    }
}

/// Repeats are whole, so they can come to nearly twice the length asked for.
fn longest_repeat(audio: &AudioSpec) -> usize {
    audio.repeat_to_seconds.map_or(0, |least| 2 * samples_in(least, audio.sample_rate))
}

/// Gives `max_seconds`, if the card has it.
fn check_keys(spec: &WindowSpec, rate: u32) -> Result<Option<f64>> {
    let when = "with whole = true";
    unused("seconds", &spec.seconds, when)?;
    unused("frames", &spec.frames, when)?;
    unused("hop_frames", &spec.hop_frames, when)?;
    unused("count", &spec.count, when)?;
    unused("hop_seconds", &spec.hop_seconds, when)?;
    unused("context_seconds", &spec.context_seconds, when)?;
    unused("tail", &spec.tail, when)?;
    unused("min_tail_seconds", &spec.min_tail_seconds, when)?;
    optional("max_seconds", spec.max_seconds, 1.0..=MAX_WINDOW_SAMPLES as f64 / f64::from(rate))
}

fn too_long_for_features(error: Error) -> Error {
    Error::input(error.message()).help("lower `max_seconds`").at("max_seconds").at("windows")
}
