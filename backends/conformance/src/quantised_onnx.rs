//! ONNX files from ONNX Runtime's two quantisers.

use crate::Case;
use crate::case::INT8_ROUNDING;
pub use crate::onnx::FORMAT;

pub fn static_quantisation_runs(case: &Case) {
    for batch in [1, 4] {
        assert_eq!(
            case.named("int8").batch(batch).assert_outputs_within("cnn", INT8_ROUNDING),
            batch
        );
    }
}

pub fn dynamic_quantisation_runs(case: &Case) {
    // Its scales come from the whole batch, so that only single inputs give repeatable answers.
    assert_eq!(case.named("int8-dynamic").batch(4).assert_outputs_within("cnn", INT8_ROUNDING), 1);
}
