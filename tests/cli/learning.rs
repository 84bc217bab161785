//! Learning from few labels: simulated and real labelling, heads on embeddings, and the LPC matcher.

mod browser;
mod detector;
mod heads;
mod label;
mod matcher;
mod page;
mod server;
mod simulation;

use chorus_audio::{Audio, decode};
use chorus_core::Seed;

use crate::support::Project;

const RATE: u32 = 2000;

/// One second of synthetic hiss, with or without a rising whistle in it.
fn second(name: &str, has_call: bool) -> Vec<f32> {
    let seed = Seed(0).derive(name);
    let uniform = |index: usize| (seed.nth(index).0 >> 40) as f32 / (1 << 24) as f32;
    let (start, hz) =
        (0.1 + 0.3 * uniform(RATE as usize), 150.0 + 40.0 * uniform(RATE as usize + 1));
    let sample = |index: usize| {
        let time = index as f32 / RATE as f32 - start;
        let call = 0.2 * (std::f32::consts::TAU * time * (hz + 100.0 * time)).sin();
        0.2 * (uniform(index) - 0.5)
            + if has_call && (0.0..0.5).contains(&time) { call } else { 0.0 }
    };
    (0..RATE as usize).map(sample).collect()
}

fn wav(samples: Vec<f32>) -> Vec<u8> {
    decode::wav_bytes(&Audio { samples, rate: RATE })
}

/// `data.toml`, a binary dataset of clips in `audio/call` and `audio/noise`.
fn calls_and_noise(calls: usize, noises: usize) -> Project {
    let project = Project::empty();
    for (class, count) in [("call", calls), ("noise", noises)] {
        for name in (0..count).map(|index| format!("audio/{class}/{index}.wav")) {
            project.write(&name, wav(second(&name, class == "call")));
        }
    }
    project.write("data.toml", "task = 'binary'\npositive = 'call'\nroot = 'audio'\n");
    project
}
