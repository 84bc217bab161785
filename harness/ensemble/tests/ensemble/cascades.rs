//! Cascades, against a plain reference and against the ensemble that they stand for.

use chorus_core::Activation::{self, Sigmoid, Softmax};
use chorus_core::{Result, Seed, Span};
use chorus_ensemble::{Cascade, Input, Member, StageTracks, Track};

use crate::{classes, combiner, raw, spans, spec};

fn cascade_of(
    file: &str,
    members: &[(&str, Activation)],
    others: &[(&str, Activation)],
) -> Result<Cascade> {
    let owned: Vec<_> =
        members.iter().chain(others).map(|(letters, kind)| (classes(letters), *kind)).collect();
    let all = owned.iter().map(|(classes, activation)| Member {
        name: "m",
        classes,
        activation: *activation,
        pooling: None,
        thresholds: &[],
    });
    let all: Vec<_> = all.collect();
    Cascade::new(&spec(file), &all[..members.len()], &all[members.len()..])
}

/// Logits from -4 to 4, with three classes.
fn random(seed: Seed, windows: &[Span], activation: Activation) -> Track {
    let logit = |cell| (seed.nth(cell).0 % 8001) as f32 / 1000.0 - 4.0;
    raw(windows, &Vec::from_iter((0..3 * windows.len()).map(logit)), activation)
}

fn every(hop: f64, seconds: f64) -> Vec<Span> {
    spans(&Vec::from_iter((0..(120.0 / hop) as usize).map(|row| row as f64 * hop)), seconds)
}

fn run(cascade: &Cascade, members: &[Track], stages: &[&Track]) -> Track {
    cascade.run(StageTracks { members: &Vec::from_iter(members), stages })
}

#[test]
fn each_window_gets_the_average_of_the_stages_that_it_ran() {
    let file = r#"
        average = "logits"
        members = [{ weight = 3 }, { temperature = 2 }, {}]
        cascade.stage = [
            { model = "student", margin = 3, temperature = 0.5, class_offsets = { b = 1 } },
            { member = 2, model = "rough", margin = 1.25, class_margins = { c = inf } },
            { member = 1, margin = 1, stand_in_share = 0.25 },
            { member = 2, margin = 0.5 },
        ]"#;
    let margins = [[3.0; 3], [1.25, 1.25, f32::INFINITY], [1.0; 3], [0.5; 3]];
    let mut exits = [0; 5];
    for (case, activation) in [Softmax, Sigmoid].into_iter().cycle().take(20).enumerate() {
        let kinds = [("abc", activation); 3];
        // The student's classes come in another order.
        let cascade = cascade_of(file, &kinds, &[("cba", activation), kinds[0]]).unwrap();
        let windows = every(1.0, 1.0);
        let all =
            Vec::from_iter((0..5).map(|m| random(Seed(case as u64).nth(m), &windows, activation)));
        let track = run(&cascade, &all[..3], &[&all[3], &all[4], &all[0], &all[1]]);
        for row in 0..windows.len() {
            let of = |track: usize, class: usize| all[track].logits().row(row)[class];
            let after = |stage: usize| {
                [0, 1, 2].map(|class| match stage {
                    0 => of(3, 2 - class) / 0.5 + f32::from(class == 1),
                    1 => of(4, class) / 2.0,
                    2 => {
                        let members = (3.0 * of(0, class) + of(4, class) / 2.0) / 4.0;
                        0.75 * members + 0.25 * of(3, 2 - class)
                    }
                    3 => (3.0 * of(0, class) + of(1, class) / 2.0) / 4.0,
                    _ => (3.0 * of(0, class) + of(1, class) / 2.0 + of(2, class)) / 5.0,
                })
            };
            // The slack is for rows whose margin is just on the limit, which may round either way.
            let first_safe = |slack: f32| {
                let is_safe = |stage: &usize| {
                    let (logits, needed) = (after(*stage), margins[*stage].map(|x| x + slack));
                    let leads =
                        |a: usize| (0..3).all(|b| a == b || logits[a] - logits[b] >= needed[a]);
                    match activation {
                        Softmax => (0..3).any(leads),
                        Sigmoid => (0..3).all(|class| logits[class].abs() >= needed[class]),
                    }
                };
                (0..4).find(is_safe).unwrap_or(4)
            };
            let stage = track.left_after()[row];
            assert!([first_safe(-1e-5), first_safe(1e-5)].contains(&stage), "{case}, row {row}");
            crate::assert_close(track.logits().row(row), &after(stage));
            exits[stage] += 1;
        }
    }
    assert!(exits.iter().all(|count| *count > 20), "{exits:?}");
}

