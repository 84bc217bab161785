//! One run against an earlier one on the same data.

use std::collections::{BTreeSet, HashMap, HashSet};

use chorus_core::{Error, Result, Seed, list_some};
use chorus_eval::timing::unpaired_difference;
use chorus_eval::{Direction, Interval, Metric, SIGNIFICANCE, holm};
use chorus_record::{
    Cell, ConditionInfo, DifferenceRow, FigureChange, Machine, MetricKind, ResultRow, Run, RunInfo,
    Tables,
};
use rayon::prelude::*;

use super::same_data::check_data;
use super::{changes, copies};
use crate::figures::{Estimator, Settings};

/// Why two machines' times cannot be compared, if they cannot.
pub(super) fn machine_mismatch(before: &Machine, after: &Machine) -> Option<String> {
    let name = |Machine { cpu, cores, os, .. }: &Machine| format!("{cpu} ({cores} cores, {os})");
    (name(before) != name(after)).then(|| {
        format!("the earlier run was timed on {}, and this one on {}", name(before), name(after))
    })
}

/// Each run keeps its own threshold. Both use the later run's resamples, so that estimates are paired.
pub(super) fn settings<'a>(run: &Run, later: &RunInfo) -> Option<Settings<'a>> {
    let dataset = &run.info.dataset;
    Some(Settings {
        task: dataset.task.filter(|_| !run.scores.blocks.is_empty())?,
        classes: dataset.classes,
        positive: run
            .scores
            .classes
            .iter()
            .position(|class| Some(class) == dataset.positive.as_ref()),
        metrics: &[],
        threshold: run.info.threshold as f32,
        resamples: later.resamples,
        seed: Seed(later.seed),
        conditions: &[],
        slices: &[],
    })
}

/// Finds the earlier run's cell for each of the later run's.
pub(super) struct Pairing<'a> {
    /// The earlier system and backend for each later one.
    systems: HashMap<(&'a str, &'a str), (&'a str, &'a str)>,
    /// Whether both runs drew the same noise. If not, only clean audio can be compared.
    has_same_noise: bool,
    /// The conditions that have the same name in both runs, but alter the audio differently.
    different: BTreeSet<&'a str>,
}

impl<'a> Pairing<'a> {
    /// Systems pair by name, and so do engines, unless each run has only one.
    fn new(before: &'a Run, after: &'a Run) -> Self {
        let systems = |run: &'a Run| -> BTreeSet<(&'a str, &'a str)> {
            run.tables.results.iter().map(|row| (&*row.cell.system, &*row.cell.backend)).collect()
        };
        let (earlier, later) = (systems(before), systems(after));
        let backends = |all: &BTreeSet<(&'a str, &'a str)>, system: &str| -> Vec<&'a str> {
            all.iter().filter(|(own, _)| *own == system).map(|(_, backend)| *backend).collect()
        };
        let counterpart = |&(system, backend): &(&'a str, &'a str)| {
            let other = match (&before.info.systems[..], &after.info.systems[..]) {
                ([only], [own]) if own.name == system => only.name.as_str(),
                _ => system,
            };
            match (&backends(&earlier, other)[..], backends(&later, system).len()) {
                (all, _) if all.contains(&backend) => Some(((system, backend), (other, backend))),
                ([only], 1) => Some(((system, backend), (other, *only))),
                _ => None,
            }
        };
        let noise = |info: &RunInfo| (info.seed, info.repeats, info.band_hz);
        let differs = |own: &&ConditionInfo| {
            let mut namesakes = before.info.conditions.iter();
            namesakes.any(|old| {
                (&old.name, old.snr_db) == (&own.name, own.snr_db)
                    && !old.hash.is_empty()
                    && !own.hash.is_empty()
                    && old.hash != own.hash
            })
        };
        Self {
            different: after.info.conditions.iter().filter(differs).map(|own| &*own.name).collect(),
            systems: later.iter().filter_map(counterpart).collect(),
            has_same_noise: noise(&before.info) == noise(&after.info),
        }
    }

    pub fn earlier(&self, cell: &Cell) -> Option<Cell> {
        let (system, backend) = self.systems.get(&(&*cell.system, &*cell.backend))?;
        let is_alike = self.has_same_noise && !self.different.contains(&*cell.condition);
        (is_alike || cell.condition == chorus_record::CLEAN).then(|| Cell {
            system: (*system).to_owned(),
            backend: (*backend).to_owned(),
            ..cell.clone()
        })
    }
}

