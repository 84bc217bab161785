//! How long one call takes.

use chorus_record::{Interval, Measure, Setup, SpeedupRow};

use super::latency_findings;
use super::timed::Timings;
use crate::chart::{
    Axis, LegendKey, Look, Plot, Ridge, RidgeChart, Row, RowChart, Series, Trace, XyChart,
};
use crate::document::{Entry, Section, Table};
use crate::measured::{self, amount, useful};
use crate::text::NO_VALUE;
use crate::view::{Condition, View, grouped, merit};

const MAX_PANELS: usize = 6;
const MAX_ROWS: usize = 24;

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("Latency");
    let timings = Timings::new(view, &view.run.tables.latency, "thread");
    let speedups = &view.run.tables.speedups;
    let medians = timings.with(Measure::P50);
    let simplest = medians.iter().map(|(setup, _)| (setup.batch, setup.threads)).min();
    let mut simple = medians.clone();
    simple.retain(|(setup, _)| Some((setup.batch, setup.threads)) == simplest);
    let races = latency_findings::races(view, &timings);
    latency_findings::add(&mut section, &timings, &races);
    if let Some(text) = timings.agreement() {
        section.answer(text);
    }

    let rows = timings.rows.iter().map(|row| {
        let speedup = match speedups.iter().find(|one| one.setup == row.setup) {
            Some(one) => measured::entry(Some(&useful(&one.speedup)), amount),
            None if row.is_timed()
                && speedups.iter().any(|one| one.reference == row.setup.backend) =>
            {
                Entry::number("reference")
            }
            None => Entry::number(NO_VALUE),
        };
        let difference = Entry::number(amount(row.max_logit_diff));
        let won = races.iter().find(|race| *race.winner == row.setup && race.is_contested());
        let strong = won.is_some_and(|race| race.is_clear());
        let median = Entry { strong, ..timings.entry_or_status(row, Measure::P50) };
        let mark = Entry {
            strong,
            ..Entry::text(match (won, strong) {
                (None, _) => "",
                (_, true) => "yes",
                (_, false) => "about equal",
            })
        };
        timings.row(&row.setup, [median, mark, speedup, difference])
    });
    let header = timings.header(&["Median, ms", "Fastest", "Speed-up", "Output diff"]);
    let caption = "One engine call for the whole batch, on features that are ready; an ensemble calls each member in turn. The speed-up is over the reference engine, and the output diff is the largest difference from its raw outputs (logits). With 95% intervals.";
    section.add(
        Table::new("Time for one call", header, rows, "latency.csv")
            .caption(caption)
            .headline(true),
    );
    timings.add_notes(&mut section);

    section.add(distributions(view, &timings));
    section.add(speedup_plot(&timings, speedups));
    let rates = medians.iter().map(|&(setup, time)| {
        let rate = |milliseconds: f64| setup.batch as f64 * 1e3 / milliseconds;
        (setup, Interval { value: rate(time.value), lo: rate(time.hi), hi: rate(time.lo) })
    });
    let rates: Vec<_> = rates.collect();
    section.add(timings.scaling("latency-scaling", "Windows per second", &rates));
    if let Some(plot) = trade_off(view, &timings, &simple) {
        section.add(plot);
    }

    let measures =
        [Measure::P90, Measure::P99, Measure::Load, Measure::FirstCall, Measure::PeakMemory];
    let rows = timings.rows.iter().filter(|row| row.is_timed()).map(|row| {
        let figures = measures.map(|measure| timings.entry(&row.setup, measure));
        timings.row(&row.setup, figures.into_iter().chain([Entry::count(row.samples)]))
    });
    let header =
        timings.header(&["p90, ms", "p99, ms", "Load, ms", "First, ms", "Peak MB", "Calls"]);
    let caption = "90% of calls take at most p90, which needs 100 calls, and 99% at most p99, which needs 1,000. Loading, the first call and peak memory are those of a fresh process.";
    let table = Table::new("Tails, start-up and memory", header, rows, "results.csv");
    section.add(table.caption(caption).headline(true));
    section
}

