//! Metrics with intervals, for labels and scores that a program already holds.
//!
//! ```
//! use chorus::metrics::{Labels, Measurement, Values};
//!
//! let figures = Measurement {
//!     metrics: vec!["roc_auc".into()],
//!     ..Measurement::new(Labels::Classes(vec![0, 0, 1, 1]), Values::F32(&[0.1, 0.4, 0.35, 0.8]), 1)
//! }
//! .run(&chorus::env().build()?)?;
//! assert_eq!(figures[0].1.value, 0.75);
//! # Ok::<(), chorus::Error>(())
//! ```

use std::borrow::Cow;

pub use chorus_core::Task;
use chorus_core::written::within;
use chorus_core::{collect_all, parse_choice};
use chorus_eval::{DecisionRule, Evaluation, Resamples, Truth};
pub use chorus_eval::{Interval, Metric};
use rayon::prelude::*;

use crate::{Env, Error, Probabilities, Result, Score, Seed};

/// Row-major numbers, at the precision in which their owner has them.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub enum Values<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

/// What is true of each row.
#[derive(Debug, Clone)]
pub enum Labels<'a> {
    /// Each row's class, as a column of the scores. With one column, 1 is positive and 0 negative.
    Classes(Vec<i64>),
    /// Each row's class by name, and the name of each column of the scores. With one column, there
    /// are two names: the negative, then the positive.
    Names(Vec<String>, Vec<String>),
    /// For each score, whether its class is true.
    Present(&'a [bool]),
}

/// Labels and scores, with the settings that a suite would give.
#[derive(Debug, Clone)]
pub struct Measurement<'a> {
    /// The truth.
    pub labels: Labels<'a>,
    /// Probabilities; or, for the metrics that only rank, any numbers.
    pub scores: Values<'a>,
    /// The scores in each row.
    pub columns: usize,
    /// Their names; if there are none, the task's defaults.
    pub metrics: Vec<String>,
    /// Each row's group. Without groups, rows are taken to be independent.
    pub groups: Option<Vec<String>>,
    /// `binary`, `multiclass` or `multilabel`, where the shapes leave that open.
    pub task: Option<String>,
    /// The score from which a class counts as present in a binary or multi-label task.
    pub threshold: f32,
    /// The number of resamples.
    pub resamples: usize,
    /// Seeds the resamples.
    pub seed: u64,
}

impl<'a> Measurement<'a> {
    /// With a suite's defaults.
    pub fn new(labels: Labels<'a>, scores: Values<'a>, columns: usize) -> Self {
        let (metrics, groups, task) = (Vec::new(), None, None);
        Self {
            labels,
            scores,
            columns,
            metrics,
            groups,
            task,
            threshold: 0.5,
            resamples: 1000,
            seed: 0,
        }
    }

    /// Each metric with its 95% interval.
    pub fn run(&self, env: &Env) -> Result<Vec<(Metric, Interval)>> {
        env.install(|| self.measure(env))
    }

    fn measure(&self, env: &Env) -> Result<Vec<(Metric, Interval)>> {
        within("resamples", self.resamples, 200..=100_000)?;
        within("threshold", self.threshold, 0.0..=1.0)?;
        let labels = self.labels_by_row()?;
        let mut metrics: Vec<Metric> =
            collect_all(self.metrics.iter().map(|name| parse_choice(name)))?;
        let task = self.task(&labels, &metrics)?;
        if metrics.is_empty() {
            metrics = Metric::defaults(task);
        }
        let groups = match &self.groups {
            Some(groups) if groups.len() != labels.len() => {
                return Err(rows_differ("groups", groups.len(), labels.len()));
            }
            Some(groups) => Cow::Borrowed(groups),
            None => Cow::Owned((0..labels.len()).map(|row| row.to_string()).collect()),
        };
        let truth = |task| {
            let classes = self.columns.max(2 * usize::from(task == Task::Binary));
            let rule = DecisionRule { task, classes, positive: 1, threshold: self.threshold };
            let resamples =
                Resamples::new(groups.iter().map(String::as_str), self.resamples, Seed(self.seed));
            Truth::new(rule, labels.iter().map(Vec::as_slice), resamples)
        };

        // Metrics that read the same task and scores share their work.
        let mut figures: Vec<_> =
            metrics.iter().map(|metric| (*metric, Interval::default())).collect();
        let kinds =
            metrics.iter().map(|metric| Ok((self.task_of(*metric, task)?, metric.ranks_scores())));
        let kinds = collect_all(kinds)?;
        for (first, kind @ (task, is_ranked)) in kinds.iter().enumerate() {
            if kinds[..first].contains(kind) {
                continue;
            }
            let (truth, scores) = rayon::join(
                || truth(*task),
                || if *is_ranked { self.ranks() } else { self.probabilities(metrics[first]) },
            );
            let scores = self.with_negative_column(scores?, *task);
            let evaluation = Evaluation::new(&truth, [&scores]);
            for ((metric, figure), _) in
                figures.iter_mut().zip(&kinds).filter(|(_, own)| *own == kind)
            {
                env.check_cancelled()?;
                *figure = evaluation.estimate(*metric).interval();
            }
        }
        Ok(figures)
    }

