//! Opening a file of packets through symphonia, and finding the part of it that is the recording.

use std::fs::File;
use std::io::ErrorKind::UnexpectedEof;
use std::io::{self, Cursor, Read, Seek, SeekFrom};

use chorus_core::{Error, Result};
use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::codecs::audio::well_known::{CODEC_ID_ALAC, CODEC_ID_OPUS};
use symphonia::core::errors::Error as CodecError;
use symphonia::core::formats::{FormatOptions, FormatReader, Track, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream};
use symphonia::default::formats::{
    AdtsReader, AiffReader, CafReader, FlacReader, IsoMp4Reader, MkvReader, MpaReader, OggReader,
    WavReader,
};

use super::codec::{Codec, OpusHead};
use super::source::{AudioFile, CONVERT, Format};
use super::{Header, flac, mp4, ogg};

pub(super) struct Container {
    pub format: Format,
    pub reader: Box<dyn FormatReader>,
    pub header: Header,
    /// The id of the track that is heard.
    pub track: u32,
    /// Decoded frames before the recording that the reader does not mark: an encoder's delay, or
    /// what an editor cut off.
    pub lead_in: u64,
    pub old_flac: Option<flac::OldBlocks>,
    /// Whether the file is known to be shorter than it says.
    pub is_cut: bool,
}

impl Container {
    pub fn open(mut source: AudioFile, format: Format) -> Result<Self> {
        let ends = if format == Format::Ogg { ogg::ends(&mut source)? } else { None };
        let old_flac =
            if format == Format::Flac { flac::OldBlocks::of(&mut source)? } else { None };
        let movie = if format == Format::Mp4 { mp4::movie_box(&mut source)? } else { Vec::new() };
        let is_cut = format == Format::Matroska
            && segment_end(source.opening()).is_some_and(|end| end > source.length());
        let reader = reader(source, format, old_flac.as_ref())?;
        let (track, parameters, mut header) = audio_track(&*reader)?;
        // The other formats' headers can be trusted, and a Vorbis decoder is slow to start.
        if !matches!(format, Format::Flac | Format::Ogg | Format::Mpeg)
            && let Some((rate, channels)) = Codec::new(parameters)?.layout()
        {
            header = Header::new(rate, channels, header.frames);
        }
        let mut lead_in = opus_delay(parameters)?;
        match format {
            Format::Ogg => header = ends.map_or(header, |ends| ends.header),
            // FFmpeg counts the last packet as whole, and ALAC has no padding to remove.
            Format::Caf if parameters.codec == CODEC_ID_ALAC => header.frames = None,
            Format::Caf => lead_in = track.delay.map_or(lead_in, u64::from),
            Format::Mp4 => {
                let played = mp4::played_part(&movie, track, header.rate)?;
                (lead_in, header.frames) = (played.start.unwrap_or(lead_in), played.frames);
            }
            _ => {}
        }
        Ok(Self { format, header, track: track.id, lead_in, old_flac, is_cut, reader })
    }
}

