//! Which windows the rules read to answer for a given one.

use chorus_core::Span;

use super::time::SLACK_SECONDS;
use super::{Length, Median, Rule, Rules, Scale};
use crate::Track;

impl Rules {
    /// These rules without those that set low scores to 0, which hides how near they came.
    pub(crate) fn without_cuts(&self) -> Self {
        let is_cut = |rule: &Rule| matches!(rule, Rule::Threshold(_) | Rule::TopK(_));
        Self {
            steps: self.steps.iter().filter(|(rule, _)| !is_cut(rule)).cloned().collect(),
            warnings: Vec::new(),
        }
    }

    /// Whether a rule sets a class to 0 whatever its scores.
    pub(crate) fn silence(&self, class: usize) -> bool {
        let weighs = |rule: &Rule| matches!(rule, Rule::Prior(_) | Rule::Allow(_));
        self.steps.iter().any(|(rule, factors)| weighs(rule) && factors[class] == 0.0)
    }

    /// Whether a window's scores depend on other windows.
    pub fn link_windows(&self) -> bool {
        self.follow_time() || self.steps.iter().any(|(rule, _)| peaks_read(rule) > 0)
    }

    /// Marks `rows`, and the rows that decide their scores in the marked `classes`. For the rules
    /// that go by a class's peaks in the recording, those are the peaks of `scores`.
    pub(crate) fn rows_read_for(
        &self,
        rows: &[usize],
        classes: &[bool],
        scores: &Track,
    ) -> Vec<bool> {
        let windows = scores.windows();
        // The run that a window belongs to can reach as far as the recording does.
        if self.steps.iter().any(|(rule, _)| matches!(rule, Rule::Hysteresis(_))) {
            return vec![!rows.is_empty(); windows.len()];
        }
        let mut is_read = vec![false; windows.len()];
        rows.iter().for_each(|row| is_read[*row] = true);
        for (rule, _) in self.steps.iter().rev() {
            let marked: Vec<usize> = (0..windows.len()).filter(|row| is_read[*row]).collect();
            for row in marked {
                is_read[neighbours(rule, row, windows)].fill(true);
            }
            let count = peaks_read(rule).min(windows.len());
            for class in (0..classes.len()).filter(|class| count > 0 && classes[*class]) {
                let mut order: Vec<usize> = (0..windows.len()).collect();
                let key = |row: &usize| (scores.probabilities().row(*row)[class], *row);
                order.select_nth_unstable_by(count - 1, |a, b| key(b).cmp(&key(a)));
                order[..count].iter().for_each(|row| is_read[*row] = true);
            }
        }
        is_read
    }
}

/// The number of a class's highest windows that the rule goes by.
fn peaks_read(rule: &Rule) -> usize {
    match rule {
        Rule::Boost(_) | Rule::Pull(_) => 1,
        Rule::Scale(Scale { top_k, .. }) => *top_k,
        _ => 0,
    }
}

/// The run of rows around `row` that the rule reads for it.
fn neighbours(rule: &Rule, row: usize, windows: &[Span]) -> std::ops::RangeInclusive<usize> {
    let (own, last) = (windows[row], windows.len() - 1);
    let (mut before, mut after) = ((0..=row).rev(), row..=last);
    let (first, end) = match rule {
        Rule::Smooth(kernel) => {
            (row.checked_sub(kernel.len() / 2), Some(last.min(row + kernel.len() / 2)))
        }
        // As far as the shortest event that is long enough.
        Rule::MinEvent(Length { seconds }) => (
            before.find(|first| own.end - windows[*first].start >= seconds - SLACK_SECONDS),
            after.find(|end| windows[*end].end - own.start >= seconds - SLACK_SECONDS),
        ),
        // As far as the sides of the longest gap that is filled.
        Rule::MergeGaps(Length { seconds }) => {
            let is_bridged =
                |a: usize, b: usize| windows[b].start - windows[a].end <= seconds + SLACK_SECONDS;
            let (previous, next) = (row.saturating_sub(1), last.min(row + 1));
            (
                before.take_while(|first| is_bridged(*first, next) || *first == row).last(),
                after.take_while(|end| is_bridged(previous, *end) || *end == row).last(),
            )
        }
        // As far as the first window beyond half of the longest filter.
        Rule::Median(Median { seconds, classes }) => {
            let half = classes.values().fold(*seconds, |a, b| a.max(*b)) / 2.0;
            (
                before.find(|first| own.start - windows[*first].start > half),
                after.find(|end| windows[*end].start - own.start > half),
            )
        }
        _ => (Some(row), Some(row)),
    };
    first.unwrap_or(0)..=end.unwrap_or(last)
}
