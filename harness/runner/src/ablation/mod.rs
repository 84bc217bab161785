//! What each member and rule adds to an ensemble, and the search for a better one.

mod cost;
mod diversity;
mod judging;
mod moves;
mod pool;
mod recipe;
mod sample;
mod search;
#[cfg(test)]
mod tests;
mod tuning;

use std::collections::HashSet;
use std::path::Path;

use chorus_core::{Error, Result, Seed};
use chorus_dataset::Recordings;
use chorus_infer::columns::Columns;
use chorus_record::Run;

use self::cost::Stopwatch;
use self::judging::Judging;
use self::pool::Pool;
use self::recipe::Recipe;
use self::sample::Sample;
use self::tuning::{SEARCH_RESAMPLES, Tuner, Tuning};
use crate::Plan;
use crate::evaluate::Evaluation;
use crate::suite::ablation::AblationSpec;

/// The variants grow with the members, and their pairs with the square.
const MAX_MEMBERS: usize = 64;

pub struct Ablation<'a> {
    spec: &'a AblationSpec,
    evaluation: &'a Evaluation<'a>,
    /// The run folder, to which the paths in a tuned ensemble's file are relative.
    out: &'a Path,
    /// The recordings to tune on, and the number left out for their ties to scored ones.
    held_out: Option<(Recordings, usize)>,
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
        let Some(evaluation) = evaluation.filter(|evaluation| pools(evaluation).next().is_some())
        else {
            let error = Error::input("the suite has no ensemble to take apart");
            return Err(located(error.help(
                "list the models as `members` of an ensemble file, and name that in `ensembles`",
            )));
        };
        if let Some(pool) = pools(evaluation).find(|pool| pool.names.len() > MAX_MEMBERS) {
            let error = Error::input(format!(
                "{} has {} members, and an ablation takes at most {MAX_MEMBERS}",
                pool.entry.system.name,
                pool.names.len()
            ));
            return Err(located(error.help(
                "gather related members, such as one model's folds, into a nested ensemble",
            )));
        }
        let saved = pools(evaluation).find(|pool| !pool.entry.system.saved().is_empty());
        if let Some(pool) = saved.filter(|_| spec.budget.is_some()) {
            let error = Error::input(format!(
                "{} reads saved predictions, whose time cannot be measured",
                pool.entry.system.name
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
            .then(|| sample::untouched(plan, &spec.tune_on))
            .transpose()?;
        Ok(Some(Self { spec, evaluation, out, held_out }))
    }

    pub fn run(&self, run: &mut Run) -> Result<()> {
        let observer = self.evaluation.plan.env.observer();
        let (evaluation, plan) = (self.evaluation, self.evaluation.plan);
        let scored = Sample::of(evaluation.kept.get().expect("the evaluation ran first"));
        let truth = scored.truth(plan, plan.suite.resamples);
        let held_out = self.held_out.as_ref().map(|(recordings, left_out)| {
            run.info.warnings.extend((*left_out > 0).then(|| {
                let kept = recordings.readable.len();
                format!("the search tuned on {kept} clips; it left out {left_out} that share a group or their audio with a scored clip")
            }));
            sample::score(evaluation, recordings, run)
        });
        let held_out = held_out.transpose()?;
        let to_tune_on = held_out.as_ref().map(Sample::of).or(self.spec.folds.map(|_| scored));

        for mut pool in pools(evaluation) {
            let mut variants = pool.written().variants(&pool.names);
            variants.retain(|variant| pool.system(&variant.recipe).is_ok());
            let offers = self.spec.budget.map(|_| pool.offer_engines(&plan.requests));
            let conditions = plan.conditions.treatments().count() as u64;
            observer.begin("Ablating", conditions + 1);
            let tuning =
                to_tune_on.map(|sample| self.tune(&pool, offers.as_ref(), sample)).transpose();
            let tuning = tuning.inspect_err(|_| observer.end())?;
            observer.advance(1);

            let judging = Judging {
                evaluation,
                pool: &pool,
                sample: scored,
                truth: &truth,
                variants,
                tuning: tuning.as_ref(),
            };
            for treatment in plan.conditions.treatments() {
                run.tables.append(judging.condition(treatment));
                observer.advance(1);
            }
            run.tables.budget.extend(
                self.spec.budget.into_iter().flat_map(|budget| judging.budget_rows(budget)),
            );
            observer.end();
            tuning.iter().try_for_each(|tuning| self.attach(&pool, &tuning.winner, run))?;
        }
        Ok(())
    }

    fn tune(&self, pool: &Pool<'_>, offers: Option<&Recipe>, sample: Sample<'_>) -> Result<Tuning> {
        let plan = self.evaluation.plan;
        // Time does not depend on labels, so with `folds` it may be measured on the scored recordings.
        let recordings =
            self.held_out.as_ref().map_or(&plan.recordings, |(recordings, _)| recordings);
        let stopwatch = Stopwatch::new(plan, pool, recordings);
        let prices =
            self.spec.budget.zip(offers).map(|(budget, offers)| stopwatch.prices(budget, offers));
        let heard = pool.hear(sample, 0, &self.evaluation.columns);
        let tuner = Tuner {
            plan,
            pool,
            scores_of: &|recipe| heard.scores(recipe),
            truth: &sample.truth(plan, SEARCH_RESAMPLES),
            prices: prices.transpose()?,
        };
        match self.spec.folds {
            Some(folds) => tuner.in_folds(sample.folds(folds, Seed(plan.suite.seed)), folds),
            None => tuner.on_split(),
        }
    }

    fn attach(&self, pool: &Pool<'_>, winner: &Recipe, run: &mut Run) -> Result<()> {
        let (plan, name) = (self.evaluation.plan, &pool.entry.system.name);
        if let Err(error) = Columns::new(&plan.dataset, &[pool.system(winner)?], [&plan.recordings])
        {
            run.info.warnings.push(format!(
                "once tuned, and without the members that it dropped, {}",
                error.message()
            ));
        }
        let text = format!(
            "# Tuned for {} on clean audio. Paths are relative to this file.\n{}",
            plan.metrics[0].name(),
            pool.file(winner, self.out)?
        );
        run.info.attachments.insert(format!("{name}-tuned.toml"), text);
        Ok(())
    }
}

/// Each of the suite's ensembles, on the first backend that runs it.
fn pools<'a>(evaluation: &'a Evaluation<'a>) -> impl Iterator<Item = Pool<'a>> {
    let by_system = evaluation.evaluated.chunk_by(|a, b| a.system.name == b.system.name);
    by_system.filter_map(|evaluated| Pool::new(&evaluated[0], evaluation.classifiers))
}
