//! Audacity label tracks: start, end and text. Audacity puts tabs between them and writes no
//! heading, but spreadsheets and scripts save them with headings, quotes and other separators.

use std::path::Path;

use chorus_core::files::display_path;
use chorus_core::{Error, Result, Span};
use chorus_table::split_line;

use super::{Annotation, AnnotationFile};
use crate::detections::{Author, is_score};

/// The comma comes late, since it may be a decimal mark.
const SEPARATORS: [u8; 5] = *b"\t;|, ";
const START_WORDS: [&str; 5] = ["start", "begin", "onset", "from", "tmin"];
const END_WORDS: [&str; 5] = ["end", "stop", "offset", "to", "tmax"];
const DURATION_WORDS: [&str; 4] = ["duration", "dur", "length", "delta"];
const LABEL_WORDS: [&str; 9] = [
    "label",
    "labels",
    "eventlabel",
    "species",
    "annotation",
    "class",
    "text",
    "commonname",
    "name",
];
const FILE_WORDS: [&str; 4] = ["file", "filename", "filepath", "path"];
const OTHER_UNITS: [&str; 8] =
    ["ms", "msec", "milliseconds", "sample", "samples", "frame", "frames", "min"];

/// Whether the opening of a file shows it to be a label track, whatever it is called.
pub(super) fn is_track(opening: &str) -> bool {
    let Some(first) = opening.lines().find(|line| !line.trim().is_empty()) else { return true };
    if Columns::BARE.read(first, b'\t').is_some() && first.contains('\t') {
        return true;
    }
    let track = Track::read(opening);
    match &track.header {
        // A table that names its recordings is a manifest.
        Some(header) => header.columns.file.is_none(),
        None => {
            let has_text = |line: &Line| !line.label.is_empty() && seconds(&line.label).is_none();
            track.is_sound() && track.lines.iter().any(|(_, line)| has_text(line))
        }
    }
}

/// Whether a file can be nothing but a label track, given that it is named after a recording.
pub(super) fn could_be_track(text: &str) -> bool {
    let track = Track::read(text);
    // Under a heading that is not known, columns of numbers may be measurements.
    track.header.is_some() || (track.is_sound() && track.titles == 0)
}

/// Whether a line has two numbers, and so may be an event in a form that is not known.
pub(super) fn has_times(line: &str) -> bool {
    let has_two = |marks: &[char]| line.split(marks).filter_map(seconds).nth(1).is_some();
    has_two(&['\t', ';', '|', ' ', '"']) || has_two(&[',', '"'])
}

pub(super) fn parse(path: &Path, text: &str) -> (Author, Result<AnnotationFile>) {
    let track = Track::read(text);
    let author = track.author();
    if let Some(line) = track.faults.first() {
        let error = Error::input("this is not an Audacity label")
            .context(format!("{}:{line}", display_path(path)))
            .help("each line is a start and an end in seconds, and a text, with tabs between them");
        return (author, Err(error));
    }
    let mut file = AnnotationFile { rows_given: track.rows_given, ..AnnotationFile::default() };
    if let Some(Header { headings, columns, .. }) = &track.header {
        let used = [Some(columns.start), Some(columns.end), columns.label, columns.file];
        for (column, heading) in headings.iter().enumerate() {
            file.columns.add(heading, used.contains(&Some(column)));
        }
    }
    file.left_out = track.left_out;
    let mark = |(line, Line { span, label, recording, .. })| Annotation {
        line,
        span,
        label,
        recording,
        runs_into: None,
        is_on_another_channel: false,
    };
    file.marks = track.lines.into_iter().map(mark).collect();
    (author, Ok(file))
}

