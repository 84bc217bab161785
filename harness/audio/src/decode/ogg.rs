//! Reading an Ogg Vorbis or Opus file's first and last pages, which is far quicker than starting a decoder.

use chorus_core::Result;

use super::Header;
use super::codec::OpusHead;
use super::source::AudioFile;

const PAGE_HEADER: usize = 27;
/// Enough to reach past seconds of closing silence, and too few to reach from the sound back
/// through the codebooks into the comments.
const CLOSING_BYTES: usize = 512;
/// Two of libogg's pages, two of FFmpeg's usual ones, and two of the largest.
const TAILS: [u64; 3] = [9 << 10, 40 << 10, 128 << 10];

pub(super) struct Ends {
    pub header: Header,
    /// The last bytes of the packets, whichever pages they are on.
    pub closing: Vec<u8>,
}

/// `None` unless the file ends with a whole page of the stream that it starts with.
pub(super) fn ends(source: &mut AudioFile) -> Result<Option<Ends>> {
    let opening = source.opening().to_vec();
    let Some((first, _)) = Page::split_from(&opening) else { return Ok(None) };
    let (rate, channels, delay) = match (OpusHead::parse(first.body), first.body.get(11..16)) {
        (Some(head), _) => (48_000, head.channels, head.pre_skip),
        (_, Some(&[channels, a, b, c, d])) if first.body.starts_with(b"\x01vorbis") => {
            (u32::from_le_bytes([a, b, c, d]), channels.into(), 0)
        }
        _ => return Ok(None),
    };
    for size in TAILS {
        let tail = source.bytes_at(source.length().saturating_sub(size), size)?;
        let Some(pages) = (0..tail.len())
            .filter(|&at| tail[at] == b'O')
            .find_map(|at| pages_filling(&tail[at..]))
        else {
            continue;
        };
        let packets = pages.iter().map(|page| page.body).collect::<Vec<_>>().concat();
        if let Some(last) = pages
            .last()
            .filter(|last| last.stream == first.stream && packets.len() >= CLOSING_BYTES)
        {
            let frames = last.frames_so_far.saturating_sub(delay.into()).try_into().ok();
            let header = Header::new(rate, channels, frames);
            let closing = packets[packets.len() - CLOSING_BYTES..].to_vec();
            return Ok(Some(Ends { header, closing }));
        }
    }
    Ok(None)
}

struct Page<'a> {
    frames_so_far: i64,
    stream: &'a [u8],
    body: &'a [u8],
}

impl<'a> Page<'a> {
    /// The page that `bytes` starts with (RFC 3533, section 6), and what follows it.
    fn split_from(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (header, rest) = bytes
            .split_at_checked(PAGE_HEADER)
            .filter(|(header, _)| header.starts_with(b"OggS\0"))?;
        let (segments, rest) = rest.split_at_checked(header[26].into())?;
        let (body, rest) =
            rest.split_at_checked(segments.iter().map(|&size| usize::from(size)).sum())?;
        let frames_so_far = i64::from_le_bytes(header[6..14].try_into().ok()?);
        Some((Self { frames_so_far, stream: &header[14..18], body }, rest))
    }
}

fn pages_filling(mut bytes: &[u8]) -> Option<Vec<Page<'_>>> {
    let mut pages = Vec::new();
    while !bytes.is_empty() {
        let (page, rest) = Page::split_from(bytes)?;
        pages.push(page);
        bytes = rest;
    }
    Some(pages)
}
