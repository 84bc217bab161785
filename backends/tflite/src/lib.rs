//! What Chorus needs to know of a TFLite file: its inputs and outputs, how they are quantised, its
//! constants, and how to cut it in two.

mod activation;
mod classifier;
mod flatbuffer;
mod graph;
mod sizes;

use std::fs;
use std::sync::Arc;

use chorus_core::backend::Network;
use chorus_core::signature::{Port, Signature};
use chorus_core::{Error, Result};

use crate::flatbuffer::overwrite;
pub use crate::graph::{Graph, Operator, Tensor};

/// A TFLite file whose structure has been checked.
#[derive(Clone)]
pub struct Tflite(Arc<Vec<u8>>);

impl Tflite {
    /// Errors name the network's file.
    pub fn read(network: &Network) -> Result<Self> {
        let bytes = match &network.built {
            Some(bytes) => Arc::clone(bytes),
            None => Arc::new(
                fs::read(&network.path).map_err(|cause| Error::reading(&network.path, &cause))?,
            ),
        };
        let cause = if bytes.get(4..8) != Some(b"TFL3") {
            "this is not a TFLite file"
        } else if Graph::parse(&bytes).is_none() {
            "the TFLite file is cut short or damaged"
        } else {
            return Ok(Self(bytes));
        };
        Err(Error::input(cause)
            .in_file(&network.path)
            .help("download or export it again; from Git LFS, run `git lfs pull`"))
    }

    pub fn graph(&self) -> Graph<'_> {
        Graph::parse(&self.0).expect("`read` has parsed it")
    }

    /// Whether it holds or computes 8-bit integers in place of floats.
    pub fn is_quantised(&self) -> bool {
        let mut encodings = self.graph().tensors.into_iter().filter_map(|tensor| tensor.encoding);
        encodings.any(|held| {
            held.quantisation.is_some() || held.element == chorus_core::tensor::ElementType::I8
        })
    }

    /// The file for an engine. Without signatures, every engine runs [`Tflite::graph`] and numbers
    /// the outputs as it does.
    pub fn without_signatures(self) -> Arc<Vec<u8>> {
        let signatures =
            self.graph().model.vector(7, 4).map(|vector| vector.range).unwrap_or_default();
        let mut bytes = self.0;
        if !signatures.is_empty() {
            overwrite(Arc::make_mut(&mut bytes).as_mut_slice(), signatures.start - 4, &[0]);
        }
        bytes
    }

    /// The file for an engine, with only the outputs at these places in the list, which differ.
    pub fn with_outputs(self, places: &[usize]) -> Arc<Vec<u8>> {
        let graph = self.graph();
        let is_unchanged = places.iter().copied().eq(0..graph.outputs.len());
        let list = graph.table.vector(2, 4).filter(|_| !is_unchanged);
        let outputs = places.iter().map(|&place| graph.outputs[place]);
        let words: Vec<usize> = [places.len()].into_iter().chain(outputs).collect();
        let edit = list.map(|list| (list.range.start - 4, words));
        let mut bytes = self.without_signatures();
        if let Some((at, words)) = edit {
            overwrite(Arc::make_mut(&mut bytes).as_mut_slice(), at, &words);
        }
        bytes
    }

    /// The network from operator `first` on, whose one input is that operator's first, with `shape`
    /// after the batch axis. `None` if the file does not allow that.
    pub fn cut(self, first: usize, shape: &[usize]) -> Option<Arc<Vec<u8>>> {
        let graph = self.graph();
        let input = (*graph.operators.get(first)?.inputs.first()?)?;
        let (inputs, operators) = (graph.table.vector(1, 4)?, graph.table.vector(3, 4)?);
        // Moving the start of the vector leaves its offsets, which are relative, as they are.
        let count_at = operators.range.start - 4 + 4 * first;
        let mut edits = vec![
            (inputs.range.start, (graph.inputs.len() == 1).then(|| vec![input])?),
            (operators.field, vec![count_at - operators.field]),
            (count_at, vec![graph.operators.len() - first]),
        ];
        for field in [0, 7] {
            let axes = graph.tensors[input].table.vector(field, 4)?.range;
            if !axes.is_empty() {
                edits.push((
                    axes.start + 4,
                    (axes.len() == 4 + 4 * shape.len()).then(|| shape.to_vec())?,
                ));
            }
        }
        let mut bytes = self.without_signatures();
        edits.iter().for_each(|(at, words)| {
            overwrite(Arc::make_mut(&mut bytes).as_mut_slice(), *at, words)
        });
        Some(bytes)
    }
}

impl Graph<'_> {
    pub fn signature(&self) -> Signature {
        let port = |&index: &usize| {
            let Tensor { name, shape, encoding, .. } = &self.tensors[index];
            let other = || "text, complex numbers or a rare kind of integer".to_owned();
            Port {
                name: (*name).to_owned(),
                shape: Some(shape.clone()),
                encoding: encoding.ok_or_else(other),
            }
        };
        Signature {
            inputs: self.inputs.iter().map(port).collect(),
            outputs: self.outputs.iter().map(port).collect(),
        }
    }

    /// Refuses a network that keeps state from one call to the next, since neither engine can reset
    /// it.
    pub fn check_stateless(&self) -> Result<()> {
        const ASSIGN_VARIABLE: i32 = 144;
        let assigns = self.operators.iter().any(|operator| operator.code == ASSIGN_VARIABLE);
        if !assigns && !self.tensors.iter().any(|tensor| tensor.is_variable) {
            return Ok(());
        }
        Err(Error::input(
            "the network keeps state between calls, as TFLite's fused recurrent layers do",
        )
        .help("convert the original model to ONNX with tf2onnx, or export it with `unroll=True`"))
    }
}

#[cfg(test)]
mod tests {
    use chorus_core::backend::Format;

    use super::*;

    fn read(bytes: &[u8]) -> Result<Tflite> {
        Tflite::read(&Network {
            format: Format::Tflite,
            path: "m.tflite".into(),
            built: Some(Arc::new(bytes.to_vec())),
        })
    }

    fn heads() -> Vec<u8> {
        fs::read(chorus_conformance::fixture("heads.tflite")).unwrap()
    }

    #[test]
    fn the_signature_names_the_ports() {
        let signature = read(&heads()).unwrap().graph().signature();
        assert_eq!(
            Vec::from_iter(signature.outputs.iter().map(|port| &port.name)),
            ["species", "genus"]
        );
        assert_eq!(signature.inputs[0].name, "image");
        assert_eq!(signature.inputs[0].shape, Some(vec![None, Some(8), Some(12), Some(1)]));
    }

    #[test]
    fn a_file_cut_anywhere_before_its_padding_is_refused() {
        let whole = heads();
        for length in 0..whole.len() - 4 {
            assert!(read(&whole[..length]).is_err(), "{length} of {} bytes", whole.len());
        }
    }

    #[test]
    fn a_wrong_byte_anywhere_is_refused_or_harmless() {
        let whole = heads();
        let mut refused = 0;
        for (place, value) in (0..whole.len()).flat_map(|place| [(place, 0), (place, 0xff)]) {
            let mut bytes = whole.clone();
            bytes[place] = value;
            match read(&bytes) {
                Ok(file) => drop((file.graph().signature(), file.cut(1, &[8, 12, 4]))),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 100);
    }
}
