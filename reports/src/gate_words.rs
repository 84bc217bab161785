//! Words for gates, which the report and `junit.xml` share.

use chorus_record::{GateRow, GateRule, Interval, Measure, Verdict};

use crate::leads::size_of;
use crate::measured::{self, bracketed, useful};
use crate::text::{self, number};

/// `cnn on ort, pink, 0 dB, class owl`.
pub fn place(row: &GateRow) -> String {
    let place = measured::place(&row.cell, row.batch, row.threads, &row.metric);
    if row.class.is_empty() { place } else { format!("{place}, class {}", row.class) }
}

/// `accuracy ≥ 0.55`, `macro_f1 worsens ≤ 0.02`.
pub fn rule(row: &GateRow) -> String {
    let (metric, limit) = (&row.metric, number(row.limit));
    match row.rule {
        GateRule::Min => format!("{metric} ≥ {limit}"),
        GateRule::Max => format!("{metric} ≤ {limit}"),
        GateRule::MaxDrop => format!("{metric} worsens ≤ {limit}"),
        GateRule::MaxRatio => format!("{metric} ratio ≤ {limit}"),
    }
}

/// With as many digits as it takes to tell the figure from its limit.
pub fn digits(row: &GateRow) -> fn(f64) -> String {
    let usual: fn(f64) -> String =
        if row.rule == GateRule::MaxRatio { text::score } else { measured::digits(&row.metric) };
    let looks_equal = usual(row.figure.value) == usual(row.limit);
    if row.verdict == Verdict::Fail && looks_equal { number } else { usual }
}

/// The figure as it is shown. A drop has no sign, since words tell which way it went.
pub fn figure(row: &GateRow) -> Interval {
    match row.rule {
        GateRule::MaxDrop => size_of(&row.figure),
        _ if Measure::from_name(&row.metric).is_some() => useful(&row.figure),
        _ => row.figure,
    }
}

/// Which way a figure has gone since the baseline; `None` if it has not moved.
pub fn direction(row: &GateRow) -> Option<&'static str> {
    (row.figure.value != 0.0).then_some(if row.figure.value > 0.0 { "worse" } else { "better" })
}

/// How far a failed figure lies beyond its limit.
pub fn shortfall(row: &GateRow) -> Option<f64> {
    Some((row.figure.value - row.limit).abs())
        .filter(|gap| row.verdict == Verdict::Fail && *gap > 0.0)
}

/// What was measured, as a sentence about `subject` without its full stop.
pub fn outcome(row: &GateRow, subject: &str) -> String {
    if row.figure.value.is_nan() {
        return format!("{subject} is missing: {}", row.note);
    }
    let unit = Measure::from_name(&row.metric).filter(|_| row.rule != GateRule::MaxRatio);
    let unit = unit.map_or(String::new(), |measure| format!(" {}", measure.unit()));
    let (figure, digits) = (figure(row), digits(row));
    let (value, interval) = (digits(figure.value) + &unit, bracketed(&figure, digits));
    let measured = match (row.rule, direction(row)) {
        (GateRule::Min | GateRule::Max, _) => format!("{value}{interval}"),
        (GateRule::MaxDrop, Some(way)) => format!("{value} {way} than the baseline's{interval}"),
        (GateRule::MaxDrop, None) => "the same as the baseline's".into(),
        (GateRule::MaxRatio, _) => {
            format!("{value} times as bad as that of {}{interval}", row.against)
        }
    };
    let limit = number(row.limit) + &unit;
    let (side, bound) = match row.rule {
        GateRule::Min => ("below", "minimum"),
        GateRule::Max => ("above", "maximum"),
        GateRule::MaxDrop => ("more than", "allowed drop"),
        GateRule::MaxRatio => ("more than", "allowed ratio"),
    };
    let judged = match shortfall(row) {
        Some(gap) => format!("which is {}{unit} {side} the {bound} of {limit}", text::roughly(gap)),
        None => format!("and the {bound} is {limit}"),
    };
    format!("{subject} is {measured}, {judged}")
}
