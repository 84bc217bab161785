//! Suites, datasets, ensembles and cards that a program gives as tables, in place of files.
//!
//! Where a file would hold another file's path, a table may hold that other table. Each inner table
//! is given a path of its own, `<NAME>`, so that all code after this reads them as it reads files.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::python::{Function, PythonCode, SharedFunction};
use crate::{Error, Result, TomlSource};

/// The keys that hold paths of other TOML files, and the name of a table there that has no `name`.
const REFERENCES: [(&str, &str); 5] = [
    ("dataset", "dataset"),
    ("models", "model"),
    ("model", "model"),
    ("ensembles", "ensemble"),
    ("ensemble", "ensemble"),
];

/// The tables and functions that one source in memory can refer to.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct InMemory {
    /// Each table as TOML, by its path.
    pub(crate) texts: BTreeMap<String, String>,
    pub(crate) code: BTreeMap<String, PythonCode>,
}

impl InMemory {
    /// Keeps the function of the model called `name`, and returns what its card has to give as
    /// `weights.python`.
    pub fn add_function(&mut self, name: &str, function: Arc<dyn Function>) -> Result<String> {
        let (written, code) = (path_for(name)?, PythonCode::Function(SharedFunction(function)));
        if *self.code.entry(written.clone()).or_insert_with(|| code.clone()) != code {
            return Err(name_is_taken(name));
        }
        Ok(written)
    }

    /// `table` as a file in the current folder. Its key `name` stands for the file's name, which is
    /// otherwise `default_name`.
    pub fn into_source(mut self, table: Table, default_name: &str) -> Result<TomlSource> {
        let path = self.add_table(table, default_name)?;
        Ok(TomlSource::in_memory(&path, &Arc::new(self)).expect("the table was just added"))
    }

    fn add_table(&mut self, mut table: Table, default_name: &str) -> Result<String> {
        let name = match table.remove("name") {
            None => default_name.to_owned(),
            Some(Value::String(name)) => name,
            Some(other) => return Err(bad_name(&other.to_string())),
        };
        self.replace_inner_tables(&mut table)?;
        let (path, text) = (path_for(&name)?, toml::to_string(&table).map_err(Error::input)?);
        if *self.texts.entry(path.clone()).or_insert_with(|| text.clone()) != text {
            return Err(name_is_taken(&name));
        }
        Ok(path)
    }

    fn replace_inner_tables(&mut self, table: &mut Table) -> Result<()> {
        for (key, default_name) in REFERENCES {
            for value in table.get_mut(key).map(items).unwrap_or_default() {
                if let Value::Table(inner) = value {
                    *value = self.add_table(std::mem::take(inner), default_name)?.into();
                }
            }
        }
        let members = table.get_mut("members").map(items).unwrap_or_default();
        let mut members = members.iter_mut().filter_map(Value::as_table_mut);
        members.try_for_each(|member| self.replace_inner_tables(member))
    }

    /// The same, with a script in place of each function.
    pub(crate) fn for_another_process(&self) -> Result<Self> {
        let mut copy = self.clone();
        for (path, code) in &mut copy.code {
            if let PythonCode::Function(function) = code {
                *code = PythonCode::Script(function.0.save().map_err(|error| error.context(path))?);
            }
        }
        Ok(copy)
    }
}

/// A list's items, or a value that stands for a list of one.
fn items(value: &mut Value) -> &mut [Value] {
    match value {
        Value::Array(items) => items,
        one => std::slice::from_mut(one),
    }
}

fn path_for(name: &str) -> Result<String> {
    if name.trim().is_empty() || name.contains(['/', '\\', '{']) || name.contains(char::is_control)
    {
        return Err(bad_name(&format!("{name:?}")));
    }
    Ok(format!("<{name}>"))
}

fn bad_name(shown: &str) -> Error {
    Error::input(format!("{shown} cannot be a name"))
        .help("`name` is text that could name a file, without slashes or braces")
}

fn name_is_taken(name: &str) -> Error {
    Error::input(format!("two different things are called `{name}`"))
        .help("give each model, ensemble and dataset a `name` of its own")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(text: &str) -> Result<TomlSource> {
        InMemory::default().into_source(text.parse().unwrap(), "suite")
    }

    #[test]
    fn inner_tables_become_files_of_their_names_and_equal_ones_are_one() {
        let suite = source(
            "models = ['a', { name = 'v1.5', classes = 2 }]
             ensembles = { members = [{ model = { name = 'v1.5', classes = 2 }, weight = 3 }] }",
        )
        .unwrap();
        assert_eq!(suite.text(), "ensembles = \"<ensemble>\"\nmodels = [\"a\", \"<v1.5>\"]\n");
        let ensemble = suite.table_in_memory("<ensemble>").unwrap();
        assert_eq!(ensemble.text(), "[[members]]\nmodel = \"<v1.5>\"\nweight = 3\n");
        let card = ensemble.table_in_memory("<v1.5>").unwrap();
        assert_eq!((card.stem().as_str(), card.text()), ("v1.5", "classes = 2\n"));
        assert!(suite.table_in_memory("a").is_none());
        assert_eq!(card.resolve("labels.txt"), std::path::Path::new("./labels.txt"));
    }

    #[test]
    fn a_name_must_be_one_things_and_fit_a_file() {
        for (text, expected) in [
            (
                "models = [{ classes = 2 }, { classes = 3 }]",
                "two different things are called `model`",
            ),
            ("models = [{ name = '../a' }]", "cannot be a name"),
            ("name = 3", "3 cannot be a name"),
        ] {
            assert!(source(text).unwrap_err().message().contains(expected), "{text}");
        }
    }
}
