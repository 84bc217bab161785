//! Audio files as recorders and editors write them. The format comes from the content,
//! whatever the name says. Every error and warning names its file.

mod codec;
mod compressed;
mod container;
mod downmix;
mod expansion;
mod flac;
mod mp4;
mod notes;
mod ogg;
mod pcm;
mod polarity;
mod reader;
mod source;
mod stereo;
#[cfg(test)]
mod tests;
mod wav;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;
use std::path::Path;

use chorus_core::files::has_extension;
use chorus_core::{Error, Result, Span};

use self::compressed::Compressed;
use self::container::Container;
pub(crate) use self::downmix::Downmix;
use self::downmix::Mixer;
pub use self::notes::Notes;
pub use self::reader::Reader;
pub(crate) use self::reader::SharedVerdict;
use self::source::{AudioFile, Format};
pub use self::wav::wav_bytes;
use crate::Audio;

/// Raised whenever a change alters decoded samples, since cached logits depend on them.
pub const VERSION: u32 = 3;

const COPY_AGAIN: &str = "copy it again from the recorder, or remove it";

/// From seismometers to ultrasound. Any other rate is a damaged header.
const RATES: RangeInclusive<u32> = 50..=2_000_000;
/// Just over a day at 48 kHz, which takes 16 GiB.
const MAX_FRAMES: u64 = 1 << 32;

#[derive(Debug, Clone, PartialEq)]
pub struct Decoded {
    /// At least one sample, and all of them finite.
    pub audio: Audio,
    pub warnings: Vec<String>,
}

/// What a file's header states.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Header {
    /// The rate at which the sound was recorded, and is heard.
    pub rate: u32,
    /// The rate at which other programs play it, which is lower if it is time-expanded.
    pub stored_rate: u32,
    pub channels: usize,
    /// Samples in each channel, if stated. A compressed file that was cut short holds fewer.
    pub frames: Option<u64>,
}

impl Header {
    /// Of a file without time expansion.
    pub fn new(rate: u32, channels: usize, frames: Option<u64>) -> Self {
        Self { rate, stored_rate: rate, channels, frames }
    }

    /// How many seconds of the file, as an editor shows it, make one real second.
    pub fn expansion(&self) -> f64 {
        f64::from(self.rate) / f64::from(self.stored_rate)
    }

    /// A real stretch, as an editor shows it.
    pub fn in_file_time(&self, span: Span) -> Span {
        Span { start: span.start * self.expansion(), end: span.end * self.expansion() }
    }

    /// The reverse of [`Header::in_file_time`].
    pub fn in_real_time(&self, span: Span) -> Span {
        Span { start: span.start / self.expansion(), end: span.end / self.expansion() }
    }

    /// In real time.
    pub fn seconds(&self) -> Option<f64> {
        self.frames.map(|frames| frames as f64 / f64::from(self.rate))
    }
}

/// Decodes a file to one `channel`, counted from 0, or to the mean of all, in which any that would
/// cancel another is inverted. A recording that was cut short gives what is there, with a warning.
pub fn read(path: &Path, channel: Option<usize>) -> Result<Decoded> {
    let mut reader = Reader::open(path, channel)?;
    reader.read(0..usize::MAX)?;
    let (rate, warnings) = (reader.rate(), reader.warnings());
    Ok(Decoded { audio: Audio { samples: reader.into_samples(), rate }, warnings })
}

/// Reads a file's header without decoding it.
pub fn probe(path: &Path) -> Result<Header> {
    with_file(path, |mut source| match ogg_ends(&mut source)? {
        Some(ends) => check(ends.header, None),
        None => Ok(open(source, None)?.header()),
    })
}

/// What the recorder wrote about a recording. Only WAV files have such notes.
pub fn notes(path: &Path) -> Result<Notes> {
    with_file(path, |source| match source.format()? {
        Format::Wav => wav::notes(source),
        _ => Ok(Notes::default()),
    })
}

/// A number, found with a few small reads, that tells most recordings apart.
///
/// It is the same for the same samples under other metadata, and across WAV and FLAC. Equal
/// sketches do not prove equal samples, and another release of Rust may give other sketches.
pub fn sketch(path: &Path, channel: Option<usize>) -> Result<u64> {
    const OPENING_SAMPLES: usize = 256;
    with_file(path, |mut source| {
        let mut hasher = DefaultHasher::new();
        if let Some(ends) = ogg_ends(&mut source)? {
            (ends.header, ends.closing).hash(&mut hasher);
            return Ok(hasher.finish());
        }
        let mut blocks = open(source, channel)?;
        let mut mixer =
            Mixer::new(channel.map_or(Downmix::Mean, Downmix::Channel), blocks.header());
        let (mut sound, mut more) = (Vec::new(), true);
        while more && sound.len() < OPENING_SAMPLES {
            more = blocks.append_next(&mut mixer, &mut sound)?;
            // Many recordings open with digital silence, which tells nothing apart.
            sound.drain(..sound.iter().take_while(|&&sample| sample == 0.0).count());
        }
        (blocks.header().rate, blocks.header().frames).hash(&mut hasher);
        sound.iter().take(OPENING_SAMPLES).for_each(|sample| hasher.write_u32(sample.to_bits()));
        Ok(hasher.finish())
    })
}

