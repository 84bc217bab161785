//! Where a recording's windows start.

use std::collections::BTreeSet;

use chorus_core::encode::{Choice, Encode, fill};
use chorus_core::{Error, Result};

use super::{MAX_WINDOW_SAMPLES, Tail, WindowSpec, samples_in};
use crate::check::{checked, optional, unused};

const MAX_COUNT: usize = 10_000;
/// A smaller hop would multiply the work without telling more.
const MAX_HOPS_PER_WINDOW: usize = 1_000;

/// The samples by which rounding a time, and resampling a recording, can move a window's start.
const ROUNDING: f64 = 0.75;

/// Lengths are in samples.
pub(super) struct Placement {
    pub size: usize,
    spacing: Spacing,
    pub shift: isize,
    /// The card's windows start at multiples of this: one, or for patches a frame's hop.
    pub unit: usize,
}

enum Spacing {
    Count(usize),
    Hop { hop: usize, tail: Tail, min_tail: usize },
}

impl Placement {
    /// `unit` is the hop of a frame where the windows are patches, and otherwise one.
    pub fn new(spec: &WindowSpec, rate: u32, unit: usize) -> Result<Self> {
        let seconds = |samples: usize| samples as f64 / f64::from(rate);
        unused("max_seconds", &spec.max_seconds, "without whole = true")?;
        let (length, hop_seconds) = match (spec.seconds, spec.frames) {
            (Some(length), None) => {
                unused("hop_frames", &spec.hop_frames, "without `frames`")?;
                (length, spec.hop_seconds)
            }
            (None, Some(frames)) => {
                unused(
                    "hop_seconds",
                    &spec.hop_seconds,
                    "with `frames`, which takes `hop_frames`",
                )?;
                checked("frames", frames, 1..=MAX_WINDOW_SAMPLES / unit)?;
                let hops = frames.div_ceil(MAX_HOPS_PER_WINDOW)..=86_400 * rate as usize / unit;
                let hop = optional("hop_frames", spec.hop_frames, hops)?;
                (seconds(frames * unit), hop.map(|hop| seconds(hop * unit)))
            }
            (Some(_), Some(_)) => {
                let error = Error::input("`seconds` and `frames` are two ways to give a length");
                return Err(error.help("keep one of them").at("frames"));
            }
            (None, None) => {
                let error = Error::input("the windows have no length");
                return Err(error.help("add `seconds` as in training, or `whole = true` if it took whole recordings").at("seconds"));
            }
        };
        let size =
            samples_in(checked("seconds", length, seconds(1)..=seconds(MAX_WINDOW_SAMPLES))?, rate);
        if spec.tail != Some(Tail::Pad) {
            unused("min_tail_seconds", &spec.min_tail_seconds, "without tail = \"pad\"")?;
        }
        let spacing = match (spec.count, hop_seconds) {
            (Some(_), Some(_)) => {
                let key = if spec.frames.is_some() { "hop_frames" } else { "hop_seconds" };
                let error =
                    Error::input(format!("`count` and `{key}` are two ways to place windows"));
                return Err(error.help("keep one of them").at(key));
            }
            (Some(count), None) => {
                unused("tail", &spec.tail, "with `count`")?;
                Spacing::Count(checked("count", count, 1..=MAX_COUNT)?)
            }
            (None, hop) => {
                let hop = optional(
                    "hop_seconds",
                    hop,
                    seconds(size.div_ceil(MAX_HOPS_PER_WINDOW))..=86_400.0,
                )?;
                let min_tail = optional("min_tail_seconds", spec.min_tail_seconds, 0.0..=length)?;
                Spacing::Hop {
                    hop: hop.map_or(size, |hop| samples_in(hop, rate)),
                    tail: spec.tail.unwrap_or_default(),
                    min_tail: min_tail.map_or(0, |least| samples_in(least, rate)),
                }
            }
        };
        Ok(Self { size, spacing, shift: 0, unit })
    }

    /// From one window's start to the next, where that does not depend on the recording.
    pub fn hop(&self) -> Option<usize> {
        if let Spacing::Hop { hop, .. } = self.spacing { Some(hop) } else { None }
    }

