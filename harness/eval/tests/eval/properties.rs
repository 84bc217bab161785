//! Invariants of every metric, on seeded random cases.

use chorus_core::{Activation, Logits, Matrix, Probabilities, Task};
use chorus_eval::{Evaluation, Interval, Metric, fit_temperature};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{assert_near, matrix, truth};

const METRICS: &str = "accuracy balanced_accuracy top_2_accuracy precision recall f1 sensitivity specificity macro_precision \
    macro_recall macro_f1 weighted_precision weighted_recall weighted_f1 micro_f1 row_f1 mcc roc_auc average_precision macro_auc \
    macro_ap padded_cmap log_loss brier ece flip_rate";

#[derive(Clone)]
struct Row {
    group: usize,
    labels: Vec<usize>,
    scores: Vec<f32>,
}

#[derive(Clone)]
struct Case {
    task: Task,
    classes: usize,
    rows: Vec<Row>,
}

/// From one row up, for each task. Half of the cases have many ties, zeros and rows of zeros.
fn cases() -> impl Iterator<Item = Case> {
    (0..180).map(|seed| {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let task = [Task::Binary, Task::Multiclass, Task::Multilabel][seed as usize % 3];
        let classes = if task == Task::Binary { 2 } else { random.random_range(3..9) };
        let has_ties = seed >= 90;
        let scores = |random: &mut Xoshiro256PlusPlus| {
            let is_silent = has_ties && random.random_bool(0.3);
            let score = |_| match (is_silent, has_ties) {
                (true, _) => 0.0,
                (false, true) => f32::from(random.random_range(0..4u8)) / 4.0,
                (false, false) => random.random_range(0.01..0.99),
            };
            (0..classes).map(score).collect()
        };
        let row = |_| Row {
            group: random.random_range(0..20),
            labels: match task {
                Task::Multilabel => (0..classes).filter(|_| random.random_bool(0.2)).collect(),
                _ => vec![random.random_range(0..classes)],
            },
            scores: scores(&mut random),
        };
        Case { task, classes, rows: (0..=seed % 90 / 3).map(row).collect() }
    })
}

impl Case {
    fn labels_and_scores(&self) -> (Vec<Vec<usize>>, Vec<Vec<f32>>) {
        self.rows.iter().map(|row| (row.labels.clone(), row.scores.clone())).unzip()
    }

    fn figures(&self) -> Vec<(Metric, Interval)> {
        self.figures_of(&matrix(&self.labels_and_scores().1))
    }

    /// Flips are counted against scores that name the true classes of every other group.
    fn figures_of(&self, scores: &Probabilities) -> Vec<(Metric, Interval)> {
        let labels = self.labels_and_scores().0;
        let truth = truth(self.task, self.classes, &labels, self.rows.iter().map(|row| row.group));
        let clean = |row: &Row| {
            let names = |class| row.group.is_multiple_of(2) && row.labels.contains(&class);
            (0..scores.column_count()).map(|class| names(class).into()).collect()
        };
        let clean = matrix(&self.rows.iter().map(clean).collect::<Vec<_>>());
        let evaluation = Evaluation::new(&truth, [scores]).against(Some(&clean));
        let metrics = METRICS
            .split_whitespace()
            .map(|name| Metric::from_name(name).unwrap())
            .filter(|metric| metric.check(self.task).is_ok());
        metrics.map(|metric| (metric, evaluation.estimate(metric).interval())).collect()
    }

    fn with(&self, change: impl FnMut(&mut Row)) -> Self {
        let mut changed = self.clone();
        changed.rows.iter_mut().for_each(change);
        changed
    }

    #[track_caller]
    fn assert_same(&self, other: &Self, applies: impl Fn(Metric) -> bool) {
        for ((metric, a), (_, b)) in self
            .figures()
            .into_iter()
            .zip(other.figures())
            .filter(|((metric, _), _)| applies(*metric))
        {
            for (a, b, tolerance) in
                [(a.value, b.value, 1e-12), (a.lo, b.lo, 1e-4), (a.hi, b.hi, 1e-4 * a.hi.max(1.0))]
            {
                if !(a.is_nan() && b.is_nan()) {
                    assert_near(a, b, tolerance, metric);
                }
            }
        }
    }
}

#[test]
fn intervals_hold_their_value_have_width_and_stay_in_range() {
    let figures: Vec<_> = cases()
        .flat_map(|case| case.figures())
        .filter(|(_, interval)| !interval.lo.is_nan())
        .collect();
    assert!(figures.len() > 1000);
    for (metric, Interval { value, lo, hi }) in figures {
        let least = if metric == Metric::Mcc { -1.0 } else { 0.0 };
        let most = if matches!(metric, Metric::LogLoss | Metric::Brier) { f64::MAX } else { 1.0 };
        assert!(
            least <= lo && lo <= value && value <= hi && hi <= most && lo < hi,
            "{metric}: {value} in {lo} to {hi}"
        );
    }
}

