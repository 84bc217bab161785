//! JSON Lines, or a JSON list of objects, as a table.

use std::collections::HashMap;

use chorus_core::{Error, Result};
use serde_json::{Deserializer, Map, Value};

use super::{Row, same_heading, tidy};

/// Rows are filled out to one cell per key, so unbounded keys would take quadratic memory.
const MAX_KEYS: usize = 1000;

pub(super) fn parse(text: &str, expected: &[&str]) -> Result<(Vec<String>, Vec<Row>)> {
    let mut columns = HashMap::<String, usize>::new();
    let (mut headings, mut rows) = (Vec::new(), Vec::new());
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let (mut line, mut counted) = (1, 0);
    while let Some(value) = values.next() {
        let value = value.map_err(|cause| {
            Error::input(format!("this is not valid JSON: {cause}"))
                .help("write one JSON object on each line")
        })?;
        line += text[counted..values.byte_offset()].matches('\n').count();
        counted = values.byte_offset();
        let is_whole_file = rows.is_empty() && text[counted..].trim().is_empty();
        let objects = match value {
            Value::Array(objects) => objects,
            Value::Object(mut object) if is_whole_file => {
                take_rows(&mut object, expected).unwrap_or_else(|| vec![object.into()])
            }
            other => vec![other],
        };
        for object in objects {
            let Value::Object(object) = object else {
                return Err(Error::input(format!("line {line} holds {object}, not an object"))
                    .help("write one JSON object on each line"));
            };
            let mut cells = vec![String::new(); headings.len()];
            for (key, value) in object {
                let column = *columns.entry(tidy(&key)).or_insert_with_key(|key| {
                    headings.push(key.clone());
                    headings.len() - 1
                });
                cells.resize(headings.len(), String::new());
                cells[column] = match value {
                    Value::Null => String::new(),
                    Value::String(text) => tidy(&text),
                    other => other.to_string(),
                };
            }
            if headings.len() > MAX_KEYS {
                return Err(Error::input(format!(
                    "the objects have more than {MAX_KEYS} different keys"
                ))
                .help("write one object for each row, all with the same keys"));
            }
            rows.push(Row { line, cells });
        }
    }
    rows.iter_mut().for_each(|row| row.cells.resize(headings.len(), String::new()));
    Ok((headings, rows))
}

/// The rows of `{"data": [{...}, {...}]}`, unless the object is a row itself.
fn take_rows(object: &mut Map<String, Value>, expected: &[&str]) -> Option<Vec<Value>> {
    let is_heading = |key: &String| expected.iter().any(|name| same_heading(key, name));
    if object.iter().any(|(key, value)| is_heading(key) && value.is_string()) {
        return None;
    }
    let lists = object.values_mut().filter_map(Value::as_array_mut);
    let mut lists = lists.filter(|list| list.first().is_some_and(Value::is_object));
    let only = lists.next()?;
    lists.next().is_none().then(|| std::mem::take(only))
}
