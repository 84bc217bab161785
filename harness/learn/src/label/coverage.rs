//! Which audio has an answer, and so which windows are still worth asking about.

use chorus_core::Span;
use chorus_infer::embed::Item;

use super::stretch::rounding;

/// Some of a recording's time, as spans that are in order and apart.
#[derive(Debug, Clone, Default)]
pub(super) struct Coverage(Vec<Span>);

impl Coverage {
    pub fn add(&mut self, span: Span) {
        let first = self.0.partition_point(|known| known.end < span.start);
        let end = self.0.partition_point(|known| known.start <= span.end);
        let joined = self.0[first..end].iter().fold(span, |joined, known| Span {
            start: joined.start.min(known.start),
            end: joined.end.max(known.end),
        });
        self.0.splice(first..end, [joined]);
    }

    /// The seconds of `span` that are covered.
    pub fn seconds_of(&self, span: Span) -> f64 {
        let first = self.0.partition_point(|known| known.end <= span.start);
        let near = self.0[first..].iter().take_while(|known| known.start < span.end);
        near.map(|known| known.overlap(span)).sum()
    }

    /// Whether all of `span` is covered, but for what rounding takes from its two ends.
    pub fn holds(&self, span: Span) -> bool {
        span.seconds() - self.seconds_of(span) <= 2.0 * rounding(span)
    }
}

/// The first `count` of the `ranked` items that share no audio with each other, since overlapping
/// windows would show one call several times. Those that are half `answered` or more come last,
/// the least answered first. `answered` has an entry for each recording.
pub(super) fn pick_apart(
    mut ranked: Vec<usize>,
    items: &[Item],
    answered: &[Coverage],
    count: usize,
) -> Vec<usize> {
    ranked.sort_by_cached_key(|item| {
        let Item { recording, span, .. } = items[*item];
        let percent = (100.0 * answered[recording].seconds_of(span) / span.seconds()).round() as u8;
        if percent < 50 { 0 } else { percent }
    });
    let mut picked = vec![Coverage::default(); answered.len()];
    ranked
        .into_iter()
        .filter(|item| {
            let Item { recording, span, .. } = items[*item];
            let is_apart = picked[recording].seconds_of(span) <= rounding(span);
            if is_apart {
                picked[recording].add(span);
            }
            is_apart
        })
        .take(count)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covering(spans: &[(f64, f64)]) -> Coverage {
        let mut coverage = Coverage::default();
        spans.iter().for_each(|&(start, end)| coverage.add(Span { start, end }));
        coverage
    }

    #[test]
    fn overlapping_spans_count_once_and_a_gap_is_not_held() {
        let coverage = covering(&[(6.0, 7.0), (0.0, 2.0), (3.0, 4.0), (1.0, 3.5), (1.0, 2.0)]);
        assert_eq!(coverage.seconds_of(Span { start: 1.0, end: 6.5 }), 3.5);
        assert!(coverage.holds(Span { start: 0.0, end: 4.004 }));
        assert!(!coverage.holds(Span { start: 0.0, end: 4.1 }));
    }

    #[test]
    fn a_call_in_four_windows_comes_once_and_half_answered_windows_come_last() {
        let window = |start: usize| Item {
            recording: 0,
            span: Span { start: start as f64, end: start as f64 + 4.0 },
            windows: start..start + 1,
            labels: Vec::new(),
        };
        let items = Vec::from_iter((0..20).map(window));
        let pick = |ranked: &[usize], answered: &[(f64, f64)]| {
            pick_apart(ranked.to_vec(), &items, &[covering(answered)], 3)
        };
        assert_eq!(pick(&[6, 5, 7, 8, 15, 10, 0], &[]), [6, 15, 10]);
        assert_eq!(pick(&[5, 7, 8, 15, 4], &[(6.0, 10.0)]), [15, 8, 4]);
    }
}
