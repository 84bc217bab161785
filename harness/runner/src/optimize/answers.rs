//! From a track to the answers that a run would judge.

use chorus_core::{Probabilities, Result, Task, Thresholds};
use chorus_ensemble::{Answer as AnswerKind, CascadeSpec, Per, Pooling, Track};
use chorus_eval::DecisionRule;
use chorus_infer::columns::{Columns, Projection};
use chorus_infer::units::{Units, rules_of};
use chorus_model::System;
use chorus_optimize::{Answer, Judge};

use crate::Plan;

/// Reads the tracks of one system, and of any cascade that is made of it.
pub struct Reader {
    pub columns: Columns,
    pub rules: DecisionRule,
    projection: Projection,
    thresholds: Thresholds,
    pooling: Pooling,
    /// The column of the one class that the system's cards call its background.
    named_background: Option<usize>,
}

impl Reader {
    pub fn new(plan: &Plan, system: &System) -> Result<Self> {
        let columns = Columns::new(&plan.dataset, &plan.systems, [&plan.recordings])?;
        let projection = columns.projection(&system.classes);
        let column_of =
            |class| (0..columns.classes.len()).find(|own| projection.source(*own) == Some(class));
        let named_background =
            if let [class] = system.background()[..] { column_of(class) } else { None };
        Ok(Self {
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
        scores.set_thresholds(&self.thresholds);
        scores
    }

    pub fn answers(&self, units: &Units, track: &Track) -> Vec<Answer> {
        answers(&self.rules, &self.scores(units, track))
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
