//! Saturated scores keep their order, and scores of zero stay zero, through every step.

use chorus_core::Activation::{self, Sigmoid, Softmax};
use chorus_core::{Score, Span};
use chorus_ensemble::{Average, Combiner, Pooling, Track, align, merge_shifted};

use crate::{combiner, combiner_of, raw, scored, spans, spec};

const RISING: [f32; 14] = [
    -900.0, -400.0, -121.0, -120.0, -110.0, -20.0, -1.0, 1.0, 18.0, 19.0, 25.0, 120.0, 400.0, 900.0,
];
const POOLINGS: [Pooling; 4] =
    [Pooling::Mean, Pooling::Max, Pooling::TopK(2), Pooling::LogSumExp(10.0)];
const RULES: [&str; 9] = [
    "boost = { above = 0.96, factor = 1.5 }",
    "smooth = [1, 2, 1]",
    "scale = { top_k = 2, power = 2 }",
    "pull = { strength = 0.3 }",
    "prior = { a = 0.2 }",
    "allow = ['a', 'b']",
    "threshold = { classes = { c = 0.5 } }",
    "min_event = { seconds = 2 }",
    "merge_gaps = { seconds = 1 }",
];

fn windows() -> Vec<Span> {
    spans(&[0.0, 1.0, 2.0], 1.0)
}

/// Recordings in which `a` rises, against `b` and `c` at zero.
fn recordings(offset: f32, activation: Activation) -> Vec<Track> {
    let track = |logit: f32| {
        let rows = [0.0, 0.3, 0.1].map(|more| [logit + offset + more, 0.0, 0.0]);
        raw(&windows(), rows.as_flattened(), activation)
    };
    RISING.map(track).into()
}

/// Two members under each average, and under each rule.
fn ensembles(activation: Activation) -> Vec<(String, Combiner)> {
    let pair = "average = 'probabilities'\nmembers = [{}, { temperature = 2 }]\n";
    let powers = [-10.0, 0.5, 10.0].map(Average::Power);
    let averages =
        Average::ALL.into_iter().chain(powers).map(|average| spec(pair).with_average(average));
    let ruled = RULES.map(|rule| spec(&format!("{pair}[[rule]]\n{rule}")));
    let specs = averages.chain(ruled);
    specs
        .map(|spec| {
            (
                format!("{activation:?} {} {:?}", spec.average, spec.rules),
                combiner_of(&spec, &[("abc", activation); 2]).unwrap(),
            )
        })
        .collect()
}

/// The first class's score under each pooling, and on a window that spans two of the track's.
fn readings(track: &Track) -> Vec<Score> {
    let aligned = align(track, &spans(&[0.0], 2.0)).scores.row(0)[0];
    POOLINGS.iter().map(|pooling| pooling.pool(track)[0]).chain([aligned]).collect()
}

#[track_caller]
fn assert_rising(tracks: &[Track], what: &str) {
    let readings: Vec<_> = tracks.iter().map(readings).collect();
    for (pair, logit) in readings.windows(2).zip(RISING) {
        let rises =
            pair[0].iter().zip(&pair[1]).all(|(low, high)| Score::ZERO < *low && low < high);
        assert!(rises, "{what}, after {logit}: {pair:?}");
    }
}

#[test]
fn every_average_rule_and_pooling_keeps_the_order_of_saturated_logits() {
    for activation in [Sigmoid, Softmax] {
        let members = [0.0, 0.5].map(|offset| recordings(offset, activation));
        assert_rising(&members[0], "one model");
        for (name, ensemble) in ensembles(activation) {
            assert_rising(&ensemble.combine_all(&[&members[0], &members[1]]), &name);
        }
    }
}

#[test]
fn so_do_shifts_merged_classes_and_a_logit_average_of_probabilities() {
    for activation in [Sigmoid, Softmax] {
        let [plain, moved] = [0.0, 0.5].map(|offset| recordings(offset, activation));
        let shift = |(plain, moved)| merge_shifted(&[plain, moved], Average::Probabilities);
        let shifted: Vec<Track> = plain.iter().zip(&moved).map(shift).collect();
        for average in ["logits", "probabilities"] {
            let file =
                format!("average = '{average}'\nmembers = [{{ label_map = {{ c = 'b' }} }}]");
            let nested = combiner(&file, &[("abc", activation)]).combine_all(&[&shifted]);
            assert_rising(&nested, &format!("{activation:?} {average}"));
        }
    }
}

#[test]
fn no_average_or_rule_names_a_class_that_no_member_named() {
    for activation in [Sigmoid, Softmax] {
        let member = [[0.0; 9], [0.5, 0.25, 0.25, 0.1, 0.8, 0.1, 0.2, 0.2, 0.6]];
        let member = member.map(|scores| scored(&windows(), &scores, activation));
        for (name, ensemble) in ensembles(activation) {
            let silent = &ensemble.combine_all(&[&member, &member])[0];
            assert_eq!(silent.probabilities().values(), [Score::ZERO; 9], "{name}");
            assert_eq!(readings(silent), [Score::ZERO; 5], "{name}");
        }
    }
}

#[test]
fn classes_that_tie_for_the_last_place_all_stay() {
    let top =
        combiner("average = 'max'\nmembers = [{}]\n[[rule]]\ntop_k = 2", &[("abcd", Sigmoid)]);
    let kept = top.combine(&[&scored(&spans(&[0.0], 1.0), &[0.5, 0.1, 0.9, 0.5], Sigmoid)]);
    assert_eq!(kept.probabilities().to_f32().values(), [0.5, 0.0, 0.9, 0.5]);
}
