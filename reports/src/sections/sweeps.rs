//! Each metric against the SNR, or against another sweep's level.

use chorus_record::{Interval, MetricInfo};

use super::ranking::scores;
use crate::chart::{Axis, Plot, Series, Trace, XyChart};
use crate::document::{Block, Section, Table};
use crate::text::{self, number, score};
use crate::view::{Condition, ScoredSystem, Sweep, View, merit};

/// With more sweeps than this, the findings cover only the hardest, and the tables are collapsed.
const MAX_TOLD: usize = 3;
/// Metrics after these have tables and no plot.
const MAX_PLOTS: usize = 4;

pub fn section(view: &View) -> Section {
    let only_noise = view.sweeps.iter().all(|sweep| sweep.is_noise);
    let mut section = Section::summarised(if only_noise {
        "Scores in noise"
    } else {
        "Scores under perturbation"
    });
    let Some((best, metric, clean)) = view.best().filter(|_| !view.sweeps.is_empty()) else {
        return section;
    };

    let mut findings: Vec<_> =
        view.sweeps.iter().filter_map(|sweep| finding(view, sweep, best, metric, &clean)).collect();
    if findings.len() > MAX_TOLD {
        findings.sort_by(|a, b| a.0.total_cmp(&b.0));
    }
    for (_, finding) in findings {
        section.detail(finding);
    }

    let plot = |metric: &MetricInfo| {
        let title = format!(
            "{} against {}",
            metric.title,
            if only_noise { "SNR" } else { "each perturbation's level" }
        );
        let caption = "Bands are 95% intervals. The shaded column holds the scores on clean audio.";
        Plot::new(format!("sweep-{}", metric.name), title, caption)
            .legend(view.legend())
            .panels(panels(view, &metric.name, &metric.title))
    };

    view.metrics.iter().take(MAX_PLOTS).for_each(|metric| section.add(plot(metric)));
    section.add(view.shown_note());
    let tables = view.sweeps.iter().map(|sweep| table(view, sweep, metric).headline(true));
    if view.sweeps.len() > MAX_TOLD {
        section
            .add(Block::folded(format!("Tables of {}", text::in_sentence(&metric.title)), tables));
    } else {
        tables.for_each(|table| section.add(table));
    }
    section.add(Block::folded(
        "Tables of the other metrics",
        view.metrics[1..]
            .iter()
            .flat_map(|metric| view.sweeps.iter().map(|sweep| table(view, sweep, metric))),
    ));
    section
}

fn axis(sweep: &Sweep) -> Axis {
    let levels: Vec<f64> = sweep.levels.iter().map(|(level, _)| *level).collect();
    let spans_decades = !sweep.is_noise
        && levels.len() > 2
        && levels[0] > 0.0
        && levels[levels.len() - 1] / levels[0] >= 10.0
        && is_geometric(&levels);
    if spans_decades { Axis::log(sweep.axis) } else { Axis::linear(sweep.axis) }
        .ticks(levels)
        .reversed(sweep.is_noise)
}

/// Whether the middle level lies nearer the geometric mean of the ends than their arithmetic mean.
fn is_geometric(levels: &[f64]) -> bool {
    let (first, middle, last) =
        (levels[0], levels[(levels.len() - 1) / 2], levels[levels.len() - 1]);
    middle < ((first * last).sqrt() + (first + last) / 2.0) / 2.0
}

/// A panel for each sweep that has figures of `metric`, all on one scale.
pub fn panels(view: &View, metric: &str, title: &str) -> Vec<XyChart> {
    let series = |sweep: &Sweep, scored: &ScoredSystem| Series {
        look: scored.look,
        trace: Trace::Marked,
        points: sweep.figures(view, scored, metric),
        clean: view.figure(scored, Condition::CLEAN, metric),
    };
    let panels = view.sweeps.iter().map(|sweep| {
        (sweep, view.shown().into_iter().map(|scored| series(sweep, scored)).collect::<Vec<_>>())
    });
    let panels: Vec<_> = panels
        .filter(|(_, series)| series.iter().any(|series| !series.points.is_empty()))
        .collect();
    let figures = panels
        .iter()
        .flat_map(|(_, series)| series)
        .flat_map(|series| series.points.iter().map(|(_, figure)| figure));
    let y = Axis::linear(title)
        .including([0.0])
        .including(figures.flat_map(|figure| [figure.value, figure.lo, figure.hi]));
    panels
        .into_iter()
        .map(|(sweep, series)| XyChart::new(sweep.title(), axis(sweep), y.clone(), series))
        .collect()
}

