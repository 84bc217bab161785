//! A network without its classifier, and with a new one.

use std::path::Path;
use std::sync::Arc;

use chorus_core::backend::{LoadOptions, Network};
use chorus_core::{Activation, Error, Key, Result, list_some, nearest};
use chorus_graph::{Dim, Element, Graph, Node, Port, Tensor};
use chorus_model::{Card, Emits, Model, Setting, Windows};
use chorus_tflite::Tflite;

use super::Embedder;
use crate::Env;
use crate::engines::{Pipeline, Request, Runtime};

/// Far above any real embedding; more is a feature map that has not been pooled.
const MAX_WIDTH: usize = 16_384;
/// What may lie between a classifier's product and the network's output.
const AFTER_CLASSIFIER: [&str; 11] = [
    "Add",
    "Mul",
    "Div",
    "Softmax",
    "LogSoftmax",
    "Sigmoid",
    "Identity",
    "Reshape",
    "Squeeze",
    "Flatten",
    "Cast",
];

/// A linear layer. `weight` has a row for each output.
pub struct Linear {
    pub weight: Vec<f32>,
    pub bias: Vec<f32>,
}

pub struct Backbone {
    pub embedder: Embedder,
    /// The model's own card.
    pub card: Card,
    body: Body,
}

enum Body {
    /// Its first output is the embedding, as `[batch, width]`, and any others are its state.
    Onnx(Graph),
    /// The whole file.
    Tflite(Tflite),
}

impl Backbone {
    /// The embedding is the value called `named`, or else what the last linear layer reads.
    /// An error about that carries the key `embedding`.
    pub fn load(path: &Path, named: Option<&str>, windows: Windows, env: &Env) -> Result<Self> {
        let mut model = Model::read(path, windows, env.is_offline())?;
        model.front_end.check_trainable().map_err(|error| error.in_file(&model.path))?;
        // A new head gives one row for each window.
        model.card.output_layout = None;
        let (body, width, network) = match model.graph()? {
            Some(graph) => {
                let (graph, width) = cut_at_embedding(graph, &model, named)
                    .map_err(|error| error.at("embedding"))?;
                let network = Arc::new(graph.to_bytes());
                (Body::Onnx(graph), width, network)
            }
            None if named.is_some() => {
                let error = Error::input("a TFLite file's embedding is what its last layer reads");
                return Err(error.help("remove `embedding`").at("embedding"));
            }
            None if model.card.has_state() => {
                let error =
                    Error::input("replacing a TFLite file's last layer would cut off its state");
                return Err(error.in_file(&model.path).help("use the network as ONNX"));
            }
            None => {
                let (width, network) = expose_embedding(&model.network)?;
                let file = Tflite::read(&Network { built: None, ..model.network.clone() })?;
                (Body::Tflite(file), width, network)
            }
        };
        let card = model.card.clone();
        model.network_key = Key::of((model.network_key, "embedding", blake3::hash(&network)));
        model.network.built = Some(network);
        model.classes = (0..width).map(|index| index.to_string()).collect();
        model.activation = Activation::Sigmoid;
        model.card.emits = Some(Emits::Logits);
        model.card.output = None;
        let request = Request::default_in(env)?.for_model(&model, &Setting::default(), env)?;
        let front_end = Arc::clone(&model.front_end);
        let loaded = Arc::new(request.load(&Arc::new(model), env)?);
        Ok(Self { embedder: Embedder::of(Pipeline::new(front_end, loaded)), card, body })
    }

    pub fn width(&self) -> usize {
        self.embedder.width()
    }

    /// The file of the backbone followed by `head`, in the backbone's format.
    pub fn with_head(&self, head: Linear) -> Vec<u8> {
        match &self.body {
            Body::Tflite(file) => {
                let network = file.clone().with_classifier(&head.weight, &head.bias);
                Arc::unwrap_or_clone(network.expect("loading replaced this layer once"))
            }
            Body::Onnx(graph) => {
                let mut graph = graph.clone();
                let classes = head.bias.len();
                let [weight, bias, logits] = ["new_head.weight", "new_head.bias", "logits"]
                    .map(|name| unused_name(&graph, name));
                let layer = Node::new("Gemm", &[&graph.outputs[0].name, &weight, &bias], &logits);
                graph.nodes.push(layer.with("transB", 1));
                graph.constants.insert(weight, Tensor::f32([classes, self.width()], head.weight));
                graph.constants.insert(bias, Tensor::f32([classes], head.bias));
                graph.outputs[0].name = logits;
                graph.outputs[0].shape.iter_mut().for_each(|axes| axes[1] = Dim::Fixed(classes));
                graph.to_bytes()
            }
        }
    }
}

/// The embedding's width, and the TFLite network with the identity in place of its last layer.
fn expose_embedding(network: &Network) -> Result<(usize, Arc<Vec<u8>>)> {
    let file = Tflite::read(network)?;
    let exposed = file.embedding_width().filter(|width| *width <= MAX_WIDTH).and_then(|width| {
        let mut identity = vec![0.0; width * width];
        identity.iter_mut().step_by(width + 1).for_each(|weight| *weight = 1.0);
        Some((width, file.with_classifier(&identity, &vec![0.0; width])?))
    });
    exposed.ok_or_else(|| {
        Error::input("the network does not end with a fully connected layer in f32 that has a bias")
            .in_file(&network.path)
            .help("use a file that is not quantised, or the network as ONNX")
    })
}

