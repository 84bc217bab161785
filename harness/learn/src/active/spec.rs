//! A suite's `[active_learning]` table, as written.

use chorus_core::written::{OneOrMany, distinct, within};
use chorus_core::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Strategy;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ActiveLearningSpec {
    /// The class that is sought; a binary dataset's positive class unless given.
    pub positive: Option<String>,
    pub mode: Mode,
    pub strategies: OneOrMany<Strategy>,
    /// The pool is thinned until this share of it is positive.
    pub prevalence: Option<f64>,
    pub seeds: usize,
    pub start_positives: usize,
    pub start_negatives: usize,
    /// The most rounds.
    pub rounds: usize,
    /// The clips labelled in a round.
    pub batch: usize,
    /// The rounds without progress after which a seed stops.
    pub patience: usize,
    /// The rise in F1 that counts as progress.
    pub min_gain: Option<f64>,
    /// The share of the groups that is held out to measure F1.
    pub test_share: f64,
    pub learner: LearnerSpec,
}

/// What the labelling is for, which decides when it stops.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Finding positives.
    Search,
    /// Training a good detector.
    Label,
}

/// A small CNN, or with `backbone` a linear layer on embeddings.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LearnerSpec {
    pub backbone: Option<String>,
    pub embedding: Option<String>,
    pub seconds: Option<f64>,
    pub band_hz: Option<[f64; 2]>,
    /// The spectrogram's mels and frames.
    pub size: Option<[usize; 2]>,
    pub channels: Option<Vec<usize>>,
    /// The steps of training after each round.
    pub steps: Option<usize>,
    pub learning_rate: Option<f64>,
}

impl Default for ActiveLearningSpec {
    fn default() -> Self {
        Self {
            positive: None,
            mode: Mode::Search,
            strategies: OneOrMany(vec![Strategy::Random, Strategy::Entropy, Strategy::TopScore]),
            prevalence: None,
            seeds: 5,
            start_positives: 20,
            start_negatives: 20,
            rounds: 25,
            batch: 50,
            patience: 5,
            min_gain: None,
            test_share: 0.2,
            learner: LearnerSpec::default(),
        }
    }
}

impl ActiveLearningSpec {
    pub(super) fn check(&self) -> Result<()> {
        let refuse = |key, cause, help| Err(Error::input(cause).help(help).at(key));
        if self.strategies.is_empty() {
            return refuse("strategies", "`strategies` is empty", "name one, or remove the key");
        }
        if self.mode == Mode::Label && self.test_share == 0.0 {
            return refuse(
                "test_share",
                "`label` mode stops by the F1 on held-out clips, and there are none",
                "raise `test_share`",
            );
        }
        if self.mode == Mode::Search && self.min_gain.is_some() {
            return refuse(
                "min_gain",
                "`min_gain` has no effect in `search` mode",
                "remove it, or set mode = \"label\"",
            );
        }
        distinct("strategies", &self.strategies)?;
        within("prevalence", self.prevalence.unwrap_or(0.5), 1e-6..=0.99)?;
        within("seeds", self.seeds, 1..=1000)?;
        within("start_positives", self.start_positives, 1..=1_000_000)?;
        within("start_negatives", self.start_negatives, 1..=1_000_000)?;
        within("rounds", self.rounds, 1..=1000)?;
        within("batch", self.batch, 1..=100_000)?;
        within("patience", self.patience, 1..=1000)?;
        within("min_gain", self.min_gain.unwrap_or(0.0), 0.0..=1.0)?;
        within("test_share", self.test_share, 0.0..=0.9)
    }
}

impl LearnerSpec {
    pub(super) fn check(&self) -> Result<()> {
        let of_cnn = [
            ("seconds", self.seconds.is_some()),
            ("band_hz", self.band_hz.is_some()),
            ("size", self.size.is_some()),
            ("channels", self.channels.is_some()),
        ];
        if let Some((key, _)) =
            of_cnn.into_iter().find(|(_, is_set)| *is_set && self.backbone.is_some())
        {
            let error = Error::input(format!(
                "`{key}` has no effect with a backbone, whose own card sets the front end"
            ));
            return Err(error.help(format!("remove `{key}`")).at(key));
        }
        if self.embedding.is_some() && self.backbone.is_none() {
            return Err(Error::input(
                "`embedding` names a value of the backbone, and there is none",
            )
            .help("add `backbone`, or remove `embedding`")
            .at("embedding"));
        }
        if let Some(band) = self.band_hz {
            chorus_audio::check_band(band).map_err(|error| error.at("band_hz"))?;
        }
        for side in self.size.iter().flatten() {
            within("size", *side, 8..=1024)?;
        }
        for channels in self.channels.iter().flatten() {
            within("channels", *channels, 1..=1024)?;
        }
        within("seconds", self.seconds.unwrap_or(1.0), 0.001..=600.0)?;
        within("steps", self.steps.unwrap_or(1), 1..=100_000)?;
        within("learning_rate", self.learning_rate.unwrap_or(1.0), 1e-9..=1.0)
    }
}
