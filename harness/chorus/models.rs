//! Models and ensembles as files: reading them, drafting a card, and exporting to ONNX.

use std::fs;
use std::path::{Path, PathBuf};

use chorus_core::files::{direct_path, folder_of, write_new};
pub use chorus_graph::Graph;
use chorus_infer::probe::{self, TO_DO};
use chorus_model::{Catalogue, Folds};
pub use chorus_model::{Model, System};

use crate::{Env, Error, Result, TomlSource, Windows};

/// Reads and checks a model, an ensemble or a table of predictions, and loads no engine.
pub fn read_system(path: &Path, env: &Env) -> Result<System> {
    env.install(|| {
        Catalogue::new(Windows::AsCard, Folds::Averaged, env.is_offline()).system_at(path)
    })
}

/// Checks a card that is a table in memory, and loads no engine.
pub fn check_card(card: &TomlSource) -> Result<()> {
    Model::from_source(card, Windows::AsCard, true).map(drop)
}

/// What [`draft_card`] wrote.
#[derive(Debug)]
pub struct Drafted {
    /// The new card.
    pub card: PathBuf,
    /// A new file with the model's labels, or with placeholders for them.
    pub labels: Option<PathBuf>,
    /// The number of lines of the card that the model's files cannot settle.
    pub unsettled: usize,
}

/// Writes a first card for some weights, to `out` or else beside them.
pub fn draft_card(weights: &Path, out: Option<PathBuf>) -> Result<Drafted> {
    // A Hugging Face name has no folder for the card to go in.
    let beside = if weights.is_dir() {
        weights
    } else if weights.exists() {
        folder_of(weights)
    } else {
        Path::new(".")
    };
    let path = out.unwrap_or_else(|| beside.join(card_name(weights)));
    let path = direct_path(&path);
    fs::create_dir_all(folder_of(&path)).map_err(|cause| Error::writing(&path, cause))?;
    let probe::Draft { card, labels } = probe::draft_card(weights, &path)?;
    // The labels go first, so that no card is ever without them, but not if the card will be refused.
    if let Some((file, text)) = labels.as_ref().filter(|_| path.symlink_metadata().is_err()) {
        write_new(file, text.as_bytes())?;
    }
    write_new(&path, card.as_bytes())?;
    let unsettled = card.matches(&format!("{TO_DO}:")).count();
    Ok(Drafted { card: path, labels: labels.map(|(path, _)| path), unsettled })
}

/// A model takes its folder's name, unless the folder holds several.
fn card_name(weights: &Path) -> PathBuf {
    let neighbours = fs::read_dir(folder_of(weights)).into_iter().flatten().flatten();
    let alike = neighbours.filter(|file| file.path().extension() == weights.extension()).count();
    let name = weights.file_name().filter(|_| weights.is_file() && alike > 1);
    Path::new(name.unwrap_or("model".as_ref())).with_extension("toml")
}

/// Writes a model's network to a new ONNX file, with its weights inside, and returns the graph.
pub fn export(model: &Model, out: &Path) -> Result<Graph> {
    let graph = chorus_infer::quantise::graph_of(model)?;
    write_new(out, &graph.to_bytes())?;
    Ok(graph)
}
