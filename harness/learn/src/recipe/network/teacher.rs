//! Targets from other models: distillation and pseudo-labels.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use chorus_core::written::within;
use chorus_core::{Activation, Error, Key, Logits, Matrix, Probabilities, Result, Score, Span};
use chorus_dataset::{Dataset, Recordings};
use chorus_ensemble::{Pooling, Track, align};
use chorus_infer::engines::Request;
use chorus_infer::hearing;
use chorus_infer::scoring::Scored;
use chorus_infer::{Classifier, Env};
use chorus_model::{Catalogue, Folds, Model, System, Windows};
use chorus_record::RunInfo;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::sampler::Example;
use crate::recipe::job::Job;

/// Part of each window's target comes from a teacher's scores for that stretch of the recording.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DistilSpec {
    /// A model or an ensemble file.
    pub teacher: String,
    /// The teacher's share of the target.
    #[serde(default = "half")]
    pub weight: f32,
    /// What the teacher's logits are divided by.
    #[serde(default = "no_softening")]
    pub temperature: f32,
}

/// Unlabelled classes of which a teacher is confident become labels.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PseudoLabelSpec {
    /// A model or an ensemble file.
    pub teacher: String,
    pub threshold: f32,
    /// The target of such a label.
    #[serde(default = "half")]
    pub value: f32,
}

pub(super) fn half() -> f32 {
    0.5
}

pub(super) fn no_softening() -> f32 {
    1.0
}

/// A model or an ensemble that a recipe learns from.
pub struct Teacher {
    system: System,
    /// For each of the dataset's classes, the teacher's class of that name.
    columns: Vec<usize>,
}

/// A teacher's scores for one recording, in the dataset's classes.
pub(super) struct TeacherScores {
    pub track: Track,
    pub pooling: Pooling,
    /// False if the student's front end has trimmed or repeated the recording.
    pub keeps_timing: bool,
}

impl Teacher {
    pub fn read(
        path: &Path,
        dataset: &Dataset,
        activation: Activation,
        offline: bool,
    ) -> Result<Self> {
        // The student's windows may lie anywhere, so the teacher must hear all of a recording.
        let system = Catalogue::new(Windows::EndToEnd, Folds::Averaged, offline).system_at(path)?;
        if system.activation != activation {
            let cause = format!("{} has another activation than the recipe", system.name);
            return Err(Error::input(cause).help("give the recipe its teacher's `activation`"));
        }
        let sources = chorus_ensemble::ClassNames::new(&system.classes).pair_with(&dataset.classes);
        let column = |(class, source): (&String, Option<usize>)| {
            source.ok_or_else(|| {
                Error::input(format!("{} has no label `{class}`", system.name)).help("a teacher needs each of the dataset's classes; [label_map] in its card renames them")
            })
        };
        Ok(Self {
            columns: dataset.classes.iter().zip(sources).map(column).collect::<Result<_>>()?,
            system,
        })
    }

    pub(super) fn models(&self) -> impl Iterator<Item = &Model> {
        let members = self.system.models().into_iter();
        members.flat_map(|member| member.models.values()).map(|model| &**model)
    }

    pub(super) fn key(&self) -> Key {
        Key::of(self.system.describe().hash)
    }

    /// Scores each recording once, and returns its examples with its scores. The examples of one
    /// recording must be adjacent. Those of a recording that it skips are taken out.
    pub(super) fn score_examples<'e>(
        &self,
        dataset: &Dataset,
        examples: &'e mut Vec<Example>,
        temperature: f32,
        job: &Job<'_>,
    ) -> Result<impl Iterator<Item = (&'e mut [Example], TeacherScores)>> {
        let is_same = |a: &Example, b: &Example| Arc::ptr_eq(&a.audio, &b.audio);
        let readable = examples.chunk_by(is_same).map(|group| group[0].audio.recording.clone());
        let recordings = Recordings { readable: readable.collect(), skipped: Vec::new() };
        let scored = self.score(dataset, &recordings, job.env)?;
        let skipped: HashSet<&String> = scored.skipped.iter().map(|file| &file.clip.id).collect();
        examples.retain(|example| !skipped.contains(&example.audio.recording.clip.id));
        Ok(examples.chunk_by_mut(is_same).zip(scored.kept).map(move |(group, track)| {
            let track = softened(&track, &self.columns, temperature);
            let keeps_timing = group[0].audio.keeps_timing;
            (group, TeacherScores { track, pooling: self.system.pooling(), keeps_timing })
        }))
    }

    /// Its scores for each recording that the dataset does not let it skip, on clean audio.
    pub fn score<'r>(
        &self,
        dataset: &Dataset,
        recordings: &'r Recordings,
        env: &Env,
    ) -> Result<Scored<'r, Track>> {
        let classifier = Classifier::load(self.system.clone(), Request::default_in(env)?, env)?;
        let warnings = classifier.hearing_warnings(recordings.readable.iter().map(hearing::named));
        let mut info = RunInfo { warnings, ..RunInfo::default() };
        let scored = classifier.score_dataset(dataset, recordings, &mut info)?;
        info.warnings.iter().for_each(|warning| env.observer().notice(warning));
        for file in &scored.skipped {
            env.observer().notice(&format!("skipped {}", file.cause.message()));
        }
        Ok(scored)
    }
}

