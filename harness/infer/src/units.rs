//! From window scores to one row for each thing that has a label.

use chorus_core::{Error, Probabilities, Score, Span, Thresholds};
use chorus_dataset::{Clip, Dataset, Recording};
use chorus_ensemble::{Pooling, Track, align};
use chorus_eval::DecisionRule;
use chorus_events::{Reference, Timeline};
use chorus_record::Unit;

use crate::columns::Projection;

/// What is scored of one recording: the whole of it, or each of its labelled windows.
#[derive(Debug, Clone)]
pub struct Units {
    pub units: Vec<Unit>,
    /// The recording's group, which it has even without a unit.
    pub group: String,
    /// Its true events. Empty unless the dataset's labels are timed.
    pub reference: Reference,
    /// `None` where the whole clip is scored.
    windows: Option<Vec<Span>>,
}

impl Units {
    pub fn of(dataset: &Dataset, recording: &Recording, seconds: f64) -> Self {
        let clip = &recording.clip;
        let unit = |window, labels| Unit {
            file: clip.name.clone(),
            window,
            group: clip.group.clone(),
            labels,
        };
        let (group, reference) = (clip.group.clone(), reference(dataset, clip, seconds));
        match dataset.windows(clip, seconds) {
            Some(windows) => Self {
                group,
                reference,
                windows: Some(windows.iter().map(|(span, _)| *span).collect()),
                units: windows.into_iter().map(|(span, labels)| unit(Some(span), labels)).collect(),
            },
            None => Self {
                units: vec![unit(None, clip.labels.clone())],
                group,
                reference,
                windows: None,
            },
        }
    }

    /// Windows to [score](Self::score), of which nothing else is known.
    pub fn unlabelled(windows: Vec<Span>) -> Self {
        let (units, group, reference) = Default::default();
        Self { units, group, reference, windows: Some(windows) }
    }

    /// Appends a row for each unit, and returns the number of units that no window of the track overlaps.
    pub fn score(
        &self,
        track: &Track,
        pooling: Pooling,
        projection: &Projection,
        scores: &mut Vec<Score>,
    ) -> usize {
        let Some(windows) = &self.windows else {
            projection.append(&pooling.pool(track), scores);
            return 0;
        };
        let aligned = align(track, windows);
        aligned.scores.rows().for_each(|row| projection.append(row, scores));
        aligned.uncovered.len()
    }

    /// The track at the system's own times, in the run's columns: what `predict` would make its events from.
    pub fn timeline(
        &self,
        track: &Track,
        projection: &Projection,
        thresholds: &Thresholds,
    ) -> Timeline {
        let (rows, width) = (track.probabilities(), projection.column_count());
        let mut scores = Vec::with_capacity(rows.row_count() * width);
        track.own_rows().for_each(|row| projection.append(rows.row(row), &mut scores));
        let mut scores = Probabilities::new(width, scores);
        scores.set_thresholds(thresholds);
        Timeline { windows: track.own_rows().map(|row| track.windows()[row]).collect(), scores }
    }
}

fn reference(dataset: &Dataset, clip: &Clip, seconds: f64) -> Reference {
    if !dataset.has_timed_labels {
        return Reference::default();
    }
    let events = clip.events.iter().filter_map(|event| Some((event.span, event.label?)));
    let reference =
        Reference::new(dataset.event_classes(), dataset.labelled_time(clip, seconds), events)
            .with_unlabelled(&clip.unlabelled);
    if dataset.lists_windows() { reference.with_events_joined() } else { reference }
}

/// The error for recordings that give no unit. `purpose` reads like "to score".
pub fn no_units(dataset: &Dataset, purpose: &str) -> Error {
    Error::input(format!("no recording holds a whole labelled window {purpose}"))
        .in_file(&dataset.path)
        .help("shorten the dataset's windows, and check its labels and splits")
}

/// How a dataset's rows are judged. `threshold` is the score from which a class counts as named.
pub fn rules_of(dataset: &Dataset, threshold: f32) -> DecisionRule {
    DecisionRule {
        task: dataset.task,
        classes: dataset.classes.len(),
        positive: dataset.positive.unwrap_or(1),
        threshold,
    }
}
