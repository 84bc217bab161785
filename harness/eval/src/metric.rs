//! The metrics that a suite can name, and the tasks for which each has a meaning.

use std::borrow::Cow;
use std::fmt::{self, Display};

use chorus_core::{Error, Result, Task};
use chorus_events::Scenario;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const BINARY: &[Task] = &[Task::Binary];
const MULTICLASS: &[Task] = &[Task::Multiclass];
const SINGLE_LABEL: &[Task] = &[Task::Binary, Task::Multiclass];
const MANY_CLASSES: &[Task] = &[Task::Multiclass, Task::Multilabel];
const ANY: &[Task] = &[Task::Binary, Task::Multiclass, Task::Multilabel];
/// A metric of events has a meaning for the rows of no task.
const EVENTS: &[Task] = &[];

macro_rules! metrics {
    ($($variant:ident: $name:literal, $title:literal, $tasks:expr;)+) => {
        /// A metric; `docs/reference/metrics.md` defines each.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Metric {
            $($variant,)+
            /// The true class is among this many highest scores.
            TopK(usize),
        }

        /// What an unknown name is compared with.
        const NAMES: &[&str] = &[$($name,)+ "top_3_accuracy", "top_5_accuracy"];

        impl Metric {
            /// As in suites and in the tables' `metric` column.
            pub fn name(self) -> String {
                match self {
                    $(Self::$variant => $name.to_owned(),)+
                    Self::TopK(k) => format!("top_{k}_accuracy"),
                }
            }

            /// For people, such as `Macro F1`.
            pub fn title(self) -> String {
                match self {
                    $(Self::$variant => $title.to_owned(),)+
                    Self::TopK(k) => format!("Top-{k} accuracy"),
                }
            }

            /// The inverse of [`name`](Self::name). `top5` and `top_5` are read too.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)+
                    _ => {
                        let k = name.strip_prefix("top")?.trim_start_matches('_').trim_end_matches("_accuracy");
                        k.parse().ok().filter(|k| *k > 0).map(Self::TopK)
                    }
                }
            }

            fn tasks(self) -> &'static [Task] {
                match self {
                    $(Self::$variant => $tasks,)+
                    Self::TopK(_) => MULTICLASS,
                }
            }
        }
    };
}

metrics! {
    Accuracy: "accuracy", "Accuracy", ANY;
    BalancedAccuracy: "balanced_accuracy", "Balanced accuracy", SINGLE_LABEL;
    Precision: "precision", "Precision", BINARY;
    Recall: "recall", "Recall", BINARY;
    F1: "f1", "F1", BINARY;
    Sensitivity: "sensitivity", "Sensitivity", BINARY;
    Specificity: "specificity", "Specificity", BINARY;
    MacroPrecision: "macro_precision", "Macro precision", ANY;
    MacroRecall: "macro_recall", "Macro recall", ANY;
    MacroF1: "macro_f1", "Macro F1", ANY;
    WeightedPrecision: "weighted_precision", "Weighted precision", ANY;
    WeightedRecall: "weighted_recall", "Weighted recall", ANY;
    WeightedF1: "weighted_f1", "Weighted F1", ANY;
    MicroF1: "micro_f1", "Micro F1", MANY_CLASSES;
    RowF1: "row_f1", "Row-wise F1", MANY_CLASSES;
    Mcc: "mcc", "MCC", SINGLE_LABEL;
    RocAuc: "roc_auc", "ROC-AUC", ANY;
    AveragePrecision: "average_precision", "Average precision", ANY;
    MacroAuc: "macro_auc", "Macro AUC", ANY;
    MacroAp: "macro_ap", "Macro AP", ANY;
    PaddedCmap: "padded_cmap", "Padded cmAP", MANY_CLASSES;
    LogLoss: "log_loss", "Log loss", ANY;
    Brier: "brier", "Brier score", ANY;
    Ece: "ece", "Calibration error (ECE)", ANY;
    FlipRate: "flip_rate", "Flip rate", ANY;
    EventPrecision: "event_precision", "Event-based precision", EVENTS;
    EventRecall: "event_recall", "Event-based recall", EVENTS;
    EventF1: "event_f1", "Event-based F1", EVENTS;
    SegmentPrecision: "segment_precision", "Segment-based precision", EVENTS;
    SegmentRecall: "segment_recall", "Segment-based recall", EVENTS;
    SegmentF1: "segment_f1", "Segment-based F1", EVENTS;
    Psds1: "psds1", "PSDS1", EVENTS;
    Psds2: "psds2", "PSDS2", EVENTS;
    OverlapRecall: "overlap_recall", "Recall by overlap", EVENTS;
    FalseAlarmsPerHour: "false_alarms_per_hour", "False alarms per hour", EVENTS;
}

/// Which way a metric improves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    HigherIsBetter,
    LowerIsBetter,
}

impl Direction {
    /// `value` with the sign at which higher is better. For a difference, positive is a gain.
    pub fn merit(self, value: f64) -> f64 {
        if self == Self::HigherIsBetter { value } else { -value }
    }
}

