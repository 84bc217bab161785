//! `bench check` for a dataset file.

use std::path::Path;

use chorus_core::Result;
use chorus_dataset::Dataset;
use chorus_infer::Env;

use super::Outcome;
use crate::console::{show, warn_of};

pub fn execute(path: &Path, env: &Env) -> Result<Outcome> {
    let dataset = Dataset::load(path)?;
    warn_of(&dataset.warnings);
    env.observer().begin("decoding", dataset.clips.len() as u64);
    let audit = dataset.audit(|| env.observer().advance(1));
    env.observer().end();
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
