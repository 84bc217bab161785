//! Pseudo-labels on unlabelled recordings, such as a season's soundscapes.

use std::sync::Arc;

use chorus_audio::window_starts;
use chorus_core::written::within;
use chorus_core::{Error, Result, Span};
use chorus_dataset::Dataset;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::audio::TrainingAudio;
use super::sampler::Example;
use super::teacher::{Teacher, half, no_softening};
use crate::recipe::job::Job;

/// Windows of unlabelled audio, whose targets are a teacher's probabilities.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnlabelledSpec {
    /// A folder of recordings.
    pub audio: String,
    /// A model or an ensemble file.
    pub teacher: String,
    /// The share of each epoch that these windows fill.
    #[serde(default = "half")]
    pub share: f32,
    /// Windows in which the teacher gives no class this probability are left out.
    #[serde(default)]
    pub threshold: f32,
    /// What the teacher's logits are divided by. Under 1, it makes the targets surer.
    #[serde(default = "no_softening")]
    pub temperature: f32,
}

impl UnlabelledSpec {
    pub(super) fn check(&self) -> Result<()> {
        within("share", self.share, 0.01..=0.99)?;
        within("threshold", self.threshold, 0.0..=1.0)?;
        within("temperature", self.temperature, 0.01..=100.0)
    }

    /// An example for each window of `seconds` that reaches the threshold. There is one at least.
    pub(super) fn examples(
        &self,
        teacher: &Teacher,
        (dataset, recordings): (&Dataset, &[Arc<TrainingAudio>]),
        seconds: f64,
        job: &Job<'_>,
    ) -> Result<Vec<Example>> {
        let mut windows = Vec::from_iter(recordings.iter().flat_map(|audio| {
            spans(audio.seconds, seconds).map(|span| Example::unlabelled(audio, span))
        }));
        let mut examples = Vec::new();
        let mut count = 0;
        for (group, scores) in teacher.score_examples(dataset, &mut windows, 1.0, job)? {
            let targets = Arc::new(scores.softened(self.temperature));
            count += group.len();
            let is_sure = |example: &&Example| {
                scores.at(example.span).into_iter().any(|score| score >= self.threshold)
            };
            examples.extend(group.iter().filter(is_sure).map(|example| Example {
                teacher: Some((Arc::clone(&targets), 1.0)),
                ..example.clone()
            }));
        }
        if examples.is_empty() {
            let cause = format!(
                "the teacher gives no class a probability of {} in any of the {count} unlabelled windows",
                self.threshold
            );
            return Err(Error::input(cause).help("lower it").at("unlabelled.threshold"));
        }
        job.notice(&format!(
            "{}: pseudo-labels for {} of {count} unlabelled windows",
            job.name(),
            examples.len()
        ));
        Ok(examples)
    }
}

/// Windows from end to end of a recording, with microseconds for samples.
fn spans(length: f64, seconds: f64) -> impl Iterator<Item = Span> {
    let [length, size] = [length, seconds.min(length)].map(|time| (time * 1e6).round() as usize);
    let span =
        move |start: usize| Span { start: start as f64 / 1e6, end: (start + size) as f64 / 1e6 };
    window_starts(length, size, size).into_iter().map(span)
}
