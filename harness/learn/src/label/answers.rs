//! The CSV file that keeps the answers.

use std::path::{Path, PathBuf};

use chorus_core::files::display_path;
use chorus_core::{Error, Result, StagedFile, collect_all, list_some};
use chorus_table::spreadsheet::{guard, write_verbatim};
use chorus_table::{Layout, Row, Table, read_lines, tidy};
use serde::{Deserialize, Serialize};

use super::Stretch;
use super::recordings::Recordings;

const NO: &str = "other";
pub(super) const UNSURE: &str = "unsure";
const HEADINGS: [&str; 4] = ["file", "start", "end", "label"];
/// A further column, which holds [`SAMPLE`] in the rows of the random sample.
pub(super) const PICKED_BY: &str = "picked_by";
pub(super) const SAMPLE: &str = "sample";

/// Where answers conflict, the earlier variant prevails.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Yes,
    Unsure,
    No,
}

/// One row of the answers.
#[derive(Debug, Clone, Deserialize)]
pub struct Answered {
    pub stretch: Stretch,
    pub answer: Answer,
    /// Whether the random sample picked it.
    #[serde(default)]
    pub is_sampled: bool,
}

impl Answered {
    /// Each of a table's rows, with these `answers`. A row without one is left out.
    pub(super) fn of_rows(
        table: &Table,
        stretches: Vec<Stretch>,
        answers: impl IntoIterator<Item = Option<Answer>>,
    ) -> Vec<Self> {
        let picked_by = table.column(PICKED_BY).ok();
        let answered = |((row, stretch), answer): ((&Row, _), Option<_>)| {
            let is_sampled = picked_by.is_some_and(|at| row.cells[at].eq_ignore_ascii_case(SAMPLE));
            Some(Self { stretch, answer: answer?, is_sampled })
        };
        table.rows.iter().zip(stretches).zip(answers).filter_map(answered).collect()
    }
}

/// The CSV file that keeps the answers.
pub struct AnswerFile {
    pub path: PathBuf,
    /// The dataset file beside it.
    pub dataset: PathBuf,
    pub class: String,
    /// From 0; `None` mixes the channels down.
    pub channel: Option<usize>,
    pub(super) root: PathBuf,
    pub(super) recordings: Recordings,
}

