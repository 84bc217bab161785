//! Worked examples of unlike window grids.

use chorus_core::Activation::{Sigmoid, Softmax};
use chorus_core::Span;
use chorus_ensemble::{Track, align};

use crate::{assert_close, combiner, scored, spans};

const PAIR: &str = "average = 'probabilities'\nmembers = [{}, {}]";

#[test]
fn a_call_in_three_second_windows_counts_in_full_in_one_five_second_window() {
    let birdnet =
        scored(&spans(&[0.0, 3.0, 6.0, 9.0, 12.0], 3.0), &[0.1, 0.9, 0.2, 0.8, 0.3], Sigmoid);
    let aligned = align(&birdnet, &spans(&[0.0, 5.0, 10.0], 5.0));
    assert_close(aligned.scores.to_f32().values(), &[0.9, 0.2, 0.8]);
    assert!(aligned.uncovered.is_empty());
}

#[test]
fn softmax_rows_are_averaged_by_overlap() {
    let track = scored(&spans(&[0.0, 3.0], 3.0), &[1.0, 0.0, 0.5, 0.5], Softmax);
    assert_close(align(&track, &spans(&[0.0], 5.0)).scores.to_f32().values(), &[0.8, 0.2]);
}

#[test]
fn a_window_that_both_grids_have_ignores_its_overlapping_neighbours() {
    let track = scored(&spans(&[0.0, 2.5, 5.0], 5.0), &[0.1, 0.9, 0.2], Sigmoid);
    assert_close(align(&track, &spans(&[5.0, 0.0], 5.0)).scores.to_f32().values(), &[0.2, 0.1]);
}

#[test]
fn windows_that_nothing_overlaps_are_named_and_say_nothing() {
    let (heard, asked) = (spans(&[0.0], 2.0), spans(&[1.5, 1.9999, 8.0], 2.0));
    for activation in [Sigmoid, Softmax] {
        let aligned = align(&scored(&heard, &[0.75, 0.25], activation), &asked);
        assert_close(aligned.scores.to_f32().values(), &[0.75, 0.25, 0.0, 0.0, 0.0, 0.0]);
        assert_eq!(aligned.uncovered, [1, 2]);
    }
}

#[test]
fn a_score_for_the_whole_clip_reaches_every_window() {
    let clip = scored(&[Span { start: 0.0, end: f64::INFINITY }], &[0.7], Sigmoid);
    let windows = scored(&spans(&[0.0, 5.0], 5.0), &[0.1, 0.3], Sigmoid);
    let pair = combiner(PAIR, &[("a", Sigmoid); 2]);
    assert_close(pair.combine(&[&windows, &clip]).probabilities().to_f32().values(), &[0.4, 0.5]);
    assert_close(pair.combine(&[&clip, &windows]).probabilities().to_f32().values(), &[0.5]);
}

#[test]
fn grids_that_differ_by_rounding_or_repeat_a_window_pair_row_by_row() {
    let counted = |seconds: f64, rate: f64| {
        let spare = ((seconds - 2.0) * rate).round().max(0.0);
        spans(&[0.0, 1.0, 2.0, 3.0, 4.0].map(|index| (index * spare / 4.0).floor() / rate), 2.0)
    };
    for seconds in [1.0, 2.0001, 2.013, 7.777] {
        let first = scored(&counted(seconds, 16_000.0), &[0.0; 5], Sigmoid);
        let second = scored(&counted(seconds, 44_100.0), &[0.2, 0.4, 0.6, 0.8, 1.0], Sigmoid);
        let combined = combiner(PAIR, &[("a", Sigmoid); 2]).combine(&[&first, &second]);
        assert_close(combined.probabilities().to_f32().values(), &[0.1, 0.2, 0.3, 0.4, 0.5]);
    }
}

