//! A first card for a weights file. What the file cannot show is commented out, so that a guess
//! never runs as if it were known.

use std::fs;
use std::path::{Path, PathBuf};

use chorus_core::backend::{Format, Network};
use chorus_core::files::{folder_of, written_from};
use chorus_core::{Error, Result};
use chorus_graph::{Architecture, AstFolder, Dim};
use chorus_model::hub;
use chorus_tflite::Tflite;

/// Marks each line of a draft that the user has to settle.
pub const TO_DO: &str = "TODO";

const BIRDNET_CARD: &str = include_str!("../../../../models/birdnet/model.toml");

/// A tensor's axes with its batch axis; `None` for one of any length.
type Shape = Vec<Option<usize>>;

/// What a weights file shows of its card.
#[derive(Default)]
struct CardDraft {
    /// Lines that go before the first table.
    keys: String,
    tables: String,
    classes: Option<usize>,
    has_labels: bool,
    has_activation: bool,
}

/// The text of a card for `source`, a path or an `hf:` name, to be saved in the existing folder `card_folder`.
pub fn draft_card(source: &Path, card_folder: &Path) -> Result<String> {
    let name = source.to_str().filter(|name| hub::is_reference(name));
    let file = name.map_or_else(|| Ok(source.to_owned()), |name| hub::resolve(name, false))?;
    let weights = name.map_or_else(|| relative(&file, card_folder), |name| Ok(quoted(name)))?;
    let (key, draft) = match file.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "onnx" => ("onnx", onnx(&file)?),
        Some(extension) if extension == "tflite" => ("tflite", tflite(&file)?),
        _ => ("checkpoint", checkpoint(&file)?),
    };
    let mut text = format!(
        "# A draft. Settle each {TO_DO} from the code that trained the model, then run `bench check` on it.\nweights.{key} = {weights}\n{}",
        draft.keys
    );
    if !draft.has_labels {
        let count = draft.classes.map(|count| format!("{count} lines, ")).unwrap_or_default();
        text += &match label_file(&file, draft.classes) {
            Some(labels) => format!("labels = {}\n", relative(&labels, card_folder)?),
            None => {
                to_do("labels = \"labels.txt\"", &format!("{count}one for each output, in order"))
            }
        };
    }
    if !draft.has_activation {
        text += &to_do(
            "activation = \"softmax\"",
            "\"sigmoid\" if several classes can be true at once",
        );
    }
    Ok(text + &draft.tables)
}

/// A line that is commented out until the user has answered `question`.
fn to_do(line: &str, question: &str) -> String {
    format!("# {line:<34} # {TO_DO}: {question}\n")
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// The file keeps its own name, since a link's target may have another extension and other neighbours.
fn relative(file: &Path, card_folder: &Path) -> Result<String> {
    let real = |path: &Path| path.canonicalize().map_err(|cause| Error::reading(path, &cause));
    let file = match file.file_name().filter(|_| file.is_file()) {
        Some(name) => real(folder_of(file))?.join(name),
        None => real(file)?,
    };
    Ok(quoted(&written_from(card_folder, &file)))
}

/// The only file beside the weights that has "label" or "class" in its name and the right number of labels.
fn label_file(weights: &Path, classes: Option<usize>) -> Option<PathBuf> {
    let folder = if weights.is_dir() { weights } else { folder_of(weights) };
    let mut fitting =
        fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).filter(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            ["label", "class"].iter().any(|word| name.contains(word))
                && [".txt", ".csv", ".json"].iter().any(|extension| name.ends_with(extension))
                && chorus_dataset::read_labels(path, None)
                    .is_ok_and(|labels| classes.is_none_or(|count| count == labels.len()))
        });
    fitting.next().filter(|_| fitting.next().is_none())
}

fn onnx(file: &Path) -> Result<CardDraft> {
    let signature = chorus_graph::inspect(file)?;
    let shape =
        |port: &chorus_graph::Port| port.shape.iter().flatten().map(Dim::fixed).collect::<Shape>();
    let outputs: Vec<_> =
        signature.outputs.iter().map(|port| (port.name.as_str(), shape(port))).collect();
    let mut draft =
        from_ports(file, &signature.inputs.iter().map(shape).collect::<Vec<_>>(), &outputs)?;
    if let [Some(activation)] = signature.activations[..] {
        let name = format!("{activation:?}").to_lowercase();
        draft.keys = format!("activation = \"{name}\"\nemits = \"probabilities\"\n");
        draft.has_activation = true;
    }
    Ok(draft)
}

