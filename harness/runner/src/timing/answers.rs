//! What a contestant answered, against what the reference engine answers.

use chorus_core::backend::Precision;
use chorus_core::{Error, Result, Score};
use chorus_infer::engines::{Choice, Request, Runtime};
use chorus_infer::inputs::Input;
use chorus_infer::{Classifier, ScoredFile};
use chorus_model::{Emits, System};
use serde::{Deserialize, Serialize};

use super::inputs::{Inputs, ModelInputs};
use crate::Plan;

/// Values are kept as their bits, because JSON has no NaN.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Answers {
    /// The networks' own outputs.
    outputs: Vec<u32>,
    /// The system's final scores.
    scores: Vec<u32>,
}

fn values(bits: &[u32]) -> impl Iterator<Item = f64> {
    bits.iter().map(|bits| f32::from_bits(*bits).into())
}

/// Infinite for answers of another size, and for one that is not a number.
fn largest_difference(ours: &[u32], theirs: &[u32]) -> f64 {
    let differences = values(ours).zip(values(theirs)).map(|(a, b)| (a - b).abs());
    let start = if ours.len() == theirs.len() { 0.0 } else { f64::INFINITY };
    differences.map(|gap| if gap.is_nan() { f64::INFINITY } else { gap }).fold(start, f64::max)
}

impl Answers {
    pub fn add_outputs(&mut self, outputs: &[f32]) {
        self.outputs.extend(outputs.iter().map(|value| value.to_bits()));
    }

    /// One file's: each model's outputs, and the system's pooled scores.
    pub fn of_file(classifier: &Classifier, file: &ScoredFile<'_>, pooled: &[Score]) -> Self {
        let mut answers = Self::default();
        for (track, loaded) in classifier.model_tracks(file) {
            // The logit of a probability near 0 or 1 would magnify its rounding.
            match loaded.model.card.emits {
                Some(Emits::Probabilities) => {
                    answers.add_outputs(track.probabilities().to_f32().values())
                }
                _ => answers.add_outputs(track.logits().values()),
            }
        }
        // Ranks depend on the recordings that are not checked.
        if !classifier.system.needs_all_recordings() {
            answers.scores.extend(pooled.iter().map(|score| score.to_f32().to_bits()));
        }
        answers
    }

    pub fn join(files: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for file in files {
            all.outputs.extend(file.outputs);
            all.scores.extend(file.scores);
        }
        all
    }

    /// The largest difference in the outputs, and what is wrong if it or the scores' is too large.
    pub fn against(
        &self,
        expected: &Self,
        precision: Precision,
        tolerance: Option<f64>,
    ) -> (f64, Option<String>) {
        let largest = values(&expected.outputs).map(f64::abs).fold(1.0, f64::max);
        let is_exact = precision == Precision::F32 && tolerance.is_none();
        let tolerance = tolerance.unwrap_or(largest * if is_exact { 1e-3 } else { 0.03 });
        let difference = largest_difference(&self.outputs, &expected.outputs);
        // A rule with a threshold can turn coarser rounding into a step in the scores.
        let of_scores =
            if is_exact { largest_difference(&self.scores, &expected.scores) } else { 0.0 };
        let fault = [("logits", difference), ("final scores", of_scores)]
            .into_iter()
            .find(|(_, gap)| *gap > tolerance)
            .map(|(what, gap)| {
                format!("its {what} are off by {gap:.2e}, and `tolerance` is {tolerance:.2e}")
            });
        (difference, fault)
    }
}

/// A system on the first of the suite's backends that loads it: in f32, one window at a time.
pub(super) struct Reference(Classifier);

impl Reference {
    pub fn load(plan: &Plan, system: &System) -> Result<Self> {
        let mut refusals = Vec::new();
        for Request { choice, .. } in &plan.requests {
            let choice = if *choice == Choice::Fastest { Choice::Auto } else { *choice };
            let plain = Request { choice, runtime: Runtime::default() };
            let requests = system.models().into_iter().map(|configured| {
                let own =
                    plain.for_model(configured.models.first(), &configured.setting, &plan.env)?;
                Ok(Request { choice: own.choice, ..plain })
            });
            match Classifier::load_each(
                system.clone(),
                &requests.collect::<Result<Vec<_>>>()?,
                &plan.env,
            ) {
                Ok(classifier) => return Ok(Self(classifier)),
                Err(error) => refusals.push(error),
            }
        }
        Err(Error::join(refusals).expect("a plan has a request"))
    }

    /// See [`Classifier::retain_scorable`].
    pub fn retain_scorable(&self, files: &mut Vec<Input>, channel: Option<usize>) -> Result<()> {
        self.0.retain_scorable(files, channel)
    }

    pub fn label(&self) -> String {
        self.0.backend()
    }

    pub fn answers(&self, inputs: &Inputs, channel: Option<usize>) -> Result<Answers> {
        let classifier = &self.0;
        match inputs {
            Inputs::Windows { models, .. } => {
                let mut answers = Answers::default();
                for (configured, pipeline) in
                    classifier.system.models().into_iter().zip(classifier.pipelines())
                {
                    let outputs = pipeline
                        .loaded()
                        .outputs(&ModelInputs::find(models, configured).features)?;
                    answers.add_outputs(outputs.values());
                    pipeline.loaded().logits(outputs)?;
                }
                Ok(answers)
            }
            Inputs::Files { files, checked, .. } => {
                let inputs: Vec<Input> =
                    files[..*checked].iter().map(|file| Input::probe(file)).collect();
                let (_, files) = classifier.time_files(&inputs, channel, |file, pooled| {
                    Answers::of_file(classifier, file, pooled)
                })?;
                Ok(Answers::join(files))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(outputs: &[f32], precision: Precision, tolerance: Option<f64>) -> Option<String> {
        let (mut ours, mut expected) = (Answers::default(), Answers::default());
        ours.add_outputs(outputs);
        expected.add_outputs(&[5.0, -10.0]);
        ours.against(&expected, precision, tolerance).1
    }

    #[test]
    fn the_tolerance_follows_the_precision_and_never_lets_nan_or_a_short_answer_through() {
        assert_eq!(fault(&[5.001, -10.0], Precision::F32, None), None);
        assert!(fault(&[5.1, -10.0], Precision::F32, None).unwrap().contains("1.00e-1"));
        assert_eq!(fault(&[5.1, -10.0], Precision::Bf16, None), None);
        assert_eq!(fault(&[6.0, -10.0], Precision::F32, Some(2.0)), None);
        assert!(fault(&[f32::NAN, -10.0], Precision::Bf16, Some(1000.0)).is_some());
        assert!(fault(&[5.0], Precision::F32, None).is_some());
    }
}
