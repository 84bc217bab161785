//! Worked examples of unlike members, nesting and shifts.

use chorus_core::Activation::{Sigmoid, Softmax};
use chorus_core::Score;
use chorus_ensemble::{Average, Combiner, Member, Pooling, merge_shifted};

use crate::{assert_close, classes, combiner, combiner_of, raw, scored, spans, spec};

#[test]
fn nested_logit_averages_are_exact_where_probabilities_saturate() {
    let [a, b, c] = [60.0, 40.0, -48.0].map(|logit| raw(&spans(&[0.0], 1.0), &[logit], Sigmoid));
    let pair = combiner("average = 'logits'\nmembers = [{}, {}]", &[("a", Sigmoid); 2]);
    let inner = pair.combine(&[&a, &b]);
    assert_eq!(inner.probabilities().to_f32().values(), [1.0]);
    assert_eq!(pair.combine(&[&inner, &c]).logits().values(), [1.0]);
}

#[test]
fn classes_mapped_to_one_name_add_up_for_softmax_and_take_the_highest_for_sigmoid() {
    for average in ["logits", "probabilities"] {
        for (activation, expected) in [(Softmax, [0.5, 0.5]), (Sigmoid, [0.3, 0.5])] {
            let file = format!(
                "average = '{average}'\nmembers = [{{ label_map = {{ a = 'x', c = 'x' }} }}]"
            );
            let merged = combiner(&file, &[("abc", activation)]);
            assert_eq!(merged.classes(), classes("xb"));
            let track = scored(&spans(&[0.0], 1.0), &[0.2, 0.5, 0.3], activation);
            assert_close(merged.combine(&[&track]).probabilities().to_f32().values(), &expected);
        }
    }
}

#[test]
fn softmax_beside_sigmoid_gives_independent_scores_over_all_classes() {
    let mixed = combiner(
        "average = 'probabilities'\nmembers = [{}, {}]",
        &[("ab", Softmax), ("cb", Sigmoid)],
    );
    assert_eq!(
        (mixed.classes(), mixed.activation(), mixed.pooling()),
        (&classes("abc")[..], Sigmoid, Pooling::Max)
    );
    let window = spans(&[0.0], 1.0);
    let combined = mixed
        .combine(&[&scored(&window, &[0.6, 0.4], Softmax), &scored(&window, &[0.9, 0.8], Sigmoid)]);
    assert_close(combined.probabilities().to_f32().values(), &[0.6, 0.6, 0.9]);
}

#[test]
fn under_any_average_a_member_without_weight_keeps_its_columns_and_has_no_say() {
    let written =
        spec("average = 'logits'\nmembers = [{ weight = 0 }, { weight = 2 }, { weight = 3 }]");
    let windows = spans(&[0.0, 1.0], 1.0);
    let other = scored(&windows, &[0.3, 0.8], Sigmoid);
    for average in Average::ALL {
        let ensemble = combiner_of(
            &written.with_average(average),
            &[("ab", Sigmoid), ("b", Sigmoid), ("b", Sigmoid)],
        )
        .unwrap();
        let [low, high] = [0.0, 1.0].map(|score| {
            ensemble
                .combine(&[&scored(&windows, &[score; 4], Sigmoid), &other, &other])
                .into_parts()
                .1
        });
        assert_eq!(low, high, "{average}");
        assert!(
            low.row(0)[0] == Score::ZERO && low.row(0)[1] < low.row(1)[1],
            "{average}: {low:?}"
        );
    }
}

#[test]
fn certain_members_give_scores_in_range_under_any_average() {
    let windows = spans(&[0.0], 1.0);
    for average in Average::ALL.into_iter().chain([Average::Power(-10.0), Average::Power(10.0)]) {
        for activation in [Softmax, Sigmoid] {
            let written = spec("average = 'logits'\nmembers = [{}, {}]").with_average(average);
            let tracks =
                [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]].map(|row| scored(&windows, &row, activation));
            let combined = combiner_of(&written, &[("abc", activation); 2])
                .unwrap()
                .combine(&tracks.each_ref());
            assert!(
                combined
                    .probabilities()
                    .to_f32()
                    .values()
                    .iter()
                    .all(|score| (0.0..=1.0).contains(score)),
                "{average}: {combined:?}"
            );
        }
    }
}

#[test]
fn pooling_is_the_files_or_the_members_or_the_activations() {
    let classes = classes("ab");
    let pooling = |extra: &str, named: [Option<Pooling>; 2]| {
        let members = named.map(|pooling| Member {
            name: "m",
            classes: &classes,
            activation: Softmax,
            pooling,
            thresholds: &[],
        });
        Combiner::new(
            &spec(&format!("average = 'logits'\nmembers = [{{}}, {{}}]\n{extra}")),
            &members,
        )
        .unwrap()
        .pooling()
    };
    let top = Some(Pooling::TopK(2));
    assert_eq!(pooling("pooling = 'max'", [top, top]), Pooling::Max);
    assert_eq!(pooling("", [top, top]), Pooling::TopK(2));
    assert_eq!(pooling("", [top, None]), Pooling::Mean);
    assert_eq!(pooling("activation = 'sigmoid'", [None, None]), Pooling::Max);
}

#[test]
fn shifted_windows_merge_onto_the_unmoved_ones() {
    let (plain, moved) = (
        raw(&spans(&[0.0], 5.0), &[0.0], Sigmoid),
        raw(&spans(&[1.0], 5.0), &[9f32.ln()], Sigmoid),
    );
    for (average, expected) in [(Average::Logits, 0.75), (Average::Probabilities, 0.7)] {
        let merged = merge_shifted(&[&plain, &moved], average);
        assert_eq!(merged.windows(), plain.windows());
        assert_close(merged.probabilities().to_f32().values(), &[expected]);
    }
}

#[test]
fn a_shifted_track_with_fewer_windows_is_aligned_by_time() {
    let plain = scored(&spans(&[0.0, 10.0], 5.0), &[0.2, 0.4], Sigmoid);
    let moved = scored(&spans(&[11.0], 5.0), &[0.8], Sigmoid);
    assert_close(
        merge_shifted(&[&plain, &moved], Average::Probabilities).probabilities().to_f32().values(),
        &[0.2, 0.6],
    );
}
