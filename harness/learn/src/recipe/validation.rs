//! Scoring a model in training as a suite would score it.

use std::sync::Arc;

use chorus_audio::{Spool, Spooled, Window};
use chorus_core::learn::Learner;
use chorus_core::{Activation, ErrorKind, Logits, Matrix, Probabilities, Result, Seed};
use chorus_dataset::{Dataset, Recording, Recordings};
use chorus_ensemble::Pooling;
use chorus_eval::{Evaluation, Metric, Resamples, Truth};
use chorus_infer::columns::{Columns, Projection};
use chorus_infer::embed::{Embedded, Embedder};
use chorus_infer::scoring::track_of;
use chorus_infer::units::{Units, no_units, rules_of};
use chorus_infer::{Env, Unobserved};
use rayon::prelude::*;

use crate::training::Validate;

/// The most feature values that are kept from one epoch to the next: 1 GiB.
const MAX_KEPT_VALUES: usize = 1 << 28;
/// About the most that are worked out at once, where they are not kept.
const MAX_CHUNK_VALUES: usize = 1 << 24;
/// The most feature values that the network is given at once.
const MAX_BATCH_VALUES: usize = 1 << 18;

pub struct Validation<'a> {
    inputs: Inputs<'a>,
    /// For each recording of `inputs`.
    units: Vec<Units>,
    /// Their rows follow the others'.
    long: Vec<LongInputs>,
    activation: Activation,
    pooling: Pooling,
    projection: Projection,
    truth: Truth,
}

/// The network's inputs for each recording.
enum Inputs<'a> {
    Kept(Vec<Embedded>),
    /// Worked out again in each epoch, a chunk of recordings at a time.
    Recomputed {
        embedder: Embedder,
        dataset: &'a Dataset,
        chunks: Vec<Recordings>,
        env: Env,
    },
}

impl Inputs<'_> {
    fn kept<'r>(
        dataset: &Dataset,
        recordings: impl Iterator<Item = (&'r Recording, Embedded)>,
    ) -> (Self, Vec<Units>) {
        let (units, rows) = recordings
            .map(|(recording, rows)| (Units::of(dataset, recording, rows.seconds), rows))
            .unzip();
        (Self::Kept(rows), units)
    }
}

/// The network's inputs for a recording that has too many to hold.
struct LongInputs {
    units: Units,
    windows: Vec<Window>,
    rows: Spooled,
}

impl LongInputs {
    /// Those of `recordings` that can be read.
    fn of_all(
        dataset: &Dataset,
        recordings: &[Recording],
        embedder: &Embedder,
        env: &Env,
    ) -> Result<Vec<Self>> {
        let spool = Spool::default();
        let read = |recording: &Recording| {
            let (mut seconds, mut windows) = Default::default();
            let rows = spool.keep(|write| {
                (seconds, windows) = embedder.visit_features(dataset, recording, write)?;
                Ok(())
            })?;
            Ok(Self { units: Units::of(dataset, recording, seconds), windows, rows })
        };
        let outcomes: Vec<Result<Self>> = env.install(|| recordings.par_iter().map(read).collect());
        let mut readable = Vec::new();
        for (recording, outcome) in recordings.iter().zip(outcomes) {
            match outcome {
                Ok(inputs) => readable.push(inputs),
                Err(cause) if dataset.skip_unreadable && cause.kind() == ErrorKind::Input => {
                    // A file that has changed is not one to skip.
                    recording.file.while_unchanged(|| ())?;
                    env.observer().notice(&format!("skipped {}", cause.message()));
                }
                Err(cause) => return Err(cause),
            }
        }
        Ok(readable)
    }
}

impl<'a> Validation<'a> {
    /// `embedder` gives the network's inputs.
    pub fn new(
        dataset: &'a Dataset,
        recordings: &Recordings,
        embedder: Embedder,
        activation: Activation,
        pooling: Pooling,
        env: &Env,
    ) -> Result<Self> {
        let (long, short): (Vec<_>, Vec<_>) =
            recordings.readable.iter().cloned().partition(|one| embedder.is_too_long(one));
        let long = LongInputs::of_all(dataset, &long, &embedder, env)?;
        if short.is_empty() && !long.is_empty() {
            return Self::of(
                dataset,
                Inputs::Kept(Vec::new()),
                Vec::new(),
                long,
                activation,
                pooling,
            );
        }
        let recordings = &Recordings { readable: short, skipped: recordings.skipped.clone() };
        let values_in = |recording: &Recording| embedder.value_count(recording);
        let embed = |recordings| {
            let embedded = embedder.embed_dataset(dataset, recordings, env)?;
            for file in &embedded.skipped {
                env.observer().notice(&format!("skipped {}", file.cause.message()));
            }
            Ok(embedded.recordings.into_iter().map(|(recording, _)| recording).zip(embedded.kept))
        };
        if recordings.readable.iter().map(values_in).sum::<usize>() <= MAX_KEPT_VALUES {
            let (inputs, units) = Inputs::kept(dataset, embed(recordings)?);
            return Self::of(dataset, inputs, units, long, activation, pooling);
        }

        let largest = recordings.readable.iter().map(values_in).max().unwrap_or(1);
        let chunk_len = (MAX_CHUNK_VALUES / largest).max(env.threads());
        let of = |readable: Vec<Recording>| Recordings { readable, skipped: Vec::new() };
        let all: Vec<Recordings> =
            recordings.readable.chunks(chunk_len).map(|chunk| of(chunk.to_vec())).collect();
        let mut chunks = Vec::new();
        let mut units = Vec::new();
        for chunk in &all {
            let mut readable = Vec::new();
            for (recording, rows) in embed(chunk)? {
                units.push(Units::of(dataset, recording, rows.seconds));
                readable.push(recording.clone());
            }
            chunks.push(of(readable));
        }
        // The progress that is shown is the training's.
        let env = env.with(|settings| settings.observer(Arc::new(Unobserved)));
        let inputs = Inputs::Recomputed { embedder, dataset, chunks, env };
        Self::of(dataset, inputs, units, long, activation, pooling)
    }

