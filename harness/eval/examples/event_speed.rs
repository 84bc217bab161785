//! Times one PSDS from scores in memory, alone and with 1,000 resamples. `benches/events_peer.py`
//! writes the files and runs this: `event_speed METRIC CLASSES FRAMES FRAME_SECONDS SCORES EVENTS`.
//!
//! SCORES holds 32-bit floats by recording, frame and class. Each line of EVENTS has a recording's
//! number, a start, an end and a class's number.

use chorus_core::{Matrix, Seed, Span, Task};
use chorus_eval::{DecisionRule, Evaluation, Metric, Resamples, Truth};
use chorus_events::{Criteria, Reference, Tally, Timeline};
use chorus_platform::cpu_seconds;
use rayon::prelude::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [metric, classes, frames, frame_seconds, scores, events] = &arguments[..] else {
        return Err("give METRIC CLASSES FRAMES FRAME_SECONDS SCORES EVENTS".into());
    };
    let metric = Metric::from_name(metric).ok_or("no such metric")?;
    let scenarios = [metric.scenario().ok_or("the metric is no PSDS")?];
    let (classes, frames): (usize, usize) = (classes.parse()?, frames.parse()?);
    let frame_seconds: f64 = frame_seconds.parse()?;
    let time = |frame: usize| frame as f64 * frame_seconds;
    let windows = Vec::from_iter((0..frames).map(|at| Span { start: time(at), end: time(at + 1) }));

    let bytes = std::fs::read(scores)?;
    let timeline = |recording: &[[u8; 4]]| Timeline {
        windows: windows.clone(),
        scores: Matrix::new(classes, recording.iter().copied().map(f32::from_le_bytes).collect())
            .into(),
    };
    let timelines = Vec::from_iter(bytes.as_chunks().0.chunks(frames * classes).map(timeline));
    let mut true_events = vec![Vec::new(); timelines.len()];
    for line in std::fs::read_to_string(events)?.lines() {
        let [recording, start, end, class] = line.split(' ').collect::<Vec<_>>()[..] else {
            return Err(format!("`{line}` is no event").into());
        };
        let span = Span { start: start.parse()?, end: end.parse()? };
        true_events[recording.parse::<usize>()?].push((span, class.parse::<usize>()?));
    }

    let names: Vec<String> = (0..timelines.len()).map(|place| place.to_string()).collect();
    let groups = || names.iter().map(String::as_str);
    for resamples in [0, 1000] {
        let started = cpu_seconds();
        let tally = |(timeline, events): (&Timeline, &Vec<(Span, usize)>)| {
            let whole = [Span { start: 0.0, end: time(frames) }];
            let reference = Reference::new(0..classes, whole, events.iter().copied());
            Tally::new(timeline, &reference, &Criteria::default(), 0.5, &scenarios)
        };
        let tallies: Vec<Tally> = timelines.par_iter().zip(&true_events).map(tally).collect();
        let rules = DecisionRule { task: Task::Multilabel, classes, positive: 0, threshold: 0.5 };
        let resamples = Resamples::with_recordings(groups(), groups(), resamples, Seed(0));
        let truth = Truth::new(rules, groups().map(|_| &[][..]), resamples);
        let evaluation = Evaluation::new(&truth, []).with_events([&tallies[..]]);
        let figure = evaluation.estimate(metric).interval();
        println!("{} {} {} {}", figure.value, figure.lo, figure.hi, cpu_seconds() - started);
    }
    Ok(())
}
