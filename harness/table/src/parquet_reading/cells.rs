//! From Arrow's arrays to text and numbers.

use std::fmt::Display;

use polars_arrow::array::{
    Array, BinaryViewArray, Float32Array, Float64Array, ListArray, PrimitiveArray, Utf8ViewArray,
    get_display,
};
use polars_arrow::datatypes::{ArrowDataType, TimeUnit};
use polars_arrow::types::{NativeType, i256};

use crate::tidy;

pub(super) fn typed<T: 'static>(array: &dyn Array) -> Option<&T> {
    array.as_any().downcast_ref()
}

/// Each cell as a text table would hold it. A missing one is empty, and a list is written as JSON.
pub(super) fn written(array: &dyn Array) -> Vec<String> {
    fn each<T>(cells: impl Iterator<Item = Option<T>>, text: impl Fn(T) -> String) -> Vec<String> {
        cells.map(|cell| cell.map(&text).unwrap_or_default()).collect()
    }
    if let Some(texts) = typed::<Utf8ViewArray>(array) {
        return each(texts.iter(), tidy);
    }
    // Old writers do not mark their text as such. Other bytes are escaped, so no two cells merge.
    if let Some(bytes) = typed::<BinaryViewArray>(array) {
        let text = |bytes: &[u8]| {
            str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), tidy)
        };
        return each(bytes.iter(), text);
    }
    // With a decimal point, as pandas writes them to CSV.
    if let Some(numbers) = typed::<Float64Array>(array) {
        return each(numbers.iter(), |number| format!("{number:?}"));
    }
    if let Some(numbers) = typed::<Float32Array>(array) {
        return each(numbers.iter(), |number| format!("{number:?}"));
    }
    // Polars would print 1.05 as 1.5, and a duration in its own ticks.
    if let Some((unscaled, decimals)) = fixed_point(array) {
        return each(unscaled.into_iter(), |digits| with_point(&digits, decimals));
    }
    if let Some(lists) = typed::<ListArray<i64>>(array) {
        return each(lists.iter(), |items| serde_json::Value::from(written(&*items)).to_string());
    }
    let display = get_display(array, "");
    let text = |row: usize| {
        let mut text = String::new();
        display(&mut text, row).expect("a string takes any text");
        text
    };
    (0..array.len()).map(text).collect()
}

/// A decimal's or a duration's integers, and how many of their digits come after the point.
/// A duration is in seconds.
fn fixed_point(array: &dyn Array) -> Option<(Vec<Option<String>>, usize)> {
    fn digits<T: NativeType + Display>(array: &dyn Array) -> Option<Vec<Option<String>>> {
        Some(typed::<PrimitiveArray<T>>(array)?.iter().map(|cell| cell.map(T::to_string)).collect())
    }
    Some(match *array.dtype() {
        ArrowDataType::Decimal(_, scale) => (digits::<i128>(array)?, scale),
        ArrowDataType::Decimal256(_, scale) => (digits::<i256>(array)?, scale),
        ArrowDataType::Duration(unit) => {
            let decimals = match unit {
                TimeUnit::Second => 0,
                TimeUnit::Millisecond => 3,
                TimeUnit::Microsecond => 6,
                TimeUnit::Nanosecond => 9,
            };
            (digits::<i64>(array)?, decimals)
        }
        _ => return None,
    })
}

/// Without the zeros at the end, since a reader of text may take `1.000` for a thousand.
fn with_point(integer: &str, decimals: usize) -> String {
    let (sign, digits) = integer.strip_prefix('-').map_or(("", integer), |digits| ("-", digits));
    let digits = format!("{digits:0>width$}", width = decimals + 1);
    let (whole, fraction) = digits.split_at(digits.len() - decimals);
    match fraction.trim_end_matches('0') {
        "" => format!("{sign}{whole}"),
        fraction => format!("{sign}{whole}.{fraction}"),
    }
}

pub(super) fn is_numeric(kind: &ArrowDataType) -> bool {
    use ArrowDataType::*;
    matches!(
        kind,
        Boolean | Float16 | Float32 | Float64 | Decimal(..) | Decimal256(..) | Duration(_)
    ) || matches!(kind, Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64)
}

/// A missing cell is NaN. `None` if the array is not [numeric](is_numeric).
pub(super) fn numbers(array: &dyn Array) -> Option<Vec<f64>> {
    if !is_numeric(array.dtype()) {
        return None;
    }
    if let Some((unscaled, decimals)) = fixed_point(array) {
        let number = |digits: Option<String>| with_point(&digits?, decimals).parse().ok();
        return Some(unscaled.into_iter().map(|cell| number(cell).unwrap_or(f64::NAN)).collect());
    }
    let cast = polars_compute::cast::cast_default(array, &ArrowDataType::Float64).ok()?;
    let numbers = typed::<Float64Array>(&*cast)?.iter();
    Some(numbers.map(|cell| cell.copied().unwrap_or(f64::NAN)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_that_are_not_utf8_stay_apart() {
        let cells =
            BinaryViewArray::from_slice_values([&b"M\xf6we"[..], b"M\xe4we", "Möwe".as_bytes()]);
        assert_eq!(written(&cells), ["M\\xf6we", "M\\xe4we", "Möwe"]);
    }
}
