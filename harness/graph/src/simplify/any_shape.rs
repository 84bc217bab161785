//! The simplifications that hold for inputs of any shape.

use std::collections::{HashMap, HashSet};

use super::{batch_norm, fold, infer};
use crate::{Graph, Node};

impl Graph {
    /// The same network, still for any input shape. Whatever depends on constants alone is a
    /// constant, a `BatchNormalization` after a `Conv` is part of its weights, and an `Identity`
    /// remains only to name an output or a value that a loop reads.
    pub fn with_constants_folded(mut self) -> Self {
        self.prune();
        self.types.clear();
        let read = self.readers();
        let nodes = std::mem::take(&mut self.nodes);
        let outputs = self.outputs.iter().map(|port| port.name.as_str());
        let named: HashSet<String> =
            nodes.iter().flat_map(Node::captures).chain(outputs).map(str::to_owned).collect();
        let mut aliases: HashMap<String, String> = HashMap::new();
        for mut node in nodes {
            for input in &mut node.inputs {
                if let Some(source) = aliases.get(input) {
                    input.clone_from(source);
                }
            }
            // Pruning has left only nodes that have an output.
            let output = node.outputs[0].clone();
            let has_one_result = node.outputs[1..].iter().all(|name| !read.contains_key(name));
            let result =
                infer::output_types(&self, &node).and_then(|types| types.into_iter().next());
            let value = result.and_then(|result| fold::value(&self, &node, &result));
            match (value, node.input(0)) {
                (Some(value), _) if has_one_result => _ = self.constants.insert(output, value),
                (_, Some(source)) if node.is("Identity") && !named.contains(&output) => {
                    aliases.insert(output, source.to_owned());
                }
                _ => self.nodes.push(node),
            }
        }
        batch_norm::merge_into_convolutions(&mut self);
        self.prune();
        self
    }
}