/// The graph up to the embedding, and the embedding's width.
fn cut_at_embedding(
    mut graph: Graph,
    model: &Model,
    named: Option<&str>,
) -> Result<(Graph, usize)> {
    let values: Vec<&str> =
        graph.nodes.iter().flat_map(|node| &node.outputs).map(String::as_str).collect();
    let last_values = || list_some(values.iter().rev().map(|name| format!("`{name}`")), 8);
    let value = match named {
        Some(name) if values.contains(&name) => name,
        Some(name) => {
            let near =
                nearest(name, values.iter().copied()).map(|near| format!("did you mean `{near}`?"));
            let help =
                near.unwrap_or_else(|| format!("from the end, its values are {}", last_values()));
            return Err(Error::input(format!("{} has no value `{name}`", model.name)).help(help));
        }
        None => classifier_input(&graph, &model.card).ok_or_else(|| {
            Error::input(format!("{} does not end with a linear layer", model.name)).help(format!(
                "name the value to read with `embedding`; from the end, they are {}",
                last_values()
            ))
        })?,
    }
    .to_owned();
    let further = model.card.further_inputs();
    let features = &graph.inputs[graph.signature().features_input(&further)?];
    let batch_axis = features.shape.as_ref().and_then(|axes| axes.first().cloned());
    let batch_axis = batch_axis.unwrap_or_else(|| Dim::Free("batch".into()));

    let flat = unused_name(&graph, "embedding");
    let mut source = value.clone();
    // The new head computes in f32.
    let ports = graph.inputs.iter().chain(&graph.outputs);
    let is_other_float = |element: Element| element.is_float() && element != Element::Float;
    if graph
        .constants
        .values()
        .map(Tensor::element)
        .chain(ports.map(|port| port.element))
        .any(is_other_float)
    {
        source = unused_name(&graph, "embedding_f32");
        graph.nodes.push(Node::new("Cast", &[&value], &source).with("to", Element::Float as i64));
    }
    graph.nodes.push(Node::new("Flatten", &[&source], &flat));
    graph.outputs.retain(|port| further.state.values().any(|name| *name == port.name));
    graph.outputs.insert(0, Port { shape: None, ..Port::new(&flat, Vec::new()) });
    graph.prune();

    let options =
        LoadOptions { output: Some(flat.clone()), ..Runtime::default().options_for(model) };
    let call = graph.signature().call(&options)?;
    let (known, batch) = (graph.for_call(&call)?, call.batch);
    let width = match (known.shape(&flat), classifier_width(model, named)) {
        (Some(&[rows, width]), _) if rows == batch && width <= MAX_WIDTH => width,
        (None, Some(width)) => width,
        _ => {
            let error = Error::input(format!(
                "`{value}` is not one row of up to {MAX_WIDTH} numbers for each window"
            ));
            return Err(error.help("name a value after the network's pooling with `embedding`"));
        }
    };
    graph.outputs[0] = Port::new(&flat, vec![batch_axis, Dim::Fixed(width)]);
    Ok((graph, width))
}

/// The embedding's width as the file shows it, for a graph whose shapes cannot be worked out.
fn classifier_width(model: &Model, named: Option<&str>) -> Option<usize> {
    let graph = model.graph().ok()??;
    if let Some(port) = graph.outputs.iter().find(|port| Some(port.name.as_str()) == named) {
        return port.shape.as_ref()?.iter().skip(1).map(Dim::fixed).product();
    }
    let value = named.or_else(|| classifier_input(&graph, &model.card))?;
    let layer = graph.nodes.iter().find(|node| is_linear(node) && node.input(0) == Some(value))?;
    graph.constant(layer, 1)?.shape.get(usize::from(layer.int("transB") == Some(1))).copied()
}

fn is_linear(node: &Node) -> bool {
    node.is("Gemm") || node.is("MatMul")
}

/// What the linear layer behind the card's output reads.
fn classifier_input<'a>(graph: &'a Graph, card: &Card) -> Option<&'a str> {
    let output = graph.signature().choose_output(card.output.as_deref(), &card.further_inputs());
    let mut value = graph.outputs[output.ok()?].name.as_str();
    loop {
        let node = graph.nodes.iter().find(|node| node.outputs.iter().any(|name| name == value))?;
        if is_linear(node) {
            return node.input(0);
        }
        let mut computed = node.inputs.iter().filter(|name| !graph.constants.contains_key(*name));
        value = computed.next().filter(|_| AFTER_CLASSIFIER.iter().any(|op| node.is(op)))?;
    }
}

/// `name`, lengthened until nothing in the graph has it.
fn unused_name(graph: &Graph, name: &str) -> String {
    let is_taken = |name: &String| {
        graph.constants.contains_key(name)
            || graph.inputs.iter().any(|port| port.name == *name)
            || graph.nodes.iter().any(|node| node.name == *name || node.outputs.contains(name))
    };
    (0..)
        .map(|more| name.to_owned() + &"_".repeat(more))
        .find(|name| !is_taken(name))
        .expect("the names have no end")
}
