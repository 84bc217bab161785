//! The cost of each stage between an audio file and an interval.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chorus_audio::{
    Audio, AudioSpec, Colour, FeatureSpec, FrontEnd, Mix, Noise, Normalize, Resampler, Signal,
    WindowSpec, decode, resample,
};
use chorus_core::backend::Backend;
use chorus_core::{Activation, Logits, Matrix, Seed, Span, Task};
use chorus_ensemble::{Average, Combiner, EnsembleSpec, Member, MemberSpec, Track};
use chorus_eval::{DecisionRule, Evaluation, Metric, Resamples, Truth};
use chorus_infer::engines::LoadedModel;
use chorus_infer::engines::Runtime;
use chorus_model::Model;
use criterion::{BatchSize, Criterion, criterion_group};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Ten seconds of a rising tone at 44.1 kHz.
fn recording() -> Audio {
    let sample = |index: u32| (0.3 * (f64::from(index).powi(2) * 3e-6).sin()) as f32;
    Audio { samples: (0..441_000).map(sample).collect(), rate: 44_100 }
}

fn made_up_logits(rows: usize, classes: usize, seed: u64) -> Logits {
    let logit = |index| (Seed(seed).nth(index).0 % 1000) as f32 / 100.0 - 5.0;
    Logits(Matrix::new(classes, (0..rows * classes).map(logit).collect()))
}

fn audio(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("10 s of audio");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, decode::wav_bytes(&recording())).unwrap();
    group.bench_function("decode WAV", |bencher| {
        bencher.iter(|| decode::read(file.path(), None).unwrap())
    });
    let clean = Signal::new(recording());
    group.bench_function("resample to 16 kHz", |bencher| {
        bencher.iter(|| resample(clean.audio(), 16_000))
    });
    for resampler in [Resampler::Soxr, Resampler::KaiserFast, Resampler::KaiserBest] {
        let audio =
            AudioSpec { sample_rate: 48_000, resampler: Some(resampler), ..AudioSpec::default() };
        let windows = WindowSpec { seconds: Some(3.0), ..WindowSpec::default() };
        let front_end = FrontEnd::new(&audio, &windows, None).unwrap();
        group.bench_function(format!("resample to 48 kHz by {resampler:?}"), |bencher| {
            let signal = || Signal::new(clean.audio().clone());
            bencher.iter_batched(
                signal,
                |signal| front_end.resample(&signal),
                BatchSize::SmallInput,
            )
        });
    }
    for colour in [Colour::White, Colour::Pink, Colour::Brown] {
        let noise = Noise::coloured(colour);
        group.bench_function(format!("{} noise", colour.name()), |bencher| {
            bencher.iter(|| noise.draw(&clean, None, Seed(0)).unwrap())
        });
    }

    let audio = AudioSpec { sample_rate: 44_100, ..AudioSpec::default() };
    let windows = WindowSpec {
        seconds: Some(2.0),
        normalize: Some(Normalize::Peak),
        ..WindowSpec::default()
    };
    let features =
        FeatureSpec { n_fft: Some(1024), hop: Some(441), mels: Some(64), ..FeatureSpec::default() };
    let front_end = FrontEnd::new(&audio, &windows, Some(&features)).unwrap();
    let draw = Noise::coloured(Colour::Pink).draw(&clean, None, Seed(0)).unwrap().unwrap();
    let gains = [30.0, 20.0, 15.0, 10.0, 5.0, 0.0, -5.0].map(|snr_db| draw.gain(snr_db));
    for (name, mixes) in [
        ("log-mel", &[][..]),
        ("log-mel, clean and at 7 SNRs", &[Mix { noise: draw.signal(), gains: &gains }]),
    ] {
        let sweep = || {
            front_end.sweep(&clean, true, mixes, |_, _, features| {
                black_box(features);
                Ok(())
            })
        };
        group.bench_function(name, |bencher| bencher.iter(sweep));
    }
}

fn inference(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("one window of synth-wide");
    let model = Arc::new(
        Model::read(
            &repository("models/synth-wide/model.toml"),
            chorus_model::Windows::AsCard,
            true,
        )
        .unwrap(),
    );
    let input = made_up_logits(1, model.input_shape().iter().product(), 0);
    let backends: [&'static dyn Backend; 4] = [
        &chorus_ort::Ort,
        &chorus_tract::Tract,
        &chorus_candle::Candle,
        &chorus_candle::CandleTuned,
    ];
    for backend in backends {
        backend.install().unwrap();
        let mut session =
            LoadedModel::new(&model, backend, Runtime::default()).unwrap().session().unwrap();
        let mut output = Vec::new();
        group.bench_function(backend.name(), |bencher| {
            bencher.iter(|| session.run(input.values(), &mut output).unwrap())
        });
    }
}

fn ensembling(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("7 members, 120 windows, 264 classes");
    let classes: Vec<String> = (0..264).map(|class| class.to_string()).collect();
    let windows: Vec<Span> = (0..120)
        .map(|index| Span { start: f64::from(5 * index), end: f64::from(5 * index + 5) })
        .collect();
    let tracks: Vec<Track> = (0..7)
        .map(|seed| {
            Track::from_logits(windows.clone(), made_up_logits(120, 264, seed), Activation::Sigmoid)
        })
        .collect();
    let members: Vec<Member<'_>> = (0..7)
        .map(|_| Member {
            name: "member",
            classes: &classes,
            activation: Activation::Sigmoid,
            pooling: None,
            thresholds: &[],
        })
        .collect();
    for average in [Average::Logits, Average::Probabilities] {
        let spec = EnsembleSpec {
            average,
            activation: None,
            pooling: None,
            members: vec![MemberSpec::default(); 7],
            rules: Vec::new(),
            cascade: None,
        };
        let combiner = Combiner::new(&spec, &members).unwrap();
        // A track keeps its probabilities once it has them, so each turn starts from a fresh copy.
        let combine =
            |tracks: Vec<Track>| combiner.combine(&tracks.iter().collect::<Vec<_>>()).into_parts();
        group.bench_function(average.to_string(), |bencher| {
            bencher.iter_batched(|| tracks.clone(), combine, BatchSize::SmallInput)
        });
    }
}

fn intervals(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("1,000 resamples of 2,000 clips, 32 classes");
    let groups: Vec<String> = (0..2000).map(|clip| (clip / 4).to_string()).collect();
    let labels: Vec<[usize; 1]> = (0..2000).map(|clip| [clip % 32]).collect();
    let resamples = Resamples::new(groups.iter().map(String::as_str), 1000, Seed(0));
    let rules = DecisionRule { task: Task::Multiclass, classes: 32, positive: 1, threshold: 0.5 };
    let truth = Truth::new(rules, labels.iter().map(|labels| &labels[..]), resamples);
    let scores = Activation::Softmax.apply(&made_up_logits(2000, 32, 0));
    for metric in [Metric::Accuracy, Metric::MacroF1, Metric::AveragePrecision] {
        group.bench_function(metric.name(), |bencher| {
            bencher.iter(|| Evaluation::new(&truth, [&scores]).estimate(metric).interval())
        });
    }
}

criterion_group!(stages, audio, inference, ensembling, intervals);

fn main() {
    // SAFETY: no other thread has started.
    unsafe { chorus_candle::configure_threads() };
    stages();
    Criterion::default().configure_from_args().final_summary();
}
