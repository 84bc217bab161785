//! All that decides a recording's answers, apart from the recording.

use chorus_audio::decode;
use chorus_core::files::hash_file;
use chorus_core::{Key, Result};
use chorus_model::{Kind, System};

use super::Prediction;
use crate::Classifier;
use crate::machine::CPU;
use crate::scoring::OUTPUTS_VERSION;

impl Prediction {
    /// Unfinished work is taken up only by a command with the same key.
    pub(super) fn settings_key(&self, classifier: &Classifier) -> Result<Key> {
        // Any option counts unless it is named here, so that a new one cannot be forgotten.
        let options = Self {
            system: Default::default(),
            audio: Vec::new(),
            out: None,
            overwrite: false,
            skip_unreadable: false,
            ..self.clone()
        };
        let lists = self.taxonomy.iter().map(|(path, _)| path).chain(&self.classes);
        let lists = lists.map(|path| hash_file(path)).collect::<Result<Vec<_>>>()?;
        // Python code may have read other weights the last time, unless its card lists its files.
        let is_known = classifier.pipelines().all(|pipeline| pipeline.loaded().is_cacheable());
        let options = match is_known {
            true => format!("{options:?}"),
            false => format!("{options:?}{:?}", std::time::SystemTime::now()),
        };
        Ok(Key::of((
            (options, lists),
            system_key(&classifier.system),
            Vec::from_iter(classifier.pipelines().map(|pipeline| pipeline.key)),
            (decode::VERSION, OUTPUTS_VERSION),
            // Engines choose their kernels by processor, which moves the last digits.
            &*CPU,
        )))
    }
}

/// A system's own hash covers its models, but not the files of the ensembles within it.
fn system_key(system: &System) -> Key {
    let members = match &system.kind {
        Kind::Ensemble(ensemble) => ensemble.parts().map(system_key).collect(),
        Kind::Model(_) | Kind::Saved(_) => Vec::new(),
    };
    Key::of((system.describe().hash, &*system.classes, members))
}