const AVERAGES: [&str; 6] = [
    r#""logits""#,
    r#""probabilities""#,
    r#""geometric""#,
    "{ power = 3 }",
    r#""max""#,
    r#""vote""#,
];

/// Each of the rules under which a doubtful window's scores are exact.
const RULES: [&str; 6] = [
    "",
    "{ prior = { a = 3 } }, { top_k = 2 }",
    "{ smooth = [1, 2, 1] }, { threshold = { default = 0.3 } }",
    "{ min_event = { seconds = 7 } }",
    "{ merge_gaps = { seconds = 4 } }",
    "{ smooth = [1, 1, 0] }, { merge_gaps = { seconds = 3 } }",
];

/// Each case's file without its margins, its activation, and its three members' tracks.
fn cases(rules: &[&str]) -> Vec<(String, Activation, Vec<Track>)> {
    let like = [every(3.0, 3.0), every(3.0, 3.0), every(3.0, 3.0)];
    let unlike = [every(3.0, 3.0), every(2.5, 5.0), every(7.0, 2.0)];
    let mut cases = Vec::new();
    for (average, rules) in AVERAGES.iter().flat_map(|a| rules.iter().map(move |r| (a, r))) {
        for (activation, grids) in
            [Softmax, Sigmoid].iter().flat_map(|a| [(a, &like), (a, &unlike)])
        {
            let file =
                format!("average = {average}\nmembers = [{{}}, {{}}, {{}}]\nrule = [{rules}]\n");
            let seed = Seed(cases.len() as u64);
            let tracks = (0..3).map(|m| random(seed.nth(m), &grids[m], *activation)).collect();
            cases.push((file, *activation, tracks));
        }
    }
    cases
}

fn with_margin(file: &str, margin: &str, activation: Activation) -> Cascade {
    let stages =
        format!("[{{ member = 2, margin = {margin} }}, {{ member = 1, margin = {margin} }}]");
    cascade_of(&format!("{file}cascade.stage = {stages}"), &[("abc", activation); 3], &[]).unwrap()
}

#[test]
fn a_window_that_stays_in_doubt_gets_exactly_the_ensembles_scores() {
    let mut checked = 0;
    for (file, activation, tracks) in cases(&RULES) {
        let whole = combiner(&file, &[("abc", activation); 3]).combine(&Vec::from_iter(&tracks));
        let stages = [&tracks[1], &tracks[0]];
        let none_leave = run(&with_margin(&file, "inf", activation), &tracks, &stages);
        assert_eq!(none_leave.windows(), whole.windows());
        assert_eq!(none_leave.probabilities(), whole.probabilities(), "{file}");

        let cascade = with_margin(&file, "0.3", activation);
        let track = run(&cascade, &tracks, &stages);
        let margins =
            cascade.margins(StageTracks { members: &Vec::from_iter(&tracks), stages: &stages });
        for row in 0..whole.windows().len() {
            if (0..2).all(|stage| !cascade.stop_rule(stage).is_met(margins[stage].row(row))) {
                assert_eq!(track.left_after()[row], 2, "{file}row {row}");
                assert_eq!(
                    track.probabilities().row(row),
                    whole.probabilities().row(row),
                    "{file}"
                );
                checked += usize::from(track.left_after().contains(&0));
            }
        }
    }
    assert!(checked > 200, "{checked}");
}

