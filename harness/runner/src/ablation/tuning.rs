//! Runs the search on a tuning split, within folds, or under a time budget.

use chorus_core::{Error, Result, Seed};
use chorus_eval::Truth;
use chorus_record::SearchRole;

use super::candidates::Candidates;
use super::config::EnsembleConfig;
use super::cost::Prices;
use super::search::{Attempt, ScoresOf, Search};
use crate::Plan;

/// Enough for the standard error of a step. The scored split gets the suite's own number.
pub const SEARCH_RESAMPLES: usize = 256;

/// What the search made of one ensemble.
pub struct Tuning {
    /// Tuned on all the rows that the search may see.
    pub winner: EnsembleConfig,
    /// The tuned ensemble comes first.
    pub contenders: Vec<Contender>,
    /// As [`ScoredSplit::folds`](super::split::ScoredSplit::folds) gives them; empty without cross-validation.
    pub fold_of_row: Vec<usize>,
    /// Empty without a budget; otherwise the winner is last.
    pub frontier: Vec<Priced>,
}

pub struct Contender {
    pub role: SearchRole,
    pub summary: String,
    /// One for all rows, or one for each fold, tuned without that fold.
    pub configs: Vec<EnsembleConfig>,
}

pub struct Priced {
    pub attempt: Attempt,
    pub seconds: f64,
    pub measured_seconds: Option<f64>,
}

pub struct Tuner<'a> {
    pub plan: &'a Plan,
    pub candidates: &'a Candidates<'a>,
    pub scores_of: ScoresOf<'a>,
    pub truth: &'a Truth,
    /// `None` without a budget.
    pub prices: Option<Prices<'a>>,
}

/// What the search found on some rows.
struct Found {
    winner: EnsembleConfig,
    best_member: EnsembleConfig,
    frontier: Vec<Priced>,
}

impl Tuner<'_> {
    pub fn on_split(&self) -> Result<Tuning> {
        let Found { winner, best_member, mut frontier } = self.fit(self.truth)?;
        if let Some((prices, last)) = self.prices.as_ref().zip(frontier.last_mut()) {
            last.measured_seconds = Some(prices.measure(&winner)?);
        }
        Ok(Tuning { frontier, ..self.beside_rivals(winner, best_member) })
    }

    pub fn in_folds(&self, fold_of_row: Vec<usize>, folds: usize) -> Result<Tuning> {
        let mut tuning = self.on_split()?;
        let fit_without = |fold: usize| {
            let parts = self.truth.split_by(|row| fold_of_row[row] == fold);
            self.fit(&parts.iter().find(|(is_fold, _)| !is_fold).ok_or_else(|| self.undefined())?.1)
        };
        let (winners, members) = (0..folds)
            .map(|fold| fit_without(fold).map(|found| (found.winner, found.best_member)))
            .collect::<Result<_>>()?;
        (tuning.contenders[0].configs, tuning.contenders[1].configs) = (winners, members);
        Ok(Tuning { fold_of_row, ..tuning })
    }

    fn fit_within(&self, prices: &Prices<'_>, truth: &Truth) -> Result<Found> {
        let Prices { budget, offers, seconds, .. } = prices;
        let cost = |config: &EnsembleConfig| prices.of(config);
        let member_of = |pick: usize| self.candidates.list[pick].member;

        let search = self.search(truth);
        let frontier =
            search.frontier(&search.screen(offers), cost, |a, b| member_of(a) == member_of(b));
        let fits = |attempt: &&Attempt| cost(&attempt.config) <= budget.seconds;
        let start = frontier.iter().rfind(fits).cloned();
        let refined = start.as_ref().and_then(|start| search.refine(start.config.clone()));
        let cascades = self.candidates.cascade_configs();
        let finalists = search.with_rivals(Vec::from_iter(refined), cascades.clone(), cost);
        let frontier = search.with_rivals(frontier, cascades, cost);
        let Some(winner) = finalists.iter().rfind(fits).cloned() else {
            let cheapest = &frontier.first().ok_or_else(|| self.undefined())?.config;
            let (name, needs) = (&self.candidates.names[cheapest.picks[0]], cost(cheapest));
            let error = Error::input(format!(
                "no member fits the budget: the quickest, {name}, needs {needs:.3} s"
            ));
            return Err(self.plan.source.locate(
                error
                    .help("allow more time or threads, or list a faster engine in `backends`")
                    .at("ablation.budget"),
            ));
        };
        let affordable = offers.only(
            (0..offers.picks.len()).filter(|place| seconds[offers.picks[*place]] <= budget.seconds),
        );
        let member = search.best_member(&affordable).or(start).unwrap_or_else(|| winner.clone());

        let priced = |attempt: Attempt| Priced {
            seconds: cost(&attempt.config),
            attempt,
            measured_seconds: None,
        };
        Ok(Found {
            winner: winner.config.clone(),
            best_member: member.config,
            frontier: frontier.into_iter().chain([winner]).map(priced).collect(),
        })
    }

    fn fit(&self, truth: &Truth) -> Result<Found> {
        if let Some(prices) = &self.prices {
            return self.fit_within(prices, truth);
        }
        let (search, written) = (self.search(truth), self.candidates.written());
        let winner = search.refine(search.select(&written)).ok_or_else(|| self.undefined())?;
        // If every member needs another for the classes that the rules name, try them bare.
        let member = search
            .best_member(&written)
            .or_else(|| search.best_member(&written.edited(|spec| spec.rules.clear())));
        let best_member = member.ok_or_else(|| self.undefined())?.config;
        Ok(Found { winner: winner.config, best_member, frontier: Vec::new() })
    }

    fn beside_rivals(&self, winner: EnsembleConfig, member: EnsembleConfig) -> Tuning {
        let written = self.candidates.written();
        let mut configs = vec![
            (SearchRole::Tuned, winner.clone()),
            (SearchRole::BestMember, member),
            (SearchRole::EqualWeights, written.with_equal_weights()),
        ];
        if written != configs[2].1 {
            configs.push((SearchRole::AsWritten, written));
        }
        configs.retain(|(_, config)| self.candidates.system(config).is_ok());
        let contender = |(role, config): (_, EnsembleConfig)| Contender {
            role,
            summary: config.describe(&self.candidates.names),
            configs: vec![config],
        };
        Tuning {
            winner,
            contenders: configs.into_iter().map(contender).collect(),
            fold_of_row: Vec::new(),
            frontier: Vec::new(),
        }
    }

    fn search<'s>(&'s self, truth: &'s Truth) -> Search<'s> {
        Search {
            scores_of: self.scores_of,
            truth,
            metric: self.plan.metrics[0],
            seed: Seed(self.plan.suite.seed).derive("search"),
        }
    }

    fn undefined(&self) -> Error {
        let error = Error::input(format!(
            "`{}` is not defined on the clips to tune on",
            self.plan.metrics[0].name()
        ));
        self.plan.source.locate(
            error
                .help(
                    "tune on clips that hold positives and negatives, or list another metric first",
                )
                .at("ablation"),
        )
    }
}
