mod alignment;
mod cascades;
mod frames;
mod members;
mod order;
mod reference;
mod refusals;
mod rules;
mod taxonomy;
mod thresholds;

use chorus_core::{Activation, Logits, Matrix, Probabilities, Result, Span};
use chorus_ensemble::{Combiner, EnsembleSpec, Member, Track};

/// One class for each letter.
fn classes(letters: &str) -> Vec<String> {
    letters.chars().map(String::from).collect()
}

fn spans(starts: &[f64], seconds: f64) -> Vec<Span> {
    starts.iter().map(|start| Span { start: *start, end: start + seconds }).collect()
}

fn matrix(windows: &[Span], values: &[f32]) -> Matrix {
    Matrix::new(values.len() / windows.len(), values.to_vec())
}

fn scored(windows: &[Span], probabilities: &[f32], activation: Activation) -> Track {
    Track::from_probabilities(
        windows.to_vec(),
        Probabilities::from(matrix(windows, probabilities)),
        activation,
    )
}

fn raw(windows: &[Span], logits: &[f32], activation: Activation) -> Track {
    Track::from_logits(windows.to_vec(), Logits(matrix(windows, logits)), activation)
}

fn spec(file: &str) -> EnsembleSpec {
    toml::from_str(file).unwrap()
}

/// Members named `m0`, `m1` and so on, each with its classes' letters.
fn combiner_of(spec: &EnsembleSpec, members: &[(&str, Activation)]) -> Result<Combiner> {
    let owned: Vec<_> = members
        .iter()
        .enumerate()
        .map(|(index, (letters, kind))| (format!("m{index}"), classes(letters), *kind))
        .collect();
    let members: Vec<_> = owned
        .iter()
        .map(|(name, classes, activation)| Member {
            name,
            classes,
            activation: *activation,
            pooling: None,
            thresholds: &[],
        })
        .collect();
    Combiner::new(spec, &members)
}

fn combiner(file: &str, members: &[(&str, Activation)]) -> Combiner {
    combiner_of(&spec(file), members).unwrap()
}

fn is_close(actual: &[f32], expected: &[f32]) -> bool {
    actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6)
}

#[track_caller]
fn assert_close(actual: &[f32], expected: &[f32]) {
    assert!(is_close(actual, expected), "{actual:?} is not {expected:?}");
}
