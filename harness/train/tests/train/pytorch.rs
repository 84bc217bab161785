//! The trainings that tests/reference/make.py ran in PyTorch, from the same weights and batches.

use std::collections::BTreeMap;

use chorus_core::learn::{Arrays, Batch, LearnOptions, Learner, Optimiser, Step, Trainer};
use chorus_core::{Activation, Seed};
use chorus_graph::{Architecture, Blueprint, NetworkOptions};
use chorus_train::CandleTrainer;
use serde::Deserialize;

use crate::formula::{formula, noise};
use crate::support::{CLASSES, inputs, targets};

/// Of each tensor: its norm, and its product with noise.
type Digests = BTreeMap<String, [f64; 2]>;

#[derive(Deserialize)]
struct Case {
    architecture: Architecture,
    network: NetworkOptions,
    input: Vec<usize>,
    batch: usize,
    accumulation: usize,
    activation: Activation,
    soft: bool,
    class_weights: Option<Vec<f32>>,
    #[serde(default)]
    focal_gamma: f32,
    optimiser: Optimiser,
    weight_decay: f32,
    learning_rate: f32,
    perturbation: f32,
    frozen: Vec<String>,
    recalibrate: bool,
    losses: Vec<f32>,
    gradients: Digests,
    weights: Option<Digests>,
    logits: Option<Vec<f32>>,
}

impl Case {
    fn learner(&self) -> Box<dyn Learner> {
        let (architecture, options) = (self.architecture, &self.network);
        let blueprint = Blueprint {
            architecture,
            options,
            input_shape: &self.input,
            classes: CLASSES,
            dropout: 0.0,
        };
        let options = LearnOptions {
            activation: self.activation,
            class_weights: self.class_weights.clone(),
            focal_gamma: self.focal_gamma,
            optimiser: self.optimiser,
            weight_decay: self.weight_decay,
            frozen: self.frozen.clone(),
        };
        let mut learner = CandleTrainer
            .learner(&blueprint.start(Seed(0), None).unwrap().network, &options)
            .unwrap();
        let mut weights = learner.weights();
        weights.iter_mut().for_each(|(name, array)| array.values = formula(name, &array.shape));
        learner.set_weights(&weights).unwrap();
        learner
    }

    fn inputs(&self, index: usize) -> Vec<f32> {
        inputs(index, self.batch, &self.input)
    }

    fn step(&self, learner: &mut dyn Learner, step: usize) -> f32 {
        let soften = |target: f32| if self.soft { 0.7 * target + 0.1 } else { target };
        let part = |index| {
            (self.inputs(index), targets(index, self.batch).into_iter().map(soften).collect())
        };
        let parts: Vec<(_, Vec<_>)> =
            (step * self.accumulation..).take(self.accumulation).map(part).collect();
        let batches: Vec<_> =
            parts.iter().map(|(inputs, targets)| Batch { inputs, targets }).collect();
        let step = Step {
            learning_rate: self.learning_rate,
            seed: Seed(0),
            perturbation: self.perturbation,
        };
        learner.step(&batches, step).unwrap()
    }

    /// After one step, Adam's first moment is a tenth of the gradient, with Adam's kind of decay.
    fn first_gradients(&self, learner: &dyn Learner) -> Arrays {
        let decay = if self.optimiser == Optimiser::Adam { self.weight_decay } else { 0.0 };
        let gradients = learner.state().into_iter().filter_map(|(name, mut array)| {
            let name = name.strip_suffix(":exp_avg")?;
            let weights = formula(name, &array.shape);
            array
                .values
                .iter_mut()
                .zip(weights)
                .for_each(|(value, weight)| *value = 10.0 * *value - decay * weight);
            Some((name.to_owned(), array))
        });
        gradients.collect()
    }
}

#[track_caller]
fn assert_close(ours: &Arrays, theirs: &Digests, tolerance: f64) {
    assert!(ours.keys().eq(theirs.keys()), "{:?} against {:?}", ours.keys(), theirs.keys());
    // A gradient that is zero in theory is rounding noise in practice.
    let floor = 1e-6 * theirs.values().map(|[norm, _]| norm * norm).sum::<f64>().sqrt();
    for ((name, array), expected) in ours.iter().zip(theirs.values()) {
        let values = || array.values.iter().copied().map(f64::from);
        let probe = noise(&format!("probe {name}"), &array.shape).map(f64::from);
        let found = [
            values().map(|x| x * x).sum::<f64>().sqrt(),
            values().zip(probe).map(|(x, probe)| x * probe).sum(),
        ];
        let agrees =
            |at: usize| (found[at] - expected[at]).abs() <= tolerance * expected[0] + floor;
        assert!(agrees(0) && agrees(1), "{name}: {found:?} against PyTorch's {expected:?}");
    }
}

fn follow(name: &str) {
    let mut cases: BTreeMap<String, Case> =
        serde_json::from_str(include_str!("../reference/cases.json")).unwrap();
    let case = cases.remove(name).unwrap();
    let mut learner = case.learner();
    for (step, expected) in case.losses.iter().enumerate() {
        let loss = case.step(&mut *learner, step);
        assert!(
            (loss / expected - 1.0).abs() < 1e-4,
            "step {step}: {loss} against PyTorch's {expected}"
        );
        if step == 0 {
            assert_close(&case.first_gradients(&*learner), &case.gradients, 1e-3);
        }
    }
    if case.recalibrate {
        learner.recalibrate(&mut (0..3).map(|index| Ok(case.inputs(index)))).unwrap();
    }
    if let Some((weights, expected)) = case.weights.as_ref().zip(case.logits.as_ref()) {
        assert_close(&learner.weights(), weights, 1e-4);
        let logits = learner.predict(&case.inputs(0)).unwrap();
        let agree =
            logits.values().iter().zip(expected).all(|(ours, theirs)| (ours - theirs).abs() < 1e-3);
        assert!(
            agree && logits.values().len() == expected.len(),
            "{logits:?} against PyTorch's {expected:?}"
        );
    }
}

macro_rules! cases {
    ($($test:ident: $name:literal,)*) => {$(
        #[test]
        fn $test() {
            follow($name);
        }
    )*};
}

cases! {
    ten_steps_of_the_insect_cnn: "insect",
    ten_steps_of_the_bilstm: "bilstm-average",
    accumulation_with_soft_targets: "accumulation",
    adversarial_weight_perturbation: "perturbation",
    recalibration: "recalibration",
    a_frozen_first_block: "frozen-convolution",
    a_frozen_normalisation: "frozen-normalisation",
    adam_adds_its_decay_to_the_gradient: "adam",
    the_attention_head_with_binary_cross_entropy: "attention",
    kernels_of_five: "wide-kernel",
    a_linear_head_alone: "linear",
    focal_loss_under_a_sigmoid: "focal-sigmoid",
    focal_loss_under_a_sigmoid_with_class_weights: "focal-sigmoid-weighted",
    focal_loss_under_a_softmax: "focal-softmax",
    bilstm_by_its_maximum: "bilstm-max",
    bilstm_by_its_last_frame: "bilstm-last-frame",
    bilstm_by_its_final_states: "bilstm-final-states",
    bilstm_with_attention: "bilstm-attention",
    a_step_of_efficientnet: "efficientnet_b0",
    a_step_of_convnext: "convnext_tiny",
    a_step_of_nfnet: "eca_nfnet_l0",
    a_step_of_ast: "ast",
}
