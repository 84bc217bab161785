//! Words for times and gates, which sections and CI files share.

use chorus_record::{CLEAN, Cell, GateRow, GateRule, Interval, Measure, MetricKind};

use crate::document::Entry;
use crate::text::{self, NO_VALUE};
use crate::view::Condition;

/// Three significant digits with trailing zeros kept, for times and other measured amounts.
pub fn amount(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        ..1e-3 => format!("{value:.1e}").replace('-', "−"),
        size if size.is_nan() => NO_VALUE.into(),
        size => text::fixed(value, (2.0 - size.log10().floor()).clamp(0.0, 5.0) as usize),
    }
}

/// How the figures of a metric are written.
pub fn digits(metric: &str) -> fn(f64) -> String {
    match MetricKind::of(metric) {
        MetricKind::Timed(_) | MetricKind::LogitDiff => amount,
        _ => text::score,
    }
}

/// Empty if there is no interval.
pub fn range(figure: &Interval, digits: fn(f64) -> String) -> String {
    match (figure.lo, figure.hi) {
        (lo, hi) if lo.is_nan() || hi.is_nan() => String::new(),
        (lo, hi) if lo < 0.0 => format!("{} to {}", digits(lo), digits(hi)),
        (lo, hi) => format!("{}–{}", digits(lo), digits(hi)),
    }
}

pub fn entry(figure: Option<&Interval>, digits: fn(f64) -> String) -> Entry {
    figure.map_or(Entry::number(NO_VALUE), |figure| Entry {
        detail: range(figure, digits),
        ..Entry::number(digits(figure.value))
    })
}

/// For a sentence: `0.281 ms (95% interval 0.275–0.290)`.
pub fn phrase(figure: &Interval, unit: &str) -> String {
    format!("{} {unit} (95% interval {})", amount(figure.value), range(figure, amount))
}

/// What `threads` counts beside a metric.
pub fn thread_word(metric: &str) -> &'static str {
    let work = Measure::from_name(metric).map(Measure::work);
    if work == Some(chorus_record::Work::Throughput) { "worker" } else { "thread" }
}

/// A row of `results.csv` without its metric: `cnn on ort, batch 8, 2 threads`.
pub fn place(cell: &Cell, batch: Option<usize>, threads: Option<usize>, metric: &str) -> String {
    let parts = [
        Some(format!("{} on {}", cell.system, cell.backend)),
        (cell.condition != CLEAN).then(|| Condition::of(cell).label()),
        batch.map(|batch| format!("batch {batch}")),
        threads.map(|threads| text::count(threads, thread_word(metric))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn gate_place(row: &GateRow) -> String {
    place(&row.cell, row.batch, row.threads, &row.metric)
}

/// `accuracy ≥ 0.55`, `macro_f1 worsens ≤ 0.02`.
pub fn gate_rule(row: &GateRow) -> String {
    let (metric, limit) = (&row.metric, text::number(row.limit));
    match row.rule {
        GateRule::Min => format!("{metric} ≥ {limit}"),
        GateRule::Max => format!("{metric} ≤ {limit}"),
        GateRule::MaxDrop => format!("{metric} worsens ≤ {limit}"),
        GateRule::MaxRatio => format!("{metric} ratio ≤ {limit}"),
    }
}

pub fn gate_digits(row: &GateRow) -> fn(f64) -> String {
    if row.rule == GateRule::MaxRatio { text::score } else { digits(&row.metric) }
}

/// What was measured, as a sentence without its full stop.
pub fn gate_outcome(row: &GateRow) -> String {
    let (metric, place, digits) = (&row.metric, gate_place(row), gate_digits(row));
    if row.figure.value.is_nan() {
        return format!("{place} has no {metric}: {}", row.note);
    }
    let interval = Some(range(&row.figure, digits)).filter(|range| !range.is_empty());
    let interval = interval.map(|range| format!(" (95% interval {range})")).unwrap_or_default();
    let (value, limit) = (digits(row.figure.value) + &interval, text::number(row.limit));
    match row.rule {
        GateRule::Min => format!("{metric} of {place} is {value}, and must be at least {limit}"),
        GateRule::Max => format!("{metric} of {place} is {value}, and must be at most {limit}"),
        GateRule::MaxDrop => format!(
            "{metric} of {place} is worse than the baseline's by {value}, and the limit is {limit}"
        ),
        GateRule::MaxRatio => format!(
            "{metric} of {place} is {value} times as bad as that of {}, and the limit is {limit}",
            row.against
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::amount;

    #[test]
    fn times_keep_three_digits() {
        assert_eq!(
            [0.28, 14.04, 1631.2, 0.0, -0.0123, 1.9e-6].map(amount),
            ["0.280", "14.0", "1631", "0", "−0.0123", "1.9e−6"]
        );
    }
}
