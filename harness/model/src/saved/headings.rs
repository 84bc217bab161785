//! What each column of a table is for. A column starts free, and is then used or left out by a rule.

use chorus_core::{Account, Error, Result};
use chorus_table::AnyTable;

use super::spelling::letters;

/// In each list of headings, the first that a table has is the one that is read.
pub(super) const FILE: [&str; 11] = [
    "file",
    "file_name",
    "path",
    "file_path",
    "begin path",
    "begin file",
    "in file",
    "audio_file",
    "recording",
    "clip",
    "id",
];
pub(super) const ROW_ID: [&str; 1] = ["row_id"];
/// Headings that can only mean a system's answers.
pub(super) const PREDICTED: [&str; 8] = [
    "top_label",
    "predicted_label",
    "predicted_class",
    "prediction",
    "predicted",
    "pred_label",
    "pred",
    "y_pred",
];
/// Headings that mean the answers in a list, and the truth beside a column for each class.
pub(super) const LABEL: [&str; 9] = [
    "label",
    "class",
    "species",
    "scientific name",
    "birds",
    "event_label",
    "class_name",
    "common name",
    "species code",
];
pub(super) const SCORE: [&str; 5] = ["score", "confidence", "probability", "logit", "top_score"];
pub(super) const TRUTH: [&str; 3] = ["target", "y_true", "true_label"];
/// What `bench`, Raven and scripts that cross-validate write beside the scores.
pub(super) const BOOKKEEPING: [&str; 13] = [
    "answer",
    "answer_level",
    "flags",
    "fold",
    "split",
    "system",
    "backend",
    "condition",
    "group",
    "repeat",
    "selection",
    "view",
    "channel",
];
/// Bookkeeping that no class is named after, whatever numbers it holds.
const NEVER_CLASSES: [&str; 7] = [
    "answer_score",
    "snr_db",
    "label_indices",
    "low freq (hz)",
    "high freq (hz)",
    "Unnamed: 0",
    "__index_level_0__",
];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Free,
    /// Known to be a class, so that its heading means nothing else.
    Class,
    Used,
    LeftOut(&'static str),
}

pub(super) struct Headings<'a> {
    pub table: &'a AnyTable<'a>,
    letters: Vec<String>,
    roles: Vec<Role>,
}

impl<'a> Headings<'a> {
    pub fn new(table: &'a AnyTable<'a>, ignored: &[String]) -> Self {
        let mut headings = Self {
            table,
            letters: table.headings.iter().map(|heading| letters(heading)).collect(),
            roles: vec![Role::Free; table.headings.len()],
        };
        for name in ignored {
            let same = headings.all(&[name]);
            let exact = same.iter().copied().filter(|column| table.headings[*column] == *name);
            let exact: Vec<usize> = exact.collect();
            headings.leave_out(if exact.is_empty() { same } else { exact }, "ignored by the card");
        }
        let unnamed = (0..table.headings.len()).filter(|column| table.headings[*column].is_empty());
        headings.leave_out(unnamed, "without a heading");
        headings.leave_out(headings.all(&NEVER_CLASSES), "neither scores nor times");
        headings
    }

    pub fn name(&self, column: usize) -> &'a str {
        &self.table.headings[column]
    }

    pub fn free(&self) -> Vec<usize> {
        self.with_role(Role::Free)
    }

    pub fn classes(&self) -> Vec<usize> {
        self.with_role(Role::Class)
    }

    fn with_role(&self, role: Role) -> Vec<usize> {
        (0..self.roles.len()).filter(|column| self.roles[*column] == role).collect()
    }

    /// The free columns with one of `names`, whatever its case and punctuation, in the order of `names`.
    pub fn all(&self, names: &[impl AsRef<str>]) -> Vec<usize> {
        let free = self.free();
        let named =
            |name: String| free.iter().copied().filter(move |column| self.letters[*column] == name);
        names.iter().map(|name| letters(name.as_ref())).flat_map(named).collect()
    }

    /// The first of [`all`](Self::all). A second with its heading and other cells is refused.
    pub fn first(&self, names: &[impl AsRef<str>]) -> Result<Option<usize>> {
        let columns = self.all(names);
        let Some((&first, others)) = columns.split_first() else { return Ok(None) };
        let differs = |other: &usize| {
            self.letters[*other] == self.letters[first]
                && self.table.text(*other) != self.table.text(first)
        };
        if others.iter().any(differs) {
            let cause = format!("two different columns are called `{}`", self.name(first));
            return Err(Error::input(cause).help("rename one"));
        }
        Ok(Some(first))
    }

    /// Marks the [`first`](Self::first) as used.
    pub fn take(&mut self, names: &[impl AsRef<str>]) -> Result<Option<usize>> {
        let column = self.first(names)?;
        self.mark_used(column);
        Ok(column)
    }

    pub fn mark_used(&mut self, columns: impl IntoIterator<Item = usize>) {
        columns.into_iter().for_each(|column| self.roles[column] = Role::Used);
    }

    pub fn mark_classes(&mut self, columns: impl IntoIterator<Item = usize>) {
        columns.into_iter().for_each(|column| self.roles[column] = Role::Class);
    }

    pub fn leave_out(&mut self, columns: impl IntoIterator<Item = usize>, rule: &'static str) {
        columns.into_iter().for_each(|column| self.roles[column] = Role::LeftOut(rule));
    }

    /// The column's numbers, if every row has one.
    pub fn numbers(&self, column: usize) -> Option<Vec<f64>> {
        self.table.numbers(column).ok()
    }

    /// Whether the column holds numbers that are not all whole, as no label, fold or index does.
    pub fn is_graded(&self, column: usize) -> bool {
        self.numbers(column).is_some_and(|numbers| is_graded(&numbers))
    }

    /// A column that is still free shows as a gap.
    pub fn account(&self) -> Account {
        let mut account = Account::new("columns", self.roles.len());
        for (column, role) in self.roles.iter().enumerate() {
            match role {
                Role::Free => {}
                Role::Class | Role::Used => account.used += 1,
                Role::LeftOut(rule) => account.leave_out(rule, format!("`{}`", self.name(column))),
            }
        }
        account
    }
}

pub(super) fn is_graded(numbers: &[f64]) -> bool {
    numbers.iter().any(|number| number.fract() != 0.0)
}
