//! Whether a network applies its activation itself.

use chorus_core::Activation;

use crate::Graph;

const LOGISTIC: i32 = 14;
const SOFTMAX: i32 = 25;
/// The operators that leave probabilities what they are: `DEQUANTIZE`, `RESHAPE`, `TRANSPOSE`,
/// `MEAN`, `SQUEEZE`, `CAST`, `EXPAND_DIMS`, `REDUCE_MAX` and `QUANTIZE`.
const KEEP_PROBABILITIES: [i32; 9] = [6, 22, 39, 40, 43, 53, 70, 82, 114];

impl Graph<'_> {
    /// The activation that is the last computation of this tensor, if one is.
    pub fn last_activation(&self, mut tensor: usize) -> Option<Activation> {
        for operator in self.operators.iter().rev() {
            match operator.code {
                _ if !operator.outputs.contains(&tensor) => {}
                SOFTMAX => return Some(Activation::Softmax),
                LOGISTIC => return Some(Activation::Sigmoid),
                code if KEEP_PROBABILITIES.contains(&code) => {
                    tensor = (*operator.inputs.first()?)?
                }
                _ => break,
            }
        }
        None
    }
}
