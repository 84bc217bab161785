//! Checks of the numbers and class names in a file.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use chorus_core::{Error, Result, list_some, nearest};

/// Weights and factors, bounded so that their products and sums stay finite.
pub(crate) const FACTORS: RangeInclusive<f64> = 0.0..=1e9;

pub(crate) fn at_least_one(count: usize) -> Result<()> {
    if count == 0 {
        return Err(Error::input("`top_k` cannot be 0").help("give a whole number from 1 up"));
    }
    Ok(())
}

/// The column of each of `names` among `classes`, which belong to `owner`.
pub(crate) fn columns_of<'a>(
    names: impl IntoIterator<Item = &'a String>,
    classes: &[String],
    owner: &str,
) -> Result<Vec<usize>> {
    let index: HashMap<&String, usize> = classes.iter().zip(0..).collect();
    let (known, unknown): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|name| index.contains_key(name));
    let Some(first) = unknown.first() else {
        return Ok(known.into_iter().map(|name| index[name]).collect());
    };
    let help = match nearest(first, classes.iter().map(String::as_str)) {
        Some(near) => format!("did you mean `{near}` for `{first}`?"),
        None => format!("its classes are {}", list_some(classes, 8)),
    };
    let listed = list_some(unknown.iter().map(|name| format!("`{name}`")), 8);
    Err(Error::input(format!("{owner} has no class {listed}")).help(help))
}
