//! Event-based matching, as sed_eval does it: a detection must start and end near a true event's
//! start and end, and each of the two has one partner at most.

use chorus_core::Span;

use crate::reference::is_point;

/// How near the times must be.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Collar {
    pub seconds: f64,
    /// The share of a true event's length by which the end may be out, if that is more than
    /// `seconds`. `None` if ends are not compared.
    pub offset_share: Option<f64>,
}

impl Collar {
    /// The places of those `detections` that could stand for `event`.
    fn partners(self, event: Span, detections: &[Span]) -> Vec<usize> {
        if is_point(event) {
            // A point label tells neither where the sound starts nor where it ends.
            let first = detections.partition_point(|own| event.start - own.end > self.seconds);
            let end = detections.partition_point(|own| own.start - event.start <= self.seconds);
            return (first..end).collect();
        }
        let first = detections.partition_point(|own| event.start - own.start > self.seconds);
        let end = detections.partition_point(|own| own.start - event.start <= self.seconds);
        let ends_near = |place: &usize| {
            let allowed = |share: f64| self.seconds.max(share * event.seconds());
            let distance = (event.end - detections[*place].end).abs();
            self.offset_share.is_none_or(|share| distance <= allowed(share))
        };
        (first..end).filter(ends_near).collect()
    }

    /// The most pairs that can be made. `detections` are in order and lie apart.
    pub fn matches(self, events: &[Span], detections: &[Span]) -> usize {
        let partners: Vec<_> =
            events.iter().map(|event| self.partners(*event, detections)).collect();
        let mut event_of: Vec<Option<usize>> = vec![None; detections.len()];
        // The number of pairs when a search last passed each detection. Until another pair is
        // made, no search that passes it can succeed.
        let mut passed = vec![usize::MAX; detections.len()];
        let mut pairs = 0;
        for first in 0..events.len() {
            // Kuhn's search for a chain of events that can each move to another detection. It keeps
            // its own stack, since a chain can be as long as the recording.
            let mut chain = vec![(first, None)];
            while let Some((event, wanted)) = chain.last_mut() {
                let untried = partners[*event].iter().copied().filter(|own| passed[*own] != pairs);
                *wanted = untried.min_by_key(|own| event_of[*own].is_some());
                let Some(detection) = *wanted else {
                    chain.pop();
                    continue;
                };
                passed[detection] = pairs;
                if let Some(holder) = event_of[detection] {
                    chain.push((holder, None));
                    continue;
                }
                for (event, wanted) in chain.drain(..) {
                    event_of[wanted.expect("each event of a chain has a detection")] = Some(event);
                }
                pairs += 1;
            }
        }
        pairs
    }
}