/// A file's lines, by what they are.
#[derive(Default)]
struct Track {
    header: Option<Header>,
    lines: Vec<(usize, Line)>,
    left_out: Vec<(usize, &'static str)>,
    /// The lines above the labels that are neither comments nor a known header.
    titles: usize,
    faults: Vec<usize>,
    rows_given: usize,
}

struct Line {
    span: Span,
    label: String,
    recording: Option<String>,
    score: Option<String>,
}

impl Track {
    fn read(text: &str) -> Self {
        let mut track = Self::default();
        let is_blank = |line: &str| line.chars().all(|c| c.is_whitespace() || ",;|\"".contains(c));
        for (number, text) in (1..).zip(text.lines()).filter(|(_, line)| !is_blank(line)) {
            track.rows_given += 1;
            let line = match &track.header {
                Some(header) => header.read(text),
                None => SEPARATORS.into_iter().find_map(|mark| Columns::BARE.read(text, mark)),
            };
            match line {
                Some(line) => track.lines.push((number, line)),
                None => track.add_other(number, text),
            }
        }
        track
    }

    fn add_other(&mut self, number: usize, text: &str) {
        let bare = text.trim_start_matches([' ', '"']);
        let is_above_labels = self.lines.is_empty() && self.header.is_none();
        let rule = if bare.starts_with('\\') {
            "the frequencies of the label above"
        } else if is_above_labels && let Some(header) = Header::find(text) {
            self.header = Some(header);
            "a heading"
        } else if self.header.as_ref().is_some_and(|header| header.text == text) {
            "a heading"
        } else if bare.starts_with('#') {
            "a title or a comment"
        } else if is_above_labels && is_title(bare) {
            self.titles += 1;
            "a title or a comment"
        } else {
            return self.faults.push(number);
        };
        self.left_out.push((number, rule));
    }

    fn is_sound(&self) -> bool {
        self.faults.is_empty()
            && !self.lines.is_empty()
            && self.lines.iter().all(|(_, line)| line.span.start <= line.span.end)
    }

    fn author(&self) -> Author {
        if let Some(author) =
            self.header.as_ref().and_then(|header| Author::of_headings(&header.headings))
        {
            return author;
        }
        let scores = self.lines.iter().map(|(_, line)| line.score.as_deref().unwrap_or_default());
        let has_decimals = scores.clone().any(|score| score.contains(['.', ',']));
        match Author::of_scores(scores) {
            // Audacity itself writes nothing after the text.
            Author::Unknown if has_decimals && self.header.is_none() => Author::Detector,
            author => author,
        }
    }
}

/// Neither a damaged label, nor a heading that would change what the numbers below it mean.
fn is_title(line: &str) -> bool {
    let lowered = line.to_lowercase();
    let mut words = lowered.split(|c: char| !c.is_alphabetic());
    let names_a_time = words.clone().any(|word| START_WORDS[..3].contains(&word));
    let has_other_times = names_a_time
        && words.any(|word| OTHER_UNITS.contains(&word) || DURATION_WORDS.contains(&word));
    let has_an_end = |&separator: &u8| {
        split_line(line, separator).get(1).is_some_and(|cell| seconds(cell).is_some())
    };
    let is_damaged =
        line.starts_with(char::is_numeric) || has_times(line) || b"\t;|,".iter().any(has_an_end);
    !is_damaged && !has_other_times
}

struct Header {
    text: String,
    separator: u8,
    headings: Vec<String>,
    columns: Columns,
}

impl Header {
    fn find(text: &str) -> Option<Self> {
        SEPARATORS.into_iter().find_map(|separator| {
            let headings = cells(text.trim_start_matches('#'), separator);
            let words: Vec<String> = headings.iter().map(|heading| word_of(heading)).collect();
            let find = |names: &[&str]| {
                names.iter().find_map(|name| words.iter().position(|word| word == name))
            };
            let (start, end) = (find(&START_WORDS)?, find(&END_WORDS));
            let mut columns = Columns {
                start,
                end: end.or(find(&DURATION_WORDS))?,
                end_is_duration: end.is_none(),
                label: find(&LABEL_WORDS),
                file: find(&FILE_WORDS),
                score: headings.iter().position(|heading| is_score(heading)),
            };
            let taken = [Some(start), Some(columns.end), columns.file, columns.score];
            let others: Vec<usize> = (0..words.len())
                .filter(|at| !taken.contains(&Some(*at)) && !words[*at].is_empty())
                .collect();
            match (columns.label, &others[..]) {
                (None, &[only]) => columns.label = Some(only),
                (None, [_, _, ..]) => return None,
                _ => {}
            }
            // A sentence may hold "from" and "to".
            let is_sentence = separator == b' ' && others.len() > 1;
            (!is_sentence).then(|| Self { text: text.to_owned(), separator, headings, columns })
        })
    }

