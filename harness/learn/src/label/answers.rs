//! The manifest of answers, and the dataset file through which the other commands read it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use chorus_core::files::{display_path, folder_of, write_atomically, written_from};
use chorus_core::{Error, Result, Span, StagedFile, TomlSource, collect_all};
use chorus_table::spreadsheet::{guard, write_verbatim};
use chorus_table::{Layout, Row, Table};
use serde::{Deserialize, Serialize};

const NO: &str = "other";
const UNSURE: &str = "unsure";
const HEADINGS: [&str; 4] = ["file", "start", "end", "label"];

/// Where answers conflict, the earlier variant prevails.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Yes,
    Unsure,
    No,
}

/// A stretch of a recording.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// Under the audio folder, with forward slashes and in NFC.
    pub file: String,
    /// As an editor shows it, even where the file is time-expanded.
    pub span: Span,
}

impl Stretch {
    /// Each row's stretch, from the columns `file`, `start` and `end`.
    pub(super) fn of_rows(table: &Table) -> Result<Vec<Self>> {
        let file = table.column("file")?;
        let (starts, ends) =
            (table.numbers(table.column("start")?)?, table.numbers(table.column("end")?)?);
        let stretch = |((row, start), end): ((&Row, _), _)| match (start, end) {
            (Some(start), Some(end)) if 0.0 <= start && start < end => {
                let file = row.cells[file].replace('\\', "/");
                Ok(Self {
                    file: file.trim_start_matches("./").to_owned(),
                    span: Span { start, end },
                })
            }
            _ => Err(Error::input(format!(
                "{}: `start` and `end` are not a stretch of time",
                table.place(row)
            ))
            .help("give both in seconds, the start first")),
        };
        collect_all(table.rows.iter().zip(starts).zip(ends).map(stretch))
    }

    /// The cells `file`, `start` and `end`. `./` keeps a name from being taken for a formula or a comment.
    pub(super) fn cells(&self) -> [String; 3] {
        let is_plain = guard(&self.file) == self.file && !self.file.starts_with('#');
        let seconds = |seconds: f64| ((seconds * 1e6).round() / 1e6).to_string();
        [
            format!("{}{}", if is_plain { "" } else { "./" }, self.file),
            seconds(self.span.start),
            seconds(self.span.end),
        ]
    }

    /// Equal to the hundredth of a second, since a spreadsheet may round the times.
    pub(super) fn matches(&self, other: &Self) -> bool {
        let near = 0.0051f64.min(self.span.seconds() / 10.0);
        self.file == other.file
            && (self.span.start - other.span.start).abs() < near
            && (self.span.end - other.span.end).abs() < near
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
}

impl AnswerFile {
    /// Refuses the answers to another question, or about other audio. Writes nothing. Without a
    /// `channel`, it is that of the earlier answers.
    pub fn open(path: &Path, root: &Path, class: &str, channel: Option<usize>) -> Result<Self> {
        let class: String =
            unicode_normalization::UnicodeNormalization::nfc(class.trim()).collect();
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
            root,
        };
        if file.dataset.exists() {
            file.check_dataset()?;
        }
        file.read().map(|_| file)
    }

    fn check_dataset(&mut self) -> Result<()> {
        let source = TomlSource::read(&self.dataset)?;
        let table: toml::Table = source.parse()?;
        let text = |key: &str| table.get(key).and_then(toml::Value::as_str);
        let root = source.resolve(text("root").unwrap_or(".")).canonicalize().ok();
        let stated = table.get("channel").and_then(toml::Value::as_integer);
        let channel = stated.and_then(|channel| usize::try_from(channel - 1).ok());
        let (key, cause) = if text("positive") != Some(&self.class) {
            ("positive", format!("this file is not about the class `{}`", self.class))
        } else if root.as_ref() != Some(&self.root) {
            (
                "root",
                format!("these answers are not about the audio in {}", display_path(&self.root)),
            )
        } else if self.channel.is_some() && self.channel != channel {
            ("channel", "these answers are about another channel".to_owned())
        } else {
            self.channel = channel;
            return Ok(());
        };
        Err(source.locate(
            Error::input(cause)
                .help("keep the new answers in another file, with --answers")
                .at(key),
        ))
    }

