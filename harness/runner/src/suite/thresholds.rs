//! A suite's `[thresholds]` table.

use chorus_core::written::{OneOrMany, SplitName, within};
use chorus_core::{Error, Result};
use chorus_record::ThresholdTarget;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ThresholdsSpec {
    /// The splits on which each class's threshold is fitted.
    #[serde(default)]
    pub tune_on: OneOrMany<SplitName>,
    /// In place of `tune_on`: tables or folders of detections that were marked right or wrong.
    #[serde(default)]
    pub checked: OneOrMany<String>,
    /// The headings of those tables, where they are not the usual ones.
    #[serde(default)]
    pub columns: CheckedColumns,
    /// The target. With none of these, it is the best F1.
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub false_alarms_per_hour: Option<f64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckedColumns {
    pub class: Option<String>,
    pub score: Option<String>,
    /// Whether the detection is right.
    pub verdict: Option<String>,
    /// In place of `verdict`: the class that was really heard.
    pub true_class: Option<String>,
    /// Detections that share a value here may be wrong together. By default, the recording.
    pub group: Option<String>,
}

impl ThresholdsSpec {
    pub(crate) fn is_from_checked(&self) -> bool {
        !self.checked.is_empty()
    }

    /// Checks the whole table.
    pub(crate) fn target(&self) -> Result<ThresholdTarget> {
        let refuse = |cause: &str, help: &str| Err(Error::input(cause).help(help));
        if self.tune_on.is_empty() == self.checked.is_empty() {
            return refuse(
                "[thresholds] needs either `tune_on` or `checked`",
                "add `tune_on = \"validation\"`, or name a table of checked detections with `checked`",
            );
        }
        let target = match (self.precision, self.recall, self.false_alarms_per_hour) {
            (None, None, None) => ThresholdTarget::BestF1,
            (Some(precision), None, None) => {
                ThresholdTarget::Precision(share("precision", precision)?)
            }
            (None, Some(recall), None) => ThresholdTarget::Recall(share("recall", recall)?),
            (None, None, Some(rate)) => {
                within("false_alarms_per_hour", rate, 0.0001..=1e6)?;
                ThresholdTarget::FalseAlarmsPerHour(rate)
            }
            _ => {
                return refuse(
                    "one threshold cannot be fitted for two targets",
                    "keep one of `precision`, `recall` and `false_alarms_per_hour`; the report gives what follows from it",
                );
            }
        };
        match target {
            _ if !self.is_from_checked() => Ok(target),
            ThresholdTarget::Precision(share) => Ok(ThresholdTarget::ChanceOfBeingRight(share)),
            _ => refuse(
                "checked detections say nothing of what was missed, nor of the hours heard, so their target is `precision`",
                "write `precision = 0.9`, or fit on a labelled split with `tune_on`",
            ),
        }
    }
}

fn share(key: &str, share: f64) -> Result<f64> {
    if share == 1.0 {
        let error = Error::input(format!("no amount of data can show a {key} of 1 on new data"));
        return Err(error.help("ask for 0.99, which takes 99 examples of a class").at(key));
    }
    within(key, share, 0.01..=0.9999).map(|()| share)
}
