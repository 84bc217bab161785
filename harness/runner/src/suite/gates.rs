//! A `[[gate]]` as written, and the rows that it picks.

use chorus_core::written::within;
use chorus_core::{Error, Result};
use chorus_eval::Metric;
use chorus_record::{CLEAN, Cell, GateRule, MetricKind, stored_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// As a `condition`, picks every one.
pub(crate) const ANY_CONDITION: &str = "*";

/// As a `class`, picks each that is true of some scored clip or window.
pub(crate) const EACH_CLASS: &str = "*";

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = chorus_core::written::Alias("threads", "workers"))]
pub struct GateSpec {
    pub metric: String,
    pub system: Option<String>,
    pub backend: Option<String>,
    /// Judges a per-class metric of this class, or with `"*"`, of each.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<String>,
    pub condition: Option<String>,
    pub snr_db: Option<f64>,
    pub batch: Option<usize>,
    #[serde(alias = "workers")]
    pub threads: Option<usize>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// How much worse than the baseline, in the metric's units.
    pub max_drop: Option<f64>,
    /// How many times worse than `against`.
    pub max_ratio: Option<f64>,
    pub against: Option<Against>,
    /// Whether an inconclusive verdict fails the run.
    #[serde(default)]
    pub strict: bool,
    /// How long a timing gate may sample one rule of one row.
    pub seconds: Option<f64>,
    /// The share of the clips that a quality gate may do without, under `skip_unreadable`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_skipped: Option<f64>,
    /// Lets `max_drop` compare times with a baseline from another kind of machine.
    #[serde(default)]
    pub any_machine: bool,
}

/// The other side of a ratio. What it leaves out is as in the gated row.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Against {
    pub system: Option<String>,
    pub backend: Option<String>,
}

impl GateSpec {
    pub(crate) fn kind(&self) -> MetricKind {
        MetricKind::of(&self.metric)
    }

    /// The metric, if the gate judges it class by class.
    pub(crate) fn class_metric(&self) -> Option<Metric> {
        match self.kind() {
            MetricKind::Quality(metric) if self.class.is_some() && metric.is_per_class() => {
                Some(metric)
            }
            _ => None,
        }
    }

    /// As the tables spell it.
    pub(crate) fn metric_name(&self) -> String {
        match self.kind() {
            MetricKind::Quality(metric) => metric.name(),
            _ => self.metric.trim().to_lowercase(),
        }
    }

    pub(crate) fn rules(&self) -> Vec<(GateRule, f64)> {
        let rules =
            [GateRule::Min, GateRule::Max, GateRule::MaxDrop, GateRule::MaxRatio].into_iter();
        let limits = [self.min, self.max, self.max_drop, self.max_ratio];
        rules.zip(limits).filter_map(|(rule, limit)| Some((rule, limit?))).collect()
    }

    /// The checks that need no other part of the suite.
    pub(crate) fn check(&self) -> Result<()> {
        let refuse =
            |key: &str, cause: &str, help: &str| Err(Error::input(cause).help(help).at(key));
        let is_timed = matches!(self.kind(), MetricKind::Timed(_));
        for (rule, limit) in self.rules() {
            within(
                &stored_name(rule),
                limit,
                if rule == GateRule::MaxRatio { 0.001..=1e6 } else { -1e12..=1e12 },
            )?;
        }
        if let MetricKind::Quality(metric) = self.kind() {
            self.rules()
                .into_iter()
                .try_for_each(|(rule, limit)| check_bound(metric, rule, limit))?;
        }
        within("seconds", self.seconds.unwrap_or(1.0), 0.01..=86_400.0)?;
        within("max_skipped", self.max_skipped.unwrap_or(0.0), 0.0..=1.0)?;
        let has_other_side = self
            .against
            .as_ref()
            .is_some_and(|other| other.system.is_some() || other.backend.is_some());
        match *self {
            _ if self.rules().is_empty() => refuse(
                "metric",
                "this gate has no rule",
                "add `min`, `max`, `max_drop` or `max_ratio`",
            ),
            Self { min: Some(min), max: Some(max), .. } if min > max => {
                refuse("min", "`min` is above `max`, so nothing can pass", "swap them")
            }
            Self { class: Some(_), .. } if self.class_metric().is_none() => refuse(
                "class",
                &format!("`{}` has no figure for each class", self.metric),
                "use `recall`, `precision`, `f1`, `average_precision` or an event metric, or remove `class`",
            ),
            Self { max_ratio: Some(_), .. } if !is_timed => refuse(
                "max_ratio",
                "`max_ratio` compares two things that are timed in one run",
                "use it with a metric such as `latency_p50_ms`; for quality, use `min` or `max_drop`",
            ),
            Self { max_ratio: Some(_), .. } if !has_other_side => refuse(
                "max_ratio",
                "`max_ratio` does not say what to compare with",
                "add `against = { system = \"NAME\" }` or `against = { backend = \"NAME\" }`",
            ),
            Self { max_ratio: None, against: Some(_), .. } => refuse(
                "against",
                "`against` is the other side of `max_ratio`",
                "add `max_ratio`; `max_drop` compares with --baseline",
            ),
            Self { seconds: Some(_), .. } if !is_timed => {
                refuse("seconds", "only a timing gate takes `seconds`", "remove `seconds`")
            }
            Self { max_skipped: Some(_), .. } if is_timed => {
                refuse("max_skipped", "a timing gate scores no clips", "remove `max_skipped`")
            }
            _ => Ok(()),
        }
    }

