//! TFLite files.

use chorus_core::backend::Format;

use crate::Case;
use crate::case::INT8_ROUNDING;
pub use crate::shared::*;
pub use crate::signatures::*;

pub const FORMAT: Format = Format::Tflite;

pub fn a_fixed_batch_size_is_kept(case: &Case) {
    assert_eq!(case.named("fixed").batch(6).assert_outputs("cnn"), 1);
}

pub fn quantised_inputs_and_outputs_are_converted(case: &Case) {
    for (name, batch) in [("int8", 1), ("int8", 4), ("uint8", 2)] {
        assert_eq!(
            case.named(name).batch(batch).assert_outputs_within("cnn", INT8_ROUNDING),
            batch
        );
    }
}

pub fn a_network_with_state_is_refused(case: &Case) {
    let case = case.named("recurrent").with(|options| options.input_shape = vec![8, 12]);
    case.assert_refused(&["recurrent.tflite", "state", "ONNX"]);
}