fn key<'a>(cell: &'a Cell, row: &'a ResultRow) -> impl std::hash::Hash + Eq + 'a {
    let level = cell.snr_db.map(|snr_db| (snr_db * 1e4).round() as i64);
    (&cell.system, &cell.backend, &cell.condition, level, row.batch, row.threads, &row.metric)
}

/// Two runs that are known to be on the same data.
pub(super) struct PairedRuns<'a> {
    pub before: &'a Run,
    pub after: &'a Run,
    pub pairing: Pairing<'a>,
    /// The earlier run's and the later's, if both have scores.
    pub estimators: Option<(Estimator<'a>, Estimator<'a>)>,
}

impl<'a> PairedRuns<'a> {
    pub fn new(before: &'a Run, after: &'a Run) -> Result<Self> {
        check_data(before, after)?;
        let estimators = settings(before, &after.info).zip(settings(after, &after.info));
        let estimators = estimators.map(|(earlier, later)| {
            (Estimator::new(&before.scores, &earlier), Estimator::new(&after.scores, &later))
        });
        estimators.iter().try_for_each(|(earlier, later)| later.check_pairs_with(earlier))?;
        Ok(Self { before, after, pairing: Pairing::new(before, after), estimators })
    }
}

/// Fills the tables of differences and `changes`, and says what could not be compared.
pub(super) fn compare_runs(runs: &PairedRuns<'_>) -> (Tables, Vec<String>) {
    let PairedRuns { before, after, pairing, estimators } = runs;
    let cells: Vec<Option<Cell>> =
        after.tables.results.iter().map(|row| pairing.earlier(&row.cell)).collect();
    let stored: HashMap<_, _> =
        before.tables.results.iter().map(|row| (key(&row.cell, row), row)).collect();
    let stored = after
        .tables
        .results
        .iter()
        .zip(&cells)
        .map(|(row, cell)| stored.get(&key(cell.as_ref()?, row)).copied());
    let stored: Vec<Option<&ResultRow>> = stored.collect();
    let difference = |((row, cell), stored): ((&ResultRow, &Option<Cell>), Option<&ResultRow>)| {
        let cell = cell.as_ref()?;
        let paired = || {
            let (metric, (earlier, later)) =
                (Metric::from_name(&row.metric)?, estimators.as_ref()?);
            let (old, new) = (earlier.estimate(cell, metric)?, later.estimate(&row.cell, metric)?);
            let difference = new.minus(&old);
            Some((old.value(), new.value(), difference.interval, difference.p_value))
        };
        let unpaired = || {
            let (mut old, new) = (stored?.figure, row.figure);
            // A stored figure has six decimals or six digits, and rounding is no change.
            if (new.value - old.value).abs() <= (5e-6 * old.value.abs()).min(5e-7) {
                old.value = new.value;
            }
            Some((old.value, new.value, unpaired_difference(new, old), f64::NAN))
        };
        let (old, new, difference, p_value) = paired().or_else(unpaired)?;
        Some(DifferenceRow {
            cell: row.cell.clone(),
            batch: row.batch,
            threads: row.threads,
            metric: row.metric.clone(),
            before_system: cell.system.clone(),
            before_backend: cell.backend.clone(),
            before: old,
            after: new,
            difference,
            p_adjusted: p_value,
            change: FigureChange::default(),
        })
    };
    let rows = after.tables.results.par_iter().zip(&cells).zip(stored);
    let mut differences: Vec<DifferenceRow> = rows.filter_map(difference).collect();

    let machines = machine_mismatch(&before.info.machine, &after.info.machine);
    let adjusted = holm(&differences.iter().map(|row| row.p_adjusted).collect::<Vec<_>>());
    for (row, p_adjusted) in differences.iter_mut().zip(adjusted) {
        row.p_adjusted = p_adjusted;
        row.change = match MetricKind::of(&row.metric) {
            MetricKind::Timed(_) if machines.is_some() => FigureChange::OtherMachine,
            kind => change(row.before, &row.difference, p_adjusted, kind.direction()),
        };
    }

    let has_times = differences.iter().any(|row| row.change == FigureChange::OtherMachine);
    let mut warnings = Vec::from_iter(
        machines.filter(|_| has_times).map(|cause| format!("times are not comparable: {cause}")),
    );
    let compared: HashSet<&String> =
        differences.iter().flat_map(|row| [&row.cell.system, &row.before_system]).collect();
    let systems = before.info.systems.iter().chain(&after.info.systems).map(|system| &system.name);
    let alone: BTreeSet<&String> = systems.filter(|name| !compared.contains(name)).collect();
    warnings.extend((!alone.is_empty()).then(|| {
        format!("the other run has no figure to compare with for {}", list_some(alone, 8))
    }));
    if !pairing.has_same_noise && before.info.conditions.len().min(after.info.conditions.len()) > 1
    {
        warnings.push("only clean audio is compared, because the runs differ in `seed`, `repeats` or `band_hz`, and so heard other noise".to_owned());
    } else if !pairing.different.is_empty() {
        warnings.push(format!(
            "these conditions are not compared, because their settings or their sounds differ: {}",
            list_some(&pairing.different, 8)
        ));
    }
    let changes = changes::rows(before, after, pairing);
    (Tables { differences, changes, ..runs.breakdown() }, warnings)
}

