//! A suite file as written.

use chorus_audio::{ChainSpec, Colour, PerturbSpec};
use chorus_core::backend::{Device, Precision};
use chorus_core::{Error, Result};
use chorus_ensemble::Hierarchy;
use chorus_eval::Metric;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ablation::AblationSpec;
use crate::active::ActiveLearningSpec;
use crate::gates::GateSpec;
use crate::timing::{LatencySpec, ThroughputSpec};
use crate::written::{OneOrMany, SplitName, distinct, within};

pub const MAX_BATCH: usize = 4096;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = crate::schemas::Alias("backends", "backend"))]
pub struct Suite {
    pub title: Option<String>,
    pub dataset: String,
    #[serde(default)]
    pub split: OneOrMany<SplitName>,
    #[serde(default)]
    pub models: OneOrMany<String>,
    #[serde(default)]
    pub ensembles: OneOrMany<String>,
    pub metrics: Option<OneOrMany<Metric>>,
    #[serde(default)]
    pub seed: u64,
    #[serde(default, alias = "backend")]
    pub backends: OneOrMany<String>,
    #[serde(default)]
    pub precision: OneOrMany<Precision>,
    #[serde(default)]
    pub device: Device,
    #[serde(default = "one")]
    pub batch: usize,
    #[serde(default = "default_resamples")]
    pub resamples: usize,
    #[serde(default = "default_threshold")]
    pub threshold: f32,
    #[serde(default = "default_hierarchy_threshold")]
    pub hierarchy_threshold: f32,
    #[serde(default)]
    pub slices: OneOrMany<String>,
    #[serde(default)]
    pub calibrate_on: OneOrMany<SplitName>,
    /// How often each random perturbation is drawn; also the default for `[noise]`.
    #[serde(default = "one")]
    pub repeats: usize,
    pub noise: Option<NoiseSpec>,
    #[serde(default)]
    pub perturb: Vec<PerturbSpec>,
    #[serde(default)]
    pub chain: Vec<ChainSpec>,
    pub latency: Option<LatencySpec>,
    pub throughput: Option<ThroughputSpec>,
    pub ablation: Option<AblationSpec>,
    pub active_learning: Option<ActiveLearningSpec>,
    #[serde(default)]
    pub gate: Vec<GateSpec>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoiseSpec {
    #[serde(default)]
    pub kinds: OneOrMany<Colour>,
    /// Folders of recorded noise, each a condition of its folder's name.
    #[serde(default)]
    pub backgrounds: OneOrMany<String>,
    pub snr_db: OneOrMany<f64>,
    pub repeats: Option<usize>,
    pub band_hz: Option<[f64; 2]>,
}

fn one() -> usize {
    1
}

fn default_resamples() -> usize {
    1000
}

fn default_threshold() -> f32 {
    0.5
}

fn default_hierarchy_threshold() -> f32 {
    Hierarchy::DEFAULT_THRESHOLD
}

impl Suite {
    fn has_systems(&self) -> bool {
        !(self.models.is_empty() && self.ensembles.is_empty())
    }

    /// A suite that times its systems judges their answers only if it names metrics, or asks for something else that needs them.
    pub(crate) fn judges_answers(&self) -> bool {
        let is_timed = self.latency.is_some() || self.throughput.is_some();
        let needs_answers = self.metrics.is_some()
            || self.ablation.is_some()
            || self.noise.is_some()
            || !self.perturb.is_empty()
            || !self.chain.is_empty();
        self.has_systems() && (needs_answers || !is_timed)
    }

    /// The checks that need no other file.
    pub(crate) fn check(&self) -> Vec<Result<()>> {
        let has_systems = if !self.has_systems() && self.active_learning.is_none() {
            Err(Error::input("the suite has nothing to score")
                .help("add `models = [\"path/to/a/model/folder\"]`, or `ensembles`"))
        } else {
            Ok(())
        };
        let metrics: Vec<String> = self
            .metrics
            .iter()
            .flat_map(|metrics| metrics.iter().map(|metric| metric.name()))
            .collect();
        vec![
            has_systems,
            within("batch", self.batch, 1..=MAX_BATCH),
            within("resamples", self.resamples, 200..=100_000),
            within("threshold", self.threshold, 0.0..=1.0),
            within("hierarchy_threshold", self.hierarchy_threshold, 0.0..=1.0),
            within("repeats", self.repeats, 1..=1000),
            distinct("metrics", &metrics),
            distinct("backends", &self.backends),
            distinct("precision", &self.precision),
            distinct("slices", &self.slices),
        ]
    }
}

impl NoiseSpec {
    pub(crate) fn check(&self) -> Result<()> {
        if self.kinds.is_empty() && self.backgrounds.is_empty() {
            return Err(Error::input("[noise] names no noise")
                .help("add `kinds = [\"white\", \"pink\"]`, or `backgrounds = [\"a/folder\"]`"));
        }
        if !(1..=1000).contains(&self.snr_db.len()) {
            let error = Error::input(format!("`snr_db` lists {} levels", self.snr_db.len()));
            return Err(error.help("give from 1 to 1000, such as [20, 10, 0]").at("snr_db"));
        }
        self.snr_db.iter().try_for_each(|level| within("snr_db", *level, -120.0..=120.0))?;
        distinct("snr_db", &self.snr_db)?;
        within("repeats", self.repeats.unwrap_or(1), 1..=1000)?;
        self.band_hz.map_or(Ok(()), chorus_audio::check_band).map_err(|error| error.at("band_hz"))
    }
}
