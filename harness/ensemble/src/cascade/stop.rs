//! How far an answer is from changing, and how far is far enough.

use chorus_core::written::check_range;
use chorus_core::{Activation, Error, Matrix, Result};

use super::{Answer, StageSpec};
use crate::Track;
use crate::rules::by_class;

/// The margins, in logits and by class, from which an answer is safe.
#[derive(Debug, Clone, PartialEq)]
pub struct StopRule {
    /// For a class that is called, or that is the top class.
    pub present: Vec<f32>,
    /// For any other. Where the top class is the answer these are 0, as its margin covers them.
    pub absent: Vec<f32>,
}

impl StopRule {
    pub(super) fn new(spec: &StageSpec, classes: &[String], answer: Answer) -> Result<Self> {
        let range = || 0.0..=f64::INFINITY;
        for (key, margin) in [("margin", spec.margin), ("call_margin", spec.call_margin)] {
            check_range("a margin", margin.unwrap_or(0.0), range())
                .map_err(|error| error.at(key))?;
        }
        let general = spec.margin.unwrap_or(f64::INFINITY);
        let usual = by_class("a margin", &spec.class_margins, general, range(), classes)
            .map_err(|error| error.at("class_margins"))?;
        if answer == Answer::Top {
            if spec.call_margin.is_some() || !spec.class_call_margins.is_empty() {
                let key =
                    if spec.call_margin.is_some() { "call_margin" } else { "class_call_margins" };
                return Err(Error::input(format!(
                    "`{key}` is for cascades whose answer is the calls"
                ))
                .help("use `class_margins`, which goes by the top class")
                .at(key));
            }
            return Ok(Self { present: usual, absent: vec![0.0; classes.len()] });
        }
        let for_calls = spec.call_margin.unwrap_or(f64::NAN);
        let own = by_class("a margin", &spec.class_call_margins, for_calls, range(), classes)
            .map_err(|error| error.at("class_call_margins"))?;
        let or_usual = |(own, usual): (&f32, &f32)| if own.is_nan() { *usual } else { *own };
        Ok(Self { present: own.iter().zip(&usual).map(or_usual).collect(), absent: usual })
    }

    /// Whether a row of [`Cascade::margins`](super::Cascade::margins) is safe in every class.
    pub fn is_met(&self, margins: &[f32]) -> bool {
        self.doubtful_classes(margins).next().is_none()
    }

    /// A margin of 0 is on both sides at once.
    pub(super) fn doubtful_classes(&self, margins: &[f32]) -> impl Iterator<Item = usize> {
        let cells = margins.iter().zip(self.present.iter().zip(&self.absent)).enumerate();
        let doubtful = cells.filter(|(_, (margin, (present, absent)))| {
            (0.0..**present).contains(*margin) || (0.0..**absent).contains(&-**margin)
        });
        doubtful.map(|(class, _)| class)
    }

    /// False if it keeps every window, whatever its scores.
    pub(super) fn can_be_met(&self, answer: Answer) -> bool {
        let mut classes = self.present.iter().zip(&self.absent);
        match answer {
            Answer::Top => classes.any(|(present, _)| present.is_finite()),
            Answer::Calls => classes.all(|(present, absent)| present.min(*absent).is_finite()),
        }
    }
}

pub(super) fn logit(probability: f64) -> f32 {
    // The clamp keeps the margins from a threshold of 0 or 1 finite.
    ((probability / (1.0 - probability)).ln() as f32).clamp(-200.0, 200.0)
}

/// Each class's distance from the logit at which the answer changes; above 0 if it is named.
/// `thresholds` holds a logit for each class, and may lack some only where the top class is the answer.
pub(super) fn margins(track: &Track, answer: Answer, thresholds: &[Option<f32>]) -> Matrix {
    let from_thresholds = || {
        let mut odds = match track.activation() {
            Activation::Sigmoid => track.logits().0.clone(),
            Activation::Softmax => Activation::Sigmoid.invert(track.probabilities()).0,
        };
        for row in odds.rows_mut() {
            let cells = row.iter_mut().zip(thresholds);
            cells.for_each(|(odds, threshold)| *odds -= threshold.unwrap_or(f32::INFINITY));
        }
        odds
    };
    if answer == Answer::Calls {
        return from_thresholds();
    }
    let distances = thresholds.iter().any(Option::is_some).then(from_thresholds);
    let mut leads = track.logits().0.clone();
    for (index, row) in leads.rows_mut().enumerate() {
        let highest = row.iter().copied().fold(f32::MIN, f32::max);
        let top = row.iter().position(|logit| *logit == highest).unwrap_or(0);
        row.iter_mut().for_each(|logit| *logit -= highest);
        row[top] = f32::MIN;
        let lead = -row.iter().copied().fold(f32::MIN, f32::max);
        // Crossing a threshold changes the answer too.
        let distances = distances.iter().flat_map(|distances| distances.row(index));
        row[top] = distances.fold(lead, |lead, distance| lead.min(distance.abs()));
    }
    leads
}
