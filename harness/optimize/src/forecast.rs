//! What a ladder of stopping rules is likely to take and to change, and how far it will be certified.
//!
//! A rung is a price: the chance of a changed answer that is accepted for saving one whole run of
//! the ensemble. A row leaves a stage if its risk is below the price of the work that it skips.

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal};

use crate::SIGNIFICANCE;
use crate::certify::LEEWAY_FOR_CALLS;
use crate::risk::{BySide, Risk};

const RUNGS: usize = 64;
/// The first rung's price, for each unit of the limit.
const LOWEST_PRICE: f64 = 3e-4;
const PRICE_STEP: f64 = 1.25;

/// What the ladder will have to pass.
#[derive(Debug, Clone, Copy)]
pub struct Target {
    pub max_changed: f64,
    /// The lowest limit that the certifying groups can certify, which stands for their number.
    pub tightest_bound: f64,
}

/// The test of one share, as if on independent rows.
#[derive(Debug, Clone, Copy)]
struct Hurdle {
    rows: u64,
    allowed: u64,
}

impl Hurdle {
    fn new(rows: f64, limit: f64) -> Self {
        let mut hurdle = Self { rows: rows.round().max(1.0) as u64, allowed: 0 };
        while (Self { allowed: hurdle.allowed + 1, ..hurdle }).chance(limit) <= SIGNIFICANCE
            && hurdle.allowed < hurdle.rows
        {
            hurdle.allowed += 1;
        }
        hurdle
    }

    /// Of passing, if this share truly changes.
    fn chance(self, share: f64) -> f64 {
        let changes = Binomial::new(share.clamp(0.0, 1.0), self.rows);
        changes.map_or(0.0, |changes| changes.cdf(self.allowed))
    }
}

/// Judges ladders for one target.
pub(crate) struct Forecaster {
    max_changed: f64,
    all: Hurdle,
    /// With the share of the rows that are calls, where those are the fewer.
    calls: Option<(Hurdle, f64)>,
}

pub(crate) struct Forecast {
    /// How many other changes a lost call counts for.
    call_weight: f64,
    /// How many of the first rungs are expected to keep the limit.
    pub candidates: usize,
    /// The expected seconds for a recording, at the rung that will be certified.
    pub seconds: f64,
}

impl Forecaster {
    pub fn new(target: Target, share_of_calls: f64) -> Self {
        let Target { max_changed, tightest_bound } = target;
        let rows = SIGNIFICANCE.ln() / (-tightest_bound).ln_1p();
        let calls = (share_of_calls < 1.0 / LEEWAY_FOR_CALLS).then(|| {
            // Rows without any call do not show that there will be none.
            let share = share_of_calls.max(1.0 / rows);
            (Hurdle::new(rows * share, LEEWAY_FOR_CALLS * max_changed), share)
        });
        Self { max_changed, all: Hurdle::new(rows, max_changed), calls }
    }

    /// The best ladder for stages that take these `seconds`. `risks` has one for each but the last.
    pub fn best(&self, seconds: &[f64], risks: &[&Risk]) -> Forecast {
        let call_weights = if self.calls.is_some() { &[1.0, 2.0, 4.0, 8.0][..] } else { &[1.0] };
        let forecasts = call_weights.iter().map(|weight| self.forecast(seconds, risks, *weight));
        forecasts.min_by(|a, b| a.seconds.total_cmp(&b.seconds)).expect("there is a weight")
    }

    /// Every rung, as the distances at which rows leave each stage but the last.
    pub fn rungs(&self, seconds: &[f64], forecast: &Forecast) -> Vec<Vec<BySide>> {
        (0..RUNGS).map(|rung| self.distances(seconds, forecast.call_weight, rung)).collect()
    }

    fn distances(&self, seconds: &[f64], call_weight: f64, rung: usize) -> Vec<BySide> {
        let price = self.max_changed * LOWEST_PRICE * PRICE_STEP.powi(rung as i32);
        let distance = |chance: f64| -Normal::standard().inverse_cdf(chance.clamp(1e-15, 0.5));
        let whole: f64 = seconds.iter().sum();
        let before = |next: usize| {
            // A row that stays runs at least the next stage, and at most all the rest.
            let skipped = (seconds[next] + seconds[next..].iter().sum::<f64>()) / 2.0 / whole;
            let chance = price * skipped;
            BySide { quiet: distance(chance / call_weight), called: distance(chance) }
        };
        (1..seconds.len()).map(before).collect()
    }

    fn forecast(&self, seconds: &[f64], risks: &[&Risk], call_weight: f64) -> Forecast {
        let mut before = seconds.iter().sum();
        let mut forecast = Forecast { call_weight, candidates: 0, seconds: before };
        for rung in 0..RUNGS {
            let distances = self.distances(seconds, call_weight, rung);
            let (taken, changed) = walk(seconds, risks, &distances);
            // Few calls, or groups that are more alike than their names say, could let such a rung pass.
            let lost_calls = self.calls.map_or(0.0, |(_, share)| changed.quiet / share);
            if changed.quiet + changed.called > self.max_changed
                || lost_calls > LEEWAY_FOR_CALLS * self.max_changed
            {
                break;
            }
            let for_calls = self.calls.map_or(1.0, |(calls, _)| calls.chance(lost_calls));
            let passes = self.all.chance(changed.quiet + changed.called) * for_calls;
            forecast.seconds -= passes * (before - taken);
            before = taken;
            forecast.candidates += 1;
        }
        forecast
    }
}

/// The mean seconds of a row, and the expected share of changed answers.
fn walk(seconds: &[f64], risks: &[&Risk], distances: &[BySide]) -> (f64, BySide) {
    let Some(rows) = risks.first().map(|risk| risk.rows.len()) else {
        return (seconds.iter().sum(), BySide::default());
    };
    let (mut taken, mut changed) = (0.0, BySide::default());
    for row in 0..rows {
        for (stage, seconds) in seconds.iter().enumerate() {
            taken += seconds;
            let Some((risk, needed)) = risks.get(stage).zip(distances.get(stage)) else { break };
            let own = risk.rows[row];
            if own.distance.quiet >= needed.quiet && own.distance.called >= needed.called {
                changed.quiet += own.chance.quiet;
                changed.called += own.chance.called;
                break;
            }
        }
    }
    let rows = rows as f64;
    (taken / rows, BySide { quiet: changed.quiet / rows, called: changed.called / rows })
}
