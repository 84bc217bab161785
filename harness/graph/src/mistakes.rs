//! Finding the nodes that an engine would accept and then compute wrongly, wherever they are nested.

use chorus_core::{Error, Result};

use crate::onnx::function_body;
use crate::{Attribute, Graph, Node};

/// Why an engine would get a node wrong.
#[derive(Debug, Clone, Copy)]
pub struct Mistake {
    /// What the engine does: "ignores `antialias`".
    pub cause: &'static str,
    /// How to export the network instead: "without antialiasing".
    pub export: &'static str,
}

impl Graph {
    /// Refuses the first node in which `mistake` finds one, also in subgraphs and called functions.
    pub fn refuse_mistakes(
        &self,
        engine: &str,
        mistake: impl Fn(&Node) -> Option<Mistake>,
    ) -> Result<()> {
        let check = |node: &Node| match mistake(node) {
            None => Ok(()),
            Some(Mistake { cause, export }) => {
                Err(Error::input(format!("{engine} would compute the {node} wrongly: it {cause}"))
                    .help(format!("use another backend, or export the network {export}")))
            }
        };
        self.check_nested(&self.nodes, &check, &[])
    }

    /// `callers` are the places of the functions that `nodes` are inside.
    fn check_nested(
        &self,
        nodes: &[Node],
        check: &impl Fn(&Node) -> Result<()>,
        callers: &[usize],
    ) -> Result<()> {
        for node in nodes {
            check(node)?;
            for attribute in node.attributes.values() {
                if let Attribute::Graph(body) = attribute {
                    self.check_nested(&body.nodes, check, callers)?;
                }
            }
            let called = self.functions.iter().position(|function| {
                function.name() == node.op && function.domain() == node.domain
            });
            if let Some(called) = called.filter(|called| !callers.contains(called)) {
                let body = function_body(&self.functions[called], node);
                self.check_nested(&body, check, &[callers, &[called]].concat())?;
            }
        }
        Ok(())
    }

    /// Puts the nodes that `replace` gives in the place of each node, also in subgraphs. It is given
    /// the graph that holds the node, without its nodes, to look up shapes and to add constants.
    pub fn replace_nodes(&mut self, replace: &impl Fn(&mut Self, Node) -> Vec<Node>) {
        let mut replaced = Vec::with_capacity(self.nodes.len());
        for mut node in std::mem::take(&mut self.nodes) {
            for attribute in node.attributes.values_mut() {
                if let Attribute::Graph(body) = attribute {
                    body.replace_nodes(replace);
                }
            }
            replaced.extend(replace(self, node));
        }
        self.nodes = replaced;
    }
}
