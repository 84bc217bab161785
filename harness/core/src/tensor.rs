//! The tensors that engines take and give, and the conversions between them and real numbers.

use std::fmt::{self, Display};

use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use half::{bf16, f16};

/// The type of a tensor's values.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ElementType {
    #[default]
    F32,
    F16,
    Bf16,
    F64,
    I8,
    U8,
    I16,
    I32,
    I64,
    Bool,
}

impl ElementType {
    pub const ALL: [Self; 10] = {
        use ElementType::*;
        [F32, F16, Bf16, F64, I8, U8, I16, I32, I64, Bool]
    };

    /// The bytes in one value.
    pub fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::Bool => 1,
            Self::F16 | Self::Bf16 | Self::I16 => 2,
            Self::F32 | Self::I32 => 4,
            Self::F64 | Self::I64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16 | Self::Bf16 | Self::F64)
    }
}

/// NumPy's name for it.
impl Display for ElementType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::F32 => "float32",
            Self::F16 => "float16",
            Self::Bf16 => "bfloat16",
            Self::F64 => "float64",
            Self::I8 => "int8",
            Self::U8 => "uint8",
            Self::I16 => "int16",
            Self::I32 => "int32",
            Self::I64 => "int64",
            Self::Bool => "bool",
        })
    }
}

/// Values in row-major order, in the machine's byte order.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tensor {
    element: ElementType,
    shape: Vec<usize>,
    /// Words, so that the bytes are aligned for any element.
    words: Vec<u64>,
}

/// A borrowed [`Tensor`], whose bytes are aligned for its element.
#[derive(Debug, Clone, Copy)]
pub struct TensorRef<'a> {
    pub element: ElementType,
    pub shape: &'a [usize],
    pub bytes: &'a [u8],
}

impl Tensor {
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn view(&self) -> TensorRef<'_> {
        let bytes = &bytemuck::cast_slice(&self.words)[..self.byte_count()];
        TensorRef { element: self.element, shape: &self.shape, bytes }
    }

    /// Gives it this type and shape, and returns its bytes for the caller to fill.
    pub fn reuse_as(
        &mut self,
        element: ElementType,
        shape: impl IntoIterator<Item = usize>,
    ) -> &mut [u8] {
        self.element = element;
        self.shape.clear();
        self.shape.extend(shape);
        let size = self.byte_count();
        self.words.resize(size.div_ceil(size_of::<u64>()), 0);
        &mut bytemuck::cast_slice_mut(&mut self.words)[..size]
    }

    fn byte_count(&self) -> usize {
        self.shape.iter().product::<usize>() * self.element.size()
    }
}

impl<'a> TensorRef<'a> {
    pub fn of_f32(shape: &'a [usize], values: &'a [f32]) -> Self {
        Self { element: ElementType::F32, shape, bytes: bytemuck::cast_slice(values) }
    }

    /// The values as they are stored, without any quantisation undone.
    pub fn to_f32(self) -> Vec<f32> {
        match self.element {
            ElementType::F32 => bytemuck::cast_slice(self.bytes).to_vec(),
            _ => self.to_f64().into_iter().map(|value| value as f32).collect(),
        }
    }

    /// As [`TensorRef::to_f32`], but exact for whole numbers up to 2^53.
    pub fn to_f64(self) -> Vec<f64> {
        fn read<const N: usize>(bytes: &[u8], decode: impl Fn([u8; N]) -> f64) -> Vec<f64> {
            bytes.as_chunks().0.iter().map(|&value| decode(value)).collect()
        }
        let bytes = self.bytes;
        match self.element {
            ElementType::F32 => read(bytes, |value| f32::from_ne_bytes(value).into()),
            ElementType::F16 => read(bytes, |value| f16::from_ne_bytes(value).into()),
            ElementType::Bf16 => read(bytes, |value| bf16::from_ne_bytes(value).into()),
            ElementType::F64 => read(bytes, f64::from_ne_bytes),
            ElementType::I8 => read(bytes, |value| i8::from_ne_bytes(value).into()),
            ElementType::U8 | ElementType::Bool => read(bytes, |[value]| value.into()),
            ElementType::I16 => read(bytes, |value| i16::from_ne_bytes(value).into()),
            ElementType::I32 => read(bytes, |value| i32::from_ne_bytes(value).into()),
            ElementType::I64 => read(bytes, |value| i64::from_ne_bytes(value) as f64),
        }
    }
}

/// How a network's input or output stands for real numbers.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Encoding {
    pub element: ElementType,
    pub quantisation: Option<Quantisation>,
}

/// The integer `q` stands for `scale * (q - zero)`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quantisation {
    pub scale: f32,
    pub zero: f32,
}

impl From<ElementType> for Encoding {
    fn from(element: ElementType) -> Self {
        Self { element, quantisation: None }
    }
}

