//! WAV files, with the faults that recorders leave in them.

use std::io::Read;

use chorus_core::{Error, Result};

use super::compressed::Compressed;
use super::container::Container;
use super::downmix::Mixer;
use super::expansion::Metadata;
use super::notes::Notes;
use super::pcm::{Encoding, SampleLayout};
use super::source::{AudioFile, CONVERT, Format, unreadable};
use super::{BlockDecoder, Header, check_finite};
use crate::Audio;

/// The first block is small because a sketch needs no more; later ones still fit the cache.
const BLOCK_BYTES: [usize; 2] = [4 << 10, 64 << 10];
/// How far from the end metadata is looked for when the header gives no length.
const TRAILER_BYTES: u64 = 64 << 10;
const METADATA_CHUNKS: [&[u8; 4]; 11] = [
    b"LIST", b"id3 ", b"ID3 ", b"guan", b"wamd", b"bext", b"iXML", b"cue ", b"smpl", b"_PMX",
    b"JUNK",
];

/// A recorder's metadata may hold a spoken note; anything larger is a damaged size.
const MAX_METADATA_BYTES: u64 = 16 << 20;
const MAX_LISTS: usize = 8;
const MAX_LIST_BYTES: u64 = 64 << 10;

/// What the format chunk says that the samples are.
#[derive(Clone, Copy)]
enum Content {
    Plain(SampleLayout),
    /// 24 bits in four bytes, of which writers disagree on the spare one.
    Padded24(SampleLayout),
    Adpcm,
    Mpeg,
}

struct Wav {
    source: AudioFile,
    layout: SampleLayout,
    header: Header,
    /// Where the samples end in the file.
    end: u64,
    bytes_left: u64,
    block: Vec<u8>,
    warning: Option<String>,
}

pub(super) fn open(source: AudioFile) -> Result<Box<dyn BlockDecoder>> {
    let mut chunks = Chunks::new(source);
    let ((content, stored_rate), (start, claimed)) = chunks.format_and_data()?;
    let present = chunks.source.length() - start;
    let is_stated = is_stated(claimed);
    let bytes = chunks.pass_samples((start, claimed))?;

    let layout = match content {
        Content::Plain(layout) => layout,
        Content::Padded24(layout) => {
            SampleLayout { encoding: chunks.padded_encoding(start, bytes)?, ..layout }
        }
        Content::Adpcm | Content::Mpeg => {
            let mut container = match content {
                Content::Mpeg => Container::open(chunks.source.part(start, bytes)?, Format::Mpeg)?,
                _ => Container::open(chunks.source, Format::Wav)?,
            };
            container.is_cut = is_stated && claimed > present;
            let Header { stored_rate, frames, .. } = container.header;
            container.header.rate = chunks.metadata.real_rate(stored_rate, frames)?;
            return Ok(Box::new(Compressed::new(container)));
        }
    };
    let frame_bytes = layout.frame_bytes() as u64;
    let frames = bytes / frame_bytes;
    let rate = chunks.metadata.real_rate(stored_rate, Some(frames))?;
    let seconds = |bytes: u64| (bytes / frame_bytes) as f64 / f64::from(rate);
    let warning = if is_stated && claimed / frame_bytes > frames {
        Some(super::cut_short(seconds(present), Some(seconds(claimed))))
    } else if is_stated && claimed < present && chunks.hides_samples(start, claimed)? {
        Some(super::more_follows(seconds(claimed)))
    } else {
        None
    };
    let mut source = chunks.source;
    source.seek(start)?;
    Ok(Box::new(Wav {
        source,
        layout,
        header: Header { rate, stored_rate, channels: layout.channels, frames: Some(frames) },
        end: start + frames * frame_bytes,
        bytes_left: frames * frame_bytes,
        block: Vec::new(),
        warning,
    }))
}