    /// A gate that names no condition and no SNR is for clean audio, where its metric has a meaning there.
    pub(crate) fn picks_condition(&self, name: &str, snr_db: Option<f64>) -> bool {
        let is_named = match self.condition.as_deref() {
            Some(ANY_CONDITION) => true,
            // `gain` stands for each level of its sweep, such as `gain=0.5`.
            Some(wanted) => {
                name == wanted || name.split_once('=').is_some_and(|(sweep, _)| sweep == wanted)
            }
            None => {
                name == CLEAN
                    || self.snr_db.is_some()
                    || self.kind() == MetricKind::Quality(Metric::FlipRate)
            }
        };
        is_named
            && self
                .snr_db
                .is_none_or(|wanted| snr_db.is_some_and(|own| (own - wanted).abs() < 1e-6))
    }

    pub(crate) fn picks(&self, cell: &Cell, batch: Option<usize>, threads: Option<usize>) -> bool {
        self.system.as_ref().is_none_or(|system| *system == cell.system)
            && self
                .backend
                .as_ref()
                .is_none_or(|backend| backend.eq_ignore_ascii_case(&cell.backend))
            && self.picks_condition(&cell.condition, cell.snr_db)
            && (self.batch.is_none() || self.batch == batch)
            && (self.threads.is_none() || self.threads == threads)
    }
}

/// Refuses a limit with which the gate could never fail, or never hold, such as one in percent.
fn check_bound(metric: Metric, rule: GateRule, limit: f64) -> Result<()> {
    let (least, most) = match metric {
        Metric::LogLoss | Metric::Brier | Metric::FalseAlarmsPerHour => return Ok(()),
        Metric::Mcc => (-1.0, 1.0),
        _ => (0.0, 1.0),
    };
    let is_possible = match rule {
        GateRule::Min | GateRule::Max => (least..=most).contains(&limit),
        GateRule::MaxDrop => limit.abs() < most - least,
        GateRule::MaxRatio => true,
    };
    if is_possible {
        return Ok(());
    }
    let key = stored_name(rule);
    let cause = format!(
        "`{key} = {limit}` cannot be a useful limit, as {metric} lies between {least} and {most}"
    );
    Err(Error::input(cause).help("write a share, not a percentage: 0.02 for 2%").at(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_in_percent_is_refused() {
        let check = |keys: &str| toml::from_str::<GateSpec>(keys).unwrap().check();
        for limit in ["max_drop = 2", "max_drop = 1", "min = 55", "max = 55"] {
            let error = check(&format!("metric = 'accuracy'\n{limit}")).unwrap_err();
            assert!(error.remedy().unwrap().contains("not a percentage"));
        }
        check("metric = 'log_loss'\nmax = 2").unwrap();
    }

    #[test]
    fn conditions_are_picked_by_name_sweep_or_level_and_are_clean_by_default() {
        let all = [(CLEAN, None), ("pink", Some(0.0)), ("pink", Some(10.0)), ("gain=0.5", None)];
        let picked = |keys: &str| {
            let gate: GateSpec = toml::from_str(&format!("metric = 'accuracy'\n{keys}")).unwrap();
            all.map(|(name, snr_db)| u8::from(gate.picks_condition(name, snr_db)))
        };
        assert_eq!(picked(""), [1, 0, 0, 0]);
        assert_eq!(picked("condition = 'pink'"), [0, 1, 1, 0]);
        assert_eq!(picked("snr_db = 10"), [0, 0, 1, 0]);
        assert_eq!(picked("condition = 'gain'"), [0, 0, 0, 1]);
        assert_eq!(picked("condition = '*'"), [1, 1, 1, 1]);
    }
}