#[test]
fn the_order_of_rows_changes_nothing() {
    for case in cases() {
        let mut shuffled = case.clone();
        shuffled.rows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(1));
        case.assert_same(&shuffled, |_| true);
    }
}

#[test]
fn the_order_of_classes_changes_nothing() {
    for case in cases().filter(|case| case.task != Task::Binary) {
        let mut order: Vec<usize> = (0..case.classes).collect();
        order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(case.rows.len() as u64));
        let reordered = case.with(|row| {
            row.scores = order.iter().map(|class| row.scores[*class]).collect();
            for label in &mut row.labels {
                *label = order.iter().position(|class| class == label).unwrap();
            }
        });
        case.assert_same(&reordered, |_| true);
    }
}

#[test]
fn classes_that_only_another_system_knows_change_nothing() {
    cases().for_each(|case| {
        case.assert_same(&case.with(|row| row.scores.extend([0.0; 50])), |_| true)
    });
}

#[test]
fn ranking_metrics_ignore_a_monotone_change_of_scores() {
    cases().for_each(|case| {
        case.assert_same(
            &case.with(|row| row.scores.iter_mut().for_each(|score| *score /= 4.0)),
            Metric::ranks_scores,
        )
    });
}

#[test]
fn ranking_metrics_ignore_the_scale_and_offset_of_logits() {
    for case in cases() {
        // Rounded, so that no two are so near that the offset merges them.
        let scores = Matrix::new(case.classes, case.labels_and_scores().1.concat());
        let steps = scores.map(|score| (score * 64.0).round() / 64.0);
        let ranked = |scale: f32, offset: f32| {
            let logits = Logits(steps.map(|step| step * scale + offset));
            let figures = case.figures_of(&Activation::Sigmoid.apply(&logits)).into_iter();
            let ranked = figures
                .filter(|(metric, _)| metric.ranks_scores() || matches!(metric, Metric::TopK(_)));
            format!("{:?}", ranked.collect::<Vec<_>>())
        };
        for (scale, offset) in [(7.0, 18.0), (10.0, -130.0), (400.0, -200.0), (5000.0, -2500.0)] {
            assert_eq!(ranked(scale, offset), ranked(1.0, 0.0));
        }
    }
}

#[test]
fn a_system_that_names_nothing_earns_nothing() {
    for case in cases().filter(|case| case.task == Task::Multiclass && case.rows.len() > 15) {
        for (metric, Interval { value, .. }) in case.with(|row| row.scores.fill(0.0)).figures() {
            let expected = match metric {
                Metric::Ece => {
                    assert!(value.is_nan());
                    continue;
                }
                Metric::MacroAuc | Metric::RocAuc => 0.5,
                Metric::LogLoss => -f64::EPSILON.ln(),
                Metric::Brier | Metric::FlipRate => 1.0,
                // Only the five rows of padding are found.
                Metric::PaddedCmap => {
                    let support =
                        |class| case.rows.iter().filter(|row| row.labels == [class]).count();
                    let found = (0..case.classes).map(|class| 5.0 / (5 + support(class)) as f64);
                    found.sum::<f64>() / case.classes as f64
                }
                _ => 0.0,
            };
            assert_near(value, expected, 1e-12, metric);
        }
    }
}

#[test]
fn a_perfect_system_gets_the_best_value_and_keeps_its_temperature() {
    for case in cases().filter(|case| case.rows.len() > 15) {
        let perfect = case.with(|row| {
            row.scores = (0..case.classes).map(|class| row.labels.contains(&class).into()).collect()
        });
        for (metric, interval) in
            perfect.figures().into_iter().filter(|(metric, _)| *metric != Metric::FlipRate)
        {
            assert_near(interval.value, metric.direction().merit(1.0).max(0.0), 1e-12, metric);
        }
        let (labels, scores) = perfect.labels_and_scores();
        assert_eq!(
            fit_temperature(&truth(case.task, case.classes, &labels, 0..), &matrix(&scores)),
            1.0
        );
    }
}

#[test]
fn the_thread_count_changes_nothing() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
    let row = |group| Row {
        group,
        labels: vec![group % 5],
        scores: (0..5).map(|_| random.random()).collect(),
    };
    let case = Case { task: Task::Multiclass, classes: 5, rows: (0..21_000).map(row).collect() };
    let on = |threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| case.figures())
    };
    assert_eq!(on(1), on(3));
}
