//! Each metric on one matrix of scores.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use chorus_core::{Probabilities, Score, Task};
use rayon::prelude::*;

use crate::disagreements::{GroupOutcomes, fingerprint};
use crate::estimate::{Estimate, SampleSize, Scale};
use crate::formula::{ClassAverage, ClassCounts, ClassScore, Formula};
use crate::lanes::Unweighted;
use crate::ranking::{RankMetric, Ranking};
use crate::truth::Row;
use crate::{Metric, Truth, probability};

const UNIT: Scale = Scale::Between(0.0, 1.0);
/// The classes that are ranked together, whose scores in a row share a cache line.
const STRIP: usize = 16;

/// One matrix of scores, with the work that its metrics share.
pub struct Repeat<'a> {
    truth: &'a Truth,
    pub scores: &'a Probabilities,
    answers: OnceLock<Vec<Vec<usize>>>,
    tallies: OnceLock<BTreeMap<usize, ClassCounts>>,
    rankings: OnceLock<Vec<Ranking>>,
    answer_prints: OnceLock<GroupOutcomes>,
    score_prints: OnceLock<GroupOutcomes>,
}

impl<'a> Repeat<'a> {
    pub fn new(truth: &'a Truth, scores: &'a Probabilities) -> Self {
        let (answers, tallies, rankings, answer_prints, score_prints) = Default::default();
        Self { truth, scores, answers, tallies, rankings, answer_prints, score_prints }
    }

    /// `clean` is what the flip rate compares with.
    pub fn estimate(&self, metric: Metric, clean: Option<&Repeat<'_>>) -> Estimate {
        let mut estimate = self.figure(metric, clean);
        // Each system's precision divides by a total of its own.
        if !estimate.outcomes.is_additive() || metric == Metric::Precision {
            estimate.outcomes = self.fingerprints(metric).clone();
        }
        estimate
    }

    /// Of what `metric` reads in each group.
    fn fingerprints(&self, metric: Metric) -> &GroupOutcomes {
        let of_rows = |print: &dyn Fn(usize, &Row) -> f64| {
            GroupOutcomes::fingerprints(self.truth.sum(print).terms())
        };
        if metric.judges_answers() {
            let print = |position: usize, row: &Row| {
                let classes = self.answers()[position].iter().chain(&row.labels);
                fingerprint(classes.map(|class| *class as u64))
            };
            return self.answer_prints.get_or_init(|| of_rows(&print));
        }
        let print = |_, row: &Row| {
            let pairs = self.truth.pairs(row, self.scores);
            fingerprint(pairs.map(|(score, holds)| 2 * u64::from(score.order()) + u64::from(holds)))
        };
        self.score_prints.get_or_init(|| of_rows(&print))
    }

    fn figure(&self, metric: Metric, clean: Option<&Repeat<'_>>) -> Estimate {
        let (truth, rules) = (self.truth, self.truth.rules);
        if metric.check(rules.task).is_err() {
            return Estimate::undefined();
        }
        match metric {
            Metric::Accuracy => self.share(|position, row| self.answers()[position] == row.labels),
            Metric::TopK(k) => {
                self.share(|_, row| is_among_top(k, self.scores.row(row.index), row.labels[0]))
            }
            Metric::FlipRate => clean.map_or_else(Estimate::undefined, |clean| self.flips(clean)),
            Metric::Precision | Metric::Recall | Metric::F1 => {
                self.of_class(rules.positive, metric)
            }
            Metric::Sensitivity => self.of_class(rules.positive, Metric::Recall),
            Metric::Specificity => self.of_class(rules.negative(), Metric::Recall),
            Metric::BalancedAccuracy => self.averaged(ClassScore::Recall, ClassAverage::Balanced),
            Metric::MacroPrecision => self.averaged(ClassScore::Precision, ClassAverage::Macro),
            Metric::MacroRecall => self.averaged(ClassScore::Recall, ClassAverage::Macro),
            Metric::MacroF1 => self.averaged(ClassScore::F1, ClassAverage::Macro),
            Metric::WeightedPrecision => {
                self.averaged(ClassScore::Precision, ClassAverage::Weighted)
            }
            Metric::WeightedRecall => self.averaged(ClassScore::Recall, ClassAverage::Weighted),
            Metric::WeightedF1 => self.averaged(ClassScore::F1, ClassAverage::Weighted),
            Metric::MicroF1 => {
                let mut pooled = ClassCounts::default();
                self.each_outcome(|_, group, actual, predicted| {
                    pooled.add(group, actual, predicted)
                });
                self.f1(&pooled)
            }
            Metric::RowF1 => {
                self.mean(UNIT, |position, row| row_f1(&row.labels, &self.answers()[position]))
            }
            Metric::Mcc => {
                let unanswered = self.unanswered();
                let tallies = self.tallies().values().chain([&unanswered]);
                let formula = Formula::Mcc(tallies.collect(), &truth.all);
                let size = SampleSize { inflation: 1.0, ..truth.balanced };
                truth.resamples.estimate(&formula, Scale::Between(-1.0, 1.0), size)
            }
            Metric::RocAuc | Metric::AveragePrecision if rules.task == Task::Binary => {
                self.of_class(rules.positive, metric)
            }
            Metric::RocAuc | Metric::MacroAuc => {
                self.ranked(self.rankings(), RankMetric::Auc, truth.balanced)
            }
            Metric::AveragePrecision | Metric::MacroAp => {
                self.ranked(self.rankings(), RankMetric::AveragePrecision, truth.balanced)
            }
            Metric::PaddedCmap => {
                self.ranked(self.rankings(), RankMetric::PaddedAveragePrecision, truth.balanced)
            }
            Metric::LogLoss => {
                self.mean(Scale::Loss, |_, row| probability::log_loss(truth, row, self.scores))
            }
            Metric::Brier => {
                self.mean(Scale::Loss, |_, row| probability::brier(truth, row, self.scores))
            }
            Metric::Ece => {
                let (gaps, predictions) = probability::gaps(truth, self.scores);
                let size = SampleSize::of(&predictions).smooth();
                truth.resamples.estimate(&Formula::Gaps(&gaps, &predictions), Scale::Gaps, size)
            }
            // Those of events read no rows.
            _ => Estimate::undefined(),
        }
    }

