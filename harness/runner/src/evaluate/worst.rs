//! The recordings in which the best system makes most mistakes, with their events over a spectrogram.

use std::cmp::Reverse;

use chorus_core::{Result, Span};
use chorus_events::{Judged, Outcome, judge};
use chorus_record::{Tables, TimelineEvent, TimelinePicture};
use rayon::prelude::*;

use super::Collected;
use super::media::{best_cell, open_for_excerpts, picture_of_width, samples_of};
use crate::plan::Plan;

const MAX_RECORDINGS: usize = 4;
const WIDTH: usize = 600;
/// A picture is as long as this many events of the usual length, so that each can be seen.
const EVENTS_ACROSS: f64 = 60.0;
const MIN_SECONDS: f64 = 2.0;
/// Bounds the memory, and the audio behind one column of the picture.
const MAX_SAMPLES: f64 = 6e6;

pub(super) fn gather(
    plan: &Plan,
    Collected { scored, scores, timelines, .. }: &Collected<'_>,
    tables: &Tables,
) -> Result<Vec<TimelinePicture>> {
    let Some(best) = best_cell(plan, tables).filter(|_| !timelines.systems.is_empty()) else {
        return Ok(Vec::new());
    };
    let mut clean = scores.blocks.iter().step_by(plan.conditions.trials.len());
    let system = clean.position(|block| block.cell == *best).expect("the best cell was scored");
    let pairs = timelines.of_system(system).into_par_iter();
    let judged = pairs.map(|(own, reference)| judge(own, reference, plan.suite.threshold));
    let mut worst: Vec<_> = judged.zip(&scored.recordings).collect();
    worst.retain(|(events, _)| events.iter().any(is_mistake));
    worst.sort_by_cached_key(|(events, (recording, _))| {
        (Reverse(events.iter().filter(|event| is_mistake(event)).count()), &recording.clip.id)
    });
    worst.truncate(MAX_RECORDINGS);

    let pictures = worst.par_iter().map(|(events, scored)| {
        let (recording, facts) = scored;
        let longest = MAX_SAMPLES / f64::from(recording.header.rate);
        let shown = stretch_to_show(events, facts.seconds, longest);
        // What is shown must be what was scored.
        let spectrogram = recording.file.while_unchanged(|| -> Result<_> {
            let signal = open_for_excerpts(plan, scored)?;
            let samples = samples_of(shown, signal.rate(), signal.sample_count());
            Ok(picture_of_width(&signal.excerpt(samples)?, shown.start, WIDTH))
        })??;
        let count = |outcome| events.iter().filter(|event| event.outcome == outcome).count();
        let within = events.iter().filter(|event| event.span.overlap(shown) > 0.0);
        let named = within.map(|&Judged { span, class, outcome }| TimelineEvent {
            class: scores.classes[class].clone(),
            start_s: span.start,
            end_s: span.end,
            outcome,
        });
        Ok(TimelinePicture {
            system: best.system.clone(),
            file: recording.clip.name.clone(),
            found: count(Outcome::Found),
            missed: count(Outcome::Missed),
            false_alarms: count(Outcome::FalseAlarm),
            events: named.collect(),
            spectrogram,
        })
    });
    pictures.collect()
}

fn is_mistake(event: &Judged) -> bool {
    event.outcome.is_mistake()
}

/// The stretch of a recording of `seconds` in which most mistakes start. There is at least one.
fn stretch_to_show(events: &[Judged], seconds: f64, longest: f64) -> Span {
    let mut lengths: Vec<f64> = events.iter().map(|event| event.span.seconds()).collect();
    lengths.sort_by(f64::total_cmp);
    let wanted = EVENTS_ACROSS * lengths[lengths.len() / 2];
    let length = wanted.max(MIN_SECONDS).min(longest).min(seconds);

    let mistakes = events.iter().filter(|event| is_mistake(event));
    let mut starts: Vec<f64> = mistakes.map(|event| event.span.start).collect();
    starts.sort_by(f64::total_cmp);
    // The margins keep the first and the last mistake off the picture's edges.
    let last_after =
        |first: usize| starts.partition_point(|own| *own <= starts[first] + 0.8 * length) - 1;
    let first = (0..starts.len()).rev().max_by_key(|first| last_after(*first) - first).unwrap_or(0);
    let middle = starts[first].midpoint(starts[last_after(first)]);
    let start = (middle - length / 2.0).clamp(0.0, seconds - length);
    Span { start, end: start + length }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_recording_is_shown_where_its_mistakes_are_densest() {
        let event = |(start, outcome): (f64, Outcome)| Judged {
            span: Span { start, end: start + 0.5 },
            class: 0,
            outcome,
        };
        let found = [100.0, 101.0, 102.0].map(|start| (start, Outcome::Found));
        let mistakes = [10.0, 2000.0, 2010.0].map(|start| (start, Outcome::FalseAlarm));
        let events: Vec<Judged> = found.into_iter().chain(mistakes).map(event).collect();
        assert_eq!(stretch_to_show(&events, 3600.0, 300.0), Span { start: 1990.0, end: 2020.0 });
        assert_eq!(stretch_to_show(&events, 2012.0, 20.0), Span { start: 1992.0, end: 2012.0 });
    }
}
