//! A TFLite file's main graph. The field numbers are those of TFLite's `schema.fbs`.

use std::ops::Range;

use chorus_core::tensor::{ElementType, Encoding, Quantisation};

use crate::flatbuffer::Table;

/// The first subgraph. Every index in it is valid.
pub struct Graph<'a> {
    pub tensors: Vec<Tensor<'a>>,
    /// In the order in which they run.
    pub operators: Vec<Operator>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub(crate) table: Table<'a>,
    pub(crate) model: Table<'a>,
}

pub struct Tensor<'a> {
    /// The signature's name for it, where it has one.
    pub name: &'a str,
    /// `None` for an axis of any length.
    pub shape: Vec<Option<usize>>,
    /// A variable keeps its value from one call to the next.
    pub(crate) is_variable: bool,
    /// `None` if it does not hold numbers in a way that Chorus knows.
    pub encoding: Option<Encoding>,
    kind: u8,
    data: &'a [u8],
    pub(crate) table: Table<'a>,
}

pub struct Operator {
    /// The number of a `BuiltinOperator`.
    pub code: i32,
    /// `None` for an optional input that is left out.
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
}

const FLOAT32: u8 = 0;
const INT32: u8 = 2;

/// From the number of a `TensorType`.
fn element_type(kind: u8) -> Option<ElementType> {
    Some(match kind {
        FLOAT32 => ElementType::F32,
        1 => ElementType::F16,
        INT32 => ElementType::I32,
        3 => ElementType::U8,
        4 => ElementType::I64,
        6 => ElementType::Bool,
        7 => ElementType::I16,
        9 => ElementType::I8,
        10 => ElementType::F64,
        18 => ElementType::Bf16,
        _ => return None,
    })
}

impl<'a> Graph<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let model = Table::at_offset(bytes, 0)?;
        let table = *model.tables(2)?.first()?;
        let buffers: Vec<_> = model
            .tables(4)?
            .iter()
            .map(|buffer| bytes.get(extent(buffer)?))
            .collect::<Option<_>>()?;
        let tensors = table.tables(0)?.into_iter().map(|tensor| Tensor::parse(tensor, &buffers));
        let mut tensors: Vec<_> = tensors.collect::<Option<_>>()?;
        for signature in model.tables(7)?.iter().filter(|signature| signature.index(4) == Some(0)) {
            for port in [signature.tables(0)?, signature.tables(1)?].concat() {
                tensors.get_mut(port.index(1)?)?.name = port.text(0)?;
            }
        }
        let indices = |table: &Table, field| -> Option<Vec<Option<usize>>> {
            let indices = sizes(table, field)?;
            indices.iter().flatten().all(|&index| index < tensors.len()).then_some(indices)
        };
        let required =
            |table: &Table, field| indices(table, field)?.into_iter().collect::<Option<Vec<_>>>();
        let codes = model.tables(1)?;
        let operator = |operator: &Table| {
            let code = codes.get(operator.index(0)?)?;
            // Read only to see that they are there: OpenVINO does not check.
            code.text(1).and(operator.table(4))?;
            // Numbers above 127 came later, in a second field.
            let code = i32::from(i8::from_le_bytes(code.scalar(0)?))
                .max(i32::from_le_bytes(code.scalar(3)?));
            Some(Operator { code, inputs: indices(operator, 1)?, outputs: required(operator, 2)? })
        };
        let operators = table.tables(3)?.iter().map(operator).collect::<Option<_>>()?;
        let (inputs, outputs) = (required(&table, 1)?, required(&table, 2)?);
        Some(Self { tensors, operators, inputs, outputs, table, model })
    }
}

impl<'a> Tensor<'a> {
    fn parse(table: Table<'a>, buffers: &[&'a [u8]]) -> Option<Self> {
        let declared = sizes(&table, 7)?;
        let shape = if declared.is_empty() { sizes(&table, 0)? } else { declared };
        let [kind] = table.scalar(1)?;
        let parameters = table.table(4)?;
        let quantisation = match (parameters.numbers(2)?, parameters.numbers(3)?) {
            ([scale], [zero]) => Some(Quantisation {
                scale: f32::from_le_bytes(*scale),
                zero: i64::from_le_bytes(*zero) as f32,
            }),
            _ => None,
        };
        let encoding = element_type(kind).map(|element| Encoding {
            element,
            quantisation: quantisation.filter(|scheme| !element.is_float() && scheme.scale != 0.0),
        });
        let (name, data) = (table.text(3)?, *buffers.get(table.index(2)?)?);
        Some(Self {
            name,
            shape,
            is_variable: table.scalar(5)? != [0],
            encoding,
            kind,
            data,
            table,
        })
    }

    pub fn holds_integers(&self) -> bool {
        self.kind == INT32
    }

    /// The values of a constant in f32.
    pub fn floats(&self) -> Option<Vec<f32>> {
        let values = self.data.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value));
        (self.kind == FLOAT32 && !self.data.is_empty()).then(|| values.collect())
    }

    /// The value of a constant that is one integer.
    pub fn integer(&self) -> Option<i32> {
        self.data.try_into().ok().filter(|_| self.holds_integers()).map(i32::from_le_bytes)
    }
}

/// A vector of `int`, with `None` for the negative ones.
fn sizes(table: &Table, field: usize) -> Option<Vec<Option<usize>>> {
    let size = |&bytes: &[u8; 4]| i32::from_le_bytes(bytes).try_into().ok();
    Some(table.numbers(field)?.iter().map(size).collect())
}

/// Large files keep their weights after the FlatBuffer, at an offset above 1.
fn extent(buffer: &Table) -> Option<Range<usize>> {
    let number = |field| usize::try_from(u64::from_le_bytes(buffer.scalar(field)?)).ok();
    match number(1)? {
        0 | 1 => Some(buffer.vector(0, 1)?.range),
        offset => Some(offset..offset.checked_add(number(2)?)?),
    }
}