fn tflite(file: &Path) -> Result<CardDraft> {
    let model = Tflite::read(&Network { format: Format::Tflite, path: file.into(), built: None })?;
    let graph = model.graph();
    let inputs: Vec<_> = graph.inputs.iter().map(|&at| graph.tensors[at].shape.clone()).collect();
    let outputs: Vec<_> = graph
        .outputs
        .iter()
        .map(|&at| (graph.tensors[at].name, graph.tensors[at].shape.clone()))
        .collect();
    let draft = from_ports(file, &inputs, &outputs)?;
    if chorus_birdnet::split(file).is_err() {
        return Ok(draft);
    }
    let is_shared =
        |line: &&str| !["#", "weights", "labels"].iter().any(|start| line.starts_with(start));
    let tables = BIRDNET_CARD.lines().filter(is_shared).map(|line| format!("{line}\n")).collect();
    Ok(CardDraft { tables, has_activation: true, classes: draft.classes, ..CardDraft::default() })
}

fn from_ports(file: &Path, inputs: &[Shape], outputs: &[(&str, Shape)]) -> Result<CardDraft> {
    let [input] = inputs else {
        let error = Error::input(format!("the network has {} inputs", inputs.len()));
        return Err(error
            .in_file(file)
            .help("export it with one input: the waveform or its features"));
    };
    let mut draft = CardDraft {
        tables: front_end(input.get(1..).filter(|axes| !axes.is_empty()).unwrap_or(input)),
        ..CardDraft::default()
    };
    match outputs {
        [(_, shape)] => draft.classes = shape.last().copied().flatten(),
        _ => draft.keys.extend(outputs.iter().map(|(name, _)| {
            to_do(
                &format!("output = \"{}\"", name.escape_default()),
                "keep the one with the class scores",
            )
        })),
    }
    draft.keys +=
        "# Add `emits = \"probabilities\"` if the network ends in a softmax or a sigmoid.\n";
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
            ("attention", "see that your head is the one in docs/architectures.md")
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
        front_end(&input)
    );
    Ok(draft)
}

/// The `[audio]`, `[windows]` and `[features]` tables for one input of this shape.
fn front_end(shape: &[Option<usize>]) -> String {
    let is_channels = |axis: &Option<usize>| axis.is_some_and(|size| size <= 4);
    let length = |size: Option<usize>, unit| {
        size.map_or("as in training".into(), |size| {
            format!("must come to {size} {unit}, unless [features] has `resize`")
        })
    };
    let tables = |seconds: String| {
        let rate = to_do("sample_rate = 16000", "as in training");
        let seconds = to_do("seconds = 2.0", &seconds);
        let normalize = to_do("normalize = \"peak\"", "only if training did");
        format!("\n[audio]\n{rate}\n[windows]\n{seconds}{normalize}")
    };
    let (layout, channels, mels, frames) = match *shape {
        [samples] => return tables(length(samples, "samples")),
        [Some(1), samples] => {
            return tables(length(samples, "samples")) + "layout = [\"channels\", \"samples\"]\n";
        }
        [samples, Some(1)] => {
            return tables(length(samples, "samples")) + "layout = [\"samples\", \"channels\"]\n";
        }
        [frames, mels] => ("\"frames\", \"mels\"", None, mels, frames),
        [mels, frames, channels] if is_channels(&channels) && !is_channels(&mels) => {
            ("\"mels\", \"frames\", \"channels\"", channels, mels, frames)
        }
        [channels, mels, frames] => ("\"channels\", \"mels\", \"frames\"", channels, mels, frames),
        _ => {
            return tables(length(None, ""))
                + &to_do("[features]", "if the network does not take the waveform");
        }
    };
    let swap = format!("{TO_DO}: swap mels and frames if need be");
    [
        tables(length(frames, "frames")),
        format!(
            "\n[features]\n{}",
            to_do(
                "preset = \"librosa\"",
                "or \"torchaudio\", \"kaldi\"; docs/front-ends.md has the other keys"
            )
        ),
        to_do("n_fft = 512", "as in training"),
        to_do("hop = 160", "as in training"),
        to_do("standardize = true", "only if training did"),
        mels.map_or_else(
            || to_do("mels = 64", "as in training"),
            |mels| format!("mels = {mels}\n"),
        ),
        channels
            .filter(|&count| count > 1)
            .map(|count| format!("channels = {count}\n"))
            .unwrap_or_default(),
        format!("layout = [{layout}] # {swap}\n"),
    ]
    .concat()
}