fn distributions(view: &View, timings: &Timings) -> Plot {
    let samples = view.run.tables.latency_samples.chunk_by(|a, b| a.setup == b.setup);
    let settings = grouped(samples, |own| (own[0].setup.batch, own[0].setup.threads));
    let is_cut =
        settings.len() > MAX_PANELS || settings.iter().any(|(_, all)| all.len() > MAX_ROWS);
    let panels = settings.into_iter().take(MAX_PANELS).map(|(_, setups)| {
        let ridges = setups.iter().take(MAX_ROWS).map(|own| {
            let mut samples: Vec<f64> = own.iter().map(|row| row.milliseconds).collect();
            samples.sort_by(f64::total_cmp);
            Ridge {
                label: timings.label(&own[0].setup),
                look: timings.look(&own[0].setup),
                samples,
            }
        });
        RidgeChart {
            title: crate::text::heading(&timings.setting(&setups[0][0].setup)),
            axis: Axis::log("Time for one call (ms)"),
            ridges: ridges.collect(),
        }
    });
    let cut = if is_cut { " Only the first setups are shown." } else { "" };
    let caption = format!(
        "Each line runs from the quickest call to the 99th percentile, and its marker is the median.{cut} latency-samples.csv has every call."
    );
    Plot::new("latency", "Distribution of call times", caption).panels(panels)
}

fn speedup_plot(timings: &Timings, speedups: &[SpeedupRow]) -> Plot {
    let panels = grouped(speedups, |row| &row.reference).into_iter().map(|(reference, rows)| {
        let settings = grouped(rows, |row| (&row.setup.system, row.setup.batch, row.setup.threads));
        let rows = settings.into_iter().take(MAX_ROWS).map(|((system, ..), rows)| {
            let name =
                if timings.systems.len() > 1 { format!("{system}, ") } else { String::new() };
            Row {
                label: name + &timings.setting(&rows[0].setup),
                marks: rows
                    .iter()
                    .map(|row| (timings.look(&row.setup), useful(&row.speedup)))
                    .collect(),
                note: String::new(),
            }
        });
        let axis = Axis::log(format!("Times as fast as {reference}"));
        RowChart { reference: Some(1.0), ..RowChart::new("", axis, rows) }
    });
    let caption = "Right of the dashed line is faster than the reference. Each ratio is taken within rounds, so drift cancels; lines are 95% intervals.";
    Plot::new("speed-up", "Speed-up over the reference engine", caption)
        .panels(panels)
        .legend(timings.legend(speedups.iter().map(|row| &row.setup)))
}

/// The ranking metric against latency, with the setups that no other beats in both.
fn trade_off(view: &View, timings: &Timings, simple: &[(&Setup, Interval)]) -> Option<Plot> {
    let metric = view.metric()?;
    let scored = simple.iter().filter_map(|&(setup, time)| {
        let Setup { system, backend, .. } = setup;
        let scored = view.scored_systems.iter().find(|scored| scored.is(system, backend))?;
        Some((setup, time.value, view.figure(scored, Condition::CLEAN, &metric.name)?))
    });
    let mut points: Vec<(&Setup, f64, Interval)> = scored.collect();
    let legend = timings.legend(points.iter().map(|(setup, ..)| *setup));
    points.sort_by(|a, b| a.1.total_cmp(&b.1));
    let mut best = f64::NEG_INFINITY;
    let front = points.iter().filter(|(.., figure)| {
        let own = merit(metric, Some(figure));
        let is_on_front = own > best;
        best = best.max(own);
        is_on_front
    });
    let front = Series::plain(
        Look::NEUTRAL,
        Trace::Marked,
        front.map(|(_, time, figure)| (*time, figure.value)),
    );
    let series = points.iter().map(|(setup, time, figure)| {
        Series::new(timings.look(setup), Trace::Marked, [(*time, *figure)])
    });
    let chart = XyChart::new(
        crate::text::heading(&timings.setting(points.get(1)?.0)),
        Axis::log("Median time for one call (ms)"),
        Axis::linear(&metric.title),
        series.chain([front]),
    );
    let caption = "The grey line joins the Pareto front: nothing quicker scores as well. Vertical lines are 95% intervals, and where they overlap widely the front is uncertain.";
    let keys = legend.into_iter().chain([LegendKey::new("Pareto front", Look::NEUTRAL)]);
    Some(
        Plot::new("trade-off", format!("{} against latency", metric.title), caption)
            .panels([chart])
            .legend(keys),
    )
}
