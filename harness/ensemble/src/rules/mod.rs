//! Post-processing: an ordered list of rules over one recording's probabilities.

mod classes;
mod detectors;
mod named;
mod reach;
mod recording;
mod spec;
mod time;

use chorus_core::written::{check_range, within};
use chorus_core::{Activation, Error, MatrixOf, Result, Score, Span};

pub(crate) use self::named::by_class;
pub use self::spec::{
    Allowed, Boost, Hysteresis, Length, Level, Median, Pull, Rule, Scale, Threshold,
};
use crate::Track;
use crate::checks::{FACTORS, at_least_one};
use crate::rows::normalise_rows;

const MAX_SECONDS: f64 = 3600.0;
const MAX_MEDIAN_SECONDS: f64 = 600.0;
const MAX_KERNEL_LEN: usize = 1001;

/// Rules, checked against a system's classes.
#[derive(Debug, Clone)]
pub struct Rules {
    /// Each rule with its value for each class, if it has such.
    steps: Vec<(Rule, Vec<f32>)>,
    /// The names in `allow` that stand for no class.
    pub(crate) warnings: Vec<String>,
}

impl Rules {
    /// Errors name their key from the rule's place in the list, such as `1.boost.factor`.
    pub fn new(rules: &[Rule], classes: &[String]) -> Result<Self> {
        let mut warnings = Vec::new();
        let step = |(index, rule): (usize, &Rule)| match resolve(rule, classes, &mut warnings) {
            Ok(by_class) => Ok((rule.clone(), by_class)),
            Err(error) => Err(error.at(rule.name()).at(index)),
        };
        let steps = rules.iter().enumerate().map(step).collect::<Result<_>>()?;
        Ok(Self { steps, warnings })
    }

    /// The last threshold above 0 that a rule sets for a class. That of a class that is never
    /// present is 1, which its scores of 0 do not reach.
    pub(crate) fn threshold(&self, class: usize) -> Option<f32> {
        let thresholds = self
            .steps
            .iter()
            .filter(|(rule, _)| matches!(rule, Rule::Threshold(_) | Rule::Hysteresis(_)));
        thresholds.map(|(_, levels)| levels[class].min(1.0)).rfind(|level| *level > 0.0)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether a rule works on runs of neighbouring windows, and so depends on their spacing.
    pub(crate) fn follow_time(&self) -> bool {
        let mut rules = self.steps.iter().map(|(rule, _)| rule);
        rules.any(|rule| {
            matches!(
                rule,
                Rule::Smooth(_)
                    | Rule::MinEvent(_)
                    | Rule::MergeGaps(_)
                    | Rule::Median(_)
                    | Rule::Hysteresis(_)
            )
        })
    }

    /// The first rule that counts windows, so that a long row must not pass for one of them.
    pub fn counting_windows(&self) -> Option<&'static str> {
        let counts = |rule: &&Rule| {
            matches!(
                rule,
                Rule::Smooth(_) | Rule::Median(_) | Rule::Scale(Scale { top_k: 2.., .. })
            )
        };
        self.steps.iter().map(|(rule, _)| rule).find(counts).map(Rule::name)
    }

    /// Applies the rules in order. With none, the track keeps its logits.
    pub fn apply(&self, track: Track) -> Track {
        if self.steps.is_empty() {
            return track;
        }
        let track = if self.counting_windows().is_some() { track.in_steps() } else { track };
        let (activation, step) = (track.activation(), track.step());
        let (windows, mut scores) = track.into_parts();
        for (rule, by_class) in &self.steps {
            run(rule, by_class, &windows, activation, &mut scores);
            if activation == Activation::Softmax && rule.reweights() {
                normalise_rows(&mut scores, None);
            }
        }
        Track::from_probabilities(windows, scores, activation).with_step(step)
    }
}

