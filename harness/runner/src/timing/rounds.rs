//! Warming contestants up, and letting them take short turns in rounds.

use chorus_core::{Result, Seed};
use chorus_eval::timing::median;
use serde::{Deserialize, Serialize};

/// Short enough that neighbouring turns meet the same load, and long enough for warm caches.
const TURN_SECONDS: f64 = 0.005;
const MAX_ROUNDS: f64 = 1000.0;
/// For one contestant in one launch.
const MAX_SAMPLES: f64 = 2500.0;
/// Warming up ends after this many turns that do not beat the best by [`GAIN`].
const STEADY_TURNS: usize = 3;
const GAIN: f64 = 0.03;
const MAX_WARM_UP_SECONDS: f64 = 2.0;

/// Calls are made until either bound is reached, and at least once.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub seconds: f64,
    pub max_calls: usize,
    pub is_warm_up: bool,
}

pub trait Contestant {
    /// Each call's seconds. A contestant that needs no warming up makes no call for it.
    fn take(&mut self, turn: Turn) -> Result<Vec<f64>>;
}

#[derive(Debug, Clone, Copy)]
pub struct Pace {
    /// Each contestant's share of the time.
    pub seconds: f64,
    /// A slow contestant gets this many calls even past its share.
    pub min_rounds: usize,
    /// Orders each round.
    pub seed: Seed,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Laps {
    /// Each round's calls, in seconds.
    pub rounds: Vec<Vec<f64>>,
    /// Whether it was still getting faster when the time for warming up ran out.
    pub is_unsettled: bool,
}

/// Returns the seconds of a warm call, and whether they were still falling.
fn warm_up(contestant: &mut impl Contestant) -> Result<(f64, bool)> {
    let turn = Turn { seconds: TURN_SECONDS, max_calls: 100, is_warm_up: true };
    let (mut best, mut steady, mut spent, mut turns) = (f64::INFINITY, 0, 0.0, 0);
    while steady < STEADY_TURNS && spent < MAX_WARM_UP_SECONDS {
        let calls = contestant.take(turn)?;
        if calls.is_empty() {
            return Ok((0.0, false));
        }
        (spent, turns) = (spent + calls.iter().sum::<f64>(), turns + 1);
        let time = median(calls);
        steady = if time < best * (1.0 - GAIN) { 0 } else { steady + 1 };
        best = best.min(time);
    }
    Ok((best, steady == 0 && turns > 1))
}

/// A contestant that fails drops out, and the others go on.
pub fn race(contestants: &mut [impl Contestant], pace: Pace) -> Vec<Result<Laps>> {
    let mut slowest = 0f64;
    let start = |contestant| {
        let (seconds, is_unsettled) = warm_up(contestant)?;
        slowest = slowest.max(seconds);
        Ok(Laps { rounds: Vec::new(), is_unsettled })
    };
    let mut all: Vec<Result<Laps>> = contestants.iter_mut().map(start).collect();

    // Turns as long as the slowest call give every contestant the same time.
    let longest = pace.seconds / pace.min_rounds as f64;
    let length =
        |slowest: f64| slowest.max(TURN_SECONDS).max(pace.seconds / MAX_ROUNDS).min(longest);
    let (mut spent, mut round) = (0.0, 0);
    while spent < pace.seconds * (1.0 - 1e-9) {
        let seconds = length(slowest);
        let max_calls = (MAX_SAMPLES * seconds / pace.seconds).ceil() as usize;
        let mut order: Vec<usize> = (0..contestants.len()).collect();
        order.sort_by_cached_key(|index| pace.seed.nth(round).nth(*index).0);
        slowest = 0.0;
        for index in order {
            let Ok(laps) = &mut all[index] else { continue };
            match contestants[index].take(Turn { seconds, max_calls, is_warm_up: false }) {
                Ok(calls) => {
                    slowest = slowest.max(median(calls.iter().copied()));
                    laps.rounds.push(calls);
                }
                Err(error) => all[index] = Err(error),
            }
        }
        (spent, round) = (spent + seconds.max(length(slowest)), round + 1);
    }
    all
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use chorus_core::Error;
    use chorus_eval::timing::paired_ratio;

    use super::*;

    /// A call's seconds follow from the number of calls so far and a clock that all share.
    struct Scripted<'a> {
        clock: &'a Cell<f64>,
        calls: usize,
        script: fn(usize, f64) -> f64,
    }

    impl Contestant for Scripted<'_> {
        fn take(&mut self, turn: Turn) -> Result<Vec<f64>> {
            let (started, mut calls) = (self.clock.get(), Vec::new());
            while calls.len() < turn.max_calls && self.clock.get() - started < turn.seconds {
                let seconds = (self.script)(self.calls, self.clock.get());
                if seconds.is_nan() {
                    return Err(Error::failure("it broke"));
                }
                self.calls += 1;
                self.clock.set(self.clock.get() + seconds);
                calls.push(seconds);
            }
            Ok(calls)
        }
    }

    fn run<const N: usize>(scripts: [fn(usize, f64) -> f64; N]) -> Vec<Result<Laps>> {
        let clock = Cell::new(0.0);
        let mut contestants = scripts.map(|script| Scripted { clock: &clock, calls: 0, script });
        race(&mut contestants, Pace { seconds: 0.5, min_rounds: 5, seed: Seed(0) })
    }

    fn samples(laps: &Result<Laps>) -> Vec<f64> {
        laps.as_ref().unwrap().rounds.concat()
    }

    #[test]
    fn no_sample_is_taken_while_calls_get_faster() {
        let laps = run([|call, _| 0.001 * (20.0 - call as f64).max(1.0)]);
        assert!(samples(&laps[0]).iter().all(|seconds| *seconds == 0.001));
        assert!(!laps[0].as_ref().unwrap().is_unsettled);
    }

    #[test]
    fn a_contestant_that_never_settles_is_timed_and_marked() {
        let laps = run([|call, _| (0.3 * 0.9f64.powi(call as i32)).max(0.01)]);
        assert!(laps[0].as_ref().unwrap().is_unsettled && !samples(&laps[0]).is_empty());
    }

    #[test]
    fn a_machine_that_slows_down_halfway_does_not_favour_either() {
        fn load(now: f64) -> f64 {
            if now > 0.5 { 3.0 } else { 1.0 }
        }
        let laps = run([|_, now| 0.001_15 * load(now), |_, now| 0.001 * load(now)]);
        let rounds = |index: usize| &laps[index].as_ref().unwrap().rounds;
        assert!(samples(&laps[1]).contains(&0.001) && samples(&laps[1]).contains(&0.003));
        assert!((paired_ratio(rounds(0), rounds(1)) - 1.15).abs() < 1e-9);
    }

    #[test]
    fn the_slow_get_their_rounds_the_quick_their_time_and_the_quickest_a_cap() {
        let laps = run([|_, _| 1.0, |_, _| 0.001, |_, _| 1e-6]);
        assert_eq!(samples(&laps[0]).len(), 5);
        assert!((500..510).contains(&samples(&laps[1]).len()));
        assert_eq!(samples(&laps[2]).len(), 2500);
    }

    #[test]
    fn one_failure_leaves_the_others_running() {
        let laps = run([|call, _| if call < 100 { 0.001 } else { f64::NAN }, |_, _| 0.001]);
        assert!(laps[0].is_err() && samples(&laps[1]).len() >= 500);
    }
}
