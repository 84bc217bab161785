//! From a container's packets to samples.

use std::collections::VecDeque;

use chorus_core::Result;
use opus_pure::{MAX_PACKET_SAMPLES, OpusDecoder};
use symphonia::core::audio::sample::Sample;
use symphonia::core::audio::{Audio as _, AudioBuffer, GenericAudioBufferRef};
use symphonia::core::codecs::audio::well_known::{CODEC_ID_MP2, CODEC_ID_MP3, CODEC_ID_OPUS};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error as CodecError;
use symphonia::core::packet::Packet;

use super::container::undecodable;
use super::downmix::Mixer;
use super::pcm::I32_SCALE;

/// A decoder sets aside room for a whole packet, and only a damaged header asks for more.
const MAX_PACKET_FRAMES: u64 = 1 << 20;
/// Enough to fill the bit reservoir, which reaches 511 bytes back, and then the filters.
const MP3_PRIMING_PACKETS: usize = 16;
/// What symphonia says of two kinds of valid MP3 frame that it does not decode: joint stereo whose
/// channels differ in block type, and a change in the number of channels.
const MP3_REFUSALS: [&str; 2] = ["block_type mismatch", "signal spec"];

pub(super) enum Codec {
    Symphonia(Box<dyn AudioDecoder>),
    /// With the latest packets, from which [`Codec::Nanomp3`] takes over if it must.
    Mp3(Box<dyn AudioDecoder>, VecDeque<Box<[u8]>>),
    /// For MP2, on which it is the quicker, and for MP3 that symphonia refuses.
    Nanomp3(Box<nanomp3::Decoder>, Vec<f32>),
    Opus {
        decoder: Box<OpusDecoder>,
        channels: usize,
        samples: Vec<f32>,
    },
}

/// What became of a packet.
pub(super) enum Outcome {
    Appended,
    Damaged,
    /// It has another sample rate than the file's start.
    OtherRate,
}

impl Codec {
    pub fn new(parameters: &AudioCodecParameters) -> Result<Self> {
        if parameters.max_frames_per_packet.is_some_and(|frames| frames > MAX_PACKET_FRAMES) {
            return Err(undecodable(CodecError::DecodeError("its header is damaged")));
        }
        if parameters.codec == CODEC_ID_OPUS {
            let head = OpusHead::of(parameters)?;
            let mut decoder = OpusDecoder::new(48_000, head.channels)
                .map_err(|_| undecodable(CodecError::Unsupported("this layout of Opus")))?;
            decoder.gain_q8 = head.gain.into();
            let samples = vec![0.0; MAX_PACKET_SAMPLES * head.channels];
            return Ok(Self::Opus { decoder: decoder.into(), channels: head.channels, samples });
        }
        if parameters.codec == CODEC_ID_MP2 {
            let samples = vec![0.0; nanomp3::MAX_SAMPLES_PER_FRAME];
            return Ok(Self::Nanomp3(nanomp3::Decoder::new().into(), samples));
        }
        let decoder = symphonia::default::get_codecs()
            .make_audio_decoder(parameters, &AudioDecoderOptions::default())
            .map_err(undecodable)?;
        Ok(match parameters.codec {
            CODEC_ID_MP3 => Self::Mp3(decoder, VecDeque::new()),
            _ => Self::Symphonia(decoder),
        })
    }

    /// The rate and the channels, if the codec knows them before its first packet. It knows better
    /// than MP4, which has no room for a rate above 65,535 Hz and calls mono AAC stereo.
    pub fn layout(&self) -> Option<(u32, usize)> {
        match self {
            Self::Symphonia(decoder) => {
                let block = decoder.last_decoded();
                (!block.is_unused()).then(|| (block.spec().rate(), block.num_planes()))
            }
            Self::Opus { channels, .. } => Some((48_000, *channels)),
            _ => None,
        }
    }

    /// Appends the packet's samples, if they are at `rate`.
    pub fn append(
        &mut self,
        packet: Packet,
        rate: u32,
        mixer: &mut Mixer,
        out: &mut Vec<f32>,
    ) -> Result<Outcome> {
        match self {
            Self::Symphonia(decoder) => append_decoded(decoder.decode(&packet), rate, mixer, out),
            Self::Mp3(decoder, latest) => match decoder.decode(&packet) {
                Err(CodecError::DecodeError(cause))
                    if MP3_REFUSALS.iter().any(|refusal| cause.contains(refusal)) =>
                {
                    let mut tolerant = Box::new(nanomp3::Decoder::new());
                    let mut samples = vec![0.0; nanomp3::MAX_SAMPLES_PER_FRAME];
                    for earlier in latest.iter().filter(|frame| !has_mixed_blocks_at_8_khz(frame)) {
                        _ = tolerant.decode(earlier, &mut samples);
                    }
                    *self = Self::Nanomp3(tolerant, samples);
                    self.append(packet, rate, mixer, out)
                }
                decoded => {
                    if latest.len() == MP3_PRIMING_PACKETS {
                        latest.pop_front();
                    }
                    latest.push_back(packet.data);
                    append_decoded(decoded, rate, mixer, out)
                }
            },
            Self::Nanomp3(..) if has_mixed_blocks_at_8_khz(&packet.data) => Ok(Outcome::Damaged),
            Self::Nanomp3(decoder, samples) => Ok(match decoder.decode(&packet.data, samples).1 {
                Ok(frame) if frame.sample_rate != rate => Outcome::OtherRate,
                Ok(frame) => {
                    let channels = usize::from(frame.channels.num());
                    let samples = &samples[..frame.samples_produced * channels];
                    append_interleaved(&packet, samples, channels, mixer, out)
                }
                Err(_) => Outcome::Damaged,
            }),
            Self::Opus { decoder, channels, samples } => {
                Ok(match decoder.decode(&packet.data, MAX_PACKET_SAMPLES, samples) {
                    Ok(frames) if !packet.data.is_empty() => {
                        let samples = &samples[..frames * *channels];
                        append_interleaved(&packet, samples, *channels, mixer, out)
                    }
                    _ => Outcome::Damaged,
                })
            }
        }
    }
}

