//! A run's tables and a track's scores, in the shapes that data frames are made from.

use std::collections::HashSet;
use std::path::PathBuf;

use chorus_core::nearest;
use chorus_infer::inputs::find_inputs;
use chorus_infer::{FileOptions, ScoredFile};
use chorus_record::{ScoreBlock, Unit};
pub use chorus_table::{Frame, Series};

use crate::{Classifier, Env, Error, Result, Run, Track};

const SCORES: &str = "scores";

/// The tables of `run` that have rows, named as their files are.
pub fn table_names(run: &Run) -> Vec<String> {
    let filled = run.tables.each().into_iter().filter(|(_, table)| table.row_count() > 0);
    let scores = (!run.scores.blocks.is_empty()).then(|| SCORES.to_owned());
    filled.map(|(name, _)| name.replace('_', "-")).chain(scores).collect()
}

/// A table as its file holds it. `per-class`, `per_class` and `per-class.csv` are one name. A table
/// that this kind of run does not fill has its columns and no rows.
pub fn table(run: &Run, name: &str) -> Result<Frame> {
    let wanted = name.trim_end_matches(".csv").trim_end_matches(".parquet").replace('-', "_");
    if wanted == SCORES {
        return Ok(scores(run));
    }
    if let Some((_, table)) = run.tables.each().into_iter().find(|(name, _)| *name == wanted) {
        return Ok(table.frame());
    }
    let names = table_names(run);
    let near = nearest(name, names.iter().map(String::as_str));
    let near = near.map(|near| format!("did you mean `{near}`? ")).unwrap_or_default();
    Err(Error::input(format!("there is no table `{name}`"))
        .help(format!("{near}this run has {}", names.join(", "))))
}

/// `scores.parquet`, with 64-bit scores in place of the columns that only Chorus reads.
fn scores(run: &Run) -> Frame {
    let scores = &run.scores;
    let rows = || {
        scores.blocks.iter().flat_map(|block| scores.units.iter().map(move |unit| (block, unit)))
    };
    let text = |cell: &dyn Fn(&ScoreBlock, &Unit) -> String| {
        Series::Text(rows().map(|(block, unit)| Some(cell(block, unit))).collect())
    };
    let numbers = |cell: &dyn Fn(&ScoreBlock, &Unit) -> Option<f64>| {
        Series::Numbers(rows().map(|(block, unit)| cell(block, unit).unwrap_or(f64::NAN)).collect())
    };
    let label = |unit: &Unit| {
        Vec::from_iter(unit.labels.iter().map(|class| &*scores.classes[*class])).join(";")
    };
    let leading = [
        ("system", text(&|block, _| block.cell.system.clone())),
        ("backend", text(&|block, _| block.cell.backend.clone())),
        ("condition", text(&|block, _| block.cell.condition.clone())),
        ("snr_db", numbers(&|block, _| block.cell.snr_db.map(chorus_table::rounded))),
        ("repeat", Series::Counts(rows().map(|(block, _)| block.repeat as u64).collect())),
        ("file", text(&|_, unit| unit.file.clone())),
        ("start_s", numbers(&|_, unit| Some(unit.window?.start))),
        ("end_s", numbers(&|_, unit| Some(unit.window?.end))),
        ("group", text(&|_, unit| unit.group.clone())),
        ("label", text(&|_, unit| label(unit))),
    ];
    let of_class = |(class, name): (usize, &String)| {
        let rows = scores.blocks.iter().flat_map(|block| block.scores.rows());
        (
            format!("score_{name}"),
            Series::Numbers(rows.map(|row| row[class].to_ordered_f64()).collect()),
        )
    };
    let leading = leading.into_iter().map(|(heading, cells)| (heading.to_owned(), cells));
    leading.chain(scores.classes.iter().enumerate().map(of_class)).collect()
}

/// The headings of [`track_values`]. A class that is called as a time is has `score_` before it.
pub fn track_headings(classes: &[String]) -> Vec<String> {
    let times = ["start_s", "end_s"];
    let heading = |class: &String| {
        if times.contains(&&**class) { format!("score_{class}") } else { class.clone() }
    };
    times.map(str::to_owned).into_iter().chain(classes.iter().map(heading)).collect()
}

/// For each window, its start, its end and its scores, row after row. As in `bench predict`, a
/// recording that is repeated to fill its windows has each stretch once.
pub fn track_values(track: &Track) -> Vec<f64> {
    let (mut windows, mut seen) = (track.windows().to_vec(), HashSet::new());
    windows.retain(|window| seen.insert([window.start, window.end].map(f64::to_bits)));
    let scores = chorus_ensemble::align(track, &windows).scores;
    let mut values = Vec::with_capacity(windows.len() * (2 + scores.column_count()));
    for (window, row) in windows.iter().zip(scores.rows()) {
        values.extend([window.start, window.end].map(|seconds| (seconds * 1e6).round() / 1e6));
        values.extend(row.iter().map(|score| score.to_ordered_f64()));
    }
    values
}

/// The [`track_values`] of these files and of those in these folders, with the file of each row.
/// Warnings go to the observer of `env`, and a file that cannot be read is an error.
pub fn score_files(
    classifier: &Classifier,
    named: &[PathBuf],
    env: &Env,
) -> Result<(Vec<String>, Vec<f64>)> {
    let inputs = env.install(|| find_inputs(named, false))?;
    let (mut files, mut values, width) = (Vec::new(), Vec::new(), 2 + classifier.classes().len());
    let finish = |file: ScoredFile<'_>| {
        (chorus_audio::path_text(&file.input.path), track_values(file.track()))
    };
    env.observer().begin("Scoring", inputs.len() as u64);
    let summary = classifier.score_files(&inputs, FileOptions::default(), finish, |scored| {
        for (file, rows) in scored {
            files.extend(std::iter::repeat_n(file, rows.len() / width));
            values.extend(rows);
        }
        Ok(())
    });
    env.observer().end();
    let summary = summary?;
    let headers = inputs.iter().filter_map(|input| Some((input.relative.display(), input.header?)));
    for warning in classifier.hearing_warnings(headers).iter().chain(&summary.warnings) {
        env.observer().notice(warning);
    }
    Error::join(summary.unreadable).map_or(Ok((files, values)), Err)
}
