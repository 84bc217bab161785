//! `bench check` for a dataset file.

use std::path::Path;

use chorus::{Env, Result, datasets};

use super::Outcome;
use crate::cli::console::{show, warn_of};

pub fn execute(path: &Path, lists_all: bool, env: &Env) -> Result<Outcome> {
    let dataset = datasets::load(path, env)?;
    warn_of(&dataset.warnings);
    let audit = datasets::audit(&dataset, env);
    show(if lists_all { format!("{audit:#}") } else { audit.to_string() });
    match audit.unreadable {
        Some(error) if dataset.skip_unreadable => {
            warn_of(&[error.message().replace("\nerror: ", "\nwarning: ")])
        }
        Some(error) => return Err(error),
        None => {}
    }
    Ok(Outcome::Done)
}
