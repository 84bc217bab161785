//! The main conclusion: which system is best on clean audio, and whether its lead is significant.

use chorus_record::MetricInfo;

use crate::document::Section;
use crate::text::{self, names, score, with_interval};
use crate::view::{Condition, ScoredSystem, View, distinct};

pub fn section(view: &View) -> Section {
    let mut section = Section::default();
    let dataset = &view.run.info.dataset;
    if dataset.synthetic {
        section.caution("The data is synthetic: these scores say nothing about real recordings.");
    }
    let Some((best, metric, figure)) = view.best() else { return section };
    let title = text::in_sentence(&metric.title);
    let rivals: Vec<_> =
        view.scored_systems.iter().filter(|rival| rival.system != best.system).collect();
    let value = |scored: &ScoredSystem| {
        view.figure(scored, Condition::CLEAN, &metric.name).map(|figure| figure.value)
    };
    let level = distinct(
        rivals.iter().filter(|rival| value(rival) == Some(figure.value)).map(|rival| rival.system),
    );
    let standing = if rivals.is_empty() {
        format!("{}'s {title} on clean audio is {}.", best.system, with_interval(&figure))
    } else if level.is_empty() {
        format!("{} has the best {title} on clean audio: {}.", best.system, with_interval(&figure))
    } else {
        format!(
            "{} share the best {title} on clean audio: {}.",
            names([best.system].into_iter().chain(level.clone())),
            with_interval(&figure).replace(')', " for the first)")
        )
    };
    let rivals: Vec<_> =
        rivals.into_iter().filter(|rival| !level.contains(&rival.system)).collect();
    section.answer(
        format!("{standing} {}", support(view, best, metric, &rivals, level.is_empty())).trim(),
    );

    let engines: Vec<_> = view
        .scored_systems
        .iter()
        .filter(|scored| scored.system == best.system)
        .filter_map(|scored| Some((scored.backend, value(scored)?)))
        .collect();
    match engines[..] {
        [(_, most), .., (_, least)] if score(most) == score(least) => {
            _ = section.detail(format!(
                "Its {title} is the same on {}.",
                names(engines.iter().map(|(name, _)| *name))
            ))
        }
        [(first, most), .., (last, least)] => {
            _ = section.detail(format!(
                "Its {title} depends on the engine: from {} on {first} to {} on {last}.",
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

/// Whether a paired test supports the difference between two systems; `None` if none was made.
fn tested(
    view: &View,
    metric: &MetricInfo,
) -> impl Fn(&ScoredSystem, &ScoredSystem) -> Option<bool> {
    let tests = view.comparisons(&metric.name);
    move |one, other| {
        let between = |one: &ScoredSystem, other: &ScoredSystem| {
            tests.iter().find(|test| {
                one.owns(&test.cell) && other.is(&test.other_system, &test.other_backend)
            })
        };
        between(one, other).or_else(|| between(other, one)).map(|pair| pair.test.supported)
    }
}

fn support(
    view: &View,
    best: &ScoredSystem,
    metric: &MetricInfo,
    rivals: &[&ScoredSystem],
    alone: bool,
) -> String {
    let tested = tested(view, metric);
    let those = |keep: &dyn Fn(&ScoredSystem) -> bool| {
        distinct(rivals.iter().filter(|rival| keep(rival)).map(|rival| rival.system))
    };
    let is_unsupported = |rival: &ScoredSystem| tested(best, rival) == Some(false);
    let behind = those(&|rival| tested(best, rival) == Some(true));
    let ruled_out = those(&|rival| is_unsupported(rival) && view.is_ruled_out(rival, &metric.name));
    let close = those(&|rival| is_unsupported(rival) && !view.is_ruled_out(rival, &metric.name));
    let (lead, it) = if alone {
        ("its lead".into(), "it")
    } else {
        (format!("{}'s lead", best.system), best.system)
    };
    if !ruled_out.is_empty() {
        let mut sentences = String::new();
        if !behind.is_empty() {
            sentences += &format!("Paired tests support {lead} over {}. ", names(behind.clone()));
        }
        sentences += &format!(
            "Tests that allow for picking the best of {} {}rule out {} as the best.",
            distinct(view.scored_systems.iter().map(|scored| scored.system)).len(),
            if behind.is_empty() { "" } else { "also " },
            names(ruled_out),
        );
        if !close.is_empty() {
            sentences += &format!(" The data cannot tell {} from {}.", best.system, names(close));
        }
        return sentences;
    }
    let everyone = alone
        && behind.len() + close.len() == distinct(rivals.iter().map(|rival| rival.system)).len();
    match (&behind[..], &close[..]) {
        _ if rivals.is_empty() => String::new(),
        ([], []) => "No paired test backs this ranking.".into(),
        ([_, _, ..], []) if everyone => {
            "Paired tests support its lead over every other system.".into()
        }
        ([], [_, _, ..]) if everyone => {
            "The data cannot tell it from any other system: no paired test supports its lead."
                .into()
        }
        (_, []) => format!("Paired tests support {lead} over {}.", names(behind)),
        ([], _) => format!("The data cannot tell {it} from {}.", names(close)),
        _ => format!(
            "Paired tests support {lead} over {}; the data cannot tell it from {}.",
            names(behind),
            names(close)
        ),
    }
}
