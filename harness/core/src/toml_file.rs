//! TOML files whose errors show the line at fault.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Serialize};
use toml::de::{DeTable, DeValue};

use crate::files::{display_path, folder_of, read_text};
use crate::python::PythonCode;
use crate::{Error, InMemory, Result, nearest};

/// The text of a TOML file, kept so that later checks can point into it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TomlSource {
    path: PathBuf,
    text: String,
    /// Set for a table that is no file: what it can refer to, besides files.
    memory: Option<Arc<InMemory>>,
}

impl TomlSource {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), text: read_text(path)?, memory: None })
    }

    pub(crate) fn in_memory(path: &str, memory: &Arc<InMemory>) -> Option<Self> {
        let text = memory.texts.get(path)?.clone();
        Some(Self { path: path.into(), text, memory: Some(Arc::clone(memory)) })
    }

    pub fn is_in_memory(&self) -> bool {
        self.memory.is_some()
    }

    /// The table that a path written here stands for, if it is one in memory.
    pub fn table_in_memory(&self, written: &str) -> Option<Self> {
        Self::in_memory(written, self.memory.as_ref()?)
    }

    /// The code that a `weights.python` written here stands for, if it came as a function.
    pub fn code_in_memory(&self, written: &str) -> Option<&PythonCode> {
        self.memory.as_ref()?.code.get(written)
    }

    /// A copy that can be serialised, since each function in memory is saved as a script.
    pub fn for_another_process(&self) -> Result<Self> {
        let memory = self.memory.as_deref().map(InMemory::for_another_process).transpose()?;
        Ok(Self { memory: memory.map(Arc::new), ..self.clone() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The file's name without its extension.
    pub fn stem(&self) -> String {
        let path = self.path.to_string_lossy();
        if self.is_in_memory() {
            return path[1..path.len() - 1].to_owned();
        }
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Where a path written in this file points. Either kind of slash separates folders.
    pub fn resolve(&self, written: &str) -> PathBuf {
        folder_of(&self.path).join(written.replace('\\', "/"))
    }

    /// Parses the file. Choices such as `"Pink"` may be in any letter case; keys may not.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let mut text = self.text.clone();
        loop {
            let error = match toml::from_str(&text) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let unknown = UnknownName::from_message(error.message());
            match unknown
                .as_ref()
                .zip(error.span())
                .and_then(|(name, span)| name.recase(&text, span))
            {
                Some(recased) => text = recased,
                None => return Err(self.explain(&error, unknown)),
            }
        }
    }

    /// Names this file in an error, with the line of the key that [`Error::at`] gave.
    pub fn locate(&self, mut error: Error) -> Error {
        let span = error.take_key().and_then(|key| self.span_of(&key));
        self.point_at(error, span)
    }

    fn explain(&self, error: &toml::de::Error, unknown: Option<UnknownName<'_>>) -> Error {
        let message = error.message();
        if let Some(key) = message.strip_prefix("missing field ") {
            let missing = Error::input(format!("the key {key} is missing"));
            let table = error.span().filter(|span| span.start > 0);
            return self.point_at(
                missing.help(format!("add {key}; docs/files.md leads to each file's keys")),
                table,
            );
        }
        let explained = match unknown {
            Some(unknown) => unknown.error(),
            None if message.contains("expected newtype variant") => Error::input(
                "this choice needs a value",
            )
            .help("write it as `{ NAME = VALUE }`, such as `{ power = 2 }` or `{ top_k = 3 }`"),
            None if message.contains("wanted exactly 1 element") => {
                Error::input("this table takes exactly one key")
                    .help("give each rule a [[rule]] table of its own")
            }
            None if message.contains("expected struct ") => Error::input("a table is needed here")
                .help("write it as `{ KEY = VALUE }`; docs/files.md leads to its keys"),
            None if message.contains("escape") || message.contains("unicode") => {
                Error::input(message)
                    .help("write a path with forward slashes, or in 'single quotes'")
            }
            None => {
                Error::input(message).help("mend this line; docs/files.md leads to each key's form")
            }
        };
        self.point_at(explained, error.span())
    }

    /// The span of a dotted key's value, or of the nearest enclosing table that is written.
    fn span_of(&self, key: &str) -> Option<Range<usize>> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let (mut value, mut span) = (&root, None);
        for part in key.split('.') {
            let inner = match part.parse::<usize>() {
                Ok(index) => value.get(index),
                Err(_) => value.get(part),
            };
            let Some(inner) = inner else { break };
            (value, span) = (inner.get_ref(), Some(inner.span()));
        }
        span
    }

    fn point_at(&self, error: Error, span: Option<Range<usize>>) -> Error {
        let Some(before) = span.and_then(|span| self.text.get(..span.start)) else {
            return error.in_file(&self.path);
        };
        let number = before.matches('\n').count() + 1;
        let line: String =
            self.text.lines().nth(number - 1).unwrap_or_default().chars().take(200).collect();
        if self.is_in_memory() {
            return error.in_file(&self.path).with_excerpt(&format!("  | {line}"));
        }
        error
            .context(format!("{}:{number}", display_path(&self.path)))
            .with_excerpt(&format!("  {number} | {line}"))
    }
}

/// Reads one of an enum's lower-case names from text, with the same help as in a TOML file.
pub fn parse_choice<T: DeserializeOwned>(text: &str) -> Result<T> {
    let text = text.to_lowercase();
    T::deserialize(text.as_str().into_deserializer()).map_err(|error: serde::de::value::Error| {
        let message = error.to_string();
        UnknownName::from_message(&message)
            .map_or_else(|| Error::input(&message), |unknown| unknown.error())
    })
}

/// A key or a choice that serde did not know, with those that it expected.
struct UnknownName<'a> {
    is_key: bool,
    typed: &'a str,
    expected: Vec<&'a str>,
}

