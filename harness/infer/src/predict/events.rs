//! Detections as timed events, for Raven and Audacity.

use std::fmt::Write;

use chorus_events::{Detection as Event, detect};
use chorus_table::spreadsheet::guard;

use super::Answer;

/// For a class to which neither the command nor the system gives a threshold.
const DEFAULT_THRESHOLD: f32 = 0.5;

/// Each run of touching windows in which a class is present, in order of their starts.
/// Times are those that an editor shows, which differ from real ones in a time-expanded file.
pub(super) fn find(answer: &Answer<'_>, threshold: Option<f32>) -> Vec<Event> {
    let present = answer.windows.iter().enumerate().flat_map(|(window, &span)| {
        let scores = answer.scores.row(window);
        let classes = answer.present(window, threshold, DEFAULT_THRESHOLD);
        classes.map(move |class| Event { span, class, score: scores[class] })
    });
    let mut events = detect(present, answer.scores.column_count());
    if let Some(header) = answer.input.header {
        events.iter_mut().for_each(|event| event.span = header.in_file_time(event.span));
    }
    events
}

/// Neither format can quote, so a label must not hold their separators.
fn cell(text: &str) -> String {
    text.replace(['\t', '\n', '\r'], " ")
}

/// A selection table for one recording, with boxes across the band that the system listens to.
/// `channel` counts from 1.
pub(super) fn raven(
    events: &[Event],
    classes: &[String],
    file: &str,
    channel: usize,
    [low, high]: [f64; 2],
) -> String {
    let mut text = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tBegin File\tSpecies\tScore\n".to_owned();
    for (number, Event { span, class, score }) in (1..).zip(events) {
        _ = writeln!(
            text,
            "{number}\tSpectrogram 1\t{channel}\t{:.6}\t{:.6}\t{low:.1}\t{high:.1}\t{}\t{}\t{:.4}",
            span.start,
            span.end,
            guard(&cell(file)),
            guard(&cell(&classes[*class])),
            score.to_f32()
        );
    }
    text
}

/// Audacity passes over the score, which tells a dataset that these are not a person's labels.
pub(super) fn audacity(events: &[Event], classes: &[String]) -> String {
    events
        .iter()
        .map(|Event { span, class, score }| {
            let score = score.to_f32();
            format!("{:.6}\t{:.6}\t{}\t{score:.4}\n", span.start, span.end, cell(&classes[*class]))
        })
        .collect()
}
