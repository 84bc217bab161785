//! Datasets without a manifest, whose folders name their classes and splits.

use std::collections::BTreeSet;

use chorus_core::files::display_path;
use chorus_core::{Error, Result, list_some};
use chorus_table::{Layout, Row, Table, tidy};

use crate::accounts::Accounts;
use crate::listing::{FileTree, Location};

/// Whether a whole name, not a part of one, is a usual name for a split or a fold.
pub(crate) fn is_split_name(name: &str) -> bool {
    const NAMES: [&str; 13] = [
        "train",
        "training",
        "validation",
        "valid",
        "val",
        "dev",
        "devel",
        "development",
        "test",
        "testing",
        "eval",
        "evaluation",
        "holdout",
    ];
    let name = name.to_lowercase();
    let word = ["set", "data", "audio"]
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .map_or(&*name, |word| word.trim_end_matches(['_', '-', ' ']));
    NAMES.contains(&word)
        || name
            .strip_prefix("fold")
            .is_some_and(|number| number.trim_start_matches(['_', '-', ' ']).parse::<u32>().is_ok())
}

/// The manifest that the folders amount to: a `file` column, and one for each of `levels`.
/// Without `levels` they are told from the folders' names; `labelled` says whether one is the class.
pub(crate) fn table(
    tree: &FileTree,
    levels: Option<&[String]>,
    labelled: bool,
    accounts: &mut Accounts,
    warnings: &mut Vec<String>,
) -> Result<Table> {
    let audio = tree.audio()?;
    let levels: Vec<&str> = match levels {
        Some(levels) => levels.iter().map(String::as_str).collect(),
        None if labelled => class_levels(&audio)?,
        None if 2 * audio.iter().filter(|file| is_split_at(file, 0)).count() > audio.len() => {
            vec!["split"]
        }
        None => Vec::new(),
    };
    let (placed, loose): (Vec<&Location>, Vec<&Location>) =
        audio.iter().partition(|file| file.folders().len() >= levels.len());
    let shape = format!("{}/{}/", display_path(tree.root()), levels.join("/").to_uppercase());
    if placed.is_empty() && labelled {
        return Err(Error::input(format!("there is no audio in folders of the form {shape}"))
            .help("check `root`; give each class a folder under it, or name a `manifest`")
            .at("root"));
    }
    loose.iter().for_each(|file| {
        accounts.leave_out_file(&file.id, "outside the folders of classes or splits")
    });
    let undecoded = placed.iter().filter(|file| file.path.to_str().is_none());
    if undecoded.clone().next().is_some() {
        warnings.push(format!(
            "some names are not UTF-8, and are shown by their bytes: {}; `convmv` renames such files",
            list_some(undecoded.map(|file| &file.id), 3)
        ));
    }
    if !loose.is_empty() {
        warnings.push(format!(
            "recordings outside {shape} are left out: {}",
            list_some(loose.iter().map(|file| &file.id), 5)
        ));
    }
    let row = |file: &&Location| Row {
        line: 0,
        cells: [file.id.clone()]
            .into_iter()
            .chain(file.folders().into_iter().take(levels.len()).map(tidy))
            .collect(),
    };
    let headings = ["file"].iter().chain(&levels).map(|&level| level.to_owned()).collect();
    Ok(Table {
        path: tree.root().to_owned(),
        headings,
        rows: placed.iter().map(row).collect(),
        layout: Layout { rows_given: placed.len(), ..Layout::default() },
    })
}

fn is_split_at(file: &Location, level: usize) -> bool {
    file.folders().get(level).is_some_and(|folder| is_split_name(folder))
}

fn class_levels(audio: &[&Location]) -> Result<Vec<&'static str>> {
    let in_folders: Vec<&Location> =
        audio.iter().copied().filter(|file| !file.folders().is_empty()).collect();
    let nested: Vec<&Location> =
        in_folders.iter().copied().filter(|file| file.folders().len() > 1).collect();
    let tops: BTreeSet<&str> = in_folders.iter().map(|file| file.folders()[0]).collect();
    let all_splits = !tops.is_empty() && tops.iter().all(|top| is_split_name(top));
    // A lone `train` that holds recordings itself is a class of sounds, as in ESC-50.
    let some_splits = nested.iter().any(|file| is_split_at(file, 0) || is_split_at(file, 1));
    if all_splits {
        Ok(vec!["split", "label"])
    } else if !nested.is_empty() && in_folders.iter().all(|file| is_split_at(file, 1)) {
        Ok(vec!["label", "split"])
    } else if some_splits {
        let help = "say what each level of folders stands for, as in `folders = [\"split\", \"label\"]` or `folders = [\"label\"]`";
        Err(Error::input(format!(
            "only some folders are named like splits, under {}",
            list_some(tops, 8)
        ))
        .help(help)
        .at("root"))
    } else {
        Ok(vec!["label"])
    }
}
