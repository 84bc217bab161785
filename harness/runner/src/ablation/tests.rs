//! The search, on members whose worth is planted.

use chorus_core::{Activation, Logits, Matrix, Probabilities, Seed, Span, Task};
use chorus_ensemble::{Combiner, EnsembleSpec, Member, MemberSpec, Rule, Track};
use chorus_eval::{DecisionRule, Evaluation, Metric, Resamples, Truth};

use super::answers::Answers;
use super::config::EnsembleConfig;
use super::search::Search;
use crate::figures::paired_tests;

const RECORDINGS: usize = 60;
const WINDOWS: usize = 6;
const CLASSES: usize = 8;

/// A member's logit is `signal` where a class is true, plus `shared` times a noise that all
/// members hear, plus `own` times a noise of its own.
#[derive(Clone, Copy)]
struct Planted {
    signal: f32,
    shared: f32,
    own: f32,
}

const USEFUL: Planted = Planted { signal: 1.5, shared: 0.0, own: 1.0 };

struct Split {
    members: Vec<Vec<Track>>,
    truth: Truth,
}

impl Split {
    /// Labels are independent from window to window, so smoothing can only harm.
    fn new(planted: &[Planted], seed: Seed) -> Self {
        let normal = |seed: Seed| {
            seed.0.to_le_bytes().iter().map(|byte| f32::from(*byte) - 127.5).sum::<f32>() / 209.0
        };
        let rows = RECORDINGS * WINDOWS;
        let labels: Vec<[usize; 1]> =
            (0..rows).map(|row| [seed.derive("label").nth(row).0 as usize % CLASSES]).collect();
        let windows: Vec<Span> = (0..WINDOWS)
            .map(|start| Span { start: start as f64, end: start as f64 + 1.0 })
            .collect();
        let member = |(index, member): (usize, &Planted)| {
            let (shared, own) = (seed.derive("shared"), seed.derive("own").nth(index));
            let logit = |cell: usize| {
                let signal = member.signal * f32::from(labels[cell / CLASSES] == [cell % CLASSES]);
                signal - 2.0
                    + member.shared * normal(shared.nth(cell))
                    + member.own * normal(own.nth(cell))
            };
            let logits: Vec<f32> = (0..rows * CLASSES).map(logit).collect();
            let track = |logits: &[f32]| {
                Track::from_logits(
                    windows.clone(),
                    Logits(Matrix::new(CLASSES, logits.to_vec())),
                    Activation::Sigmoid,
                )
            };
            logits.chunks(WINDOWS * CLASSES).map(track).collect()
        };
        let groups: Vec<String> = (0..rows).map(|row| (row / WINDOWS).to_string()).collect();
        let rules =
            DecisionRule { task: Task::Multilabel, classes: CLASSES, positive: 1, threshold: 0.5 };
        let resamples = Resamples::new(groups.iter().map(String::as_str), 256, seed);
        Self {
            members: planted.iter().enumerate().map(member).collect(),
            truth: Truth::new(rules, labels.iter().map(|labels| &labels[..]), resamples),
        }
    }

    fn scores(&self, config: &EnsembleConfig) -> Option<Probabilities> {
        let classes: Vec<String> = (0..CLASSES).map(|class| class.to_string()).collect();
        let member = Member {
            name: "planted",
            classes: &classes,
            activation: Activation::Sigmoid,
            pooling: None,
            thresholds: &[],
        };
        let combiner = Combiner::new(&config.spec, &vec![member; config.picks.len()]).ok()?;
        let tracks = combiner.combine_all(
            &config.picks.iter().map(|pick| &self.members[*pick][..]).collect::<Vec<_>>(),
        );
        let scores = tracks.iter().flat_map(|track| track.probabilities().values());
        Some(Probabilities::new(CLASSES, scores.copied().collect()))
    }

