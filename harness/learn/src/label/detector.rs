//! From the answers to a model folder.
//!
//! The random sample tells how many of the unsearched windows to flag. The detector then learns from
//! all the answers, and from the windows beyond twice that number as likely negatives, and gets the
//! threshold at which it flags as many.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use chorus_core::files::{direct_path, folder_name, hash_file};
use chorus_core::written::to_json;
use chorus_core::{Error, FolderLock, Key, Result};
use chorus_eval::thresholds::Fit;
use chorus_infer::Env;
use chorus_model::training::{Digests, TrainingRecord, digest_of};
use rayon::prelude::*;
use serde_json::json;

use super::committee::Committee;
use super::sample::{ADVISED_SAMPLE, Sample};
use super::{Candidates, Progress};
use crate::active::LearnerInput;
use crate::recipe::folder::{ModelFolder, TrainedModel};

/// How far above all other logits a threshold lies that nothing should reach.
const MARGIN: f32 = 1.0;

/// Where a detector is to go.
pub struct DetectorFolder {
    pub path: PathBuf,
    overwrite: bool,
}

impl DetectorFolder {
    /// Refuses a folder that is in use, before hours of audio are read. Writes nothing.
    pub fn at(path: &Path, overwrite: bool) -> Result<Self> {
        let folder = Self { path: direct_path(path).to_owned(), overwrite };
        folder.check().map(|()| folder)
    }

    fn check(&self) -> Result<()> {
        let refuse = |cause, help| Err(Error::input(cause).in_file(&self.path).help(help));
        if self.path.is_file() {
            return refuse("this is a file", "name a folder for the detector");
        }
        if !self.overwrite && !(ModelFolder { path: &self.path }).is_empty() {
            let help = "choose another, or pass --overwrite to replace the model in it";
            return refuse("this folder is not empty", help);
        }
        Ok(())
    }
}

/// What a detector was made from. The counts are of windows, but for the examples.
pub struct DetectorSummary {
    /// One line on its front end.
    pub input: String,
    pub yes: usize,
    pub no: usize,
    pub examples: usize,
    pub likely_negatives: usize,
    /// The answers that set the threshold.
    pub sampled: usize,
    /// The different windows to which no answer of the search applies.
    pub unsearched: usize,
    /// Those of them that reach the threshold.
    pub flagged: usize,
    /// The 95% interval of how many should, where the sample gives one.
    pub flagged_range: Option<[usize; 2]>,
    pub warnings: Vec<String>,
}

impl Candidates {
    /// Trains a detector, and writes it as a model whose threshold is a score of 0.5.
    pub fn write_detector(&self, folder: &DetectorFolder, env: &Env) -> Result<DetectorSummary> {
        env.install(|| {
            let (model, summary) = self.train_detector(env)?;
            let lock = FolderLock::take(&folder.path)?;
            folder.check()?;
            let title = format!("Detects {}, from a score of 0.5.", self.answer_file.class);
            ModelFolder { path: &folder.path }.write_model(&lock, model, Some(&title))?;
            Ok(summary)
        })
    }

    fn train_detector(&self, env: &Env) -> Result<(TrainedModel, DetectorSummary)> {
        let answers = self.answer_file.read()?;
        let Progress { known, unlabelled, .. } = self.progress(&answers);
        let sample = self.sample(&answers, env)?;
        let flagged = self.count_to_flag(&sample, unlabelled.is_empty())?;
        let ranked = &sample.ranking.windows;
        let unlabelled = HashSet::<usize>::from_iter(unlabelled);
        // Many of the windows just below the flagged ones hold a faint call.
        let doubtful = flagged.min((ranked.len() - flagged) / 2);
        let mut likely_negatives = ranked[flagged + doubtful..].to_vec();
        likely_negatives.retain(|window| unlabelled.contains(window));
        let positives = Vec::from_iter(known.iter().filter(|own| own.1).map(|own| own.0));
        if likely_negatives.is_empty() && positives.len() == known.len() {
            return Err(Error::input(
                "every clip holds the class, so a detector has nothing to tell it from",
            )
            .help("add recordings without it to the folder"));
        }
        let (parts, seed) = ((&self.setup, &self.features), self.settings.seed.derive("detector"));
        let mut committee = Committee::train(parts, &known, &likely_negatives, seed, env)?;
        let threshold = if flagged > 0 {
            below_the_highest(committee.logits(ranked)?, flagged)
        } else {
            let negatives = known.iter().filter(|own| !own.1).map(|own| own.0);
            let rest = if ranked.is_empty() { negatives.collect() } else { ranked.clone() };
            above_the_rest(&committee.logits(&rest)?, &committee.logits(&positives)?)
        };

        let examples = self.features.items.len() - self.windows;
        let reaching = |score| sample.ranking.reaching(score);
        let summary = DetectorSummary {
            input: self.setup.embedder().front_end().summary(),
            yes: positives.len() - examples,
            no: known.len() - positives.len(),
            examples,
            likely_negatives: likely_negatives.len(),
            sampled: sample.checked.len(),
            unsearched: ranked.len(),
            flagged,
            flagged_range: sample.fit.range.map(|(low, high)| [reaching(high), reaching(low)]),
            warnings: doubts(&sample, flagged),
        };
        let (file, card) = committee.model(threshold, self.standardizer.as_ref())?;
        let record = self.record(&summary, &file.1)?;
        let classes = vec![self.answer_file.class.clone()];
        Ok((TrainedModel { files: vec![file], card, classes, record }, summary))
    }

