//! Decoding gives the sound that the user thinks a file holds.

mod channels;
mod expansion;
mod formats;

use std::path::Path;

use chorus_audio::decode::{self, Decoded};
use chorus_core::Result;

fn chunk(id: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [id, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
}

/// The format chunk of integer samples.
fn format(rate: u32, channels: u16, sample_bytes: u16, bits: u16) -> Vec<u8> {
    let frame = channels * sample_bytes;
    let rates = [rate, rate * u32::from(frame)].map(u32::to_le_bytes).concat();
    let [tag, channels, frame, bits] = [1, channels, frame, bits].map(u16::to_le_bytes);
    chunk(b"fmt ", &[&tag[..], &channels, &rates, &frame, &bits].concat())
}

fn riff(chunks: &[&[u8]]) -> Vec<u8> {
    chunk(b"RIFF", &[b"WAVE", &chunks.concat()[..]].concat())
}

fn on_file<T>(bytes: &[u8], work: impl FnOnce(&Path) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("take.wav");
    std::fs::write(&path, bytes).unwrap();
    work(&path)
}

fn decode(bytes: &[u8]) -> Result<Decoded> {
    on_file(bytes, |path| decode::read(path, None))
}
