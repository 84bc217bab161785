//! From Arrow's arrays to text and numbers.

use polars_arrow::array::{
    Array, BinaryViewArray, Float32Array, Float64Array, ListArray, Utf8ViewArray, get_display,
};
use polars_arrow::datatypes::ArrowDataType;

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
    // Old writers do not mark their text as such.
    if let Some(bytes) = typed::<BinaryViewArray>(array) {
        return each(bytes.iter(), |bytes| tidy(&String::from_utf8_lossy(bytes)));
    }
    // With a decimal point, as pandas writes them to CSV.
    if let Some(numbers) = typed::<Float64Array>(array) {
        return each(numbers.iter(), |number| format!("{number:?}"));
    }
    if let Some(numbers) = typed::<Float32Array>(array) {
        return each(numbers.iter(), |number| format!("{number:?}"));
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

pub(super) fn is_numeric(kind: &ArrowDataType) -> bool {
    use ArrowDataType::*;
    matches!(kind, Boolean | Float16 | Float32 | Float64 | Decimal(..))
        || matches!(kind, Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64)
}

/// A missing cell is NaN. `None` if the array is not [numeric](is_numeric).
pub(super) fn numbers(array: &dyn Array) -> Option<Vec<f64>> {
    if !is_numeric(array.dtype()) {
        return None;
    }
    let cast = polars_compute::cast::cast_default(array, &ArrowDataType::Float64).ok()?;
    let numbers = typed::<Float64Array>(&*cast)?.iter();
    Some(numbers.map(|cell| cell.copied().unwrap_or(f64::NAN)).collect())
}
