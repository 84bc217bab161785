//! Which system is best on clean audio, and whether its lead is significant.

use chorus_record::MetricInfo;

use crate::document::Section;
use crate::leads::{Lead, significance};
use crate::text::{self, count, names, score, with_interval};
use crate::view::{Condition, ScoredSystem, View, distinct, merit};

pub fn section(view: &View) -> Section {
    let mut section = Section::default();
    let dataset = &view.run.info.dataset;
    if dataset.synthetic {
        section.caution("The data is synthetic: these scores say nothing about real recordings.");
    }
    let Some((best, metric, figure)) = view.best() else { return section };
    let title = text::in_sentence(&metric.title);
    let value = |scored: &ScoredSystem| {
        view.figure(scored, Condition::CLEAN, &metric.name).map(|figure| figure.value)
    };
    let systems = distinct(view.scored_systems.iter().map(|scored| scored.system));
    let level = view.scored_systems.iter().filter(|scored| value(scored) == Some(figure.value));
    let level = distinct(level.map(|scored| scored.system));
    let (name, figure_text) = (best.system, with_interval(&figure));
    let standing = match (systems.len(), level.len()) {
        (1, _) => format!("{name}'s {title} on clean audio is {figure_text}."),
        (_, 1) => format!("{name} has the best {title} on clean audio: {figure_text}."),
        _ => format!(
            "{} share the best {title} on clean audio: {}.",
            names(level.clone()),
            score(figure.value)
        ),
    };
    let support = if level.len() < systems.len() {
        support(view, best, metric, &level)
    } else {
        String::new()
    };
    section.find(view.ranking_importance(), format!("{standing} {support}").trim());
    add_weaknesses(&mut section, view, best);

    let engines: Vec<_> = view
        .scored_systems
        .iter()
        .filter(|scored| scored.system == best.system)
        .filter_map(|scored| Some((scored.backend, value(scored)?)))
        .collect();
    match engines[..] {
        [(_, most), .., (_, least)] if score(most) == score(least) => {
            _ = section.detail(format!(
                "{name}'s {title} is the same on {}.",
                names(engines.iter().map(|(name, _)| *name))
            ))
        }
        [(first, most), .., (last, least)] => {
            _ = section.detail(format!(
                "{name}'s {title} depends on the engine: from {} on {first} to {} on {last}.",
                score(most),
                score(least)
            ))
        }
        _ => {}
    }
    if figure.lo.is_nan() && dataset.groups == 1 {
        section.caution("All clips come from one recording group, so no figure has an interval.");
    }
    section
}

/// The other metrics by which the leader is significantly behind.
fn add_weaknesses(section: &mut Section, view: &View, best: &ScoredSystem) {
    for metric in &view.metrics[1..] {
        let mut ahead = view.leads(best, Condition::CLEAN, &metric.name);
        ahead.retain(|lead| !lead.is_ahead && lead.test.supported);
        let figure = |scored: &ScoredSystem| view.figure(scored, Condition::CLEAN, &metric.name);
        let is_ahead = |own: &&ScoredSystem| ahead.iter().any(|lead| lead.rival == own.system);
        let rivals = view.scored_systems.iter().filter(is_ahead);
        let merit = |own: &ScoredSystem| merit(metric, figure(own).as_ref());
        let Some(leader) = rivals.max_by(|a, b| merit(a).total_cmp(&merit(b))) else { continue };
        let value = |own| score(figure(own).map_or(f64::NAN, |figure| figure.value));
        let others = match distinct(ahead.iter().map(|lead| lead.rival)).len() - 1 {
            0 => String::new(),
            more => format!(", and than {}", count(more, "other system")),
        };
        let text = format!(
            "By {} on clean audio, {} is significantly worse than {} ({} against {}){others}.",
            text::in_sentence(&metric.title),
            best.system,
            leader.system,
            value(best),
            value(leader)
        );
        section.find(view.ranking_importance(), text);
    }
}

/// `level` are the systems that share the best score.
fn support(view: &View, best: &ScoredSystem, metric: &MetricInfo, level: &[&str]) -> String {
    let mut leads = view.leads(best, Condition::CLEAN, &metric.name);
    leads.retain(|lead| !level.contains(&lead.rival));
    let is_ruled_out = |lead: &Lead| {
        let mut engines = view.scored_systems.iter().filter(|scored| scored.system == lead.rival);
        !lead.is_supported() && engines.all(|scored| view.is_ruled_out(scored, &metric.name))
    };
    let ruled_out = distinct(leads.iter().filter(|lead| is_ruled_out(lead)).map(|lead| lead.rival));
    leads.retain(|lead| !ruled_out.contains(&lead.rival));
    let is_whole = level.len() == 1 && ruled_out.is_empty();
    let whose = if level.len() == 1 { "Its".into() } else { format!("{}'s", best.system) };
    let mut sentences = Vec::new();
    if !leads.is_empty() || ruled_out.is_empty() {
        sentences.push(significance(&whose, &leads, is_whole));
    }
    if !ruled_out.is_empty() {
        sentences.push(format!(
            "A test of all the systems together shows that {} cannot be the best.",
            names(ruled_out)
        ));
    }
    sentences.join(" ")
}
