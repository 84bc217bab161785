//! Telling the kinds of TOML file apart.

use serde::de::DeserializeOwned;

use crate::{Error, Result, TomlSource};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Recipe,
    Suite,
    Ensemble,
    Predictions,
    Card,
    Dataset,
}

impl FileKind {
    /// By the keys that mark each. `None` if it has none of them.
    pub fn of(source: &TomlSource) -> Result<Option<Self>> {
        let marks: [(Self, &[&str]); 6] = [
            (Self::Recipe, &["training", "head", "matcher"]),
            (Self::Suite, &["dataset", "models", "ensembles"]),
            (Self::Ensemble, &["members"]),
            (Self::Predictions, &["predictions"]),
            (Self::Card, &["weights", "activation"]),
            (Self::Dataset, &["task", "root", "manifest", "synthetic"]),
        ];
        let table: toml::Table = source.parse()?;
        let is_marked = |keys: &[&str]| keys.iter().any(|key| table.contains_key(*key));
        Ok(marks.into_iter().find(|(_, keys)| is_marked(keys)).map(|(kind, _)| kind))
    }

    /// Parses a file that should be of this kind, and says so if it is of another.
    pub fn parse<T: DeserializeOwned>(self, source: &TomlSource) -> Result<T> {
        source.parse().map_err(|error| self.explain(source, error))
    }

    /// A better message than `error`, if the file is of another kind.
    pub fn explain(self, source: &TomlSource, error: Error) -> Error {
        let Some(found) =
            Self::of(source).ok().flatten().filter(|found| *found != self && error.is_unknown_key)
        else {
            return error;
        };
        let ((is, used_by), (wanted, _)) = (found.words(), self.words());
        Error::input(format!("this looks like {is}, where {wanted} is needed"))
            .in_file(source.path())
            .help(format!("{is} is for {used_by}; `bench check` on the file shows any other fault"))
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Recipe => ("a recipe", "`bench train`"),
            Self::Suite => ("a suite", "`bench run`"),
            Self::Ensemble => {
                ("an ensemble", "a suite's `ensembles`, a member's `ensemble` or `bench predict`")
            }
            Self::Predictions => ("a card of saved predictions", "a suite's `models`"),
            Self::Card => {
                ("a model card", "a suite's `models`, a member's `model` or `bench predict`")
            }
            Self::Dataset => ("a dataset file", "a suite's or a recipe's `dataset`"),
        }
    }
}
