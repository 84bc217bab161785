//! A class's events at every threshold at once.
//!
//! As the threshold falls, events only grow and merge. So all the events that any threshold gives
//! form a tree with at most one node for each stretch of time, which one pass with a stack visits.
//! That takes linear time, where trying each threshold in turn takes quadratic time.

use std::ops::Range;

use chorus_core::{Probabilities, Score, Span};

use crate::detect::touches;
use crate::timeline::Row;

/// A recording's time, cut wherever a window starts or ends.
pub(crate) struct Steps {
    /// Ascending. Step `i` lasts from edge `i` to edge `i + 1`.
    pub edges: Vec<f64>,
    /// The steps that each window covers, with its row of the scores.
    windows: Vec<(Range<usize>, usize)>,
    /// Runs of steps that are so short that the events on either side touch.
    slivers: Vec<Range<usize>>,
}

/// An event that some thresholds give: those above `merges_at`, up to `level`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Candidate {
    pub span: Span,
    /// The places of its start and its end among [`Steps::edges`].
    pub edges: [usize; 2],
    /// Its lowest score.
    pub level: Score,
    /// The level of the event that it becomes part of; zero if there is none.
    pub merges_at: Score,
}

impl Steps {
    pub fn new(rows: &[Row]) -> Self {
        let mut edges: Vec<f64> =
            rows.iter().flat_map(|(span, _)| [span.start, span.end]).collect();
        edges.sort_by(f64::total_cmp);
        edges.dedup();

        let (mut windows, mut first) = (Vec::with_capacity(rows.len()), 0);
        for (span, row) in rows {
            first += edges[first..].iter().take_while(|edge| **edge < span.start).count();
            let length = match edges[first + 1] == span.end {
                true => 1,
                false => edges[first..].partition_point(|edge| *edge < span.end),
            };
            windows.push((first..first + length, *row));
        }

        let mut slivers = Vec::new();
        for first in 1..edges.len() {
            let ends =
                (first + 1..edges.len() - 1).take_while(|end| touches(edges[first], edges[*end]));
            slivers.extend(ends.map(|end| first..end));
        }
        Self { edges, windows, slivers }
    }

    /// For each step, the highest threshold at which it lies in an event of `class`.
    pub fn levels(&self, scores: &Probabilities, class: usize) -> Vec<Score> {
        let mut levels = vec![Score::ZERO; self.edges.len().saturating_sub(1)];
        let raise = |levels: &mut [Score], to: Score| {
            if to > Score::ZERO {
                levels.iter_mut().for_each(|level| *level = to.max(*level));
            }
        };
        for (steps, row) in &self.windows {
            raise(&mut levels[steps.clone()], scores.row(*row)[class]);
        }
        for sliver in &self.slivers {
            let both_sides = levels[sliver.start - 1].min(levels[sliver.end]);
            raise(&mut levels[sliver.clone()], both_sides);
        }
        levels
    }

    /// The steps that share some time with `span`.
    pub fn within(&self, span: Span) -> Range<usize> {
        let steps = self.edges.len().saturating_sub(1);
        let first = self.edges.partition_point(|edge| *edge <= span.start).saturating_sub(1);
        first.min(steps)..self.edges.partition_point(|edge| *edge < span.end).min(steps)
    }

    /// Finds how `width` counts over the events change as the threshold falls.
    ///
    /// `count` adds what one event is worth to a row of zeros. `changed` is told of each change:
    /// the threshold that makes it, the place of the count, and the amount.
    pub fn changes(
        &self,
        levels: &[Score],
        width: usize,
        mut count: impl FnMut(&Candidate, &mut [i32]),
        mut changed: impl FnMut(Score, usize, i32),
    ) {
        // The events that have begun and not ended, each as its level and its first edge, with
        // rising levels. The first stands for the threshold of zero, which gives no event.
        let mut open = vec![(Score::ZERO, 0)];
        // For each of those, the worth of the events that have merged into it.
        let mut merged = vec![0; width];
        let mut worth = vec![0; width];
        for (edge, &next) in levels.iter().chain([&Score::ZERO]).enumerate() {
            while let [.., (below, _), (level, first)] = open[..]
                && level > next
            {
                let span = Span { start: self.edges[first], end: self.edges[edge] };
                let merges_at = below.max(next);
                worth.fill(0);
                count(&Candidate { span, edges: [first, edge], level, merges_at }, &mut worth);

                let top = open.len() - 1;
                let (rest, parts) = merged.split_at_mut(top * width);
                for (place, (whole, parts)) in worth.iter().zip(&*parts).enumerate() {
                    if whole != parts {
                        changed(level, place, whole - parts);
                    }
                }
                if below < next {
                    // It becomes the first part of an event that goes on.
                    open[top].0 = next;
                    parts.copy_from_slice(&worth);
                } else {
                    let parent = &mut rest[(top - 1) * width..];
                    parent.iter_mut().zip(&worth).for_each(|(sum, worth)| *sum += worth);
                    open.pop();
                    merged.truncate(top * width);
                }
            }
            if open.last().is_some_and(|(level, _)| *level < next) {
                open.push((next, edge));
                merged.resize(open.len() * width, 0);
            }
        }
    }
}

/// How the number of events changes as the threshold falls: each peak of the `levels` starts one,
/// and each dip joins two. Where every event counts alike, as in a recording without a true one,
/// this is several times as fast as [`Steps::changes`], because it has no branch to mispredict.
pub(crate) fn peaks_and_dips(levels: &[Score]) -> Vec<(Score, i32)> {
    let (mut changes, mut count) = (vec![(Score::ZERO, 0); levels.len()], 0);
    let mut before = Score::ZERO;
    for (place, &level) in levels.iter().enumerate() {
        let after = levels.get(place + 1).copied().unwrap_or(Score::ZERO);
        // A step is an event, less one for each neighbour that is there when it arrives.
        let amount = 1 - i32::from(before >= level) - i32::from(after > level);
        changes[count] = (level, amount);
        count += usize::from((amount != 0) & (level > Score::ZERO));
        before = level;
    }
    changes.truncate(count);
    changes
}
