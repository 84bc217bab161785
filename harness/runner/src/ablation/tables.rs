//! Scores an ensemble's variants and the search's contenders in each condition, and tests the differences.

use chorus_eval::{Estimate, Metric, Truth};
use chorus_infer::conditions::Treatment;
use chorus_record::{
    AblationRow, BudgetRow, CLEAN, Cell, Interval, PairedTest, ResultRow, SearchRow, Tables,
    stored_name,
};
use rayon::prelude::*;

use super::answers::Answers;
use super::candidates::{CandidateScores, Candidates};
use super::config::{EnsembleConfig, Variant};
use super::diversity;
use super::split::{ScoredSplit, configs_per_task};
use super::tuning::Tuning;
use crate::evaluate::Evaluation;
use crate::figures::{correct_together, paired_tests};
use crate::suite::ablation::Budget;

pub struct AblationTables<'a> {
    pub evaluation: &'a Evaluation<'a>,
    pub candidates: &'a Candidates<'a>,
    pub split: ScoredSplit<'a>,
    pub truth: &'a Truth,
    pub variants: Vec<Variant>,
    pub tuning: Option<&'a Tuning>,
}

/// Makes one family of each metric's tests in all conditions but the clean one, as a report names
/// whichever of them shows a difference. `tables` are one ensemble's.
pub fn correct_for_conditions(tables: &mut Tables, metrics: &[Metric]) {
    for metric in metrics.iter().map(|metric| metric.name()) {
        let is_in_family = |cell: &Cell, own: &str| cell.condition != CLEAN && own == metric;
        let variants =
            tables.ablation.iter_mut().filter(|row| is_in_family(&row.cell, &row.metric));
        correct_together(variants.map(|row| &mut row.test).collect());
        let rivals = tables.search.iter_mut().filter(|row| is_in_family(&row.cell, &row.metric));
        correct_together(rivals.map(|row| &mut row.test).collect());
    }
}

