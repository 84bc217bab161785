//! The chance that an answer changes if its row leaves at a stage.
//!
//! Changes are too rare to count on a few hundred rows. So the original's margin is taken to be
//! normally distributed about a line in the stage's margin, which every row helps to fit. This only
//! orders the stopping rules: the bound does not rely on it.

use std::collections::BTreeMap;
use std::f64::consts::SQRT_2;

use chorus_core::Matrix;
use chorus_ensemble::StageSpec;
use statrs::function::erf::erfc;

use crate::rounded;

/// Margins beyond this are those of a probability that was rounded to 0 or 1.
const LARGEST_MARGIN: f32 = 30.0;
/// A margin of 0 is a tie, or a class that no member has scored yet, and is never safe.
const SMALLEST_MARGIN: f64 = 0.001;
const SMALLEST_SPREAD: f64 = 1e-4;
/// A class's own rows are pooled with this many that are like the average class's.
const PRIOR_ROWS: f64 = 15.0;
/// A class with fewer rows than this takes the general margin.
const MIN_CLASS_ROWS: f64 = 5.0;
/// Rows within about so many logits of a threshold show the error that matters there.
const NEAR: f64 = 3.0;

/// One value for answers that make no call, whose mistakes lose a call, and one for those that do.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct BySide {
    pub quiet: f64,
    pub called: f64,
}

/// How safe one row is at one stage.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RowRisk {
    /// The standard deviations between the row and another answer.
    pub distance: BySide,
    pub chance: BySide,
}

/// The margin that is `distance` standard deviations from a change is `start + distance * step`.
#[derive(Debug, Clone, Copy)]
struct Scale {
    start: f64,
    step: f64,
}

impl Scale {
    fn margin(self, distance: f64) -> f64 {
        rounded(self.start + distance * self.step).max(SMALLEST_MARGIN)
    }