fn run(
    rule: &Rule,
    by_class: &[f32],
    windows: &[Span],
    activation: Activation,
    scores: &mut MatrixOf<Score>,
) {
    match *rule {
        Rule::Boost(Boost { above, factor }) => recording::boost(scores, above, factor),
        Rule::Scale(Scale { top_k, power }) => recording::scale(scores, top_k, power),
        Rule::Pull(Pull { strength }) => *scores = recording::pull(scores, strength),
        Rule::Smooth(ref kernel) => *scores = time::smooth(scores, kernel),
        Rule::MinEvent(Length { seconds }) => {
            *scores = time::drop_short_events(scores, windows, seconds)
        }
        Rule::MergeGaps(Length { seconds }) => {
            *scores = time::fill_short_gaps(scores, windows, seconds)
        }
        Rule::Median(_) => detectors::median(scores, windows, by_class),
        Rule::Hysteresis(Hysteresis { low, .. }) => {
            detectors::hysteresis(scores, windows, low as f32)
        }
        Rule::Prior(_) | Rule::Allow(_) => classes::weigh(scores, by_class, activation),
        Rule::Threshold(Threshold { after_pooling, .. }) => {
            classes::threshold(scores, by_class, after_pooling)
        }
        Rule::TopK(count) => classes::keep_top(scores, count),
    }
}

/// Checks a rule, and gives its value for each class if it has such.
fn resolve(rule: &Rule, classes: &[String], warnings: &mut Vec<String>) -> Result<Vec<f32>> {
    match rule {
        Rule::Boost(Boost { above, factor }) => {
            within("above", *above, 0.0..=0.9999).and(within("factor", *factor, 1.0..=1000.0))?
        }
        Rule::Scale(Scale { top_k, power }) => {
            at_least_one(*top_k).and(within("power", *power, 0.0..=10.0))?
        }
        Rule::Pull(Pull { strength }) => within("strength", *strength, 0.0..=1.0)?,
        Rule::Smooth(kernel) => check_kernel(kernel)?,
        Rule::MinEvent(Length { seconds }) | Rule::MergeGaps(Length { seconds }) => {
            within("seconds", *seconds, 0.0..=MAX_SECONDS)?
        }
        Rule::Median(Median { seconds, classes: lengths }) => {
            within("seconds", *seconds, 0.0..=MAX_MEDIAN_SECONDS)?;
            return by_class(
                "a filter's length",
                lengths,
                *seconds,
                0.0..=MAX_MEDIAN_SECONDS,
                classes,
            )
            .map_err(|error| error.at("classes"));
        }
        Rule::Hysteresis(Hysteresis { low, high }) => {
            within("high", *high, 0.0001..=1.0).and(within("low", *low, 0.0..=*high))?;
            return Ok(vec![*high as f32; classes.len()]);
        }
        Rule::TopK(count) => at_least_one(*count)?,
        Rule::Prior(factors) => {
            return by_class("a prior's factor", factors, 1.0, FACTORS, classes);
        }
        Rule::Allow(allowed) => return named::allowed(allowed, classes, warnings),
        Rule::Threshold(threshold) => return named::thresholds(threshold, classes),
    }
    Ok(Vec::new())
}

fn check_kernel(kernel: &[f64]) -> Result<()> {
    if kernel.len() > MAX_KERNEL_LEN {
        let error = Error::input(format!("a kernel of {} weights is too long", kernel.len()));
        return Err(error.help(format!(
            "give at most {MAX_KERNEL_LEN}; `pull` and `scale` reach the whole recording"
        )));
    }
    if kernel.len().is_multiple_of(2) {
        let error = Error::input(format!("a kernel of {} weights has no middle", kernel.len()));
        return Err(error.help("give an odd number, earliest window first; `[1, 1, 0]` averages a window with the one before"));
    }
    kernel.iter().try_for_each(|weight| check_range("a kernel's weight", *weight, FACTORS))?;
    if kernel.iter().all(|weight| *weight == 0.0) {
        return Err(Error::input("every weight of the kernel is 0")
            .help("`[1, 1, 1]` is a rolling mean of three windows"));
    }
    Ok(())
}
