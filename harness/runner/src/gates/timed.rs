//! Verdicts on times, which come from fresh launches.

use std::time::Instant;

use chorus_core::{Error, Result};
use chorus_eval::Interval;
use chorus_eval::gate::Verdict;
use chorus_eval::timing::unpaired_difference;
use chorus_record::{GateRow, GateRule, Measure, Setup, SetupRow, Work};

use super::checks::missing_from_baseline;
use super::compare::machine_mismatch;
use super::judge::{GateJudge, Target, as_drop, limit_of};
use super::sampling::decide;
use crate::suite::gates::GateSpec;
use crate::timing::Retimer;

const DEFAULT_SECONDS: f64 = 60.0;

impl<'a> GateJudge<'a> {
    /// The setup that a `max_ratio` gate compares `setup` with.
    fn reference(&self, gate: &GateSpec, setup: &Setup) -> Result<&'a SetupRow> {
        let against = gate.against.clone().unwrap_or_default();
        let system = against.system.as_ref().unwrap_or(&setup.system);
        let backend = against.backend.as_ref().unwrap_or(&setup.backend);
        let mut references = self.setups(gate.kind());
        references.retain(|SetupRow { setup: other, .. }| {
            (&other.system, other.batch, other.threads) == (system, setup.batch, setup.threads)
        });
        let named =
            references.iter().find(|other| other.setup.backend.eq_ignore_ascii_case(backend));
        let only =
            references.first().filter(|_| references.len() == 1 && against.backend.is_none());
        named.or(only).copied().ok_or_else(|| {
            Error::input(format!("the run did not time {system} on {backend}"))
                .help("name both `system` and `backend` in `against`, as results.csv does")
                .at("against")
        })
    }

    /// Times `target` afresh and judges it. `None` if it is itself the reference of a ratio.
    pub(super) fn judge_timing(
        &mut self,
        gate: &GateSpec,
        measure: Measure,
        target: &Target,
        mut row: GateRow,
    ) -> Result<Option<GateRow>> {
        let setup = target.setup();
        let reference =
            (row.rule == GateRule::MaxRatio).then(|| self.reference(gate, &setup)).transpose()?;
        if let Some(reference) = reference {
            row.against = format!("{} on {}", reference.setup.system, reference.setup.backend);
            if reference.setup == setup {
                return Ok(None);
            } else if !reference.is_timed() {
                return Ok(Some(GateRow {
                    note: format!("{} was not timed: {}", row.against, reference.note),
                    ..row
                }));
            }
        }
        let before = (row.rule == GateRule::MaxDrop)
            .then(|| self.baseline_figure(target, &mut row))
            .transpose()?;

        let (run, max_seconds) = (self.run, gate.seconds.unwrap_or(DEFAULT_SECONDS));
        let sides = [Some(&setup), reference.map(|reference| &reference.setup)];
        let medians = run.tables.results.iter().filter(|row| {
            row.metric == Measure::P50.name() && sides.iter().flatten().any(|side| side.owns(row))
        });
        let seconds = Retimer::seconds(
            measure,
            medians.map(|row| row.figure.value / 1e3).fold(0.0, f64::max),
        );
        let judged = |own| {
            before.map_or(own, |before| as_drop(unpaired_difference(own, before), gate.kind()))
        };
        if seconds > max_seconds.max(1.0) {
            let figure = judged(self.own_figure(measure, &setup, sides[1]));
            let source =
                if figure.value.is_nan() { "" } else { "this is the run's own figure, as " };
            let note = format!(
                "{source}one launch would need {seconds:.0} s for this percentile; raise the gate's `seconds`{}",
                row.note
            );
            let verdict = limit_of(&row).judge_finally(figure);
            return Ok(Some(GateRow { figure, verdict, note, ..row }));
        }
        let (observer, retimer) = (self.plan.env.observer(), self.retimer(measure.work())?);
        observer.begin(&format!("Gate {}", row.gate), (max_seconds * 1e3) as u64);
        let draw = || {
            let started = Instant::now();
            let figure = retimer.draw(measure, &setup, sides[1], seconds)?;
            observer.advance(started.elapsed().as_millis() as u64);
            Ok((figure, started.elapsed().as_secs_f64()))
        };
        let decision = decide(limit_of(&row), max_seconds, draw, judged);
        observer.end();

        let decision = decision?;
        let is_clear = limit_of(&row).judge_interval(decision.interval) != Verdict::Inconclusive;
        let advice = match decision.verdict {
            _ if is_clear => "",
            _ if decision.interval.value.is_nan() => ", which gave no figure",
            Verdict::Fail => ", too few to be sure, so the value decides; raise `seconds`",
            _ => ", too few to decide; raise `seconds`",
        };
        let note = format!("launches: {}{advice}{}", decision.launches, row.note);
        Ok(Some(GateRow { figure: decision.interval, verdict: decision.verdict, note, ..row }))
    }

    /// The latency percentile in the run's results, or its ratio to that of `against`. Undefined if
    /// the run had too few calls for it.
    fn own_figure(&self, measure: Measure, setup: &Setup, against: Option<&Setup>) -> Interval {
        let of = |setup: &Setup| {
            let mut rows = self.run.tables.results.iter();
            let row = rows.find(|row| row.metric == measure.name() && setup.owns(row));
            row.map_or(Interval::UNDEFINED, |row| row.figure)
        };
        let own = of(setup);
        against.map(of).map_or(own, |other| Interval {
            value: own.value / other.value,
            lo: own.lo / other.hi,
            hi: own.hi / other.lo,
        })
    }

    fn baseline_figure(&self, target: &Target, row: &mut GateRow) -> Result<Interval> {
        let baseline = self.baseline.expect("`max_drop` was checked for a baseline");
        let setup = target.setup();
        let old =
            baseline.tables.results.iter().find(|old| old.metric == row.metric && setup.owns(old));
        let old = old.ok_or_else(|| {
            missing_from_baseline(
                &row.metric,
                &format!("{} (batch {}, threads {})", target.name(), setup.batch, setup.threads),
            )
        })?;
        row.against = "the baseline".to_owned();
        let machines = machine_mismatch(&baseline.info.machine, &self.run.info.machine);
        row.note = machines.map(|cause| format!("; {cause}")).unwrap_or_default();
        Ok(old.figure)
    }

    fn retimer(&mut self, work: Work) -> Result<&mut Retimer<'a>> {
        let index =
            self.retimers.iter().position(|(own, _)| *own == work).unwrap_or(self.retimers.len());
        if index == self.retimers.len() {
            self.retimers.push((work, Retimer::new(self.plan, work)?));
        }
        Ok(&mut self.retimers[index].1)
    }
}
