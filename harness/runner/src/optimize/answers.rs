//! From a track to the answers that a run would judge.

use chorus_core::{Probabilities, Result, Task, Thresholds};
use chorus_ensemble::{Answer as AnswerKind, CascadeSpec, Per, Pooling, Track};
use chorus_eval::DecisionRule;
use chorus_infer::columns::{Columns, Projection};
use chorus_infer::units::{Units, rules_of};
use chorus_model::System;
use chorus_optimize::{Answer, Judge};

use super::simulation::Heard;
use crate::Plan;

/// The rows whose answers the bound covers. They are as near to the suite's as needs no label.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bounded {
    Clips,
    /// Every one of the dataset's windows, labelled or not.
    Tiles,
    /// The system's own windows or frames, from which its events are made.
    OwnRows,
}

impl Bounded {
    pub fn of(plan: &Plan) -> Self {
        if plan.suite.scores_events() || plan.dataset.lists_windows() {
            Self::OwnRows
        } else if plan.dataset.tiles_windows() {
            Self::Tiles
        } else {
            Self::Clips
        }
    }

    /// About how many rows a recording has, before anything has scored it.
    pub fn row_count(plan: &Plan, seconds: f64) -> usize {
        match Self::of(plan) {
            Self::Clips => 1,
            Self::Tiles => plan.dataset.tiles(seconds).len(),
            Self::OwnRows => {
                plan.systems[0].models()[0].models.first().front_end.window_count(seconds)
            }
        }
    }
}

/// Reads the tracks of one system, and of any cascade that is made of it.
pub struct Reader<'p> {
    plan: &'p Plan,
    system: System,
    pub columns: Columns,
    pub rules: DecisionRule,
    projection: Projection,
    thresholds: Thresholds,
    pooling: Pooling,
    /// The column of the one class that the system's cards call its background.
    named_background: Option<usize>,
}

impl<'p> Reader<'p> {
    pub fn new(plan: &'p Plan, system: &System) -> Result<Self> {
        let columns = Columns::new(&plan.dataset, &plan.systems, [&plan.recordings])?;
        let projection = columns.projection(&system.classes);
        let column_of =
            |class| (0..columns.classes.len()).find(|own| projection.source(*own) == Some(class));
        let named_background =
            if let [class] = system.background()[..] { column_of(class) } else { None };
        Ok(Self {
            plan,
            system: system.clone(),
            named_background,
            rules: rules_of(&plan.dataset, plan.suite.threshold),
            thresholds: projection.thresholds(system),
            pooling: system.pooling(),
            columns,
            projection,
        })
    }

    /// A row for each unit.
    pub fn scores(&self, units: &Units, track: &Track) -> Probabilities {
        let mut scores = Vec::new();
        units.score(track, self.pooling, &self.projection, &mut scores);
        let mut scores = Probabilities::new(self.projection.column_count(), scores);
        self.system.set_thresholds(&mut scores, &self.thresholds);
        scores
    }

    /// The answers of `track` on the [`Bounded`] rows of the recording that was `heard`.
    pub fn bounded_answers(&self, heard: &Heard, track: &Track) -> Vec<Answer> {
        let original = &heard.original;
        let windows = match Bounded::of(self.plan) {
            Bounded::Clips => return answers(&self.rules, &self.scores(&heard.units, track)),
            Bounded::Tiles => self.plan.dataset.tiles(heard.seconds),
            Bounded::OwnRows => original.own_rows().map(|row| original.windows()[row]).collect(),
        };
        answers(&self.rules, &self.scores(&Units::unlabelled(windows), track))
    }

    /// The answer that is no call, given the original's `answers`; `None` if each is one.
    pub fn background<'a>(&self, answers: impl Iterator<Item = &'a Answer>) -> Option<Answer> {
        match self.rules.task {
            Task::Multilabel => Some(Answer::new()),
            Task::Binary => Some(vec![usize::from(self.rules.positive == 0)]),
            Task::Multiclass => self
                .named_background
                .map(|column| vec![column])
                .or_else(|| Judge::background_of(answers)),
        }
    }

    /// What a cascade of the system must protect, and the one class that decides a binary task.
    pub fn protected(&self, per: Per) -> (CascadeSpec, Option<usize>) {
        let spec = CascadeSpec { per, ..CascadeSpec::default() };
        if self.rules.task == Task::Multiclass {
            return (CascadeSpec { answer: Some(AnswerKind::Top), ..spec }, None);
        }
        // The shortest decimals that give the same 32 bits.
        let threshold = self.rules.threshold.to_string().parse().ok();
        let only_class =
            self.projection.source(self.rules.positive).filter(|_| self.rules.task == Task::Binary);
        (CascadeSpec { answer: Some(AnswerKind::Calls), threshold, ..spec }, only_class)
    }
}

pub fn answers(rules: &DecisionRule, scores: &Probabilities) -> Vec<Answer> {
    (0..scores.row_count()).map(|row| rules.answer(scores, row)).collect()
}
