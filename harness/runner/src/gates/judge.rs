//! One gate's verdicts on a finished run.

use chorus_core::{Error, Result};
use chorus_eval::Interval;
use chorus_eval::gate::{Limit, Verdict};
use chorus_record::{
    CLEAN, Cell, DifferenceRow, Direction, GateRow, GateRule, Measure, MetricKind, PairedChange,
    ResultRow, Run, Setup, SetupRow, SetupStatus, Work, stored_name,
};

use super::checks::{known_label, missing_from_baseline};
use super::compare::PairedRuns;
use super::evidence::Evidence;
use crate::Plan;
use crate::suite::gates::GateSpec;
use crate::timing::Retimer;

pub(super) struct GateJudge<'a> {
    pub plan: &'a Plan,
    /// Its `differences` from the baseline are already filled in.
    pub run: &'a Run,
    pub baseline: Option<&'a Run>,
    /// The baseline with this run.
    pub paired: Option<&'a PairedRuns<'a>>,
    pub retimers: Vec<(Work, Retimer<'a>)>,
}

/// A row that a gate picks, with its figure or the reason why it has none.
pub(super) struct Target {
    cell: Cell,
    batch: Option<usize>,
    threads: Option<usize>,
    /// Empty unless the gate judges classes.
    class: String,
    figure: std::result::Result<Interval, String>,
    /// A class's change since the baseline. Other figures have theirs in `differences`.
    change: Option<PairedChange>,
}

impl Target {
    pub fn new(cell: Cell, figure: std::result::Result<Interval, String>) -> Self {
        Self { cell, batch: None, threads: None, class: String::new(), figure, change: None }
    }

    pub fn of_class(self, class: &str, change: Option<PairedChange>) -> Self {
        Self { class: class.to_owned(), change, ..self }
    }

    pub fn setup(&self) -> Setup {
        let Cell { system, backend, .. } = self.cell.clone();
        Setup {
            system,
            backend,
            batch: self.batch.unwrap_or(1),
            threads: self.threads.unwrap_or(1),
        }
    }

    pub fn name(&self) -> String {
        let Cell { system, backend, condition, .. } = &self.cell;
        let within = if condition == CLEAN { String::new() } else { format!(" in {condition}") };
        format!("{system} on {backend}{within}")
    }
}

/// Turns a difference, later minus earlier, into a drop: positive if the later run is worse.
pub(super) fn as_drop(Interval { value, lo, hi }: Interval, kind: MetricKind) -> Interval {
    match kind.direction() {
        Direction::HigherIsBetter => Interval { value: 0.0 - value, lo: -hi, hi: -lo },
        Direction::LowerIsBetter => Interval { value, lo, hi },
    }
}

pub(super) fn limit_of(row: &GateRow) -> Limit {
    if row.rule == GateRule::Min { Limit::AtLeast(row.limit) } else { Limit::AtMost(row.limit) }
}

impl<'a> GateJudge<'a> {
    /// `number` counts from 1.
    pub fn rows(&mut self, gate: &GateSpec, number: usize) -> Result<Vec<GateRow>> {
        let (mut rows, evidence) = (Vec::new(), Evidence::new(gate, self.plan, self.run));
        for target in self.targets(gate) {
            for (rule, limit) in gate.rules() {
                let row = GateRow {
                    gate: number,
                    cell: target.cell.clone(),
                    batch: target.batch,
                    threads: target.threads,
                    class: target.class.clone(),
                    metric: gate.metric_name(),
                    rule,
                    limit,
                    figure: Interval::UNDEFINED,
                    verdict: Verdict::Fail,
                    strict: gate.strict,
                    ..GateRow::default()
                };
                rows.extend(match (&target.figure, gate.kind()) {
                    (Err(cause), _) => Some(GateRow { note: cause.clone(), ..row }),
                    (_, MetricKind::Timed(measure)) => {
                        self.judge_timing(gate, measure, &target, row)?
                    }
                    (Ok(figure), _) => {
                        let row = self.with_figure(gate, figure, &target, row)?;
                        Some(judge_value(row, &evidence))
                    }
                });
            }
        }
        if rows.is_empty() {
            return Err(Error::input("this gate matches no row of the run")
                .help("run with --no-gates, and take the names from results.csv")
                .at("metric"));
        }
        Ok(rows)
    }

