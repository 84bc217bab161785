//! The ensemble files that a run writes into its folder.

use std::path::Path;

use chorus_core::files::{display_path, folder_of, real_path, written_from};
use chorus_core::{Error, Result};
use chorus_ensemble::{Average, EnsembleSpec, MemberSpec};
use chorus_model::{Kind, System};
use chorus_record::{Ending, Run};

/// What an ensemble file in the folder `out` must say to give `system`'s scores.
pub(crate) fn spec_of(system: &System, out: &Path) -> Result<EnsembleSpec> {
    match &system.kind {
        Kind::Ensemble(ensemble) => moved(ensemble.spec.clone(), system, out),
        Kind::Model(_) | Kind::Saved(_) => Ok(around(system, out)),
    }
}

/// An ensemble file in the folder `out` whose only member is `system`.
pub(crate) fn around(system: &System, out: &Path) -> EnsembleSpec {
    let path = Some(match &system.in_memory {
        Some(card) => card.path().display().to_string(),
        None => {
            // A model is named after its folder, so the last two parts may be links of the user's.
            let above = folder_of(folder_of(&system.path));
            let own = system.path.strip_prefix(above).unwrap_or(&system.path);
            written_from(out, Path::new(&display_path(&real_path(above).join(own))))
        }
    });
    // Either average leaves one member's scores as they are, if it is of what that member gives.
    let (average, model, ensemble) = match &system.kind {
        Kind::Model(_) => (Average::Logits, path, None),
        Kind::Saved(_) => (Average::Probabilities, path, None),
        Kind::Ensemble(_) => (Average::Probabilities, None, path),
    };
    EnsembleSpec::of_members(average, vec![MemberSpec { model, ensemble, ..MemberSpec::default() }])
}

/// `spec`, whose paths start at `ensemble`'s own file, with paths that start in `out`.
pub(crate) fn moved(mut spec: EnsembleSpec, ensemble: &System, out: &Path) -> Result<EnsembleSpec> {
    let source = &ensemble.path;
    let folder =
        folder_of(source).canonicalize().map_err(|cause| Error::reading(source, &cause))?;
    let is_in_memory = |path: &str| {
        ensemble.in_memory.as_ref().is_some_and(|table| table.table_in_memory(path).is_some())
    };
    for path in spec.paths_mut().filter(|path| !is_in_memory(path)) {
        *path = written_from(out, Path::new(&display_path(&folder.join(path.replace('\\', "/")))));
    }
    Ok(spec)
}

/// Gives the run `spec` as the file `SYSTEM-ENDING.toml`, under a `comment`.
pub(crate) fn attach(
    run: &mut Run,
    system: &str,
    ending: Ending,
    comment: &str,
    spec: &EnsembleSpec,
) {
    let comment = format!("{comment} Paths are relative to this file.");
    let printable = |line: &str| line.replace(char::is_control, " ");
    let mut text: String = comment.lines().map(|line| format!("# {}\n", printable(line))).collect();
    text += &toml::to_string(spec).expect("an ensemble is plain data");
    run.info.attachments.insert(ending.file_name(system), text);
}
