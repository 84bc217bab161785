//! The words of the report's opening that a newcomer may not know.

use crate::view::View;

/// Only those that this run gives cause to use.
pub fn terms(view: &View) -> Vec<(String, String)> {
    let (info, tables) = (&view.run.info, &view.run.tables);
    let is_scored = !info.metrics.is_empty();
    let is_tested =
        [tables.comparisons.len(), tables.ablation.len(), tables.differences.len()] != [0; 3];
    let is_timed = !tables.latency.is_empty() || !tables.throughput.is_empty();
    let general = [
        (
            "SNR",
            info.conditions.iter().any(|condition| condition.snr_db.is_some()),
            "Signal-to-noise ratio. At 0 dB the added noise is as loud as the recording, and below that louder.",
        ),
        (
            "Significant",
            is_tested,
            "Unlikely to be chance, by a paired test on the same clips: p is below 0.05, after allowing for the number of tests. A difference that is not significant may still be real.",
        ),
        (
            "Recording group",
            is_scored && info.dataset.groups > 0,
            "Clips that are not independent, such as those cut from one recording. Intervals and tests count each group once.",
        ),
        (
            "Threshold",
            !tables.thresholds.is_empty(),
            "The score from which a class is detected. A higher one raises precision, the share of detections that are right, and lowers recall, the share of true cases that are found.",
        ),
        (
            "Gate",
            !tables.gates.is_empty(),
            "A limit that the suite sets on a figure. If one is missed, the run fails.",
        ),
        (
            "Variant",
            !tables.ablation.is_empty(),
            "The ensemble with one thing changed, such as a member or a rule left out.",
        ),
        (
            "Changed answer",
            !tables.optimize.is_empty(),
            "An answer of the faster system that is not the original's, whichever of the two is right.",
        ),
        (
            "Student",
            tables.forms.iter().any(|row| row.stage.is_some() && row.model == "student"),
            "A tiny network that learned to imitate the original, and answers the easiest windows.",
        ),
        (
            "Batch",
            is_timed,
            "The number of audio windows in one call to the engine, which is the library that runs the network.",
        ),
        (
            "Times real time",
            !tables.throughput.is_empty(),
            "Seconds of audio scored in each second.",
        ),
    ];
    let metrics = view
        .metrics
        .iter()
        .filter_map(|metric| Some((metric.title.clone(), meaning(&metric.name)?.to_owned())));
    let general = general.into_iter().filter(|(_, applies, _)| *applies);
    let engines = info.engines.iter().filter(|engine| !engine.description.is_empty());
    let engines =
        engines.map(|engine| (engine.name.clone(), format!("An engine. {}", engine.description)));
    metrics
        .chain(general.map(|(term, _, text)| (term.into(), text.into())))
        .chain(engines)
        .collect()
}

fn meaning(metric: &str) -> Option<&'static str> {
    Some(match metric {
        "balanced_accuracy" | "macro_recall" => {
            "The share of each class that is found, averaged over the classes."
        }
        "precision" => "The share of the detections that are right.",
        "macro_precision" => {
            "The share of each class's detections that are right, averaged over the classes."
        }
        "recall" | "sensitivity" => "The share of the positives that are found.",
        "specificity" => "The share of the negatives that raise no false alarm.",
        "f1" | "micro_f1" => "One score for both misses and false alarms, from 0 to 1 (the best).",
        "macro_f1" => {
            "One score for both misses and false alarms, from 0 to 1 (the best), averaged over the classes."
        }
        "row_f1" => {
            "One score for both missed and wrongly named classes, from 0 to 1 (the best), averaged over the clips or windows."
        }
        "mcc" => "The correlation of the answers with the labels: 0 is chance, and 1 is perfect.",
        "roc_auc" | "macro_auc" => {
            "The chance that a positive scores above a negative: 0.5 is chance, and 1 is perfect."
        }
        "average_precision" | "macro_ap" => {
            "Average precision: how well the scores put each class's positives first, from 0 to 1 (the best)."
        }
        "padded_cmap" => {
            "BirdCLEF's score, from 0 to 1 (the best): how well the scores put each class's positives first, averaged over the classes. Five perfect rows are added to each, so that rare classes sway it less."
        }
        "log_loss" | "brier" => {
            "A penalty for probabilities that are far from the truth. Lower is better."
        }
        "ece" => {
            "The mean gap between a system's confidence and how often it is right. Lower is better."
        }
        "event_f1" => {
            "One score for both missed and false events, from 0 to 1 (the best). An event must start and end at about the right time."
        }
        "segment_f1" => {
            "One score for both misses and false alarms in short stretches of time, from 0 to 1 (the best)."
        }
        "psds1" => {
            "DCASE's detection score over all thresholds, from 0 to 1 (the best), which demands exact timing."
        }
        "psds2" => {
            "DCASE's detection score over all thresholds, from 0 to 1 (the best), which forgives timing and punishes confusing classes."
        }
        "event_precision" => {
            "The share of the detected events that match a true one, in class, start and end."
        }
        "event_recall" => {
            "The share of the true events that a detection matches, in class, start and end."
        }
        "overlap_recall" => {
            "The share of the true events that any detection of their class overlaps."
        }
        "false_alarms_per_hour" => {
            "Detected events that overlap no true event of their class. Lower is better."
        }
        _ => return None,
    })
}
