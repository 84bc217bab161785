//! The window of each row, from whichever columns give its times.

use chorus_core::{Error, Result, Span};

use super::headings::Headings;

const START: [&str; 10] = [
    "start",
    "start_time",
    "begin time",
    "begin",
    "onset",
    "onset_time",
    "time_start",
    "t_start",
    "t_min",
    "window_start",
];
const END: [&str; 8] =
    ["end", "end_time", "stop", "stop_time", "time_end", "t_end", "t_max", "window_end"];
const DURATION: [&str; 3] = ["duration", "delta time", "length"];
/// The end beside an onset, as in DCASE, and the start beside a duration, as in Kaleidoscope.
const OFFSET: [&str; 2] = ["offset", "offset_time"];
/// In a Raven table of several files, `Begin Time` runs on from file to file, and this does not.
const FILE_OFFSET: [&str; 1] = ["file offset"];
/// What may follow a heading, and how many of that unit make a second.
const UNITS: [(&str, f64); 6] =
    [("s", 1.0), ("", 1.0), ("sec", 1.0), ("secs", 1.0), ("seconds", 1.0), ("ms", 1000.0)];
/// BirdCLEF's window length, used if no recording has two rows from which to measure it.
const KAGGLE_WINDOW_SECONDS: f64 = 5.0;
/// Two columns that differ by no more than their rounding give the same time.
const SAME_SECONDS: f64 = 0.0011;

/// The window of a row that only says that nothing was found in its recording.
pub(super) const NO_WINDOW: Span = Span { start: 0.0, end: 0.0 };

/// The seconds in a column; NaN where a cell is empty.
struct Times {
    column: usize,
    seconds: Vec<f64>,
}

impl Times {
    fn agrees_with(&self, other: &Self) -> bool {
        let differs = |(a, b): (&f64, &f64)| (a - b).abs() > SAME_SECONDS;
        !self.seconds.iter().zip(&other.seconds).any(differs)
    }
}

/// The free columns that are headed like times.
pub(super) fn columns(headings: &Headings<'_>) -> Vec<usize> {
    let names = [&START[..], &END, &DURATION, &OFFSET, &FILE_OFFSET].concat();
    UNITS.iter().flat_map(|(unit, _)| headings.all(&with_unit(&names, unit))).collect()
}

fn with_unit(names: &[&str], unit: &str) -> Vec<String> {
    names.iter().map(|name| format!("{name} {unit}")).collect()
}

/// Reads the one time that `names` stand for, and leaves out the columns that repeat it.
fn take(headings: &mut Headings<'_>, names: &[&str]) -> Result<Option<Times>> {
    let mut found: Option<Times> = None;
    for (unit, per_second) in UNITS {
        for column in headings.all(&with_unit(names, unit)) {
            let numbers = match headings.table.numbers_with_gaps(column) {
                Ok(numbers) => numbers,
                // Such as the date and time of day.
                Err(_) if found.is_some() => {
                    headings.leave_out([column], "neither scores nor times");
                    continue;
                }
                Err(error) => {
                    return Err(error.help("times are seconds from the recording's start"));
                }
            };
            let times =
                Times { column, seconds: numbers.iter().map(|time| time / per_second).collect() };
            match &found {
                _ if numbers.iter().all(|time| time.is_nan()) => {
                    headings.leave_out([column], "empty")
                }
                None => {
                    headings.mark_used([column]);
                    found = Some(times);
                }
                Some(first) if first.agrees_with(&times) => {
                    headings.leave_out([column], "repeating another");
                }
                Some(first) => return Err(disagreement(headings, first, &times)),
            }
        }
    }
    Ok(found)
}

fn disagreement(headings: &Headings<'_>, one: &Times, other: &Times) -> Error {
    let [one, other] = [one, other].map(|times| headings.name(times.column));
    Error::input(format!("`{one}` and `{other}` give different times")).help(
        "keep the seconds from the recording's start, and list the other under `ignore` in a card",
    )
}

