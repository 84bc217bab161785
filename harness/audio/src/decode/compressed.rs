//! Every format but plain WAV: decoding packets in order, and keeping time across damage.

use std::io::ErrorKind::UnexpectedEof;

use chorus_core::{Error, Result};
use symphonia::core::errors::Error as CodecError;
use symphonia::core::formats::{SeekMode, SeekTo};
use symphonia::core::packet::Packet;
use symphonia::core::units::Timestamp;

use super::codec::{Codec, Outcome};
use super::container::{Container, audio_track, opus_delay, undecodable};
use super::downmix::Mixer;
use super::source::{CONVERT, Format};
use super::{BlockDecoder, Header, check_finite, cut_short, more_follows};

const MAX_PADDING: u64 = 8192;
const MAX_LOST_SECONDS: f64 = 60.0;
/// Fewer packets of another rate are bytes of a tag or of damage that look like a frame.
const MAX_STRAY_PACKETS: usize = 8;

pub(super) struct Compressed {
    container: Container,
    /// Made for the first block, since a probe needs none.
    codec: Option<Codec>,
    /// The timestamp of the file's first sample, known from a stream's first packet.
    origin: Option<i64>,
    /// With the silence for lost packets, and with the lead-in.
    frames_decoded: u64,
    frames_lost: u64,
    /// Frames past the stated length, which are an encoder's padding if they are few.
    frames_trimmed: u64,
    frames_read: u64,
    /// The frames of the latest packet that was whole.
    packet_frames: u64,
    /// Packets in a row at another rate.
    stray_packets: usize,
    /// The time of the first packet that was lost or could not be decoded.
    first_damage: Option<f64>,
    ended_early: bool,
}

impl Compressed {
    pub fn new(container: Container) -> Self {
        Self {
            ended_early: container.is_cut,
            container,
            codec: None,
            origin: None,
            frames_decoded: 0,
            frames_lost: 0,
            frames_trimmed: 0,
            frames_read: 0,
            packet_frames: 0,
            stray_packets: 0,
            first_damage: None,
        }
    }

    fn seconds(&self, frames: u64) -> f64 {
        frames as f64 / f64::from(self.header().rate)
    }

    /// Whether packets are found by searching the bytes, so that only timestamps show a loss.
    fn is_stream(&self) -> bool {
        matches!(self.container.format, Format::Flac | Format::Ogg | Format::Mpeg)
    }

    /// The next packet of the track that is heard.
    fn next_packet(&mut self) -> Result<Option<Packet>> {
        loop {
            match self.container.reader.next_packet() {
                Ok(Some(packet)) if packet.track_id != self.container.track => {}
                Ok(packet) => return Ok(packet),
                Err(CodecError::ResetRequired) => self.start_next_stream()?,
                Err(CodecError::IoError(cause)) if cause.kind() == UnexpectedEof => {
                    // Symphonia reads to the end of every Matroska file.
                    self.ended_early |= self.container.format != Format::Matroska
                        && self.header().frames != Some(self.frames_read);
                    return Ok(None);
                }
                Err(cause) => return Err(undecodable(cause)),
            }
        }
    }

    /// Goes on with the next of several Ogg streams that were joined into one file.
    fn start_next_stream(&mut self) -> Result<()> {
        let (track, parameters, next) = audio_track(&*self.container.reader)?;
        if (next.rate, next.channels) != (self.header().rate, self.header().channels) {
            return Err(changes_midway());
        }
        (self.container.track, self.container.lead_in) = (track.id, opus_delay(parameters)?);
        (self.codec, self.origin) = (None, None);
        Ok(())
    }

    /// Matroska gives an encoder's delay only as a first packet that starts before zero.
    fn find_delay(&mut self, first: &Packet) -> Result<()> {
        let (track, ..) = audio_track(&*self.container.reader)?;
        if let Some(base) = track.time_base.filter(|_| self.container.lead_in == 0) {
            let tick = f64::from(base.numer.get()) / f64::from(base.denom.get());
            let seconds = -(first.pts.get() as f64) * tick;
            self.container.lead_in = (seconds * f64::from(self.header().rate)).round() as u64;
        }
        Ok(())
    }

    /// Counts the frames that are missing before `decoded` ones that end at the timestamp `end`.
    fn gap_before(&mut self, end: i64, decoded: u64) -> u64 {
        // Some Vorbis encoders are off by part of a block.
        let slack = if self.container.format == Format::Ogg { 2048 } else { 0 };
        let counted_origin = end.saturating_sub_unsigned(self.frames_decoded + decoded);
        let gap = counted_origin.saturating_sub(*self.origin.get_or_insert(counted_origin));
        if gap > slack { gap as u64 } else { 0 }
    }

