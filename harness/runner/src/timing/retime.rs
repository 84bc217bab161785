//! Fresh launches of single setups, for gates that sample until they can decide.

use chorus_core::{Result, Seed};
use chorus_eval::timing::{paired_ratio, samples_needed};
use chorus_record::{Direction, Measure, Setup, Work};

use super::field::{Entry, Field, grid};
use super::launch::launch;
use super::rounds::Pace;
use crate::Plan;

/// Launches differ more than the calls within one, so a gate takes many short ones.
const SECONDS: f64 = 0.04;
const LATENCY_ROUNDS: usize = 5;

pub(crate) struct Retimer<'a> {
    field: Field<'a>,
    launches: usize,
}

impl<'a> Retimer<'a> {
    /// The plan must ask for `work`.
    pub fn new(plan: &'a Plan, work: Work) -> Result<Self> {
        let grid = grid(plan, work)?.expect("the gate was checked against the suite");
        Ok(Self { field: Field::new(plan, work, grid)?, launches: 0 })
    }

    /// The time that one launch samples a setup whose median call takes `call_seconds`.
    pub fn seconds(measure: Measure, call_seconds: f64) -> f64 {
        let tail = measure.share().filter(|_| measure != Measure::P50);
        tail.map_or(SECONDS, |share| SECONDS.max(1.2 * samples_needed(share) as f64 * call_seconds))
    }

    /// One launch's figure for `setup`, or how many times worse it is than `against`'s.
    pub fn draw(
        &mut self,
        measure: Measure,
        setup: &Setup,
        against: Option<&Setup>,
        seconds: f64,
    ) -> Result<f64> {
        self.launches += 1;
        let field = &self.field;
        let find = |setup: &Setup| field.entries.iter().find(|entry| entry.setup == *setup);
        let sides = [setup].into_iter().chain(against);
        let mut entries: Vec<&Entry> =
            sides.map(|side| find(side).expect("it was timed")).collect();
        // Each side starts first in every other launch.
        let is_swapped = self.launches.is_multiple_of(2);
        if is_swapped {
            entries.reverse();
        }
        let orders = entries.iter().map(|entry| field.order(entry)).collect::<Result<Vec<_>>>()?;
        let min_rounds = if field.work == Work::Latency { LATENCY_ROUNDS } else { 1 };
        let pace =
            Pace { seconds, min_rounds, seed: Seed(field.plan.suite.seed).nth(self.launches) };
        let launches = launch(&field.plan.env, &Vec::from_iter(&orders), pace, false);
        let mut sides = launches.into_iter().collect::<Result<Vec<_>>>()?;
        if is_swapped {
            sides.reverse();
        }
        let figure = |side: usize| sides[side].figure(measure);
        Ok(match measure {
            _ if against.is_none() => figure(0),
            Measure::P50 => paired_ratio(&sides[0].laps.rounds, &sides[1].laps.rounds),
            _ if measure.direction() == Direction::HigherIsBetter => figure(1) / figure(0),
            _ => figure(0) / figure(1),
        })
    }
}
