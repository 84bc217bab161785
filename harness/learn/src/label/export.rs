//! A batch that goes out as a CSV file with its sounds, and comes back answered.

use std::path::{Path, PathBuf};

use chorus_core::files::{direct_path, display_path, real_path, write_new};
use chorus_core::{Error, Result, StagedFile, WorkFolder, collect_all};
use chorus_table::spreadsheet::write_verbatim;
use chorus_table::{Row, Table};

use super::answers::{PICKED_BY, SAMPLE};
use super::{Answer, AnswerFile, Answered, Batch, Picking, Stretch};

const HEADINGS: [&str; 6] = ["file", "start", "end", "sound", "speed", "answer"];
/// The folder of sounds, while it is in the work folder.
const SOUNDS: &str = "sounds";

/// Where a batch is to go.
pub struct BatchExport {
    path: PathBuf,
    pub sounds: PathBuf,
}

impl BatchExport {
    /// An earlier export may hold answers that have not come back, so it is never replaced.
    pub fn at(path: &Path, answer_file: &AnswerFile) -> Result<Self> {
        let path: &Path = &direct_path(path);
        let sounds = path
            .with_file_name(format!("{}-sounds", path.file_stem().unwrap_or_default().display()));
        let is_answer_file =
            std::path::absolute(path).ok() == std::path::absolute(&answer_file.path).ok();
        if let Some(taken) =
            [path, &sounds].into_iter().find(|path| path.exists() || is_answer_file)
        {
            return Err(Error::input("this name is taken")
                .in_file(taken)
                .help("give each batch a name of its own"));
        }
        // The next batch would take the exported sounds for recordings.
        if real_path(path).starts_with(&answer_file.root) {
            return Err(Error::input("the batch's sounds would lie among the recordings")
                .in_file(path)
                .help("export it to another folder"));
        }
        Ok(Self { path: path.to_owned(), sounds })
    }

    pub fn write(&self, Batch { clips, picking }: &Batch) -> Result<()> {
        let folder = self.sounds.file_name().unwrap_or_default().display();
        let mut rows = vec![HEADINGS.map(String::from).to_vec()];
        let mut table = StagedFile::create_new(&self.path)?;
        // The sounds appear together, since a folder with some of them would take the batch's name.
        let work = WorkFolder::take(&self.sounds)?;
        work.clear();
        let sounds = work.path().join(SOUNDS);
        chorus_audio::mark_as_output(&sounds)?;
        for (clip, number) in clips.iter().zip(1..) {
            write_new(&sounds.join(format!("{number:03}.wav")), &clip.wav)?;
            let rest = [
                format!("./{folder}/{number:03}.wav"),
                format!("{:.2}", clip.speed),
                String::new(),
            ];
            rows.push([clip.stretch.cells(), rest].concat());
        }
        if *picking == Picking::Sample {
            // `answer` stays the last column, where it is easiest to fill in.
            for (index, row) in rows.iter_mut().enumerate() {
                row.insert(HEADINGS.len() - 1, if index == 0 { PICKED_BY } else { SAMPLE }.into());
            }
        }
        let mut bytes = Vec::new();
        write_verbatim(&rows, &mut bytes).expect("memory takes every write");
        table.append(&bytes)?;
        work.publish(SOUNDS)?;
        table.publish()
    }
}

/// Records an exported batch's answers, all or none. Returns their number and that of the rows left blank.
pub fn import(path: &Path, answer_file: &AnswerFile) -> Result<(usize, usize)> {
    let table = Table::read(path, &HEADINGS)?;
    let column = table.column("answer")?;
    let recordings = &answer_file.recordings;
    let parse_row = |(row, stretch): (&Row, &Stretch)| {
        let refuse = |cause: String, help: &str| {
            Err(Error::input(format!("{}: {cause}", table.place(row))).help(help))
        };
        let answer = match row.cells[column].to_lowercase().as_str() {
            "" => return Ok(None),
            "yes" | "y" | "1" | "true" => Answer::Yes,
            "no" | "n" | "0" | "false" | "other" => Answer::No,
            "unsure" | "u" | "?" => Answer::Unsure,
            word if word == answer_file.class.to_lowercase() => Answer::Yes,
            _ => {
                return refuse(
                    format!("`{}` is no answer", row.cells[column]),
                    "write yes, no or unsure, or leave the cell empty",
                );
            }
        };
        if !recordings.paths.contains_key(&stretch.file) {
            let cause = format!(
                "there is no recording {} in {}",
                stretch.file,
                display_path(&answer_file.root)
            );
            return refuse(cause, "name the folder from which the batch was exported");
        }
        Ok(Some(answer))
    };
    let stretches = Stretch::of_rows(&table, recordings)?;
    let answers = collect_all(table.rows.iter().zip(&stretches).map(parse_row))?;
    let answers = Answered::of_rows(&table, stretches, answers);
    answer_file.record(&answers)?;
    Ok((answers.len(), table.rows.len() - answers.len()))
}