    /// The precision, recall, F1, average precision or ROC-AUC of one of the dataset's classes.
    pub fn of_class(&self, class: usize, metric: Metric) -> Estimate {
        let resamples = &self.truth.resamples;
        if metric.ranks_scores() {
            let ranking = &self.rankings()[class..=class];
            let size = SampleSize::of(&ranking[0].positives);
            if metric != Metric::RocAuc {
                return self.ranked(ranking, RankMetric::AveragePrecision, size);
            }
            let negatives = self.truth.sum(|_, row| f64::from(!row.holds(class)));
            let groups = size.groups.min(negatives.effective_groups());
            return self.ranked(ranking, RankMetric::Auc, SampleSize { groups, ..size });
        }
        let Some(tally) = self.tallies().get(&class) else { return Estimate::undefined() };
        match metric {
            Metric::Precision => resamples.share_of(&tally.hits, &tally.predicted).or_zero(),
            Metric::Recall => resamples.share_of(&tally.hits, &tally.actual),
            Metric::F1 => self.f1(tally),
            _ => Estimate::undefined(),
        }
    }

    /// For each row of the truth, the classes that it is said to hold.
    pub fn answers(&self) -> &[Vec<usize>] {
        let answer = |row: &Row| self.truth.rules.answer(self.scores, row.index);
        self.answers.get_or_init(|| self.truth.rows.iter().map(answer).collect())
    }

    /// The classes that are true or predicted of some row.
    pub fn tallies(&self) -> &BTreeMap<usize, ClassCounts> {
        self.tallies.get_or_init(|| {
            let mut tallies = BTreeMap::<usize, ClassCounts>::new();
            self.each_outcome(|class, group, actual, predicted| {
                tallies.entry(class).or_default().add(group, actual, predicted)
            });
            tallies
        })
    }

    /// The rows without an answer, as the predictions of a class that is never true.
    fn unanswered(&self) -> ClassCounts {
        let mut counts = ClassCounts::default();
        let rows = self.truth.rows.iter().zip(self.answers());
        rows.filter(|(_, answer)| answer.is_empty())
            .for_each(|(row, _)| counts.add(row.group, false, true));
        counts
    }

    /// A multi-class row that is answered neither here nor on clean audio is left out, since saying
    /// nothing twice is no sign of a steady answer.
    fn flips(&self, clean: &Repeat<'_>) -> Estimate {
        let (now, before) = (self.answers(), clean.answers());
        let flipped = |position: usize, _: &Row| now[position] != before[position];
        if self.truth.rules.task != Task::Multiclass {
            return self.share(flipped);
        }
        let answered = self
            .truth
            .sum(|position, _| f64::from(now[position].len() + before[position].len() > 0));
        let flips = self.truth.sum(|position, row| flipped(position, row).into());
        let has_all = answered.total() == self.truth.all.total();
        self.truth.resamples.share_of(&flips, if has_all { &self.truth.all } else { &answered })
    }

