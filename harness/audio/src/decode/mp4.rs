//! The part of an MP4 or QuickTime track that is played. Symphonia gives all of the track, with
//! the encoder's delay and whatever a phone's editor has cut off, which would shift every label.

use chorus_core::{Error, Result};
use symphonia::core::formats::Track;

use super::source::{AudioFile, CONVERT};

/// The index of a day of video is smaller.
const MAX_MOVIE_BYTES: u64 = 256 << 20;

/// In frames.
pub(super) struct PlayedPart {
    pub start: Option<u64>,
    pub frames: Option<u64>,
}

/// The body of the `moov` box, which describes the tracks. Empty if there is none.
pub(super) fn movie_box(source: &mut AudioFile) -> Result<Vec<u8>> {
    let mut position = 0;
    while let Some(left) = source.length().checked_sub(position)
        && let Some((kind, header, size)) = box_header(&source.bytes_at(position, 16)?, left)
    {
        if &kind == b"moov" {
            return source.bytes_at(position + header, (size - header).min(MAX_MOVIE_BYTES));
        }
        position += size;
    }
    Ok(Vec::new())
}

pub(super) fn played_part(movie: &[u8], track: &Track, rate: u32) -> Result<PlayedPart> {
    let in_frames = |ticks: u64, per_second: u64| {
        (ticks as f64 * f64::from(rate) / per_second.max(1) as f64).round() as u64
    };
    let track_scale = track.time_base.map_or(rate, |base| base.denom.get()).into();
    let movie_scale = child(movie, b"mvhd").and_then(after_times).unwrap_or(1);
    // A file that was written in fragments states no length.
    let total = track.duration.map(|ticks| in_frames(ticks.get(), track_scale));
    let total = total.filter(|total| *total > 0 && child(movie, b"mvex").is_none());
    let (start, stated) = match edits(movie, track.id).unwrap_or_default()[..] {
        [] => apple_gapless(movie).unzip(),
        [(ticks, start)] => {
            (Some(in_frames(start, track_scale)), Some(in_frames(ticks, movie_scale)))
        }
        _ => {
            return Err(Error::input("the sound is put together from several edits").help(CONVERT));
        }
    };
    let frames = total.map(|total| {
        let rest = total.saturating_sub(start.unwrap_or(0));
        // An edit's length is rounded to the movie's ticks, which are far longer than a frame.
        let is_cut =
            |stated: &u64| (1..rest.saturating_sub(in_frames(1, movie_scale))).contains(stated);
        stated.filter(is_cut).unwrap_or(rest)
    });
    Ok(PlayedPart { start, frames })
}

/// The length (in the movie's ticks) and the start (in the track's) of each edit that plays sound.
fn edits(movie: &[u8], id: u32) -> Option<Vec<(u64, u64)>> {
    let is_wanted = |track: &&[u8]| child(track, b"tkhd").and_then(after_times) == Some(id.into());
    let list = child(child(children(movie, b"trak").find(is_wanted)?, b"edts")?, b"elst")?;
    let width = if *list.first()? == 1 { 8 } else { 4 };
    let entries = list.get(8..)?.chunks_exact(2 * width + 4);
    // A start of -1 marks a pause.
    let sounding = entries.filter(|entry| entry[width] & 0x80 == 0);
    Some(
        sounding.map(|entry| (number(&entry[..width]), number(&entry[width..2 * width]))).collect(),
    )
}

/// Apple's encoder gives the delay, the padding and the length as hexadecimal words in a tag.
fn apple_gapless(movie: &[u8]) -> Option<(u64, u64)> {
    let tags = child(child(child(movie, b"udta")?, b"meta")?.get(4..)?, b"ilst")?;
    let is_gapless =
        |tag: &&[u8]| child(tag, b"name").is_some_and(|name| name.ends_with(b"iTunSMPB"));
    let text = child(children(tags, b"----").find(is_gapless)?, b"data")?.get(8..)?;
    let word = |index| {
        u64::from_str_radix(str::from_utf8(text).ok()?.split_whitespace().nth(index)?, 16).ok()
    };
    word(1).zip(word(3))
}

/// The field after the times of creation and change: a movie's ticks a second, or a track's id.
fn after_times(header: &[u8]) -> Option<u64> {
    let at = if *header.first()? == 1 { 20 } else { 12 };
    header.get(at..at + 4).map(number)
}

fn child<'a>(parent: &'a [u8], kind: &'a [u8; 4]) -> Option<&'a [u8]> {
    children(parent, kind).next()
}

fn children<'a>(mut rest: &'a [u8], wanted: &'a [u8; 4]) -> impl Iterator<Item = &'a [u8]> {
    let next = move || {
        let (kind, header, size) = box_header(rest, rest.len() as u64)?;
        let (whole, after) = rest.split_at(size as usize);
        rest = after;
        Some((kind, &whole[header as usize..]))
    };
    std::iter::from_fn(next).filter(move |(kind, _)| kind == wanted).map(|(_, body)| body)
}

/// A box's kind, the size of its header and its whole size, if it fits in the bytes that are `left`.
fn box_header(bytes: &[u8], left: u64) -> Option<([u8; 4], u64, u64)> {
    let (header, size) = match number(bytes.get(..4)?) {
        0 => (8, left),
        1 => (16, number(bytes.get(8..16)?)),
        size => (8, size),
    };
    let kind = bytes.get(4..8)?.try_into().ok()?;
    (header..=left).contains(&size).then_some((kind, header, size))
}

fn number(big_endian: &[u8]) -> u64 {
    super::wav::unsigned(big_endian, true)
}