    fn read(&self, text: &str) -> Option<Line> {
        let (mut cells, width) = (cells(text, self.separator), self.headings.len());
        if self.separator == b' ' && self.columns.label == Some(width - 1) && cells.len() > width {
            let label = cells.split_off(width - 1).join(" ");
            cells.push(label);
        }
        // A further cell may be a row's number or half of a decimal, and so shift the others.
        (cells.len() <= width).then(|| self.columns.line(&cells))?
    }
}

/// What `Start time (s)` and `start_s` have in common.
fn word_of(heading: &str) -> String {
    let mut word: String = heading.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
    let times = || START_WORDS.iter().chain(&END_WORDS).chain(&DURATION_WORDS);
    let is_seconds = |rest: &str| {
        ["", "s", "sec", "secs", "seconds"].contains(&rest.strip_prefix("time").unwrap_or(rest))
    };
    if let Some(time) = times().find(|time| word.strip_prefix(**time).is_some_and(is_seconds)) {
        word.truncate(time.len());
    }
    word
}

struct Columns {
    start: usize,
    end: usize,
    end_is_duration: bool,
    label: Option<usize>,
    file: Option<usize>,
    score: Option<usize>,
}

impl Columns {
    /// Those of a file without a heading. BirdNET-Analyzer and `bench predict` add the score.
    const BARE: Self = Self {
        start: 0,
        end: 1,
        end_is_duration: false,
        label: Some(2),
        file: None,
        score: Some(3),
    };

    fn read(&self, text: &str, separator: u8) -> Option<Line> {
        let mut cells = cells(text, separator);
        let is_number = |cell: &String| seconds(cell).is_some();
        if separator == b' ' && cells.len() > 3 && !is_number(&cells[2]) {
            let score = cells.pop_if(|last| last.contains('.') && is_number(last));
            let label = cells.split_off(2).join(" ");
            cells.extend([label].into_iter().chain(score));
        }
        match &cells[..] {
            // Early versions wrote a point label with a single time.
            [time, label] if separator == b'\t' && !is_number(label) => {
                self.line(&[time.clone(), time.clone(), label.clone()])
            }
            // Further numbers may be a row's number, frequencies or halves of decimals.
            [_, _, label, rest @ ..] if is_number(label) && rest.len() > 1 => None,
            [_, _, label, last] if !is_number(last) && (is_number(label) || separator != b'\t') => {
                None
            }
            [_, _, _, _, _, ..] if separator != b'\t' => None,
            _ => self.line(&cells),
        }
    }

    fn line(&self, cells: &[String]) -> Option<Line> {
        let cell =
            |column: Option<usize>| cells.get(column?).filter(|cell| !cell.is_empty()).cloned();
        let (start, end) = (seconds(cells.get(self.start)?)?, seconds(cells.get(self.end)?)?);
        Some(Line {
            span: Span { start, end: if self.end_is_duration { start + end } else { end } },
            label: cell(self.label).unwrap_or_default(),
            recording: cell(self.file),
            score: cell(self.score),
        })
    }
}

fn cells(line: &str, separator: u8) -> Vec<String> {
    if separator != b' ' {
        return split_line(line, separator);
    }
    // A tab at the start follows an empty cell, which must not be closed up.
    let line = if line.starts_with('\t') { "" } else { line };
    let mut cells = split_line(&line.replace('\t', " "), separator);
    cells.retain(|cell| !cell.is_empty());
    cells
}

/// Seconds or `h:mm:ss`. Audacity writes the locale's decimal mark, and never separates thousands.
fn seconds(cell: &str) -> Option<f64> {
    let cell = cell.replace(',', ".");
    let total = cell
        .splitn(3, ':')
        .try_fold(0.0, |total, part| Some(total * 60.0 + part.parse::<f64>().ok()?));
    total.filter(|seconds| seconds.is_finite())
}