    /// Refuses a sample that cannot tell.
    fn count_to_flag(&self, sample: &Sample, is_all_answered: bool) -> Result<usize> {
        let Sample { checked, unplaced, fit, .. } = sample;
        let yes = checked.iter().filter(|window| window.is_true).count();
        if is_all_answered {
            return Ok(yes);
        }
        let is_rising = fit.regression.is_some_and(|regression| regression.slope > 0.0);
        match fit.fit {
            Fit::TooFew { needed } => {
                let mut cause = format!(
                    "the threshold is set on a random sample, which has {} of the {needed} answers that it needs",
                    checked.len()
                );
                if *unplaced > 0 {
                    cause += &format!("; {}", unplaced_answers(*unplaced));
                }
                Err(Error::input(cause).in_file(&self.answer_file.path).help(format!(
                    "press S on the page, or export batches with --sample; {ADVISED_SAMPLE} answers are advised"
                )))
            }
            Fit::At(_) if !is_rising => Err(Error::input(format!(
                "{yes} of the random sample's {} clips are a yes, and higher scores are no likelier to be",
                checked.len()
            ))
            .help("go on with the search, and check --band; the class should be absent from most of the audio")),
            _ => Ok(sample.flagged().expect("there are enough answers")),
        }
    }

    /// Every recording counts as learned from, since its unanswered windows were likely negatives.
    fn record(&self, summary: &DetectorSummary, network: &[u8]) -> Result<TrainingRecord> {
        let digests = self.paths.par_iter().map(|path| hash_file(path).map(digest_of));
        let mut learned_files = Digests(digests.collect::<Result<_>>()?);
        if let LearnerInput::Backbone(backbone) = &self.setup.input {
            let model = &backbone.embedder.pipeline().loaded().model;
            let earlier = TrainingRecord::read(model.record_folder())?.unwrap_or_default();
            learned_files.0.extend(earlier.learned_files.0);
        }
        let DetectorSummary { yes, no, examples, likely_negatives, .. } = *summary;
        Ok(TrainingRecord {
            key: Key::of(blake3::hash(network)).hex(),
            seed: self.settings.seed.0,
            examples: yes + no + examples + likely_negatives,
            epochs: 1,
            recipe: json!({
                "learner": to_json(&self.settings.learner),
                "yes": yes,
                "no": no,
                "examples": examples,
                "sampled": summary.sampled,
                "unsearched": summary.unsearched,
                "flagged": summary.flagged,
            }),
            learned_files,
            ..TrainingRecord::named(&folder_name(&self.answer_file.root))
        })
    }
}

fn unplaced_answers(count: usize) -> String {
    format!(
        "{count} of its answers do not count, as the search has answered those clips too, or their files or --seconds or --backbone have changed"
    )
}

fn doubts(sample: &Sample, flagged: usize) -> Vec<String> {
    let mut doubts = Vec::new();
    if sample.unplaced > 0 {
        doubts.push(format!("in the random sample, {}", unplaced_answers(sample.unplaced)));
    }
    if flagged == 0 && !sample.ranking.windows.is_empty() {
        doubts.push("the random sample shows hardly any of the class in the audio that the search left, so the threshold lies above all of it".into());
    } else if sample.fit.range.is_none() && sample.checked.len() < sample.ranking.windows.len() {
        doubts.push("the random sample puts no bounds on the threshold; more of its batches would make it surer".into());
    }
    doubts
}

/// A threshold that the `count` highest of the `logits` reach, halfway down to the next.
fn below_the_highest(mut logits: Vec<f32>, count: usize) -> f32 {
    logits.sort_by(|one, other| other.total_cmp(one));
    let last = logits[count - 1];
    logits.get(count).map_or(last - MARGIN, |next| next.midpoint(last))
}

/// A threshold that none of the `rest` reaches, halfway up to the next of the `positives`.
fn above_the_rest(rest: &[f32], positives: &[f32]) -> f32 {
    let highest = rest.iter().copied().fold(f32::MIN, f32::max);
    let next = positives.iter().copied().filter(|logit| *logit > highest).reduce(f32::min);
    next.map_or(highest + MARGIN, |next| next.midpoint(highest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_lies_halfway_between_what_it_parts() {
        let logits = [1.0, -3.0, 4.0, 0.0];
        assert_eq!(
            [1, 3, 4].map(|count| below_the_highest(logits.into(), count)),
            [2.5, -1.5, -4.0]
        );
        assert_eq!(above_the_rest(&logits, &[9.0, 2.0, 6.0]), 5.0);
        assert_eq!(above_the_rest(&logits, &[2.0]), 5.0);
    }
}
