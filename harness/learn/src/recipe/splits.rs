//! Which recordings a model learns from and is chosen on, and which are held out from it.

use chorus_core::encode::{Encode, fill};
use chorus_core::written::{SplitName, distinct};
use chorus_core::{Error, Result, list_some};
use chorus_dataset::Dataset;

/// Splits of these names are for scoring alone.
const TEST_NAMES: [&str; 2] = ["test", "testing"];

/// The splits of one model, as the dataset spells them.
#[derive(Debug, Clone, PartialEq)]
pub struct Splits {
    /// Empty if the dataset has no splits, and all of it is learned from.
    pub train: Vec<String>,
    pub validation: Vec<String>,
    /// The fold that it is to be scored on.
    pub held_out: Option<String>,
}

impl Encode for Splits {
    fn encode(&self, out: &mut String) {
        let Self { train, validation, held_out } = self;
        fill(
            out,
            "Splits { train: $, validation: $, held_out: $ }",
            &[train, validation, held_out],
        );
    }
}

impl Splits {
    /// One for each fold, or just one. The arguments are a recipe's keys, which errors name.
    pub fn plan(
        dataset: &Dataset,
        train: &[SplitName],
        validation: &[SplitName],
        folds: &[SplitName],
    ) -> Result<Vec<Self>> {
        let train = split_names(dataset, "train", train)?;
        let validation = split_names(dataset, "validation", validation)?;
        let folds = split_names(dataset, "folds", folds)?;
        let refuse =
            |key: &str, cause: String, help: String| Err(Error::input(cause).help(help).at(key));
        let learned: Vec<String> = train.iter().chain(&folds).cloned().collect();
        if let Some(both) = validation.iter().find(|split| learned.contains(split)) {
            return refuse(
                "validation",
                format!("the split `{both}` would be both learned from and validated on"),
                "validate on another split, or remove `validation`".into(),
            );
        }
        if let Some(both) = train.iter().find(|split| folds.contains(split)) {
            return refuse(
                "train",
                format!("the fold `{both}` would never be held out"),
                "remove `train`: each fold's model learns from the other folds".into(),
            );
        }
        check_is_said(dataset, &learned, "`train` or `folds`")?;
        match &folds[..] {
            [] => Ok(vec![Self { train, validation, held_out: None }]),
            [_] => refuse(
                "folds",
                "one fold leaves no other to learn from".into(),
                "list every fold".into(),
            ),
            _ => {
                let without = |fold: &String| Self {
                    train: learned.iter().filter(|split| *split != fold).cloned().collect(),
                    validation: validation.clone(),
                    held_out: Some(fold.clone()),
                };
                Ok(folds.iter().map(without).collect())
            }
        }
    }
}

/// The splits to learn from of a further dataset, which has no folds and no validation.
pub(super) fn learned_splits(dataset: &Dataset, train: &[SplitName]) -> Result<Vec<String>> {
    let train = split_names(dataset, "train", train)?;
    check_is_said(dataset, &train, "`train`").map(|()| train)
}

/// Only a dataset without splits is learned whole.
fn check_is_said(dataset: &Dataset, learned: &[String], keys: &str) -> Result<()> {
    let known = dataset.splits();
    if !learned.is_empty() || known.is_empty() {
        return Ok(());
    }
    Err(Error::input(format!(
        "the recipe does not say which split of {} to learn from",
        dataset.name
    ))
    .help(format!("add {keys}; the splits are {}", list_some(known, 20)))
    .at("dataset"))
}

/// The dataset's own names for the splits that a recipe's `key` lists.
fn split_names(dataset: &Dataset, key: &str, written: &[SplitName]) -> Result<Vec<String>> {
    let resolve = |name: &SplitName| {
        let clips = dataset.select(&[name])?;
        let split = clips.first().and_then(|clip| clip.split.clone()).unwrap_or_default();
        if TEST_NAMES.contains(&split.to_lowercase().as_str()) {
            return Err(Error::input(format!("training never reads the split `{split}`"))
                .help("name another; a model that was trained or validated on the test split cannot be scored fairly on it"));
        }
        Ok(split)
    };
    let splits =
        written.iter().map(resolve).collect::<Result<Vec<_>>>().map_err(|error| error.at(key))?;
    distinct(key, &splits).map(|()| splits)
}
