//! One test in a process of its own, because it changes the environment.

use std::env;

use chorus_core::backend::{Backend, Format, LoadOptions, Network};
use chorus_ort::Ort;

#[test]
fn a_model_loads_only_after_the_program_has_turned_telemetry_off() {
    Ort.install().unwrap();
    let path = chorus_conformance::fixture("plain.onnx");
    let network = Network { format: Format::Onnx, path, built: None };
    let load = || Ort.load(&network, &LoadOptions::new(vec![1, 8, 12]));

    // SAFETY: the only other thread is waiting for this test.
    unsafe { env::remove_var("ORT_DISABLE_TELEMETRY") };
    let refusal = load().err().expect("telemetry is on").to_string();
    assert!(refusal.contains("ORT_DISABLE_TELEMETRY=1"), "{refusal}");
    assert_eq!(env::var_os("ORT_DISABLE_TELEMETRY"), None);

    // SAFETY: as above.
    unsafe { chorus_ort::disable_telemetry() };
    load().unwrap();
}
