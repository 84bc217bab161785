//! The learners behind a detector: their training, their mean logit, and the one network that gives it.

use chorus_core::learn::Learner;
use chorus_core::{Activation, Matrix, Result, Seed};
use chorus_ensemble::Pooling;
use chorus_graph::{Graph, Node, Tensor};
use chorus_infer::Env;
use chorus_infer::embed::{FeatureSet, Linear, Standardizer};
use chorus_model::Card;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use super::spectrogram;
use crate::active::{LearnerInput, LearnerSetup, SpectrogramInput, highest_logits};
use crate::recipe::{file_and_card, fold_standardizer, folder};
use crate::training::{
    Schedule, TrainingLoop, TrainingSpec, TrainingState, ValidationMetrics, seeded_rng,
};

const MEMBERS: usize = 3;
/// A batch's positives, answered negatives and likely negatives.
const BATCH_PARTS: [usize; 3] = [12, 4, 16];
/// The share of the batches whose last negative is a flat spectrogram.
const SILENT_BATCHES: f64 = 0.25;
/// With more steps, a learner comes to reject the calls that hide among the likely negatives.
const STEPS_PER_ANSWER: usize = 2;
const MIN_STEPS: usize = 200;
const MAX_STEPS: usize = 4000;

pub(super) struct Committee<'a> {
    setup: &'a LearnerSetup,
    features: &'a FeatureSet,
    members: Vec<Box<dyn Learner>>,
}

impl<'a> Committee<'a> {
    /// Learns from the `known` items, each with whether it is positive, and from the
    /// `likely_negatives`. There must be a positive, and a negative of either kind.
    pub fn train(
        (setup, features): (&'a LearnerSetup, &'a FeatureSet),
        known: &[(usize, bool)],
        likely_negatives: &[usize],
        seed: Seed,
        env: &Env,
    ) -> Result<Self> {
        let [positives, negatives] = [true, false].map(|wanted| {
            Vec::from_iter(known.iter().filter(|(_, own)| *own == wanted).map(|(item, _)| *item))
        });
        let negatives = if negatives.is_empty() { likely_negatives } else { &negatives };
        let background = if likely_negatives.is_empty() { negatives } else { likely_negatives };
        let sources = [(&positives[..], 1.0), (negatives, 0.0), (background, 0.0)];
        let parts = sources.into_iter().zip(BATCH_PARTS);
        let slots = Vec::from_iter(parts.flat_map(|(source, count)| vec![source; count]));
        let draw_batch = |_: &[usize], seed: Seed| {
            let rng = &mut seeded_rng(seed);
            let mut inputs = Vec::new();
            for (items, _) in &slots {
                inputs.extend(match setup.frames() {
                    Some(frames) => {
                        let [own, other] =
                            [*items, background].map(|from| draw_row(features, from, rng));
                        spectrogram::made_harder(own, other, frames, rng)
                    }
                    None => draw_row(features, items, rng),
                });
            }
            // Digital silence is like no other sound, so without this it could get any score.
            if setup.frames().is_some() && rng.random_bool(SILENT_BATCHES) {
                inputs[(slots.len() - 1) * setup.embedder().width()..].fill(0.0);
            }
            Ok((inputs, Matrix::new(1, slots.iter().map(|(_, target)| *target).collect())))
        };
        let steps = (STEPS_PER_ANSWER * known.len()).clamp(MIN_STEPS, MAX_STEPS);
        let spec = TrainingSpec {
            schedule: Schedule::Cosine,
            ..TrainingSpec::one_epoch(slots.len(), setup.learning_rate)
        };
        let train_member = |index: usize| {
            let mut learner = setup.learner(seed.nth(index), env)?;
            let training = TrainingLoop {
                spec: &spec,
                seed: seed.derive("batches").nth(index),
                examples: steps * slots.len(),
                sampling: None,
                draw_batch: &draw_batch,
                validation: None,
                metrics: &ValidationMetrics::default(),
                observer: env.observer(),
            };
            training.run_epoch(&mut *learner, &mut TrainingState::default()).map(|()| learner)
        };
        env.observer().begin("Learning", (MEMBERS * steps) as u64);
        let members: Result<Vec<_>> = (0..MEMBERS).into_par_iter().map(train_member).collect();
        env.observer().end();
        Ok(Self { setup, features, members: members? })
    }

