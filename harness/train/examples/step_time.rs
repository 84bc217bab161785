//! Times a training step on synthetic inputs. `benches/training_peer.py` does the same in PyTorch.

use std::time::Instant;

use chorus_core::learn::{Batch, LearnOptions, Step, Trainer};
use chorus_core::{Activation, Result, Seed};
use chorus_graph::{Architecture, Blueprint, NetworkOptions};
use chorus_train::CandleTrainer;
use clap::{Parser, ValueEnum};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CLASSES: usize = 32;
const WARM_UP: usize = 2;

#[derive(Clone, Copy, ValueEnum)]
enum Case {
    Insect,
    FiveBlocks,
    Tiny,
    Bilstm,
    Efficientnet,
    Convnext,
    Nfnet,
    Ast,
}

#[derive(Parser)]
struct Arguments {
    case: Case,
    #[arg(long, default_value_t = 1)]
    threads: usize,
    #[arg(long, default_value_t = 20)]
    steps: usize,
}

/// The network, and its input's shape with the batch axis.
fn describe(case: Case) -> (Architecture, NetworkOptions, Vec<usize>) {
    let usual = NetworkOptions::default();
    let blocks = |channels: &[usize], mels| NetworkOptions {
        channels: Some(channels.to_vec()),
        grid: Some([mels, 1]),
        dense: Some(Vec::new()),
        ..NetworkOptions::default()
    };
    match case {
        Case::Insect => (Architecture::BlockCnn, usual, vec![16, 1, 64, 201]),
        Case::FiveBlocks => {
            (Architecture::BlockCnn, blocks(&[16, 32, 48, 64, 96], 2), vec![16, 1, 64, 192])
        }
        Case::Tiny => (Architecture::BlockCnn, blocks(&[8, 16, 32], 4), vec![32, 1, 32, 32]),
        Case::Bilstm => (Architecture::Bilstm, usual, vec![16, 100, 15]),
        Case::Efficientnet => (Architecture::EfficientnetB0, usual, vec![4, 1, 128, 256]),
        Case::Convnext => (Architecture::ConvnextTiny, usual, vec![4, 1, 128, 256]),
        Case::Nfnet => (Architecture::EcaNfnetL0, usual, vec![4, 1, 128, 256]),
        Case::Ast => {
            (Architecture::Ast, NetworkOptions { hidden: Some(192), ..usual }, vec![2, 256, 128])
        }
    }
}

/// The seconds since `start`, and the processor's seconds for all threads of this process.
fn clocks(start: Instant) -> [f64; 2] {
    [start.elapsed().as_secs_f64(), chorus_platform::cpu_seconds()]
}

fn main() -> Result<()> {
    // SAFETY: no other thread has started.
    unsafe { chorus_candle::configure_threads() };
    let Arguments { case, threads, steps } = Arguments::parse();
    let (architecture, options, shape) = describe(case);
    let blueprint = Blueprint {
        architecture,
        options: &options,
        input_shape: &shape[1..],
        classes: CLASSES,
        dropout: 0.3,
    };
    let network = blueprint.start(Seed(0), None)?.network;
    let mut learner = CandleTrainer.learner(&network, &LearnOptions::new(Activation::Softmax))?;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let inputs: Vec<f32> =
        (0..shape.iter().product()).map(|_| random.random_range(-1.0..1.0)).collect();
    let targets: Vec<f32> = (0..shape[0] * CLASSES)
        .map(|at| f32::from(at / CLASSES % CLASSES == at % CLASSES))
        .collect();
    let start = Instant::now();
    let run = |index: usize| {
        let step = Step { learning_rate: 1e-4, seed: Seed(0).nth(index), perturbation: 0.0 };
        learner.step(&[Batch { inputs: &inputs, targets: &targets }], step).map(|_| clocks(start))
    };
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .map_err(chorus_core::Error::failure)?;
    let ends = pool.install(|| (0..WARM_UP + steps.max(1)).map(run).collect::<Result<Vec<_>>>())?;
    let [wall, processor] = [0, 1].map(|clock| {
        let mut times: Vec<_> =
            ends[WARM_UP - 1..].windows(2).map(|pair| pair[1][clock] - pair[0][clock]).collect();
        times.sort_by(f64::total_cmp);
        1e3 * times[times.len() / 2]
    });
    println!("{wall:.2} ms, {processor:.2} ms of CPU");
    Ok(())
}
