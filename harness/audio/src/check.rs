//! Checks of the numbers in a TOML table.

use std::fmt::Display;
use std::ops::RangeInclusive;

use chorus_core::{Error, Result};

/// `value`, if it lies in `range`; NaN never does.
pub(crate) fn checked<T: Copy + PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<T> {
    chorus_core::written::within(key, value, range).map(|()| value)
}

/// Like [`checked`], for a key that may be left out.
pub(crate) fn optional<T: Copy + PartialOrd + Display>(
    key: &str,
    value: Option<T>,
    range: RangeInclusive<T>,
) -> Result<Option<T>> {
    value.map(|value| checked(key, value, range)).transpose()
}

/// Refuses a key that is written although it would do nothing; `when` completes "has no effect".
pub(crate) fn unused<T>(key: &str, value: &Option<T>, when: &str) -> Result<()> {
    match value {
        Some(_) => Err(Error::input(format!("`{key}` has no effect {when}"))
            .help(format!("remove `{key}`"))
            .at(key)),
        None => Ok(()),
    }
}
