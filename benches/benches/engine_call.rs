//! One ONNX Runtime call under criterion, as an independent check of `[latency]`'s median.
//!
//! `CHORUS_MODEL` names the model's folder; the default is `models/synth-wide`.

use std::hint::black_box;
use std::path::PathBuf;

use chorus_audio::{Signal, probes};
use chorus_core::backend::{Backend, LoadOptions};
use chorus_model::Model;
use chorus_ort::Ort;
use criterion::{Criterion, criterion_group, criterion_main};

fn engine_call(criterion: &mut Criterion) {
    let built_in = concat!(env!("CARGO_MANIFEST_DIR"), "/../models/synth-wide");
    let folder = std::env::var_os("CHORUS_MODEL").map_or(built_in.into(), PathBuf::from);
    let model = Model::read(&folder, chorus_model::Windows::AsCard, true).unwrap();
    let front_end = &model.front_end;
    let (_, sound) = probes(front_end.sample_rate(), front_end.window_seconds()).pop().unwrap();
    let mut features = vec![0.0; front_end.input_shape().iter().product()];
    front_end.windows(&Signal::new(sound)).features(0, &mut features);
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    model.append_input(&features, &mut inputs);

    let engine = Ort.load(&model.network, &LoadOptions::new(model.input_shape())).unwrap();
    let mut session = engine.session().unwrap();
    criterion.bench_function(&format!("ort/{}", model.name), |bencher| {
        bencher.iter(|| session.run(black_box(&inputs), &mut outputs).unwrap());
    });
}

criterion_group!(benches, engine_call);
criterion_main!(benches);
