//! Conditions that lie on no curve, such as chains of perturbations.

use chorus_record::{CLEAN, MetricInfo};

use super::ranking::scores;
use crate::chart::{Axis, Plot, RowChart};
use crate::document::{Block, Section};
use crate::findings::Importance;
use crate::leads::significance;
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
    let Some((_, metric, _)) = view.best().filter(|_| conditions.len() > 1) else {
        return section;
    };
    let mut findings: Vec<_> =
        conditions[1..].iter().filter_map(|chain| finding(view, *chain, metric)).collect();
    findings.sort_by(|a, b| a.0.total_cmp(&b.0));
    if !findings.is_empty() {
        let importance =
            if view.sweeps.is_empty() { view.ranking_importance() } else { Importance::Detail };
        let findings = findings.into_iter().map(|(_, sentence)| sentence).collect();
        let text = "The best score under each chain of perturbations, the hardest first:";
        section.find(importance, text).list_or_say(findings, "results.csv");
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

/// How the best system under `chain` fares there, with the merit of its score.
fn finding(view: &View, chain: Condition, metric: &MetricInfo) -> Option<(f64, String)> {
    let scores = view.scored_systems.iter().rev().filter_map(|scored| {
        let figure = view.figure(scored, chain, &metric.name)?;
        Some((scored, figure, merit(metric, Some(&figure))))
    });
    let (best, figure, merit) = scores.max_by(|a, b| a.2.total_cmp(&b.2))?;
    let mut sentence = format!(
        "Under the chain “{}”, {}'s {} is {}, against {} on clean audio.",
        chain.label(),
        best.system,
        text::in_sentence(&metric.title),
        with_interval(&figure),
        score(view.figure(best, Condition::CLEAN, &metric.name)?.value)
    );
    if view.scored_systems.iter().any(|other| other.system != best.system) {
        let leads = view.leads(best, chain, &metric.name);
        sentence += &format!(" That is the best score. {}", significance("Its", &leads, true));
    }
    Some((merit, sentence))
}