#[test]
fn scores_that_were_not_asked_for_have_no_effect() {
    let rules = [RULES[0], RULES[2], "{ boost = {} }, { scale = { top_k = 2 } }"];
    let mut spared = 0;
    for (index, (file, activation, mut tracks)) in cases(&rules).into_iter().enumerate() {
        if index % 3 == 0 {
            tracks[0] = tracks[0].clone().with_added_rows(vec![4, 9]);
        }
        let (cascade, mut asked) = (with_margin(&file, "0.3", activation), vec![Vec::new(); 3]);
        let all =
            StageTracks { members: &Vec::from_iter(&tracks), stages: &[&tracks[1], &tracks[0]] };
        let expected = cascade.run_asking(all, |needed| {
            let Input::Member(member) = needed.input else { panic!("every stage is a member") };
            asked[member].extend_from_slice(needed.windows);
            true
        });
        let spoil = |member: usize| {
            let (windows, mut logits) = (tracks[member].windows(), tracks[member].logits().clone());
            for (window, row) in windows.iter().zip(logits.0.rows_mut()) {
                if !asked[member].contains(window) {
                    row.copy_from_slice(&[50.0, -50.0, 20.0]);
                    spared += 1;
                }
            }
            let added = if member == 0 && index % 3 == 0 { vec![4, 9] } else { Vec::new() };
            Track::from_logits(windows.to_vec(), logits, activation).with_added_rows(added)
        };
        let spoilt = Vec::from_iter((0..3).map(spoil));
        let (track, expected) =
            (run(&cascade, &spoilt, &[&spoilt[1], &spoilt[0]]), expected.unwrap());
        assert_eq!(track.probabilities(), expected.probabilities(), "{file}");
        assert_eq!(track.left_after(), expected.left_after());
    }
    assert!(spared > 1000, "{spared}");
}

/// Where the rows leave, of two members of which the first is the only stage.
fn exits(top: &str, stage: &str, kinds: [(&str, Activation); 2], first: &[f32]) -> Vec<usize> {
    let file =
        format!("members = [{{}}, {{}}]\n{top}\ncascade.stage = [{{ member = 1, {stage} }}]");
    let rows = first.len() / kinds[0].0.len();
    let windows = &every(1.0, 1.0)[..rows];
    let second = raw(windows, &vec![0.0; rows * kinds[1].0.len()], kinds[1].1);
    let tracks = [raw(windows, first, kinds[0].1), second];
    run(&cascade_of(&file, &kinds, &[]).unwrap(), &tracks, &[&tracks[0]]).left_after().to_vec()
}

#[test]
fn calls_are_judged_at_their_thresholds_and_may_need_their_own_margin() {
    let (one, logits) = ([("a", Sigmoid); 2], [-4.0, -1.5, 0.0, 1.5, 4.0]);
    let of = |top: &str, stage| exits(&format!("average = 'logits'\n{top}"), stage, one, &logits);
    assert_eq!(of("", "margin = 1"), [0, 0, 1, 0, 0]);
    assert_eq!(of("", "margin = 1, call_margin = 2"), [0, 0, 1, 1, 0]);
    assert_eq!(of("", "margin = 1, class_call_margins = { a = inf }"), [0, 0, 1, 1, 1]);
    assert_eq!(of("", "margin = 0"), [0; 5]);
    // The logit of 0.2 is -1.39, and a rule's threshold comes before the cascade's.
    assert_eq!(of("cascade.threshold = 0.2", "margin = 1"), [0, 1, 0, 0, 0]);
    let both = "rule = [{ threshold = { default = 0.2 } }]\ncascade.threshold = 0.8";
    assert_eq!(of(both, "margin = 1"), [0, 1, 0, 0, 0]);
}