/// Each row's window, or `None` if the table has no times. An empty cell gives NaN.
pub(super) fn windows(
    headings: &mut Headings<'_>,
    window_seconds: Option<f64>,
) -> Result<Option<Vec<Span>>> {
    let (mut start, mut end) = (take(headings, &START)?, take(headings, &END)?);
    let duration = take(headings, &DURATION)?;
    if let Some(offset) = take(headings, &OFFSET)? {
        match (&start, &end, &duration) {
            (Some(start), Some(end), _)
                if !start.agrees_with(&offset) && !end.agrees_with(&offset) =>
            {
                return Err(disagreement(headings, start, &offset));
            }
            (Some(_), Some(_), _) => headings.leave_out([offset.column], "repeating another"),
            (Some(_), None, _) => end = Some(offset),
            (None, Some(_), _) | (None, None, Some(_)) => start = Some(offset),
            (None, None, None) => {
                let name = headings.name(offset.column);
                return Err(Error::input(format!(
                    "`{name}` may be each window's start or its end"
                ))
                .help("call it `start_s` or `end_s`"));
            }
        }
    }
    let in_file = take(headings, &FILE_OFFSET)?;
    let has_ends = [start.is_some() || in_file.is_some(), end.is_some()];
    if let Some(duration) = duration.as_ref().filter(|_| has_ends[0] == has_ends[1]) {
        headings.leave_out([duration.column], "a length that is not needed");
    }
    let rows = headings.table.row_count();
    if has_ends == [false, false] {
        return Ok(None);
    }
    let at = |times: &Option<Times>, row: usize| times.as_ref().map(|times| times.seconds[row]);
    let window = |row: usize| {
        let length = at(&duration, row).or(window_seconds);
        Some(match (at(&in_file, row), at(&start, row), at(&end, row)) {
            (None, Some(start), Some(end)) => Span { start, end },
            (Some(start), Some(begin), Some(end)) => Span { start, end: end - (begin - start) },
            (Some(start), ..) | (None, Some(start), None) => Span { start, end: start + length? },
            (None, None, end) => Span { start: (end? - length?).max(0.0), end: end? },
        })
    };
    (0..rows).map(window).collect::<Option<_>>().map(Some).ok_or_else(|| {
        Error::input("only one end of each window is given")
            .help("add both `start_s` and `end_s`, or set `window_seconds` in a card")
    })
}

/// Refuses a window that is empty, backwards or before its recording.
pub(super) fn check(window: Span) -> Result<Span> {
    let cause = match window {
        Span { start, end } if start >= 0.0 && end > start && end.is_finite() => return Ok(window),
        Span { start, end } if start.is_nan() || end.is_nan() => "a time is missing".to_owned(),
        Span { start, end } => format!("the window runs from {start} to {end} s"),
    };
    Err(Error::input(cause).help("times are seconds from the recording's start"))
}

/// `soundscape_29201_15` is the window of `soundscape_29201` that ends at 15 s.
pub(super) fn kaggle_windows(
    headings: &Headings<'_>,
    column: usize,
    window_seconds: Option<f64>,
) -> Result<(Vec<String>, Vec<Span>)> {
    let split = |(row, id): (usize, String)| {
        let parts = id.rsplit_once('_').and_then(|(stem, end)| {
            let end = end.parse::<f64>().ok().filter(|end| end.is_finite() && *end > 0.0)?;
            Some((stem.to_owned(), end))
        });
        parts.ok_or_else(|| {
            let place = headings.table.place(row);
            Error::input(format!("{place}: the row_id `{id}` does not end in a time")).help(
                "write it as {stem}_{end_seconds}, or call the column `file` if each row is a whole clip",
            )
        })
    };
    let ids = headings.table.text(column).into_iter().enumerate();
    let ends = ids.map(split).collect::<Result<Vec<_>>>()?;
    let mut sorted: Vec<&(String, f64)> = ends.iter().collect();
    sorted.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let gaps = sorted
        .windows(2)
        .filter(|pair| pair[0].0 == pair[1].0 && pair[0].1 < pair[1].1)
        .map(|pair| pair[1].1 - pair[0].1);
    let seconds = window_seconds.or(gaps.min_by(f64::total_cmp)).unwrap_or(KAGGLE_WINDOW_SECONDS);
    let window = |end: f64| Span { start: (end - seconds).max(0.0), end };
    Ok(ends.into_iter().map(|(stem, end)| (stem, window(end))).unzip())
}
