//! A suite file as written.

pub mod ablation;
pub mod gates;
pub mod optimize;
pub mod thresholds;
pub mod timing;

use chorus_audio::{ChainSpec, PerturbSpec};
use chorus_core::backend::{Device, Precision};
use chorus_core::written::{OneOrMany, SplitName, distinct, within};
use chorus_core::{Error, Result, Seed};
use chorus_ensemble::Hierarchy;
use chorus_eval::Metric;
use chorus_events::Criteria;
use chorus_infer::conditions::{ConditionsSpec, NoiseSpec};
use chorus_infer::engines::MAX_BATCH;
use chorus_learn::active::ActiveLearningSpec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::ablation::AblationSpec;
use self::gates::GateSpec;
use self::optimize::OptimizeSpec;
use self::thresholds::ThresholdsSpec;
use self::timing::{LatencySpec, ThroughputSpec};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = chorus_core::written::Alias("backends", "backend"))]
pub struct Suite {
    pub title: Option<String>,
    /// A suite that measures only latency needs none.
    pub dataset: Option<String>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events: Option<Criteria>,
    pub noise: Option<NoiseSpec>,
    #[serde(default)]
    pub perturb: Vec<PerturbSpec>,
    #[serde(default)]
    pub chain: Vec<ChainSpec>,
    pub latency: Option<LatencySpec>,
    pub throughput: Option<ThroughputSpec>,
    pub ablation: Option<AblationSpec>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thresholds: Option<ThresholdsSpec>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub optimize: Option<OptimizeSpec>,
    pub active_learning: Option<ActiveLearningSpec>,
    #[serde(default)]
    pub gate: Vec<GateSpec>,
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
    pub(crate) fn conditions(&self) -> ConditionsSpec<'_> {
        ConditionsSpec {
            noise: self.noise.as_ref(),
            perturb: &self.perturb,
            chain: &self.chain,
            repeats: self.repeats,
            seed: Seed(self.seed),
        }
    }

    pub(crate) fn is_timed(&self) -> bool {
        self.latency.is_some() || self.throughput.is_some()
    }

    fn has_systems(&self) -> bool {
        !(self.models.is_empty() && self.ensembles.is_empty())
    }

    /// Thresholds from checked detections need neither a dataset nor a system.
    fn has_checked_detections(&self) -> bool {
        self.thresholds.as_ref().is_some_and(ThresholdsSpec::is_from_checked)
    }

    /// A suite that times its systems judges their answers only if it names metrics, or asks for something else that needs them.
    pub(crate) fn judges_answers(&self) -> bool {
        let needs_answers = self.metrics.is_some()
            || self.events.is_some()
            || self.ablation.is_some()
            || (self.thresholds.is_some()
                && (self.dataset.is_some() || !self.has_checked_detections()))
            || self.optimize.is_some()
            || self.noise.is_some()
            || !self.perturb.is_empty()
            || !self.chain.is_empty();
        self.has_systems() && (needs_answers || !(self.is_timed() || self.has_checked_detections()))
    }

    fn names_event_metric(&self) -> bool {
        self.metrics.iter().flat_map(|metrics| metrics.iter()).any(|metric| metric.judges_events())
    }

    /// Whether it needs each system's answers at their own times, from end to end of each recording.
    pub(crate) fn scores_events(&self) -> bool {
        let fits_false_alarms =
            self.thresholds.as_ref().is_some_and(|spec| spec.false_alarms_per_hour.is_some());
        self.events.is_some() || self.names_event_metric() || fits_false_alarms
    }

    fn check_events(&self) -> Result<()> {
        let Some(criteria) = &self.events else { return Ok(()) };
        criteria.check().map_err(|error| error.at("events"))?;
        if self.metrics.is_some() && !self.names_event_metric() {
            let error =
                Error::input("the suite has [events], but none of its `metrics` scores events");
            return Err(error
                .help("add one, such as `event_f1`, or remove the table")
                .at("metrics"));
        }
        Ok(())
    }

    fn check_dataset_is_named(&self) -> Result<()> {
        let needs_dataset = (self.latency.is_none() && !self.has_checked_detections())
            || self.judges_answers()
            || self.throughput.is_some()
            || self.active_learning.is_some();
        match self.dataset {
            None if needs_dataset => Err(Error::input("the suite names no `dataset`").help(
                "add `dataset = \"path/to/a/dataset.toml\"`; only a suite that measures nothing but [latency] needs none",
            )),
            None if !self.split.is_empty() => Err(Error::input("`split` needs a `dataset`")
                .help("name the dataset, or remove `split` to time calls on synthetic noise")
                .at("split")),
            _ => Ok(()),
        }
    }

    /// The checks that need no other file.
    pub(crate) fn check(&self) -> Vec<Result<()>> {
        let has_systems = if !self.has_systems()
            && self.active_learning.is_none()
            && !self.has_checked_detections()
        {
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
            self.check_dataset_is_named(),
            self.check_events(),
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
