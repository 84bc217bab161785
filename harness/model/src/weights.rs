//! From a card's weights to a network that engines load.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chorus_audio::FrontEnd;
use chorus_birdnet::BirdnetFrontEnd;
use chorus_core::backend::{Format, Network};
use chorus_core::{Error, HashedFile, Key, Result, Seed, TomlSource, collect_all};
use chorus_graph::{Architecture, Graph, OnnxInfo, OwnClasses, Port, Weights};

use crate::card::Card;
use crate::hub;

const BIRDNET: &str = "birdnet-2.4";

/// Where a card's network comes from, with any download done.
#[derive(Debug, Clone)]
pub enum Origin {
    Onnx(PathBuf),
    Tflite(PathBuf),
    Birdnet(PathBuf),
    Checkpoint(Architecture, PathBuf),
    Random(Architecture, u64),
    /// There is code, and no network.
    Python,
}

pub(crate) struct Prepared {
    pub network: Network,
    pub birdnet: Option<BirdnetFrontEnd>,
    /// Covers the network and all its weights.
    pub key: Key,
    /// Those that engines read themselves. A built network is in memory.
    pub files: Vec<HashedFile>,
    pub own_classes: Option<OwnClasses>,
    pub declares_one_row: bool,
}

impl Origin {
    pub(crate) fn of(card: &Card, source: &TomlSource, offline: bool) -> Result<Self> {
        let find = |key: &str, written: &str| {
            let path = if hub::is_reference(written) {
                hub::resolve(written, offline)
            } else {
                Ok(source.resolve(written))
            };
            let present = |path: PathBuf| {
                path.metadata().map_err(|cause| Error::reading(&path, &cause)).map(|_| path)
            };
            path.and_then(present).map_err(|error| error.at(key).at("weights"))
        };
        let weights = &card.weights;
        let origin = match (&weights.onnx, &weights.tflite, &weights.checkpoint, weights.random) {
            (Some(file), None, None, None) => Self::Onnx(find("onnx", file)?),
            (None, Some(file), None, None) if card.architecture.as_deref() == Some(BIRDNET) => {
                Self::Birdnet(find("tflite", file)?)
            }
            (None, Some(file), None, None) => Self::Tflite(find("tflite", file)?),
            (None, None, Some(file), None) => {
                Self::Checkpoint(architecture(card)?, find("checkpoint", file)?)
            }
            (None, None, None, Some(seed)) => Self::Random(architecture(card)?, seed),
            (None, None, None, None) if weights.python.is_some() => Self::Python,
            _ => {
                let error = Error::input("a card needs exactly one source of weights");
                return Err(error.help("set one of `weights.onnx`, `weights.tflite`, `weights.checkpoint`, `weights.python` and `weights.random`").at("weights"));
            }
        };
        if matches!(origin, Self::Onnx(_) | Self::Tflite(_) | Self::Python)
            && (card.architecture.is_some() || card.network.is_some())
        {
            let error = Error::input("the weights file describes its own network");
            return Err(error.help(format!("remove `architecture` and [network]; only \"{BIRDNET}\" goes with a TFLite file")).at("architecture"));
        }
        Ok(origin)
    }

    /// The network as a graph; `None` for a TFLite file.
    pub(crate) fn graph(
        &self,
        card: &Card,
        input_shape: &[usize],
        classes: usize,
    ) -> Result<Option<Graph>> {
        let (architecture, weights) = match self {
            Self::Onnx(path) => return read_onnx(path, card).map(Some),
            Self::Tflite(_) | Self::Birdnet(_) => return Ok(None),
            Self::Python => {
                return Err(Error::input("a Python model has no graph that Chorus can read")
                    .help("export it to ONNX, and name that file as `weights.onnx`"));
            }
            Self::Checkpoint(architecture, path) => (architecture, Weights::Checkpoint(path)),
            Self::Random(architecture, seed) => (architecture, Weights::Random(Seed(*seed))),
        };
        chorus_graph::build(
            *architecture,
            &card.network.clone().unwrap_or_default(),
            weights,
            input_shape,
            Some(classes),
        )
        .map(Some)
    }