impl Encoding {
    /// Replaces `tensor` with as many of `values` as the shape holds. Integers are rounded, and
    /// those beyond the type's range saturate.
    pub fn write(self, values: impl Iterator<Item = f64>, shape: &[usize], tensor: &mut Tensor) {
        let bytes = tensor.reuse_as(self.element, shape.iter().copied());
        match self.quantisation {
            Some(Quantisation { scale, zero }) => {
                let levels = values.map(|value| (value as f32 / scale).round() + zero);
                store(self.element, levels.map(f64::from), bytes)
            }
            None if self.element.is_float() => store(self.element, values, bytes),
            None => store(self.element, values.map(f64::round), bytes),
        }
    }

    /// As [`Encoding::write`], with vector instructions for f16.
    pub fn write_f32(self, values: &[f32], shape: &[usize], tensor: &mut Tensor) {
        if self != ElementType::F16.into() {
            return self.write(values.iter().copied().map(f64::from), shape, tensor);
        }
        let bits: &mut [u16] =
            bytemuck::cast_slice_mut(tensor.reuse_as(self.element, shape.iter().copied()));
        bits.reinterpret_cast_mut::<f16>().convert_from_f32_slice(values);
    }

    /// The real numbers that a tensor stands for.
    pub fn read(self, tensor: TensorRef<'_>) -> Vec<f64> {
        let mut values = tensor.to_f64();
        if let Some(Quantisation { scale, zero }) = self.quantisation {
            values.iter_mut().for_each(|level| *level = ((*level as f32 - zero) * scale).into());
        }
        // An engine that computed an f16 network in f32 gives digits that the output cannot hold.
        if self.element == ElementType::F16 && tensor.element == ElementType::F32 {
            values.iter_mut().for_each(|value| *value = f16::from_f64(*value).into());
        }
        values
    }

    /// As [`Encoding::read`], in place of what `values` held.
    pub fn read_f32(self, tensor: TensorRef<'_>, values: &mut Vec<f32>) {
        values.clear();
        if self == Self::default() && tensor.element == ElementType::F32 {
            values.extend_from_slice(bytemuck::cast_slice(tensor.bytes));
        } else {
            values.extend(self.read(tensor).into_iter().map(|value| value as f32));
        }
    }
}

fn store(element: ElementType, values: impl Iterator<Item = f64>, bytes: &mut [u8]) {
    fn fill<const N: usize>(
        values: impl Iterator<Item = f64>,
        bytes: &mut [u8],
        encode: impl Fn(f64) -> [u8; N],
    ) {
        for (place, value) in bytes.as_chunks_mut().0.iter_mut().zip(values) {
            *place = encode(value);
        }
    }
    match element {
        ElementType::F32 => fill(values, bytes, |value| (value as f32).to_ne_bytes()),
        ElementType::F16 => fill(values, bytes, |value| f16::from_f64(value).to_ne_bytes()),
        ElementType::Bf16 => fill(values, bytes, |value| bf16::from_f64(value).to_ne_bytes()),
        ElementType::F64 => fill(values, bytes, f64::to_ne_bytes),
        ElementType::I8 => fill(values, bytes, |value| (value as i8).to_ne_bytes()),
        ElementType::U8 => fill(values, bytes, |value| [value as u8]),
        ElementType::I16 => fill(values, bytes, |value| (value as i16).to_ne_bytes()),
        ElementType::I32 => fill(values, bytes, |value| (value as i32).to_ne_bytes()),
        ElementType::I64 => fill(values, bytes, |value| (value as i64).to_ne_bytes()),
        ElementType::Bool => fill(values, bytes, |value| [u8::from(value != 0.0)]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn through(encoding: Encoding, values: &[f32]) -> Vec<f32> {
        let (mut tensor, mut read) = (Tensor::default(), vec![7.0]);
        encoding.write_f32(values, &[values.len()], &mut tensor);
        encoding.read_f32(tensor.view(), &mut read);
        read
    }

    #[test]
    fn quantised_values_round_to_the_nearest_step_and_saturate() {
        let quantisation = Some(Quantisation { scale: 0.5, zero: 10.0 });
        let read = |element| through(Encoding { element, quantisation }, &[0.7, -0.8, 1e6, -1e6]);
        assert_eq!(read(ElementType::I8), [0.5, -1.0, 58.5, -69.0]);
        assert_eq!(read(ElementType::U8), [0.5, -1.0, 122.5, -5.0]);
        assert_eq!(read(ElementType::I16), [0.5, -1.0, 16378.5, -16389.0]);
    }

    #[test]
    fn every_type_holds_a_mask_and_f16_keeps_eleven_bits() {
        for element in ElementType::ALL {
            assert_eq!(through(element.into(), &[1.0, 0.0, 1.0]), [1.0, 0.0, 1.0], "{element}");
        }
        assert_eq!(through(ElementType::F16.into(), &[2049.0, 2051.0]), [2048.0, 2052.0]);
    }
}