#[test]
fn the_answer_may_be_the_top_class_or_the_calls_with_either_activation() {
    let logits = [3.0, 2.9, -5.0, 0.0, -3.0, -3.0];
    let of = |top: &str, activation| {
        exits(
            &format!("average = 'logits'\n{top}"),
            "margin = 1",
            [("abc", activation); 2],
            &logits,
        )
    };
    assert_eq!(of("", Sigmoid), [0, 1]);
    assert_eq!(of("cascade.answer = 'top'", Sigmoid), [1, 0]);
    assert_eq!(of("", Softmax), [1, 0]);
    // The rows' probabilities are 0.52, 0.47, 0 and 0.91, 0.05, 0.05.
    assert_eq!(of("cascade.threshold = 0.9", Softmax), [1, 1]);
    assert_eq!(of("cascade.threshold = 0.9\ncascade.answer = 'calls'", Softmax), [0, 1]);
}

#[test]
fn a_class_that_no_stage_has_scored_keeps_the_window() {
    let (top, kinds) = ("average = 'probabilities'", [("a", Sigmoid), ("ab", Sigmoid)]);
    assert_eq!(exits(top, "margin = 1", kinds, &[9.0]), [1]);
    assert_eq!(exits(top, "margin = 1, class_margins = { b = 0 }", kinds, &[9.0]), [0]);
    assert_eq!(
        exits(&format!("{top}\nrule = [{{ allow = ['a'] }}]"), "margin = 1", kinds, &[9.0]),
        [0]
    );
    assert_eq!(exits(top, "margin = 1", [("ab", Softmax), ("abc", Softmax)], &[9.0, 0.0]), [1]);
}

#[test]
fn a_clip_leaves_whole_by_its_pooled_scores() {
    let (top, kinds) = ("average = 'logits'\ncascade.per = 'clip'", [("ab", Softmax); 2]);
    assert_eq!(exits(top, "margin = 1", kinds, &[9.0, 0.0, 0.0, 9.0]), [1, 1]);
    assert_eq!(exits(top, "margin = 1", kinds, &[9.0, 0.0, 0.1, 0.0]), [0, 0]);
}

#[test]
fn a_doubtful_window_keeps_the_peak_that_a_rule_mixes_into_it() {
    let top = "average = 'logits'\nrule = [{ pull = { strength = 0.3 } }]";
    assert_eq!(
        exits(top, "margin = 0.5", [("a", Sigmoid); 2], &[-9.0, 9.0, -1.0, 5.0]),
        [0, 1, 1, 0]
    );
}

#[test]
fn a_cascade_that_makes_no_sense_is_refused() {
    let refusal = |average: &str, stages: &str, other: (&str, Activation)| {
        let members = "members = [{}, {}, { weight = 0 }]";
        let file = format!("average = '{average}'\n{members}\ncascade.stage = [{stages}]");
        cascade_of(&file, &[("ab", Softmax); 3], &[other]).unwrap_err().message().to_owned()
    };
    for (stages, cause) in [
        ("", "has 0 stages"),
        ("{ margin = 1 }", "needs `member` or `model`"),
        ("{ member = 0 }", "no member 0"),
        ("{ member = 4 }", "no member 4"),
        ("{ member = 3 }", "weight of 0"),
        ("{ member = 1, backend = 'x' }, { member = 1 }", "has run member 1"),
        ("{ member = 1 }, { model = 's' }", "must come before"),
        ("{ member = 1, margin = -1 }", "cannot be -1"),
        ("{ member = 1, margin = nan }", "cannot be NaN"),
        ("{ member = 1, call_margin = 1 }", "`call_margin` is for"),
        ("{ member = 1, class_margins = { z = 1 } }", "no class `z`"),
    ] {
        let message = refusal("logits", stages, ("ab", Softmax));
        assert!(message.contains(cause), "{stages}: {message}");
    }
    assert!(refusal("rank", "{ member = 1 }", ("ab", Softmax)).contains("ranks"));
    assert!(refusal("logits", "{ model = 's' }", ("ab", Sigmoid)).contains("activation"));
    assert!(refusal("logits", "{ model = 's' }", ("abc", Softmax)).contains("has the class `c`"));
    let form = "{ member = 1, model = 's' }";
    assert!(refusal("logits", form, ("b", Softmax)).contains("lacks the class `a`"));
}