    fn labels_by_row(&self) -> Result<Vec<Vec<usize>>> {
        let (scores, columns) = (self.scores.len(), self.columns);
        if scores == 0 || columns == 0 || !scores.is_multiple_of(columns) {
            return Err(Error::input("there are no rows of scores")
                .help("give a row for each clip or window, and a column for each class"));
        }
        let classes = columns.max(2);
        let labels: Vec<Vec<usize>> = match &self.labels {
            Labels::Present(present) if present.len() != scores => {
                return Err(Error::input("the truth and the scores differ in shape")
                    .help("give both a row for each clip or window, and a column for each class"));
            }
            Labels::Present(present) => {
                let row = |row: &[bool]| (0..columns).filter(|class| row[*class]).collect();
                present.par_chunks(columns).map(row).collect()
            }
            Labels::Classes(indices) => {
                let label = |&index: &i64| match usize::try_from(index) {
                    Ok(class) if class < classes => Ok(vec![class]),
                    _ => Err(Error::input(format!(
                        "the truth holds {index}, but the classes are 0 to {}",
                        classes - 1
                    ))
                    .help(
                        "number the classes as the scores' columns, or name them with `classes`",
                    )),
                };
                indices.iter().map(label).collect::<Result<_>>()?
            }
            Labels::Names(names, known) => {
                let places: std::collections::HashMap<_, _> = known.iter().zip(0..).collect();
                if places.len() != classes || known.len() != classes {
                    return Err(Error::input(format!("`classes` must be {classes} different names"))
                        .help("name each column of the scores; for a single column, the negative and then the positive"));
                }
                let label = |name: &String| {
                    places.get(name).map(|class| vec![*class]).ok_or_else(|| {
                        Error::input(format!(
                            "the truth holds `{name}`, which is not a column of the scores"
                        ))
                        .help(format!("the classes are {}", chorus_core::list_some(known, 12)))
                    })
                };
                names.iter().map(label).collect::<Result<_>>()?
            }
        };
        if labels.len() != scores / columns {
            return Err(rows_differ("labels", labels.len(), scores / columns));
        }
        Ok(labels)
    }

    fn task(&self, labels: &[Vec<usize>], metrics: &[Metric]) -> Result<Task> {
        let is_one_each = labels.iter().all(|row| row.len() == 1);
        let is_table = matches!(self.labels, Labels::Present(_));
        let refuse = |cause: &str, help: &str| Err(Error::input(cause).help(help));
        match self.task.as_deref().map(parse_choice).transpose()? {
            Some(Task::Binary) if self.columns > 2 || is_table => refuse(
                "a binary task has one label for each row, and one or two columns of scores",
                "choose another task, or give one class's labels and scores",
            ),
            Some(Task::Multiclass) if !is_one_each || self.columns == 1 => refuse(
                "a multiclass task has exactly one true class in each row, and scores for all",
                "choose another task",
            ),
            Some(Task::Multilabel) if self.columns == 1 && !is_table => {
                refuse("a multilabel task has a column for each class", "choose \"binary\"")
            }
            Some(task) => Ok(task),
            None if !is_table => {
                Ok(if self.columns == 1 { Task::Binary } else { Task::Multiclass })
            }
            // The two readings give the same figure only where no answer is chosen.
            None if is_one_each
                && (metrics.is_empty() || !metrics.iter().all(|metric| metric.ranks_scores())) =>
            {
                refuse(
                    "each row has exactly one true class, so the task is not clear",
                    "say task=\"multiclass\" to judge each row's highest score, or \"multilabel\" to judge every score by the threshold",
                )
            }
            None => Ok(Task::Multilabel),
        }
    }

