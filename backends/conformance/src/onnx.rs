//! ONNX files as PyTorch's two exporters write them.

use std::fs;

use chorus_core::backend::Format;

use crate::Case;
use crate::case::fixture;
pub use crate::operators::every_attribute_is_honoured_or_refused;
pub use crate::shared::*;
pub use crate::signatures::*;

pub const FORMAT: Format = Format::Onnx;

pub fn a_fixed_batch_size_is_kept(case: &Case) {
    for batch in [1, 6] {
        assert_eq!(case.named("fixed").batch(batch).assert_outputs("cnn"), 4);
    }
}

pub fn an_input_without_a_batch_axis_runs(case: &Case) {
    assert_eq!(case.named("unbatched").batch(3).assert_outputs("cnn"), 1);
}

pub fn a_nominally_dynamic_batch_runs(case: &Case) {
    for batch in [1, 6] {
        case.named("baked-1").batch(batch).assert_outputs("cnn");
        case.named("baked-2").batch(batch).assert_outputs("cnn");
    }
}

pub fn inputs_of_a_batch_never_affect_each_other(case: &Case) {
    assert_eq!(case.named("mixing").batch(4).assert_outputs("normalised"), 1);
    assert_eq!(case.named("mixing-fixed").assert_outputs("normalised"), 1);
}

pub fn external_weights_are_read(case: &Case) {
    for batch in [1, 3] {
        assert_eq!(case.named("external").batch(batch).assert_outputs("cnn"), batch);
    }
}

pub fn an_embedding_is_not_taken_for_the_scores(case: &Case) {
    case.named("outputs").batch(2).assert_outputs("cnn");
}

pub fn a_recurrent_layer_forgets_the_last_call(case: &Case) {
    for batch in [1, 4] {
        assert_eq!(case.named("recurrent").batch(batch).assert_outputs("recurrent"), batch);
    }
}

pub fn a_front_end_of_convolutions_runs(case: &Case) {
    for batch in [1, 4] {
        assert_eq!(
            case.named("front-end").on_waveforms().batch(batch).assert_outputs("convolved"),
            batch
        );
    }
}

pub fn a_front_end_with_an_stft_runs(case: &Case) {
    for batch in [1, 4] {
        assert_eq!(
            case.named("stft").on_waveforms().batch(batch).assert_outputs("transformed"),
            batch
        );
    }
}

pub fn a_length_that_the_weights_do_not_fit_fails_at_load(case: &Case) {
    case.named("any-width").assert_outputs("cnn");
    case.named("any-width")
        .with(|options| options.input_shape = vec![1, 8, 22])
        .assert_refused(&["any-width.onnx"]);
}

pub fn damaged_external_weights_are_refused(case: &Case) {
    let folder = tempfile::tempdir().unwrap();
    let copy = case.at(folder.path().join("external"));
    fs::copy(fixture("external.onnx"), &copy.network.path).unwrap();
    copy.assert_refused(&["external.onnx.data"]);
    let weights = fs::read(fixture("external.onnx.data")).unwrap();
    fs::write(folder.path().join("external.onnx.data"), &weights[..weights.len() / 2]).unwrap();
    copy.assert_refused(&["external.onnx"]);
}
