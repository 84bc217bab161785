//! The faster system as the run folder holds it: an ensemble file, with its new models beside it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use chorus_core::files::folder_name;
use chorus_core::{Error, Result};
use chorus_ensemble::EnsembleSpec;
use chorus_model::{Kind, System};
use chorus_optimize::Answer;
use chorus_record::{Ending, Interval, OptimizeOutcome, OptimizeRow, Run, Tables};
use tempfile::TempDir;

use super::answers::Bounded;
use super::original::Original;
use super::race::Speedup;
use crate::ensemble_file;

/// `NAME-fast`, and all that the search has to say of it.
pub struct Fast {
    pub system: System,
    pub row: OptimizeRow,
    /// The answer that is no call.
    pub background: Option<Answer>,
    pub speedup: Speedup,
    pub tables: Tables,
    bounded: Bounded,
    file: EnsembleSpec,
    weights: BTreeMap<String, Vec<u8>>,
    /// `system` reads its new models here.
    _folder: Option<TempDir>,
}

/// `system` under the name of its faster form.
pub fn renamed(system: &System) -> System {
    let mut renamed = system.clone();
    renamed.name = Ending::Fast.system_name(&system.name);
    renamed
}

impl Fast {
    /// The original under another name.
    pub fn unchanged(original: &Original<'_>, row: OptimizeRow, out: &Path) -> Result<Self> {
        let system = original.system();
        Ok(Self {
            file: ensemble_file::spec_of(system, out)?,
            bounded: Bounded::of(original.plan),
            system: renamed(system),
            row,
            background: None,
            speedup: Speedup { figure: Interval { value: 1.0, lo: 1.0, hi: 1.0 }, files: 0 },
            tables: Tables::default(),
            weights: BTreeMap::new(),
            _folder: None,
        })
    }

    /// Takes `system`, which is made of the original's members and of models in `folder`.
    pub fn replace(&mut self, mut system: System, folder: TempDir) -> Result<()> {
        system.name.clone_from(&self.system.name);
        let Kind::Ensemble(ensemble) = &mut system.kind else { unreachable!("it has members") };
        for (written, member) in self.file.members.iter_mut().zip(&ensemble.spec.members) {
            written.backend.clone_from(&member.backend);
        }
        let stages = ensemble.spec.cascade.iter_mut().flat_map(|cascade| &mut cascade.stages);
        for path in stages.flat_map(|stage| &mut stage.model) {
            let model = Path::new(path.as_str());
            let stored = format!("{}/{}", self.system.name, folder_name(model));
            let files = fs::read_dir(model).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
            for file in files.map_err(|cause| Error::reading(model, &cause))? {
                let bytes =
                    fs::read(file.path()).map_err(|cause| Error::reading(&file.path(), &cause))?;
                self.weights.insert(format!("{stored}/{}", file.file_name().display()), bytes);
            }
            *path = stored;
        }
        self.file.cascade.clone_from(&ensemble.spec.cascade);
        (self.system, self._folder) = (system, Some(folder));
        Ok(())
    }

    pub fn attach(&self, run: &mut Run) {
        let comment = self.comment(&run.info.machine.cpu);
        ensemble_file::attach(run, &self.row.system, Ending::Fast, &comment, &self.file);
        run.weights.extend(self.weights.clone());
        run.tables.append(self.tables.clone());
        run.tables.optimize.push(self.row.clone());
    }

    fn comment(&self, cpu: &str) -> String {
        let OptimizeRow { system, max_changed, .. } = &self.row;
        let faster = format!("{system}, {:.1} times as fast on {cpu}.", self.speedup.figure.value);
        let answers = if self.bounded == Bounded::Clips {
            "answers for whole clips (predict --per-clip)"
        } else {
            "answers"
        };
        match self.row.outcome {
            OptimizeOutcome::Certified => format!(
                "{faster}\nWith 95% confidence, a share of at most {max_changed} of its {answers} changes, on audio like the tuning split's.\nThat no longer holds if this file or its models are edited."
            ),
            OptimizeOutcome::EnginesOnly => format!("{faster}\nOnly its engines differ."),
            OptimizeOutcome::NothingHelps => {
                format!("{system} as it was: nothing faster kept the limit.")
            }
            OptimizeOutcome::TooLittleData => {
                format!("{system} as it was: there was too little data to certify the limit.")
            }
        }
    }
}
