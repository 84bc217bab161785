//! The files that CI services read.

use chorus_core::{Result, StagedFolder};
use chorus_record::{
    Direction, GateRow, Measure, MetricKind, ResultRow, Run, Verdict, stored_name,
};
use maud::html;
use serde_json::{Map, Value, json};

use super::markdown;
use crate::document::Document;
use crate::gate_words;
use crate::measured::place;
use crate::text::{metric_in_sentence, number, printable};

pub fn stage(run: &Run, document: &Document, staging: &StagedFolder<'_>) -> Result<()> {
    if run.tables.results.is_empty() && run.tables.differences.is_empty() {
        return Ok(());
    }
    if !run.tables.gates.is_empty() {
        staging.put("junit.xml", junit(run).as_bytes())?;
    }
    staging.put("ci/step-summary.md", markdown::standalone(document).as_bytes())?;

    let rows: Vec<&ResultRow> =
        run.tables.results.iter().filter(|row| row.figure.value.is_finite()).collect();
    let (bigger, smaller): (Vec<_>, Vec<_>) = rows
        .iter()
        .partition(|row| MetricKind::of(&row.metric).direction() == Direction::HigherIsBetter);
    let benchmarks = bencher(&rows);
    let files = [
        ("ci/bencher-v1.json", in_bencher_version_1(&benchmarks)),
        ("ci/bencher.json", benchmarks.into()),
        ("ci/bigger-is-better.json", bigger.into_iter().map(custom_benchmark).collect()),
        ("ci/smaller-is-better.json", smaller.into_iter().map(custom_benchmark).collect()),
    ];
    files.iter().try_for_each(|(name, json)| {
        staging.stream(name, |file| serde_json::to_writer_pretty(file, json))
    })
}

/// A test case for each rule and row. An undecided gate that is not strict counts as skipped.
fn junit(run: &Run) -> String {
    let rows = &run.tables.gates;
    let is_skipped = |row: &GateRow| !row.fails_run() && row.verdict != Verdict::Pass;
    let failures = rows.iter().filter(|row| row.fails_run()).count();
    let skipped = rows.iter().filter(|row| is_skipped(row)).count();
    let suites = html! {
        testsuites {
            testsuite name=(printable(&run.info.title)) tests=(rows.len()) failures=(failures) errors="0"
                skipped=(skipped) time=(format!("{:.3}", run.info.wall_seconds)) {
                @for row in rows {
                    @let outcome = printable(&gate_words::outcome(row, &metric_in_sentence(&row.metric)));
                    testcase classname=(printable(&gate_words::place(row))) name=(printable(&format!("gate {}: {}", row.gate, gate_words::rule(row)))) {
                        @if row.fails_run() {
                            failure type=(stored_name(row.verdict)) message=(outcome) { (printable(&row.note)) }
                        } @else if is_skipped(row) {
                            skipped message={ "inconclusive: " (outcome) } {}
                        } @else {
                            system-out { (outcome) }
                        }
                    }
                }
            }
        }
    };
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", suites.into_string())
}

fn name(row: &ResultRow) -> String {
    place(&row.cell, row.batch, row.threads, &row.metric)
}

/// Bencher Metric Format, version 0. Each metric is a measure of its own, so no unit is converted.
fn bencher(rows: &[&ResultRow]) -> Map<String, Value> {
    let mut benchmarks = Map::new();
    for row in rows {
        let figure = &row.figure;
        let parts =
            [("value", figure.value), ("lower_value", figure.lo), ("upper_value", figure.hi)];
        let parts = parts.into_iter().filter(|(_, value)| value.is_finite());
        benchmarks.entry(name(row)).or_insert(json!({}))[row.metric.replace('_', "-")] =
            parts.collect();
    }
    benchmarks
}

/// Version 1 gives each benchmark a list of variants. Each here has one, without parameters, so that
/// a project's history carries over from version 0.
fn in_bencher_version_1(benchmarks: &Map<String, Value>) -> Value {
    let variants =
        |(name, measures): (&String, &Value)| (name.clone(), json!([{ "measures": measures }]));
    benchmarks.iter().map(variants).collect()
}

/// An entry for github-action-benchmark's custom tools.
fn custom_benchmark(row: &ResultRow) -> Value {
    let unit =
        Measure::from_name(&row.metric).map_or(row.metric.as_str(), |measure| measure.unit());
    let mut entry = json!({ "name": format!("{}: {}", name(row), row.metric), "unit": unit, "value": row.figure.value });
    if row.figure.lo.is_finite() && row.figure.hi.is_finite() {
        entry["range"] = format!("{} to {}", number(row.figure.lo), number(row.figure.hi)).into();
    }
    entry
}
