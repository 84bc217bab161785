//! The suite's cascades as rivals under a budget. Their margins hold only for their own members,
//! weights and rules, so each competes whole and is never taken apart.

use std::sync::Arc;

use chorus_core::backend::Precision;
use chorus_ensemble::EnsembleSpec;
use chorus_model::{Kind, System, distinct_models};

use crate::evaluate::EvaluatedSystem;

/// The cascade's file with its engines named, if it can take the place of `ensemble`: its members
/// must run only models that the ensemble runs too.
pub fn as_rival(cascade: &EvaluatedSystem<'_>, ensemble: &System) -> Option<EnsembleSpec> {
    let Kind::Ensemble(own) = &cascade.system.kind else { return None };
    let models = ensemble.models();
    let is_shared = distinct_models(own.members.iter().flatten()).iter().all(|member| {
        models.iter().any(|model| Arc::ptr_eq(model.models.first(), member.models.first()))
    });
    // Each stage names its own precision, and the suite's would change what the last one checks.
    let is_as_written = cascade.request.runtime.precision == Precision::F32;
    if !is_shared || !is_as_written || !cascade.system.saved().is_empty() {
        return None;
    }
    let mut spec = own.spec.clone();
    let stages = spec.cascade.as_mut()?.stages.iter_mut().zip(&own.stages.as_ref()?.systems);
    let stand_ins = stages.filter(|(stage, _)| stage.model.is_some());
    let stand_ins = stand_ins.map(|(stage, copies)| (&mut stage.backend, copies));
    let members = spec.members.iter_mut().map(|member| &mut member.backend).zip(&own.members);
    for (backend, copies) in stand_ins.chain(members) {
        // An ensemble file outranks a card.
        if !copies[0].models().iter().any(|model| model.has_own_engine()) {
            backend.get_or_insert(cascade.request.choice.name().to_owned());
        }
    }
    Some(spec)
}
