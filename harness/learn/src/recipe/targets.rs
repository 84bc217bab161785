//! The activation that suits a dataset, and the targets that suit an activation.

use chorus_core::{Activation, Error, Result, Task};
use chorus_dataset::{Clip, Dataset};

use crate::training::TrainingSpec;

/// Checks the activation that a recipe names, or chooses one.
pub fn activation_for(dataset: &Dataset, written: Option<Activation>) -> Result<Activation> {
    match (dataset.task, written) {
        (Task::Multilabel, None | Some(Activation::Sigmoid)) => Ok(Activation::Sigmoid),
        (Task::Multilabel, Some(Activation::Softmax)) => {
            Err(Error::input("a softmax picks one class, but this dataset is multi-label")
                .help("remove `activation`")
                .at("activation"))
        }
        _ if dataset.classes.len() < 2 => {
            Err(Error::input(format!("{} has only one class", dataset.name))
                .help("add recordings of the other sounds that the model must tell apart from it")
                .at("dataset"))
        }
        (_, written) => Ok(written.unwrap_or(Activation::Softmax)),
    }
}

/// Refuses a weight for secondary labels that none of the `datasets` has.
pub fn check_secondary_weight(training: &TrainingSpec, datasets: &[&Dataset]) -> Result<()> {
    let mut clips = datasets.iter().flat_map(|dataset| &dataset.clips);
    if training.secondary_weight.is_none() || clips.any(Clip::has_secondary_column) {
        return Ok(());
    }
    Err(Error::input("`secondary_weight` has no effect, as the data has no secondary labels")
        .help("name their column in the dataset file, as in `columns.secondary = \"secondary_labels\"`")
        .at("training.secondary_weight"))
}

/// Adds the target of a sound that was mixed in. Under a softmax it counts by its `amplitude`;
/// under a sigmoid its classes are fully present.
pub fn mix_targets(activation: Activation, target: &mut [f32], added: &[f32], amplitude: f32) {
    for (own, added) in target.iter_mut().zip(added) {
        *own = match activation {
            Activation::Softmax => *own + amplitude * added,
            Activation::Sigmoid => own.max(*added),
        };
    }
}

/// Makes a softmax target sum to one, and applies label smoothing to either kind.
pub fn normalize_and_smooth(activation: Activation, target: &mut [f32], smoothing: f32) {
    let (total, uniform) = match activation {
        Activation::Softmax => {
            (target.iter().sum::<f32>().max(f32::MIN_POSITIVE), (target.len() as f32).recip())
        }
        Activation::Sigmoid => (1.0, 0.5),
    };
    for value in target {
        *value = (1.0 - smoothing) * *value / total + smoothing * uniform;
    }
}
