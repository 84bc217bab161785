//! Testing a ladder of stopping rules on groups that took no part in making it.

use std::collections::HashMap;

use chorus_core::Seed;

use crate::Tally;

/// The share of the groups on which the stages are chosen, if the rest are enough to certify.
const SHARE_TO_CHOOSE_ON: f64 = 0.25;
/// Fewer rows than this say too little of how far a stage's scores are from the original's.
const MIN_ROWS_TO_CHOOSE_ON: usize = 40;
/// More rows than this slow the search, and are of more use to the bound.
const MAX_ROWS_TO_CHOOSE_ON: usize = 2000;
/// How much more often the original's calls may change than all answers. Where at least half of the
/// answers are calls, the limit on all answers implies this one, so that only rare calls cost speed.
pub(crate) const LEEWAY_FOR_CALLS: f64 = 2.0;

/// The classes that a row is said to hold, in order.
pub type Answer = Vec<usize>;

/// What the tuning groups are used for.
#[derive(Debug, Clone, PartialEq)]
pub enum Division {
    Parts {
        /// For each group, whether it is one to choose on. The others certify.
        is_for_choice: Vec<bool>,
        /// The lowest limit that those others can certify.
        tightest_bound: f64,
    },
    TooFew {
        /// The number of groups like these that would do.
        needed: usize,
        /// The lowest limit that these groups would do for; 1 if there is none.
        tightest_bound: f64,
    },
}

/// Divides groups, given by their names and their numbers of rows, without a look at any answer.
pub fn divide(groups: &[(&str, usize)], max_changed: f64, seed: Seed) -> Division {
    let mut order = Vec::from_iter(0..groups.len());
    order.sort_by_cached_key(|group| seed.derive("optimize").derive(groups[*group].0).0);
    let after = |count: usize| -> Tally {
        order[count..].iter().map(|group| (groups[*group].1, 0)).collect()
    };
    let groups_for = |wanted: usize| {
        let mut rows = 0;
        let last = order.iter().position(|group| {
            rows += groups[*group].1;
            rows >= wanted
        });
        last.map_or(order.len(), |last| last + 1)
    };
    let fewest = groups_for(MIN_ROWS_TO_CHOOSE_ON);
    let share = (SHARE_TO_CHOOSE_ON * order.len() as f64) as usize;
    let most = share.min(groups_for(MAX_ROWS_TO_CHOOSE_ON)).max(fewest);
    if let Some(count) = (fewest..=most).rfind(|count| after(*count).certifies(max_changed)) {
        let mut is_for_choice = vec![false; groups.len()];
        order[..count].iter().for_each(|group| is_for_choice[*group] = true);
        return Division::Parts { is_for_choice, tightest_bound: after(count).tightest_bound() };
    }
    let all = after(0);
    let to_choose_on = (MIN_ROWS_TO_CHOOSE_ON * all.groups()).div_ceil(all.rows().max(1));
    Division::TooFew {
        needed: (all.groups_needed(max_changed) + to_choose_on).max(groups.len() + 1),
        tightest_bound: after(fewest).tightest_bound(),
    }
}

/// The rows whose answer is not the original's.
#[derive(Debug, Clone, PartialEq)]
pub struct Changes {
    pub all: Tally,
    /// Among the rows on which the original makes a call.
    pub calls: Tally,
}

/// The boldest rung that passed.
#[derive(Debug, Clone, PartialEq)]
pub struct Certified {
    pub rung: usize,
    pub changes: Changes,
}

/// The original's answers on the certifying rows, and the limits that follow from their number.
pub struct Judge {
    /// Each row's group, answer, and whether that is a call.
    rows: Vec<(usize, Answer, bool)>,
    pub limit: f64,
    /// As tight as the number of calls allows, down to twice `limit`.
    pub limit_for_calls: f64,
}

impl Judge {
    /// `rows` has each row's group and the original's answer. Any answer but `background` is a call.
    pub fn new(rows: Vec<(usize, Answer)>, background: Option<&Answer>, max_changed: f64) -> Self {
        let row = |(group, answer): (usize, Answer)| {
            let is_call = Some(&answer) != background;
            (group, answer, is_call)
        };
        let rows = rows.into_iter().map(row).collect();
        let mut judge = Self { rows, limit: max_changed, limit_for_calls: max_changed };
        if background.is_some() {
            let tightest = judge.unchanged().calls.tightest_bound();
            judge.limit_for_calls = tightest.max(LEEWAY_FOR_CALLS * max_changed).min(1.0);
        }
        judge
    }

    /// The answer that more than half of the rows have, such as "no whale".
    pub fn background_of<'a>(answers: impl Iterator<Item = &'a Answer>) -> Option<Answer> {
        let mut counts = HashMap::<&Answer, usize>::new();
        answers.for_each(|answer| *counts.entry(answer).or_default() += 1);
        let total: usize = counts.values().sum();
        counts.into_iter().find(|(_, count)| 2 * count > total).map(|(answer, _)| answer.clone())
    }

    /// The tallies of the original itself.
    pub fn unchanged(&self) -> Changes {
        self.tally(|_| false)
    }

    /// `answers` has one for each row.
    pub fn changes(&self, answers: &[Answer]) -> Changes {
        assert_eq!(answers.len(), self.rows.len());
        self.tally(|row| answers[row] != self.rows[row].1)
    }

    fn tally(&self, has_changed: impl Fn(usize) -> bool) -> Changes {
        let among = |calls_only: bool| {
            let mut groups = HashMap::<usize, (usize, usize)>::new();
            for (row, (group, _, is_call)) in self.rows.iter().enumerate() {
                if *is_call || !calls_only {
                    let (rows, changed) = groups.entry(*group).or_default();
                    *rows += 1;
                    *changed += usize::from(has_changed(row));
                }
            }
            groups.into_values().collect()
        };
        Changes { all: among(false), calls: among(true) }
    }

    /// Tests the rungs from 0 up, until one fails either limit. With 95% confidence, all that
    /// passed keep both. `None` if the first fails.
    pub fn climb(
        &self,
        rungs: usize,
        mut answers_at: impl FnMut(usize) -> Vec<Answer>,
    ) -> Option<Certified> {
        let tested = (0..rungs).map(|rung| {
            let changes = self.changes(&answers_at(rung));
            Certified { rung, changes }
        });
        let passes = |Certified { changes, .. }: &Certified| {
            changes.all.certifies(self.limit) && changes.calls.certifies(self.limit_for_calls)
        };
        tested.take_while(passes).last()
    }
}
