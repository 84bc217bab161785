//! Lays each system's classes over the dataset's, by name.

use std::collections::{BTreeSet, HashMap};

use chorus_core::{Result, Score, Task, Thresholds};
use chorus_dataset::{Dataset, Recordings};
use chorus_model::System;

use crate::classes;

/// The columns of a run's scores.
#[derive(Debug, Clone)]
pub struct Columns {
    /// The dataset's classes. In a multi-class task, other classes that a system knows follow,
    /// because naming one of those is a wrong answer.
    pub classes: Vec<String>,
    positive: Option<usize>,
}

/// Where one system's scores go.
#[derive(Debug, Clone)]
pub struct Projection {
    /// For each column, the system's class of that name.
    sources: Vec<Option<usize>>,
    /// In a binary task, the positive class; every other column is its complement.
    positive: Option<usize>,
}

impl Columns {
    /// Refuses systems whose classes do not [fit](classes::check) the labels of the recordings.
    pub fn new<'a>(
        dataset: &Dataset,
        systems: &[System],
        recordings: impl IntoIterator<Item = &'a Recordings>,
    ) -> Result<Self> {
        let Self { mut classes, positive } = Self::of_dataset(dataset);
        classes::check(dataset, systems, recordings)?;
        if dataset.task == Task::Multiclass {
            let mut seen: BTreeSet<&String> = dataset.classes.iter().collect();
            classes.extend(
                systems
                    .iter()
                    .flat_map(|system| system.classes.iter())
                    .filter(|class| seen.insert(class))
                    .cloned(),
            );
        }
        Ok(Self { classes, positive })
    }

    /// The columns for a model that has exactly the dataset's classes, as one in training does.
    pub fn of_dataset(dataset: &Dataset) -> Self {
        Self {
            classes: dataset.classes.clone(),
            positive: dataset.positive.filter(|_| dataset.task == Task::Binary),
        }
    }

    /// For a system with these `classes`.
    pub fn projection(&self, classes: &[String]) -> Projection {
        let own: HashMap<&String, usize> = classes.iter().zip(0..).collect();
        let sources: Vec<Option<usize>> =
            self.classes.iter().map(|class| own.get(class).copied()).collect();
        Projection { positive: self.positive, sources }
    }
}

impl Projection {
    /// Keeps all of a system's `count` classes, in its own order.
    pub fn identity(count: usize) -> Self {
        Self { sources: (0..count).map(Some).collect(), positive: None }
    }

    pub fn column_count(&self) -> usize {
        self.sources.len()
    }

    /// The system's own thresholds in the run's columns.
    pub fn thresholds(&self, system: &System) -> Thresholds {
        let own = |source: &Option<usize>| *system.thresholds()?.get((*source)?)?;
        self.sources.iter().map(own).collect()
    }

    /// Appends one row of the system's probabilities in the run's columns.
    pub fn append(&self, row: &[Score], scores: &mut Vec<Score>) {
        let score = |column: usize| self.sources[column].map_or(Score::ZERO, |source| row[source]);
        let columns = 0..self.sources.len();
        match self.positive {
            Some(positive) => scores.extend(columns.map(|column| {
                if column == positive { score(positive) } else { score(positive).complement() }
            })),
            None => scores.extend(columns.map(score)),
        }
    }
}
