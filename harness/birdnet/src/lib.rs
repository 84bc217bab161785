//! BirdNET 2.4 with its front end run natively.
//!
//! The model's TFLite graph starts from the waveform, and an engine spends most of its time on those
//! first operators. Here they are recognised, computed directly from the file's own constants, and
//! cut from the graph.

mod cosine;
mod fft;
mod front_end;
mod power;
mod recognise;

use std::path::Path;

use chorus_core::backend::{Format, Network};
use chorus_core::{Error, Result};
use chorus_tflite::Tflite;

pub use crate::front_end::BirdnetFrontEnd;

/// Splits BirdNET's TFLite file into its front end and the network that follows it.
pub fn split(path: &Path) -> Result<(BirdnetFrontEnd, Network)> {
    let whole = Network { format: Format::Tflite, path: path.to_owned(), built: None };
    let file = Tflite::read(&whole)?;
    let parts = recognise::recognise(&file.graph());
    let parts = parts.and_then(|(front_end, first)| {
        Some((file.cut(first, &front_end.input_shape())?, front_end))
    });
    let (network, front_end) = parts.ok_or_else(|| {
        Error::input("this network does not start with BirdNET 2.4's front end in f32").in_file(path).help(
            "use BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite, or remove `architecture` from the card to run the whole graph",
        )
    })?;
    Ok((front_end, Network { built: Some(network), ..whole }))
}

#[cfg(test)]
mod tests {
    use chorus_conformance::fixture;
    use chorus_core::backend::{Backend, LoadOptions};
    use chorus_litert::LiteRt;

    use super::*;

    fn run(network: &Network, shape: Vec<usize>, input: &[f32]) -> Vec<f32> {
        let mut output = Vec::new();
        LiteRt
            .load(network, &LoadOptions::new(shape))
            .unwrap()
            .session()
            .unwrap()
            .run(input, &mut output)
            .unwrap();
        output
    }

    /// The stand-in has BirdNET's operators with smaller sizes and other constants.
    #[test]
    fn the_two_parts_give_what_litert_gives_for_the_whole_graph() {
        LiteRt.install().unwrap();
        let (front_end, network) = split(&fixture("birdnet.tflite")).unwrap();
        assert_eq!((front_end.window_length(), front_end.input_shape()), (510, vec![6, 21, 2]));
        let whole = Network { built: None, ..network.clone() };
        let chirp = |i: usize| 0.3 * ((i * i) as f32 * 0.003).sin() + i as f32 * 1e-4;
        for sound in [510, 200, 0] {
            let window: Vec<f32> =
                (0..510).map(|i| if i < sound { chirp(i) } else { 0.0 }).collect();
            let mut features = vec![f32::NAN; 6 * 21 * 2];
            front_end.apply(&window, &mut features);
            let (ours, theirs) = (
                run(&network, front_end.input_shape(), &features),
                run(&whole, vec![510], &window),
            );
            assert_eq!(ours.len(), theirs.len());
            for (ours, theirs) in ours.iter().zip(&theirs) {
                assert!(
                    (ours - theirs).abs() < 2e-3,
                    "{ours} against {theirs}, with {sound} samples of sound"
                );
            }
        }
    }

    #[test]
    fn any_other_file_is_refused() {
        for (name, cause) in
            [("plain.tflite", "BirdNET 2.4's front end"), ("plain.onnx", "not a TFLite file")]
        {
            let message = split(&fixture(name)).err().unwrap().to_string();
            assert!(message.contains(name) && message.contains(cause), "{message}");
        }
    }
}
