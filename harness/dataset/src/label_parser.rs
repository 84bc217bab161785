//! From the text of a label cell to the names of classes.

use std::collections::{BTreeSet, HashMap};

use chorus_core::{Error, Result, Task, list_some};
use chorus_table::tidy;

use crate::file::DatasetFile;

/// What a label cell says.
#[derive(Debug, PartialEq)]
pub(crate) enum LabelCell {
    /// Empty where the cell says "no class".
    Classes(Vec<String>),
    /// Nothing is written, and there is no default.
    Blank,
    /// It holds only labels that are to be ignored.
    Ignored,
}

impl LabelCell {
    /// The rule, for an account.
    pub const IGNORED: &str = "its label is under `ignore`";
}

/// The rules under `[labels]`, and the labels seen so far.
pub(crate) struct LabelParser<'a> {
    file: &'a DatasetFile,
    map: HashMap<String, &'a str>,
    seen: BTreeSet<String>,
}

impl<'a> LabelParser<'a> {
    pub fn new(file: &'a DatasetFile) -> Self {
        Self {
            file,
            map: file.labels.map.iter().map(|(from, to)| (tidy(from), &**to)).collect(),
            seen: BTreeSet::new(),
        }
    }

    /// Reads the label cells of one row or event.
    pub fn read<'c>(&mut self, cells: impl IntoIterator<Item = &'c str>) -> Result<LabelCell> {
        let rules = &self.file.labels;
        let mut written = Vec::new();
        for cell in cells {
            let before = written.len();
            // Only a JSON parser undoes the escapes in such a list.
            match cell.starts_with("[\"").then(|| serde_json::from_str::<Vec<String>>(cell)) {
                Some(Ok(labels)) => written.extend(labels.iter().map(|label| tidy(label))),
                _ => written.extend(self.split(cell)?.into_iter().map(tidy)),
            }
            let is_bit = |item: &String| matches!(item.as_str(), "0" | "1" | "0.0" | "1.0");
            // A list of labels does not repeat one.
            if written.len() - before > 2 && written[before..].iter().all(is_bit) {
                return Err(Error::input(format!("`{cell}` has a 0 or a 1 for each class, but does not name them"))
                    .help("list the names of the classes that are present; or save a column for each class, and name those under `multi_hot`"));
            }
        }
        written.retain(|label| !label.is_empty());
        if written.is_empty() {
            match &rules.default {
                Some(default) => written.push(default.to_string()),
                None => {
                    return Ok(if rules.ignore.iter().any(String::is_empty) {
                        LabelCell::Ignored
                    } else {
                        LabelCell::Blank
                    });
                }
            }
        }
        Ok(self.apply_rules(written))
    }

    /// Reads one row's cells in the `multi_hot` columns.
    pub fn read_multi_hot<'c>(
        &mut self,
        cells: impl Iterator<Item = &'c str>,
    ) -> Result<LabelCell> {
        let mut present = Vec::new();
        for (class, cell) in self.file.columns.multi_hot.iter().zip(cells) {
            let is_present = presence(cell).ok_or_else(|| {
                Error::input(format!("the cell under `{class}` holds `{cell}`, not 0 or 1"))
                    .help("write 1 where the class is present and 0 where it is not")
            })?;
            present.extend(is_present.then(|| class.clone()));
        }
        Ok(if present.is_empty() { LabelCell::Classes(present) } else { self.apply_rules(present) })
    }

    fn apply_rules(&mut self, mut written: Vec<String>) -> LabelCell {
        let rules = &self.file.labels;
        self.seen.extend(written.iter().cloned());
        written.retain(|label| !rules.ignore.contains(label));
        if written.is_empty() {
            return LabelCell::Ignored;
        }
        let classes = written.iter().filter_map(|label| {
            self.map
                .get(label)
                .copied()
                .or_else(|| Some(label.as_str()).filter(|label| !self.means_none(label)))
        });
        LabelCell::Classes(classes.map(str::to_owned).collect())
    }

    /// Once all cells are read: refuses cells that look like lists, and warns of unused rules.
    pub fn finish(self, warnings: &mut Vec<String>) -> Result<()> {
        let rules = &self.file.labels;
        if self.file.task == Task::Multilabel
            && rules.separator.is_none()
            && self.file.columns.multi_hot.is_empty()
        {
            // `Great Tit` is one label, but `rubwre1 obnthr1` is two if each is a label elsewhere.
            let is_list = |label: &&String| {
                label.contains(' ') && label.split_whitespace().all(|word| self.seen.contains(word))
            };
            if let Some(label) = self.seen.iter().find(is_list) {
                return Err(unclear_list(label, ' ').at("labels"));
            }
        }
        // `bench label` has its dataset file ignore this answer before anyone has given it.
        let is_expected = |label: &&String| *label != "unsure";
        let unused: BTreeSet<&String> = self
            .map
            .keys()
            .chain(rules.ignore.iter().filter(is_expected))
            .filter(|label| !label.is_empty() && !self.seen.contains(*label))
            .collect();
        if !unused.is_empty() {
            warnings.push(format!(
                "[labels] names labels that the data does not have: {}",
                list_some(unused, 10)
            ));
        }
        Ok(())
    }

    fn means_none(&self, label: &str) -> bool {
        match &self.file.labels.none {
            Some(words) => words.iter().any(|word| word == label),
            None => self.file.task == Task::Multilabel && label == "nocall",
        }
    }

    fn split<'c>(&self, cell: &'c str) -> Result<Vec<&'c str>> {
        match (list_items(cell), &self.file.labels.separator) {
            (Some(items), _) => Ok(items),
            (None, Some(separator)) => Ok(cell.split(separator.as_str()).collect()),
            (None, None) if self.file.task != Task::Multilabel => Ok(vec![cell]),
            (None, None) => match cell.chars().find(|c| matches!(c, ',' | '|')) {
                Some(mark) if !cell.contains(';') => Err(unclear_list(cell, mark)),
                _ => Ok(cell.split(';').collect()),
            },
        }
    }
}

/// What a cell of a multi-hot column says.
pub(crate) fn presence(cell: &str) -> Option<bool> {
    let is_any = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
    let is_present = is_any(["1", "1.0", "1,0", "true", "yes"]);
    (is_present || is_any(["0", "0.0", "0,0", "false", "no"])).then_some(is_present)
}

fn unclear_list(cell: &str, mark: char) -> Error {
    Error::input(format!("`{cell}` may be one label or several")).help(format!("under [labels], set `separator = \"{mark}\"` if it is several, or `separator = \";\"` if it is one"))
}

/// The items of a list as Python or JSON writes it: `['a', "b's"]` or `[1, 2]`.
fn list_items(cell: &str) -> Option<Vec<&str>> {
    let mut rest = cell.strip_prefix('[')?.strip_suffix(']')?;
    let mut items = Vec::new();
    loop {
        rest = rest.trim_start_matches([' ', ',', '\n']);
        let (item, after) = match rest.chars().next() {
            None => return Some(items),
            Some(quote @ ('\'' | '"')) => rest[1..].split_once(quote)?,
            Some('0'..='9') => {
                rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()))
            }
            Some(_) => return None,
        };
        items.push(item);
        rest = after;
    }
}
