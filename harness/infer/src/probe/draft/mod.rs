//! A first card for a weights file. What the files cannot show is commented out, so that a guess
//! never runs as if it were known.

mod front_end;
mod labels;
mod ports;
mod pretrained;
mod source;

use std::path::{Path, PathBuf};

use chorus_core::backend::{Format, Network};
use chorus_core::files::folder_of;
use chorus_core::{Activation, Result};
use chorus_graph::{Architecture, AstFolder, Dim};
use chorus_tflite::Tflite;

use self::ports::{Port, Ports};
use self::pretrained::Pretrained;
use self::source::Source;

/// Marks each line of a draft that the user has to settle.
pub const TO_DO: &str = "TODO";

const BIRDNET_CARD: &str = include_str!("../../../../../models/birdnet/model.toml");

/// The files to write for a model.
pub struct Draft {
    pub card: String,
    /// The path and the text of a label file that the card names, and that is not there yet.
    pub labels: Option<(PathBuf, String)>,
}

/// What a weights file shows of its card.
#[derive(Default)]
struct CardDraft {
    /// Lines that go before the first table.
    keys: String,
    tables: String,
    /// The numbers of classes that the output allows; none if it does not show them.
    class_counts: Vec<usize>,
    /// The labels in Hugging Face's `config.json`.
    known_labels: Vec<String>,
    has_labels: bool,
    has_activation: bool,
}

/// A card for `weights`, a path or an `hf:` name, to be saved as `card` in a folder that exists.
pub fn draft_card(weights: &Path, card: &Path) -> Result<Draft> {
    let source = Source::find(weights)?;
    let extension = source.file.extension().unwrap_or_default().to_ascii_lowercase();
    let (key, draft) = match extension.to_str() {
        Some("onnx") => ("onnx", onnx(&source)?),
        Some("tflite") => ("tflite", tflite(&source)?),
        _ => ("checkpoint", checkpoint(&source.file)?),
    };
    let mut text = format!("weights.{key} = {}\n", source.as_written(folder_of(card))?);
    let mut new_labels = None;
    if !draft.has_labels {
        let labels = labels::draft(&source.file, card, &draft.class_counts, &draft.known_labels)?;
        text += &labels.line;
        new_labels = labels.new_file;
    }
    text += &draft.keys;
    if !draft.has_activation {
        text += &to_do(
            "activation = \"softmax\"",
            "\"sigmoid\" if several classes can be true at once",
        );
    }
    text += &draft.tables;
    let heading = if text.contains(&format!("{TO_DO}:")) {
        format!(
            "# A draft. Fill in each {TO_DO} from the code that trained the model, then run `bench check` on it.\n"
        )
    } else {
        String::new()
    };
    Ok(Draft { card: heading + &text, labels: new_labels })
}

/// A line that is commented out until the user has answered `question`.
fn to_do(line: &str, question: &str) -> String {
    format!("# {line:<34} # {TO_DO}: {question}\n")
}

/// A TOML string on one line, so that it can stand in a comment too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn activation_line(activation: Activation) -> String {
    format!("activation = \"{}\"\n", format!("{activation:?}").to_lowercase())
}

fn onnx(source: &Source) -> Result<CardDraft> {
    let info = chorus_graph::inspect(&source.file)?;
    let port = |port: &chorus_graph::Port, activation| Port {
        name: port.name.clone(),
        shape: port.shape.iter().flatten().map(Dim::fixed).collect(),
        is_real: port.element.is_float(),
        activation,
    };
    let inputs = info.inputs.iter().map(|input| port(input, None));
    let outputs = info.outputs.iter().zip(&info.activations).map(|(out, last)| port(out, *last));
    from_ports(source, inputs.collect(), outputs.collect())
}