    /// The members' mean logit for each item.
    pub fn logits(&mut self, items: &[usize]) -> Result<Vec<f32>> {
        let frames = self.setup.frames();
        let logits = highest_logits(&mut self.members, self.features, items, |row| {
            if let Some(frames) = frames {
                spectrogram::prepare(row, frames);
            }
        })?;
        Ok(logits.rows().map(|row| row.iter().sum::<f32>() / MEMBERS as f32).collect())
    }

    /// The name and content of a network's file whose logit is the members' mean less `threshold`,
    /// and its card. A backbone's embeddings have been through the `standardizer`.
    pub fn model(
        &self,
        threshold: f32,
        standardizer: Option<&Standardizer>,
    ) -> Result<((&'static str, Vec<u8>), Card)> {
        // A recording holds the class if any of its windows does.
        let pooling = Some(Pooling::Max);
        match &self.setup.input {
            LearnerInput::Spectrogram(input) => {
                let (audio, windows, features) = input.tables.clone();
                let (audio, windows, features) = (Some(audio), Some(windows), Some(features));
                let card = folder::card(Activation::Sigmoid, pooling, audio, windows, features);
                Ok(((folder::ONNX, self.graph(input, threshold)?.to_bytes()), card))
            }
            LearnerInput::Backbone(backbone) => {
                let standardizer = standardizer.expect("embeddings are standardised");
                let mut mean =
                    Linear { weight: vec![0.0; backbone.width()], bias: vec![-threshold] };
                for member in &self.members {
                    let Linear { weight, bias } = fold_standardizer(&**member, standardizer);
                    let sums = mean.weight.iter_mut().chain(&mut mean.bias);
                    for (sum, own) in sums.zip(weight.iter().chain(&bias)) {
                        *sum += own / MEMBERS as f32;
                    }
                }
                let (file, card) = file_and_card(backbone, Activation::Sigmoid, pooling);
                Ok(((file, backbone.with_head(mean)), card))
            }
        }
    }

    /// [`spectrogram::prepare`], and then the members side by side.
    fn graph(&self, input: &SpectrogramInput, threshold: f32) -> Result<Graph> {
        let nodes = spectrogram::preparing_nodes("input", "spectrogram");
        let own = [("members", MEMBERS as f32), ("offset", -(MEMBERS as f32) * threshold)];
        let numbers = spectrogram::CONSTANTS.into_iter().chain(own);
        let constants =
            numbers.map(|(name, value)| (name.to_owned(), Tensor::f32([1], vec![value])));
        let mut graph =
            Graph { nodes, constants: constants.collect(), opset: 17, ..Graph::default() };
        let mut sum = "offset".to_owned();
        for (index, member) in self.members.iter().enumerate() {
            let own = input.blueprint().finish(None, member.weights())?;
            let rename = |name: &String| match name.as_str() {
                "" => String::new(),
                "input" => "spectrogram".to_owned(),
                _ => format!("member{index}.{name}"),
            };
            graph.nodes.extend(own.nodes.into_iter().map(|node| Node {
                name: rename(&node.name),
                inputs: node.inputs.iter().map(rename).collect(),
                outputs: node.outputs.iter().map(rename).collect(),
                ..node
            }));
            let constants = own.constants.into_iter();
            graph.constants.extend(constants.map(|(name, tensor)| (rename(&name), tensor)));
            let before = std::mem::replace(&mut sum, format!("sum{index}"));
            graph.nodes.push(Node::new("Add", &[&rename(&own.outputs[0].name), &before], &sum));
            (graph.inputs, graph.outputs) = (own.inputs, own.outputs);
        }
        graph.nodes.push(Node::new("Div", &[&sum, "members"], &graph.outputs[0].name));
        Ok(graph)
    }
}

fn draw_row(features: &FeatureSet, items: &[usize], rng: &mut impl RngExt) -> Vec<f32> {
    features.row(*items.choose(rng).expect("no source is empty"), rng.random()).to_vec()
}
