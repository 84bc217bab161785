//! An ensemble file's `[cascade]` as written.

use std::collections::BTreeMap;

use chorus_core::backend::Precision;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::MemberSpec;
use crate::spec::is_one;

/// Runs an ensemble in stages, which a window leaves as soon as its answer is safe.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CascadeSpec {
    #[serde(default)]
    pub per: Per,
    /// By default the top class for softmax scores, and the calls for sigmoid ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
    /// The score from which a class counts as called, unless a rule gives it its own. It is 0.5 by
    /// default where calls are the answer, and else counts only if it is given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    /// The members that these leave out, or run only in another form, make a last stage.
    #[serde(rename = "stage")]
    pub stages: Vec<StageSpec>,
}

/// What must not change when a window leaves early.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    /// The class with the highest score.
    Top,
    /// The classes that reach their thresholds.
    Calls,
}

/// What gets one answer, and so what leaves a cascade.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Per {
    #[default]
    Window,
    /// A whole recording, by its pooled scores.
    Clip,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a table such as { member = 1, margin = 2.0 }")]
pub struct StageSpec {
    /// The member that joins the average, counted from 1. It replaces any earlier form of itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<usize>,
    /// The path of a model that runs in that member's place. Without `member`, it stands in for
    /// the whole ensemble.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub precision: Option<Precision>,
    /// The windows in each call of the engine; 1 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<usize>,
    /// The share that the last stand-in's logits take from the members' so far, as a guess at the
    /// members that have not run.
    #[serde(skip_serializing_if = "is_zero")]
    pub stand_in_share: f64,
    /// Divides the logits so far, to put them on the whole ensemble's scale.
    #[serde(skip_serializing_if = "is_one")]
    pub temperature: f64,
    /// The margin, in logits, from which an answer is safe. Without one, nothing leaves here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub margin: Option<f64>,
    /// Where calls are the answer, the margin that a called class needs in place of that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_margin: Option<f64>,
    /// In place of `margin`, by class; where the top class is the answer, by that class.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub class_margins: BTreeMap<String, f64>,
    /// In place of `call_margin`, by class.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub class_call_margins: BTreeMap<String, f64>,
    /// Added to the logits so far, after `temperature`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub class_offsets: BTreeMap<String, f64>,
}

fn is_zero(value: &f64) -> bool {
    *value == 0.0
}

impl Default for StageSpec {
    fn default() -> Self {
        Self {
            member: None,
            model: None,
            backend: None,
            precision: None,
            batch: None,
            stand_in_share: 0.0,
            temperature: 1.0,
            margin: None,
            call_margin: None,
            class_margins: BTreeMap::new(),
            class_call_margins: BTreeMap::new(),
            class_offsets: BTreeMap::new(),
        }
    }
}

impl StageSpec {
    /// The index of its member among `members`, unless it names none or one that is not there.
    pub fn member_index(&self, members: &[MemberSpec]) -> Option<usize> {
        self.member?.checked_sub(1).filter(|index| *index < members.len())
    }

    /// The index of the member that it runs as written, and not in another form. An engine or a
    /// batch makes no other form, as neither changes more than the rounding.
    pub fn exact_member(&self, members: &[MemberSpec]) -> Option<usize> {
        let index = self.member_index(members).filter(|_| self.model.is_none())?;
        let own = members[index].precision.unwrap_or_default();
        self.precision.is_none_or(|precision| precision == own).then_some(index)
    }
}
