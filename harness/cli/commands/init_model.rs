//! `bench init --model`

use std::fs;
use std::path::{Path, PathBuf};

use chorus_core::files::{display_path, folder_of};
use chorus_core::{Error, Result};
use chorus_infer::probe::{TO_DO, draft_card};

use super::Outcome;
use super::new_file::write_new;
use crate::console::show;

pub fn execute(source: &Path, out: Option<PathBuf>) -> Result<Outcome> {
    // A Hugging Face name has no folder for the card to go in.
    let beside = if source.is_dir() {
        source
    } else if source.exists() {
        folder_of(source)
    } else {
        Path::new(".")
    };
    let path = out.unwrap_or_else(|| beside.join(card_name(source)));
    fs::create_dir_all(folder_of(&path)).map_err(|cause| Error::writing(&path, cause))?;
    let card = draft_card(source, folder_of(&path))?;
    write_new(&path, card.as_bytes())?;
    let (name, open) = (display_path(&path), card.matches(&format!("{TO_DO}:")).count());
    show(format_args!(
        "Wrote {name}. Lines marked {TO_DO}, which the weights cannot settle: {open}."
    ));
    show("Settle them, then try the card with `bench check`.");
    Ok(Outcome::Done)
}

/// A model takes its folder's name, unless the folder holds several.
fn card_name(source: &Path) -> PathBuf {
    let neighbours = fs::read_dir(folder_of(source)).into_iter().flatten().flatten();
    let alike = neighbours.filter(|file| file.path().extension() == source.extension()).count();
    let name = source.file_name().filter(|_| source.is_file() && alike > 1);
    Path::new(name.unwrap_or("model".as_ref())).with_extension("toml")
}
