//! The spacing of the windows from which a list of detections was picked.

use std::collections::HashMap;
use std::time::Duration;

use chorus_ensemble::shared_step;

use super::layout::Segment;
use super::times::NO_WINDOW;

/// The longest step, in whole milliseconds, on which the rows begin and end; `None` without times.
pub(super) fn of_list(segments: &[Segment]) -> Option<Duration> {
    let rows = || {
        let timed = segments.iter().filter_map(|(file, window)| Some((file, (*window)?)));
        timed.filter(|(_, window)| *window != NO_WINDOW)
    };
    let mut last_ends = HashMap::new();
    for (file, window) in rows() {
        let last: &mut f64 = last_ends.entry(file).or_default();
        *last = last.max(window.end);
    }
    // A recording's last window may be cut short, so its end says nothing.
    let ends = rows().filter(|(file, own)| own.end < last_ends[file]).map(|(_, own)| own.end);
    let longest = rows().map(|(_, window)| window.seconds()).reduce(f64::max);
    let times = rows().map(|(_, window)| window.start).chain(ends).chain(longest);
    shared_step(times.map(|seconds| Some(Duration::from_millis((seconds * 1e3).round() as u64))))
}

#[cfg(test)]
mod tests {
    use chorus_core::Span;

    use super::*;

    #[test]
    fn the_step_fits_every_row_but_a_last_one_that_is_cut_short() {
        let step = |rows: &[(f64, f64)]| {
            let segment = |&(start, end): &_| ("a.wav".to_owned(), Some(Span { start, end }));
            of_list(&Vec::from_iter(rows.iter().map(segment))).map(|step| step.as_secs_f64())
        };
        assert_eq!(step(&[(12.0, 15.0)]), Some(3.0));
        assert_eq!(step(&[(12.0, 15.0), (30.0, 31.72)]), Some(3.0));
        assert_eq!(step(&[(4.5, 7.5), (30.0, 33.0)]), Some(1.5));
        assert_eq!(step(&[(0.0, 0.0)]), None);
    }
}
