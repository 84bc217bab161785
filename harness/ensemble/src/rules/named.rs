//! The rules that name classes, as a value for each class.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use chorus_core::written::check_range;
use chorus_core::{Error, Result, list_some};

use super::{Allowed, Level, Threshold};
use crate::ClassNames;
use crate::checks::{columns_of, describe};

/// A value for each of `classes`: its own if it is `named`, and else `rest`.
pub(crate) fn by_class(
    what: &str,
    named: &BTreeMap<String, f64>,
    rest: f64,
    range: RangeInclusive<f64>,
    classes: &[String],
) -> Result<Vec<f32>> {
    spread(named, rest, |value| check_range(what, value, range.clone()).and(Ok(value)), classes)
}

/// Infinite for a class that is never present.
pub(super) fn thresholds(rule: &Threshold, classes: &[String]) -> Result<Vec<f32>> {
    let checked = |level: Level| match level {
        Level::Never => Ok(f64::INFINITY),
        Level::From(score) => check_range("a threshold", score, 0.0..=1.0).and(Ok(score)),
    };
    let rest = checked(rule.default).map_err(|error| error.at("default"))?;
    spread(&rule.classes, rest, checked, classes).map_err(|error| error.at("classes"))
}

/// 1 for a class that is listed, and else 0. A site's list has species that a model lacks, so those
/// only get a warning.
pub(super) fn allowed(
    allowed: &Allowed,
    classes: &[String],
    warnings: &mut Vec<String>,
) -> Result<Vec<f32>> {
    let names = match allowed {
        Allowed::Names(names) if !names.is_empty() => names,
        Allowed::Names(_) => {
            return Err(Error::input("an empty list would allow no class")
                .help("name the classes to keep, or remove the rule"));
        }
        Allowed::File(path) => {
            return Err(Error::input(format!("{path} has not been read")).help("list its names"));
        }
    };
    let index = ClassNames::new(classes);
    let (mut factors, mut unknown) = (vec![0.0; classes.len()], Vec::new());
    for name in names {
        let found = index.find_species(name);
        unknown.extend(found.is_empty().then_some(name));
        found.into_iter().for_each(|class| factors[class] = 1.0);
    }
    if unknown.len() == names.len() {
        let cause = format!("the ensemble has no class {}", describe(&unknown, &index));
        return Err(Error::input(cause).help(format!("its classes are {}", list_some(classes, 8))));
    }
    if !unknown.is_empty() {
        warnings.push(format!(
            "{} of the {} names in `allow` are not among its classes, and cannot be detected: {}",
            unknown.len(),
            names.len(),
            describe(&unknown, &index)
        ));
    }
    Ok(factors)
}

fn spread<T: Copy>(
    named: &BTreeMap<String, T>,
    rest: f64,
    checked: impl Fn(T) -> Result<f64>,
    classes: &[String],
) -> Result<Vec<f32>> {
    let mut values = vec![rest as f32; classes.len()];
    let columns = columns_of(named.keys(), classes, "the ensemble")?;
    for (column, (name, value)) in columns.into_iter().zip(named) {
        values[column] = checked(*value).map_err(|error| error.at(name))? as f32;
    }
    Ok(values)
}
