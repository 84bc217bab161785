//! Finds the front end that made a tensor from a recording.
//!
//! The settings are far too many to try together, so each stage uses a measure that the later ones
//! cannot disturb:
//!
//! 1. `timing` finds the hop from the rise and fall of loudness.
//! 2. `band` finds the mel scale and the band from the frequency that each row follows.
//! 3. `refine` makes the framing and the filters exact, judged by `rows`, which is blind to scaling.
//! 4. `scaling` solves for the logarithm, its offset and floor, and the normalisation.
//! 5. `windows` finds the windows' length, padding and places.
//! 6. `spelling` writes the result as briefly as it can.
//!
//! Every spectrogram is computed by [`chorus_audio::FrontEnd`], so what is found is what a card gives.

mod alternatives;
mod analysis;
mod band;
mod cepstra;
mod excerpt;
mod gauss_newton;
mod numbers;
mod pcen;
mod reading;
mod refine;
mod rows;
mod scaling;
mod sound;
mod spectrogram;
mod spelling;
mod tables;
mod target;
mod timing;
mod waveform;
mod windows;

use chorus_audio::Audio;

pub use self::alternatives::likely_alternatives;
use self::excerpt::Excerpt;
use self::numbers::{digits, mean_and_deviation};
use self::sound::{Sound, inputs};
use self::spectrogram::{MAX_STARTS, Search};
pub use self::tables::Tables;
use self::target::Target;

const USUAL_RATES: [u32; 7] = [16_000, 22_050, 32_000, 44_100, 48_000, 24_000, 8_000];
/// Nothing is nearer than this but by rounding.
const EXACT: f64 = 1e-3;
/// The most times that [`find`] reports progress.
pub const STEPS: u64 = 2 * MAX_STARTS as u64 + 1;

/// A user's tensor, whose values are finite and in row-major order.
#[derive(Debug, Clone, Copy)]
pub struct Tensor<'a> {
    pub shape: &'a [usize],
    pub values: &'a [f32],
}

impl Tensor<'_> {
    /// The shape without its axes of size 1.
    fn sizes(&self) -> Vec<usize> {
        self.shape.iter().copied().filter(|len| *len != 1).collect()
    }
}

/// What is known of how a tensor was made.
pub struct Evidence<'a> {
    pub audio: Audio,
    /// Whether `audio` is known to be at the model's rate already.
    pub is_at_model_rate: bool,
    /// The inputs of the first windows of `audio`.
    pub tensor: Tensor<'a>,
    /// Decides wherever the tensor cannot.
    pub card: &'a Tables,
    /// The axes of the network's input after the batch axis.
    pub input_rank: usize,
    /// The search ends at a [`relative_error`] that is below this.
    pub tolerance: f64,
}

/// The nearest front end that the search came to.
#[derive(Debug, Clone, PartialEq)]
pub struct Found {
    pub tables: Tables,
    /// The [`relative_error`] over the whole tensor.
    pub error: f64,
    /// Keys that could have other values and give this tensor, though not that of every recording.
    pub undecided: Vec<&'static str>,
    /// Whether `mean` or `std` is no round number and rests on one window, so that it may be a
    /// statistic of this recording and no constant.
    pub has_doubtful_constants: bool,
}

/// The root mean square of the differences, as a share of the standard deviation of `theirs`.
pub fn relative_error(ours: &[f32], theirs: &[f32]) -> f64 {
    let squares = ours.iter().zip(theirs).map(|(ours, theirs)| f64::from(ours - theirs).powi(2));
    let deviation = mean_and_deviation(theirs).1.max(f64::MIN_POSITIVE);
    (squares.sum::<f64>() / theirs.len() as f64).sqrt() / deviation
}

