//! Uncompressed samples, from bytes to one channel of floats.

use multiversion::multiversion;

use super::downmix::Mixer;

/// How one sample is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Unsigned8,
    /// Of 2 to 8 bytes. Samples of fewer bits fill the high ones.
    Signed(usize),
    /// 24 bits in the low three of four bytes.
    Low24,
    Float32,
    Float64,
    ALaw,
    MuLaw,
}

/// Interleaved samples.
#[derive(Debug, Clone, Copy)]
pub(super) struct SampleLayout {
    pub encoding: Encoding,
    pub big_endian: bool,
    pub channels: usize,
}

impl SampleLayout {
    pub fn frame_bytes(self) -> usize {
        self.channels
            * match self.encoding {
                Encoding::Unsigned8 | Encoding::ALaw | Encoding::MuLaw => 1,
                Encoding::Signed(bytes) => bytes,
                Encoding::Low24 | Encoding::Float32 => 4,
                Encoding::Float64 => 8,
            }
    }

    /// Appends whole frames through `mixer`. `bytes` is overwritten.
    pub fn append(self, bytes: &mut [u8], mixer: &mut Mixer, out: &mut Vec<f32>) {
        if self.big_endian {
            bytes.chunks_exact_mut(self.frame_bytes() / self.channels).for_each(<[u8]>::reverse);
        }
        let frames = Frames { bytes, channels: self.channels, mixer };
        match self.encoding {
            Encoding::Unsigned8 => frames.append(out, |[byte]| (f32::from(byte) - 128.0) / 128.0),
            Encoding::Signed(2) => frames.append_with(out, signed_16, append_stereo_16),
            Encoding::Signed(3) => frames.append(out, |[low, middle, high]| {
                i32::from_le_bytes([0, low, middle, high]) as f32 / I32_SCALE
            }),
            Encoding::Signed(4) => {
                frames.append(out, |sample| i32::from_le_bytes(sample) as f32 / I32_SCALE)
            }
            Encoding::Signed(5) => frames.append(out, wide::<5>),
            Encoding::Signed(6) => frames.append(out, wide::<6>),
            Encoding::Signed(7) => frames.append(out, wide::<7>),
            Encoding::Signed(_) => frames.append(out, wide::<8>),
            Encoding::Low24 => frames.append(out, |[low, middle, high, _]| {
                i32::from_le_bytes([0, low, middle, high]) as f32 / I32_SCALE
            }),
            Encoding::Float32 => frames.append(out, f32::from_le_bytes),
            Encoding::Float64 => frames.append(out, |sample| f64::from_le_bytes(sample) as f32),
            Encoding::ALaw => frames.append(out, a_law),
            Encoding::MuLaw => frames.append(out, mu_law),
        }
    }
}

pub(super) const I32_SCALE: f32 = -(i32::MIN as f32);

struct Frames<'a> {
    bytes: &'a [u8],
    channels: usize,
    mixer: &'a mut Mixer,
}

impl Frames<'_> {
    fn append<const BYTES: usize>(self, out: &mut Vec<f32>, value: impl Fn([u8; BYTES]) -> f32) {
        self.append_with(out, &value, |frames, out| {
            out.extend(frames.iter().map(|&[left, right]| (value(left) + value(right)) / 2.0))
        })
    }

    fn append_with<const BYTES: usize>(
        self,
        out: &mut Vec<f32>,
        value: impl Fn([u8; BYTES]) -> f32,
        append_stereo: impl Fn(&[[[u8; BYTES]; 2]], &mut Vec<f32>),
    ) {
        let ((samples, _), channels) = (self.bytes.as_chunks::<BYTES>(), self.channels);
        let sample = |frame: usize, channel: usize| value(samples[frame * channels + channel]);
        // One and two channels have loops of their own so that the compiler vectorises them.
        let plain = |channel: Option<usize>, out: &mut Vec<f32>| match (channels, channel) {
            (1, _) => out.extend(samples.iter().map(|&sample| value(sample))),
            (2, None) => append_stereo(samples.as_chunks().0, out),
            (_, None) => out.extend(samples.chunks_exact(channels).map(|frame| {
                frame.iter().map(|&sample| value(sample)).sum::<f32>() / channels as f32
            })),
            (_, Some(channel)) => {
                out.extend(samples.chunks_exact(channels).map(|frame| value(frame[channel])))
            }
        };
        self.mixer.append([samples.len() / channels, channels], sample, out, plain);
    }
}

/// The commonest layout is summed as integers, which is quicker and gives the same bits.
#[multiversion(targets = "simd")]
fn append_stereo_16(frames: &[[[u8; 2]; 2]], out: &mut Vec<f32>) {
    out.extend(frames.iter().map(|frame| {
        let both = i32::from_le_bytes([frame[0][0], frame[0][1], frame[1][0], frame[1][1]]);
        ((both >> 16) + i32::from(both as i16)) as f32 / 65536.0
    }));
}

fn signed_16(sample: [u8; 2]) -> f32 {
    f32::from(i16::from_le_bytes(sample)) / 32768.0
}

fn wide<const BYTES: usize>(sample: [u8; BYTES]) -> f32 {
    let mut padded = [0; 8];
    padded[8 - BYTES..].copy_from_slice(&sample);
    i64::from_le_bytes(padded) as f32 / -(i64::MIN as f32)
}

/// ITU-T G.711 stores a sign, a 3-bit exponent and a 4-bit mantissa, with some bits inverted.
fn g711_parts(code: u8) -> (f32, u8, u16) {
    (if code & 0x80 == 0 { 1.0 } else { -1.0 }, (code >> 4) & 7, u16::from(code & 15))
}

fn a_law([code]: [u8; 1]) -> f32 {
    let (sign, exponent, mantissa) = g711_parts(code ^ 0xD5);
    let magnitude =
        if exponent == 0 { 16 * mantissa + 8 } else { (16 * mantissa + 264) << (exponent - 1) };
    sign * f32::from(magnitude) / 32768.0
}

fn mu_law([code]: [u8; 1]) -> f32 {
    let (sign, exponent, mantissa) = g711_parts(!code);
    sign * f32::from(((8 * mantissa + 132) << exponent) - 132) / 32768.0
}