    /// Decodes a packet, and returns how many frames were lost before those that it appends.
    fn decode(&mut self, packet: Packet, mixer: &mut Mixer, out: &mut Vec<f32>) -> Result<u64> {
        if self.codec.is_none() && self.container.format == Format::Matroska {
            self.find_delay(&packet)?;
        }
        let mut start = packet.pts.get().saturating_add_unsigned(packet.trim_start.get());
        if let Some(old) = &mut self.container.old_flac {
            start = old.first_sample(start);
        }
        self.frames_trimmed += packet.trim_end.get().min(packet.block_dur().get());
        let (stated, before, rate) = (packet.dur.get(), out.len(), self.header().stored_rate);
        let codec = match &mut self.codec {
            Some(codec) => codec,
            unset => unset.insert(Codec::new(audio_track(&*self.container.reader)?.1)?),
        };
        let outcome = codec.append(packet, rate, mixer, out)?;
        let decoded = (out.len() - before) as u64;
        self.stray_packets =
            if let Outcome::OtherRate = outcome { self.stray_packets + 1 } else { 0 };
        if self.stray_packets > MAX_STRAY_PACKETS {
            return Err(changes_midway());
        }
        if !matches!(outcome, Outcome::Appended) {
            self.first_damage.get_or_insert(self.seconds(self.frames_read));
            return Ok(if self.is_stream() { 0 } else { self.packet_frames });
        }
        self.packet_frames = decoded;
        if decoded == 0 || !self.is_stream() {
            return Ok(0);
        }
        // The duration of an MP3 packet includes what is trimmed from it.
        let frames = if self.container.format == Format::Mpeg { decoded } else { stated };
        Ok(self.gap_before(start.saturating_add_unsigned(frames), decoded))
    }
}

impl BlockDecoder for Compressed {
    fn header(&self) -> Header {
        self.container.header
    }

    fn append_next(&mut self, mixer: &mut Mixer, out: &mut Vec<f32>) -> Result<bool> {
        let Some(packet) = self.next_packet()? else { return Ok(false) };
        let before = out.len();
        let lost = self.decode(packet, mixer, out)?;
        if lost > 0 {
            self.first_damage.get_or_insert(self.seconds(self.frames_read));
            self.frames_lost += lost;
            if self.seconds(self.frames_lost) > MAX_LOST_SECONDS {
                return Err(Error::input(format!(
                    "more than {MAX_LOST_SECONDS} s of the recording are damaged"
                ))
                .help("copy or download it again, or remove it"));
            }
            // Silence in the place of what is lost keeps later sounds at their annotated times.
            out.splice(before..before, std::iter::repeat_n(0.0, lost as usize));
        }
        self.frames_decoded += (out.len() - before) as u64;
        let skipped = self.container.lead_in.min((out.len() - before) as u64);
        out.drain(before..before + skipped as usize);
        self.container.lead_in -= skipped;
        let mut more = true;
        if !self.is_stream() {
            check_finite(&out[before..])?;
            let left = self.header().frames.map(|frames| frames.saturating_sub(self.frames_read));
            if let Some(left) = left.filter(|left| *left <= (out.len() - before) as u64) {
                out.truncate(before + left as usize);
                more = false;
            }
        }
        self.frames_read += (out.len() - before) as u64;
        Ok(more)
    }

    fn can_seek(&self) -> bool {
        self.container.format == Format::Flac && self.container.old_flac.is_none()
    }

    fn seek(&mut self, frame: u64) -> Result<u64> {
        let to = SeekTo::Timestamp { ts: Timestamp::new(frame as i64), track_id: 0 };
        let reached = self.container.reader.seek(SeekMode::Accurate, to).map_err(undecodable)?;
        self.frames_read = reached.actual_ts.get() as u64;
        self.frames_decoded = self.frames_read;
        Ok(self.frames_read)
    }

    fn warning(&self) -> Option<String> {
        let stated = self.header().frames.filter(|&stated| stated > self.frames_read);
        match self.first_damage {
            Some(seconds) => {
                Some(format!("the recording is damaged at {seconds:.3} s; the rest was read"))
            }
            None if self.header().frames.is_some() && self.frames_trimmed > MAX_PADDING => {
                Some(more_follows(self.seconds(self.frames_read)))
            }
            None => (self.ended_early || stated.is_some()).then(|| {
                cut_short(self.seconds(self.frames_read), stated.map(|frames| self.seconds(frames)))
            }),
        }
    }
}

fn changes_midway() -> Error {
    Error::input("the sample rate or the number of channels changes within the file").help(CONVERT)
}