/// A track of only these `columns`, with its logits divided by `temperature`.
pub(super) fn softened(track: &Track, columns: &[usize], temperature: f32) -> Track {
    let logits =
        track.logits().rows().flat_map(|row| columns.iter().map(move |column| row[*column]));
    let mut logits = Logits(Matrix::new(columns.len(), logits.collect()));
    logits.divide(temperature);
    Track::from_logits(track.windows().to_vec(), logits, track.activation())
}

impl TeacherScores {
    /// The scores for `span`; those of the whole recording without one, or if no window lies there.
    pub fn at(&self, span: Option<Span>) -> Vec<f32> {
        let aligned = span
            .map(|span| align(&self.track, &[span]))
            .filter(|aligned| aligned.uncovered.is_empty());
        let row = |scores: Probabilities| scores.row(0).to_vec();
        let scores =
            aligned.map_or_else(|| self.pooling.pool(&self.track), |aligned| row(aligned.scores));
        scores.into_iter().map(Score::to_f32).collect()
    }

    /// With the logits divided by `temperature`.
    pub fn softened(&self, temperature: f32) -> Self {
        let columns = Vec::from_iter(0..self.track.logits().column_count());
        Self { track: softened(&self.track, &columns, temperature), ..*self }
    }

    /// Moves `target` by the share `weight` towards the teacher's scores for `span`.
    pub fn blend(&self, span: Span, weight: f32, target: &mut [f32]) {
        for (own, teachers) in target.iter_mut().zip(self.at(self.keeps_timing.then_some(span))) {
            *own += weight * (teachers - *own);
        }
    }
}

impl DistilSpec {
    pub(super) fn check(&self) -> Result<()> {
        within("weight", self.weight, 0.0..=1.0)?;
        within("temperature", self.temperature, 0.01..=100.0)
    }

    pub(super) fn apply(
        &self,
        teacher: &Teacher,
        dataset: &Dataset,
        examples: &mut Vec<Example>,
        job: &Job<'_>,
    ) -> Result<()> {
        for (group, scores) in teacher.score_examples(dataset, examples, self.temperature, job)? {
            let scores = Arc::new(scores);
            group
                .iter_mut()
                .for_each(|example| example.teacher = Some((Arc::clone(&scores), self.weight)));
        }
        Ok(())
    }
}

impl PseudoLabelSpec {
    pub(super) fn check(&self) -> Result<()> {
        within("threshold", self.threshold, 0.001..=1.0)?;
        within("value", self.value, 0.001..=1.0)
    }

    /// Returns the number of labels added.
    pub(super) fn apply(
        &self,
        teacher: &Teacher,
        dataset: &Dataset,
        examples: &mut Vec<Example>,
        job: &Job<'_>,
    ) -> Result<usize> {
        let mut added = 0;
        for (group, scores) in teacher.score_examples(dataset, examples, 1.0, job)? {
            for example in group {
                added += self.add_labels(&mut example.labels.targets, &scores.at(example.span));
            }
        }
        Ok(added)
    }

    pub(super) fn add_labels(&self, labels: &mut Vec<(usize, f32)>, scores: &[f32]) -> usize {
        let is_new = |class: &usize| {
            scores[*class] >= self.threshold && labels.iter().all(|(own, _)| own != class)
        };
        let new: Vec<usize> = (0..scores.len()).filter(is_new).collect();
        labels.extend(new.iter().map(|class| (*class, self.value)));
        new.len()
    }
}
