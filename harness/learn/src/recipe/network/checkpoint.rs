//! The file from which an interrupted training goes on.

use std::path::Path;

use chorus_core::files::write_atomically;
use chorus_core::learn::{Array, Arrays, Learner};
use chorus_core::{Error, Result};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use crate::training::{Epoch, TrainingState};

/// The entry in the file's metadata that holds [`Metadata`] as JSON.
const METADATA_KEY: &str = "training";
/// The prefixes of the learner's tensors, and of the weights to keep.
const PREFIXES: [&str; 2] = ["state/", "kept/"];

#[derive(Serialize, Deserialize)]
struct Metadata {
    key: String,
    history: Vec<Epoch>,
    best: Option<usize>,
}

/// An unfinished training.
pub(in crate::recipe) struct Checkpoint {
    pub key: String,
    learner_state: Arrays,
    state: TrainingState,
}

impl Checkpoint {
    pub fn save(
        path: &Path,
        key: &str,
        learner: &dyn Learner,
        state: &TrainingState,
    ) -> Result<()> {
        let metadata =
            Metadata { key: key.to_owned(), history: state.history.clone(), best: state.best };
        let metadata = serde_json::to_string(&metadata).expect("the history is plain data");
        let learner_state = learner.state();
        let mut views = Vec::new();
        for (prefix, arrays) in PREFIXES.into_iter().zip([&learner_state, &state.kept]) {
            for (name, Array { shape, values }) in arrays {
                let view = TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values));
                views.push((format!("{prefix}{name}"), view.expect("the values fill the shape")));
            }
        }
        let bytes = safetensors::serialize(views, Some([(METADATA_KEY.into(), metadata)].into()));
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
        let Metadata { key, history, best } =
            serde_json::from_str(header.metadata().as_ref()?.get(METADATA_KEY)?).ok()?;
        let file = SafeTensors::deserialize(bytes).ok()?;
        let [learner_state, kept] = PREFIXES.map(|prefix| {
            let arrays = file.iter().filter_map(|(name, view)| {
                let name = name.strip_prefix(prefix)?.to_owned();
                let values = view.data().as_chunks().0.iter().copied().map(f32::from_le_bytes);
                Some((name, Array { shape: view.shape().to_vec(), values: values.collect() }))
            });
            arrays.collect::<Arrays>()
        });
        let is_consistent = best.is_none_or(|best| (1..=history.len()).contains(&best));
        let state = TrainingState { history, kept, best };
        is_consistent.then_some(Self { key, learner_state, state })
    }

    pub fn restore(self, learner: &mut dyn Learner) -> Result<TrainingState> {
        learner.set_state(&self.learner_state)?;
        Ok(self.state)
    }
}
