//! Whether a finished folder still holds the model that its record tells of.

use std::fmt::Display;

use chorus_core::{Error, Matrix, Result, list_some};
use chorus_eval::Metric;
use chorus_graph::Graph;
use chorus_infer::Classifier;
use chorus_infer::embed::Embedder;
use chorus_infer::engines::LoadedModel;
use chorus_model::Windows;
use chorus_model::training::TrainingRecord;

use super::Validation;
use super::job::{Job, JobOutcome, LoadedMethod};
use super::matcher::MatcherMethod;
use crate::matcher::Matcher;

/// Engines and processors round differently, but by less than this share of a figure.
const TOLERANCE: f64 = 2e-3;

fn is_near(one: f64, other: f64) -> bool {
    (one - other).abs() <= TOLERANCE * one.abs().max(0.05)
}

impl Job<'_> {
    /// `record` is the folder's own, and has this job's key. Refuses a model that was altered.
    pub(super) fn verify(
        &self,
        method: &LoadedMethod<'_>,
        record: Box<TrainingRecord>,
    ) -> Result<JobOutcome> {
        let altered = self.folder.altered_files(&record);
        if !altered.is_empty() {
            return Err(self.altered(format!("{} changed since", list_some(altered, 5))));
        }
        let is_verified =
            !record.model_files.is_empty() || self.verify_by_trying(method, &record)?;
        Ok(if is_verified { JobOutcome::UpToDate(record) } else { JobOutcome::Unverified })
    }

    fn altered(&self, evidence: impl Display) -> Error {
        Error::input(format!("this is not the model that was trained here: {evidence}"))
            .in_file(self.folder.path)
            .help("pass --overwrite to train it again, or choose another folder with --out")
    }

    /// For a record without digests. False if it has no validation score to try the weights by.
    fn verify_by_trying(&self, method: &LoadedMethod<'_>, record: &TrainingRecord) -> Result<bool> {
        let dataset = &self.recipe.dataset;
        let classifier =
            Classifier::open(self.folder.path, Windows::for_dataset(dataset), self.env).map_err(
                |error| {
                    error
                        .context(format!("cannot check the model in {}", self.name()))
                        .help("pass --overwrite to train it again")
                },
            )?;
        let loaded = classifier.pipelines().next().expect("a folder holds a model").loaded();
        let classes = match (method, dataset.positive) {
            (LoadedMethod::Matcher(_), Some(positive)) => &dataset.classes[positive..=positive],
            _ => &dataset.classes[..],
        };
        if classifier.classes() != classes {
            return Err(self.altered("its labels are not the dataset's"));
        }
        if loaded.model.front_end.fingerprint() != method.front_end().fingerprint() {
            return Err(self.altered("its card has another front end than the recipe"));
        }
        match method {
            LoadedMethod::Matcher(matcher) => self.fit_again(matcher, loaded).map(|()| true),
            _ => self.validate_again(&classifier, loaded, record),
        }
    }

    fn validate_again(
        &self,
        classifier: &Classifier,
        loaded: &LoadedModel,
        record: &TrainingRecord,
    ) -> Result<bool> {
        let recorded = record.scores.get(&Metric::LogLoss.name());
        let Some((recordings, recorded)) = self.validation.as_ref().zip(recorded) else {
            return Ok(false);
        };
        let embedder =
            Embedder::outputs(classifier.pipelines().next().expect("a folder holds a model"));
        let (width, activation) = (embedder.width(), loaded.model.activation);
        let (dataset, pooling) = (&self.recipe.dataset, classifier.system.pooling());
        let validation =
            Validation::new(dataset, recordings, embedder, activation, pooling, self.env)?;
        let predict = |outputs: &[f32]| loaded.logits(Matrix::new(width, outputs.to_vec()));
        let loss = validation.scores_of(&[Metric::LogLoss], predict)?[0];
        if is_near(*recorded, loss) {
            return Ok(true);
        }
        Err(self.altered(format!(
            "its log loss on validation is {loss:.4}, and its record says {recorded:.4}"
        )))
    }

    /// Fitting a matcher takes no longer than validating one.
    fn fit_again(&self, method: &MatcherMethod, loaded: &LoadedModel) -> Result<()> {
        let numbers = |graph: &Graph| {
            let Matcher { standardizer, references, threshold, slope } = Matcher::of(graph)?;
            Some(
                [standardizer.mean, standardizer.scale, references, vec![threshold, slope]]
                    .concat(),
            )
        };
        let fitted = method.train(self, TrainingRecord::default())?;
        let fitted = numbers(&Graph::from_bytes(&fitted.files[0].1)?).expect("it is a matcher");
        let is_same = |stored: Vec<f32>| {
            let mut pairs = stored.iter().zip(&fitted);
            stored.len() == fitted.len()
                && pairs.all(|(stored, fitted)| is_near((*stored).into(), (*fitted).into()))
        };
        if loaded.model.graph()?.as_ref().and_then(numbers).is_some_and(is_same) {
            Ok(())
        } else {
            Err(self.altered("its weights are not those that the recordings give"))
        }
    }
}
