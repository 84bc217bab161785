//! Times each average and rule at the size of a BirdCLEF ablation, on made-up logits.
//!
//! `cargo run --release -p chorus-ensemble --example recombine`

use std::hint::black_box;
use std::time::Instant;

use chorus_core::{Activation, Logits, Matrix, Span};
use chorus_ensemble::{Average, Combiner, EnsembleSpec, Member, MemberSpec, Rule, Track};

const MEMBERS: usize = 7;
const RECORDINGS: usize = 200;
const WINDOWS: usize = 120;
const CLASSES: usize = 264;
const RULES: [&str; 8] = [
    "boost = {}",
    "smooth = [0.1, 0.2, 0.4, 0.2, 0.1]",
    "scale = { top_k = 3, power = 0.5 }",
    "pull = { strength = 0.3 }",
    "prior = { 0 = 2 }",
    "top_k = 5",
    "min_event = { seconds = 15 }",
    "merge_gaps = { seconds = 10 }",
];

fn main() {
    let mut state = 1u64;
    let mut logit = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 40) as f32 / (1 << 20) as f32 - 12.0
    };
    let windows: Vec<Span> = (0..WINDOWS)
        .map(|index| Span { start: 5.0 * index as f64, end: 5.0 * (index + 1) as f64 })
        .collect();
    let track = |_| {
        let logits = Matrix::new(CLASSES, (0..WINDOWS * CLASSES).map(|_| logit()).collect());
        Track::from_logits(windows.clone(), Logits(logits), Activation::Sigmoid)
    };
    let tracks: Vec<Track> = (0..MEMBERS * RECORDINGS).map(track).collect();
    let tracks: Vec<&[Track]> = tracks.chunks(RECORDINGS).collect();
    let classes: Vec<String> = (0..CLASSES).map(|class| class.to_string()).collect();
    let members = [Member {
        name: "made up",
        classes: &classes,
        activation: Activation::Sigmoid,
        pooling: None,
        thresholds: &[],
    }; MEMBERS];

    let time = |name: &str, average: Average, rules: Vec<Rule>| {
        let spec = EnsembleSpec {
            average,
            activation: None,
            pooling: None,
            members: vec![MemberSpec::default(); MEMBERS],
            rules,
            cascade: None,
        };
        let once = || {
            let start = Instant::now();
            for track in
                Combiner::new(&spec, &members).expect("the spec is sound").combine_all(&tracks)
            {
                black_box(track.into_parts());
            }
            start.elapsed().as_millis()
        };
        println!("{name:24} first {:5} ms, again {:5} ms", once(), once());
    };
    for average in Average::ALL.into_iter().chain([Average::Power(3.0)]) {
        time(&average.to_string(), average, Vec::new());
    }
    for text in RULES {
        let rule: Rule = toml::from_str(text).expect("the rule is sound");
        time(&format!("probabilities + {}", rule.name()), Average::Probabilities, vec![rule]);
    }
}
