//! Times ONNX Runtime and the two candle backends on the same files, and compares their answers.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use candle_core::Device;
use chorus_candle::{Candle, CandleTuned};
use chorus_core::backend::{Backend, Format, LoadOptions, Network};
use chorus_graph::Dim;
use chorus_ort::Ort;
use clap::Parser;

// As in `bench`: candle allocates every result, so the allocator counts.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: u32 = 5;

/// Prints a Markdown table. Differences are from PyTorch's logits where a `reference.safetensors`
/// lies beside the file, and otherwise from the first backend's.
#[derive(Parser)]
struct Arguments {
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Ratios are to the first.
    #[arg(long, value_delimiter = ',', default_value = "ort,candle,candle-tuned")]
    backends: Vec<String>,
    #[arg(long, default_value_t = 1)]
    threads: usize,
    /// Time to spend on each backend for each file.
    #[arg(long, default_value_t = 1.0)]
    seconds: f64,
}

struct Example {
    shape: Vec<usize>,
    input: Vec<f32>,
    logits: Option<Vec<f32>>,
}

fn example(file: &Path) -> Result<Example, Box<dyn Error>> {
    let reference = file.with_file_name("reference.safetensors");
    if reference.exists() {
        let tensors = candle_core::safetensors::load(reference, &Device::Cpu)?;
        let (input, logits) = (tensors["input"].get(0)?, tensors["logits"].get(0)?);
        return Ok(Example {
            shape: input.dims().to_vec(),
            input: input.flatten_all()?.to_vec1()?,
            logits: Some(logits.to_vec1()?),
        });
    }
    let declared =
        chorus_graph::inspect(file)?.inputs.into_iter().next().and_then(|port| port.shape);
    let shape =
        declared.and_then(|dims| dims.iter().skip(1).map(Dim::fixed).collect::<Option<Vec<_>>>());
    let shape = shape.ok_or("the file must fix every axis of its input but the batch")?;
    Ok(Example {
        input: (0..shape.iter().product()).map(|i| (i as f32).sin()).collect(),
        shape,
        logits: None,
    })
}

fn compare(
    file: &Path,
    backends: &[&dyn Backend],
    arguments: &Arguments,
) -> Result<(), Box<dyn Error>> {
    let Example { shape, input, mut logits } = example(file)?;
    let network = Network { format: Format::Onnx, path: file.to_owned(), built: None };
    let options = LoadOptions { threads: arguments.threads, ..LoadOptions::new(shape) };
    let mut runs = Vec::new();
    for backend in backends {
        let model = backend.load(&network, &options)?;
        runs.push((model.session()?, input.repeat(model.batch()), Vec::new(), Vec::new()));
    }
    // Taking turns shares any drift of the machine among the backends.
    for round in 1..=ROUNDS {
        let allowance = Duration::from_secs_f64(arguments.seconds) * round / ROUNDS;
        for (session, inputs, output, times) in &mut runs {
            let mut spent: Duration = times.iter().sum();
            while times.is_empty() || spent < allowance {
                let start = Instant::now();
                session.run(inputs, output)?;
                times.push(start.elapsed());
                spent += times[times.len() - 1];
            }
        }
    }
    let mut first = None;
    for (backend, (_, _, output, mut times)) in backends.iter().zip(runs) {
        times.sort();
        let median = times[times.len() / 2].as_secs_f64() * 1e3;
        let ratio = median / *first.get_or_insert(median);
        let expected = logits.get_or_insert_with(|| output.clone());
        let difference = output
            .iter()
            .zip(expected)
            .map(|(a, b)| (a - *b).abs())
            .max_by(f32::total_cmp)
            .unwrap_or(f32::NAN);
        println!(
            "| {} | {} | {median:.3} | {ratio:.2} | {difference:.1e} |",
            file.display(),
            backend.name()
        );
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    // SAFETY: no other thread has started.
    unsafe {
        chorus_ort::disable_telemetry();
        chorus_candle::configure_threads();
    }
    let arguments = Arguments::parse();
    let all: [&dyn Backend; 3] = [&Ort, &Candle, &CandleTuned];
    let named = |name: &String| {
        all.into_iter().find(|backend| backend.name() == name).ok_or(format!("no backend `{name}`"))
    };
    let backends = arguments.backends.iter().map(named).collect::<Result<Vec<_>, _>>()?;
    backends.iter().try_for_each(|backend| backend.install())?;
    println!(
        "| file | backend | median ms | ratio | largest difference |\n| --- | --- | --- | --- | --- |"
    );
    arguments.files.iter().try_for_each(|file| compare(file, &backends, &arguments))
}
