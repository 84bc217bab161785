//! The rows that a gate with `class` judges. They come from the scores, since `per-class.csv` does
//! not hold every metric in every condition.

use std::collections::{HashMap, HashSet};

use chorus_core::list_some;
use chorus_record::{Metric, Run};

use super::breakdown::paired_change;
use super::compare::settings;
use super::judge::{GateJudge, Target};
use crate::Plan;
use crate::figures::Estimator;
use crate::suite::gates::{EACH_CLASS, GateSpec};

impl GateJudge<'_> {
    pub(super) fn class_targets(&self, gate: &GateSpec) -> Vec<Target> {
        let (Some(wanted), Some(metric), Some(settings)) =
            (gate.class.as_deref(), gate.class_metric(), settings(self.run, &self.run.info))
        else {
            return Vec::new();
        };
        let estimator = Estimator::new(&self.run.scores, &settings);
        let mut targets = Vec::new();
        for &cell in estimator.cells().iter().filter(|cell| gate.picks(cell, None, None)) {
            let mut classes = estimator.estimate_classes(cell, metric);
            classes.retain(|class| wanted == EACH_CLASS || wanted == class.name);
            if classes.is_empty() {
                let cause = "no scored clip or window has this class".to_owned();
                targets.push(Target::new(cell.clone(), Err(cause)).of_class(wanted, None));
            }
            let paired = self.paired.filter(|_| gate.max_drop.is_some());
            let earlier = paired.map(|paired| paired.earlier_classes(cell, metric));
            let earlier: HashMap<_, _> = earlier.unwrap_or_default();
            targets.extend(classes.iter().map(|class| {
                let change = earlier.get(class.name).map(|old| paired_change(old, &class.estimate));
                Target::new(cell.clone(), Ok(class.estimate.interval()))
                    .of_class(class.name, change)
            }));
        }
        targets
    }
}

/// A warning, if a gate on each class has to pass over some.
pub(super) fn unjudged(plan: &Plan, run: &Run) -> Option<String> {
    let needs_positives = |gate: &GateSpec| gate.class_metric() != Some(Metric::FalseAlarmsPerHour);
    let judges_each = |gate: &GateSpec| gate.class.as_deref() == Some(EACH_CLASS);
    let gate =
        plan.suite.gate.iter().position(|gate| judges_each(gate) && needs_positives(gate))?;
    let present: HashSet<&usize> = run.scores.units.iter().flat_map(|unit| &unit.labels).collect();
    let classes = plan.dataset.classes.iter().enumerate();
    let absent: Vec<&String> =
        classes.filter(|(class, _)| !present.contains(class)).map(|(_, name)| name).collect();
    (!absent.is_empty()).then(|| {
        format!(
            "gate {} cannot judge the classes that no scored clip or window has: {}",
            gate + 1,
            list_some(absent, 8)
        )
    })
}
