//! Words for times, which sections and CI files share.

use chorus_record::{CLEAN, Cell, Interval, MetricKind};

use crate::document::Entry;
use crate::text::{self, NO_VALUE};
use crate::view::Condition;

/// Three significant digits with trailing zeros kept, for times and other measured amounts.
pub fn amount(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        ..1e-3 => format!("{value:.1e}").replace('-', "−"),
        size if size.is_nan() => NO_VALUE.into(),
        1000.0..1e15 if value > 0.0 => text::thousands(value.round() as usize),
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
        (lo, hi) if digits(lo).contains('−') || lo < 0.0 => {
            format!("{} to {}", digits(lo), digits(hi))
        }
        (lo, hi) => format!("{}–{}", digits(lo), digits(hi)),
    }
}

pub fn entry(figure: Option<&Interval>, digits: fn(f64) -> String) -> Entry {
    figure.map_or(Entry::number(NO_VALUE), |figure| Entry {
        detail: range(figure, digits),
        ..Entry::number(digits(figure.value))
    })
}

/// An interval of a time or a rate whose ends are further apart than this says nothing, as happens
/// with two launches that disagree.
const WIDEST_RATIO: f64 = 10.0;

pub fn is_too_wide(time: &Interval) -> bool {
    time.lo > 0.0 && time.hi > WIDEST_RATIO * time.lo
}

/// A time, a rate or a ratio of those, without an interval that says nothing.
pub fn useful(time: &Interval) -> Interval {
    if is_too_wide(time) { Interval::value_only(time.value) } else { *time }
}

/// For a sentence: `0.281 ms (95% interval 0.275–0.290)`.
pub fn phrase(figure: &Interval, unit: &str) -> String {
    format!("{} {unit}{}", amount(figure.value), bracketed(&useful(figure), amount))
}

/// ` (95% interval 0.275–0.290)`; empty if there is no interval.
pub fn bracketed(figure: &Interval, digits: fn(f64) -> String) -> String {
    match range(figure, digits).as_str() {
        "" => String::new(),
        range => format!(" (95% interval {range})"),
    }
}

/// A row of `results.csv` without its metric: `cnn on ort, batch 8, 2 threads`.
pub fn place(cell: &Cell, batch: Option<usize>, threads: Option<usize>, metric: &str) -> String {
    let parts = [
        Some(format!("{} on {}", cell.system, cell.backend)),
        (cell.condition != CLEAN).then(|| Condition::of(cell).label()),
        batch.map(|batch| format!("batch {batch}")),
        threads.map(|threads| text::count(threads, text::thread_word(metric))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::amount;

    #[test]
    fn times_keep_three_digits() {
        assert_eq!(
            [0.28, 14.04, 1631.2, 0.0, -0.0123, 1.9e-6].map(amount),
            ["0.280", "14.0", "1,631", "0", "−0.0123", "1.9e−6"]
        );
    }
}
