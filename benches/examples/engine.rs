//! Chorus's side of `benches/engines.py`.
//!
//! usage: engine BACKEND MODEL INPUTS OUTPUTS (AXIS... | birdnet)
//!
//! It runs every input in the file of raw f32 values and writes the outputs, then prints the seconds
//! that loading took. For each count on standard input it then prints the seconds for that many calls.

use std::error::Error;
use std::path::Path;
use std::time::Instant;
use std::{env, fs, io};

use chorus_core::backend::{Backend, Format, LoadOptions, Network};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BACKENDS: [&dyn Backend; 4] =
    [&chorus_ort::Ort, &chorus_tract::Tract, &chorus_openvino::OpenVino, &chorus_litert::LiteRt];

fn main() -> Result<(), Box<dyn Error>> {
    // SAFETY: no other thread has started.
    unsafe { chorus_ort::disable_telemetry() };
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [backend, model, inputs, outputs, axes @ ..] = &arguments[..] else {
        return Err("usage: engine BACKEND MODEL INPUTS OUTPUTS (AXIS... | birdnet)".into());
    };
    let backend = BACKENDS.iter().find(|known| known.name() == backend).ok_or("no such backend")?;
    backend.install()?;

    let start = Instant::now();
    let (front_end, network, shape) = if axes == ["birdnet"] {
        let (front_end, network) = chorus_birdnet::split(Path::new(model))?;
        let shape = front_end.input_shape();
        (Some(front_end), network, shape)
    } else {
        let format = if model.ends_with(".tflite") { Format::Tflite } else { Format::Onnx };
        let shape = axes.iter().map(|axis| axis.parse()).collect::<Result<_, _>>()?;
        (None, Network { format, path: model.into(), built: None }, shape)
    };
    let mut features = vec![0.0; shape.iter().product()];
    let mut session = backend.load(&network, &LoadOptions::new(shape))?.session()?;
    let loading = start.elapsed();

    let inputs: Vec<f32> = bytemuck::pod_collect_to_vec(&fs::read(inputs)?);
    let inputs = inputs
        .chunks(front_end.as_ref().map_or(features.len(), |front_end| front_end.window_length()));
    let mut run = |input: &[f32], output: &mut Vec<f32>| match &front_end {
        Some(front_end) => {
            front_end.apply(input, &mut features);
            session.run(&features, output)
        }
        None => session.run(input, output),
    };
    let (mut output, mut all) = (Vec::new(), Vec::new());
    for input in inputs.clone() {
        run(input, &mut output)?;
        all.extend_from_slice(&output);
    }
    fs::write(outputs, bytemuck::cast_slice(&all))?;
    println!("{}", loading.as_secs_f64());

    for line in io::stdin().lines() {
        let (calls, start) = (line?.parse()?, Instant::now());
        inputs.clone().cycle().take(calls).try_for_each(|input| run(input, &mut output))?;
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
