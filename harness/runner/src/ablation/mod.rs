//! What each member and rule adds to an ensemble, and the search for a better one.

mod answers;
mod candidates;
mod cascades;
mod config;
mod cost;
mod diversity;
mod moves;
mod search;
mod split;
mod tables;
#[cfg(test)]
mod tests;
mod tuning;

use std::collections::HashSet;
use std::path::Path;

use chorus_core::{Error, Result, Seed};
use chorus_infer::columns::Columns;
use chorus_model::System;
use chorus_record::{Ending, Run, Tables};

use self::candidates::Candidates;
use self::cascades::as_rival;
use self::config::EnsembleConfig;
use self::cost::Stopwatch;
use self::split::ScoredSplit;
use self::tables::AblationTables;
use self::tuning::{SEARCH_RESAMPLES, Tuner, Tuning};
use crate::evaluate::Evaluation;
use crate::held_out::HeldOut;
use crate::suite::ablation::AblationSpec;
use crate::{Plan, ensemble_file, events};

/// The number of variants is linear in the members, and the diversity table is quadratic.
const MAX_MEMBERS: usize = 64;

pub struct Ablation<'a> {
    spec: &'a AblationSpec,
    evaluation: &'a Evaluation<'a>,
    /// The run folder, to which the paths in a tuned ensemble's file are relative.
    out: &'a Path,
    /// The recordings to tune on, and the number left out for sharing a group or audio with a scored one.
    held_out: Option<HeldOut>,
}

impl<'a> Ablation<'a> {
    /// Makes every check; `None` if the suite does not ask for this work.
    pub fn new(
        plan: &'a Plan,
        evaluation: Option<&'a Evaluation<'a>>,
        out: &'a Path,
    ) -> Result<Option<Self>> {
        let Some(spec) = &plan.suite.ablation else { return Ok(None) };
        let located = |error: Error| plan.source.locate(error.at("ablation"));
        spec.check().map_err(located)?;
        let Some(evaluation) =
            evaluation.filter(|evaluation| ensembles(evaluation).next().is_some())
        else {
            let error = Error::input("the suite has no ensemble to take apart");
            return Err(located(error.help(
                "list the models as `members` of an ensemble file without [cascade], and name that in `ensembles`",
            )));
        };
        if let Some(candidates) = ensembles(evaluation).find(|one| one.names.len() > MAX_MEMBERS) {
            let error = Error::input(format!(
                "{} has {} members, and an ablation takes at most {MAX_MEMBERS}",
                candidates.entry.system.name,
                candidates.names.len()
            ));
            return Err(located(error.help(
                "gather related members, such as one model's folds, into a nested ensemble",
            )));
        }
        let saved = ensembles(evaluation).find(|one| !one.entry.system.saved().is_empty());
        if let Some(candidates) = saved.filter(|_| spec.budget.is_some()) {
            let error = Error::input(format!(
                "{} reads saved predictions, whose time cannot be measured",
                candidates.entry.system.name
            ));
            return Err(located(
                error.help("remove `budget`, or give those members as models").at("budget"),
            ));
        }
        let groups = plan
            .recordings
            .readable
            .iter()
            .map(|recording| &recording.clip.group)
            .collect::<HashSet<_>>()
            .len();
        if let Some(folds) = spec.folds.filter(|folds| *folds > groups) {
            let error = Error::input(format!(
                "{folds} folds need as many groups, and the scored clips have {groups}"
            ));
            return Err(located(error.help("use fewer folds, or `tune_on`").at("folds")));
        }
        let held_out = (!spec.tune_on.is_empty())
            .then(|| plan.held_out(&spec.tune_on, "ablation.tune_on"))
            .transpose()?;
        if let Some(split) = held_out.as_ref().filter(|_| plan.metrics[0].judges_events()) {
            events::check(&plan.dataset, &plan.systems, &split.recordings).map_err(located)?;
        }
        Ok(Some(Self { spec, evaluation, out, held_out }))
    }