pub(super) fn notes(source: AudioFile) -> Result<Notes> {
    let mut chunks = Chunks::new(source);
    let (_, data) = chunks.format_and_data()?;
    chunks.pass_samples(data)?;
    let Chunks { mut source, metadata, .. } = chunks;
    let read = |&(body, size): &(u64, u64)| source.bytes_at(body, size.min(MAX_LIST_BYTES));
    let lists = metadata.lists.iter().map(read).collect::<Result<Vec<_>>>()?;
    Ok(Notes::new(&metadata, &lists))
}

fn is_stated(claimed: u64) -> bool {
    !matches!(claimed, 0 | u64::MAX)
}

impl BlockDecoder for Wav {
    fn header(&self) -> Header {
        self.header
    }

    fn append_next(&mut self, mixer: &mut Mixer, out: &mut Vec<f32>) -> Result<bool> {
        let bytes = BLOCK_BYTES[usize::from(!self.block.is_empty())]
            .next_multiple_of(self.layout.frame_bytes());
        self.block.resize(self.bytes_left.min(bytes as u64) as usize, 0);
        self.source.read_exact(&mut self.block).map_err(unreadable)?;
        self.bytes_left -= self.block.len() as u64;
        let before = out.len();
        self.layout.append(&mut self.block, mixer, out);
        if matches!(self.layout.encoding, Encoding::Float32 | Encoding::Float64) {
            check_finite(&out[before..])?;
        }
        Ok(self.bytes_left > 0)
    }

    fn can_seek(&self) -> bool {
        true
    }

    fn seek(&mut self, frame: u64) -> Result<u64> {
        self.bytes_left = self.bytes_left.saturating_sub(frame * self.layout.frame_bytes() as u64);
        self.source.seek(self.end - self.bytes_left).map(|()| frame)
    }

    fn warning(&self) -> Option<String> {
        self.warning.clone()
    }
}

struct Chunks {
    source: AudioFile,
    big_endian: bool,
    /// From the chunks that have been passed.
    metadata: Metadata,
}

/// Where the samples start in the file, and how many bytes they claim to take.
type Data = (u64, u64);

impl Chunks {
    fn new(source: AudioFile) -> Self {
        let big_endian = source.opening().starts_with(b"RIFX");
        Self { big_endian, source, metadata: Metadata::default() }
    }

    /// Reads the metadata after the samples, and gives the bytes that they really take.
    fn pass_samples(&mut self, (start, claimed): Data) -> Result<u64> {
        let bytes = match is_stated(claimed) {
            true => claimed.min(self.source.length() - start),
            false => self.trailer_start(start)? - start,
        };
        self.read_metadata_after(start, bytes).map(|()| bytes)
    }

    /// Walks the chunks until it has the samples' content and rate, and their place.
    fn format_and_data(&mut self) -> Result<((Content, u32), Data)> {
        let (mut format, mut data, mut long_size) = (None, None, None);
        // The size after `RIFF` is so often wrong that the file's length is used instead.
        let mut position = 12;
        loop {
            let Some((id, size)) = self.at(position)? else {
                let lacking = if format.is_none() { "its format" } else { "its samples" };
                return Err(Error::input(format!(
                    "the WAV file ends or is damaged before {lacking}"
                ))
                .help(super::COPY_AGAIN));
            };
            let body = position + 8;
            match &id {
                b"fmt " => {
                    let bytes = self.source.bytes_at(body, size.min(40))?;
                    format = Some(parse_format(&bytes, self.big_endian)?);
                }
                b"ds64" => {
                    long_size =
                        self.source.bytes_at(body + 8, 8)?.try_into().ok().map(u64::from_le_bytes)
                }
                b"data" if size == u64::from(u32::MAX) => {
                    data = Some((body, long_size.unwrap_or(0)))
                }
                b"data" => data = Some((body, size)),
                _ => self.keep_metadata(id, body, size)?,
            }
            if let Some(found) = format.zip(data) {
                return Ok(found);
            }
            position = self.after(body, size)?;
        }
    }

    fn read_metadata_after(&mut self, mut body: u64, mut size: u64) -> Result<()> {
        while body + size + 8 < self.source.length() {
            let position = self.after(body, size)?;
            let Some((id, next_size)) = self.at(position)? else { break };
            (body, size) = (position + 8, next_size);
            self.keep_metadata(id, body, size)?;
        }
        Ok(())
    }

