//! Checks of the numbers and class names in a file.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use chorus_core::{Error, Result, list_some};

use crate::ClassNames;

const MAX_NAMED: usize = 8;

/// Weights and factors, bounded so that their products and sums stay finite.
pub(crate) const FACTORS: RangeInclusive<f64> = 0.0..=1e9;

pub(crate) fn at_least_one(count: usize) -> Result<()> {
    if count == 0 {
        return Err(Error::input("`top_k` cannot be 0").help("give a whole number from 1 up"));
    }
    Ok(())
}

/// The column of each of `names` among `classes`, which belong to `owner`. Refuses a name that
/// stands for no class or for several, and two names of one class.
pub fn columns_of<'a>(
    names: impl IntoIterator<Item = &'a String>,
    classes: &[String],
    owner: &str,
) -> Result<Vec<usize>> {
    let names: Vec<&String> = names.into_iter().collect();
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let index = ClassNames::new(classes);
    let unknown: Vec<&String> =
        names.iter().copied().filter(|name| index.find(name).is_none()).collect();
    if !unknown.is_empty() {
        let error = Error::input(format!("{owner} has no class {}", describe(&unknown, &index)));
        return Err(error.help(format!("its classes are {}", list_some(classes, MAX_NAMED))));
    }
    let columns: Vec<usize> = names.iter().filter_map(|name| index.find(name)).collect();
    let mut seen = HashMap::new();
    for (column, name) in columns.iter().zip(&names) {
        if let Some(other) = seen.insert(column, name) {
            let cause = format!("`{other}` and `{name}` are both `{}`", classes[*column]);
            return Err(Error::input(cause).help("keep one of them"));
        }
    }
    Ok(columns)
}

/// The first few names, each with what it may have meant.
pub(crate) fn describe(unknown: &[&String], classes: &ClassNames<'_>) -> String {
    // Only the names that are shown are worth a search.
    let described = unknown.iter().enumerate().map(|(index, name)| match index {
        ..MAX_NAMED => classes.describe_unknown(name),
        _ => String::new(),
    });
    list_some(described, MAX_NAMED)
}