    pub fn run(&self, run: &mut Run) -> Result<()> {
        let observer = self.evaluation.plan.env.observer();
        let (evaluation, plan) = (self.evaluation, self.evaluation.plan);
        let kept = evaluation.kept.get().expect("the evaluation ran first");
        let scored = ScoredSplit::of(kept, plan, &plan.metrics);
        run.info.warnings.extend(self.cascades_left_out());
        let truth = scored.truth(plan, plan.suite.resamples);
        let held_out = self.held_out.as_ref().map(|split| evaluation.held_out_tracks(split, run));
        let held_out = held_out.transpose()?;
        let to_tune_on = held_out.as_ref().or(self.spec.folds.map(|_| kept));
        // The folds are those of the scored rows, and the search otherwise reads the first metric alone.
        let searched = if held_out.is_some() { &plan.metrics[..1] } else { &plan.metrics };
        let to_tune_on = to_tune_on.map(|split| ScoredSplit::of(split, plan, searched));

        for mut candidates in ensembles(evaluation) {
            let mut variants = candidates.written().variants(&candidates.names);
            variants.retain(|variant| candidates.system(&variant.config).is_ok());
            let offers = self.spec.budget.map(|_| candidates.offer_engines(&plan.requests));
            if self.spec.budget.is_some() {
                candidates.offer_cascades(evaluation.of_own_systems());
            }
            let conditions = plan.conditions.treatments().count() as u64;
            observer.begin("Ablating", conditions + 1);
            let tuning =
                to_tune_on.map(|split| self.tune(&candidates, offers.as_ref(), split)).transpose();
            let tuning = tuning.inspect_err(|_| observer.end())?;
            observer.advance(1);

            let tabulator = AblationTables {
                evaluation,
                candidates: &candidates,
                split: scored,
                truth: &truth,
                variants,
                tuning: tuning.as_ref(),
            };
            let mut tables = Tables::default();
            for treatment in plan.conditions.treatments() {
                tables.append(tabulator.condition(treatment));
                observer.check_cancelled()?;
                observer.advance(1);
            }
            tables::correct_for_conditions(&mut tables, &plan.metrics);
            run.tables.append(tables);
            run.tables.budget.extend(
                self.spec.budget.into_iter().flat_map(|budget| tabulator.budget_rows(budget)),
            );
            observer.end();
            tuning.iter().try_for_each(|tuning| self.attach(&candidates, &tuning.winner, run))?;
        }
        Ok(())
    }

    /// A warning for each cascade that is not even a rival under the budget.
    fn cascades_left_out(&self) -> Vec<String> {
        let evaluation = self.evaluation;
        let competes = |cascade: &&System| {
            let mut entries =
                evaluation.evaluated.iter().filter(|own| own.system.name == cascade.name);
            self.spec.budget.is_some()
                && entries.any(|own| {
                    ensembles(evaluation).any(|of| as_rival(own, of.entry.system).is_some())
                })
        };
        let cascades =
            evaluation.plan.own_systems().iter().filter(|system| system.stages().is_some());
        let warning = |system: &System| {
            format!(
                "{} is a cascade, which an ablation does not take apart; it competes only under a `budget`, in f32, with an ensemble that has all its members",
                system.name
            )
        };
        cascades.filter(|system| !competes(system)).map(warning).collect()
    }

    fn tune(
        &self,
        candidates: &Candidates<'_>,
        offers: Option<&EnsembleConfig>,
        split: ScoredSplit<'_>,
    ) -> Result<Tuning> {
        let plan = self.evaluation.plan;
        // Time does not depend on labels, so with `folds` it may be measured on the scored recordings.
        let recordings =
            self.held_out.as_ref().map_or(&plan.recordings, |held_out| &held_out.recordings);
        let stopwatch = Stopwatch::new(plan, candidates, recordings);
        let prices =
            self.spec.budget.zip(offers).map(|(budget, offers)| stopwatch.prices(budget, offers));
        let trial_scores = candidates.trial_scores(split, 0, &self.evaluation.columns);
        let tuner = Tuner {
            plan,
            candidates,
            scores_of: &|config| trial_scores.answers(config),
            truth: &split.truth(plan, SEARCH_RESAMPLES),
            prices: prices.transpose()?,
        };
        match self.spec.folds {
            Some(folds) => tuner.in_folds(split.folds(folds, Seed(plan.suite.seed)), folds),
            None => tuner.on_split(),
        }
    }

    fn attach(
        &self,
        candidates: &Candidates<'_>,
        winner: &EnsembleConfig,
        run: &mut Run,
    ) -> Result<()> {
        let (plan, name) = (self.evaluation.plan, &candidates.entry.system.name);
        if let Err(error) =
            Columns::new(&plan.dataset, &[candidates.system(winner)?], [&plan.recordings])
        {
            run.info.warnings.push(format!(
                "once tuned, and without the members that it dropped, {}",
                error.message()
            ));
        }
        let spec =
            ensemble_file::moved(winner.spec.clone(), candidates.origin(winner).system, self.out)?;
        let comment = format!("Tuned for {} on clean audio.", plan.metrics[0].name());
        ensemble_file::attach(run, name, Ending::Tuned, &comment, &spec);
        Ok(())
    }
}

/// Each of the suite's ensembles, on the first backend that runs it.
fn ensembles<'a>(evaluation: &'a Evaluation<'a>) -> impl Iterator<Item = Candidates<'a>> {
    let by_system = evaluation.of_own_systems().chunk_by(|a, b| a.system.name == b.system.name);
    by_system.filter_map(|evaluated| Candidates::new(&evaluated[0], evaluation.classifiers))
}