    fn keep_metadata(&mut self, id: [u8; 4], body: u64, size: u64) -> Result<()> {
        if &id == b"LIST" && self.metadata.lists.len() < MAX_LISTS {
            self.metadata.lists.push((body, size));
        }
        let kept = match &id {
            b"guan" => &mut self.metadata.guano,
            b"wamd" => &mut self.metadata.wamd,
            _ => return Ok(()),
        };
        *kept = self.source.bytes_at(body, size.min(MAX_METADATA_BYTES))?;
        Ok(())
    }

    /// Tells from the samples which of their four bytes is spare. A spare low byte is zero, and a
    /// spare high byte is zero or repeats the sign.
    fn padded_encoding(&mut self, start: u64, bytes: u64) -> Result<Encoding> {
        let (mut uses_low, mut uses_high, mut has_sound) = (false, false, false);
        let block = BLOCK_BYTES[1];
        for offset in (0..bytes).step_by(block) {
            let samples =
                self.source.bytes_at(start + offset, (bytes - offset).min(block as u64))?;
            for sample in samples.chunks_exact(4) {
                let sample = unsigned(sample, self.big_endian);
                uses_low |= sample & 0xFF != 0;
                uses_high |= !matches!(sample >> 23, 0 | 1 | 0x1FF);
                has_sound |= sample != 0;
            }
            if uses_low || uses_high {
                break;
            }
        }
        match (uses_low, uses_high) {
            (true, false) => Ok(Encoding::Low24),
            (false, true) => Ok(Encoding::Signed(4)),
            _ if !has_sound => Ok(Encoding::Signed(4)),
            _ => Err(Error::input(
                "the WAV file holds 24-bit samples in four bytes, and nothing shows which byte is spare",
            )
            .help("save it again from the program that wrote it, as 24-bit or 32-bit WAV")),
        }
    }

    /// The id and size of the chunk at `position`, if what is there can be one.
    fn at(&mut self, position: u64) -> Result<Option<([u8; 4], u64)>> {
        Ok(chunk_header(&self.source.bytes_at(position, 8)?, self.big_endian))
    }

    /// Where the next chunk starts. One of odd size is followed by a pad byte, unless its writer forgot.
    fn after(&mut self, body: u64, size: u64) -> Result<u64> {
        let end = body + size;
        let unpadded = size.is_multiple_of(2)
            || self
                .at(end)?
                .is_some_and(|(id, size)| &id == b"data" || end + 8 + size <= self.source.length());
        Ok(if unpadded { end } else { end + 1 })
    }

    /// Where metadata chunks begin that run exactly to the end of the file; the end if none do.
    fn trailer_start(&mut self, data_start: u64) -> Result<u64> {
        let from = self.source.length().saturating_sub(TRAILER_BYTES).max(data_start);
        let tail = self.source.bytes_at(from, TRAILER_BYTES)?;
        let mut reaches_end = vec![false; tail.len()];
        let mut start = tail.len();
        for offset in (0..tail.len()).rev() {
            let Some((id, size)) = chunk_header(&tail[offset..], self.big_endian) else { continue };
            let ends = [size, size + size % 2].map(|size| offset as u64 + 8 + size);
            reaches_end[offset] = ends.iter().any(|&end| {
                end == tail.len() as u64 || reaches_end.get(end as usize) == Some(&true)
            });
            if reaches_end[offset] && METADATA_CHUNKS.contains(&&id) {
                start = offset;
            }
        }
        Ok(from + start as u64)
    }

    /// Whether sound follows the stated end, as when a recorder died between updates of its header.
    fn hides_samples(&mut self, start: u64, size: u64) -> Result<bool> {
        const LOOKED_AT: u64 = 4096;
        let next = self.after(start, size)?;
        let rest = self.source.bytes_at(next, LOOKED_AT)?;
        let is_metadata = rest.starts_with(b"ID3")
            || chunk_header(&rest, self.big_endian)
                .is_some_and(|(_, size)| next + size <= self.source.length());
        Ok(!is_metadata
            && rest.len() as u64 == LOOKED_AT
            && rest.iter().any(|&byte| byte != rest[0]))
    }
}

