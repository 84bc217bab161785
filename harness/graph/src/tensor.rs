//! Constant tensors. Cloning one shares its data.

use std::borrow::Cow;
use std::sync::Arc;

use half::{bf16, f16};

use crate::Element;

#[derive(Debug, Clone, PartialEq)]
pub struct Tensor {
    pub shape: Vec<usize>,
    pub data: Data,
}

/// A tensor's elements, row-major.
#[derive(Debug, Clone, PartialEq)]
pub enum Data {
    F32(Arc<Vec<f32>>),
    I64(Arc<Vec<i64>>),
    /// Any other type, little-endian.
    Other(Element, Arc<Vec<u8>>),
}

impl Element {
    /// The bytes that one element takes; `None` for text and for types that pack several to a byte.
    pub(crate) fn size(self) -> Option<usize> {
        use Element::*;
        match self {
            Bool | Int8 | Uint8 => Some(1),
            Float8e4m3fn | Float8e4m3fnuz | Float8e5m2 | Float8e5m2fnuz => Some(1),
            Int16 | Uint16 | Float16 | Bfloat16 => Some(2),
            Int32 | Uint32 | Float => Some(4),
            Int64 | Uint64 | Double | Complex64 => Some(8),
            Complex128 => Some(16),
            Undefined | String | Uint4 | Int4 | Float4e2m1 => None,
        }
    }

    /// Whether it is a floating-point type of 16 bits or more.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float | Self::Double | Self::Float16 | Self::Bfloat16)
    }
}

/// The number of elements in a shape, which saturates so that a damaged file cannot overflow it.
pub(crate) fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &size| count.saturating_mul(size))
}

/// Sizes or axes in the type that ONNX has for them.
pub(crate) fn integers(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| size as i64).collect()
}

/// The steps between neighbours along each axis of a row-major tensor.
pub(crate) fn strides(shape: &[usize]) -> Vec<isize> {
    (1..=shape.len()).map(|after| count(&shape[after..]) as isize).collect()
}

/// The positions of a strided view's elements, in row-major order.
pub(crate) fn positions(
    shape: &[usize],
    first: usize,
    steps: &[isize],
) -> impl Iterator<Item = usize> + use<> {
    let mut axes: Vec<_> =
        shape.iter().zip(steps).rev().map(|(&size, &step)| (0, size, step)).collect();
    let mut next = first as isize;
    (0..count(shape)).map(move |_| {
        let position = next as usize;
        for (index, size, step) in &mut axes {
            *index += 1;
            next += *step;
            if index < size {
                break;
            }
            next -= *step * *size as isize;
            *index = 0;
        }
        position
    })
}

