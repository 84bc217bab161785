//! What a sweep's report opens with: which system stands it best, by how much, and where curves cross.

use chorus_record::{ALL_SWEEPS, Interval, MetricInfo, SweepComparisonRow};

use crate::document::Section;
use crate::leads::{leads_all, significance, tested_size};
use crate::text::{self, fixed, number, p_phrase, score};
use crate::view::{Condition, ScoredSystem, Sweep, View, merit};

pub fn add(section: &mut Section, view: &View, metric: &MetricInfo) {
    let ranking = view.rank_in_sweep(ALL_SWEEPS, metric);
    let Some(&(best, mean)) = ranking.first() else { return };
    let (name, title) = (best.system, text::in_sentence(&metric.title));
    let (trial, levels) = match view.sweeps.iter().filter(|sweep| sweep.is_noise).count() {
        0 => ("under perturbation", "the range tried"),
        all if all == view.sweeps.len() => ("in noise", "the range of noise tried"),
        _ => ("in noise and under perturbation", "the range tried"),
    };
    let mean = format!("{title} averages {} over {levels}", score(mean));
    let declines = view.sweeps.iter().filter_map(|sweep| decline(view, sweep, best, metric));
    let mut declines: Vec<(f64, String)> = declines.collect();
    declines.sort_by(|a, b| a.0.total_cmp(&b.0));
    let declines = declines.into_iter().map(|(_, sentence)| sentence);

    let Some((second, second_mean)) = ranking.iter().find(|(other, _)| other.system != name) else {
        let clean = view.figure(best, Condition::CLEAN, &metric.name);
        let clean = score(clean.map_or(f64::NAN, |figure| figure.value));
        let text = format!("{name}'s {mean}, against {clean} on clean audio.");
        return section.find(view.ranking_importance(), text).list(declines, "sweeps.csv");
    };
    let leads = view.sweep_leads(best, ALL_SWEEPS, &metric.name);
    let opening = if leads_all(&leads) {
        format!("{name} is the best {trial}: its")
    } else if leads.is_empty() {
        format!("{name} scores highest {trial}: its")
    } else {
        format!("No system is clearly the best {trial}. {name} is ahead: its")
    };
    let text = format!(
        "{opening} {mean}, against {} for the runner-up, {}. {}",
        score(*second_mean),
        second.system,
        significance("Its", &leads, true)
    );
    let gaps = view.sweeps.iter().filter_map(|sweep| gap(view, sweep, metric));
    section.find(view.ranking_importance(), text).list(gaps, "sweep-comparisons.csv");

    for other in &view.metrics[1..] {
        let leads =
            |own: &&ScoredSystem| leads_all(&view.sweep_leads(own, ALL_SWEEPS, &other.name));
        if let Some(leader) =
            view.scored_systems.iter().find(leads).filter(|own| own.system != name)
        {
            section.detail(format!(
                "By {} {trial}, {} is significantly better than every other system.",
                text::in_sentence(&other.title),
                leader.system
            ));
        }
    }
    let crossings: Vec<String> =
        view.sweeps.iter().flat_map(|sweep| crossings(view, sweep, best, metric)).collect();
    if !crossings.is_empty() {
        let text = "Which system is ahead depends on the level:";
        section.detail(text).list_or_say(crossings, "comparisons.csv");
    }
    let text = format!("How far {name}'s {title} holds up:");
    section.detail(text).list_or_say(declines.collect(), "sweeps.csv");
}

fn opening(sweep: &Sweep) -> String {
    format!("{} {}", if sweep.is_noise { "In" } else { "Under" }, sweep.phrase())
}

/// Each level at which both systems have a figure, with its condition and their two scores.
fn side_by_side<'a>(
    view: &View,
    sweep: &Sweep<'a>,
    pair: [&ScoredSystem; 2],
    metric: &MetricInfo,
) -> Vec<(f64, Condition<'a>, [f64; 2])> {
    let scores = |&(level, condition): &(f64, Condition<'a>)| {
        let [one, other] = pair.map(|scored| view.figure(scored, condition, &metric.name));
        Some((level, condition, [one?.value, other?.value]))
    };
    sweep.levels.iter().filter_map(scores).collect()
}

/// The lead of one sweep's best system over its runner-up.
fn gap(view: &View, sweep: &Sweep, metric: &MetricInfo) -> Option<String> {
    let ranking = view.rank_in_sweep(sweep.name, metric);
    let best = ranking.first()?.0;
    let tests = view.sweep_comparisons(sweep.name, &metric.name);
    let (second, row) = ranking.iter().find_map(|(other, _)| {
        let is_pair = |row: &&&SweepComparisonRow| {
            best.is(&row.system, &row.backend) && other.is(&row.other_system, &row.other_backend)
        };
        Some((*other, *tests.iter().find(is_pair)?))
    })?;
    let (opening, name, rival) = (opening(sweep), best.system, second.system);
    if !row.test.supported {
        let p = p_phrase(row.test.p_adjusted);
        return Some(format!("{opening}, {name}'s lead over {rival} is not significant ({p})."));
    }
    let lead = match (row.gain_db, row.gain_db_lo, row.gain_db_hi) {
        (Some(gain), Some(lo), Some(hi)) if lo > 0.0 => format!(
            "tolerates {} dB more noise than {rival} for the same score (95% interval {}–{} dB)",
            fixed(gain, 1),
            fixed(lo, 1),
            fixed(hi, 1)
        ),
        _ => format!("leads {rival} by an average of {}", tested_size(&row.test)),
    };
    let width = |[one, other]: [f64; 2]| metric.direction().merit(one - other);
    let levels = side_by_side(view, sweep, [best, second], metric).into_iter();
    let (level, _, [one, other]) = levels.max_by(|a, b| width(a.2).total_cmp(&width(b.2)))?;
    Some(format!(
        "{opening}, {name} {lead}. At {} they score {} and {}.",
        sweep.level(number(level)),
        score(one),
        score(other)
    ))
}

