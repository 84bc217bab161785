//! What a detector's learners make of a spectrogram of standardised decibels, with a row for each mel.

use chorus_graph::Node;
use rand::RngExt;

use crate::active::augment;

/// The share of each row's mean, and then of each frame's, that is taken away. That weakens hum and
/// clicks, but keeps a call that is steady or broad.
const WHITENING: f32 = 0.6;
/// Values are raised to `exp(CONTRAST * x)`, which is near the root of the amplitude.
/// On a scale of decibels, the dips of noise draw as much attention as the peaks of a call.
const CONTRAST: f32 = 0.5;
/// Keeps a flat spectrogram, as of digital silence, flat.
const MIN_VARIANCE: f32 = 1e-6;
/// How far a call is moved in pitch, as a share of the mels.
const MAX_SHIFT: f32 = 1.0 / 16.0;
/// How far it is stretched in pitch and in time, as logarithms.
const MAX_STRETCH: [f32; 2] = [0.15, 0.3];

/// Those that [`preparing_nodes`] name.
pub(super) const CONSTANTS: [(&str, f32); 3] =
    [("whitening", WHITENING), ("contrast", CONTRAST), ("least_variance", MIN_VARIANCE)];

/// Whitens, raises the contrast, and standardises again.
pub(super) fn prepare(spectrogram: &mut [f32], frames: usize) {
    let mut frame_means = vec![0.0; frames];
    let mels = (spectrogram.len() / frames) as f32;
    for row in spectrogram.chunks_exact_mut(frames) {
        let mean = row.iter().sum::<f32>() / frames as f32;
        for (value, frame_mean) in row.iter_mut().zip(&mut frame_means) {
            *value -= WHITENING * mean;
            *frame_mean += *value / mels;
        }
    }
    for (value, mean) in spectrogram.iter_mut().zip(frame_means.iter().cycle()) {
        *value = (CONTRAST * (*value - WHITENING * mean)).exp();
    }
    standardize(spectrogram);
}

/// [`prepare`], for a network's file.
pub(super) fn preparing_nodes(input: &str, output: &str) -> Vec<Node> {
    let mean_of =
        |from, axes: &[i64], to| Node::new("ReduceMean", &[from], to).with("axes", axes.to_vec());
    vec![
        mean_of(input, &[3], "row_means"),
        Node::new("Mul", &["row_means", "whitening"], "hum"),
        Node::new("Sub", &[input, "hum"], "without_hum"),
        mean_of("without_hum", &[2], "frame_means"),
        Node::new("Mul", &["frame_means", "whitening"], "clicks"),
        Node::new("Sub", &["without_hum", "clicks"], "whitened"),
        Node::new("Mul", &["whitened", "contrast"], "scaled"),
        Node::new("Exp", &["scaled"], "raised"),
        mean_of("raised", &[2, 3], "mean"),
        Node::new("Sub", &["raised", "mean"], "centred"),
        Node::new("Mul", &["centred", "centred"], "squares"),
        mean_of("squares", &[2, 3], "variance"),
        Node::new("Add", &["variance", "least_variance"], "safe_variance"),
        Node::new("Sqrt", &["safe_variance"], "deviation"),
        Node::new("Div", &["centred", "deviation"], output),
    ]
}

/// A search finds the clearest calls first, and those most alike. So each is prepared, warped, and
/// covered by noise, and half of the time by another window, the `background`.
pub(super) fn made_harder(
    spectrogram: Vec<f32>,
    background: Vec<f32>,
    frames: usize,
    rng: &mut impl RngExt,
) -> Vec<f32> {
    let varied = |mut spectrogram: Vec<f32>, rng: &mut _| {
        prepare(&mut spectrogram, frames);
        let mut spectrogram = warped(&spectrogram, frames, rng);
        augment(&mut spectrogram, frames, rng);
        spectrogram
    };
    let mut spectrogram = varied(spectrogram, &mut *rng);
    if rng.random() {
        let (other, gain) = (varied(background, &mut *rng), rng.random::<f32>());
        spectrogram.iter_mut().zip(other).for_each(|(value, other)| *value += gain * other);
        standardize(&mut spectrogram);
    }
    // Uniform noise of this width has a deviation of up to 1.
    let width = 12f32.sqrt() * rng.random::<f32>();
    spectrogram.iter_mut().for_each(|value| *value += width * (rng.random::<f32>() - 0.5));
    standardize(&mut spectrogram);
    spectrogram
}

/// Stretched about its middle and moved in pitch, with its edges mirrored.
fn warped(spectrogram: &[f32], frames: usize, rng: &mut impl RngExt) -> Vec<f32> {
    let mels = spectrogram.len() / frames;
    let mut up_to = |most: f32| most * rng.random_range(-1.0..=1.0);
    let sources = |count: usize, stretch: f32, shift: f32| {
        let (last, scale) = ((count - 1) as f32, stretch.exp());
        let source = |place: usize| {
            let moved = (last / 2.0 + (place as f32 - last / 2.0) * scale + shift).round().abs();
            moved.min(2.0 * last - moved) as usize
        };
        Vec::from_iter((0..count).map(source))
    };
    let rows = sources(mels, up_to(MAX_STRETCH[0]), up_to(MAX_SHIFT * mels as f32));
    let columns = sources(frames, up_to(MAX_STRETCH[1]), 0.0);
    let row = |row: usize| columns.iter().map(move |column| spectrogram[row * frames + column]);
    rows.into_iter().flat_map(row).collect()
}

fn standardize(values: &mut [f32]) {
    let count = values.len() as f32;
    let mean = values.iter().sum::<f32>() / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / count;
    let scale = (variance + MIN_VARIANCE).sqrt().recip();
    values.iter_mut().for_each(|value| *value = (*value - mean) * scale);
}
