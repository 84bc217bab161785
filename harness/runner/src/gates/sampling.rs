//! Repeats a timing gate's measurement until its interval lies on one side of the limit.

use chorus_core::Result;
use chorus_eval::Interval;
use chorus_eval::gate::{Limit, Verdict, sequential_interval};

/// Past this, the interval hardly narrows any more.
const MAX_LAUNCHES: usize = 400;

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
        let verdict = limit.judge_interval(interval);
        let is_over = spent >= max_seconds || figures.len() == MAX_LAUNCHES || figure.is_nan();
        if verdict != Verdict::Inconclusive || is_over {
            return Ok(Decision { interval, verdict, launches: figures.len() });
        }
    }
}

#[cfg(test)]
mod tests {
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
}