impl Metric {
    pub fn direction(self) -> Direction {
        match self {
            Self::LogLoss | Self::Brier | Self::Ece | Self::FlipRate | Self::FalseAlarmsPerHour => {
                Direction::LowerIsBetter
            }
            _ => Direction::HigherIsBetter,
        }
    }

    /// Whether the metric depends only on the order of each class's scores.
    pub fn ranks_scores(self) -> bool {
        matches!(
            self,
            Self::RocAuc
                | Self::AveragePrecision
                | Self::MacroAuc
                | Self::MacroAp
                | Self::PaddedCmap
        )
    }

    /// Whether each class has a figure of its own.
    pub fn is_per_class(self) -> bool {
        self.judges_events()
            || matches!(
                self,
                Self::Precision | Self::Recall | Self::F1 | Self::AveragePrecision | Self::RocAuc
            )
    }

    /// Whether the metric sets detected events against timed labels, and reads no clip's or window's row.
    pub fn judges_events(self) -> bool {
        self.tasks() == EVENTS
    }

    /// Which of the two PSDS the metric is, if either.
    pub fn scenario(self) -> Option<Scenario> {
        match self {
            Self::Psds1 => Some(Scenario::First),
            Self::Psds2 => Some(Scenario::Second),
            _ => None,
        }
    }

    /// Whether the metric judges the answers given for rows, which a threshold can change.
    pub fn judges_answers(self) -> bool {
        !self.ranks_scores()
            && !self.judges_events()
            && !matches!(self, Self::LogLoss | Self::Brier | Self::Ece | Self::TopK(_))
    }

    /// The metrics of a suite that has an `[events]` table and names none.
    pub const EVENT_DEFAULTS: [Self; 5] =
        [Self::EventF1, Self::SegmentF1, Self::Psds1, Self::Psds2, Self::FalseAlarmsPerHour];

    /// The metrics of a suite that names none. The first ranks the systems.
    pub fn defaults(task: Task) -> Vec<Self> {
        match task {
            Task::Binary => vec![
                Self::RocAuc,
                Self::AveragePrecision,
                Self::Accuracy,
                Self::F1,
                Self::Sensitivity,
                Self::Specificity,
            ],
            Task::Multiclass => vec![Self::Accuracy, Self::MacroF1],
            Task::Multilabel => vec![Self::MacroAp, Self::MacroAuc, Self::MacroF1, Self::RowF1],
        }
    }

    /// Refuses a metric that has no meaning for the task's rows.
    pub fn check(self, task: Task) -> Result<()> {
        if self.tasks().contains(&task) {
            return Ok(());
        }
        if self.judges_events() {
            let cause = format!(
                "the metric `{self}` scores events, and here only clips or windows are scored"
            );
            return Err(Error::input(cause)
                .help("use `macro_f1` here, and name this one in the `metrics` of a suite"));
        }
        let instead = match self {
            Self::Precision => Self::MacroPrecision,
            Self::Recall | Self::Sensitivity | Self::Specificity | Self::BalancedAccuracy => {
                Self::MacroRecall
            }
            Self::MicroF1 | Self::RowF1 => Self::F1,
            Self::PaddedCmap => Self::AveragePrecision,
            Self::TopK(_) => Self::Accuracy,
            _ => Self::MacroF1,
        };
        let mut help = format!("use `{instead}` or another metric in docs/reference/metrics.md");
        if self.tasks() == BINARY {
            help +=
                "; a dataset of two classes can say task = \"binary\" and name its positive class";
        }
        let task = format!("{task:?}").to_lowercase();
        Err(Error::input(format!("the metric `{self}` has no meaning for a {task} dataset"))
            .help(help))
    }
}

impl Display for Metric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name())
    }
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl JsonSchema for Metric {
    fn schema_name() -> Cow<'static, str> {
        "Metric".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "anyOf": [{ "enum": NAMES }, { "pattern": "^top_?[0-9]+(_accuracy)?$" }] })
    }
}

impl<'de> Deserialize<'de> for Metric {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::from_name(&name.to_lowercase())
            .ok_or_else(|| de::Error::unknown_variant(&name, NAMES))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_and_written() {
        for name in NAMES {
            let metric: Metric = serde_json::from_value((*name).into()).unwrap();
            assert_eq!(serde_json::to_value(metric).unwrap(), *name);
        }
        assert_eq!(Metric::from_name("top10"), Some(Metric::TopK(10)));
        assert_eq!(Metric::from_name("top_0_accuracy"), None);
        let error = serde_json::from_value::<Metric>("macro_f2".into()).unwrap_err().to_string();
        assert!(
            error.starts_with("unknown variant `macro_f2`") && error.contains("`macro_f1`"),
            "{error}"
        );
    }

    #[test]
    fn a_refusal_suggests_a_metric_that_is_accepted() {
        for &task in ANY {
            assert!(Metric::defaults(task).iter().all(|metric| metric.check(task).is_ok()));
            for error in NAMES.iter().filter_map(|name| Metric::from_name(name)?.check(task).err())
            {
                let instead = error.remedy().unwrap().split('`').nth(1).unwrap();
                Metric::from_name(instead).unwrap().check(task).unwrap();
            }
        }
        assert!(Metric::Sensitivity.check(Task::Multiclass).is_err());
    }
}