    /// Every answer so far.
    pub fn read(&self) -> Result<Vec<(Stretch, Answer)>> {
        let table = self.table()?;
        Ok(Stretch::of_rows(&table)?.into_iter().zip(self.answers_in(&table)?).collect())
    }

    pub fn has_a_yes(&self) -> Result<bool> {
        Ok(self.read()?.iter().any(|(_, answer)| *answer == Answer::Yes))
    }

    fn table(&self) -> Result<Table> {
        if self.path.exists() {
            return Table::read(&self.path, &HEADINGS);
        }
        Ok(Table {
            path: self.path.clone(),
            headings: HEADINGS.map(String::from).into(),
            rows: Vec::new(),
            layout: Layout::default(),
        })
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
            let mut answers = [Answer::Yes, Answer::No, Answer::Unsure].into_iter();
            answers.find(|answer| self.label(*answer) == row.cells[column]).ok_or_else(|| {
                Error::input(format!("{}: the label `{}` is none of `{}`, `{NO}` and `{UNSURE}`", table.place(row), row.cells[column], self.class))
                    .help("correct it, or keep the answers for this class in another file, with --answers")
            })
        }))
    }

    /// Adds answers, or changes those that there are for the same stretches, and returns once they
    /// are on the disk. The file is read again first, so what the user added meanwhile stays.
    pub fn record(&self, answers: &[(Stretch, Answer)]) -> Result<()> {
        let _lock = self.lock()?;
        let table = self.table()?;
        let mut stretches = Stretch::of_rows(&table)?;
        let columns = collect_all(HEADINGS.map(|heading| table.column(heading)))?;
        let Table { headings, mut rows, layout, .. } = table;
        for (stretch, answer) in answers {
            let index =
                stretches.iter().position(|known| known.matches(stretch)).unwrap_or(rows.len());
            if index == rows.len() {
                stretches.push(stretch.clone());
                rows.push(Row { line: usize::MAX, cells: vec![String::new(); headings.len()] });
            }
            self.label(*answer).clone_into(&mut rows[index].cells[columns[3]]);
        }
        // Times are written afresh, so that a spreadsheet's decimal commas are not mixed with points.
        for (row, stretch) in rows.iter_mut().zip(&stretches) {
            columns
                .iter()
                .zip(stretch.cells())
                .for_each(|(column, cell)| row.cells[*column] = cell);
        }
        rows.push(Row { line: layout.header_line, cells: headings.to_vec() });
        rows.extend(layout.remarks);
        rows.sort_by_key(|row| row.line);
        let file = StagedFile::create(&self.path)?;
        write_verbatim(&Vec::from_iter(rows.into_iter().map(|row| row.cells)), &mut file.handle()?)
            .map_err(|cause| Error::writing(&self.path, cause))?;
        file.publish()
    }

    /// Keeps another `bench label` from writing meanwhile. The dataset file, which serves as the
    /// lock, is written here if there is none.
    fn lock(&self) -> Result<File> {
        let failure = |cause| Error::writing(&self.dataset, cause);
        if !self.dataset.exists() {
            let folder = folder_of(&self.path);
            let folder =
                fs::create_dir_all(folder).and_then(|()| folder.canonicalize()).map_err(failure)?;
            write_atomically(&self.dataset, self.dataset_text(&folder).as_bytes())?;
        }
        File::open(&self.dataset).and_then(|file| file.lock().map(|()| file)).map_err(failure)
    }

    fn dataset_text(&self, folder: &Path) -> String {
        let quoted = |text: &str| toml::Value::from(text).to_string();
        let path = |to: &Path, from: &Path| quoted(&written_from(from, to));
        let channel =
            self.channel.map(|channel| format!("channel = {}\n", channel + 1)).unwrap_or_default();
        format!(
            "# The answers given in `bench label`. A learner picked these stretches, so they are no\n\
             # random sample of the audio, and scores on them do not hold for the rest.\n\
             task = \"binary\"\npositive = {}\nroot = {}\nmanifest = {}\n{channel}\
             times = \"file\"\ncolumns = {{ start = \"start\", end = \"end\" }}\nlabels.ignore = [\"{UNSURE}\"]\nwindows.listed = true\n",
            quoted(&self.class),
            path(&self.root, folder),
            path(&folder.join(self.path.file_name().unwrap_or_default()), &self.root),
        )
    }
}
