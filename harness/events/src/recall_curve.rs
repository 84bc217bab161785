//! The true events that are found for each number of false alarms that is allowed.

use std::cmp::Reverse;

use crate::OperatingPoint;

/// The points of several classes that share one threshold.
pub fn pooled(classes: &[Vec<OperatingPoint>]) -> Vec<OperatingPoint> {
    // A count can fall, so its change wraps around, and so does the sum.
    let combine =
        |a: &OperatingPoint, b: &OperatingPoint, by: fn(u32, u32) -> u32| OperatingPoint {
            threshold: a.threshold,
            found: by(a.found, b.found),
            right: by(a.right, b.right),
            false_alarms: by(a.false_alarms, b.false_alarms),
        };
    let mut sum = OperatingPoint::default();
    let mut points = Vec::new();
    for own in classes {
        let before = std::iter::once(&sum).chain(own);
        points.extend(own.iter().zip(before).map(|(a, b)| combine(a, b, u32::wrapping_sub)));
    }
    points.sort_by_key(|change| Reverse(change.threshold));
    for point in &mut points {
        sum = combine(point, &sum, u32::wrapping_add);
        *point = sum;
    }
    let same = points.chunk_by(|a, b| a.threshold == b.threshold);
    same.map(|same| same[same.len() - 1]).collect()
}

/// The corners of recall against false alarms, from `points` whose thresholds descend.
///
/// As the threshold falls, false alarms merge with each other and with true events, until a whole
/// recording is one detection that is "right". So each corner has the most false alarms of any
/// threshold down to its own, and the curve ends where their number has its peak.
pub fn recall_curve(points: &[OperatingPoint]) -> Vec<OperatingPoint> {
    let peak = (0..points.len()).max_by_key(|place| points[*place].false_alarms);
    let Some(peak) = peak else { return Vec::new() };
    let (mut corners, mut most) = (Vec::<OperatingPoint>::new(), 0);
    for (place, point) in points[..=peak].iter().enumerate() {
        most = point.false_alarms.max(most);
        let corner = OperatingPoint { false_alarms: most, ..*point };
        let finds_more = point.found > corners.last().map_or(0, |last| last.found);
        match corners.last_mut() {
            Some(last) if last.false_alarms == most => {
                *last = if finds_more { corner } else { *last }
            }
            _ if finds_more || place == peak => corners.push(corner),
            _ => {}
        }
    }
    corners
}

#[cfg(test)]
mod tests {
    use super::*;

    fn points(counts: &[(f32, u32, u32)]) -> Vec<OperatingPoint> {
        let point = |&(threshold, found, false_alarms): &(f32, u32, u32)| OperatingPoint {
            threshold: threshold.into(),
            found,
            right: 0,
            false_alarms,
        };
        counts.iter().map(point).collect()
    }

    #[test]
    fn classes_add_up_at_each_threshold_even_where_a_count_falls() {
        let first = points(&[(0.9, 1, 0), (0.5, 1, 2), (0.2, 2, 1)]);
        let second = points(&[(0.7, 0, 1), (0.5, 3, 1)]);
        let expected = points(&[(0.9, 1, 0), (0.7, 1, 1), (0.5, 4, 3), (0.2, 5, 2)]);
        assert_eq!(pooled(&[first, second]), expected);
    }

    #[test]
    fn detections_that_merge_earn_no_recall() {
        let falling =
            [(0.9, 1, 0), (0.8, 2, 0), (0.7, 2, 3), (0.6, 3, 2), (0.3, 3, 9), (0.1, 8, 0)];
        let expected = [(0.8, 2, 0), (0.6, 3, 3), (0.3, 3, 9)];
        assert_eq!(recall_curve(&points(&falling)), points(&expected));
    }
}
