//! Measures the coverage of the event metrics' intervals and the false-positive rate of their paired
//! tests on synthetic data, and prints Markdown:
//! `cargo run --release -p chorus-eval --example event_coverage [TRIALS [SEED]]`.

mod simulation;

use chorus_core::Seed;
use chorus_eval::Metric::{self, *};
use simulation::Case;

const METRICS: &[Metric] = &[
    EventPrecision,
    EventRecall,
    EventF1,
    SegmentPrecision,
    SegmentRecall,
    SegmentF1,
    OverlapRecall,
    FalseAlarmsPerHour,
    Psds1,
    Psds2,
];

const SOUNDSCAPES: Case = Case {
    sites: 50,
    recordings_per_site: 1,
    seconds: 30.0,
    events: &[0.8, 1.2, 0.4],
    signal: 4.5,
    site_effect: 1.0,
};

const CASES: &[(&str, Case)] = &[
    ("50 sites", SOUNDSCAPES),
    ("15 sites", Case { sites: 15, recordings_per_site: 3, ..SOUNDSCAPES }),
    ("150 short clips", Case { sites: 150, seconds: 10.0, events: &[0.3; 4], ..SOUNDSCAPES }),
    ("one rare call", Case { sites: 60, seconds: 60.0, events: &[0.25], ..SOUNDSCAPES }),
    ("strong detector", Case { signal: 7.5, site_effect: 0.5, ..SOUNDSCAPES }),
    ("weak detector", Case { signal: 3.0, ..SOUNDSCAPES }),
];

/// The sites in a population, for each one in a trial.
const POPULATION: usize = 40;

fn main() {
    let argument = |place: usize, default: usize| {
        let given = std::env::args().nth(place);
        given.map_or(default, |number| number.parse().expect("the arguments are whole numbers"))
    };
    // The default is not a seed that the method was developed with.
    let (trials, seed) = (argument(1, 1000), Seed(argument(2, 2) as u64));
    println!(
        "| case | metric | true value | coverage | of one class | paired coverage | false positives |"
    );
    println!("{}|", "| --- ".repeat(7));
    for (name, case) in CASES {
        let outcomes = case.simulate(METRICS, POPULATION * case.sites, trials, seed.derive(name));
        for (metric, own) in METRICS.iter().zip(outcomes) {
            print!("| {name} | {metric} | {:.3} |", own.population);
            for share in
                [own.coverage, own.class_coverage, own.difference_coverage, own.false_positives]
            {
                print!(" {:.1} |", 100.0 * share);
            }
            println!();
        }
    }
}
