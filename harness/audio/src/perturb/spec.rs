//! A suite's `[[perturb]]` and `[[chain]]` tables.

use std::path::Path;
use std::sync::Arc;

use chorus_core::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::effect::{Effect, PerturbKind};
use super::{Perturbation, Step};
use crate::check::{optional, unused};

const MAX_LEVELS: usize = 1_000;
const MAX_STEPS: usize = 32;
/// The most that the steps of a chain together may lengthen a recording.
const MAX_LENGTHENING: f64 = 16.0;

/// One kind of perturbation at a list of levels: the axis of a sweep.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PerturbSpec {
    pub kind: PerturbKind,
    pub levels: Vec<f64>,
    /// The sweep's name; its kind unless given.
    pub name: Option<String>,
    /// For `band_pass`.
    pub center_hz: Option<f64>,
    /// For `impulse_response`.
    pub folder: Option<String>,
}

/// Perturbations that are applied in turn, each by chance and at a random level.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChainSpec {
    /// The preset's name unless given.
    pub name: Option<String>,
    pub preset: Option<ChainPreset>,
    pub steps: Option<Vec<StepSpec>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChainPreset {
    /// Gain, Gaussian noise, time stretch, pitch shift and a time mask.
    Standard,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StepSpec {
    pub kind: PerturbKind,
    /// The level is drawn evenly between these two.
    pub range: [f64; 2],
    /// One unless given.
    pub probability: Option<f64>,
    pub center_hz: Option<f64>,
    pub folder: Option<String>,
}

impl PerturbSpec {
    /// One perturbation for each level. `folder` is relative to `base`.
    pub fn resolve(&self, base: &Path) -> Result<Vec<Perturbation>> {
        if !(1..=MAX_LEVELS).contains(&self.levels.len()) {
            let error = Error::input(format!("`levels` has {} values", self.levels.len()));
            return Err(error.help(format!("list from 1 to {MAX_LEVELS} levels")).at("levels"));
        }
        let family = checked_name(self.name.as_deref().unwrap_or(self.kind.name()))?;
        let effect =
            Arc::new(Effect::new(self.kind, self.center_hz, self.folder.as_deref(), base)?);
        let at_level = |(index, &level): (usize, &f64)| {
            self.kind.check_level(level).map_err(|error| error.at(index).at("levels"))?;
            if self.levels[..index].contains(&level) {
                return Err(Error::input(format!("`levels` has {level} twice"))
                    .help("remove one")
                    .at(index)
                    .at("levels"));
            }
            Ok(Perturbation {
                name: format!("{family}={level}"),
                family: family.clone(),
                axis: Some((self.kind.axis_title(), level)),
                steps: vec![Step {
                    effect: effect.clone(),
                    range: [level, level],
                    probability: 1.0,
                }],
            })
        };
        self.levels.iter().enumerate().map(at_level).collect()
    }
}

impl ChainSpec {
    /// Each step's `folder` is relative to `base`.
    pub fn resolve(&self, base: &Path) -> Result<Perturbation> {
        let (name, steps) = match (self.preset, &self.steps, &self.name) {
            (Some(ChainPreset::Standard), steps, name) => {
                unused("steps", steps, "beside `preset`")?;
                (name.as_deref().unwrap_or("standard"), standard_steps())
            }
            (None, Some(steps), Some(name)) => (name.as_str(), steps.clone()),
            (None, ..) => {
                let error = Error::input("a chain needs `preset`, or both `name` and `steps`");
                return Err(error
                    .help("write preset = \"standard\", or see docs/reference/suites.md for steps")
                    .at("steps"));
            }
        };
        if !(1..=MAX_STEPS).contains(&steps.len()) {
            let error = Error::input(format!("the chain has {} steps", steps.len()));
            return Err(error.help(format!("list from 1 to {MAX_STEPS} steps")).at("steps"));
        }
        let resolved = steps
            .iter()
            .enumerate()
            .map(|(index, step)| step.resolve(base).map_err(|error| error.at(index).at("steps")));
        let resolved = resolved.collect::<Result<_>>()?;
        let longest = |step: &StepSpec| {
            step.range.into_iter().map(|level| step.kind.time_scale(level)).fold(1.0, f64::max)
        };
        if steps.iter().map(longest).product::<f64>() > MAX_LENGTHENING {
            let error = Error::input(format!(
                "the steps can make a recording over {MAX_LENGTHENING} times as long"
            ));
            return Err(error.help("narrow the ranges of `speed` and `time_stretch`").at("steps"));
        }
        let name = checked_name(name)?;
        Ok(Perturbation { family: name.clone(), name, axis: None, steps: resolved })
    }
}

impl StepSpec {
    fn resolve(&self, base: &Path) -> Result<Step> {
        let [low, high] = self.range;
        for level in self.range {
            self.kind.check_level(level).map_err(|error| error.at("range"))?;
        }
        Ok(Step {
            range: [low.min(high), low.max(high)],
            probability: optional("probability", self.probability, 0.0..=1.0)?.unwrap_or(1.0),
            effect: Arc::new(Effect::new(self.kind, self.center_hz, self.folder.as_deref(), base)?),
        })
    }
}

fn standard_steps() -> Vec<StepSpec> {
    let step = |kind, range, probability| StepSpec {
        kind,
        range,
        probability: Some(probability),
        center_hz: None,
        folder: None,
    };
    vec![
        step(PerturbKind::Gain, [0.5, 1.5], 0.3),
        step(PerturbKind::GaussianNoise, [0.001, 0.015], 0.5),
        step(PerturbKind::TimeStretch, [0.5, 1.5], 0.3),
        step(PerturbKind::PitchShift, [-4.0, 4.0], 0.3),
        step(PerturbKind::TimeMask, [0.0, 0.02], 0.3),
    ]
}

fn checked_name(name: &str) -> Result<String> {
    match name.trim() {
        "" | "clean" => Err(Error::input(format!("a perturbation cannot be named \"{name}\""))
            .help("choose another name")
            .at("name")),
        name => Ok(name.to_owned()),
    }
}