impl AblationTables<'_> {
    pub fn condition(&self, treatment: Treatment) -> Tables {
        let (plan, cell) = (self.evaluation.plan, self.cell(treatment));
        let written = [self.candidates.written()];
        let variants = self.variants.iter().map(|variant| std::slice::from_ref(&variant.config));
        let contenders = self
            .tuning
            .iter()
            .flat_map(|tuning| &tuning.contenders)
            .map(|contender| &contender.configs[..]);
        let entries: Vec<&[EnsembleConfig]> =
            [&written[..]].into_iter().chain(variants).chain(contenders).collect();

        let mut tables = Tables::default();
        // By repeat, then by entry, then by metric.
        let mut repeats: Vec<Vec<Vec<Estimate>>> = Vec::new();
        for (index, trial) in plan
            .conditions
            .trials
            .iter()
            .enumerate()
            .filter(|(_, trial)| trial.treatment == treatment)
        {
            let trial_scores = self.trial_scores(index);
            // Entry 0 is the ensemble as written, and the variants follow it.
            let member_of = |entry: usize| {
                let member = self.variants.get(entry.checked_sub(1)?)?.only_member?;
                Some(self.candidates.names[member].as_str())
            };
            let measure = |(entry, configs): (usize, &&[EnsembleConfig])| {
                let scores = self.scores(&trial_scores, configs);
                (
                    scores.estimates(self.truth, &plan.metrics),
                    member_of(entry).map(|name| (name, scores.rows)),
                )
            };
            let (estimates, alone): (_, Vec<_>) = entries
                .par_iter()
                .with_min_len(configs_per_task(self.truth))
                .enumerate()
                .map(measure)
                .unzip();
            repeats.push(estimates);
            if trial.repeat == 0 {
                let members = alone.into_iter().flatten().collect();
                tables.diversity = diversity::rows(
                    &cell,
                    members,
                    &self.split.rows().collect::<Vec<_>>(),
                    self.truth,
                );
            }
        }
        for (index, metric) in plan.metrics.iter().enumerate() {
            let mean = |entry: usize| {
                Estimate::mean(repeats.iter().map(|repeat| repeat[entry][index].clone()))
            };
            let estimates: Vec<Estimate> = (0..entries.len()).map(mean).collect();
            let (variants, contenders) = estimates[1..].split_at(self.variants.len());
            self.add_variants(&cell, *metric, &estimates[0], variants, &mut tables);
            self.add_contenders(&cell, *metric, contenders, &mut tables);
        }
        tables
    }

    pub fn budget_rows(&self, budget: Budget) -> Vec<BudgetRow> {
        let (trial_scores, metric) = (self.trial_scores(0), self.evaluation.plan.metrics[0]);
        let rows = self.tuning.iter().flat_map(|tuning| &tuning.frontier).map(|priced| {
            let config = &priced.attempt.config;
            let scores = self.scores(&trial_scores, std::slice::from_ref(config));
            BudgetRow {
                cell: self.cell(Treatment::Clean),
                members: config
                    .picks
                    .iter()
                    .map(|pick| self.candidates.names[*pick].as_str())
                    .collect::<Vec<_>>()
                    .join(", "),
                audio_hours: budget.audio_hours,
                budget_seconds: budget.seconds,
                seconds: priced.seconds,
                measured_seconds: priced.measured_seconds,
                metric: metric.name(),
                tuning_value: priced.attempt.estimate.value(),
                figure: scores.estimates(self.truth, &[metric])[0].interval(),
            }
        });
        rows.collect()
    }

    fn add_variants(
        &self,
        cell: &Cell,
        metric: Metric,
        written: &Estimate,
        estimates: &[Estimate],
        tables: &mut Tables,
    ) {
        let tests =
            paired_tests(estimates.iter().map(|estimate| estimate.minus(written)).collect());
        for ((variant, estimate), test) in self.variants.iter().zip(estimates).zip(tests) {
            tables.ablation.push(AblationRow {
                cell: self.add_result(cell, &variant.label, metric, estimate, &mut tables.results),
                ensemble: cell.system.clone(),
                kind: variant.kind,
                variant: variant.label.clone(),
                part: variant.part.clone(),
                metric: metric.name(),
                test,
            });
        }
    }

    fn add_contenders(
        &self,
        cell: &Cell,
        metric: Metric,
        estimates: &[Estimate],
        tables: &mut Tables,
    ) {
        let (Some(tuning), [tuned, rivals @ ..]) = (self.tuning, estimates) else { return };
        let untested = PairedTest {
            difference: Interval::UNDEFINED,
            p_value: f64::NAN,
            p_adjusted: f64::NAN,
            supported: false,
        };
        let tests = [untested]
            .into_iter()
            .chain(paired_tests(rivals.iter().map(|rival| tuned.minus(rival)).collect()));
        for ((contender, estimate), test) in tuning.contenders.iter().zip(estimates).zip(tests) {
            // A rival that equals the written ensemble is in results.csv already, under that name.
            let cell = match contender.configs == [self.candidates.written()]
                && !std::ptr::eq(estimate, tuned)
            {
                true => cell.clone(),
                false => self.add_result(
                    cell,
                    &stored_name(contender.role),
                    metric,
                    estimate,
                    &mut tables.results,
                ),
            };
            tables.search.push(SearchRow {
                cell,
                ensemble: self.candidates.entry.system.name.clone(),
                role: contender.role,
                recipe: contender.summary.clone(),
                metric: metric.name(),
                test,
            });
        }
    }

    /// Adds a variant's headline figure unless it is there, and gives its cell.
    fn add_result(
        &self,
        of_ensemble: &Cell,
        label: &str,
        metric: Metric,
        estimate: &Estimate,
        results: &mut Vec<ResultRow>,
    ) -> Cell {
        let cell =
            Cell { system: format!("{}: {label}", of_ensemble.system), ..of_ensemble.clone() };
        let (n, metric) = (self.truth.count_behind(metric), metric.name());
        if !results.iter().any(|row| row.cell == cell && row.metric == metric) {
            results.push(ResultRow {
                cell: cell.clone(),
                batch: None,
                threads: None,
                metric,
                figure: estimate.interval(),
                n,
            });
        }
        cell
    }

    fn trial_scores(&self, trial: usize) -> CandidateScores<'_> {
        self.candidates.trial_scores(self.split, trial, &self.evaluation.columns)
    }

    /// Given an ensemble for each fold, scores each row with the one that was tuned without it.
    fn scores(&self, trial_scores: &CandidateScores<'_>, configs: &[EnsembleConfig]) -> Answers {
        let answers_of =
            |config| trial_scores.answers(config).expect("invalid ensembles were filtered out");
        let folds = self.tuning.map_or(&[][..], |tuning| &tuning.fold_of_row);
        let mut answers = answers_of(&configs[0]);
        for (fold, config) in configs.iter().enumerate().skip(1) {
            answers.take_from(answers_of(config), |place| folds[place] == fold);
        }
        answers
    }

    fn cell(&self, treatment: Treatment) -> Cell {
        let (entry, condition) =
            (self.candidates.entry, self.evaluation.plan.conditions.describe(treatment));
        Cell {
            system: entry.system.name.clone(),
            backend: entry.backend.clone(),
            condition: condition.name,
            snr_db: condition.snr_db,
        }
    }
}
