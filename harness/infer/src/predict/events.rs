//! Detections as timed events, for Raven and Audacity.

use std::fmt::Write;

use chorus_audio::path_text;
use chorus_core::Span;
use chorus_events::{Detection as Event, detect};
use chorus_table::spreadsheet::guard;

use super::{Answer, Prediction, StartTime, Vocabulary};

/// For a class to which neither the command nor the system gives a threshold.
const DEFAULT_THRESHOLD: f32 = 0.5;

/// Each run of touching windows in which a class is present, in order of their starts.
pub(super) fn find(
    answer: &Answer<'_>,
    threshold: Option<f32>,
    background: &[usize],
) -> Vec<Event> {
    let present = answer.windows.iter().enumerate().flat_map(|(window, &span)| {
        let scores = answer.scores.row(window);
        let classes = answer.present(window, threshold, DEFAULT_THRESHOLD);
        let classes = classes.filter(|class| !background.contains(class));
        classes.map(move |class| Event { span, class, score: scores[class] })
    });
    detect(present, answer.scores.column_count())
}

/// The times that an editor shows, which differ from real ones in a time-expanded file.
fn in_file_time(span: Span, answer: &Answer<'_>) -> Span {
    answer.input.header.map_or(span, |header| header.in_file_time(span))
}

/// The part of the band `[low, high]` that the recording holds, as an editor shows it.
fn in_file_band([low, high]: [f64; 2], answer: &Answer<'_>) -> [f64; 2] {
    let Some(header) = answer.input.header else { return [low, high] };
    let nyquist = f64::from(header.rate) / 2.0;
    let band = if low < nyquist { [low, high.min(nyquist)] } else { [0.0, nyquist] };
    band.map(|hz| hz / header.expansion())
}

/// Neither format can quote, so a label must not hold their separators.
fn cell(text: &str) -> String {
    text.replace(['\t', '\n', '\r'], " ")
}

/// A selection table for one recording, with boxes across the band that the system listens to.
pub(super) fn raven(
    events: &[Event],
    answer: &Answer<'_>,
    prediction: &Prediction,
    vocabulary: &Vocabulary<'_>,
) -> String {
    let file = cell(&path_text(answer.input.path.file_name().unwrap_or_default().as_ref()));
    let channel = prediction.channel.map_or(1, |channel| channel + 1);
    let [low, high] = in_file_band(vocabulary.band_hz, answer);
    let offset = answer.start.and_then(StartTime::utc_offset_hours);
    let offset = offset.map(|hours| hours.to_string()).unwrap_or_default();

    let mut text = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tBegin File\tSpecies\tScore".to_owned();
    // Raven would work out its own `Begin Date` again, from the name alone.
    text += if prediction.datetime.is_some() { "\tDatetime\tUTC Offset (h)\n" } else { "\n" };
    for (number, Event { span, class, score }) in (1..).zip(events) {
        let Span { start, end } = in_file_time(*span, answer);
        _ = write!(
            text,
            "{number}\tSpectrogram 1\t{channel}\t{start:.6}\t{end:.6}\t{low:.1}\t{high:.1}\t{}\t{}\t{:.4}",
            guard(&file),
            guard(&cell(&vocabulary.system.classes[*class])),
            score.to_f32()
        );
        if prediction.datetime.is_some() {
            let clock = answer.start.map(|start| start.after(span.start)).unwrap_or_default();
            _ = write!(text, "\t{clock}\t{offset}");
        }
        text.push('\n');
    }
    text
}

/// Audacity passes over the score, which tells a dataset that these are not a person's labels.
pub(super) fn audacity(events: &[Event], answer: &Answer<'_>, classes: &[String]) -> String {
    let line = |Event { span, class, score }: &Event| {
        let (Span { start, end }, score) = (in_file_time(*span, answer), score.to_f32());
        format!("{start:.6}\t{end:.6}\t{}\t{score:.4}\n", cell(&classes[*class]))
    };
    events.iter().map(line).collect()
}
