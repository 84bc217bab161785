//! `media/`: spectrograms as PNG and sounds as WAV. `run.json` holds what they show.

use std::io::Cursor;
use std::mem::take;
use std::path::Path;

use chorus_core::{Error, Result, StagedFolder};
use chorus_record::{Media, Spectrogram};
use rayon::prelude::*;

use super::read_part;
use crate::chart::spectrogram_png;

/// Each spectrogram with its sound, if it has one, and the name of its files less their extension.
fn parts(
    media: &mut Media,
) -> impl Iterator<Item = (String, &mut Spectrogram, Option<&mut Vec<u8>>)> {
    let examples = media.examples.iter_mut().zip(1..).map(|(example, number)| {
        (format!("media/example-{number}"), &mut example.spectrogram, None)
    });
    let mistakes = media.mistakes.iter_mut().zip(1..);
    let timelines = media.timelines.iter_mut().zip(1..).map(|(timeline, number)| {
        (format!("media/timeline-{number}"), &mut timeline.spectrogram, None)
    });
    examples.chain(timelines).chain(mistakes.map(|(mistake, number)| {
        (format!("media/mistake-{number}"), &mut mistake.spectrogram, Some(&mut mistake.wav))
    }))
}

/// Returns what is left for `run.json`.
pub fn write(mut media: Media, staging: &StagedFolder<'_>) -> Result<Media> {
    Vec::from_iter(parts(&mut media)).into_par_iter().try_for_each(
        |(stem, spectrogram, wav)| {
            staging.put(&format!("{stem}.png"), &spectrogram_png(spectrogram))?;
            spectrogram.levels.clear();
            wav.map_or(Ok(()), |wav| staging.put(&format!("{stem}.wav"), &take(wav)))
        },
    )?;
    Ok(media)
}

/// A run that is kept as a baseline may have had the whole folder removed.
pub fn read(mut media: Media, folder: &Path) -> Result<Media> {
    if !folder.join("media").exists() {
        return Ok(Media::default());
    }
    for (stem, spectrogram, wav) in parts(&mut media) {
        (spectrogram.width, spectrogram.levels) =
            read_part(folder, &format!("{stem}.png"), read_levels)?;
        if let Some(wav) = wav {
            *wav = read_part(folder, &format!("{stem}.wav"), Ok)?;
        }
    }
    Ok(media)
}

/// The pictures have a palette, and each pixel's index in it is the spectrogram's level.
fn read_levels(bytes: Vec<u8>) -> Result<(usize, Vec<u8>)> {
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().map_err(Error::input)?;
    if reader.output_color_type() != (png::ColorType::Indexed, png::BitDepth::Eight) {
        return Err(Error::input("it has lost its palette"));
    }
    let mut levels = vec![0; reader.output_buffer_size().unwrap_or(0)];
    let frame = reader.next_frame(&mut levels).map_err(Error::input)?;
    Ok((frame.width as usize, levels))
}
