//! FLAC, Ogg Vorbis and MP3, through symphonia.

use std::fs::File;
use std::io::ErrorKind::UnexpectedEof;
use std::io::{self, Read, Seek, SeekFrom};

use chorus_core::{Error, Result};
use symphonia::core::audio::sample::Sample;
use symphonia::core::audio::{Audio as _, AudioBuffer, GenericAudioBufferRef};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error as CodecError;
use symphonia::core::formats::{FormatOptions, FormatReader, SeekMode, SeekTo, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream};
use symphonia::core::packet::Packet;
use symphonia::core::units::Timestamp;
use symphonia::default::formats::{FlacReader, MpaReader, OggReader};

use super::pcm::I32_SCALE;
use super::source::{AudioFile, CONVERT, Format};
use super::{BlockDecoder, Header, cut_short, more_follows, ogg};

const MAX_PADDING: u64 = 8192;
const MAX_LOST_SECONDS: f64 = 60.0;

pub(super) struct Compressed {
    format: Format,
    reader: Box<dyn FormatReader>,
    /// Made for the first block, since a probe needs none.
    decoder: Option<Box<dyn AudioDecoder>>,
    header: Header,
    /// The timestamp of the file's first sample, known from a stream's first packet.
    origin: Option<i64>,
    /// By how many frames timestamps may run ahead before a packet counts as lost.
    slack: i64,
    frames_lost: u64,
    /// Frames past the stated length, which are an encoder's padding if they are few.
    frames_trimmed: u64,
    frames_read: u64,
    /// The time of the first packet that was lost or could not be decoded.
    first_damage: Option<f64>,
    ended_early: bool,
}

impl Compressed {
    pub fn open(mut source: AudioFile, format: Format) -> Result<Self> {
        let ends = if format == Format::Vorbis { ogg::ends(&mut source)? } else { None };
        // Given a source that can seek, symphonia guesses the length of an MP3 without a header
        // from its first frames, and cuts the sound off there.
        let file =
            UntaggedFile { bytes: source.without_closing_tag()?, can_seek: format == Format::Flac };
        let stream = MediaSourceStream::new(Box::new(file), Default::default());
        let options = FormatOptions::default();
        let reader: Box<dyn FormatReader> = match format {
            Format::Flac => Box::new(FlacReader::try_new(stream, options).map_err(undecodable)?),
            Format::Vorbis => Box::new(OggReader::try_new(stream, options).map_err(undecodable)?),
            _ => Box::new(MpaReader::try_new(stream, options).map_err(undecodable)?),
        };
        let (_, stated) = track(&*reader)?;
        let header = ends.map_or(stated, |ends| ends.header);
        // Some Vorbis encoders are off by part of a block.
        let slack = if format == Format::Vorbis { 2048 } else { 0 };
        Ok(Self {
            format,
            reader,
            decoder: None,
            header,
            origin: None,
            slack,
            frames_lost: 0,
            frames_trimmed: 0,
            frames_read: 0,
            first_damage: None,
            ended_early: false,
        })
    }

    fn seconds(&self, frames: u64) -> f64 {
        frames as f64 / f64::from(self.header.rate)
    }

    /// Counts the frames that are missing before the `decoded` ones of `packet`.
    fn lost_before(&mut self, packet: &Packet, decoded: usize) -> Result<usize> {
        if decoded == 0 {
            return Ok(0);
        }
        let start = packet.pts.get().saturating_add_unsigned(packet.trim_start.get());
        let end = start.saturating_add_unsigned(packet.dur.get());
        let counted_origin = end.saturating_sub_unsigned(self.frames_read);
        let lost = counted_origin.saturating_sub(*self.origin.get_or_insert(counted_origin));
        if lost <= self.slack {
            return Ok(0);
        }
        self.first_damage.get_or_insert(self.seconds(self.frames_read - decoded as u64));
        self.frames_lost += lost as u64;
        if self.seconds(self.frames_lost) > MAX_LOST_SECONDS {
            return Err(Error::input(format!(
                "more than {MAX_LOST_SECONDS} s of the recording are damaged"
            ))
            .help("copy or download it again, or remove it"));
        }
        self.frames_read += lost as u64;
        Ok(lost as usize)
    }

    /// Goes on with the next of several Ogg streams that were joined into one file.
    fn start_next_stream(&mut self) -> Result<()> {
        let (_, next) = track(&*self.reader)?;
        (self.decoder, self.origin) = (None, None);
        if (next.rate, next.channels) == (self.header.rate, self.header.channels) {
            Ok(())
        } else {
            Err(changes_midway())
        }
    }
}

impl BlockDecoder for Compressed {
    fn header(&self) -> Header {
        self.header
    }

