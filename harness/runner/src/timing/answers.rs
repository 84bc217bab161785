//! What a contestant answered, against what the reference engine answers.

use chorus_core::backend::Precision;
use chorus_core::{Error, Matrix, Result, Score};
use chorus_infer::engines::{Changes, Choice, Request, Runtime, is_quantised};
use chorus_infer::inputs::Input;
use chorus_infer::{Classifier, ScoredFile};
use chorus_model::{Emits, System};
use chorus_record::Work;
use serde::{Deserialize, Serialize};

use super::inputs::{Inputs, ModelInputs};
use crate::Plan;

/// Values are kept as their bits, because JSON has no NaN.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Answers {
    /// The networks' own outputs, each list with its model's place in the system.
    outputs: Vec<(usize, Vec<u32>)>,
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
    pub fn add_outputs(&mut self, model: usize, outputs: &[f32]) {
        self.outputs.push((model, outputs.iter().map(|value| value.to_bits()).collect()));
    }

    /// The outputs of the models that `is_meant`, end to end.
    fn outputs_of(&self, is_meant: impl Fn(usize) -> bool) -> Vec<u32> {
        let meant = self.outputs.iter().filter(|(model, _)| is_meant(*model));
        meant.flat_map(|(_, outputs)| outputs).copied().collect()
    }

    /// One file's: each model's outputs, and the system's pooled scores.
    pub fn of_file(classifier: &Classifier, file: &ScoredFile<'_>, pooled: &[Score]) -> Self {
        let mut answers = Self::default();
        for (track, loaded) in classifier.model_tracks(file) {
            let model = classifier.pipelines().position(|one| std::ptr::eq(one.loaded(), loaded));
            let model = model.expect("it is one of the classifier's");
            // The logit of a probability near 0 or 1 would magnify its rounding.
            match loaded.model.card.emits {
                Some(Emits::Probabilities) => {
                    answers.add_outputs(model, track.probabilities().to_f32().values())
                }
                _ => answers.add_outputs(model, track.logits().values()),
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

    /// What is wrong if the outputs or the scores differ too much. The outputs of the models that are
    /// `judged_apart` do not count.
    fn fault(
        &self,
        expected: &Self,
        judged_apart: &[usize],
        precision: Precision,
        tolerance: Option<f64>,
    ) -> Option<String> {
        let [ours, theirs] =
            [self, expected].map(|side| side.outputs_of(|model| !judged_apart.contains(&model)));
        let largest = values(&theirs).map(f64::abs).fold(1.0, f64::max);
        let is_exact = precision == Precision::F32 && tolerance.is_none();
        let tolerance = tolerance.unwrap_or(largest * if is_exact { 1e-3 } else { 0.03 });
        let difference = largest_difference(&ours, &theirs);
        // A rule with a threshold can turn coarser rounding into a step in the scores.
        let of_scores = if is_exact && judged_apart.is_empty() {
            largest_difference(&self.scores, &expected.scores)
        } else {
            0.0
        };
        [("logits", difference), ("final scores", of_scores)]
            .into_iter()
            .find(|(_, gap)| *gap > tolerance)
            .map(|(what, gap)| {
                format!("its {what} are off by {gap:.2e}, and `tolerance` is {tolerance:.2e}")
            })
    }
}

/// How a contestant's answers compare with the reference's.
pub(super) struct Verdict {
    /// The largest in any output.
    pub difference: f64,
    pub fault: Option<String>,
    /// For one that passed with decisions, and not outputs, like the reference's.
    pub remark: Option<String>,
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

    /// A quantised network is judged by its decisions, unless the suite gives a `tolerance`.
    pub fn judge(
        &self,
        given: &Answers,
        expected: &Answers,
        work: Work,
        precision: Precision,
        tolerance: Option<f64>,
    ) -> Verdict {
        let all = |answers: &Answers| answers.outputs_of(|_| true);
        let difference = largest_difference(&all(given), &all(expected));
        let fault = given.fault(expected, &[], precision, tolerance);
        if tolerance.is_some() || difference == 0.0 || difference.is_infinite() {
            return Verdict { difference, fault, remark: None };
        }
        let (mut quantised, mut changes) = (Vec::new(), Vec::new());
        for (model, loaded) in self.0.pipelines().map(|pipeline| pipeline.loaded()).enumerate() {
            if !is_quantised(&loaded.model) {
                continue;
            }
            let rows = |answers: &Answers| {
                let outputs =
                    answers.outputs_of(|own| own == model).into_iter().map(f32::from_bits);
                match work {
                    Work::Latency => {
                        loaded.rows_of_frames(Matrix::new(loaded.width(), outputs.collect()))
                    }
                    Work::Throughput => Matrix::new(loaded.model.classes.len(), outputs.collect()),
                }
            };
            quantised.push(model);
            changes.push(Changes::between(&loaded.model, &rows(given), &rows(expected)));
        }
        let of_floats = given.fault(expected, &quantised, precision, tolerance);
        let count = |part: fn(&Changes) -> usize| changes.iter().map(part).sum::<usize>();
        let remark = match (count(|one| one.changed), count(|one| one.rows)) {
            (0, rows) => format!("all {rows} agree with the reference's"),
            (changed, rows) => {
                format!("{changed} of {rows} differ from the reference's, in close calls")
            }
        };
        Verdict {
            difference,
            fault: of_floats.or_else(|| changes.iter().find_map(Changes::beyond_rounding)),
            remark: (count(|one| one.rows) > 0)
                .then(|| format!("a quantised network is judged by its decisions, and {remark}")),
        }
    }

    pub fn answers(&self, inputs: &Inputs, channel: Option<usize>) -> Result<Answers> {
        let classifier = &self.0;
        match inputs {
            Inputs::Windows { models, .. } => {
                let mut answers = Answers::default();
                let members = classifier.system.models().into_iter().zip(classifier.pipelines());
                for (model, (configured, pipeline)) in members.enumerate() {
                    let outputs = pipeline
                        .loaded()
                        .outputs(&ModelInputs::find(models, configured).features)?;
                    answers.add_outputs(model, outputs.values());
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
        ours.add_outputs(0, outputs);
        expected.add_outputs(0, &[5.0, -10.0]);
        ours.fault(&expected, &[], precision, tolerance)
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