impl AnswerFile {
    /// Refuses the answers to another question, or about other audio. Writes nothing. Without a
    /// `channel`, it is that of the earlier answers.
    pub fn open(path: &Path, root: &Path, class: &str, channel: Option<usize>) -> Result<Self> {
        let class = tidy(class);
        let is_reserved = ["", NO, UNSURE].iter().any(|word| class.eq_ignore_ascii_case(word));
        if is_reserved || guard(&class) != class || class.contains(char::is_control) {
            return Err(Error::input(format!("a class cannot be called `{}`", class.escape_debug()))
                .help(format!("name what you look for; `{NO}` and `{UNSURE}` are the other answers, and a spreadsheet would compute a name that starts with = + - or @")));
        }
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")) {
            return Err(Error::input("the answers are kept as CSV")
                .in_file(path)
                .help("give a name that ends with .csv"));
        }
        let root = root.canonicalize().map_err(|cause| {
            Error::reading(root, &cause).help("name the folder of the recordings")
        })?;
        if !root.is_dir() {
            return Err(Error::input("this is not a folder")
                .in_file(&root)
                .help("name the folder of the recordings"));
        }
        let mut file = Self {
            path: path.to_owned(),
            dataset: path.with_extension("toml"),
            class,
            channel,
            recordings: Recordings::under(&root)?,
            root,
        };
        if file.dataset.exists() {
            file.channel = channel.or(file.stated_channel()?);
            file.check_dataset()?;
        }
        file.read().map(|_| file)
    }

    /// Every answer so far, in the order of the rows.
    pub fn read(&self) -> Result<Vec<Answered>> {
        let table = self.table()?;
        let stretches = Stretch::of_rows(&table, &self.recordings)?;
        Ok(Answered::of_rows(&table, stretches, self.answers_in(&table)?.into_iter().map(Some)))
    }

    /// Names the rows that the learner cannot use as they stand.
    pub(super) fn warnings(&self) -> Result<Vec<String>> {
        let mut answers = self.read()?;
        answers.sort_by(|one, other| one.stretch.order(&other.stretch));
        let mut absent = Vec::from_iter(answers.iter().map(|row| row.stretch.file.clone()));
        absent.retain(|file| !self.recordings.paths.contains_key(file));
        absent.dedup();
        let conflicts = answers
            .array_windows()
            .filter(|[one, other]| {
                one.stretch.matches(&other.stretch) && one.answer != other.answer
            })
            .map(|[Answered { stretch, .. }, _]| {
                format!("{} at {} s", stretch.file, stretch.span.start)
            });
        let flaws = [
            (absent, "answers for recordings that are not in the folder"),
            (
                conflicts.collect(),
                "rows that disagree, which count as yes if one says yes, until you fix them",
            ),
        ];
        let path = display_path(&self.path);
        let found = flaws.into_iter().filter(|(places, _)| !places.is_empty());
        Ok(found
            .map(|(places, flaw)| format!("{path} has {flaw}: {}", list_some(places, 5)))
            .collect())
    }

    pub fn has_a_yes(&self) -> Result<bool> {
        Ok(self.read()?.iter().any(|row| row.answer == Answer::Yes))
    }

    fn table(&self) -> Result<Table> {
        if self.path.exists() {
            let text = read_lines(&self.path)?;
            let mut table = Table::parse(&self.path, &text, &HEADINGS)?;
            self.set_comments_aside(&mut table, &text)?;
            return Ok(table);
        }
        Ok(Table {
            path: self.path.clone(),
            headings: HEADINGS.map(String::from).into(),
            rows: Vec::new(),
            layout: Layout::default(),
        })
    }

    /// Makes a comment of each row that starts with `#` and is no answer, or is an answer that was
    /// commented out. It becomes one cell that starts with `# `, which every reader passes over.
    fn set_comments_aside(&self, table: &mut Table, text: &str) -> Result<()> {
        let (file, label) = (table.column("file")?, table.column("label")?);
        let is_comment = |row: &mut Row| {
            let is_commented_out = || file == 0 && self.recordings.find(&row.cells[0]).is_none();
            row.cells[0].starts_with('#')
                && (self.answer(&row.cells[label]).is_none() || is_commented_out())
        };
        let lines = Vec::from_iter(text.lines());
        for row in table.rows.extract_if(.., is_comment) {
            let mut comment = row.into_comment(&lines);
            comment.cells[0] = format!("# {}", comment.cells[0][1..].trim_start());
            table.layout.remarks.push(comment);
        }
        Ok(())
    }

    fn answer(&self, label: &str) -> Option<Answer> {
        [Answer::Yes, Answer::No, Answer::Unsure].into_iter().find(|one| self.label(*one) == label)
    }

    fn label(&self, answer: Answer) -> &str {
        match answer {
            Answer::Yes => &self.class,
            Answer::No => NO,
            Answer::Unsure => UNSURE,
        }
    }

    fn answers_in(&self, table: &Table) -> Result<Vec<Answer>> {
        let column = table.column("label")?;
        collect_all(table.rows.iter().map(|row| {
            self.answer(&row.cells[column]).ok_or_else(|| {
                Error::input(format!("{}: the label `{}` is none of `{}`, `{NO}` and `{UNSURE}`", table.place(row), row.cells[column], self.class))
                    .help("correct it, or keep the answers for this class in another file, with --answers")
            })
        }))
    }

    /// Adds answers, or changes those that there are for the same stretches, and returns once they
    /// are on the disk. The file is read again first, so what the user added meanwhile stays.
    /// A stretch counts as picked by whatever picked it first.
    pub fn record(&self, answers: &[Answered]) -> Result<()> {
        let _lock = self.lock()?;
        let table = self.table()?;
        self.answers_in(&table)?;
        let mut stretches = Stretch::of_rows(&table, &self.recordings)?;
        let columns = collect_all(HEADINGS.map(|heading| table.column(heading)))?;
        let picked_by = table.column(PICKED_BY).unwrap_or(table.headings.len());
        let Table { headings, mut rows, layout, .. } = table;
        let mut headings = headings.to_vec();
        if picked_by == headings.len() && answers.iter().any(|row| row.is_sampled) {
            headings.push(PICKED_BY.into());
            rows.iter_mut().for_each(|row| row.cells.resize(headings.len(), String::new()));
        }
        for Answered { stretch, answer, is_sampled } in answers {
            if !stretches.iter().any(|known| known.matches(stretch)) {
                stretches.push(stretch.clone());
                let mut cells = vec![String::new(); headings.len()];
                if *is_sampled {
                    cells[picked_by] = SAMPLE.into();
                }
                rows.push(Row { line: usize::MAX, cells });
            }
            // The user may have duplicated a row.
            for (row, _) in
                rows.iter_mut().zip(&stretches).filter(|(_, known)| known.matches(stretch))
            {
                self.label(*answer).clone_into(&mut row.cells[columns[3]]);
            }
        }
        // Times are written afresh, so that a spreadsheet's decimal commas are not mixed with points.
        for (row, stretch) in rows.iter_mut().zip(&stretches) {
            columns
                .iter()
                .zip(stretch.cells())
                .for_each(|(column, cell)| row.cells[*column] = cell);
        }
        rows.push(Row { line: layout.header_line, cells: headings });
        rows.extend(layout.remarks);
        rows.sort_by_key(|row| row.line);
        let file = StagedFile::create(&self.path)?;
        write_verbatim(&Vec::from_iter(rows.into_iter().map(|row| row.cells)), &mut file.handle()?)
            .map_err(|cause| Error::writing(&self.path, cause))?;
        file.publish()
    }
}