/// A figure without a p-value, such as a time, is judged by its interval.
pub(super) fn change(
    before: f64,
    &Interval { value, lo, hi }: &Interval,
    p_adjusted: f64,
    direction: Direction,
) -> FigureChange {
    let is_clear =
        if p_adjusted.is_nan() { lo > 0.0 || hi < 0.0 } else { p_adjusted < SIGNIFICANCE };
    if value.abs() <= 1e-6 * before.abs() {
        FigureChange::Same
    } else if !is_clear {
        FigureChange::Unclear
    } else if direction.merit(value) > 0.0 {
        FigureChange::Better
    } else {
        FigureChange::Worse
    }
}

/// As [`compare`], for runs on two copies of a dataset, whose clips pair by name.
pub fn compare_copies(mut before: Run, after: &Run, title: String) -> Result<Run> {
    copies::rename_as(&mut before, after)?;
    compare(&before, after, title)
}

/// `after` against `before`, as a run of its own that a report can show.
pub fn compare(before: &Run, after: &Run, title: String) -> Result<Run> {
    let (tables, warnings) = compare_runs(&PairedRuns::new(before, after)?);
    if tables.differences.is_empty() {
        let names = |run: &Run| list_some(run.info.systems.iter().map(|system| &system.name), 6);
        let cause = format!(
            "the two runs share no figure: the first has {}, and the second {}",
            names(before),
            names(after)
        );
        return Err(Error::input(cause)
            .help("compare runs that measure the same systems, or one system each"));
    }
    let mut info =
        RunInfo { title, warnings, attachments: Default::default(), ..after.info.clone() };
    info.baseline_git.clone_from(&before.info.git);
    // Leakage flatters both runs alike, and each one's own report tells of it.
    info.dataset.leaked_clips = 0;
    info.dataset.learned_clips = 0;
    Ok(Run { info, tables, ..Run::default() })
}
