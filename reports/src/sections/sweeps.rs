//! Each metric against the SNR, or against another sweep's level.

use chorus_record::MetricInfo;

use super::ranking::scores;
use super::sweep_findings;
use crate::chart::{Axis, Plot, Series, Trace, XyChart};
use crate::document::{Block, Section, Table};
use crate::text::{self, number};
use crate::view::{Condition, ScoredSystem, Sweep, View};

/// With more sweeps than this, the tables are folded away.
const MAX_OPEN: usize = 3;
/// Metrics after these have tables and no plot.
const MAX_PLOTS: usize = 4;

pub fn section(view: &View) -> Section {
    let only_noise = view.sweeps.iter().all(|sweep| sweep.is_noise);
    let mut section = Section::summarised(if only_noise {
        "Scores in noise"
    } else {
        "Scores under perturbation"
    });
    let Some((_, metric, _)) = view.best().filter(|_| !view.sweeps.is_empty()) else {
        return section;
    };
    sweep_findings::add(&mut section, view, metric);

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
    if view.sweeps.len() > MAX_OPEN {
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
    let title =
        format!("{} {}, by {}", metric.title, sweep.setting(), text::in_sentence(sweep.axis));
    scores(view, &title, [("clean".into(), Condition::CLEAN, metric)].into_iter().chain(levels))
}
