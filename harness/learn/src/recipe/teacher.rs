//! Targets from other models: distillation and pseudo-labels.

use std::path::Path;
use std::sync::Arc;

use chorus_core::written::within;
use chorus_core::{Activation, Error, Key, Logits, Matrix, Probabilities, Result, Span};
use chorus_dataset::{Dataset, Recordings};
use chorus_ensemble::{Pooling, Track, align};
use chorus_infer::engines::Request;
use chorus_infer::{Classifier, Env};
use chorus_model::{Catalogue, Folds, Model, System, Windows};
use chorus_record::RunInfo;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Example;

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
    #[serde(default = "unit")]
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

fn half() -> f32 {
    0.5
}

fn unit() -> f32 {
    1.0
}

/// A model or an ensemble that a recipe learns from.
pub struct Teacher {
    system: System,
    /// For each of the dataset's classes, the teacher's class of that name.
    columns: Vec<usize>,
}

/// A teacher's scores for one recording, in the dataset's classes.
pub(super) struct Lesson {
    pub track: Track,
    pub pooling: Pooling,
    /// False if the student's front end has trimmed or repeated the recording.
    pub keeps_time: bool,
    pub weight: f32,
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
            return Err(Error::input(format!(
                "{} has another activation than the recipe",
                system.name
            ))
            .help("give the recipe its teacher's `activation`"));
        }
        let column = |class: &String| {
            system.classes.iter().position(|own| own == class).ok_or_else(|| {
                Error::input(format!("{} has no label `{class}`", system.name)).help("a teacher needs each of the dataset's classes; [label_map] in its card renames them")
            })
        };
        Ok(Self { columns: dataset.classes.iter().map(column).collect::<Result<_>>()?, system })
    }

    pub fn models(&self) -> impl Iterator<Item = &Model> {
        self.system
            .models()
            .into_iter()
            .flat_map(|model| model.models.values())
            .map(|model| &**model)
    }

    pub fn key(&self) -> Key {
        Key::of(self.system.describe().hash)
    }

    /// Scores each recording once, on clean audio, and hands `teach` its examples, which are adjacent.
    fn each_recording(
        &self,
        examples: &mut [Example],
        dataset: &Dataset,
        env: &Env,
        mut teach: impl FnMut(&mut [Example], &Track),
    ) -> Result<()> {
        let groups: Vec<&mut [Example]> =
            examples.chunk_by_mut(|a, b| Arc::ptr_eq(&a.sound, &b.sound)).collect();
        let recordings = Recordings {
            readable: groups.iter().map(|group| group[0].sound.recording.clone()).collect(),
            skipped: Vec::new(),
        };
        for (group, track) in groups.into_iter().zip(self.tracks(dataset, &recordings, env)?) {
            teach(group, &track);
        }
        Ok(())
    }

    /// Its scores for each recording, on clean audio.
    pub fn tracks(
        &self,
        dataset: &Dataset,
        recordings: &Recordings,
        env: &Env,
    ) -> Result<Vec<Track>> {
        let classifier = Classifier::load(self.system.clone(), Request::default_in(env)?, env)?;
        let mut info = RunInfo::default();
        let scored = classifier.score_dataset(dataset, recordings, &mut info)?;
        info.warnings.iter().for_each(|warning| env.observer().notice(warning));
        match scored.skipped.into_iter().next() {
            Some(file) => Err(file.cause),
            None => Ok(scored.kept),
        }
    }

    fn lesson(&self, track: &Track, example: &Example, temperature: f32, weight: f32) -> Lesson {
        let track = softened(track, &self.columns, temperature);
        Lesson {
            track,
            pooling: self.system.pooling(),
            keeps_time: example.sound.keeps_time,
            weight,
        }
    }
}

/// A track of only these `columns`, with its logits divided by `temperature`.
pub(super) fn softened(track: &Track, columns: &[usize], temperature: f32) -> Track {
    let logits = track
        .logits()
        .rows()
        .flat_map(|row| columns.iter().map(move |column| row[*column] / temperature));
    Track::from_logits(
        track.windows().to_vec(),
        Logits(Matrix::new(columns.len(), logits.collect())),
        track.activation(),
    )
}

impl Lesson {
    fn scores(&self, span: Option<Span>) -> Vec<f32> {
        let aligned = span
            .map(|span| align(&self.track, &[span]))
            .filter(|aligned| aligned.uncovered.is_empty());
        let row = |scores: Probabilities| scores.row(0).to_vec();
        aligned.map_or_else(|| self.pooling.pool(&self.track), |aligned| row(aligned.scores))
    }

    /// Moves `target` towards the teacher's scores for `span`, or for the whole recording if none of
    /// its windows lies there.
    pub fn blend(&self, span: Span, target: &mut [f32]) {
        for (own, taught) in target.iter_mut().zip(self.scores(self.keeps_time.then_some(span))) {
            *own += self.weight * (taught - *own);
        }
    }
}

impl DistilSpec {
    pub(super) fn check(&self) -> Result<()> {
        within("weight", self.weight, 0.0..=1.0)?;
        within("temperature", self.temperature, 0.01..=100.0)
    }

    pub(super) fn teach(
        &self,
        teacher: &Teacher,
        examples: &mut [Example],
        dataset: &Dataset,
        env: &Env,
    ) -> Result<()> {
        teacher.each_recording(examples, dataset, env, |group, track| {
            let lesson = Arc::new(teacher.lesson(track, &group[0], self.temperature, self.weight));
            group.iter_mut().for_each(|example| example.lesson = Some(Arc::clone(&lesson)));
        })
    }
}

impl PseudoLabelSpec {
    pub(super) fn check(&self) -> Result<()> {
        within("threshold", self.threshold, 0.001..=1.0)?;
        within("value", self.value, 0.001..=1.0)
    }

    /// Returns the number of labels added.
    pub(super) fn teach(
        &self,
        teacher: &Teacher,
        examples: &mut [Example],
        dataset: &Dataset,
        env: &Env,
    ) -> Result<usize> {
        let mut added = 0;
        teacher.each_recording(examples, dataset, env, |group, track| {
            let lesson = teacher.lesson(track, &group[0], 1.0, 1.0);
            added += group
                .iter_mut()
                .map(|example| self.add_labels(&mut example.labels, &lesson.scores(example.span)))
                .sum::<usize>();
        })?;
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