    /// Gives the class, the group, and whether it is true and predicted, for each that is either.
    fn each_outcome(&self, mut visit: impl FnMut(usize, u32, bool, bool)) {
        for (row, answer) in self.truth.rows.iter().zip(self.answers()) {
            row.labels
                .iter()
                .for_each(|label| visit(*label, row.group, true, answer.contains(label)));
            answer
                .iter()
                .filter(|class| !row.holds(**class))
                .for_each(|class| visit(*class, row.group, false, true));
        }
    }

    /// One for each of the dataset's classes.
    fn rankings(&self) -> &[Ranking] {
        // Parallel work inside `get_or_init` could steal a task that waits for this very cell.
        if let Some(rankings) = self.rankings.get() {
            return rankings;
        }
        let classes: Vec<usize> = (0..self.truth.rules.classes).collect();
        let strip = classes.len().div_ceil(rayon::current_num_threads()).clamp(1, STRIP);
        let rankings = classes.par_chunks(strip).flat_map_iter(|strip| self.rank(strip)).collect();
        self.rankings.get_or_init(|| rankings)
    }

    fn rank(&self, classes: &[usize]) -> Vec<Ranking> {
        let (rules, rows) = (self.truth.rules, &self.truth.rows);
        let mut places: Vec<Vec<(Score, bool, u32)>> =
            classes.iter().map(|_| Vec::with_capacity(rows.len())).collect();
        for row in rows {
            let scores = self.scores.row(row.index);
            for (&class, places) in classes.iter().zip(&mut places) {
                let column = if rules.task == Task::Binary { rules.positive } else { class };
                let score =
                    if column == class { scores[column] } else { scores[column].complement() };
                places.push((score, row.holds(class), row.group));
            }
        }
        places.into_iter().map(|places| Ranking::new(places.into_iter())).collect()
    }

    fn ranked(&self, classes: &[Ranking], summary: RankMetric, size: SampleSize) -> Estimate {
        let formula = |summary| Formula::Ranked(classes, summary, &self.truth.all);
        let mut estimate = self.truth.resamples.estimate(&formula(summary), UNIT, size.smooth());
        if matches!(summary, RankMetric::AveragePrecision) {
            // With few positives, leaving each out removes only part of the bias, and the resamples show the rest.
            let left_out = formula(RankMetric::LeaveOneOutPrecision).evaluate(Unweighted);
            let bias = estimate.bias();
            estimate.corrected = if bias.is_nan() { left_out } else { left_out - bias };
        }
        estimate
    }

    fn averaged(&self, score: ClassScore, average: ClassAverage) -> Estimate {
        let (truth, classes) = (self.truth, self.truth.rules.classes);
        // A multi-label dataset says nothing about the classes that it lacks.
        let tallies = self
            .tallies()
            .range(..if truth.rules.task == Task::Multilabel { classes } else { usize::MAX });
        let size = match average {
            ClassAverage::Weighted => SampleSize::of(&truth.sum(|_, row| row.labels.len() as f64)),
            _ => truth.balanced,
        };
        let formula =
            Formula::Averaged(tallies.clone().map(|(_, tally)| tally).collect(), score, average);
        let mut estimate = truth.resamples.estimate(&formula, UNIT, size);
        // A class of the dataset that these rows happen to lack scores 0 here, but not in the population.
        let sampled = tallies.filter(|(class, _)| **class >= classes || truth.support(**class) > 0);
        estimate.corrected =
            Formula::Averaged(sampled.map(|(_, tally)| tally).collect(), score, average)
                .evaluate(Unweighted);
        estimate
    }

    fn f1(&self, tally: &ClassCounts) -> Estimate {
        self.truth.resamples.estimate(&Formula::F1(tally), Scale::F1, SampleSize::of(&tally.either))
    }

    fn share(&self, holds: impl Fn(usize, &Row) -> bool) -> Estimate {
        self.truth
            .resamples
            .share_of(&self.truth.sum(|position, row| holds(position, row).into()), &self.truth.all)
    }

    fn mean(&self, scale: Scale, amount: impl Fn(usize, &Row) -> f64) -> Estimate {
        let all = &self.truth.all;
        let size = if matches!(scale, Scale::Loss) {
            SampleSize::of(all).smooth()
        } else {
            SampleSize::of(all)
        };
        self.truth.resamples.mean_of(&self.truth.sum(amount), all, scale, size)
    }
}

/// A class that is not named is never among the top, and one that ties ranks below its equals.
fn is_among_top(count: usize, scores: &[Score], class: usize) -> bool {
    scores[class] > Score::ZERO
        && scores.iter().filter(|score| **score >= scores[class]).count() <= count
}

/// An empty set stands for the label `nocall`.
fn row_f1(labels: &[usize], answer: &[usize]) -> f64 {
    let hits = labels.iter().filter(|label| answer.contains(label)).count();
    match labels.len() + answer.len() {
        0 => 1.0,
        size => 2.0 * hits as f64 / size as f64,
    }
}