    pub(crate) fn prepare(
        &self,
        card: &Card,
        card_path: &Path,
        front_end: &FrontEnd,
        classes: usize,
    ) -> Result<Prepared> {
        let of_file = |format, path: &PathBuf, others: Vec<PathBuf>| -> Result<Prepared> {
            let files =
                collect_all([path].into_iter().chain(&others).map(|file| HashedFile::read(file)))?;
            Ok(Prepared {
                network: Network { format, path: path.clone(), built: None },
                birdnet: None,
                key: Key::of(Vec::from_iter(files.iter().map(HashedFile::hash))),
                files,
                own_classes: None,
                declares_one_row: false,
            })
        };
        let path = match self {
            Self::Onnx(path) => {
                let signature = chorus_graph::inspect(path)?;
                check_emits(card, &signature)?;
                let declares_one_row = declares_one_row(card, &signature, classes);
                let mut prepared = of_file(Format::Onnx, path, signature.external_files)?;
                if signature.has_wrapped_ports {
                    let graph = HashedFile::while_all_unchanged(&prepared.files, || {
                        read_onnx(path, card)
                    })??;
                    prepared.network.built = Some(Arc::new(graph.to_bytes()));
                }
                return Ok(Prepared {
                    own_classes: signature.own_classes,
                    declares_one_row,
                    ..prepared
                });
            }
            Self::Tflite(path) => return of_file(Format::Tflite, path, Vec::new()),
            Self::Birdnet(path) => return birdnet(path, front_end),
            Self::Python => return Ok(python_stand_in(card_path)),
            Self::Checkpoint(_, path) => path,
            Self::Random(..) => card_path,
        };
        let bytes = self
            .graph(card, front_end.input_shape(), classes)?
            .expect("an architecture has a graph")
            .to_bytes();
        let key = Key::of(blake3::hash(&bytes));
        Ok(Prepared {
            network: Network {
                format: Format::Onnx,
                path: path.to_owned(),
                built: Some(Arc::new(bytes)),
            },
            birdnet: None,
            key,
            files: Vec::new(),
            own_classes: None,
            declares_one_row: false,
        })
    }
}

/// A card's `input_scale` overrules the scale that the graph gives its input.
fn read_onnx(path: &Path, card: &Card) -> Result<Graph> {
    Ok(Graph::read(path)?.with_plain_ports(card.input_scale.is_none()))
}

fn declares_one_row(card: &Card, signature: &OnnxInfo, classes: usize) -> bool {
    let ([_], [output]) = (&signature.inputs[..], &signature.outputs[..]) else { return false };
    let is_row =
        matches!(output.shape.as_deref(), Some([_, width]) if width.fixed() == Some(classes));
    is_row && card.output_layout.is_none()
}

/// Refuses to apply an activation twice, unless the card insists.
fn check_emits(card: &Card, signature: &OnnxInfo) -> Result<()> {
    let output = Port::signature(&signature.inputs, &signature.outputs)
        .choose_output(card.output.as_deref(), &card.further_inputs());
    let output = output.ok().filter(|_| card.emits.is_none());
    let Some(activation) = output.and_then(|output| signature.activations[output]) else {
        return Ok(());
    };
    let error = Error::input(format!(
        "the network gives probabilities, not logits: it ends in a {activation:?}"
    ));
    let name = format!("{activation:?}").to_lowercase();
    Err(error
        .help(format!("give the card `emits = \"probabilities\"` and `activation = \"{name}\"`"))
        .at("activation"))
}

fn architecture(card: &Card) -> Result<Architecture> {
    let Some(name) = &card.architecture else {
        let error = Error::input("these weights do not say what network they belong to");
        return Err(error
            .help(
                "add `architecture`, such as \"efficientnet_b0\"; docs/reference/model-cards.md lists them",
            )
            .at("weights"));
    };
    chorus_core::parse_choice(name).map_err(|error| error.at("architecture"))
}

fn birdnet(path: &Path, front_end: &FrontEnd) -> Result<Prepared> {
    let file = HashedFile::read(path)?;
    let (birdnet, network) = file.while_unchanged(|| chorus_birdnet::split(path))??;
    let (rate, length) = (BirdnetFrontEnd::SAMPLE_RATE, birdnet.window_length());
    if (front_end.sample_rate(), front_end.input_shape()) != (rate, &[length][..]) {
        let error = Error::input(format!(
            "BirdNET takes {length} samples at {rate} Hz, but the card gives {}",
            front_end.summary()
        ));
        return Err(error
            .help("start from models/birdnet/model.toml, which has no [features]")
            .at("windows"));
    }
    Ok(Prepared {
        network,
        birdnet: Some(birdnet),
        key: Key::of((BIRDNET, file.hash())),
        files: Vec::new(),
        own_classes: None,
        declares_one_row: false,
    })
}

/// What stands for the network of a model that exists only in Python.
fn python_stand_in(card_path: &Path) -> Prepared {
    let network = Network { format: Format::Python, path: card_path.to_owned(), built: None };
    Prepared {
        network,
        birdnet: None,
        key: Key::of("python"),
        files: Vec::new(),
        own_classes: None,
        declares_one_row: false,
    }
}
