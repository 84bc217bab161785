//! Conditions that lie on no curve, such as chains of perturbations.

use chorus_record::{CLEAN, MetricInfo};

use super::ranking::scores;
use crate::chart::{Axis, Plot, RowChart};
use crate::document::{Block, Section};
use crate::text::{self, score, with_interval};
use crate::view::{Condition, View, merit};

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("Scores under chains of perturbations");
    let chains =
        view.run.info.conditions.iter().filter(|info| info.point.is_none() && info.name != CLEAN);
    let conditions: Vec<_> = [Condition::CLEAN]
        .into_iter()
        .chain(chains.map(|info| Condition::new(&info.name, info.snr_db)))
        .collect();
    let Some((best, metric, clean)) = view.best().filter(|_| conditions.len() > 1) else {
        return section;
    };

    let figures = conditions[1..]
        .iter()
        .filter_map(|condition| Some((condition, view.figure(best, *condition, &metric.name)?)));
    if let Some((chain, worst)) =
        figures.min_by(|a, b| merit(metric, Some(&a.1)).total_cmp(&merit(metric, Some(&b.1))))
    {
        let title = text::in_sentence(&metric.title);
        section.detail(format!(
            "Under the chain “{}”, {}'s {title} is {}, against {} on clean audio.",
            chain.label(),
            best.system,
            with_interval(&worst),
            score(clean.value)
        ));
    }
    let metrics = &view.metrics;
    let panels = metrics.iter().take(2).map(|metric| {
        let rows = conditions.iter().map(|condition| {
            view.marks(condition.label(), |scored| view.figure(scored, *condition, &metric.name))
        });
        RowChart::new("", Axis::linear(&metric.title), rows)
    });
    section.add(
        Plot::new("chains", "Scores under each chain", "Lines are 95% intervals.")
            .legend(view.legend())
            .panels(panels),
    );
    section.add(view.shown_note());
    let table = |metric: &MetricInfo| {
        scores(
            view,
            &format!("{} under each chain", metric.title),
            conditions.iter().map(|condition| (condition.label(), *condition, metric)),
        )
    };
    section.add(table(metric).headline(true));
    section
        .add(Block::folded("Tables of the other metrics", metrics[1..].iter().copied().map(table)));
    section
}
