//! One error type, which carries what a user needs: the file, the cause and the remedy.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use crate::files::display_path;

pub type Result<T> = std::result::Result<T, Error>;

/// Whose fault an error is, which decides the exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// A file or an argument is wrong, and the user can mend it.
    Input,
    /// Something else failed: a disk, a download, an engine.
    Failure,
    /// The output's reader has gone, as after `| head`. That ends the work, and is nobody's fault.
    ClosedPipe,
}

#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    help: Option<String>,
    key: Option<String>,
    /// The file has a key that its kind does not know, and so may be of another kind.
    pub(crate) is_unknown_key: bool,
}

impl Error {
    pub fn input(message: impl Display) -> Self {
        Self {
            kind: ErrorKind::Input,
            message: message.to_string(),
            help: None,
            key: None,
            is_unknown_key: false,
        }
    }

    pub fn failure(message: impl Display) -> Self {
        Self { kind: ErrorKind::Failure, ..Self::input(message) }
    }

    pub fn closed_pipe() -> Self {
        Self { kind: ErrorKind::ClosedPipe, ..Self::input("the output's reader has gone") }
    }

    /// A file that the user named could not be read.
    pub fn reading(path: &Path, cause: &io::Error) -> Self {
        let (cause, help) = match cause.kind() {
            io::ErrorKind::NotFound => (
                "no such file".to_owned(),
                "check the path; paths in a TOML file are relative to that file",
            ),
            io::ErrorKind::IsADirectory => ("this is a folder".to_owned(), "name a file inside it"),
            _ => (cause.to_string(), "check the file's permissions and its disk"),
        };
        Self::input(cause).in_file(path).help(help)
    }

    pub fn writing(path: &Path, cause: impl Display) -> Self {
        Self::failure(format!("cannot write {}: {cause}", display_path(path)))
            .help("check the folder's permissions and the free space on its disk")
    }

    /// Sets the remedy.
    pub fn help(mut self, help: impl Display) -> Self {
        self.help = Some(help.to_string());
        self
    }

    /// Names the file at fault.
    pub fn in_file(self, path: &Path) -> Self {
        self.context(display_path(path))
    }

    /// Puts `context: ` before the message.
    pub fn context(mut self, context: impl Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// Names the TOML key at fault, such as `hop` or `members.2.weight`, so that
    /// [`TomlSource::locate`](crate::TomlSource::locate) can show its line. A second call names
    /// the enclosing table.
    pub fn at(mut self, key: impl Display) -> Self {
        self.key = Some(match self.key {
            Some(inner) => format!("{key}.{inner}"),
            None => key.to_string(),
        });
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause without the remedy.
    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn remedy(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// Whether [`at`](Self::at) named a key that is yet to be located.
    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    pub(crate) fn take_key(&mut self) -> Option<String> {
        self.key.take()
    }

    pub(crate) fn with_excerpt(mut self, excerpt: &str) -> Self {
        self.message = format!("{}\n{excerpt}", self.message);
        self
    }

    /// Joins errors so that the user can mend them all in one go. `None` if there are none.
    pub fn join(errors: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut seen = std::collections::HashSet::new();
        let distinct = errors.into_iter().filter(|error| seen.insert(error.message.clone()));
        distinct.reduce(|mut joined, next| {
            // A remedy that neighbours share is given once, after the last of them.
            if let Some(help) = joined.help.filter(|help| Some(help) != next.help.as_ref()) {
                joined.message += &format!("\n  help: {help}");
            }
            joined.message += &format!("\nerror: {}", next.message);
            let kind = if joined.kind == next.kind { next.kind } else { ErrorKind::Failure };
            Self { kind, help: next.help, ..Self::input(joined.message) }
        })
    }
}

/// Like collecting into a `Result`, but reports every error instead of the first.
pub fn collect_all<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (mut values, mut errors) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(error) => errors.push(error),
        }
    }
    Error::join(errors).map_or(Ok(values), Err)
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(formatter, "\n  help: {help}"))
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_errors_give_a_shared_remedy_once_and_drop_repeats() {
        let error = |name: &str, help: &str| Err::<(), _>(Error::input(name).help(help));
        let all = collect_all([
            error("a", "x"),
            error("b", "x"),
            Ok(()),
            error("a", "x"),
            error("c", "y"),
        ]);
        assert_eq!(all.unwrap_err().to_string(), "a\nerror: b\n  help: x\nerror: c\n  help: y");
    }
}
