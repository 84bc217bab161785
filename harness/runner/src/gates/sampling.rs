//! Repeats a timing gate's measurement until its interval lies on one side of the limit.

use chorus_core::Result;
use chorus_eval::Interval;
use chorus_eval::gate::{Limit, Verdict, sequential_interval};

/// Past this, the interval hardly narrows any more.
const MAX_LAUNCHES: usize = 400;
/// A value beyond the limit fails when time runs out, so it gets this many times as long, in which
/// a disturbance can pass.
const OVERTIME: f64 = 3.0;

pub(super) struct Decision {
    pub interval: Interval,
    pub verdict: Verdict,
    pub launches: usize,
}

/// `draw` gives one launch's figure and the seconds that it took, and `judged` turns the launches'
/// interval into the one that is compared with the limit.
pub(super) fn decide(
    limit: Limit,
    max_seconds: f64,
    mut draw: impl FnMut() -> Result<(f64, f64)>,
    judged: impl Fn(Interval) -> Interval,
) -> Result<Decision> {
    let (mut figures, mut spent) = (Vec::new(), 0.0);
    loop {
        let (figure, seconds) = draw()?;
        figures.push(figure);
        spent += seconds;
        let interval = judged(sequential_interval(&figures));
        let verdict = limit.judge_finally(interval);
        let allowed = if verdict == Verdict::Fail { OVERTIME * max_seconds } else { max_seconds };
        let is_over = spent >= allowed || figures.len() == MAX_LAUNCHES || figure.is_nan();
        if limit.judge_interval(interval) != Verdict::Inconclusive || is_over {
            return Ok(Decision { interval, verdict, launches: figures.len() });
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn verdict(script: &[f64]) -> (Verdict, usize) {
        let mut figures = script.iter().cycle();
        let draw = || Ok((*figures.next().unwrap(), 1.0));
        let decision = decide(Limit::AtMost(1.05), 30.0, draw, |interval| interval).unwrap();
        (decision.verdict, decision.launches)
    }

    #[test]
    fn steady_launches_decide_at_once_noisy_ones_later_and_those_on_the_limit_never() {
        assert_eq!(verdict(&[1.0, 1.001]), (Verdict::Pass, 4));
        assert_eq!(verdict(&[1.15, 1.151]), (Verdict::Fail, 4));
        assert!(matches!(verdict(&[0.96, 1.04]), (Verdict::Pass, 5..30)));
        assert_eq!(verdict(&[1.0, 1.1]), (Verdict::Inconclusive, 30));
    }

    #[test]
    fn one_disturbed_launch_raises_no_alarm() {
        let mut script = [1.0; 30];
        script[1] = 1.6;
        assert_ne!(verdict(&script).0, Verdict::Fail);
    }

    #[test]
    fn a_value_beyond_the_limit_fails_however_few_the_launches() {
        let verdict = |figure: f64, seconds: f64| {
            let decision = decide(Limit::AtMost(1.0), 60.0, || Ok((figure, seconds)), |own| own);
            decision.map(|decision| (decision.verdict, decision.launches)).unwrap()
        };
        assert_eq!(verdict(400.0, 1000.0), (Verdict::Fail, 1));
        assert_eq!(verdict(1.01, 70.0), (Verdict::Fail, 3));
        assert_eq!(verdict(f64::NAN, 1.0), (Verdict::Fail, 1));
        assert_eq!(verdict(0.5, 70.0), (Verdict::Inconclusive, 1));
    }

    /// How many of 1,000 gates of `max_ratio = 1.05` fail, and how many stay undecided. Launches
    /// scatter log-normally by 3%, and in one of twenty, one side or the other is slowed by up to half.
    fn simulate(true_ratio: f64, launch_seconds: f64) -> (usize, usize) {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        let mut draw = || {
            let normal = (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0;
            let slowed = if rng.random_bool(0.05) { rng.random_range(1.0..1.5) } else { 1.0 };
            let disturbance = if rng.random_bool(0.5) { slowed } else { 1.0 / slowed };
            Ok((true_ratio * (0.03 * normal).exp() * disturbance, launch_seconds))
        };
        let verdicts: Vec<Verdict> = (0..1000)
            .map(|_| decide(Limit::AtMost(1.05), 60.0, &mut draw, |own| own).unwrap().verdict)
            .collect();
        let count = |wanted| verdicts.iter().filter(|verdict| **verdict == wanted).count();
        (count(Verdict::Fail), count(Verdict::Inconclusive))
    }

    /// docs/results.md has the figures that this prints.
    #[test]
    fn false_alarms_are_rare_and_slowdowns_are_found_even_with_few_launches() {
        for (launch_seconds, most_alarms, fewest_found) in
            [(0.5, 10, 990), (5.0, 10, 990), (20.0, 10, 950), (60.0, 50, 950)]
        {
            let (same, slower) = (simulate(1.0, launch_seconds), simulate(1.15, launch_seconds));
            println!("{launch_seconds} s a launch: the same {same:?}, 15% slower {slower:?}");
            assert!(same.0 <= most_alarms && slower.0 >= fewest_found);
        }
    }
}
