//! Translates a simplified ONNX graph into a plan. Whatever cannot be translated is named here.

mod builder;
mod elementwise;
mod layers;
mod movement;
mod quantised;
mod recurrent;
mod signal;

use std::collections::{BTreeSet, HashMap};

use chorus_core::{Error, Result, list_some};
use chorus_graph::{Graph, Node};

use crate::plan::{Id, Plan};
use builder::Builder;

/// Adds a node's steps, and gives its outputs.
type Lowering = fn(&mut Builder) -> Result<Vec<Id>>;

fn rule(node: &Node) -> Option<Lowering> {
    let tables = [
        elementwise::rule,
        layers::rule,
        movement::rule,
        quantised::rule,
        recurrent::rule,
        signal::rule,
    ];
    tables.iter().find_map(|table| table(&node.op)).filter(|_| node.domain.is_empty())
}

/// Takes a graph of one input and one output, after [`Graph::simplify`].
pub fn lower(graph: &Graph) -> Result<Plan> {
    translate(graph, rule, &[])
        .map_err(|error| error.help("use the ort backend, or export the network without it"))
}

/// Takes a graph after [`Graph::with_shapes`]. The constants named in `variables` become the values
/// that follow the input, and nothing is computed from them in advance.
pub fn for_training(graph: &Graph, variables: &[&str]) -> Result<Plan> {
    translate(graph, |node| layers::training_rule(&node.op).or_else(|| rule(node)), variables)
}

fn translate(
    graph: &Graph,
    rule: fn(&Node) -> Option<Lowering>,
    variables: &[&str],
) -> Result<Plan> {
    let lacking = graph.nodes.iter().filter(|node| rule(node).is_none());
    let lacking: BTreeSet<_> = lacking
        .map(|node| format!("{}.{}", node.domain, node.op).trim_start_matches('.').to_owned())
        .collect();
    if !lacking.is_empty() {
        return Err(Error::input(format!(
            "the candle backends lack these operators: {}",
            list_some(lacking, 12)
        )));
    }
    let (input, output) = (&graph.inputs[0], &graph.outputs[0].name);
    if !input.element.is_float() {
        return Err(Error::input(format!(
            "the input {input} is of type {:?}, but the candle backends feed real numbers",
            input.element
        )));
    }
    let mut plan = Plan::new(graph.shape(&input.name).unwrap_or_default());
    let mut ids = HashMap::from([(input.name.clone(), Plan::INPUT)]);
    for &name in variables {
        ids.insert(name.into(), plan.variable(known(graph.shape(name), "variables")?));
    }
    for (node, rule) in graph.nodes.iter().filter_map(|node| Some((node, rule(node)?))) {
        let outputs = rule(&mut Builder { graph, node, plan: &mut plan, ids: &mut ids });
        let outputs = outputs
            .map_err(|error| error.context(format!("the candle backends cannot run the {node}")))?;
        ids.extend(node.outputs.iter().cloned().zip(outputs));
    }
    plan.output = builder::value(graph, &mut plan, &mut ids, output)?;
    Ok(plan)
}

fn unsupported<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(Error::input(format!("{what} is not supported")))
}

/// Turns a value that is malformed, or not constant, into an error.
fn known<T>(value: Option<T>, what: &str) -> Result<T> {
    value.ok_or_else(|| Error::input(format!("its {what} must be valid and constant")))
}