    /// At least one start, in rising order; neighbours may be equal. Each of the `labelled` starts
    /// is among them, to the nearest sample, before any shift. True marks those that only a label asks for.
    pub fn starts(&self, len: usize, labelled: &[f64]) -> Vec<(usize, bool)> {
        let own = self.unshifted_starts(len);
        let is_missing = |start: &&f64| {
            let next = own.partition_point(|own| (*own as f64) < **start - ROUNDING);
            own.get(next).is_none_or(|own| *own as f64 > **start + ROUNDING)
        };
        let missing = labelled.iter().filter(is_missing).map(|start| start.round() as usize);
        let missing: BTreeSet<usize> = missing.filter(|start| *start < len).collect();
        let mut starts: Vec<_> = own.into_iter().map(|start| (start, false)).collect();
        starts.extend(missing.into_iter().map(|start| (start, true)));
        starts.sort();
        // A shift never adds padding: a padded tail may move back, but not on.
        let spare = len.saturating_sub(self.size);
        let shifted = |start: usize| start.saturating_add_signed(self.shift).min(spare.max(start));
        starts.into_iter().map(|(start, is_added)| (shifted(start), is_added)).collect()
    }

    /// The number of [`Placement::starts`], without listing a long recording's.
    pub fn count(&self, len: usize) -> usize {
        let (hops, hop) =
            self.hop().map_or((0, 0), |hop| (len.saturating_sub(self.size) / hop, hop));
        hops + self.unshifted_starts(len - hops * hop).len()
    }

    fn unshifted_starts(&self, len: usize) -> Vec<usize> {
        let spare = len.saturating_sub(self.size);
        let (hop, tail, min_tail) = match self.spacing {
            Spacing::Count(count) => {
                let start =
                    |index: usize| index * spare / (count - 1).max(1) / self.unit * self.unit;
                return (0..count).map(start).collect();
            }
            Spacing::Hop { hop, tail, min_tail } => (hop, tail, min_tail),
        };
        let mut starts: Vec<usize> = (0..=spare).step_by(hop).collect();
        let next = starts.len() * hop;
        // Under 1% of a window is a sliver, which gets no vote.
        let counts = |samples: usize| 100 * samples >= self.size;
        let padded_tail = len.saturating_sub(next);
        match tail {
            _ if !counts(spare % hop) => {}
            Tail::Align => starts.push(spare),
            Tail::Pad if counts(padded_tail) && padded_tail >= min_tail => starts.push(next),
            Tail::Pad | Tail::Drop => {}
        }
        starts
    }

    pub fn summary(&self, rate: u32) -> String {
        let seconds = |samples: usize| (samples as f64 / f64::from(rate) * 1e3).round() / 1e3;
        match self.spacing {
            Spacing::Count(count) => format!("{count} × {} s", seconds(self.size)),
            Spacing::Hop { hop, .. } => {
                format!("{} s every {} s", seconds(self.size), seconds(hop))
            }
        }
    }
}

/// Where windows of `size` samples start in `len` samples under `hop_seconds`'s default rule.
///
/// # Panics
/// If `hop` is zero.
pub fn window_starts(len: usize, size: usize, hop: usize) -> Vec<usize> {
    let spacing = Spacing::Hop { hop, tail: Tail::Align, min_tail: 0 };
    Placement { size, spacing, shift: 0, unit: 1 }.unshifted_starts(len)
}

impl Encode for Placement {
    fn encode(&self, out: &mut String) {
        // The features say what the unit is.
        let Self { size, spacing, shift, unit: _ } = self;
        fill(out, "Placement { size: $, spacing: $, shift: $ }", &[size, spacing, shift]);
    }
}

impl Encode for Spacing {
    fn encode(&self, out: &mut String) {
        match self {
            Self::Count(count) => fill(out, "Count($)", &[count]),
            Self::Hop { hop, tail, min_tail } => {
                fill(out, "Hop { hop: $, tail: $, least_tail: $ }", &[hop, &Choice(tail), min_tail])
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_is_that_of_the_starts() {
        for keys in
            ["count = 3", "hop_seconds = 0.3", "hop_seconds = 1.7\ntail = 'pad'", "tail = 'drop'"]
        {
            let spec = toml::from_str(&format!("seconds = 1\n{keys}")).unwrap();
            let placement = Placement::new(&spec, 100, 1).unwrap();
            (1..900).for_each(|len| {
                assert_eq!(placement.count(len), placement.starts(len, &[]).len(), "{keys}: {len}")
            });
        }
    }
}
