//! Scoring a model in training as a suite would score it.

use std::sync::Arc;

use chorus_audio::FrontEnd;
use chorus_core::{Activation, Logits, Matrix, Probabilities, Result, Seed, Span};
use chorus_dataset::Dataset;
use chorus_ensemble::{Pooling, Track, align};
use chorus_eval::{Evaluation, Metric, Resamples, Rules, Truth};
use rayon::prelude::*;

use super::Sound;
use crate::embed::Described;
use crate::evaluate::Units;
use crate::recordings::Recording;

/// The most feature values that are kept from one epoch to the next: 1 GiB.
const MAX_KEPT_VALUES: usize = 1 << 28;
/// The most feature values that the network is given at once.
const MAX_BATCH_VALUES: usize = 1 << 18;

pub struct Validation<'a> {
    input_len: usize,
    activation: Activation,
    pooling: Pooling,
    clips: Vec<Clip<'a>>,
    truth: Truth,
}

struct Clip<'a> {
    /// What makes `inputs` where they are not kept.
    source: Option<(Arc<Sound>, &'a FrontEnd)>,
    /// The card's windows, with how many times each counts.
    windows: Vec<(Span, usize)>,
    /// The labelled windows; `None` if the whole clip has the labels.
    scored: Option<Vec<Span>>,
    inputs: Option<Vec<f32>>,
}

impl<'a> Validation<'a> {
    /// `sounds` are in the form [`Recorded`](super::Form::Recorded).
    pub fn new(
        dataset: &Dataset,
        sounds: &[Arc<Sound>],
        front_end: &'a FrontEnd,
        activation: Activation,
        pooling: Pooling,
    ) -> Result<Self> {
        let (mut clips, mut labels) = (Vec::new(), Vec::new());
        for sound in sounds {
            let units = Units::of(dataset, &sound.recording, sound.seconds).units;
            let windows = front_end
                .windows(&*sound.signal()?)
                .list()
                .iter()
                .map(|window| (window.span, window.copies))
                .collect();
            clips.push(Clip {
                source: Some((Arc::clone(sound), front_end)),
                windows,
                scored: units.iter().map(|unit| unit.window).collect(),
                inputs: None,
            });
            labels.extend(units.into_iter().map(|unit| unit.labels));
        }
        let values =
            clips.iter().map(|clip| clip.windows.len()).sum::<usize>() * input_len(front_end);
        if values <= MAX_KEPT_VALUES {
            clips
                .par_iter_mut()
                .try_for_each(|clip| clip.features().map(|inputs| clip.inputs = Some(inputs)))?;
        }
        Self::of_clips(dataset, clips, &labels, input_len(front_end), activation, pooling)
    }

    /// For recordings whose windows are rows of `input_len` already.
    pub(crate) fn of_rows<'r>(
        dataset: &Dataset,
        recordings: impl Iterator<Item = (&'r Recording, Described)>,
        input_len: usize,
        activation: Activation,
        pooling: Pooling,
    ) -> Result<Self> {
        let (mut clips, mut labels) = (Vec::new(), Vec::new());
        for (recording, Described { seconds, spans, rows, .. }) in recordings {
            let units = Units::of(dataset, recording, seconds).units;
            clips.push(Clip {
                source: None,
                windows: spans.into_iter().map(|span| (span, 1)).collect(),
                scored: units.iter().map(|unit| unit.window).collect(),
                inputs: Some(rows.values().to_vec()),
            });
            labels.extend(units.into_iter().map(|unit| unit.labels));
        }
        Self::of_clips(dataset, clips, &labels, input_len, activation, pooling)
    }

    fn of_clips(
        dataset: &Dataset,
        clips: Vec<Clip<'a>>,
        labels: &[Vec<usize>],
        input_len: usize,
        activation: Activation,
        pooling: Pooling,
    ) -> Result<Self> {
        if labels.is_empty() {
            return Err(crate::evaluate::no_units(dataset, "to validate on"));
        }
        let rules = Rules {
            task: dataset.task,
            classes: dataset.classes.len(),
            positive: dataset.positive.unwrap_or(1),
            threshold: 0.5,
        };
        // No interval is asked for, so the rows need no groups and no resamples.
        let resamples = Resamples::new(labels.iter().map(|_| ""), 0, Seed(0));
        let truth = Truth::new(rules, labels.iter().map(Vec::as_slice), resamples);
        Ok(Self { input_len, activation, pooling, clips, truth })
    }

    /// Each of `metrics` for the network that `predict` runs on a batch of inputs.
    pub fn score(
        &self,
        metrics: &[Metric],
        mut predict: impl FnMut(&[f32]) -> Result<Logits>,
    ) -> Result<Vec<f64>> {
        let (classes, input_len) = (self.truth.rules().classes, self.input_len);
        let mut scores = Matrix::zeros(0, classes);
        for clip in &self.clips {
            let fresh = clip.inputs.is_none().then(|| clip.features()).transpose()?;
            let inputs = clip.inputs.as_ref().or(fresh.as_ref()).expect("one of them is set");
            let mut distinct = Matrix::zeros(0, classes);
            for batch in inputs.chunks(input_len * (MAX_BATCH_VALUES / input_len).max(1)) {
                distinct.extend(predict(batch)?.values());
            }
            let rows = || {
                clip.windows
                    .iter()
                    .zip(distinct.rows())
                    .flat_map(|((span, copies), row)| std::iter::repeat_n((*span, row), *copies))
            };
            let logits =
                Logits(Matrix::new(classes, rows().flat_map(|(_, row)| row).copied().collect()));
            let track =
                Track::from_logits(rows().map(|(span, _)| span).collect(), logits, self.activation);
            match &clip.scored {
                Some(spans) => scores.extend(align(&track, spans).scores.values()),
                None => scores.extend(&self.pooling.pool(&track)),
            }
        }
        let scores = Probabilities(scores);
        let evaluation = Evaluation::new(&self.truth, [&scores]);
        Ok(metrics.iter().map(|metric| evaluation.estimate(*metric).value()).collect())
    }
}

impl Clip<'_> {
    fn features(&self) -> Result<Vec<f32>> {
        let (sound, front_end) = self.source.as_ref().expect("inputs without a source are kept");
        let signal = sound.signal()?;
        let (mut windows, input_len) = (front_end.windows(&signal), input_len(front_end));
        let mut inputs = vec![0.0; self.windows.len() * input_len];
        inputs
            .chunks_mut(input_len)
            .enumerate()
            .for_each(|(index, input)| windows.features(index, input));
        Ok(inputs)
    }
}

fn input_len(front_end: &FrontEnd) -> usize {
    front_end.input_shape().iter().product()
}
