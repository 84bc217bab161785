//! Dictionaries as the TOML files that they stand for.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use chorus::{InMemory, TomlSource};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyFrozenSet, PyInt, PyMapping, PySet, PyString};
use toml::{Table, Value};

use crate::errors::{raise, refuse};
use crate::function::PyFunction;
use crate::job::Caller;

/// Deeper than any file nests. It stops a dictionary that holds itself.
const MAX_DEPTH: usize = 40;

/// A file as the caller gave it.
pub enum Given {
    Path(PathBuf),
    /// The caller is set if the table holds functions.
    Table(TomlSource, Option<Arc<Caller>>),
}

impl Given {
    /// `default_name` names a dictionary that has no `name`.
    pub fn extract(value: &Bound<'_, PyAny>, default_name: &str) -> PyResult<Self> {
        if let Ok(path) = value.extract() {
            return Ok(Self::Path(path));
        }
        let mut reader = Reader {
            model_class: value.py().import("chorus._model")?.getattr("Model")?,
            memory: InMemory::default(),
            caller: Arc::default(),
            functions: HashMap::new(),
        };
        let Value::Table(table) = reader.value(value, default_name, 0)? else {
            return Err(refuse(
                format!("the {default_name} is a {}", value.get_type().name()?),
                "give a path or a dictionary",
            ));
        };
        let caller = (!reader.functions.is_empty()).then_some(reader.caller);
        Ok(Self::Table(reader.memory.into_source(table, default_name).map_err(raise)?, caller))
    }

    pub fn caller(&self) -> Option<Arc<Caller>> {
        match self {
            Self::Path(_) => None,
            Self::Table(_, caller) => caller.clone(),
        }
    }
}

struct Reader<'py> {
    model_class: Bound<'py, PyAny>,
    memory: InMemory,
    caller: Arc<Caller>,
    /// By the callable's address, so that a model which is named twice is one model.
    functions: HashMap<(usize, Option<Vec<String>>), Arc<PyFunction>>,
}

impl Reader<'_> {
    /// `key` is where the value stands, for messages.
    fn value(&mut self, value: &Bound<'_, PyAny>, key: &str, depth: usize) -> PyResult<Value> {
        if depth > MAX_DEPTH {
            return Err(refuse(
                format!("`{key}` is nested too deeply"),
                "no dictionary may hold itself",
            ));
        }
        if value.is_instance_of::<PyBool>() {
            return value.extract().map(Value::Boolean);
        }
        if value.is_instance_of::<PyInt>() {
            let too_large = |_| refuse(format!("`{key}` is too large"), "keep it below 2**63");
            return value.extract().map(Value::Integer).map_err(too_large);
        }
        if value.is_instance_of::<PyFloat>() {
            return value.extract().map(Value::Float);
        }
        if value.is_instance_of::<PyString>() {
            return value.extract().map(Value::String);
        }
        if value.hasattr("__fspath__")? {
            return value.call_method0("__fspath__")?.extract().map(Value::String);
        }
        if value.is_instance(&self.model_class)? {
            return self.model(value, depth).map(Value::Table);
        }
        if let Ok(mapping) = value.cast::<PyMapping>() {
            return self.table(mapping, depth).map(Value::Table);
        }
        // NumPy's scalars and arrays, pandas' series and PyTorch's tensors.
        if value.hasattr("tolist")? {
            return self.value(&value.call_method0("tolist")?, key, depth + 1);
        }
        let is_unordered = value.is_instance_of::<PySet>() || value.is_instance_of::<PyFrozenSet>();
        let is_list = !(is_unordered || value.is_callable() || value.is_instance_of::<PyBytes>());
        if let Some(items) = value.try_iter().ok().filter(|_| is_list) {
            let items = items.map(|item| self.value(&item?, key, depth + 1));
            return items.collect::<PyResult<_>>().map(Value::Array);
        }
        let remedy = if value.is_callable() {
            "wrap it in chorus.Model, with its labels and its front end"
        } else {
            "use what a TOML file can hold: text, numbers, booleans, lists and dictionaries"
        };
        Err(refuse(format!("`{key}` holds a {}", value.get_type().name()?), remedy))
    }

    /// A key whose value is `None` is left out.
    fn table(&mut self, mapping: &Bound<'_, PyMapping>, depth: usize) -> PyResult<Table> {
        let mut table = Table::new();
        for item in mapping.items()? {
            let (key, value): (Bound<'_, PyAny>, Bound<'_, PyAny>) = item.extract()?;
            if !value.is_none() {
                let key = key.str()?.to_string();
                let value = self.value(&value, &key, depth + 1)?;
                table.insert(key, value);
            }
        }
        Ok(table)
    }

    fn model(&mut self, model: &Bound<'_, PyAny>, depth: usize) -> PyResult<Table> {
        let mut card = self.table(model.getattr("card")?.cast()?, depth)?;
        let name: String = model.getattr("name")?.extract()?;
        let callable = model.getattr("function")?;
        let labels: Option<Vec<String>> = card
            .get("labels")
            .and_then(Value::as_array)
            .map(|labels| labels.iter().filter_map(Value::as_str).map(str::to_owned).collect());
        let identity = (callable.as_ptr().addr(), labels.clone());
        let function = self.functions.entry(identity).or_insert_with(|| {
            Arc::new(PyFunction::new(callable.unbind(), labels, Arc::clone(&self.caller)))
        });
        let written = self.memory.add_function(&name, function.clone()).map_err(raise)?;
        // A card that also names the function's export keeps it.
        if let Value::Table(weights) = card.entry("weights").or_insert_with(|| Table::new().into())
        {
            weights.insert("python".into(), written.into());
        }
        card.insert("name".into(), name.into());
        Ok(card)
    }
}
