//! Measures the coverage of intervals and the false-positive rate of paired tests on synthetic data,
//! and prints Markdown: `cargo run --release -p chorus-eval --example coverage [TRIALS]`.

mod many_systems;
mod simulation;

use chorus_core::{Seed, Task};
use chorus_eval::Metric::{self, *};
use simulation::{Case, INSECTS};

const MULTICLASS: &[Metric] = &[
    Accuracy,
    MacroF1,
    MacroPrecision,
    MacroRecall,
    WeightedF1,
    BalancedAccuracy,
    Mcc,
    MacroAp,
    MacroAuc,
    LogLoss,
    Brier,
    Ece,
];
const BINARY: &[Metric] = &[
    Accuracy,
    MacroF1,
    Precision,
    Sensitivity,
    F1,
    Mcc,
    AveragePrecision,
    RocAuc,
    LogLoss,
    Brier,
    Ece,
];
const MULTILABEL: &[Metric] =
    &[Accuracy, MacroF1, MicroF1, RowF1, MacroAp, MacroAuc, LogLoss, Brier, Ece];

const CASES: &[(&str, Case, &[Metric])] = &[
    ("insects", INSECTS, MULTICLASS),
    ("insects, strong", Case { signal: 4.2, ..INSECTS }, MULTICLASS),
    ("insects, weak", Case { signal: 0.9, ..INSECTS }, MULTICLASS),
    (
        "ten classes",
        Case { frequencies: &[1; 10], group_sizes: &[(150, 1), (50, 2), (30, 5)], ..INSECTS },
        MULTICLASS,
    ),
    (
        "rare calls",
        Case {
            task: Task::Binary,
            frequencies: &[95, 5],
            group_sizes: &[(200, 1), (50, 2)],
            signal: 1.5,
            shared: 0.7,
        },
        BINARY,
    ),
    (
        "soundscapes",
        Case {
            task: Task::Multilabel,
            frequencies: &[30, 4, 20, 6, 10, 4, 15, 8, 5, 10],
            group_sizes: &[(40, 4), (10, 12)],
            signal: 2.5,
            shared: 0.3,
        },
        MULTILABEL,
    ),
    (
        "twelve groups",
        Case {
            frequencies: &[1; 3],
            group_sizes: &[(9, 10), (3, 30)],
            signal: 1.5,
            shared: 0.5,
            ..INSECTS
        },
        MULTICLASS,
    ),
];

/// Not one that the method was developed with.
const SEED: Seed = Seed(2);

fn main() {
    let trials = std::env::args()
        .nth(1)
        .map_or(3000, |trials| trials.parse().expect("the argument is a number of trials"));
    println!(
        "| case | metric | true value | coverage | width | paired width | paired coverage | power | false positives | of near copies | after Holm |"
    );
    println!("{}|", "| --- ".repeat(11));
    for (name, case, metrics) in CASES {
        for (metric, outcome) in
            metrics.iter().zip(case.simulate(metrics, trials, SEED.derive(name)))
        {
            print!(
                "| {name} | {metric} | {:.3} | {:.1} | {:.3} | {:.3} |",
                outcome.population,
                100.0 * outcome.coverage,
                outcome.width,
                outcome.difference_width
            );
            for share in [
                outcome.difference_coverage,
                outcome.power,
                outcome.false_positives,
                outcome.false_positives_of_copies,
                outcome.false_rankings,
            ] {
                print!(" {:.1} |", 100.0 * share);
            }
            println!();
        }
    }

    println!(
        "\n| systems | clips | first ruled out | one left | last ruled out | last behind, by Holm |"
    );
    println!("{}|", "| --- ".repeat(6));
    let falling = (0..36).map(|place| 0.65 - 0.3 * f64::from(place) / 35.0).collect();
    for (name, accuracies, clips) in [
        ("36 equal", vec![0.5; 36], 72),
        ("36 equal", vec![0.5; 36], 400),
        ("3 equal", vec![0.5; 3], 400),
        ("36, from 0.65 to 0.35", falling, 72),
    ] {
        let shares = many_systems::simulate(&accuracies, clips, trials, SEED.derive(name));
        print!("| {name} | {clips} |");
        for share in
            [shares.first_ruled_out, shares.one_left, shares.last_ruled_out, shares.last_behind]
        {
            print!(" {:.1} |", 100.0 * share);
        }
        println!();
    }
}