fn decode<const WIDTH: usize, T>(bytes: &[u8], read: impl Fn([u8; WIDTH]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().map(|&chunk| read(chunk)).collect()
}

impl Tensor {
    pub fn f32(shape: impl Into<Vec<usize>>, values: Vec<f32>) -> Self {
        Self { shape: shape.into(), data: Data::F32(Arc::new(values)) }
    }

    pub fn i64(shape: impl Into<Vec<usize>>, values: Vec<i64>) -> Self {
        Self { shape: shape.into(), data: Data::I64(Arc::new(values)) }
    }

    /// A one-dimensional tensor of integers, such as a shape or a list of axes.
    pub fn list(values: impl Into<Vec<i64>>) -> Self {
        let values = values.into();
        Self::i64([values.len()], values)
    }

    /// From little-endian elements.
    pub fn from_bytes(element: Element, shape: Vec<usize>, bytes: &[u8]) -> Self {
        match element {
            Element::Float => Self::f32(shape, decode(bytes, f32::from_le_bytes)),
            Element::Int64 => Self::i64(shape, decode(bytes, i64::from_le_bytes)),
            _ => Self { shape, data: Data::Other(element, Arc::new(bytes.to_vec())) },
        }
    }

    /// Integers stored as `element`, which may be any integer, Boolean or floating-point type.
    pub(crate) fn from_integers(
        element: Element,
        shape: Vec<usize>,
        values: Vec<i64>,
    ) -> Option<Self> {
        match element {
            Element::Int64 => Some(Self::i64(shape, values)),
            _ if element == Element::Bool || element.is_float() => {
                Self::from_reals(element, shape, values.into_iter().map(|value| value as f64))
            }
            _ => Self::from_bits(element, shape, values),
        }
    }

    /// Each element from the low bytes of an integer, as ONNX's typed fields hold them.
    pub(crate) fn from_bits(
        element: Element,
        shape: Vec<usize>,
        bits: impl IntoIterator<Item = i64>,
    ) -> Option<Self> {
        let width = element.size()?;
        let bytes: Vec<u8> =
            bits.into_iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(width)).collect();
        Some(Self::from_bytes(element, shape, &bytes))
    }

    /// Real numbers converted to `element` as ONNX's `Cast` does.
    pub(crate) fn from_reals(
        element: Element,
        shape: Vec<usize>,
        values: impl Iterator<Item = f64>,
    ) -> Option<Self> {
        use Element::*;
        let bits: fn(f64) -> i64 = match element {
            Float => return Some(Self::f32(shape, values.map(|value| value as f32).collect())),
            Double => |value| value.to_bits() as i64,
            Float16 => |value| f16::from_f64(value).to_bits().into(),
            Bfloat16 => |value| bf16::from_f64(value).to_bits().into(),
            Bool => |value| i64::from(value != 0.0),
            Int8 | Uint8 | Int16 | Uint16 | Int32 | Uint32 | Int64 | Uint64 => |value| value as i64,
            _ => return None,
        };
        Self::from_bits(element, shape, values.map(bits))
    }

    pub fn element(&self) -> Element {
        match self.data {
            Data::F32(_) => Element::Float,
            Data::I64(_) => Element::Int64,
            Data::Other(element, _) => element,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.data {
            Data::F32(values) => bytemuck::cast_slice(values),
            Data::I64(values) => bytemuck::cast_slice(values),
            Data::Other(_, bytes) => bytes,
        }
    }

    /// The values of an integer or Boolean tensor.
    pub fn to_i64(&self) -> Option<Vec<i64>> {
        let bytes = self.bytes();
        Some(match self.element() {
            Element::Bool | Element::Uint8 => decode(bytes, |[byte]| byte.into()),
            Element::Int8 => decode(bytes, |bytes| i8::from_le_bytes(bytes).into()),
            Element::Int16 => decode(bytes, |bytes| i16::from_le_bytes(bytes).into()),
            Element::Uint16 => decode(bytes, |bytes| u16::from_le_bytes(bytes).into()),
            Element::Int32 => decode(bytes, |bytes| i32::from_le_bytes(bytes).into()),
            Element::Uint32 => decode(bytes, |bytes| u32::from_le_bytes(bytes).into()),
            Element::Int64 | Element::Uint64 => decode(bytes, i64::from_le_bytes),
            _ => return None,
        })
    }

    /// The values of any numeric or Boolean tensor, borrowed where they are `f32` already.
    pub fn to_f32(&self) -> Option<Cow<'_, [f32]>> {
        Some(match &self.data {
            Data::F32(values) => Cow::Borrowed(values),
            _ => self.to_f64()?.into_iter().map(|value| value as f32).collect(),
        })
    }

    pub(crate) fn to_f64(&self) -> Option<Vec<f64>> {
        let bytes = self.bytes();
        Some(match self.element() {
            Element::Float => decode(bytes, |bytes| f32::from_le_bytes(bytes).into()),
            Element::Double => decode(bytes, f64::from_le_bytes),
            Element::Float16 => decode(bytes, |bytes| f16::from_le_bytes(bytes).into()),
            Element::Bfloat16 => decode(bytes, |bytes| bf16::from_le_bytes(bytes).into()),
            _ => self.to_i64()?.into_iter().map(|value| value as f64).collect(),
        })
    }

    /// The same elements under another shape.
    pub(crate) fn reshaped(&self, shape: impl Into<Vec<usize>>) -> Self {
        Self { shape: shape.into(), data: self.data.clone() }
    }

    /// The elements at `positions`; `None` if one is out of range.
    pub(crate) fn pick(
        &self,
        shape: &[usize],
        positions: impl Iterator<Item = usize>,
    ) -> Option<Self> {
        if let Data::F32(values) = &self.data {
            return Some(Self::f32(
                shape,
                positions.map(|at| values.get(at).copied()).collect::<Option<_>>()?,
            ));
        }
        let (width, source) = (self.element().size()?, self.bytes());
        let mut bytes = Vec::new();
        for position in positions {
            bytes.extend_from_slice(source.get(position.checked_mul(width)?..)?.get(..width)?);
        }
        Some(Self::from_bytes(self.element(), shape.to_vec(), &bytes))
    }
}
