//! Checked detections in a folder: tables, or sounds as BirdNET-Analyzer's review sorts them, into
//! `CLASS/Positive` and `CLASS/Negative`.

use std::path::Path;

use chorus_audio::{decode, files_under};
use chorus_core::files::{display_path, folder_name, folder_of, has_extension};
use chorus_core::{Error, Result};
use chorus_table::tidy;

use super::{Detection, Sample, tables};
use crate::suite::thresholds::CheckedColumns;

pub(super) fn read(folder: &Path, columns: &CheckedColumns, sample: &mut Sample) -> Result<()> {
    let mut files: Vec<_> = files_under(folder)?.into_iter().map(|(file, _)| file).collect();
    files.sort();
    let has_sorted_sounds =
        files.iter().any(|file| decode::is_audio_file(file) && verdict_of(file).is_some());
    for file in files {
        let place = display_path(file.strip_prefix(folder).unwrap_or(&file));
        if !has_sorted_sounds && has_extension(&file, &["csv", "tsv", "txt", "parquet"]) {
            tables::read(&file, columns, sample)?;
            continue;
        }
        sample.account.given += 1;
        match verdict_of(&file) {
            _ if !has_sorted_sounds => sample.account.leave_out("not a table", place),
            _ if !decode::is_audio_file(&file) => sample.account.leave_out("not a sound", place),
            Some(is_right) => sample.detections.push(segment(&file, place, is_right)?),
            None => sample.account.leave_out("not checked", place),
        }
    }
    Ok(())
}

fn verdict_of(file: &Path) -> Option<bool> {
    match folder_name(folder_of(file)).to_lowercase().as_str() {
        "positive" => Some(true),
        "negative" => Some(false),
        _ => None,
    }
}

/// A segment is named `SCORE_NUMBER_RECORDING_STARTs_ENDs`, of which only the score is required.
fn segment(file: &Path, place: String, is_right: bool) -> Result<Detection> {
    let stem = tidy(&file.file_stem().unwrap_or_default().to_string_lossy());
    let parts: Vec<&str> = stem.split('_').collect();
    let Some(score) = parts[0].parse().ok().filter(|score| (0.0..=1.0).contains(score)) else {
        return Err(Error::input("the name does not start with a score from 0 to 1")
            .in_file(file)
            .help(
                "keep the names that BirdNET-Analyzer gives, such as 0.873_1_night_3.0s_6.0s.wav",
            ));
    };
    let is_time =
        |part: &str| part.strip_suffix('s').is_some_and(|time| time.parse::<f64>().is_ok());
    let (recording, start) = match &parts[..] {
        [_, _, recording @ .., start, end] if is_time(start) && is_time(end) => {
            (Some(recording.join("_").to_lowercase()), Some((*start).to_owned()))
        }
        _ => (None, None),
    };
    let class = tidy(&folder_name(folder_of(folder_of(file))));
    Ok(Detection { place, class, score, is_right, recording, start, group: None })
}