#[test]
fn a_member_has_no_say_where_it_did_not_listen_and_hides_nothing() {
    let sampler = scored(&spans(&[0.0, 4.0], 2.0), &[0.2, 0.4], Sigmoid);
    let thorough = scored(&spans(&[0.0, 2.0, 4.0], 2.0), &[0.4, 0.9, 0.6], Sigmoid);
    for tracks in [[&sampler, &thorough], [&thorough, &sampler]] {
        let combined = combiner(PAIR, &[("a", Sigmoid); 2]).combine(&tracks);
        assert_eq!(combined.windows(), thorough.windows());
        assert_close(combined.probabilities().to_f32().values(), &[0.3, 0.9, 0.5]);
    }
    let ranked = combiner("average = 'rank'\nmembers = [{}, {}]", &[("a", Sigmoid); 2])
        .combine(&[&sampler, &thorough]);
    assert_close(
        ranked.probabilities().to_f32().values(),
        &[(0.5 + 1.0 / 3.0) / 2.0, 1.0, (1.0 + 2.0 / 3.0) / 2.0],
    );
}

#[test]
fn windows_out_of_order_are_sorted_with_their_rows() {
    let track = scored(&spans(&[5.0, 0.0], 5.0), &[0.9, 0.1], Sigmoid);
    assert_eq!(track.windows(), spans(&[0.0, 5.0], 5.0));
    assert_close(track.probabilities().to_f32().values(), &[0.1, 0.9]);
}

/// A list of detections of two classes, as rows of start, end and the two scores.
fn list(rows: &[(f64, f64, [f32; 2])]) -> Track {
    let windows = Vec::from_iter(rows.iter().map(|&(start, end, _)| Span { start, end }));
    let scores = crate::matrix(&windows, &Vec::from_iter(rows.iter().flat_map(|row| row.2)));
    Track::from_detections(windows, scores.into(), Sigmoid)
}

#[test]
fn rules_that_count_windows_treat_a_list_as_the_table_that_it_was_picked_from() {
    let (found, silence) = ([0.6, 0.0], [0.0; 2]);
    let rows = [(0.0, 6.0, silence), (6.0, 9.0, found), (9.0, 18.0, silence), (18.0, 21.0, found)];
    let listed = list(&rows).with_step(Some(std::time::Duration::from_secs(3)));
    let windows = spans(&[0.0, 3.0, 6.0, 9.0, 12.0, 15.0, 18.0], 3.0);
    for (rule, expected) in [
        ("median.seconds = 9", [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.6]),
        ("smooth = [1, 1, 1]", [0.0, 0.2, 0.2, 0.2, 0.0, 0.2, 0.3]),
    ] {
        let file = format!("average = 'probabilities'\nmembers = [{{}}]\nrule = [{{ {rule} }}]");
        let ruled = combiner(&file, &[("ab", Sigmoid)]).combine(&[&listed]);
        assert_eq!(ruled.windows(), windows);
        let scores = ruled.probabilities().to_f32();
        assert_close(&Vec::from_iter(scores.rows().map(|row| row[0])), &expected);
    }
}

#[test]
fn a_short_detection_stays_short_in_an_ensemble_of_lists() {
    let first = list(&[(0.0, 60.0, [0.8, 0.0]), (10.0, 11.0, [0.0, 0.6])]);
    let second = list(&[(0.0, 30.0, [0.0; 2]), (30.0, 31.0, [0.0, 0.4]), (31.0, 60.0, [0.0; 2])]);
    let second_class = |track: &Track| {
        let asked = spans(&[0.0, 10.0, 30.0, 50.0], 5.0);
        Vec::from_iter(align(track, &asked).scores.to_f32().rows().map(|row| row[1]))
    };
    let pair = combiner(PAIR, &[("ab", Sigmoid); 2]).combine(&[&first, &second]);
    assert_close(&second_class(&pair), &[0.0, 0.3, 0.2, 0.0]);

    let file = "average = 'probabilities'\nmembers = [{}]\nrule = [{ threshold.default = 0.5 }]";
    let alone = combiner(file, &[("ab", Sigmoid)]).combine(&[&first]);
    assert_eq!(alone.windows(), first.windows());
    assert_close(&second_class(&alone), &[0.0, 0.6, 0.0, 0.0]);
}
