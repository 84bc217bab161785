//! The network that training starts from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chorus_core::backend::{Format, Network};
use chorus_core::learn::{Array, Arrays};
use chorus_core::{Error, Result, Seed};

use super::parameters::{Parameters, uniform};
use super::{Architecture, NetworkOptions, Weights, assemble, begin};
use crate::tensor::count;
use crate::{Graph, Tensor};

/// A network to train.
#[derive(Debug, Clone, Copy)]
pub struct Blueprint<'a> {
    pub architecture: Architecture,
    pub options: &'a NetworkOptions,
    /// Without the batch axis.
    pub input_shape: &'a [usize],
    pub classes: usize,
    /// The share of values dropped after each hidden dense layer or, if there is none, before the
    /// classifier or the attention head. From 0 to below 1.
    pub dropout: f32,
}

pub struct InitialNetwork {
    pub network: Network,
    /// The tensors that were initialised at random although there was a checkpoint.
    pub fresh: Vec<String>,
    /// The checkpoint's tensors that those replace.
    pub dropped: Vec<String>,
}

impl Blueprint<'_> {
    /// Takes the weights of a checkpoint, or initialises them as PyTorch's layers do. A
    /// checkpoint's head is initialised again if it has another kind or size; any other mismatch is
    /// an error.
    pub fn start(&self, seed: Seed, from: Option<&Path>) -> Result<InitialNetwork> {
        self.initialise(seed, from, false)
    }

    /// As [`Blueprint::start`], from a checkpoint of other classes: its head is never kept.
    pub fn start_with_new_head(&self, seed: Seed, from: &Path) -> Result<InitialNetwork> {
        self.initialise(seed, Some(from), true)
    }

    fn initialise(
        &self,
        seed: Seed,
        from: Option<&Path>,
        has_other_classes: bool,
    ) -> Result<InitialNetwork> {
        let (mut graph, Parameters { drawn, dropped, .. }, file) =
            self.build_graph(seed, from, has_other_classes)?;
        for name in &drawn {
            let tensor = initial(&graph, name, seed.derive(name));
            graph.constants.insert(name.clone(), tensor);
        }
        let fresh = if file.is_some() { drawn } else { Vec::new() };
        let path = file.unwrap_or_else(|| self.architecture.to_string().into());
        let built = Some(Arc::new(graph.to_bytes()));
        Ok(InitialNetwork {
            network: Network { format: Format::Onnx, path, built },
            fresh,
            dropped,
        })
    }

    /// The network that [`Blueprint::start`] gave for `from`, with the trained weights and without
    /// dropout. It cannot be built from those weights alone, whose shapes do not show every option.
    pub fn finish(&self, from: Option<&Path>, learned: Arrays) -> Result<Graph> {
        let (mut graph, ..) = Self { dropout: 0.0, ..*self }.build_graph(Seed(0), from, false)?;
        for (name, Array { shape, values }) in learned {
            let parameter = graph.constants.get_mut(&name).filter(|tensor| tensor.shape == shape);
            let mismatch = || {
                Error::failure(format!("the trained tensor `{name}` has no place in the network"))
            };
            *parameter.ok_or_else(mismatch)? = Tensor::f32(&shape[..], values);
        }
        Ok(graph)
    }

    fn build_graph(
        &self,
        seed: Seed,
        from: Option<&Path>,
        has_other_classes: bool,
    ) -> Result<(Graph, Parameters, Option<PathBuf>)> {
        let weights = from.map_or(Weights::Random(seed), Weights::Checkpoint);
        let (mut net, file) =
            begin(self.architecture, self.options, weights, self.input_shape, Some(self.classes))?;
        (net.dropout, net.parameters.new_head) = (self.dropout, Some(seed));
        net.parameters.has_other_classes = has_other_classes;
        let graph = assemble(&mut net, self.options, file.as_deref())?;
        Ok((graph, net.parameters, file))
    }
}

/// A parameter's initial value, as PyTorch draws it.
fn initial(graph: &Graph, name: &str, seed: Seed) -> Tensor {
    let shape = &graph.constants[name].shape;
    let (module, part) = name.rsplit_once('.').unwrap_or(("", name));
    let layer = graph.shape(&format!("{module}.weight")).filter(|weight| weight.len() > 1);
    let within_root_of = |size: usize| (0.0, (size as f32).sqrt().recip());
    let (centre, bound) = match (part, layer) {
        ("weight" | "bias", Some(weight)) => within_root_of(count(&weight[1..])),
        ("weight" | "running_var" | "gain", _) => (1.0, 0.0),
        ("bias" | "running_mean", _) => (0.0, 0.0),
        // ConvNeXt's layer scale.
        ("gamma", _) => (1e-6, 0.0),
        // An LSTM's four gates share each tensor.
        _ if part.starts_with("weight_") || part.starts_with("bias_") => {
            within_root_of(shape[0] / 4)
        }
        // A transformer's tokens and positions, with a deviation of 0.02.
        _ => (0.0, 0.02 * 3_f32.sqrt()),
    };
    uniform(seed, shape, centre, bound)
}
