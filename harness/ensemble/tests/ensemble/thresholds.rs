//! The thresholds that an ensemble sets, and those that it takes from its members.

use chorus_core::Activation::Sigmoid;
use chorus_ensemble::{Combiner, Member};

use crate::{assert_close, classes, scored, spans, spec};

const OWN: [Option<f32>; 2] = [Some(0.2), None];

fn over(file: &str, members: &[&[Option<f32>]]) -> Combiner {
    let classes = classes("ab");
    let member = |thresholds| Member {
        name: "m",
        classes: &classes,
        activation: Sigmoid,
        pooling: None,
        thresholds,
    };
    Combiner::new(&spec(file), &members.iter().copied().map(member).collect::<Vec<_>>()).unwrap()
}

#[test]
fn the_last_rule_that_gives_a_class_a_threshold_sets_it() {
    let file = "average = 'max'\nmembers = [{}]\n[[rule]]\nthreshold = { default = 0.1 }\n\
        [[rule]]\nthreshold = { classes = { a = 0.3 } }";
    assert_eq!(over(file, &[&OWN]).thresholds()[..], [Some(0.3), Some(0.1)]);
}

#[test]
fn members_thresholds_are_averaged_as_their_scores_are() {
    // The odds of 0.2 are 1/4, and those of a member without a threshold 1.
    for (average, expected) in
        [("probabilities", 0.35), ("logits", 1.0 / 3.0), ("min", 0.2), ("max", 0.5)]
    {
        let pair = over(&format!("average = '{average}'\nmembers = [{{}}, {{}}]"), &[&OWN, &[]]);
        assert_close(&[pair.thresholds()[0].unwrap()], &[expected]);
        assert_eq!(pair.thresholds()[1], None);
    }
    let softened = over("average = 'max'\nmembers = [{ temperature = 2 }]", &[&OWN]);
    assert_close(&[softened.thresholds()[0].unwrap()], &[1.0 / 3.0]);
}

#[test]
fn a_member_votes_by_its_own_threshold() {
    let vote = over("average = 'vote'\nmembers = [{}]", &[&OWN]);
    let votes = vote.combine(&[&scored(&spans(&[0.0], 1.0), &[0.3, 0.3], Sigmoid)]);
    assert!(vote.thresholds().is_empty() && votes.probabilities().present(0, 0.5).eq([0]));
}
