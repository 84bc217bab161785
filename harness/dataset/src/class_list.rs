//! A full list of classes, as a competition gives it: some may have no recording.

use std::collections::HashSet;
use std::path::Path;

use chorus_core::files::has_extension;
use chorus_core::{Error, Result, TomlSource, list_some};
use chorus_ensemble::ClassNames;
use chorus_table::{Table, same_heading};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::file::DatasetFile;
use crate::read_labels;
use crate::text::Text;

/// The first column of a BirdCLEF submission. The others are its classes.
const ROW_ID: &str = "row_id";

#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of classes, or the name of a file that lists them")]
pub(crate) enum ClassList {
    /// A label file or a sample submission, relative to the dataset file.
    File(String),
    Listed(Vec<Text>),
}

/// The classes, in their order, of a sample submission, a label file, or a dataset file that has
/// `classes`. The dataset's audio need not be there.
pub fn read_classes(path: &Path) -> Result<Vec<String>> {
    if !has_extension(path, &["toml"]) {
        return read_list(path);
    }
    let source = TomlSource::read(path)?;
    let list = DatasetFile::read(&source)?.classes.ok_or_else(|| {
        Error::input("the dataset file does not list its classes")
            .in_file(path)
            .help("add `classes = [\"owl\", \"wren\"]`, or `classes = \"sample_submission.csv\"`")
    })?;
    list.read(&source).map_err(|error| source.locate(error.at("classes")))
}

impl ClassList {
    fn read(&self, source: &TomlSource) -> Result<Vec<String>> {
        match self {
            Self::File(written) => read_list(&source.resolve(written)),
            Self::Listed(classes) => checked(classes.iter().map(|class| class.0.clone()).collect()),
        }
    }

    /// The listed classes and the `background`, sorted. They must include all that were `found`.
    pub fn complete(
        &self,
        found: &[String],
        background: Option<&String>,
        source: &TomlSource,
    ) -> Result<Vec<String>> {
        let mut classes = self.read(source)?;
        classes.extend(background.cloned());
        classes.sort();
        classes.dedup();
        let unlisted =
            Vec::from_iter(found.iter().filter(|class| classes.binary_search(class).is_err()));
        if unlisted.is_empty() {
            return Ok(classes);
        }
        let names = ClassNames::new(&classes);
        let described = unlisted.iter().map(|label| names.describe_unknown(label));
        Err(Error::input(format!("the data has labels that `classes` does not list: {}", list_some(described, 10)))
            .help("add them; or under [labels], rename them with `map`, or say with `none` that they are no class"))
    }
}

fn read_list(path: &Path) -> Result<Vec<String>> {
    if has_extension(path, &["csv", "tsv"])
        // A label file of one column need not be a table, and `read_labels` names any real fault.
        && let Ok(table) = Table::read(path, &[ROW_ID])
        && let [first, classes @ ..] = &table.headings[..]
        && same_heading(first, ROW_ID)
    {
        return checked(classes.to_vec()).map_err(|error| error.in_file(path));
    }
    read_labels(path, None)
}

fn checked(classes: Vec<String>) -> Result<Vec<String>> {
    let mut seen = HashSet::new();
    let cause = if classes.is_empty() {
        "no class is listed".to_owned()
    } else if classes.iter().any(String::is_empty) {
        "a class has an empty name".to_owned()
    } else if let Some(twice) = classes.iter().find(|class| !seen.insert(*class)) {
        format!("the class `{twice}` is listed twice")
    } else {
        return Ok(classes);
    };
    Err(Error::input(cause).help("name every class once"))
}