    /// Two columns, as `predict_proba` gives them, serve for the metrics of the positive class too.
    fn task_of(&self, metric: Metric, task: Task) -> Result<Task> {
        if metric == Metric::FlipRate {
            return Err(
                Error::input("`flip_rate` compares two conditions").help("run a suite with noise")
            );
        }
        let is_of_positive = matches!(metric, Metric::AveragePrecision | Metric::RocAuc)
            || (metric.check(Task::Binary).is_ok() && metric.check(Task::Multiclass).is_err());
        let may_be_binary = self.task.is_none() && task == Task::Multiclass && self.columns == 2;
        let task = if may_be_binary && is_of_positive { Task::Binary } else { task };
        metric.check(task).map(|()| task)
    }

    fn probabilities(&self, metric: Metric) -> Result<Probabilities> {
        self.check_finite()?;
        if let Some(value) = self.scores.find(|value| !(0.0..=1.0).contains(&value)) {
            return Err(Error::input(format!(
                "`{metric}` needs probabilities, but a score is {value}"
            ))
            .help("apply the model's softmax or sigmoid"));
        }
        Ok(Probabilities::new(self.columns, self.scores.map(Score::new)))
    }

    /// Scores in the same order within each column, with the same ties. None is zero, which in a
    /// suite would mean that the system did not name the class.
    fn ranks(&self) -> Result<Probabilities> {
        let is_held_exactly =
            |value: f64| (0.0..=1.0).contains(&value) && f64::from(value as f32) == value;
        if self.scores.find(|value| !is_held_exactly(value)).is_none() {
            let score = |value| Score::new(value).max(Score::ZERO.next_up());
            return Ok(Probabilities::new(self.columns, self.scores.map(score)));
        }
        self.check_finite()?;
        // Padded cmAP adds rows whose scores tie with a probability of 1.
        let has_ones = self.scores.find(|value| !(0.0..=1.0).contains(&value)).is_none();
        let (rows, columns) = (self.scores.len() / self.columns, self.columns);
        let rank_column = |column: usize| {
            let cell = |row: usize| (self.scores.get(row * columns + column), row);
            let mut sorted: Vec<(f64, usize)> = (0..rows).map(cell).collect();
            sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let (mut ranks, mut rank) = (vec![Score::ZERO; rows], Score::ZERO);
            for ties in sorted.chunk_by(|a, b| a.0 == b.0) {
                rank = if has_ones && ties[0].0 == 1.0 { Score::ONE } else { rank.next_up() };
                ties.iter().for_each(|(_, row)| ranks[*row] = rank);
            }
            ranks
        };
        let by_column: Vec<Vec<Score>> = (0..columns).into_par_iter().map(rank_column).collect();
        let by_row = (0..rows).flat_map(|row| by_column.iter().map(move |column| column[row]));
        Ok(Probabilities::new(columns, by_row.collect()))
    }

    fn check_finite(&self) -> Result<()> {
        self.scores.find(|value| !value.is_finite()).map_or(Ok(()), |value| {
            Err(Error::input(format!("a score is {value}")).help("fix or remove that row"))
        })
    }

    fn with_negative_column(&self, scores: Probabilities, task: Task) -> Probabilities {
        if self.columns > 1 || task != Task::Binary {
            return scores;
        }
        let both = scores.values().iter().flat_map(|score| [score.complement(), *score]);
        Probabilities::new(2, both.collect())
    }
}

impl Values<'_> {
    fn len(self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }

    fn get(self, index: usize) -> f64 {
        match self {
            Self::F32(values) => values[index].into(),
            Self::F64(values) => values[index],
        }
    }

    fn find(self, test: impl Fn(f64) -> bool) -> Option<f64> {
        (0..self.len()).map(|index| self.get(index)).find(|value| test(*value))
    }

    fn map(self, score: impl Fn(f64) -> Score + Sync) -> Vec<Score> {
        (0..self.len()).into_par_iter().map(|index| score(self.get(index))).collect()
    }
}

fn rows_differ(what: &str, count: usize, rows: usize) -> Error {
    Error::input(format!("there are {count} {what} for {rows} rows of scores"))
        .help("give one for each row")
}
