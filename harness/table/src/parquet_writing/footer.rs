//! The end of a Parquet file, which names its columns and says where their pages lie.

use std::io::{self, Write};
use std::mem::{Discriminant, discriminant};

use polars_parquet_format::thrift::protocol::{
    TCompactOutputProtocol, TFieldIdentifier, TListIdentifier, TOutputProtocol, TStructIdentifier,
    TType,
};
use polars_parquet_format::{
    self as format, ColumnChunk, ColumnMetaData, CompressionCodec, ConvertedType, Encoding,
    FieldRepetitionType, LogicalType, SchemaElement, Type, thrift,
};

use super::MAGIC;
use super::pages::{ChunkSize, codec};
use crate::Cells;

/// A column's heading and type.
pub(super) struct Field {
    heading: String,
    kind: Discriminant<Cells<'static>>,
    stored_as: Type,
    read_as: Option<ConvertedType>,
    codec: CompressionCodec,
}

pub(super) struct RowGroup {
    pub rows: usize,
    /// By column. Each follows the one before it in the file.
    pub chunks: Vec<ChunkSize>,
}

impl Field {
    pub fn new(heading: &str, cells: &Cells<'_>) -> Self {
        let (stored_as, read_as) = match cells {
            Cells::Text(_) => (Type::BYTE_ARRAY, Some(ConvertedType::UTF8)),
            Cells::Numbers(_) | Cells::Probabilities(_) => (Type::DOUBLE, None),
            Cells::Scores(_) => (Type::FLOAT, None),
            Cells::Counts(_) => (Type::INT32, Some(ConvertedType::UINT_32)),
        };
        let kind = discriminant(&cells.empty_like(0));
        Self { heading: heading.to_owned(), kind, stored_as, read_as, codec: codec(cells) }
    }

    pub fn holds(&self, cells: &Cells<'_>) -> bool {
        self.kind == discriminant(&cells.empty_like(0))
    }

    fn schema(&self) -> SchemaElement {
        let is_text = self.read_as == Some(ConvertedType::UTF8);
        SchemaElement {
            type_: Some(self.stored_as),
            repetition_type: Some(FieldRepetitionType::OPTIONAL),
            converted_type: self.read_as,
            logical_type: is_text.then(|| LogicalType::STRING(Default::default())),
            ..named(&self.heading)
        }
    }

    fn chunk(&self, offset: i64, rows: usize, size: ChunkSize) -> ColumnChunk {
        let meta_data = ColumnMetaData {
            type_: self.stored_as,
            encodings: vec![Encoding::PLAIN, Encoding::RLE],
            path_in_schema: vec![self.heading.clone()],
            codec: self.codec,
            num_values: rows as i64,
            total_uncompressed_size: size.uncompressed,
            total_compressed_size: size.stored,
            key_value_metadata: None,
            data_page_offset: offset,
            index_page_offset: None,
            dictionary_page_offset: None,
            statistics: None,
            encoding_stats: None,
            bloom_filter_offset: None,
            bloom_filter_length: None,
            size_statistics: None,
        };
        ColumnChunk {
            file_path: None,
            file_offset: 0,
            meta_data: Some(meta_data),
            offset_index_offset: None,
            offset_index_length: None,
            column_index_offset: None,
            column_index_length: None,
            crypto_metadata: None,
            encrypted_column_metadata: None,
        }
    }
}

fn named(name: &str) -> SchemaElement {
    SchemaElement {
        type_: None,
        type_length: None,
        repetition_type: None,
        name: name.to_owned(),
        num_children: None,
        converted_type: None,
        scale: None,
        precision: None,
        field_id: None,
        logical_type: None,
    }
}

/// Writes the format's `FileMetaData`, and returns its length. It goes out field by field, so that
/// only one row group is ever described in memory.
pub(super) fn write(
    fields: &[Field],
    groups: &[RowGroup],
    sink: &mut impl Write,
) -> io::Result<usize> {
    let mut footer = Footer { sink, length: 0, failure: None };
    let written = write_metadata(fields, groups, &mut TCompactOutputProtocol::new(&mut footer));
    // Thrift's own error leaves out what the disk said.
    written
        .map(|()| footer.length)
        .map_err(|error| footer.failure.unwrap_or(io::Error::other(error)))
}

struct Footer<W> {
    sink: W,
    length: usize,
    failure: Option<io::Error>,
}

impl<W: Write> Write for Footer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sink.write_all(bytes).map_err(|cause| self.failure.insert(cause).kind())?;
        self.length += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

fn write_metadata(
    fields: &[Field],
    groups: &[RowGroup],
    out: &mut impl TOutputProtocol,
) -> thrift::Result<()> {
    out.write_struct_begin(&TStructIdentifier::new("FileMetaData"))?;
    out.write_field_begin(&TFieldIdentifier::new("version", TType::I32, 1))?;
    out.write_i32(1)?;

    out.write_field_begin(&TFieldIdentifier::new("schema", TType::List, 2))?;
    out.write_list_begin(&TListIdentifier::new(TType::Struct, (1 + fields.len()).try_into()?))?;
    let root = SchemaElement { num_children: Some(fields.len().try_into()?), ..named("root") };
    for element in std::iter::once(root).chain(fields.iter().map(Field::schema)) {
        element.write_to_out_protocol(out)?;
    }

    out.write_field_begin(&TFieldIdentifier::new("num_rows", TType::I64, 3))?;
    out.write_i64(groups.iter().map(|group| group.rows as i64).sum())?;

    out.write_field_begin(&TFieldIdentifier::new("row_groups", TType::List, 4))?;
    out.write_list_begin(&TListIdentifier::new(TType::Struct, groups.len().try_into()?))?;
    let mut offset = MAGIC.len() as i64;
    for RowGroup { rows, chunks } in groups {
        let (start, mut columns) = (offset, Vec::with_capacity(fields.len()));
        for (field, size) in fields.iter().zip(chunks) {
            columns.push(field.chunk(offset, *rows, *size));
            offset += size.stored;
        }
        let group = format::RowGroup {
            columns,
            total_byte_size: chunks.iter().map(|size| size.uncompressed).sum(),
            num_rows: *rows as i64,
            sorting_columns: None,
            file_offset: Some(start),
            total_compressed_size: Some(offset - start),
            ordinal: None,
        };
        group.write_to_out_protocol(out)?;
    }

    out.write_field_begin(&TFieldIdentifier::new("created_by", TType::String, 6))?;
    out.write_string(concat!("chorus version ", env!("CARGO_PKG_VERSION")))?;
    out.write_field_stop()?;
    out.write_struct_end().map(drop)
}
