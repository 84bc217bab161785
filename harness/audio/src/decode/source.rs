//! An open audio file, and its format as told by its first bytes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use chorus_core::files::has_extension;
use chorus_core::{Error, Result};

pub(super) const CONVERT: &str =
    "convert it to WAV or FLAC, for instance with `ffmpeg -i IN OUT.flac`";
/// Enough for most headers, which then take one read.
const OPENING_BYTES: u64 = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Wav,
    Flac,
    /// With Vorbis, Opus or FLAC.
    Ogg,
    /// MP3 or MP2.
    Mpeg,
    /// Bare frames (ADTS).
    Aac,
    /// Also M4A and QuickTime's MOV.
    Mp4,
    /// Also WebM.
    Matroska,
    Aiff,
    Caf,
}

/// A file from the end of its leading ID3 tags, which taggers put before any format.
pub(super) struct AudioFile {
    file: File,
    start: u64,
    length: u64,
    opening: Vec<u8>,
    is_named_mp3: bool,
}

impl AudioFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let is_named_mp3 = has_extension(path, &["mp3"]);
        let mut source = Self {
            is_named_mp3,
            length: file.metadata()?.len(),
            file,
            start: 0,
            opening: Vec::new(),
        };
        loop {
            source.opening = source.read_at(0, OPENING_BYTES)?;
            let &[b'I', b'D', b'3', _, _, flags, a, b, c, d, ..] = &source.opening[..] else {
                return Ok(source);
            };
            let size = [a, b, c, d].iter().fold(0, |size, byte| size << 7 | u64::from(byte & 0x7F));
            let tag = (size + if flags & 0x10 == 0 { 10 } else { 20 }).min(source.length);
            (source.start, source.length) = (source.start + tag, source.length - tag);
        }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn opening(&self) -> &[u8] {
        &self.opening
    }

    /// `count` bytes from `position`, or as many as there are.
    pub fn bytes_at(&mut self, position: u64, count: u64) -> Result<Vec<u8>> {
        match self.opening.get(position as usize..(position + count) as usize) {
            Some(bytes) => Ok(bytes.to_vec()),
            None => self.read_at(position, count).map_err(unreadable),
        }
    }

    pub fn seek(&mut self, position: u64) -> Result<()> {
        self.file.seek(SeekFrom::Start(self.start + position)).map(drop).map_err(unreadable)
    }

    /// The `length` bytes from `position`, as a file of their own.
    pub fn part(mut self, position: u64, length: u64) -> Result<Self> {
        (self.start, self.length) = (self.start + position, length);
        self.opening = self.read_at(0, OPENING_BYTES).map_err(unreadable)?;
        Ok(self)
    }

    /// All bytes but a closing ID3v1 tag, which would spoil the last frame of a FLAC file.
    pub fn without_closing_tag(mut self) -> Result<io::Take<File>> {
        let tag = self.length.saturating_sub(128);
        let length = if self.bytes_at(tag, 3)? == b"TAG" { tag } else { self.length };
        self.seek(0)?;
        Ok(self.file.take(length))
    }

    pub fn format(&self) -> Result<Format> {
        let bytes = self.opening();
        let has = |at: usize, magic: &[u8]| bytes.get(at..at + magic.len()) == Some(magic);
        let first_packet = 27 + usize::from(bytes.get(26).copied().unwrap_or(0));
        let foreign = match bytes {
            [] => {
                return Err(Error::input("the file is empty").help(super::COPY_AGAIN));
            }
            _ if [b"RIFF", b"RIFX", b"RF64", b"BW64"].iter().any(|magic| has(0, *magic))
                && has(8, b"WAVE") =>
            {
                return Ok(Format::Wav);
            }
            _ if has(0, b"fLaC") => return Ok(Format::Flac),
            _ if has(0, b"OggS") && has(first_packet, b"Speex") => "Speex",
            _ if has(0, b"OggS") => return Ok(Format::Ogg),
            _ if has(4, b"ftyp") => return Ok(Format::Mp4),
            _ if has(0, b"FORM") && has(8, b"AIF") => return Ok(Format::Aiff),
            _ if has(0, b"caff") => return Ok(Format::Caf),
            _ if has(0, b"\x1A\x45\xDF\xA3") => return Ok(Format::Matroska),
            [0xFF, second, ..] if second & 0xF6 == 0xF0 => return Ok(Format::Aac),
            _ if has(0, b"riff") => "Wave64",
            _ if has(0, b"#!AMR") => "AMR",
            _ if has(0, b".snd") => "Sun AU",
            _ if has(0, b"wvpk") => "WavPack",
            _ if has(0, b"\x30\x26\xB2\x75") => "Windows Media",
            _ if has(0, b"version https://git-lfs") => {
                return Err(Error::input("this is a Git LFS pointer, not the audio")
                    .help("run `git lfs pull`"));
            }
            // MP3 has no magic of its own: it follows a tag, or starts with a frame after any padding.
            // A piece that was cut from a stream starts anywhere, and only its name says to search it.
            _ if self.start > 0 || (self.is_named_mp3 && !bytes.is_ascii()) => {
                return Ok(Format::Mpeg);
            }
            _ => match bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..] {
                [0xFF, second, ..] if matches!(second & 0xE6, 0xE2 | 0xE4) => {
                    return Ok(Format::Mpeg);
                }
                _ => {
                    return Err(Error::input(
                        "the content is not WAV or another known format of audio",
                    )
                    .help(CONVERT));
                }
            },
        };
        Err(Error::input(format!("the content is {foreign}, which cannot be read")).help(CONVERT))
    }

    fn read_at(&mut self, position: u64, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count.min(self.length.saturating_sub(position)) as usize];
        self.file.seek(SeekFrom::Start(self.start + position))?;
        self.file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

impl Read for AudioFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer)
    }
}

pub(super) fn unreadable(cause: io::Error) -> Error {
    Error::input(cause).help("check the file's permissions and its disk")
}
