//! What rules promise beyond their formulas.

use chorus_core::Activation::Sigmoid;
use chorus_ensemble::{Boost, Hysteresis, Length, Median, Rule, Rules};

use crate::{assert_close, classes, scored, spans};

fn apply(rule: Rule, starts: &[f64], scores: &[f32]) -> Vec<f32> {
    let track = scored(&spans(starts, 5.0), scores, Sigmoid);
    Rules::new(&[rule], &classes("a"))
        .unwrap()
        .apply(track)
        .probabilities()
        .to_f32()
        .values()
        .to_vec()
}

#[test]
fn a_boost_stays_in_range_and_ranks_all_recordings_as_the_plain_product_does() {
    let boost = |scores: [f32; 4]| {
        apply(Rule::Boost(Boost { above: 0.96, factor: 1.5 }), &[0.0, 5.0, 10.0, 15.0], &scores)
    };
    let (boosted, untouched) = (boost([0.4, 0.65, 0.97, 1.0]), boost([0.1, 0.59, 0.61, 0.96]));
    assert_eq!(untouched, [0.1, 0.59, 0.61, 0.96]);
    assert_close(&[boosted[0], boosted[3]], &[0.6, 1.0]);
    assert!([untouched[3], boosted[1], boosted[2], boosted[3]].is_sorted_by(|a, b| a < b));
}

#[test]
fn rounding_to_samples_does_not_decide_an_event() {
    let starts = [0.0, 4.9999, 10.0001, 15.0];
    assert_close(
        &apply(Rule::MinEvent(Length { seconds: 10.0 }), &starts, &[0.9, 0.8, 0.1, 0.7]),
        &[0.8, 0.8, 0.1, 0.1],
    );
    assert_close(
        &apply(Rule::MergeGaps(Length { seconds: 5.0 }), &starts, &[0.9, 0.1, 0.8, 0.1]),
        &[0.9, 0.8, 0.8, 0.1],
    );
}

#[test]
fn a_kernel_that_reaches_no_window_leaves_the_score() {
    assert_close(&apply(Rule::Smooth(vec![1.0, 0.0, 1.0]), &[0.0], &[0.3]), &[0.3]);
}

#[test]
fn a_detectors_rules_do_not_reach_across_trimmed_silence() {
    let (starts, scores) = ([0.0, 5.0, 10.0, 30.0, 35.0, 40.0], [0.1, 0.3, 0.9, 0.4, 0.3, 0.1]);
    let median = Rule::Median(Median { seconds: 15.0, classes: Default::default() });
    assert_close(&apply(median, &starts, &scores), &[0.1, 0.3, 0.9, 0.4, 0.3, 0.1]);
    let hysteresis = Rule::Hysteresis(Hysteresis { low: 0.2, high: 0.75 });
    assert_close(&apply(hysteresis, &starts, &scores), &[0.0, 0.9, 0.9, 0.4, 0.4, 0.0]);
}