/// Curves that lie close cross by chance. So a crossing counts only between two significant leads,
/// or where the best system overtakes one that is ahead in the mildest noise.
fn crossings(view: &View, sweep: &Sweep, best: &ScoredSystem, metric: &MetricInfo) -> Vec<String> {
    let (shown, mut sentences) = (view.shown(), Vec::new());
    for (place, &one) in shown.iter().enumerate() {
        for &other in shown[place + 1..].iter().filter(|other| other.system != one.system) {
            let points = side_by_side(view, sweep, [one, other], metric).into_iter();
            let points = points.map(|(level, condition, [ours, theirs])| {
                let tests = view.comparisons(condition, &metric.name);
                let (ahead, behind) = match metric.direction().merit(ours - theirs) > 0.0 {
                    true => (one, other),
                    false => (other, one),
                };
                let is_supported = tests.iter().any(|row| {
                    row.test.supported
                        && ahead.owns(&row.cell)
                        && behind.is(&row.other_system, &row.other_backend)
                });
                Gap { level, size: (ours - theirs).abs(), ahead, is_supported }
            });
            let points: Vec<Gap> = points.filter(|gap| gap.size > 0.0).collect();
            let counts = |&index: &usize| {
                let is_overtaken = sweep.is_noise && index == 0 && points[0].ahead != best;
                points[index].is_supported || (is_overtaken && [one, other].contains(&best))
            };
            let anchors: Vec<usize> = (0..points.len()).filter(counts).collect();
            let stretches = anchors.windows(2).map(|ends| &points[ends[0]..=ends[1]]);
            sentences.extend(stretches.filter_map(|stretch| crossing(sweep, stretch)));
        }
    }
    sentences
}

/// Two systems at one level.
struct Gap<'a> {
    level: f64,
    size: f64,
    ahead: &'a ScoredSystem<'a>,
    is_supported: bool,
}

/// Where the system that is ahead at the end of `stretch` takes the lead for good.
fn crossing(sweep: &Sweep, stretch: &[Gap]) -> Option<String> {
    let (first, last) =
        (stretch.first()?, stretch.last().filter(|last| last.ahead != stretch[0].ahead)?);
    let [from, to] = stretch.windows(2).rfind(|pair| pair[0].ahead != last.ahead)? else {
        return None;
    };
    let level = from.level + (to.level - from.level) * from.size / (from.size + to.size);
    let level = if sweep.is_noise { fixed(level, 0) } else { text::roughly(level) };
    let (before, after) = if sweep.is_noise { ("above", "below") } else { ("below", "above") };
    let doubt = if first.is_supported { "" } else { ", though not significantly" };
    Some(format!(
        "{}, two curves cross at about {}: {} is ahead {after} that, and {} is ahead {before} it{doubt}.",
        opening(sweep),
        sweep.level(level),
        last.ahead.label,
        first.ahead.label,
    ))
}

/// How one system fares in a sweep, with the merit of its worst score there.
fn decline(
    view: &View,
    sweep: &Sweep,
    scored: &ScoredSystem,
    metric: &MetricInfo,
) -> Option<(f64, String)> {
    let merit = |figure: &Interval| merit(metric, Some(figure));
    let clean = view.figure(scored, Condition::CLEAN, &metric.name)?;
    let figures = sweep.figures(view, scored, &metric.name).into_iter();
    let (level, worst) = figures.min_by(|a, b| merit(&a.1).total_cmp(&merit(&b.1)))?;
    let opening =
        format!("{}, {}'s {}", opening(sweep), scored.system, text::in_sentence(&metric.title));
    if merit(&worst) >= merit(&clean) || score(worst.value) == score(clean.value) {
        return Some((
            merit(&worst),
            format!("{opening} is at no level worse than on clean audio."),
        ));
    }
    let summary = view.run.tables.sweeps.iter().find(|row| {
        row.sweep == sweep.name && row.metric == metric.name && scored.is(&row.system, &row.backend)
    });
    let halves = match summary.and_then(|row| row.halves_at).filter(|at| *at != level) {
        Some(at) if is_mildest(view, sweep, scored, &metric.name, at) => {
            format!("is already halved at {} and ", sweep.with_unit(number(at)))
        }
        Some(at) => format!("halves at about {} and ", sweep.with_unit(text::roughly(at))),
        None => String::new(),
    };
    let verb = if metric.higher_is_better { "falls" } else { "rises" };
    let (value, level) = (score(worst.value), sweep.level(number(level)));
    Some((merit(&worst), format!("{opening} {halves}{verb} to {value} at {level}.")))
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