/// `None` if no front end gives as many values. `goes_on` is called after each step, and ends the
/// search early by answering false.
pub fn find(evidence: Evidence<'_>, goes_on: impl Fn() -> bool) -> Option<Found> {
    let Evidence { audio, is_at_model_rate, tensor, card, input_rank, tolerance } = evidence;
    let mut rates = vec![audio.rate];
    if !is_at_model_rate {
        rates = vec![card.audio.sample_rate];
        for rate in [audio.rate].into_iter().chain(USUAL_RATES) {
            rates.extend((!rates.contains(&rate)).then_some(rate));
        }
    }
    let excerpt = Excerpt::fullest(&audio, tensor, card);
    let sound = Sound::new(audio, &card.audio);
    let mut nearest = Nearest { sound: &sound, values: tensor.values, best: None };
    nearest.offer(waveform::search(&sound, tensor, card, &rates));

    // Within the tolerance, a further start may still be much nearer.
    let near_enough = EXACT.max(tolerance / 4.0);
    let mut is_wanted = true;
    for excerpt in std::iter::once(None).chain(excerpt.as_ref().map(Some)) {
        if is_wanted && nearest.error() > tolerance {
            Search::new(&sound, tensor, excerpt, card, &rates, input_rank).run(|offer| {
                nearest.offer(offer);
                is_wanted = goes_on();
                is_wanted && nearest.error() > near_enough
            });
        }
    }
    // These keep what the stages know nothing of, such as `resize`, and need no long tensor.
    let is_from_stages = nearest.error() <= tolerance
        || !nearest.offer(from_card(&sound, tensor, card, !is_at_model_rate));
    goes_on().then_some(())?;

    let (_, mut tables, count) = nearest.best.take()?;
    let target = Target::some_windows(&sound, tensor.values, count);
    if is_from_stages {
        tables = spelling::simplify(&target, tables, card);
    }
    let constants = tables.features.iter().flat_map(|own| [own.mean, own.std]).flatten();
    Some(Found {
        error: nearest.error_of(&tables, count)?,
        undecided: spelling::undecided(&target, &tables),
        has_doubtful_constants: count == 1 && constants.into_iter().any(|value| digits(value) > 2),
        tables,
    })
}

/// The best of the tables offered so far, with its error and its number of windows.
struct Nearest<'a> {
    sound: &'a Sound,
    values: &'a [f32],
    best: Option<(f64, Tables, usize)>,
}

impl Nearest<'_> {
    fn error(&self) -> f64 {
        self.best.as_ref().map_or(f64::INFINITY, |(error, ..)| *error)
    }

    fn error_of(&self, tables: &Tables, count: usize) -> Option<f64> {
        let ours = inputs(&tables.front_end()?, &self.sound.signal, &Vec::from_iter(0..count))?;
        (ours.len() == self.values.len()).then(|| relative_error(&ours, self.values))
    }

    /// Says whether the offer is the new best.
    fn offer(&mut self, offer: Option<(Tables, usize)>) -> bool {
        let scored =
            offer.and_then(|(tables, count)| Some((self.error_of(&tables, count)?, tables, count)));
        let better = scored.filter(|(error, ..)| *error < self.error());
        better.map(|better| self.best = Some(better)).is_some()
    }
}

/// Goes from the card through its [`likely_alternatives`], for as long as one is nearer.
fn from_card(
    sound: &Sound,
    tensor: Tensor<'_>,
    card: &Tables,
    is_resampled: bool,
) -> Option<(Tables, usize)> {
    const MAX_CHANGES: usize = 6;
    let len: usize = card.front_end()?.input_shape().iter().product();
    let count = tensor.values.len().is_multiple_of(len).then(|| tensor.values.len() / len)?;
    let target = Target::some_windows(sound, tensor.values, count);
    let mut best = card.clone();
    for _ in 0..MAX_CHANGES {
        let next = target.nearest(best.clone(), likely_alternatives(&best, is_resampled));
        if next == best {
            break;
        }
        best = next;
    }
    let rescaled = target.rescaled(&best).map(|(_, tables)| tables);
    Some((target.nearest(best, Vec::from_iter(rescaled)), count))
}
