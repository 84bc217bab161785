//! Forms that TOML values take in more than one kind of file.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::ops::RangeInclusive;

use schemars::transform::Transform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{IntoDeserializer, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Error, Result};

/// A list that may be written as its only item.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> std::ops::Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMany_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>()] })
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(ListVisitor(PhantomData)).map(Self)
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value or a list of values")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> std::result::Result<Vec<T>, E> {
        T::deserialize(text.into_deserializer()).map(|item| vec![item])
    }

    fn visit_i64<E: serde::de::Error>(self, number: i64) -> std::result::Result<Vec<T>, E> {
        T::deserialize(number.into_deserializer()).map(|item| vec![item])
    }

    fn visit_f64<E: serde::de::Error>(self, number: f64) -> std::result::Result<Vec<T>, E> {
        T::deserialize(number.into_deserializer()).map(|item| vec![item])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> std::result::Result<Vec<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items))
    }
}

/// A split's name, which for a fold may be written as a number.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SplitName(pub String);

impl AsRef<str> for SplitName {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl JsonSchema for SplitName {
    fn schema_name() -> Cow<'static, str> {
        "SplitName".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "integer"] })
    }
}

impl<'de> Deserialize<'de> for SplitName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(name) => Ok(Self(name)),
            toml::Value::Integer(fold) => Ok(Self(fold.to_string())),
            _ => Err(serde::de::Error::custom("expected a split's name or a fold's number")),
        }
    }
}

/// Refuses a value of `key` outside `range`, and NaN.
pub fn within<T: PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    check_range(format_args!("`{key}`"), value, range).map_err(|error| error.at(key))
}

/// Like [`within`], for a value that has no key of its own. `what` reads like "a weight".
pub fn check_range<T: PartialOrd + Display>(
    what: impl Display,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let error = Error::input(format!("{what} cannot be {value}"));
    Err(error.help(format!("give a value from {} to {}", range.start(), range.end())))
}

/// Refuses a list that holds an item twice.
pub fn distinct<T: PartialEq + Display>(key: &str, items: &[T]) -> Result<()> {
    match (1..items.len()).find(|&index| items[..index].contains(&items[index])) {
        Some(index) => Err(Error::input(format!("`{key}` lists {} twice", items[index]))
            .help("list each once")
            .at(index)
            .at(key)),
        None => Ok(()),
    }
}

/// Adds a key's other spelling, which schemars does not take from `#[serde(alias)]`.
#[derive(Clone)]
pub struct Alias(pub &'static str, pub &'static str);

impl Transform for Alias {
    fn transform(&mut self, schema: &mut Schema) {
        let Self(key, other) = *self;
        let keys = schema.get_mut("properties").expect("a table has keys");
        keys[other] = keys[key].clone();
    }
}

/// A file's settings by their TOML keys, without those that it leaves unset.
///
/// Stored hashes cover this, so a new key must be left out while it has its default.
pub fn to_json(settings: &impl serde::Serialize) -> serde_json::Value {
    fn drop_nulls(value: &mut serde_json::Value) {
        match value {
            serde_json::Value::Object(table) => {
                table.retain(|_, value| !value.is_null());
                table.values_mut().for_each(drop_nulls);
            }
            serde_json::Value::Array(items) => items.iter_mut().for_each(drop_nulls),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(settings).expect("settings are plain data");
    drop_nulls(&mut value);
    // Any dependency may turn on serde_json's `preserve_order`.
    value.sort_all_objects();
    value
}