    fn search<T>(&self, work: impl FnOnce(Search<'_>) -> T) -> T {
        let answers = |rows| Answers { rows, timelines: Vec::new(), criteria: Default::default() };
        work(Search {
            scores_of: &|config| self.scores(config).map(answers),
            truth: &self.truth,
            metric: Metric::MacroAp,
            seed: Seed(1),
        })
    }
}

fn full(members: usize, rules: Vec<Rule>) -> EnsembleConfig {
    let members = vec![MemberSpec::default(); members];
    EnsembleConfig::as_written(&EnsembleSpec {
        average: chorus_ensemble::Average::Logits,
        activation: None,
        pooling: None,
        members,
        rules,
        cascade: None,
    })
}

/// The tuned config, and whether fresh data supports its gain over equal weights and over the best member.
fn tune(planted: &[Planted], rules: Vec<Rule>, seed: u64) -> (EnsembleConfig, Vec<bool>) {
    let [tuning, scored] =
        ["tuning", "scored"].map(|name| Split::new(planted, Seed(seed).derive(name)));
    let full = full(planted.len(), rules);
    let [tuned, member] = tuning
        .search(|search| [search.refine(search.select(&full)), search.best_member(&full)])
        .map(|attempt| attempt.unwrap().config);
    let estimate = |config: &EnsembleConfig| {
        Evaluation::new(&scored.truth, [&scored.scores(config).unwrap()]).estimate(Metric::MacroAp)
    };
    let tests =
        paired_tests([&full, &member].map(|rival| estimate(&tuned).minus(&estimate(rival))).into());
    (tuned, tests.iter().map(|test| test.supported && test.difference.value > 0.0).collect())
}

#[test]
fn the_search_keeps_the_useful_members_and_gives_loud_or_faint_noise_no_weight() {
    let noise = |own| Planted { signal: 0.0, shared: 0.0, own };
    for seed in 0..5 {
        let (tuned, gains) =
            tune(&[noise(3.0), USEFUL, USEFUL, noise(0.01), USEFUL], Vec::new(), seed);
        assert_eq!((tuned.picks, gains), (vec![1, 2, 4], vec![true, true]), "seed {seed}");
    }
}

#[test]
fn the_search_weighs_a_weak_member_down_and_drops_a_harmful_rule() {
    let weak = Planted { own: 2.5, ..USEFUL };
    let (tuned, _) = tune(&[USEFUL, weak, USEFUL], vec![Rule::Smooth(vec![1.0; 3])], 0);
    let weight = |pick| {
        tuned
            .picks
            .iter()
            .position(|other| *other == pick)
            .map_or(0.0, |place| tuned.spec.members[place].weight)
    };
    assert!(weight(1) < weight(0).min(weight(2)) && tuned.spec.rules.is_empty(), "{tuned:?}");
}

#[test]
fn the_search_finds_the_few_good_members_among_many_weak_ones() {
    // The weak ones have skill, and to drop any one of them changes next to nothing.
    let mut planted = [Planted { signal: 0.6, shared: 1.0, own: 0.3 }; 36];
    let good = [5, 17, 30];
    good.iter().for_each(|place| planted[*place] = USEFUL);
    let (tuned, gains) = tune(&planted, Vec::new(), 0);
    assert!(good.iter().all(|pick| tuned.picks.contains(pick)), "{:?}", tuned.picks);
    assert!(tuned.picks.len() <= 6, "{:?}", tuned.picks);
    assert_eq!(gains, [true, true]);
}

#[test]
fn greedy_selection_passes_over_copies_of_the_best_member() {
    // The best k would take all twelve copies before the member that errs elsewhere.
    let mut planted = [Planted { signal: 1.8, shared: 1.0, own: 0.02 }; 13];
    planted[12] = USEFUL;
    let split = Split::new(&planted, Seed(0));
    let picks = split.search(|search| search.select(&full(13, Vec::new()))).picks;
    assert!(picks.contains(&12) && picks.len() <= 3, "{picks:?}");
}

#[test]
fn no_gain_is_claimed_where_there_is_none() {
    // Equal weights are the best for like members, and near copies add nothing to one of them.
    let copy = Planted { shared: 1.0, own: 0.02, ..USEFUL };
    for seed in 0..10 {
        assert_eq!(tune(&[USEFUL; 4], Vec::new(), seed).1, [false, true], "seed {seed}");
        assert_eq!(tune(&[copy; 4], Vec::new(), seed).1, [false, false], "seed {seed}");
    }
}

#[test]
fn the_frontier_holds_the_best_set_at_each_cost_and_one_engine_for_a_member() {
    // Candidates 0 and 1 stand for one member, on a slow engine and a quick one.
    let mut split =
        Split::new(&[USEFUL, USEFUL, USEFUL, Planted { signal: 2.6, ..USEFUL }], Seed(3));
    split.members[0] = split.members[1].clone();
    let cost = |config: &EnsembleConfig| {
        config.picks.iter().map(|pick| [5.0, 1.0, 2.0, 10.0][*pick]).sum::<f64>()
    };
    let frontier = split
        .search(|search| search.frontier(&full(4, Vec::new()), cost, |a, b| a == b || a + b == 1));
    let sets: Vec<&[usize]> = frontier.iter().map(|attempt| &attempt.config.picks[..]).collect();
    assert!(frontier.is_sorted_by(
        |a, b| cost(&a.config) < cost(&b.config) && a.estimate.value() < b.estimate.value()
    ));
    assert!(sets[0] == [1] && sets.contains(&&[1, 2][..]) && sets.contains(&&[3][..]), "{sets:?}");
    assert!(sets.last() == Some(&&[1, 2, 3][..]) && !sets.concat().contains(&0), "{sets:?}");
}

#[test]
fn variants_change_one_thing_each() {
    let written =
        full(3, vec![Rule::TopK(2), Rule::TopK(1)]).edited(|spec| spec.members[2].weight = 2.0);
    let variants = written.variants(&["a", "b", "c"].map(String::from));
    let find =
        |label: &str| &variants.iter().find(|variant| variant.label == label).unwrap().config.spec;
    let weights =
        |label| find(label).members.iter().map(|member| member.weight).collect::<Vec<_>>();
    assert_eq!(
        [weights("c alone"), weights("without a"), weights("equal weights")],
        [[0.0, 0.0, 1.0], [0.0, 1.0, 2.0], [1.0; 3]]
    );
    assert_eq!(find("no top_k (2)").rules, [Rule::TopK(2)]);
    assert_eq!(variants.len(), 3 + 3 + 3 + 7 + 1);
}