fn reader(
    source: AudioFile,
    format: Format,
    old_flac: Option<&flac::OldBlocks>,
) -> Result<Box<dyn FormatReader>> {
    fn boxed<R: FormatReader + 'static>(
        opened: symphonia::core::errors::Result<R>,
    ) -> Result<Box<dyn FormatReader>> {
        Ok(Box::new(opened.map_err(undecodable)?))
    }
    // Given a source that can seek, symphonia guesses the length of an MP3 without a header
    // from its first frames, and cuts the sound off there.
    let can_seek = matches!(format, Format::Flac | Format::Mp4 | Format::Aiff | Format::Caf)
        && old_flac.is_none();
    let opening = old_flac.map(flac::OldBlocks::opening).unwrap_or_default();
    let mut bytes = source.without_closing_tag()?;
    let length = (format == Format::Caf).then_some(bytes.limit());
    bytes.seek(SeekFrom::Start(opening.len() as u64)).map_err(super::source::unreadable)?;
    let file = UntaggedFile { bytes: Cursor::new(opening).chain(bytes), can_seek, length };
    let stream = MediaSourceStream::new(Box::new(file), Default::default());
    let options = FormatOptions::default();
    match format {
        Format::Wav => boxed(WavReader::try_new(stream, options)),
        Format::Flac => boxed(FlacReader::try_new(stream, options)),
        Format::Ogg => boxed(OggReader::try_new(stream, options)),
        Format::Mpeg => boxed(MpaReader::try_new(stream, options)),
        Format::Aac => boxed(AdtsReader::try_new(stream, options)),
        Format::Mp4 => boxed(IsoMp4Reader::try_new(stream, options)),
        Format::Matroska => boxed(MkvReader::try_new(stream, options)),
        Format::Aiff => boxed(AiffReader::try_new(stream, options)),
        Format::Caf => boxed(CafReader::try_new(stream, options)),
    }
}

/// Where a Matroska file says that it ends. One that was written live, as by a browser, does not say.
fn segment_end(opening: &[u8]) -> Option<u64> {
    // An element is an id of four bytes, a size whose leading zeros count its further bytes, and a body.
    let element_end = |start: u64| {
        let size = opening.get(usize::try_from(start).ok()? + 4..)?;
        let width = size.first().filter(|first| **first != 0)?.leading_zeros() as usize + 1;
        let unknown = (1 << (7 * width)) - 1;
        let size = super::wav::unsigned(size.get(..width)?, true) & unknown;
        (size != unknown).then_some(start + 4 + width as u64 + size)
    };
    element_end(element_end(0)?)
}

/// The track that a player would choose, and what the container states of it.
pub(super) fn audio_track(
    reader: &dyn FormatReader,
) -> Result<(&Track, &AudioCodecParameters, Header)> {
    let described = reader.default_track(TrackType::Audio).and_then(|track| {
        let parameters = track.codec_params.as_ref()?.audio()?;
        // Some containers leave the channels to the codec.
        let channels = parameters.channels.as_ref().map_or(1, |channels| channels.count());
        Some((track, parameters, Header::new(parameters.sample_rate?, channels, track.num_frames)))
    });
    described.ok_or_else(|| {
        Error::input("the file holds no sound that can be read")
            .help(format!("if it has a sound track, {CONVERT}"))
    })
}

/// Zero for any other codec.
pub(super) fn opus_delay(parameters: &AudioCodecParameters) -> Result<u64> {
    if parameters.codec != CODEC_ID_OPUS {
        return Ok(0);
    }
    Ok(OpusHead::of(parameters)?.pre_skip.into())
}

pub(super) fn undecodable(cause: CodecError) -> Error {
    let cause = match cause {
        CodecError::IoError(cause) if cause.kind() == UnexpectedEof => {
            return Error::input("the file ends before its samples")
                .help("copy or download it again, or remove it");
        }
        CodecError::Unsupported("aac: aac too complex") => {
            "of AAC, only the usual profile (LC) in mono or stereo is read".to_owned()
        }
        cause => cause.to_string(),
    };
    Error::input(format!("the audio cannot be decoded: {cause}")).help(CONVERT)
}

/// A file without its tags, as symphonia takes it.
struct UntaggedFile {
    /// Bytes that stand in for the file's first, and the rest. There are none where it can seek.
    bytes: io::Chain<Cursor<Vec<u8>>, io::Take<File>>,
    can_seek: bool,
    length: Option<u64>,
}

impl Read for UntaggedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer)
    }
}

impl Seek for UntaggedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.bytes.get_mut().1.seek(to)
    }
}

impl MediaSource for UntaggedFile {
    fn is_seekable(&self) -> bool {
        self.can_seek
    }

    fn byte_len(&self) -> Option<u64> {
        self.length
    }
}