fn table(view: &View, sweep: &Sweep, metric: &MetricInfo) -> Table {
    let levels = sweep.levels.iter().map(|(level, condition)| (number(*level), *condition, metric));
    let title = format!(
        "{} {} {}, by {}",
        metric.title,
        if sweep.is_noise { "in" } else { "under" },
        sweep.phrase(),
        text::in_sentence(sweep.axis)
    );
    scores(view, &title, [("clean".into(), Condition::CLEAN, metric)].into_iter().chain(levels))
}

/// How the best system fares in a sweep, with the merit of its worst score there.
fn finding(
    view: &View,
    sweep: &Sweep,
    best: &ScoredSystem,
    metric: &MetricInfo,
    clean: &Interval,
) -> Option<(f64, String)> {
    let figures = sweep.figures(view, best, &metric.name).into_iter();
    let (level, worst) =
        figures.min_by(|a, b| merit(metric, Some(&a.1)).total_cmp(&merit(metric, Some(&b.1))))?;
    let opening = format!(
        "{} {}, {}'s {}",
        if sweep.is_noise { "In" } else { "Under" },
        sweep.phrase(),
        best.system,
        text::in_sentence(&metric.title)
    );
    let summaries: Vec<_> = view
        .run
        .tables
        .sweeps
        .iter()
        .filter(|row| row.sweep == sweep.name && row.metric == metric.name)
        .collect();
    let own = summaries.iter().find(|row| best.is(&row.system, &row.backend));
    let mut sentence = if merit(metric, Some(&worst)) >= merit(metric, Some(clean))
        || score(worst.value) == score(clean.value)
    {
        format!("{opening} is at no level worse than on clean audio.")
    } else {
        let halves = match own.and_then(|row| row.halves_at).filter(|at| *at != level) {
            Some(at) if is_mildest(view, sweep, best, &metric.name, at) => {
                format!("is already halved at {} and ", sweep.with_unit(number(at)))
            }
            Some(at) => format!("halves at about {} and ", sweep.with_unit(text::roughly(at))),
            None => String::new(),
        };
        let verb = if metric.higher_is_better { "falls" } else { "rises" };
        format!(
            "{opening} {halves}{verb} to {} at {}.",
            score(worst.value),
            sweep.with_unit(number(level))
        )
    };

    let sturdiest = summaries
        .iter()
        .max_by(|a, b| merit(metric, Some(&a.area)).total_cmp(&merit(metric, Some(&b.area))));
    if let Some((own, other)) = own.zip(sturdiest).filter(|(own, other)| {
        own.system != other.system && score(own.area.value) != score(other.area.value)
    }) {
        sentence += &format!(
            " Across the sweep, {} has the best mean score: {} against its {}.",
            other.system,
            score(other.area.value),
            score(own.area.value)
        );
    }
    Some((merit(metric, Some(&worst)), sentence))
}

/// Whether `level` is the sweep's least harmful. A score that halves there was already below half
/// throughout the sweep.
pub fn is_mildest(
    view: &View,
    sweep: &Sweep,
    scored: &ScoredSystem,
    metric: &str,
    level: f64,
) -> bool {
    let mut scores = sweep.figures(view, scored, metric).into_iter();
    let mildest = if sweep.is_noise {
        scores.next()
    } else {
        scores.max_by(|a, b| a.1.value.total_cmp(&b.1.value))
    };
    mildest.is_some_and(|(mildest, _)| mildest == level)
}