    pub fn setups(&self, kind: MetricKind) -> Vec<&'a SetupRow> {
        let tables = &self.run.tables;
        let is_projected = |row: &&SetupRow| {
            tables.time_limit.iter().any(|one| one.setup.threads == row.setup.threads)
        };
        match kind {
            MetricKind::Timed(Measure::ProjectedMinutes) => {
                tables.throughput.iter().filter(is_projected).collect()
            }
            MetricKind::Timed(measure) if measure.work() == Work::Latency => {
                tables.latency.iter().collect()
            }
            MetricKind::Timed(_) => tables.throughput.iter().collect(),
            MetricKind::LogitDiff => tables.latency.iter().chain(&tables.throughput).collect(),
            MetricKind::Quality(_) | MetricKind::Changed | MetricKind::Other => Vec::new(),
        }
    }

    fn targets(&self, gate: &GateSpec) -> Vec<Target> {
        let (kind, metric) = (gate.kind(), gate.metric_name());
        let of_setup = |row: &SetupRow| {
            let figure = match (row.status, kind) {
                (SetupStatus::Timed, _) | (SetupStatus::WrongAnswer, MetricKind::LogitDiff) => {
                    Ok(Interval::value_only(row.max_logit_diff))
                }
                _ => Err(format!("{}: {}", stored_name(row.status), row.note)),
            };
            let (batch, threads) = (Some(row.setup.batch), Some(row.setup.threads));
            Target { batch, threads, ..Target::new(row.setup.cell(), figure) }
        };
        let of_result = |row: &ResultRow| {
            let ResultRow { cell, batch, threads, figure, .. } = row.clone();
            Target { batch, threads, ..Target::new(cell, Ok(figure)) }
        };
        let mut targets: Vec<Target> = match kind {
            MetricKind::Timed(_) | MetricKind::LogitDiff => {
                self.setups(kind).into_iter().map(of_setup).collect()
            }
            _ if gate.class.is_some() => self.class_targets(gate),
            _ => self
                .run
                .tables
                .results
                .iter()
                .filter(|row| row.metric == metric)
                .map(of_result)
                .collect(),
        };
        // An ablation's variants are gated only by name.
        let is_listed =
            |target: &Target| self.plan.systems.iter().any(|own| own.name == target.cell.system);
        if gate.system.is_none() && targets.iter().any(is_listed) {
            targets.retain(is_listed);
        }
        if matches!(kind, MetricKind::Quality(_)) && !self.plan.metrics.is_empty() {
            targets.extend(self.unscored(gate));
        }
        targets.retain(|target| gate.picks(&target.cell, target.batch, target.threads));
        targets
    }

    /// An engine that the suite names but that refused a model must not slip through its gates.
    fn unscored(&self, gate: &GateSpec) -> Vec<Target> {
        let (plan, run) = (self.plan, self.run);
        let condition =
            run.info.conditions.iter().find(|one| gate.picks_condition(&one.name, one.snr_db));
        let Some(condition) = condition else { return Vec::new() };
        let mut targets = Vec::new();
        for system in &plan.systems {
            let labels = plan.requests.iter().filter_map(|asked| known_label(plan, system, *asked));
            let is_scored = |backend: &String| {
                run.scores.blocks.iter().any(|block| {
                    (&block.cell.system, &block.cell.backend) == (&system.name, backend)
                })
            };
            targets.extend(labels.filter(|backend| !is_scored(backend)).map(|backend| {
                let cell = Cell {
                    system: system.name.clone(),
                    backend,
                    condition: condition.name.clone(),
                    snr_db: condition.snr_db,
                };
                Target::new(cell, Err("this engine did not score it; see the warnings".to_owned()))
            }));
        }
        targets
    }

    fn change(&self, target: &Target, metric: &str) -> Result<PairedChange> {
        let place = (&target.cell, target.batch, target.threads, metric);
        let overall = || {
            let mut rows = self.run.tables.differences.iter();
            let DifferenceRow { before, after, difference, p_adjusted, change, .. } =
                *rows.find(|row| (&row.cell, row.batch, row.threads, &*row.metric) == place)?;
            Some(PairedChange { before, after, difference, p_adjusted, change })
        };
        let found = if target.class.is_empty() { overall() } else { target.change.clone() };
        found.ok_or_else(|| match &*target.cell.condition {
            CLEAN => missing_from_baseline(metric, &target.name()),
            _ => missing_from_baseline(
                metric,
                &format!(
                    "{}, with the same settings, `seed`, `repeats` and `band_hz`,",
                    target.name()
                ),
            ),
        })
    }

    /// Gives `row` what its limit applies to: the figure, or its drop since the baseline.
    fn with_figure(
        &self,
        gate: &GateSpec,
        own: &Interval,
        target: &Target,
        mut row: GateRow,
    ) -> Result<GateRow> {
        row.figure = *own;
        if row.rule == GateRule::MaxDrop {
            let PairedChange { before, after, difference, .. } =
                self.change(target, &row.metric)?;
            row.figure = as_drop(difference, gate.kind());
            row.against = "the baseline".to_owned();
            row.note = format!("from {before:.4} to {after:.4}");
            let earlier = self.paired.and_then(|paired| paired.pairing.earlier(&target.cell));
            if let Some(earlier) = earlier.filter(|cell| cell.backend != target.cell.backend) {
                row.note += &format!("; the baseline ran on {}", earlier.backend);
            }
        }
        if row.figure.value.is_nan() {
            row.note = "the metric is not defined on this data".to_owned();
        }
        Ok(row)
    }
}

/// Judges a figure of the run by its value. Its interval is only shown. A figure that would pass,
/// but rests on almost nothing, counts as none.
fn judge_value(row: GateRow, evidence: &Evidence<'_>) -> GateRow {
    let verdict = limit_of(&row).judge_value(row.figure.value);
    match (verdict == Verdict::Pass).then(|| evidence.lack(&row)).flatten() {
        Some(cause) => {
            let note = format!("{:.4} is no evidence: {cause}", row.figure.value);
            GateRow { figure: Interval::UNDEFINED, verdict: Verdict::Fail, note, ..row }
        }
        None => GateRow { verdict, ..row },
    }
}
