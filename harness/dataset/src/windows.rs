//! From timed events to the labels of windows.

use chorus_audio::window_starts;
use chorus_core::{Error, Result, Span, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Clip, Dataset, Event};

/// Shorter windows and hops are a mistake of units, and would fill the memory.
const MIN_SECONDS: f64 = 0.01;
/// Times closer than this are equal, whatever rounding has done to them.
const TOLERANCE: f64 = 1e-6;

/// The `[windows]` table of a dataset file.
#[derive(Debug, Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WindowRule {
    pub seconds: Option<f64>,
    hop_seconds: Option<f64>,
    /// The share of the event or the window, whichever is shorter, that the two must have in common.
    min_overlap: Option<f64>,
    /// Whether the rows of the labels are the windows, and nothing else is scored.
    #[serde(default)]
    pub listed: bool,
}

impl WindowRule {
    pub fn check(&self) -> Result<()> {
        for (key, seconds) in [("seconds", self.seconds), ("hop_seconds", self.hop_seconds)] {
            if let Some(seconds) =
                seconds.filter(|seconds| !(seconds.is_finite() && *seconds >= MIN_SECONDS))
            {
                return Err(Error::input(format!("`{key}` is {seconds}"))
                    .help(format!("give at least {MIN_SECONDS} s"))
                    .at(key));
            }
        }
        if let Some(share) = self.min_overlap.filter(|share| !(0.0..=1.0).contains(share)) {
            return Err(Error::input(format!("`min_overlap` is {share}"))
                .help("give a share from 0 (any overlap counts) to 1")
                .at("min_overlap"));
        }
        match (self.listed, self.seconds, self.hop_seconds.or(self.min_overlap)) {
            (false, None, _) => Err(Error::input("the windows have no length")
                .help("add `seconds`, or `listed = true` if each row of the labels is a window")),
            (true, _, Some(_)) => {
                Err(Error::input("listed windows have no hop and no overlap rule")
                    .help("remove `hop_seconds` and `min_overlap`")
                    .at("listed"))
            }
            _ => Ok(()),
        }
    }

    fn spans(&self, size: f64, length: f64) -> Vec<Span> {
        spans(size, self.hop_seconds.unwrap_or(size), length)
    }

    /// Each window with the seconds that each of its labels fills, in ascending order of label.
    /// Windows that hold an unlabelled event are left out.
    fn tile(&self, clip: &Clip, size: f64, length: f64) -> Vec<(Span, Vec<(usize, f64)>)> {
        let spans = self.spans(size, length);
        let mut labels = vec![Some(Vec::new()); spans.len()];
        let labelled = clip
            .events
            .iter()
            .filter(|event| event.label.is_some())
            .map(|event| (event.span, event.label));
        for (event, label) in labelled.chain(clip.unlabelled.iter().map(|&span| (span, None))) {
            // What lies past the end of the audio cannot be heard, and so does not count.
            let clipped = Span { end: event.end.min(length), ..event };
            let near = spans.partition_point(|window| window.end < clipped.start)
                ..spans.partition_point(|window| window.start <= clipped.end);
            for index in near.filter(|&index| self.counts(clipped, spans[index], length)) {
                match (label, &mut labels[index]) {
                    (Some(label), Some(labels)) => {
                        add(labels, label, spans[index].overlap(clipped))
                    }
                    (_, unknown) => *unknown = None,
                }
            }
        }
        spans.into_iter().zip(labels).filter_map(|(span, labels)| Some((span, labels?))).collect()
    }

    fn counts(&self, event: Span, window: Span, length: f64) -> bool {
        if event.seconds() <= TOLERANCE {
            let is_last = window.end >= length - TOLERANCE;
            return event.start >= window.start - TOLERANCE
                && event.start < window.end + if is_last { TOLERANCE } else { -TOLERANCE };
        }
        let needed = self.min_overlap.unwrap_or(0.5) * event.seconds().min(window.seconds());
        window.overlap(event) >= (needed - TOLERANCE).max(TOLERANCE)
    }
}

impl Dataset {
    /// Whether windows are scored instead of clips.
    pub fn has_windows(&self) -> bool {
        self.window_rule.is_some()
    }

    /// Whether its windows are laid from end to end of each recording, and not listed with the labels.
    pub fn tiles_windows(&self) -> bool {
        self.window_rule.is_some_and(|rule| !rule.listed)
    }

    /// All its windows in so many `seconds`, with a label or without. None unless it [tiles](Self::tiles_windows) them.
    pub fn tiles(&self, seconds: f64) -> Vec<Span> {
        let rule = self.window_rule.filter(|rule| !rule.listed);
        let tiles = |rule: WindowRule| Some(rule.spans(rule.seconds?, seconds));
        rule.and_then(tiles).unwrap_or_default()
    }

    /// The scored windows of a clip that lasts `seconds`, each with its ascending labels (exactly
    /// one unless the task is multi-label). `None` where whole clips are scored.
    pub fn windows(&self, clip: &Clip, seconds: f64) -> Option<Vec<(Span, Vec<usize>)>> {
        let rule = self.window_rule?;
        let windows = match rule.seconds.filter(|_| !rule.listed) {
            Some(size) => rule.tile(clip, size, seconds),
            None => listed(&clip.events, seconds),
        };
        let labelled = |(span, filled): (Span, Vec<_>)| Some((span, self.window_labels(&filled)?));
        Some(windows.into_iter().filter_map(labelled).collect())
    }

    /// `None` for a window that cannot be scored, since it needs a class and has none.
    fn window_labels(&self, filled: &[(usize, f64)]) -> Option<Vec<usize>> {
        let labels = filled.iter().map(|&(label, _)| label);
        if self.task == Task::Multilabel {
            return Some(labels.collect());
        }
        let positive = labels.into_iter().find(|&label| Some(label) == self.positive);
        let longest =
            filled.iter().rev().max_by(|a, b| a.1.total_cmp(&b.1)).map(|&(label, _)| label);
        positive.or(longest).or(self.background).map(|label| vec![label])
    }
}

/// Placed by the rule that places a model's windows, with microseconds for samples.
fn spans(size: f64, hop: f64, length: f64) -> Vec<Span> {
    let [length, size, hop] = [length, size.min(length), hop.min(length.max(1.0))]
        .map(|seconds| (seconds * 1e6).round() as usize);
    let span = |start: usize| Span {
        start: start as f64 / 1e6,
        end: length.min(start + size) as f64 / 1e6,
    };
    window_starts(length, size, hop).into_iter().map(span).collect()
}

fn listed(events: &[Event], length: f64) -> Vec<(Span, Vec<(usize, f64)>)> {
    let rows = events
        .chunk_by(|a, b| a.span == b.span)
        .filter(|rows| rows[0].span.start < length - TOLERANCE);
    let window = |rows: &[Event]| {
        let mut labels = Vec::new();
        rows.iter().filter_map(|row| row.label).for_each(|label| add(&mut labels, label, 0.0));
        (Span { end: rows[0].span.end.min(length), ..rows[0].span }, labels)
    };
    rows.map(window).collect()
}

fn add(labels: &mut Vec<(usize, f64)>, label: usize, seconds: f64) {
    match labels.binary_search_by_key(&label, |&(label, _)| label) {
        Ok(index) => labels[index].1 += seconds,
        Err(index) => labels.insert(index, (label, seconds)),
    }
}
