//! Every average, rule and pooling against NumPy and SciPy; see `tests/reference/make.py`.

use std::mem::discriminant;

use chorus_core::{Activation, Score};
use chorus_ensemble::{Average, Track};
use serde::Deserialize;

use crate::{combiner, is_close, raw, spans, spec};

#[derive(Deserialize)]
struct Inputs {
    labels: Vec<String>,
    starts: Vec<Vec<f64>>,
    seconds: f64,
    logits: Vec<Vec<f32>>,
}

#[derive(Deserialize)]
struct Case {
    file: String,
    activation: Activation,
    members: Vec<usize>,
    expected: Vec<f32>,
}

impl Inputs {
    fn tracks(&self, member: usize, activation: Activation) -> Vec<Track> {
        let mut rest = self.logits[member].as_slice();
        let track = |starts: &Vec<f64>| {
            let logits = rest.split_off(..starts.len() * self.labels[member].len()).unwrap();
            raw(&spans(starts, self.seconds), logits, activation)
        };
        self.starts.iter().map(track).collect()
    }
}

fn read() -> (Inputs, Vec<Case>) {
    let mut lines = include_str!("../reference/cases.jsonl").lines();
    let inputs = serde_json::from_str(lines.next().unwrap()).unwrap();
    (inputs, lines.map(|line| serde_json::from_str(line).unwrap()).collect())
}

#[test]
fn scores_match_numpy() {
    let (inputs, cases) = read();
    for Case { file, activation, members, expected } in cases {
        let described: Vec<_> =
            members.iter().map(|member| (inputs.labels[*member].as_str(), activation)).collect();
        let combiner = combiner(&file, &described);
        let tracks: Vec<_> =
            members.iter().map(|member| inputs.tracks(*member, activation)).collect();
        let combined = combiner.combine_all(&tracks.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let scores = |track: &Track| match spec(&file).pooling {
            Some(_) => combiner.pooling().pool(track).into_iter().map(Score::to_f32).collect(),
            None => track.probabilities().to_f32().values().to_vec(),
        };
        let actual: Vec<f32> = combined.iter().flat_map(scores).collect();
        assert!(
            is_close(&actual, &expected),
            "{activation:?} {members:?}\n{file}\n{actual:?}\n{expected:?}"
        );
    }
}

#[test]
fn the_cases_hold_every_average_and_can_be_written_back() {
    let specs: Vec<_> = read().1.iter().map(|case| spec(&case.file)).collect();
    for average in Average::ALL {
        assert!(
            specs.iter().any(|spec| discriminant(&spec.average) == discriminant(&average)),
            "{average}"
        );
    }
    for written in specs {
        assert_eq!(spec(&toml::to_string(&written).unwrap()), written);
    }
}