fn tflite(source: &Source) -> Result<CardDraft> {
    let file = &source.file;
    let model = Tflite::read(&Network { format: Format::Tflite, path: file.into(), built: None })?;
    let graph = model.graph();
    let port = |&at: &usize| Port {
        name: graph.tensors[at].name.to_owned(),
        shape: graph.tensors[at].shape.clone(),
        is_real: graph.tensors[at].encoding.is_some(),
        activation: graph.last_activation(at),
    };
    let ports = |list: &[usize]| list.iter().map(port).collect();
    let draft = from_ports(source, ports(&graph.inputs), ports(&graph.outputs))?;
    if chorus_birdnet::split(file).is_err() {
        return Ok(draft);
    }
    let is_shared =
        |line: &&str| !["#", "weights", "labels"].iter().any(|start| line.starts_with(start));
    let tables = BIRDNET_CARD.lines().filter(is_shared).map(|line| format!("{line}\n")).collect();
    Ok(CardDraft { keys: String::new(), tables, has_activation: true, ..draft })
}

fn from_ports(source: &Source, inputs: Vec<Port>, outputs: Vec<Port>) -> Result<CardDraft> {
    let ports = Ports::sort(inputs, outputs).map_err(|error| error.in_file(&source.file))?;
    let mut draft = CardDraft {
        keys: ports.keys(),
        class_counts: ports.class_counts(),
        ..CardDraft::default()
    };
    let (shape, pretrained) = (ports.sound_shape(), Pretrained::read(source)?);
    let tables = pretrained.as_ref().and_then(|model| model.front_end(shape));
    // Settings whose front end does not fit the network may be another model's.
    let fitting = pretrained.as_ref().filter(|_| tables.is_some());
    let applied = ports.scores().and_then(|output| output.activation);
    let activation = applied.or_else(|| fitting?.activation());
    draft.has_activation = activation.is_some();
    draft.keys.extend(activation.map(activation_line));
    draft.keys += if applied.is_some() {
        "emits = \"probabilities\"\n"
    } else if fitting.is_some_and(Pretrained::gives_logits) {
        // Behind a layer normalisation, logits can stay between 0 and 1 whatever the input.
        "emits = \"logits\"\n"
    } else {
        "# Add `emits = \"probabilities\"` if the network ends in a softmax or a sigmoid.\n"
    };
    draft.tables = tables.unwrap_or_else(|| front_end::tables(shape));
    draft.known_labels = pretrained.map(Pretrained::into_labels).unwrap_or_default();
    Ok(draft)
}

fn checkpoint(file: &Path) -> Result<CardDraft> {
    let found = chorus_graph::recognise(file)?;
    let mut draft = CardDraft {
        keys: format!("architecture = \"{}\"\n", found.architecture),
        ..CardDraft::default()
    };
    if found.architecture == Architecture::Ast {
        draft.keys +=
            "# The labels and the front end come from config.json and preprocessor_config.json.\n";
        draft.has_activation = AstFolder::read(file)?.multi_label;
        draft.keys += if draft.has_activation { "activation = \"sigmoid\"\n" } else { "" };
        return Ok(CardDraft { has_labels: true, ..draft });
    }
    if found.architecture == Architecture::EfficientnetB0 {
        draft.keys =
            to_do(draft.keys.trim_end(), "or \"tf_efficientnet_b0\", which has the same tensors");
    }
    let (pool, question) = match found.architecture {
        _ if found.has_attention_head => {
            ("attention", "check that your head is the one in docs/reference/model-cards.md")
        }
        Architecture::Bilstm => ("average", "or \"max\", \"last-frame\", \"final-states\""),
        _ => ("average", "or \"max\""),
    };
    let inputs = Some(found.inputs);
    let input = if found.architecture.takes_sequence() {
        vec![None, inputs]
    } else {
        vec![inputs, None, None]
    };
    draft.tables = format!(
        "\n[network]\n{}{}",
        to_do(&format!("pool = \"{pool}\""), question),
        front_end::tables(&input)
    );
    Ok(draft)
}
