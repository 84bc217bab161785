//! The front end of a tensor that holds samples: its rate, its resampler and its normalisation.

use chorus_audio::{Normalize, WaveformAxis};

use crate::numbers::lowest;
use crate::sound::Sound;
use crate::tables::{NORMALIZATIONS, RESAMPLERS};
use crate::target::Target;
use crate::{Tables, Tensor, windows};

/// The tables that come nearest, and the number of windows; `None` unless the tensor could be samples.
pub(crate) fn search(
    sound: &Sound,
    tensor: Tensor<'_>,
    card: &Tables,
    rates: &[u32],
) -> Option<(Tables, usize)> {
    let (count, len) = match tensor.sizes()[..] {
        [len] => (1, len),
        [count, len] if len > 8 * count => (count, len),
        _ => return None,
    };
    let layout = card.windows.layout.clone().or_else(|| {
        (tensor.shape.len() == 3).then(|| vec![WaveformAxis::Channels, WaveformAxis::Samples])
    });
    let first = Target::first_window(sound, tensor.values, count);
    let at_rate = |rate: u32| {
        let mut tables = Tables::one_window(rate, len, None);
        tables.audio = sound.spec.clone();
        (tables.audio.sample_rate, tables.windows.layout) = (rate, layout.clone());
        let normalized = |one: Normalize| tables.with(|own| own.windows.normalize = Some(one));
        first.nearest(tables.clone(), NORMALIZATIONS.map(normalized).into())
    };
    let (_, best) =
        lowest(rates.iter().map(|rate| at_rate(*rate)).map(|one| (first.distance(&one), one)))?;
    let resamplers = RESAMPLERS.map(|one| best.with(|own| own.audio.resampler = Some(one)));
    let best = first.nearest(best, resamplers.into());
    let all = Target::some_windows(sound, tensor.values, count);
    Some((windows::place(&all, &best, count, sound, card), count))
}