    /// For recordings whose windows are the network's inputs already.
    pub(crate) fn of_rows<'r>(
        dataset: &Dataset,
        recordings: impl Iterator<Item = (&'r Recording, Embedded)>,
        activation: Activation,
        pooling: Pooling,
    ) -> Result<Self> {
        let (inputs, units) = Inputs::kept(dataset, recordings);
        Self::of(dataset, inputs, units, Vec::new(), activation, pooling)
    }

    fn of(
        dataset: &Dataset,
        inputs: Inputs<'a>,
        units: Vec<Units>,
        long: Vec<LongInputs>,
        activation: Activation,
        pooling: Pooling,
    ) -> Result<Self> {
        let all_units = || units.iter().chain(long.iter().map(|long| &long.units));
        let rows = || all_units().flat_map(|units| &units.units);
        if rows().next().is_none() {
            return Err(no_units(dataset, "to validate on"));
        }
        // No interval is asked for, so the rows need no groups and no resamples.
        let resamples = Resamples::new(rows().map(|_| ""), 0, Seed(0));
        let labels = rows().map(|unit| unit.labels.as_slice());
        let truth = Truth::new(rules_of(dataset, 0.5), labels, resamples);
        let projection = Columns::of_dataset(dataset).projection(&dataset.classes);
        Ok(Self { inputs, units, long, activation, pooling, projection, truth })
    }

    /// Each metric's value for the network that `predict` runs.
    pub(super) fn scores_of(
        &self,
        metrics: &[Metric],
        predict: impl FnMut(&[f32]) -> Result<Logits>,
    ) -> Result<Vec<f64>> {
        let scores = self.probabilities(predict)?;
        let evaluation = Evaluation::new(&self.truth, [&scores]);
        Ok(metrics.iter().map(|metric| evaluation.estimate(*metric).value()).collect())
    }

    /// A row for each labelled clip or window, from the network that `predict` runs on a batch of inputs.
    pub fn probabilities(
        &self,
        mut predict: impl FnMut(&[f32]) -> Result<Logits>,
    ) -> Result<Probabilities> {
        let classes = self.truth.rules().classes;
        let mut units = self.units.iter();
        let mut scores = Vec::new();
        let mut score = |recordings: &[Embedded]| -> Result<()> {
            for (Embedded { windows, rows, .. }, units) in recordings.iter().zip(&mut units) {
                let width = rows.column_count();
                let mut logits = Matrix::zeros(0, classes);
                for batch in rows.values().chunks(batch_len(width)) {
                    logits.extend(predict(batch)?.values());
                }
                let track = track_of(windows, Logits(logits), self.activation);
                units.score(&track, self.pooling, &self.projection, &mut scores);
            }
            Ok(())
        };
        match &self.inputs {
            Inputs::Kept(recordings) => score(recordings)?,
            Inputs::Recomputed { embedder, dataset, chunks, env } => {
                for chunk in chunks {
                    let embedded = embedder.embed_dataset(dataset, chunk, env)?;
                    if let Some(file) = embedded.skipped.into_iter().next() {
                        return Err(file.cause);
                    }
                    score(&embedded.kept)?;
                }
            }
        }
        for LongInputs { units, windows, rows } in &self.long {
            let step = batch_len(rows.len() / windows.len());
            let mut logits = Matrix::zeros(0, classes);
            for start in (0..rows.len()).step_by(step) {
                logits.extend(predict(&rows.read(start..rows.len().min(start + step))?)?.values());
            }
            let track = track_of(windows, Logits(logits), self.activation);
            units.score(&track, self.pooling, &self.projection, &mut scores);
        }
        Ok(Probabilities::new(classes, scores))
    }
}

/// The values in a batch of rows of this width.
fn batch_len(width: usize) -> usize {
    width * (MAX_BATCH_VALUES / width).max(1)
}

impl Validate for Validation<'_> {
    fn scores(&self, metrics: &[Metric], learner: &mut dyn Learner) -> Result<Vec<f64>> {
        self.scores_of(metrics, |inputs| learner.predict(inputs))
    }
}
