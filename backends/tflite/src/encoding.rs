//! Between `f32` and what a network's input or output holds.

/// How a tensor stores real numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Encoding {
    F32,
    I8(Quantisation),
    U8(Quantisation),
    I16(Quantisation),
}

/// The integer `q` stands for `scale * (q - zero)`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quantisation {
    pub(crate) scale: f32,
    pub(crate) zero: f32,
}

impl Quantisation {
    fn quantise(self, value: f32) -> f32 {
        (value / self.scale).round() + self.zero
    }

    fn dequantise(self, level: impl Into<f32>) -> f32 {
        (level.into() - self.zero) * self.scale
    }
}

impl Encoding {
    /// The bytes in one value.
    pub fn size(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::I16(_) => 2,
            Self::I8(_) | Self::U8(_) => 1,
        }
    }

    /// Fills a tensor's bytes. Values beyond a quantised range saturate.
    pub fn write(self, values: &[f32], bytes: &mut [u8]) {
        fn fill<const N: usize>(values: &[f32], bytes: &mut [u8], encode: impl Fn(f32) -> [u8; N]) {
            assert_eq!(bytes.len(), values.len() * N);
            for (place, &value) in bytes.as_chunks_mut().0.iter_mut().zip(values) {
                *place = encode(value);
            }
        }
        match self {
            Self::F32 => fill(values, bytes, f32::to_ne_bytes),
            Self::I8(scheme) => {
                fill(values, bytes, |value| (scheme.quantise(value) as i8).to_ne_bytes())
            }
            Self::U8(scheme) => fill(values, bytes, |value| [scheme.quantise(value) as u8]),
            Self::I16(scheme) => {
                fill(values, bytes, |value| (scheme.quantise(value) as i16).to_ne_bytes())
            }
        }
    }

    /// Replaces `values` with a tensor's.
    pub fn read(self, bytes: &[u8], values: &mut Vec<f32>) {
        fn fill<const N: usize>(
            bytes: &[u8],
            values: &mut Vec<f32>,
            decode: impl Fn([u8; N]) -> f32,
        ) {
            values.clear();
            values.extend(bytes.as_chunks().0.iter().map(|&value| decode(value)));
        }
        match self {
            Self::F32 => fill(bytes, values, f32::from_ne_bytes),
            Self::I8(scheme) => {
                fill(bytes, values, |level| scheme.dequantise(i8::from_ne_bytes(level)))
            }
            Self::U8(scheme) => fill(bytes, values, |[level]| scheme.dequantise(level)),
            Self::I16(scheme) => {
                fill(bytes, values, |level| scheme.dequantise(i16::from_ne_bytes(level)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_round_to_the_nearest_step_and_saturate() {
        let scheme = Quantisation { scale: 0.5, zero: 10.0 };
        let through = |encoding: Encoding| {
            let (mut bytes, mut values) = (vec![0; 4 * encoding.size()], vec![7.0]);
            encoding.write(&[0.7, -0.8, 1e6, -1e6], &mut bytes);
            encoding.read(&bytes, &mut values);
            values
        };
        assert_eq!(through(Encoding::I8(scheme)), [0.5, -1.0, 58.5, -69.0]);
        assert_eq!(through(Encoding::U8(scheme)), [0.5, -1.0, 122.5, -5.0]);
        assert_eq!(through(Encoding::I16(scheme)), [0.5, -1.0, 16378.5, -16389.0]);
    }
}
