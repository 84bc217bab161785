//! `label_map` as written, in a card or for an ensemble's member.

use std::collections::BTreeMap;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A model's name for a class, and the name to use in its place.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Written", into = "Written")]
pub struct LabelMap {
    pub names: BTreeMap<String, String>,
    /// A table that has yet to be read. Its reader puts `names` in its place, so that hashes
    /// cover its contents.
    pub table: Option<LabelTable>,
    /// What that reader could not use.
    pub warning: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LabelTable {
    pub file: String,
    /// The heading of the names to use.
    pub column: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`label_map` is a table's path, or names such as { a = \"owl\" }")]
enum Written {
    File(String),
    /// With `file` and `column` as its only keys, a table's path and heading.
    Names(BTreeMap<String, String>),
}

impl LabelMap {
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.table.is_none()
    }
}

impl Deref for LabelMap {
    type Target = BTreeMap<String, String>;

    fn deref(&self) -> &Self::Target {
        &self.names
    }
}

impl From<Written> for LabelMap {
    fn from(written: Written) -> Self {
        let (file, column) = match written {
            Written::File(file) => (file, None),
            Written::Names(names) if names.keys().eq(["column", "file"]) => {
                (names["file"].clone(), Some(names["column"].clone()))
            }
            Written::Names(names) => return Self { names, ..Self::default() },
        };
        Self { table: Some(LabelTable { file, column }), ..Self::default() }
    }
}

impl From<LabelMap> for Written {
    fn from(map: LabelMap) -> Self {
        match map.table {
            None => Self::Names(map.names),
            Some(LabelTable { file, column: None }) => Self::File(file),
            Some(LabelTable { file, column: Some(column) }) => {
                Self::Names([("file".to_owned(), file), ("column".to_owned(), column)].into())
            }
        }
    }
}
