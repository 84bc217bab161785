//! Labels in the wrong order are found, and weak systems are not blamed on their order.

use chorus_core::{Matrix, Probabilities, Task};
use chorus_eval::{DecisionRule, LabelledRow, Reordering, find_reordering, is_near_chance};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// A synthetic system, whose output for a true class is high with the probability `skill`.
#[derive(Clone, Copy)]
struct Case {
    task: Task,
    classes: usize,
    outputs: usize,
    rows: usize,
    skill: f64,
    /// Rows of one class that share a group also share their scores.
    copies: usize,
}

const GOOD: Case =
    Case { task: Task::Multiclass, classes: 12, outputs: 12, rows: 120, skill: 0.8, copies: 1 };

impl Case {
    /// What is found when class `c` belongs to the output `truth[c]` but is listed at `c`.
    fn examine(self, truth: &[usize], rng: &mut Xoshiro256PlusPlus) -> (bool, Option<Reordering>) {
        let (mut labels, mut groups, mut scores) = (Vec::new(), Vec::new(), Vec::new());
        for row in 0..self.rows {
            let mut own = vec![row % self.classes];
            if self.task == Task::Multilabel && rng.random_bool(0.5) {
                own.push((own[0] + rng.random_range(1..self.classes)) % self.classes);
            }
            let mut row_scores: Vec<f32> =
                (0..self.outputs).map(|_| rng.random_range(0.0..0.3)).collect();
            for class in &own {
                let is_right = rng.random_bool(self.skill);
                let high = if is_right { truth[*class] } else { rng.random_range(0..self.outputs) };
                row_scores[high] = rng.random_range(0.6..1.0);
            }
            for _ in 0..self.copies {
                labels.push(own.clone());
                groups.push(row.to_string());
                scores.extend(&row_scores);
            }
        }
        let rows: Vec<LabelledRow<'_>> = labels
            .iter()
            .zip(&groups)
            .map(|(labels, group)| LabelledRow { labels, group })
            .collect();
        let rules =
            DecisionRule { task: self.task, classes: self.classes, positive: 1, threshold: 0.5 };
        let scores = Probabilities::from(Matrix::new(self.outputs, scores));
        let listed: Vec<Option<usize>> = (0..self.classes).map(Some).collect();
        (is_near_chance(rules, &rows, &scores), find_reordering(rules, &rows, &scores, &listed))
    }
}

#[test]
fn the_true_order_is_found_in_every_task() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let cases = [
        GOOD,
        Case { rows: 24, skill: 1.0, ..GOOD },
        Case { outputs: 500, ..GOOD },
        Case { task: Task::Multilabel, ..GOOD },
        Case { task: Task::Multilabel, outputs: 500, ..GOOD },
    ];
    for case in cases {
        let mut truth: Vec<usize> = (0..case.outputs).collect();
        truth.shuffle(&mut rng);
        let (is_weak, found) = case.examine(&truth, &mut rng);
        let found = found.expect("the order is found");
        assert!(is_weak && found.as_listed < 0.35 && found.reordered > 0.6, "{found:?}");
        assert_eq!(found.outputs, Vec::from_iter(truth[..12].iter().copied().map(Some)));
    }
    let binary = Case { task: Task::Binary, classes: 2, outputs: 2, rows: 40, ..GOOD };
    assert_eq!(binary.examine(&[1, 0], &mut rng).1.unwrap().outputs, [None, Some(0)]);
}

#[test]
fn a_system_in_the_right_order_needs_no_search() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    for task in [Task::Multiclass, Task::Multilabel] {
        let truth: Vec<usize> = (0..12).collect();
        assert_eq!(Case { task, ..GOOD }.examine(&truth, &mut rng), (false, None));
    }
}

#[test]
fn guesses_are_not_blamed_on_the_order_however_few_the_rows_or_many_the_classes() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
    let sizes = [(2, 2, 8), (3, 3, 9), (3, 300, 12), (12, 12, 12), (12, 12, 24), (40, 40, 80)];
    for task in [Task::Multiclass, Task::Multilabel] {
        for (classes, outputs, rows) in sizes {
            let truth: Vec<usize> = (0..classes).collect();
            for copies in [1, 5].repeat(10) {
                let case = Case { task, classes, outputs, rows, skill: 0.0, copies };
                assert_eq!(
                    case.examine(&truth, &mut rng).1,
                    None,
                    "{classes} classes, {rows} rows"
                );
            }
        }
    }
}
