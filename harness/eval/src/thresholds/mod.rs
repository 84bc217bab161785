//! A threshold for one class: fitted for a target on held-out rows, and judged on others.
//!
//! The lowest threshold that meets a target on the tuning rows is one at which those rows happened
//! to look good, and on new data it falls short. So each fit first adds an allowance to the
//! mistakes that it saw, in the manner of conformal risk control (Angelopoulos and others, 2024).

mod checked;
mod false_alarms;
mod judge;
mod sweep;

pub use checked::{CheckedFit, Regression, fit_checked};
pub use false_alarms::{CountChange, fit_false_alarms};
pub use judge::{examples, precision_and_recall};
pub use sweep::{detections, precision_recall_curve};

use self::sweep::{Step, steps};

/// With fewer, the best F1 is wherever the last example happens to lie.
const EXAMPLES_FOR_F1: usize = 5;
/// The share of a standard deviation of the false alarms that is added to them. A class whose
/// precision rises slowly with the threshold gives luck many thresholds to choose from.
const DEVIATIONS: f64 = 0.25;
/// Keeps 9 of 10 from falling short of 0.9.
const ROUNDING: f64 = 1e-9;

/// What a threshold should give on new data, on average. A share is above 0 and below 1.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Target {
    Precision(f64),
    Recall(f64),
    BestF1,
}

/// One row's score for the class.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Example {
    /// Zero where the system does not name the class, which reaches no threshold.
    pub score: f32,
    pub is_true: bool,
    /// Rows that share this, such as one recording's, may be wrong together.
    pub group: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fit {
    At(f32),
    /// The target cannot be shown with fewer examples, however good their scores.
    TooFew {
        needed: usize,
    },
    /// `best` is the nearest to the target that any threshold can be trusted to give.
    OutOfReach {
        best: f64,
    },
}

impl Fit {
    pub fn threshold(self) -> Option<f32> {
        if let Self::At(threshold) = self { Some(threshold) } else { None }
    }
}

impl Target {
    /// How many true examples a class needs at least.
    pub fn examples_needed(self) -> usize {
        match self {
            Self::Precision(share) | Self::Recall(share) => {
                (share / (1.0 - share) - ROUNDING).ceil().max(1.0) as usize
            }
            Self::BestF1 => EXAMPLES_FOR_F1,
        }
    }
}

/// The threshold for `target`, halfway down to the next score. The examples' order does not matter.
pub fn fit(examples: &[Example], target: Target) -> Fit {
    let positives = examples.iter().filter(|example| example.is_true).count();
    let needed = target.examples_needed();
    if positives < needed {
        return Fit::TooFew { needed };
    }
    let positives = positives as f64;
    let trusted = |step: &Step| match target {
        Target::Precision(_) => step.hits / (step.hits + step.false_alarms.with_luck()),
        Target::Recall(_) => step.hits / (step.hits + step.misses.with_one_more_group()),
        Target::BestF1 => 2.0 * step.hits / (step.hits + step.false_alarms.count + positives),
    };
    // A step that adds only false alarms is worse than the one before it.
    let steps: Vec<Step> = steps(examples).into_iter().filter(|step| step.adds_hits).collect();
    let best = steps.iter().map(trusted).fold(0.0, f64::max);
    let chosen = match target {
        Target::Precision(share) => steps.iter().rfind(|step| trusted(step) >= share - ROUNDING),
        Target::Recall(share) => steps.iter().find(|step| trusted(step) >= share - ROUNDING),
        Target::BestF1 => steps.iter().find(|step| trusted(step) == best),
    };
    chosen.map_or(Fit::OutOfReach { best }, |step| Fit::At(between(step.next_score, step.score)))
}

/// Mistakes, counted by group.
#[derive(Debug, Clone, Copy, Default)]
struct Mistakes {
    count: f64,
    /// The sum of the squares of the groups' counts.
    squares: f64,
}

impl Mistakes {
    /// Changes the count of one group.
    fn change(&mut self, of_group: &mut f64, by: f64) {
        self.squares += by * (2.0 * *of_group + by);
        self.count += by;
        *of_group += by;
    }

    /// The mistakes in the group of a typical mistake: 1 where they come singly, or there are none.
    fn per_group(self) -> f64 {
        (self.squares / self.count).max(1.0)
    }

    /// With rows that are independent, this gives the exact mean on new data.
    fn with_one_more_group(self) -> f64 {
        self.count + self.per_group()
    }

    fn with_luck(self) -> f64 {
        self.with_one_more_group() + DEVIATIONS * self.squares.sqrt()
    }
}

/// A threshold of few digits that `reached` reaches and `below` does not, about halfway between.
/// If `below` is 0, nothing is known of lower scores, as in a list of detections.
fn between(below: f32, reached: f32) -> f32 {
    if below <= 0.0 {
        return reached;
    }
    let (middle, slack) = (below.midpoint(reached), (reached - below) / 10.0);
    let short = (2..8).map(|decimals| to_digits(middle, decimals));
    let fits = |short: &f32| (short - middle).abs() <= slack && *short > below && *short <= reached;
    short.chain([middle]).find(fits).unwrap_or(reached)
}

/// `value` with so many digits after its first.
fn to_digits(value: f32, decimals: usize) -> f32 {
    format!("{value:.decimals$e}").parse().unwrap_or(value)
}
