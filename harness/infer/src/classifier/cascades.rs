//! The cascades within a classifier, and the models that only they run.

use std::sync::Arc;

use chorus_model::{BySplit, Kind, System};

use super::Classifier;
use crate::engines::{Pipeline, joined_label};
use crate::scoring::{Cascaded, Sources};

impl Classifier {
    /// What runs the models that score every window.
    pub(super) fn always_run(&self) -> impl Iterator<Item = &Arc<BySplit<Pipeline>>> {
        self.system.models_always_run().into_iter().map(|model| self.pipelines_of(model))
    }

    /// One of the cascades within it, with what runs that one's models.
    pub(super) fn bind(&self, cascade: &System) -> Cascaded {
        let bound = |model: &Arc<_>| (Arc::clone(model), Arc::clone(self.pipelines_of(model)));
        Cascaded {
            system: cascade.clone(),
            models: cascade.models().into_iter().map(bound).collect(),
        }
    }

    /// What each stage runs, such as `owl on ort`; empty unless it is a cascade. The last is for the
    /// members that no written stage runs as they are, if there are any.
    pub fn stage_names(&self) -> Vec<String> {
        let (Kind::Ensemble(ensemble), Some(stages)) = (&self.system.kind, self.system.stages())
        else {
            return Vec::new();
        };
        let name = |copies: &Vec<System>| {
            let models = copies[0].models().into_iter();
            match joined_label(models.map(|own| self.pipelines_of(own).first().loaded().label())) {
                engines if engines.is_empty() => copies[0].name.clone(),
                engines => format!("{} on {engines}", copies[0].name),
            }
        };
        let last = stages.cascade.last_members().map(|member| name(&ensemble.members[member]));
        let last = Some(Vec::from_iter(last).join(", ")).filter(|names| !names.is_empty());
        stages.systems.iter().map(name).chain(last).collect()
    }
}

impl Sources {
    /// Leaves it to the `cascades` which windows the models score, but for those that run `always`.
    pub(super) fn set_cascades(
        &mut self,
        cascades: Vec<Cascaded>,
        always: &[Arc<BySplit<Pipeline>>],
    ) {
        if cascades.is_empty() {
            return;
        }
        // How many frames a whole recording has is known only once the network has answered.
        let has_unknown_rows = |own: &Pipeline| own.has_frames() && own.fixed_width().is_none();
        let can_wait = |model: &&Arc<BySplit<Pipeline>>| {
            !always.iter().any(|own| Arc::ptr_eq(own, model))
                && !model.values().any(has_unknown_rows)
        };
        self.on_demand = self.models.iter().filter(can_wait).cloned().collect();
        self.cascades = cascades;
    }
}
