//! One run against an earlier one on the same data.

use std::collections::{BTreeSet, HashMap, HashSet};

use chorus_core::{Error, Result, Seed, list_some};
use chorus_eval::timing::unpaired_difference;
use chorus_eval::{Interval, Metric, SIGNIFICANCE, holm};
use chorus_record::{
    Cell, ConditionInfo, DifferenceRow, FigureChange, Machine, MetricKind, ResultRow, Run, RunInfo,
    Tables,
};
use rayon::prelude::*;

use super::changes;
use crate::Plan;
use crate::figures::{Estimator, Settings};

/// Why two machines' times cannot be compared, if they cannot.
pub(super) fn machine_mismatch(before: &Machine, after: &Machine) -> Option<String> {
    let name = |Machine { cpu, cores, os, .. }: &Machine| format!("{cpu} ({cores} cores, {os})");
    (name(before) != name(after)).then(|| {
        format!("the earlier run was timed on {}, and this one on {}", name(before), name(after))
    })
}

/// `clips` are the later run's names and hashes.
fn data_mismatch(before: &Run, after: &RunInfo, clips: BTreeSet<(&str, String)>) -> Error {
    let earlier = clips_of(before);
    let different: BTreeSet<&str> =
        earlier.symmetric_difference(&clips).map(|(name, _)| *name).collect();
    let is_known = !earlier.is_empty() && !clips.is_empty();
    let name = |RunInfo { dataset, .. }: &RunInfo| {
        format!("{} clips of {} {}", dataset.clips, dataset.name, dataset.splits.join(", "))
            .trim()
            .to_owned()
    };
    let cause = match (name(&before.info), name(after)) {
        (before, after) if before == after => {
            format!("both have {after}, but the audio or the labels differ")
        }
        (before, after) => format!("the earlier has {before}, and the later {after}"),
    };
    let detail = match (is_known, different.is_empty()) {
        (true, false) => format!("; new, gone or changed are {}", list_some(different, 5)),
        (true, true) => "; the files are the same, so look at their labels and folders".to_owned(),
        (false, _) => String::new(),
    };
    Error::input(format!("the two runs are on other data: {cause}{detail}"))
        .help("run both on the same dataset and split; --no-gates makes a new baseline")
}

fn clips_of(run: &Run) -> BTreeSet<(&str, String)> {
    let scored = run.tables.clips.iter().filter(|clip| !clip.hash.is_empty());
    scored.map(|clip| (&*clip.file, clip.hash.clone())).collect()
}

/// Whether `run` used the same recordings as `info`, whose dataset hash covers audio but no labels.
fn has_same_audio(run: &Run, info: &RunInfo) -> bool {
    let hashes = run.tables.clips.iter().map(|clip| blake3::Hash::from_hex(&clip.hash).ok());
    match hashes.collect::<Option<Vec<_>>>() {
        _ if run.tables.clips.is_empty() => run.info.dataset.hash == info.dataset.hash,
        Some(hashes) => {
            let mut hashes: Vec<&[u8; 32]> = hashes.iter().map(blake3::Hash::as_bytes).collect();
            hashes.sort_unstable();
            chorus_core::Key::of(hashes).hex() == info.dataset.hash
        }
        // Skipped clips have no hash, so only their number can be checked here.
        None => run.tables.clips.len() == info.dataset.clips + info.dataset.skipped_clips,
    }
}

/// Refuses a baseline of other recordings before any work. Labels are checked once they are read.
pub(super) fn check_audio(baseline: &Run, plan: &Plan) -> Result<()> {
    let info = RunInfo { dataset: crate::plan::describe_dataset(plan), ..RunInfo::default() };
    let clips = plan.recordings.readable.iter().map(|own| (&*own.clip.name, own.hash.to_string()));
    if has_same_audio(baseline, &info) {
        Ok(())
    } else {
        Err(data_mismatch(baseline, &info, clips.collect()))
    }
}

fn check_data(before: &Run, after: &Run) -> Result<()> {
    let is_same = match (before.tables.clips.is_empty(), after.tables.clips.is_empty()) {
        (false, true) => has_same_audio(before, &after.info),
        (true, false) => has_same_audio(after, &before.info),
        _ => before.info.dataset.hash == after.info.dataset.hash,
    };
    if is_same { Ok(()) } else { Err(data_mismatch(before, &after.info, clips_of(after))) }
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

/// Fills `differences` and `changes`, and says what could not be compared.
pub(super) fn compare_runs(before: &Run, after: &Run) -> Result<(Tables, Vec<String>)> {
    check_data(before, after)?;
    let pairing = Pairing::new(before, after);
    let estimators = settings(before, &after.info).zip(settings(after, &after.info));
    let estimators = estimators.map(|(earlier, later)| {
        (Estimator::new(&before.scores, &earlier), Estimator::new(&after.scores, &later))
    });
    estimators.iter().try_for_each(|(earlier, later)| later.check_pairs_with(earlier))?;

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
        row.change = change(row, machines.is_some());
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
    let changes = changes::rows(before, after, &pairing);
    Ok((Tables { differences, changes, ..Tables::default() }, warnings))
}

fn change(row: &DifferenceRow, is_other_machine: bool) -> FigureChange {
    let (kind, Interval { value, lo, hi }) = (MetricKind::of(&row.metric), &row.difference);
    let is_clear = if row.p_adjusted.is_nan() {
        *lo > 0.0 || *hi < 0.0
    } else {
        row.p_adjusted < SIGNIFICANCE
    };
    match kind {
        MetricKind::Timed(_) if is_other_machine => FigureChange::OtherMachine,
        _ if value.abs() <= 1e-6 * row.before.abs() => FigureChange::Same,
        _ if !is_clear => FigureChange::Unclear,
        _ if kind.direction().merit(*value) > 0.0 => FigureChange::Better,
        _ => FigureChange::Worse,
    }
}

/// `after` against `before`, as a run of its own that a report can show.
pub fn compare(before: &Run, after: &Run, title: String) -> Result<Run> {
    let (tables, warnings) = compare_runs(before, after)?;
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
    // Leakage flatters both runs alike, and each one's own report tells of it.
    info.dataset.leaked_clips = 0;
    info.dataset.learned_clips = 0;
    Ok(Run { info, tables, ..Run::default() })
}