/// Whether a file's name marks it as a recording; hidden files such as `._a.wav` are none.
///
/// Formats that [`read`] refuses count too, so that they are reported instead of passed over.
pub fn is_audio_file(path: &Path) -> bool {
    const EXTENSIONS: [&str; 32] = [
        "wav", "wave", "bwf", "rf64", "flac", "ogg", "oga", "mp3", "aac", "aif", "aifc", "aiff",
        "amr", "au", "caf", "m4a", "opus", "w4v", "w64", "wac", "wma", "wv", "mp2", "mp4", "m4b",
        "mov", "3gp", "3gpp", "webm", "weba", "mka", "mkv",
    ];
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden && has_extension(path, &EXTENSIONS)
}

/// A file that is decoded a block at a time.
trait BlockDecoder: Send {
    fn header(&self) -> Header;

    /// Appends the next block through `mixer`, and tells whether more may follow.
    fn append_next(&mut self, mixer: &mut Mixer, out: &mut Vec<f32>) -> Result<bool>;

    /// Whether the format has a way to [`BlockDecoder::seek`].
    fn can_seek(&self) -> bool;

    /// Before any block is read, moves to `frame` or a little before it, and returns where.
    fn seek(&mut self, frame: u64) -> Result<u64>;

    /// What was wrong with the file, once it has been read to its end.
    fn warning(&self) -> Option<String>;
}

fn with_file<T>(path: &Path, work: impl FnOnce(AudioFile) -> Result<T>) -> Result<T> {
    let source = AudioFile::open(path).map_err(|cause| Error::reading(path, &cause))?;
    work(source).map_err(|error| error.in_file(path))
}

fn ogg_ends(source: &mut AudioFile) -> Result<Option<ogg::Ends>> {
    if source.format()? == Format::Ogg { ogg::ends(source) } else { Ok(None) }
}

fn open(source: AudioFile, channel: Option<usize>) -> Result<Box<dyn BlockDecoder>> {
    let blocks: Box<dyn BlockDecoder> = match source.format()? {
        Format::Wav => wav::open(source)?,
        format => Box::new(Compressed::new(Container::open(source, format)?)),
    };
    check(blocks.header(), channel)?;
    Ok(blocks)
}

fn check(header: Header, channel: Option<usize>) -> Result<Header> {
    if let Some(rate) = [header.stored_rate, header.rate].iter().find(|rate| !RATES.contains(rate))
    {
        let (min, max) = RATES.into_inner();
        return Err(Error::input(format!("the header gives a sample rate of {rate} Hz"))
            .help(format!("mend the header; rates from {min} to {max} Hz are read")));
    }
    if let Some(channel) = channel.filter(|&channel| channel >= header.channels) {
        return Err(Error::input(format!(
            "there is no channel {}; the file has {}",
            channel + 1,
            header.channels
        ))
        .help("channels count from 1; leave `channel` out to mix them down"));
    }
    match header.frames {
        Some(0) => Err(no_samples()),
        frames => check_length(frames.unwrap_or(0)).map(|()| header),
    }
}

fn check_length(frames: u64) -> Result<()> {
    if frames <= MAX_FRAMES {
        Ok(())
    } else {
        Err(too_long(&format!("the limit of {MAX_FRAMES} samples")))
    }
}

fn check_finite(samples: &[f32]) -> Result<()> {
    if samples.iter().fold(true, |finite, sample| finite & sample.is_finite()) {
        return Ok(());
    }
    Err(Error::input("some samples are NaN or infinite").help(
        "write the file again; a division by zero when normalising silence is the usual cause",
    ))
}

fn too_long(limit: &str) -> Error {
    Error::input(format!("the recording is too long for {limit}")).help("cut it into shorter files")
}

fn no_samples() -> Error {
    Error::input("the file holds no samples").help(COPY_AGAIN)
}

fn cut_short(present: f64, stated: Option<f64>) -> String {
    let stated = stated.map(|seconds| format!(" of {seconds:.3} s")).unwrap_or_default();
    format!("the recording is cut short; the {present:.3} s{stated} that are there were read")
}

fn more_follows(stated: f64) -> String {
    format!("the header gives {stated:.3} s, which were read, but more sound seems to follow")
}
