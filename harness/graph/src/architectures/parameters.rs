//! Where a network's parameters come from: a checkpoint, each of whose tensors must be used, or a seed.

use std::fmt::Display;

use chorus_core::{Error, Result, Seed, list_some};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::checkpoint::StateDict;
use crate::tensor::count;
use crate::{Data, Tensor};

/// An ONNX file holds at most 2 GiB.
const MAX_PARAMETERS: usize = 500_000_000;

const CHECK_ARCHITECTURE: &str =
    "check the card's `architecture` and [network] against the network that was trained";

/// How a random parameter is drawn.
#[derive(Clone, Copy)]
pub(super) enum Init {
    /// A layer's weights, which multiply the size of its input by about this gain.
    Gain(f32),
    /// Within 0.1 of this value.
    Near(f32),
}

/// With `features_only=True`, timm drops a network's head and writes `stem.0` as `stem_0`.
pub(super) struct TimmNames {
    pub root: String,
    pub is_features_only: bool,
}

impl TimmNames {
    /// The name of a layer of the stem, or of a stage.
    pub fn of(&self, sequence: &str, member: impl Display) -> String {
        let separator = if self.is_features_only { '_' } else { '.' };
        format!("{}{sequence}{separator}{member}", self.root)
    }
}

#[derive(Default)]
pub(super) struct Parameters {
    /// The checkpoint's tensors that no layer has taken yet.
    unused: StateDict,
    seed: Option<Seed>,
    taken: usize,
    /// Where set, a head that does not fit is drawn from this seed.
    pub new_head: Option<Seed>,
    /// Whether the checkpoint's head is for other classes, so that it does not fit whatever its size.
    pub has_other_classes: bool,
    pub drawn: Vec<String>,
    pub dropped: Vec<String>,
}

impl Parameters {
    pub fn trained(state: StateDict) -> Self {
        Self { unused: state, ..Self::default() }
    }

    pub fn random(seed: Seed) -> Self {
        Self { seed: Some(seed), ..Self::default() }
    }

    pub fn are_random(&self) -> bool {
        self.seed.is_some()
    }

    pub fn has(&self, name: &str) -> bool {
        self.unused.contains_key(name)
    }

    /// The size of one axis of a tensor not yet taken.
    pub fn size(&self, name: &str, axis: usize) -> Option<usize> {
        self.unused.get(name)?.shape.get(axis).copied().filter(|&size| size > 0)
    }

    /// The modules that have a tensor called `part` of this rank, with its shape.
    pub fn modules(&self, part: &str, rank: usize) -> Vec<(String, Vec<usize>)> {
        let of_rank = self.unused.iter().filter(|(_, tensor)| tensor.shape.len() == rank);
        of_rank
            .filter_map(|(name, tensor)| {
                Some((name.strip_suffix(part)?.strip_suffix('.')?.to_owned(), tensor.shape.clone()))
            })
            .collect()
    }

    /// What stands before `name` in the checkpoint, such as `backbone.`; empty if nothing does.
    pub fn prefix_of(&self, name: &str) -> String {
        let prefixes = self
            .unused
            .keys()
            .filter_map(|key| key.strip_suffix(name))
            .filter(|prefix| prefix.is_empty() || prefix.ends_with('.'));
        prefixes.min_by_key(|prefix| prefix.len()).unwrap_or_default().to_owned()
    }

    /// How the names of a timm network are written, given the name of its stem's first tensor.
    pub fn timm_names(&self, in_stem: &str) -> TimmNames {
        let flat = format!("stem_{in_stem}");
        let root = self.prefix_of(&flat);
        if self.has(&format!("{root}{flat}")) {
            return TimmNames { root, is_features_only: true };
        }
        TimmNames { root: self.prefix_of(&format!("stem.{in_stem}")), is_features_only: false }
    }

    pub fn has_attention_head(&self) -> bool {
        self.has(&format!("{}att.weight", self.prefix_of("att.weight")))
    }

    /// Whether the head may be replaced, and its layer `name` is missing or does not fit.
    pub fn head_differs(&self, name: &str, shape: &[usize]) -> bool {
        let weight = self.unused.get(&format!("{name}.weight"));
        self.new_head.is_some()
            && (self.has_other_classes || weight.is_none_or(|weight| weight.shape != shape))
    }

    /// Drops the checkpoint's remaining dense layers and attention head. Later parameters are
    /// random.
    pub fn reset_head(&mut self) {
        let prefix = self.prefix_of("att.weight");
        let dense = self.modules("weight", 2).into_iter().map(|(name, _)| name);
        for module in dense.chain(["att", "cla"].map(|name| format!("{prefix}{name}"))) {
            let names = ["weight", "bias"].map(|part| format!("{module}.{part}"));
            self.dropped
                .extend(names.into_iter().filter(|name| self.unused.remove(name).is_some()));
        }
        self.seed = self.new_head;
    }

    pub fn take(&mut self, name: &str, shape: &[usize], init: Init) -> Result<Tensor> {
        self.taken = self.taken.saturating_add(count(shape));
        if self.taken > MAX_PARAMETERS {
            return Err(Error::input(format!(
                "at `{name}` the network passes {MAX_PARAMETERS} parameters"
            ))
            .help("make the sizes under [network] smaller"));
        }
        match self.seed {
            Some(seed) => {
                self.drawn.push(name.into());
                Ok(draw(seed.derive(name), shape, init))
            }
            None => self.take_trained(name, shape),
        }
    }

    fn take_trained(&mut self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let fault = |fault: String| {
            Error::input(format!("tensor `{name}` {fault}")).help(CHECK_ARCHITECTURE)
        };
        let Some(tensor) = self.unused.remove(name) else {
            let others = if self.unused.is_empty() {
                String::new()
            } else {
                format!("; still unused are {}", self.list_unused())
            };
            return Err(fault(format!("is missing{others}")));
        };
        if tensor.shape != shape {
            return Err(fault(format!(
                "has the shape {:?}, but the network needs {shape:?}",
                tensor.shape
            )));
        }
        let values = tensor.to_f32().filter(|values| {
            tensor.element().is_float() && values.iter().all(|value| value.is_finite())
        });
        let values = values.ok_or_else(|| {
            fault("holds integers, NaN or infinity".into())
                .help("use an unquantised checkpoint from before training diverged")
        })?;
        Ok(if let Data::F32(_) = tensor.data {
            tensor.clone()
        } else {
            Tensor::f32(shape, values.into_owned())
        })
    }

    fn list_unused(&self) -> String {
        list_some(self.unused.keys().map(|name| format!("`{name}`")), 4)
    }

    /// A tensor that no layer took means that the trained network was another one.
    pub fn check_all_used(&self) -> Result<()> {
        if self.unused.is_empty() {
            return Ok(());
        }
        let help = format!(
            "{CHECK_ARCHITECTURE}; if they belong to a front end or a loss, list them in `network.ignore`"
        );
        Err(Error::input(format!("the network has no place for {}", self.list_unused())).help(help))
    }
}

fn draw(seed: Seed, shape: &[usize], init: Init) -> Tensor {
    let (centre, bound) = match init {
        Init::Gain(gain) => (0.0, gain * (3.0 / count(&shape[1..]) as f32).sqrt()),
        Init::Near(centre) => (centre, 0.1),
    };
    uniform(seed, shape, centre, bound)
}

pub(super) fn uniform(seed: Seed, shape: &[usize], centre: f32, bound: f32) -> Tensor {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed.0);
    let draw = |_| centre + bound * (2.0 * random.random::<f32>() - 1.0);
    Tensor::f32(shape, (0..count(shape)).map(draw).collect())
}
