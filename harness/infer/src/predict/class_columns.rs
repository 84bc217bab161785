//! Which classes a table of scores has columns for.

use std::collections::HashSet;
use std::path::Path;

use chorus_core::files::display_path;
use chorus_core::{Error, Result, list_some};
use chorus_dataset::read_classes;
use chorus_ensemble::ClassNames;

pub(super) struct ClassColumns {
    /// Each heading, with the system's class of that name. Without one, the column scores 0.
    pub columns: Vec<(String, Option<usize>)>,
    pub warnings: Vec<String>,
}

impl ClassColumns {
    /// The classes in the file `list`, or else the system's `own`.
    pub fn new(own: &[String], list: Option<&Path>) -> Result<Self> {
        let listed = list.map_or_else(|| Ok(own.to_vec()), read_classes)?;
        let sources = ClassNames::new(own).pair_with(&listed);
        let mut warnings = Vec::new();
        if let Some(list) = list {
            let used: HashSet<usize> = sources.iter().flatten().copied().collect();
            let lacking = listed.iter().zip(&sources).filter(|(_, source)| source.is_none());
            let lacking = Vec::from_iter(lacking.map(|(class, _)| class));
            let spare = (0..own.len()).filter(|class| !used.contains(class));
            let spare = Vec::from_iter(spare.map(|class| &own[class]));
            if lacking.len() == listed.len() {
                let cause = format!(
                    "the model has none of these classes; its own are {}",
                    list_some(own, 5)
                );
                return Err(Error::input(cause)
                    .in_file(list)
                    .help("rename them with `label_map` in the model's card"));
            }
            let file = display_path(list);
            for (classes, fate) in [
                (lacking, format!("classes of {file} that the model lacks score 0")),
                (spare, format!("classes of the model that {file} does not list are left out")),
            ] {
                if !classes.is_empty() {
                    warnings.push(format!(
                        "{fate} ({}): {}",
                        classes.len(),
                        list_some(&classes, 10)
                    ));
                }
            }
        }
        Ok(Self { columns: listed.into_iter().zip(sources).collect(), warnings })
    }
}