/// Whether an MP3 frame mixes long and short blocks at 8 kHz. nanomp3 panics on those, and FFmpeg
/// does not support them either.
fn has_mixed_blocks_at_8_khz(frame: &[u8]) -> bool {
    const BITS_PER_CHANNEL: usize = 63;
    /// Where a channel's side information has its window switch, block type and mixed flag.
    const BLOCK_BITS: usize = 38;
    let &[_, kind, rate, mode, ..] = frame else { return false };
    // MPEG 2.5, Layer III, the third rate.
    if kind & 0x1e != 0x02 || rate & 0x0c != 0x08 {
        return false;
    }
    let (channels, header_bits) =
        (if mode >> 6 == 3 { 1 } else { 2 }, if kind & 1 == 1 { 32 } else { 48 });
    let bit = |at: usize| frame.get(at / 8).is_some_and(|byte| (byte << (at % 8)) & 0x80 != 0);
    (0..channels).any(|channel| {
        // The reservoir's offset and a private bit for each channel come first.
        let at = header_bits + 8 + channels + channel * BITS_PER_CHANNEL + BLOCK_BITS;
        [0, 1, 2, 3].map(|offset| bit(at + offset)) == [true, true, false, true]
    })
}

/// The identification header of Opus (RFC 7845, section 5.1).
pub(super) struct OpusHead {
    pub channels: usize,
    /// The encoder's delay, in frames.
    pub pre_skip: u16,
    /// In 256ths of a decibel.
    gain: i16,
}

impl OpusHead {
    pub fn of(parameters: &AudioCodecParameters) -> Result<Self> {
        let unsupported =
            CodecError::Unsupported("Opus with several streams, as in surround sound");
        parameters
            .extra_data
            .as_deref()
            .and_then(Self::parse)
            .ok_or_else(|| undecodable(unsupported))
    }

    /// `None` unless it describes one stream, which is mono or stereo.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (&[version, channels, a, b, _, _, _, _, c, d, family], mapping) =
            bytes.strip_prefix(b"OpusHead")?.split_first_chunk()?;
        // MP4 holds the same fields as version 0, and big-endian.
        let number = if version == 0 { u16::from_be_bytes } else { u16::from_le_bytes };
        (family == 0 || mapping.first() == Some(&1)).then(|| Self {
            channels: channels.into(),
            pre_skip: number([a, b]),
            gain: number([c, d]).cast_signed(),
        })
    }
}

fn append_decoded(
    decoded: symphonia::core::errors::Result<GenericAudioBufferRef<'_>>,
    rate: u32,
    mixer: &mut Mixer,
    out: &mut Vec<f32>,
) -> Result<Outcome> {
    match decoded {
        Ok(block) if block.spec().rate() != rate => return Ok(Outcome::OtherRate),
        Ok(GenericAudioBufferRef::F32(block)) => append_planes(block, mixer, out, |sample| sample),
        Ok(GenericAudioBufferRef::S32(block)) => {
            append_planes(block, mixer, out, |sample| sample as f32 / I32_SCALE)
        }
        Ok(block) => {
            let mut floats = AudioBuffer::<f32>::new(block.spec().clone(), block.frames());
            floats.resize_uninit(block.frames());
            block.copy_to(&mut floats);
            append_planes(&floats, mixer, out, |sample| sample)
        }
        Err(CodecError::DecodeError(_) | CodecError::IoError(_)) => return Ok(Outcome::Damaged),
        Err(cause) => return Err(undecodable(cause)),
    }
    Ok(Outcome::Appended)
}

fn append_planes<S: Sample>(
    block: &AudioBuffer<S>,
    mixer: &mut Mixer,
    out: &mut Vec<f32>,
    value: impl Fn(S) -> f32,
) {
    let sample = |frame: usize, channel: usize| value(block[channel][frame]);
    mixer.append([block.frames(), block.num_planes()], sample, out, |channel, out| {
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
    });
}

/// Appends a packet's samples without those that the container marks as delay or padding.
fn append_interleaved(
    packet: &Packet,
    samples: &[f32],
    channels: usize,
    mixer: &mut Mixer,
    out: &mut Vec<f32>,
) -> Outcome {
    let end = (samples.len() / channels).saturating_sub(packet.trim_end.get() as usize);
    let start = end.min(packet.trim_start.get() as usize);
    let samples = &samples[start * channels..end * channels];
    let sample = |frame: usize, channel: usize| samples[frame * channels + channel];
    mixer.append([end - start, channels], sample, out, |channel, out| {
        let frames = samples.chunks_exact(channels);
        match (channels, channel) {
            (_, Some(channel)) => out.extend(frames.map(|frame| frame[channel])),
            // A loop of its own, which the compiler vectorises.
            (2, None) => {
                out.extend(samples.as_chunks().0.iter().map(|[left, right]| (left + right) / 2.0))
            }
            (_, None) => {
                out.extend(frames.map(|frame| frame.iter().sum::<f32>() / channels as f32))
            }
        }
    });
    Outcome::Appended
}