fn chunk_header(bytes: &[u8], big_endian: bool) -> Option<([u8; 4], u64)> {
    let (id, rest) = bytes.split_first_chunk::<4>()?;
    id.iter()
        .all(|byte| (b' '..=b'~').contains(byte))
        .then_some((*id, unsigned(rest.get(..4)?, big_endian)))
}

pub(super) fn unsigned(bytes: &[u8], big_endian: bool) -> u64 {
    let push = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
    if big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
}

fn parse_format(body: &[u8], big_endian: bool) -> Result<(Content, u32)> {
    const EXTENSIBLE: u64 = 0xFFFE;
    let damaged = || Error::input("the WAV file's format chunk is damaged").help(super::COPY_AGAIN);
    let field = |at: usize, bytes: usize| {
        body.get(at..at + bytes).map(|field| unsigned(field, big_endian)).ok_or_else(damaged)
    };
    let (tag, channels, rate, frame_bytes, bits) =
        (field(0, 2)?, field(2, 2)?, field(4, 4)?, field(12, 2)?, field(14, 2)?);
    if channels == 0 {
        return Err(damaged());
    }
    let refuse = |what: &str| {
        Err(Error::input(format!("the WAV file holds {what}, which cannot be read")).help(CONVERT))
    };
    let layout = |encoding| SampleLayout { encoding, big_endian, channels: channels as usize };
    let rate = rate as u32;
    let in_four_bytes = bits == 24 && frame_bytes == 4 * channels;
    // The stated frame size is wrong more often than the bit depth, so the depth decides.
    let encoding = match (if tag == EXTENSIBLE { field(24, 4)? & 0xFFFF } else { tag }, bits) {
        (1, _) if in_four_bytes && tag == EXTENSIBLE => Encoding::Signed(4),
        (1, _) if in_four_bytes => {
            return Ok((Content::Padded24(layout(Encoding::Signed(4))), rate));
        }
        (1, 1..=8) => Encoding::Unsigned8,
        (1, 9..=64) => Encoding::Signed(bits.div_ceil(8) as usize),
        (3, 32) => Encoding::Float32,
        (3, 64) => Encoding::Float64,
        (6, _) => Encoding::ALaw,
        (7, _) => Encoding::MuLaw,
        (1 | 3, _) => return refuse(&format!("{bits}-bit samples")),
        (2 | 0x11, _) => return Ok((Content::Adpcm, rate)),
        (0x31, _) => return refuse("GSM 6.10"),
        (0x50 | 0x55, _) => return Ok((Content::Mpeg, rate)),
        (tag, _) => return refuse(&format!("the encoding {tag:#06x}")),
    };
    Ok((Content::Plain(layout(encoding)), rate))
}

/// A 16-bit WAV file of `audio`. Samples beyond full scale are clipped.
///
/// # Panics
/// If the file would pass WAV's limit of 4 GiB.
pub fn wav_bytes(audio: &Audio) -> Vec<u8> {
    let riff_size =
        u32::try_from(36 + 2 * audio.samples.len()).expect("a WAV file holds less than 4 GiB");
    let (pcm_mono, frame_bytes_and_bits) = ([1, 0, 1, 0], [2, 0, 16, 0]);
    let [riff_size, format_size, rate, byte_rate, data_size] =
        [riff_size, 16, audio.rate, 2 * audio.rate, riff_size - 36].map(u32::to_le_bytes);
    let mut bytes = [
        *b"RIFF",
        riff_size,
        *b"WAVE",
        *b"fmt ",
        format_size,
        pcm_mono,
        rate,
        byte_rate,
        frame_bytes_and_bits,
        *b"data",
        data_size,
    ]
    .concat();
    let quantise = |sample: &f32| ((sample * 32768.0).round_ties_even() as i16).to_le_bytes();
    bytes.extend(audio.samples.iter().flat_map(quantise));
    bytes
}
