//! The file from which an interrupted training goes on.

use std::path::Path;

use chorus_core::files::write_atomically;
use chorus_core::learn::{Array, Arrays, Learner};
use chorus_core::{Error, Result};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::{Epoch, Progress};

const NOTE: &str = "training";
const GROUPS: [&str; 2] = ["state/", "kept/"];

#[derive(Serialize, Deserialize)]
struct Note {
    key: String,
    history: Vec<Epoch>,
    best: Option<usize>,
}

/// A training in mid-course.
pub(super) struct Checkpoint {
    pub key: String,
    state: Arrays,
    progress: Progress,
}

impl Checkpoint {
    pub fn save(path: &Path, key: &str, learner: &dyn Learner, progress: &Progress) -> Result<()> {
        let note =
            Note { key: key.to_owned(), history: progress.history.clone(), best: progress.best };
        let note = serde_json::to_string(&note).expect("the history is plain data");
        let state = learner.state();
        let views =
            GROUPS.into_iter().zip([&state, &progress.kept]).flat_map(|(prefix, arrays)| {
                arrays.iter().map(move |(name, array)| {
                    let view = TensorView::new(
                        Dtype::F32,
                        array.shape.clone(),
                        bytemuck::cast_slice(&array.values),
                    );
                    (format!("{prefix}{name}"), view.expect("the values fill the shape"))
                })
            });
        let bytes = safetensors::serialize(views, Some([(NOTE.to_owned(), note)].into()));
        write_atomically(path, &bytes.expect("the tensors are valid"))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|cause| Error::reading(path, &cause))?;
        Self::parse(&bytes).ok_or_else(|| {
            Error::input("the checkpoint is damaged")
                .in_file(path)
                .help("pass --overwrite to start again")
        })
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (_, header) = SafeTensors::read_metadata(bytes).ok()?;
        let Note { key, history, best } =
            serde_json::from_str(header.metadata().as_ref()?.get(NOTE)?).ok()?;
        let file = SafeTensors::deserialize(bytes).ok()?;
        let [state, kept] = GROUPS.map(|prefix| {
            let own = file.iter().filter_map(|(name, view)| {
                let values =
                    view.data().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes));
                Some((
                    name.strip_prefix(prefix)?.to_owned(),
                    Array { shape: view.shape().to_vec(), values: values.collect() },
                ))
            });
            own.collect::<Arrays>()
        });
        best.is_none_or(|best| (1..=history.len()).contains(&best)).then_some(Self {
            key,
            state,
            progress: Progress { history, kept, best },
        })
    }

    pub fn restore(self, learner: &mut dyn Learner) -> Result<Progress> {
        learner.set_state(&self.state)?;
        Ok(self.progress)
    }
}