impl<'a> UnknownName<'a> {
    fn from_message(message: &'a str) -> Option<Self> {
        let is_key = message.starts_with("unknown field `");
        if !is_key && !message.starts_with("unknown variant `") {
            return None;
        }
        let mut quoted = message.split('`').skip(1).step_by(2);
        Some(Self { is_key, typed: quoted.next()?, expected: quoted.collect() })
    }

    /// `text` with the choice at `span` in its proper case, if case is all that is wrong.
    fn recase(&self, text: &str, span: Range<usize>) -> Option<String> {
        let proper = self.expected.iter().find(|name| {
            !self.is_key && **name != self.typed && name.eq_ignore_ascii_case(self.typed)
        })?;
        let start = span.start + text.get(span)?.find(self.typed)?;
        Some([&text[..start], proper, &text[start + self.typed.len()..]].concat())
    }

    fn error(&self) -> Error {
        let (noun, plural) = if self.is_key { ("key", "keys") } else { ("value", "choices") };
        let all = format!("the {plural} here are {}", self.expected.join(", "));
        let mut error = Error::input(format!("unknown {noun} `{}`", self.typed));
        error.is_unknown_key = self.is_key;
        match nearest(self.typed, self.expected.iter().copied()) {
            Some(name) => error.help(format!("did you mean `{name}`? ({all})")),
            None => error.help(all),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum Kind {
        White,
        Pink,
    }

    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Noise {
        kinds: Vec<Kind>,
    }

    fn source(text: &str) -> TomlSource {
        TomlSource { path: "suites/../a.toml".into(), text: text.to_owned(), memory: None }
    }

    #[test]
    fn a_mistyped_key_shows_its_line_and_the_nearest_key() {
        let error = source("# noise\nkind = []\n").parse::<Noise>().unwrap_err();
        assert_eq!(
            error.to_string(),
            "a.toml:2: unknown key `kind`\n  2 | kind = []\n  help: did you mean `kinds`? (the keys here are kinds)"
        );
    }

    #[test]
    fn choices_may_be_in_any_case() {
        let noise: Noise = source("kinds = ['WHITE', \"Pink\"]").parse().unwrap();
        assert_eq!(noise.kinds, [Kind::White, Kind::Pink]);
    }

    #[test]
    fn a_later_check_points_at_its_key() {
        let file = source("members = [\n { weight = 1 },\n { weight = -1 },\n]\n");
        let error = file.locate(Error::input("negative").at("weight").at("members.1"));
        assert_eq!(error.to_string(), "a.toml:3: negative\n  3 |  { weight = -1 },");
    }
}
