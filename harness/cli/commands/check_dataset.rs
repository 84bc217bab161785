//! `bench check` for a dataset file.

use std::path::Path;

use chorus::{Env, Result, datasets};

use super::Outcome;
use crate::console::{show, warn_of};

pub fn execute(path: &Path, env: &Env) -> Result<Outcome> {
    let dataset = datasets::load(path, env)?;
    warn_of(&dataset.warnings);
    let audit = datasets::audit(&dataset, env);
    show(&audit);
    match audit.unreadable {
        Some(error) if dataset.skip_unreadable => {
            warn_of(&[error.message().replace("\nerror: ", "\nwarning: ")])
        }
        Some(error) => return Err(error),
        None => {}
    }
    Ok(Outcome::Done)
}
