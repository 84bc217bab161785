//! Each class's fitted threshold, and what it achieves on the scored split.

mod plots;

use chorus_record::{FitStatus, Interval, ThresholdRow, ThresholdTarget};

use crate::document::{Block, Entry, Section, Table};
use crate::text::{NO_VALUE, agree, count, names, roughly, score, thousands, with_interval};
use crate::view::{Condition, View, grouped};

const FILE: &str = "thresholds.csv";
const CONDITIONS_FILE: &str = "thresholds-by-condition.csv";
/// A precision that rests on fewer detections than this may be the tuning split's luck.
const FEW_DETECTIONS: usize = 30;

type NamedFigure = (&'static str, fn(&ThresholdRow) -> Interval);

pub fn section(view: &View) -> Section {
    let mut section = Section::summarised("Thresholds");
    let tables = &view.run.tables;
    // A comparison of two runs keeps the target, but not the table.
    let target = view.run.info.threshold_target.filter(|_| !tables.thresholds.is_empty());
    let Some(target) = target else { return section };
    let systems = grouped(&tables.thresholds, |row| (&row.system, &row.backend));
    for ((system, backend), rows) in &systems {
        let has_twin = systems.iter().any(|((other, own), _)| other == system && own != backend);
        let name = if has_twin { format!("{system} on {backend}") } else { (*system).clone() };
        add_findings(&mut section, view, &name, rows, target);
        section.add(table(view, &name, rows, target));
    }
    if !tables.gates.is_empty() {
        section.caution("This run's gates do not use the fitted thresholds. To gate on those, list the `-thresholds.toml` file under `ensembles` in the suite that CI runs.");
    }
    if view.run.info.dataset.task == Some(chorus_core::Task::Multiclass) {
        section.aside("These figures count every class that reaches its threshold, as `predict` lists them. A multi-class suite on the thresholds file counts only the highest of them, so its recall can be lower.");
    }
    plots::add(&mut section, view, target);
    add_conditions(&mut section, view, target);
    section
}

fn figure(value: Option<f64>, lo: Option<f64>, hi: Option<f64>) -> Interval {
    let [value, lo, hi] = [value, lo, hi].map(|part| part.unwrap_or(f64::NAN));
    Interval { value, lo, hi }
}

fn precision(row: &ThresholdRow) -> Interval {
    figure(row.precision, row.precision_lo, row.precision_hi)
}

fn recall(row: &ThresholdRow) -> Interval {
    figure(row.recall, row.recall_lo, row.recall_hi)
}

fn false_alarms(row: &ThresholdRow) -> Interval {
    figure(row.false_alarms_per_hour, row.false_alarms_per_hour_lo, row.false_alarms_per_hour_hi)
}

fn events_found(row: &ThresholdRow) -> Interval {
    figure(row.overlap_recall, row.overlap_recall_lo, row.overlap_recall_hi)
}

fn has_events(view: &View) -> bool {
    view.run.tables.thresholds.iter().any(|row| row.false_alarms_per_hour.is_some())
}

/// The figure that the target is for, and how far that is on the target's good side.
fn judged(row: &ThresholdRow, target: ThresholdTarget) -> Option<(Interval, Interval)> {
    let above = |figure: Interval, least: f64| {
        let Interval { value, lo, hi } = figure;
        (figure, Interval { value: value - least, lo: lo - least, hi: hi - least })
    };
    row.threshold?;
    Some(match target {
        ThresholdTarget::Precision(share) | ThresholdTarget::ChanceOfBeingRight(share) => {
            above(precision(row), share)
        }
        ThresholdTarget::Recall(share) => above(recall(row), share),
        ThresholdTarget::FalseAlarmsPerHour(rate) => {
            let figure @ Interval { value, lo, hi } = false_alarms(row);
            (figure, Interval { value: rate - value, lo: rate - hi, hi: rate - lo })
        }
        ThresholdTarget::BestF1 => return None,
    })
}

/// The figure that the target is for, if its whole interval lies on the wrong side.
fn shortfall(row: &ThresholdRow, target: ThresholdTarget) -> Option<Interval> {
    judged(row, target).filter(|(_, gap)| gap.hi < 0.0).map(|(figure, _)| figure)
}

/// Why a class has no threshold.
fn reason(row: &ThresholdRow, target: ThresholdTarget) -> String {
    let best = row.best.unwrap_or(f64::NAN);
    match (row.status, target) {
        (FitStatus::Fitted, _) => String::new(),
        (FitStatus::TooFewExamples, _) => {
            format!("has {}, needs {} or more", row.examples, row.needed.unwrap_or(0))
        }
        (FitStatus::OutOfReach, ThresholdTarget::FalseAlarmsPerHour(_)) if best == 0.0 => {
            "it always scores 0 in the audio to tune on".to_owned()
        }
        (FitStatus::OutOfReach, ThresholdTarget::FalseAlarmsPerHour(_)) => {
            format!("the audio to tune on can show no fewer than {} per hour", roughly(best))
        }
        (FitStatus::OutOfReach, _) if best == 0.0 => "no detection is right".to_owned(),
        // Rounding up could show the very target.
        (FitStatus::OutOfReach, _) => {
            format!("only {} can be shown, allowing for luck", score((best * 1e3).floor() / 1e3))
        }
    }
}

fn add_findings(
    section: &mut Section,
    view: &View,
    name: &str,
    rows: &[&ThresholdRow],
    target: ThresholdTarget,
) {
    let with = |status| Vec::from_iter(rows.iter().copied().filter(|row| row.status == status));
    let of_all = |some: usize| format!("{} of {}", thousands(some), count(rows.len(), "class"));
    let fitted = with(FitStatus::Fitted);
    let opening = match (&fitted[..], rows.len()) {
        ([only], 1) => format!(
            "{name}: for {target}, detect {} from a score of {}.",
            only.class,
            only.threshold.unwrap_or(f32::NAN)
        ),
        _ => format!("{name} has a threshold for {target} in {}.", of_all(fitted.len())),
    };
    section.answer(format!("{opening} {}", achieved(view, &fitted)).trim_end());

    let described = |rows: &[&ThresholdRow]| {
        Vec::from_iter(rows.iter().map(|row| format!("{}: {}", row.class, reason(row, target))))
    };
    let mut unreached = with(FitStatus::OutOfReach);
    unreached.sort_by(|a, b| a.best.unwrap_or(0.0).total_cmp(&b.best.unwrap_or(0.0)));
    if !unreached.is_empty() {
        let text = format!(
            "{name} cannot be shown to reach {target} in {}. Without a threshold, a class is never detected.",
            of_all(unreached.len())
        );
        section.caution(text).list(described(&unreached), FILE);
    }
    let mut rare = with(FitStatus::TooFewExamples);
    rare.sort_by_key(|row| row.examples);
    if !rare.is_empty() {
        let text = format!(
            "{name} has too few examples to fit on in {}. Without a threshold, a class is never detected.",
            of_all(rare.len())
        );
        section.caution(text).list(described(&rare), FILE);
    }
    let missed = |row: &&ThresholdRow| {
        Some(format!("{}: {}", row.class, with_interval(&shortfall(row, target)?)))
    };
    let missed: Vec<String> = fitted.iter().filter_map(missed).collect();
    if !missed.is_empty() {
        let text = format!(
            "{name} clearly fails the target of {target} in {} on the scored {}s.{}",
            of_all(missed.len()),
            view.unit(),
            tally(rows, target)
        );
        section.failure(text).list(missed, FILE);
    }
    let thin =
        fitted.iter().filter(|row| row.tuning_detections.is_some_and(|n| n < FEW_DETECTIONS));
    let thin: Vec<String> = thin.map(|row| row.class.clone()).collect();
    if matches!(target, ThresholdTarget::Precision(_)) && !thin.is_empty() {
        let text = format!(
            "{name}'s threshold rests on fewer than {FEW_DETECTIONS} detections in {}. A weak class can pass on so few by luck, so go by its scored precision.",
            of_all(thin.len())
        );
        section.detail(text).list(thin, FILE);
    }
}

/// What became of the classes that do not clearly fail, in a sentence; empty if there are none.
fn tally(rows: &[&ThresholdRow], target: ThresholdTarget) -> String {
    let others = || rows.iter().filter(|row| shortfall(row, target).is_none());
    let unfitted = others().filter(|row| row.threshold.is_none()).count();
    let gaps = Vec::from_iter(others().filter_map(|row| Some(judged(row, target)?.1)));
    let counts = [
        (
            ["meets the target", "meet the target"],
            gaps.iter().filter(|gap| gap.value >= 0.0).count(),
        ),
        (["may fall short", "may fall short"], gaps.iter().filter(|gap| gap.value < 0.0).count()),
        (["has no threshold", "have no threshold"], unfitted),
    ];
    let parts = counts.iter().filter(|(_, count)| *count > 0);
    let parts = Vec::from_iter(parts.map(|([one, many], count)| {
        format!("{} that {}", thousands(*count), agree(*count, one, many))
    }));
    match parts.is_empty() {
        true => String::new(),
        false => format!(" That leaves {}.", names(parts.iter().map(String::as_str))),
    }
}

/// A sentence on the scored split; empty if there is none.
fn achieved(view: &View, fitted: &[&ThresholdRow]) -> String {
    const RATE: &str = "false alarms per hour";
    let part = |(name, of): NamedFigure| {
        let figures = fitted.iter().map(|row| of(row)).filter(|figure| !figure.value.is_nan());
        let mut figures: Vec<Interval> = figures.collect();
        figures.sort_by(|a, b| a.value.total_cmp(&b.value));
        let score = if name == RATE { roughly } else { score };
        match &figures[..] {
            [] => None,
            [only] => Some(format!("{name} {}", with_interval(only))),
            [lowest, .., highest] if lowest.value == highest.value => {
                Some(format!("{name} {} in each", score(lowest.value)))
            }
            [lowest, .., highest] => {
                Some(format!("{name} from {} to {}", score(lowest.value), score(highest.value)))
            }
        }
    };
    let figures: [NamedFigure; 3] =
        [("precision", precision), ("recall", recall), (RATE, false_alarms)];
    let parts: Vec<String> = figures.into_iter().filter_map(part).collect();
    match parts.is_empty() {
        true => String::new(),
        false => format!("On the scored {}s: {}.", view.unit(), parts.join(", ")),
    }
}

/// The headings and the entries of what is measured on the scored split.
fn measured(
    row: &ThresholdRow,
    target: ThresholdTarget,
    has_events: bool,
) -> Vec<(&'static str, Entry)> {
    let is_short = shortfall(row, target).is_some();
    let entry =
        |figure: Interval, is_target: bool| Entry::figure(&figure).bad_if(is_short && is_target);
    let is_recall = matches!(target, ThresholdTarget::Recall(_));
    let is_rate = matches!(target, ThresholdTarget::FalseAlarmsPerHour(_));
    let mut entries = vec![
        ("Precision", entry(precision(row), !is_recall && !is_rate)),
        ("Recall", entry(recall(row), is_recall)),
    ];
    if has_events {
        entries.push(("Events found", entry(events_found(row), false)));
        entries.push(("False alarms per hour", entry(false_alarms(row), is_rate)));
    }
    entries
}

fn table(view: &View, name: &str, rows: &[&ThresholdRow], target: ThresholdTarget) -> Table {
    let is_checked = matches!(target, ThresholdTarget::ChanceOfBeingRight(_));
    let is_scored = rows.iter().any(|row| row.support.is_some());
    let has_events = has_events(view);
    let has_reasons = rows.iter().any(|row| row.threshold.is_none());
    let entries = |row: &ThresholdRow| {
        let threshold = Entry {
            detail: match row.threshold_lo.zip(row.threshold_hi) {
                Some((lo, hi)) => crate::text::interval(&figure(
                    Some(lo.into()),
                    Some(lo.into()),
                    Some(hi.into()),
                )),
                None => String::new(),
            },
            ..Entry::number(row.threshold.map_or(NO_VALUE.to_owned(), |at| at.to_string()))
        };
        let mut entries = vec![("Class", Entry::text(&row.class)), ("Threshold", threshold)];
        if is_scored {
            entries.extend(measured(row, target, has_events));
        }
        entries.push((
            if is_checked { "Checked" } else { "Examples to tune on" },
            Entry::count(row.examples),
        ));
        entries.extend(has_reasons.then(|| ("Why none", Entry::text(reason(row, target)))));
        entries
    };
    let fitted_on = match is_checked {
        true => {
            "Fitted by logistic regression on checked detections, with a 95% interval where the line crosses the target among the scores checked. Detections above the threshold are right more often than those at it."
        }
        false => "Fitted on the held-out split, with an allowance for luck.",
    };
    let mut caption = fitted_on.to_owned();
    if is_scored {
        let unit = view.unit();
        caption += &format!(
            " Precision and recall count the scored {unit}s, each class against the rest, with 95% intervals. The other sections do not use these thresholds."
        );
    }
    if has_events {
        caption += " An event is found if a detection overlaps it, and a detection that overlaps none is a false alarm.";
    }
    match view.run.info.systems.is_empty() {
        true => caption += " Name the model in `models` to get an ensemble file that applies them.",
        false => caption += &format!(" `{}-thresholds.toml` applies them.", rows[0].system),
    }
    let header = entries(rows[0]).into_iter().map(|(heading, _)| heading);
    let body = rows.iter().map(|row| entries(row).into_iter().map(|(_, entry)| entry).collect());
    Table::new(format!("{name}: thresholds for {target}"), header, body, FILE)
        .caption(&caption)
        .headline(true)
}

/// The same thresholds in noise and under perturbations.
fn add_conditions(section: &mut Section, view: &View, target: ThresholdTarget) {
    let rows = view.run.tables.thresholds_by_condition.iter().filter(|row| row.threshold.is_some());
    let rows: Vec<&ThresholdRow> = rows.collect();
    let Some(first) = rows.first() else { return };
    let condition = |row: &ThresholdRow| Condition::new(&row.condition, row.snr_db).label();
    let mut missed = Vec::new();
    for (_, own) in grouped(rows.iter().copied(), |row| {
        (&row.system, &row.backend, Condition::new(&row.condition, row.snr_db))
    }) {
        let short = own.iter().filter(|row| shortfall(row, target).is_some()).count();
        let place = format!("{}, {}", own[0].system, condition(own[0]));
        missed.extend(
            (short > 0)
                .then(|| (short, format!("{place}: {short} of {}", count(own.len(), "class")))),
        );
    }
    missed.sort_by_key(|(short, _)| std::cmp::Reverse(*short));
    if !missed.is_empty() {
        let text = format!(
            "Thresholds fitted on clean audio clearly fail the target of {target} in some conditions."
        );
        section.detail(text).list(missed.into_iter().map(|(_, item)| item), CONDITIONS_FILE);
    }
    let has_events = has_events(view);
    let header = ["Class", "System", "Condition"].into_iter();
    let header =
        header.chain(measured(first, target, has_events).into_iter().map(|(heading, _)| heading));
    let entries = |row: &&ThresholdRow| {
        let labels = [
            Entry::text(&row.class),
            view.entry(&row.system, &row.backend),
            Entry::text(condition(row)),
        ];
        labels
            .into_iter()
            .chain(measured(row, target, has_events).into_iter().map(|(_, entry)| entry))
            .collect()
    };
    let table = Table::new("In each condition", header, rows.iter().map(entries), CONDITIONS_FILE);
    let table = table.caption("With the thresholds fitted on clean audio, and 95% intervals.");
    section.add(Block::folded("The same thresholds in other conditions", [table]));
}
