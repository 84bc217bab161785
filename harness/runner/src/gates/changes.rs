//! The clips that two runs answer differently.

use std::collections::{BTreeSet, HashMap};

use chorus_eval::DecisionRule;
use chorus_record::{AnswerChange, ChangeRow, Run, ScoreBlock, Unit};
use rayon::prelude::*;

use super::compare::{Pairing, settings};

/// Past this, the later conditions' changes are left out. Clean audio comes first.
const MAX_ROWS: usize = 1_000_000;

struct Answers<'a> {
    run: &'a Run,
    rules: DecisionRule,
}

impl<'a> Answers<'a> {
    fn of(run: &'a Run) -> Option<Self> {
        Some(Self { run, rules: settings(run, &run.info)?.rules(run.scores.classes.len()) })
    }

    /// A binary dataset need not have a name for its negatives.
    fn names(&self, classes: &[usize]) -> BTreeSet<&'a str> {
        let name =
            |class: &usize| self.run.scores.classes.get(*class).map_or("other", String::as_str);
        classes.iter().map(name).collect()
    }

    fn answer(&self, block: &ScoreBlock, row: usize) -> BTreeSet<&'a str> {
        self.names(&self.rules.answer(&block.scores, row))
    }
}

fn place(unit: &Unit) -> (&str, Option<i64>) {
    (&unit.file, unit.window.map(|span| (span.start * 1e3).round() as i64))
}

/// For the first repeat of each condition. The runs must hold the same units.
pub(super) fn rows(before: &Run, after: &Run, pairing: &Pairing<'_>) -> Vec<ChangeRow> {
    let Some((earlier, later)) = Answers::of(before).zip(Answers::of(after)) else {
        return Vec::new();
    };
    let rows_before: HashMap<_, usize> = before.scores.units.iter().map(place).zip(0..).collect();
    let mut blocks: Vec<&ScoreBlock> =
        after.scores.blocks.iter().filter(|block| block.repeat == 1).collect();
    blocks.sort_by_key(|block| block.cell.condition != chorus_record::CLEAN);

    let mut rows = Vec::new();
    for block in blocks {
        let cell = pairing.earlier(&block.cell);
        let old = before
            .scores
            .blocks
            .iter()
            .find(|old| old.repeat == 1 && Some(&old.cell) == cell.as_ref());
        let Some(old) = old.filter(|_| rows.len() < MAX_ROWS) else { continue };
        rows.par_extend(after.scores.units.par_iter().enumerate().filter_map(|(row, unit)| {
            let (was, is) =
                (earlier.answer(old, rows_before[&place(unit)]), later.answer(block, row));
            let truth = (was != is).then(|| later.names(&unit.labels))?;
            let mistakes = |answer: &BTreeSet<&str>| answer.symmetric_difference(&truth).count();
            let change = match mistakes(&is).cmp(&mistakes(&was)) {
                std::cmp::Ordering::Greater => AnswerChange::Broken,
                std::cmp::Ordering::Less => AnswerChange::Fixed,
                std::cmp::Ordering::Equal => AnswerChange::Changed,
            };
            let joined = |names: &BTreeSet<&str>| Vec::from_iter(names.iter().copied()).join(";");
            Some(ChangeRow {
                cell: block.cell.clone(),
                file: unit.file.clone(),
                start_s: unit.window.map(|span| span.start),
                label: joined(&truth),
                before: joined(&was),
                after: joined(&is),
                change,
            })
        }));
    }
    rows
}
