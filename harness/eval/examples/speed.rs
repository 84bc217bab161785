//! Times 1,000 resamples of macro AP for `benches/metrics_peer.py`.
//!
//! Usage: `speed CLASSES TRUTH SCORES`. TRUTH holds a byte (0 or 1) and SCORES a little-endian `f32`
//! for each row and class. Prints the value, the ends of its interval, and the seconds taken.

use std::time::Instant;

use chorus_core::{Matrix, Probabilities, Seed, Task};
use chorus_eval::{DecisionRule, Evaluation, Metric, Resamples, Truth};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [classes, truth, scores] = &arguments[..] else {
        return Err("usage: speed CLASSES TRUTH SCORES".into());
    };
    let classes: usize = classes.parse()?;
    let labels: Vec<Vec<usize>> = std::fs::read(truth)?
        .chunks(classes)
        .map(|row| (0..classes).filter(|class| row[*class] == 1).collect())
        .collect();
    let scores =
        std::fs::read(scores)?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
    let scores = Probabilities::from(Matrix::new(classes, scores));
    let groups: Vec<String> = (0..labels.len()).map(|row| row.to_string()).collect();

    let start = Instant::now();
    let resamples = Resamples::new(groups.iter().map(String::as_str), 1000, Seed(0));
    let rules = DecisionRule { task: Task::Multilabel, classes, positive: 1, threshold: 0.5 };
    let truth = Truth::new(rules, labels.iter().map(Vec::as_slice), resamples);
    let interval = Evaluation::new(&truth, [&scores]).estimate(Metric::MacroAp).interval();
    println!(
        "{} {} {} {}",
        interval.value,
        interval.lo,
        interval.hi,
        start.elapsed().as_secs_f64()
    );
    Ok(())
}
