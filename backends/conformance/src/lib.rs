//! The tests that every backend must pass, on tiny networks whose outputs PyTorch or ONNX's own
//! implementations gave.
//!
//! The scripts in `tests/reference` write the files in `networks`.

mod case;
pub mod onnx;
pub mod operators;
pub mod quantised_onnx;
mod shared;
mod signatures;
pub mod tflite;

pub use case::{Case, fixture};
pub use chorus_core::backend::Backend;

/// Declares the suite's tests for one backend, in a module for each group of networks that it
/// runs: `suite!(Engine, onnx, quantised_onnx, tflite)`. The tests install the engine if need be.
#[macro_export]
macro_rules! suite {
    ($backend:expr, $($group:ident),+) => {
        fn conforming_backend() -> impl $crate::Backend {
            $backend
        }
        $($crate::suite!(@$group);)+
    };
    (@onnx) => {
        $crate::suite!(@tests onnx:
            every_batch_size_gives_pytorchs_outputs
            a_fixed_batch_size_is_kept
            an_input_without_a_batch_axis_runs
            a_nominally_dynamic_batch_runs
            inputs_of_a_batch_never_affect_each_other
            external_weights_are_read
            a_built_network_replaces_the_file
            an_embedding_is_not_taken_for_the_scores
            several_heads_need_a_name
            a_recurrent_layer_forgets_the_last_call
            a_front_end_of_convolutions_runs
            a_front_end_with_an_stft_runs
            sessions_run_side_by_side
            threads_within_a_call_change_nothing
            any_file_name_works
            a_wrong_shape_is_shown_beside_the_right_one
            a_length_that_the_weights_do_not_fit_fails_at_load
            a_damaged_file_is_named
            damaged_external_weights_are_refused
            an_unknown_operator_is_named
            every_attribute_is_honoured_or_refused
            a_precision_is_honoured_or_refused
            a_missing_gpu_is_an_error
        );
    };
    (@quantised_onnx) => {
        $crate::suite!(@module quantised_onnx: static_quantisation_runs dynamic_quantisation_runs);
    };
    (@tflite) => {
        $crate::suite!(@tests tflite:
            every_batch_size_gives_pytorchs_outputs
            a_fixed_batch_size_is_kept
            a_built_network_replaces_the_file
            several_heads_need_a_name
            quantised_inputs_and_outputs_are_converted
            a_network_with_state_is_refused
            sessions_run_side_by_side
            threads_within_a_call_change_nothing
            any_file_name_works
            a_wrong_shape_is_shown_beside_the_right_one
            a_damaged_file_is_named
            an_unknown_operator_is_named
            a_precision_is_honoured_or_refused
            a_missing_gpu_is_an_error
        );
    };
    // With the tests that every format has.
    (@tests $group:ident: $($test:ident)+) => {
        $crate::suite!(@module $group: $($test)+
            constants_fill_further_inputs
            a_wrong_or_missing_value_is_named
            a_mask_covers_each_inputs_sound
            lengths_count_each_inputs_sound
            state_follows_each_recording_from_session_to_session
            f16_inputs_and_outputs_are_converted
            integer_inputs_and_outputs_are_converted
            frame_wise_outputs_come_with_their_shape
            each_call_may_have_its_own_length
        );
    };
    (@module $group:ident: $($test:ident)+) => {
        mod $group {
            $(
                #[test]
                fn $test() {
                    $crate::$group::$test(&$crate::Case::new(&super::conforming_backend(), $crate::$group::FORMAT));
                }
            )+
        }
    };
}