    fn append_next(&mut self, channel: Option<usize>, out: &mut Vec<f32>) -> Result<bool> {
        let packet = match self.reader.next_packet() {
            Ok(Some(packet)) => packet,
            Ok(None) => return Ok(false),
            Err(CodecError::ResetRequired) => return self.start_next_stream().map(|()| true),
            Err(CodecError::IoError(cause)) if cause.kind() == UnexpectedEof => {
                self.ended_early = self.header.frames != Some(self.frames_read);
                return Ok(false);
            }
            Err(cause) => return Err(undecodable(cause)),
        };
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            unset => unset.insert(
                symphonia::default::get_codecs()
                    .make_audio_decoder(track(&*self.reader)?.0, &AudioDecoderOptions::default())
                    .map_err(undecodable)?,
            ),
        };
        let before = out.len();
        match decoder.decode(&packet) {
            Ok(block)
                if (block.spec().rate(), block.num_planes())
                    != (self.header.rate, self.header.channels) =>
            {
                return Err(changes_midway());
            }
            Ok(GenericAudioBufferRef::F32(block)) => append(block, channel, out, |sample| sample),
            Ok(GenericAudioBufferRef::S32(block)) => {
                append(block, channel, out, |sample| sample as f32 / I32_SCALE)
            }
            Ok(_) => return Err(undecodable(CodecError::Unsupported("sample format"))),
            Err(CodecError::DecodeError(_) | CodecError::IoError(_)) => {
                _ = self.first_damage.get_or_insert(self.seconds(self.frames_read))
            }
            Err(cause) => return Err(undecodable(cause)),
        }
        self.frames_read += (out.len() - before) as u64;
        self.frames_trimmed += packet.trim_end.get().min(packet.block_dur().get());
        let lost = self.lost_before(&packet, out.len() - before)?;
        // Silence in the place of what is lost keeps later sounds at their annotated times.
        out.splice(before..before, std::iter::repeat_n(0.0, lost));
        Ok(true)
    }

    fn can_seek(&self) -> bool {
        self.format == Format::Flac
    }

    fn seek(&mut self, frame: u64) -> Result<u64> {
        let to = SeekTo::Timestamp { ts: Timestamp::new(frame as i64), track_id: 0 };
        let reached = self.reader.seek(SeekMode::Accurate, to).map_err(undecodable)?;
        self.frames_read = reached.actual_ts.get() as u64;
        Ok(self.frames_read)
    }

    fn warning(&self) -> Option<String> {
        let stated = self.header.frames.filter(|&stated| stated > self.frames_read);
        match self.first_damage {
            Some(seconds) => {
                Some(format!("the recording is damaged at {seconds:.3} s; the rest was read"))
            }
            None if self.header.frames.is_some() && self.frames_trimmed > MAX_PADDING => {
                Some(more_follows(self.seconds(self.frames_read)))
            }
            None => (self.ended_early || stated.is_some()).then(|| {
                cut_short(self.seconds(self.frames_read), stated.map(|frames| self.seconds(frames)))
            }),
        }
    }
}

/// A file without its tags, as symphonia takes it.
struct UntaggedFile {
    bytes: io::Take<File>,
    can_seek: bool,
}

impl Read for UntaggedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer)
    }
}

impl Seek for UntaggedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.bytes.seek(to)
    }
}

impl MediaSource for UntaggedFile {
    fn is_seekable(&self) -> bool {
        self.can_seek
    }

    fn byte_len(&self) -> Option<u64> {
        None
    }
}

fn track(reader: &dyn FormatReader) -> Result<(&AudioCodecParameters, Header)> {
    let described = reader.default_track(TrackType::Audio).and_then(|track| {
        let codec = track.codec_params.as_ref()?.audio()?;
        let channels = codec.channels.as_ref()?.count();
        Some((codec, Header { rate: codec.sample_rate?, channels, frames: track.num_frames }))
    });
    described.ok_or_else(|| undecodable(CodecError::DecodeError("no audio track")))
}

fn append<S: Sample>(
    block: &AudioBuffer<S>,
    channel: Option<usize>,
    out: &mut Vec<f32>,
    value: impl Fn(S) -> f32,
) {
    let mut planes = block.iter_planes().skip(channel.unwrap_or(0));
    let before = out.len();
    out.extend(planes.next().unwrap_or_default().iter().map(|&sample| value(sample)));
    if channel.is_none() && block.num_planes() > 1 {
        let mix = &mut out[before..];
        planes.for_each(|plane| {
            mix.iter_mut().zip(plane).for_each(|(sum, &sample)| *sum += value(sample))
        });
        mix.iter_mut().for_each(|sum| *sum /= block.num_planes() as f32);
    }
}

fn undecodable(cause: CodecError) -> Error {
    match cause {
        CodecError::IoError(cause) if cause.kind() == UnexpectedEof => {
            Error::input("the file ends before its samples")
                .help("copy or download it again, or remove it")
        }
        cause => Error::input(format!("the audio cannot be decoded: {cause}")).help(CONVERT),
    }
}

fn changes_midway() -> Error {
    Error::input("the sample rate or the number of channels changes within the file").help(CONVERT)
}
