//! The metrics against scikit-learn, their invariants, and their intervals.

#[allow(dead_code, reason = "the example prints more than the tests check")]
#[path = "../../examples/event_coverage/simulation.rs"]
mod event_simulation;
mod events;
mod intervals;
mod label_order;
#[path = "../../examples/coverage/many_systems.rs"]
mod many_systems;
mod paired;
mod properties;
mod reference;
#[allow(dead_code, reason = "the example prints more than the tests check")]
#[path = "../../examples/coverage/simulation.rs"]
mod simulation;
mod thresholds;

use chorus_core::{Matrix, Probabilities, Seed, Task};
use chorus_eval::{DecisionRule, Resamples, Truth};

/// A binary task's positive is class 1.
fn truth(
    task: Task,
    classes: usize,
    labels: &[Vec<usize>],
    groups: impl IntoIterator<Item = usize>,
) -> Truth {
    let groups: Vec<String> =
        groups.into_iter().take(labels.len()).map(|group| group.to_string()).collect();
    let resamples = Resamples::new(groups.iter().map(String::as_str), 1000, Seed(7));
    Truth::new(
        DecisionRule { task, classes, positive: 1, threshold: 0.5 },
        labels.iter().map(Vec::as_slice),
        resamples,
    )
}

fn matrix(rows: &[Vec<f32>]) -> Probabilities {
    Probabilities::from(Matrix::new(rows[0].len(), rows.concat()))
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64, what: impl std::fmt::Display) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{what}: {found} is not within {tolerance} of {expected}"
    );
}