    fn distance(self, margin: f64) -> f64 {
        if margin < SMALLEST_MARGIN { f64::NEG_INFINITY } else { (margin - self.start) / self.step }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Question {
    /// The top class, of which one may stand for "nothing".
    Top {
        background: Option<usize>,
    },
    Calls {
        only_class: Option<usize>,
    },
}

pub(crate) struct Risk {
    question: Question,
    general: Scale,
    by_class: BTreeMap<usize, Scale>,
    pub rows: Vec<RowRisk>,
}

fn bounded(margin: f32) -> f64 {
    margin.clamp(-LARGEST_MARGIN, LARGEST_MARGIN).into()
}

pub(crate) fn leader(margins: &[f32]) -> usize {
    (0..margins.len()).max_by(|a, b| margins[*a].total_cmp(&margins[*b])).unwrap_or(0)
}

fn tail(distance: f64) -> f64 {
    // Most classes of most rows are this far, and the function is slow.
    if distance > 8.0 { 0.0 } else { erfc(distance / SQRT_2) / 2.0 }
}

impl Risk {
    /// From a stage's margins and the original's, on the same rows.
    pub fn fit(question: Question, margins: &Matrix, original: &Matrix) -> Self {
        let (general, by_class) = match question {
            Question::Top { .. } => scales_of_leads(margins, original),
            Question::Calls { .. } => scales_of_calls(margins, original),
        };
        let mut risk = Self { question, general, by_class, rows: Vec::new() };
        risk.rows = margins.rows().map(|row| risk.of_row(row)).collect();
        risk
    }

    fn scale(&self, class: usize) -> Scale {
        *self.by_class.get(&class).unwrap_or(&self.general)
    }

    fn of_row(&self, margins: &[f32]) -> RowRisk {
        let mut distance = BySide { quiet: f64::INFINITY, called: f64::INFINITY };
        let mut chance = BySide::default();
        let mut judge = |class: usize, is_quiet: bool| {
            let own = self.scale(class).distance(bounded(margins[class]).abs());
            let (nearest, sum) = if is_quiet {
                (&mut distance.quiet, &mut chance.quiet)
            } else {
                (&mut distance.called, &mut chance.called)
            };
            (*nearest, *sum) = (nearest.min(own), *sum + tail(own));
        };
        match self.question {
            Question::Top { background } => {
                let top = leader(margins);
                judge(top, Some(top) == background);
            }
            Question::Calls { only_class } => {
                let classes = only_class.map_or(0..margins.len(), |class| class..class + 1);
                classes.for_each(|class| judge(class, margins[class] < 0.0));
            }
        }
        RowRisk { distance, chance }
    }

    /// Sets the margins with which a row leaves `stage` if it is at least this far from a change.
    pub fn set_margins(&self, stage: &mut StageSpec, distance: BySide, classes: &[String]) {
        let named = |class: usize, distance: f64| {
            (classes[class].clone(), self.scale(class).margin(distance))
        };
        let own = |distance: f64| self.by_class.keys().map(|c| named(*c, distance)).collect();
        match self.question {
            Question::Top { background } => {
                stage.margin = Some(self.general.margin(distance.called));
                stage.class_margins = own(distance.called);
                stage.class_margins.extend(background.map(|class| named(class, distance.quiet)));
            }
            Question::Calls { only_class: Some(class) } => {
                stage.margin = Some(0.0);
                stage.class_margins = [named(class, distance.quiet)].into();
                stage.class_call_margins = [named(class, distance.called)].into();
            }
            Question::Calls { only_class: None } => {
                stage.margin = Some(self.general.margin(distance.quiet));
                stage.call_margin = Some(self.general.margin(distance.called));
                stage.class_margins = own(distance.quiet);
                stage.class_call_margins = own(distance.called);
            }
        }
    }
}

fn pooled_spread(squares: f64, rows: f64, general_variance: f64) -> f64 {
    ((squares + PRIOR_ROWS * general_variance) / (rows + PRIOR_ROWS)).sqrt().max(SMALLEST_SPREAD)
}

/// The original's margin for the stage's leader, against its lead. Each class has its own intercept and spread.
fn scales_of_leads(margins: &Matrix, original: &Matrix) -> (Scale, BTreeMap<usize, Scale>) {
    let point = |(own, aim): (&[f32], &[f32])| {
        let top = leader(own);
        (top, bounded(own[top]), bounded(aim[top]))
    };
    let points = Vec::from_iter(margins.rows().zip(original.rows()).map(point));
    let mean = |of: &dyn Fn(f64, f64) -> f64| {
        points.iter().map(|(_, lead, aim)| of(*lead, *aim)).sum::<f64>() / points.len() as f64
    };
    let (mean_lead, mean_aim) = (mean(&|lead, _| lead), mean(&|_, aim| aim));
    let slope = mean(&|lead, aim| (lead - mean_lead) * (aim - mean_aim))
        / mean(&|lead, _| (lead - mean_lead).powi(2));
    // A lead that says little, or never varies, still needs a scale.
    let slope = if slope.is_finite() { slope.max(0.05) } else { 1.0 };
    let intercept = mean_aim - slope * mean_lead;
    let variance = mean(&|lead, aim| (aim - slope * lead - intercept).powi(2));

    let mut errors = BTreeMap::<usize, Vec<f64>>::new();
    for (top, lead, aim) in &points {
        errors.entry(*top).or_default().push(aim - slope * lead - intercept);
    }
    errors.retain(|_, errors| errors.len() as f64 >= MIN_CLASS_ROWS);
    let scale_of = |errors: &[f64]| {
        let rows = errors.len() as f64;
        let shift = errors.iter().sum::<f64>() / (rows + PRIOR_ROWS);
        let squares = errors.iter().map(|error| (error - shift).powi(2)).sum();
        let spread = pooled_spread(squares, rows, variance);
        Scale { start: -(intercept + shift) / slope, step: spread / slope }
    };
    (scale_of(&[]), errors.iter().map(|(class, errors)| (*class, scale_of(errors))).collect())
}

/// Each class's root mean square error near its threshold.
fn scales_of_calls(margins: &Matrix, original: &Matrix) -> (Scale, BTreeMap<usize, Scale>) {
    let mut sums = vec![(0.0, 0.0); margins.column_count()];
    for (own, aim) in margins.rows().zip(original.rows()) {
        for ((squares, rows), (own, aim)) in sums.iter_mut().zip(own.iter().zip(aim)) {
            let (own, aim) = (bounded(*own), bounded(*aim));
            let weight = if own == 0.0 { 0.0 } else { (-0.5 * (own / NEAR).powi(2)).exp() };
            *squares += weight * (aim - own).powi(2);
            *rows += weight;
        }
    }
    let (squares, rows) = sums.iter().fold((0.0, 0.0), |all, own| (all.0 + own.0, all.1 + own.1));
    let variance = if rows > 0.0 { squares / rows } else { NEAR * NEAR };
    let scale_of =
        |(squares, rows)| Scale { start: 0.0, step: pooled_spread(squares, rows, variance) };
    let own = sums.into_iter().enumerate().filter(|(_, (_, rows))| *rows >= MIN_CLASS_ROWS);
    (scale_of((0.0, 0.0)), own.map(|(class, sums)| (class, scale_of(sums))).collect())
}
