//! A Parquet file, of which only the wanted columns and row groups are read.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use chorus_core::{Error, Result};
use polars_arrow::array::{Array, BinaryViewArray, StructArray};
use polars_arrow::datatypes::{ArrowDataType, Field};
use polars_buffer::Buffer;
use polars_parquet::read::schema::parquet_to_arrow_schema;
use polars_parquet::read::{
    BasicDecompressor, FileMetadata, PageReader, column_iter_to_arrays, infer_schema, read_metadata,
};

use super::cells::{self, typed};

/// The fields of the struct in which Hugging Face's `datasets` stores a file.
const BYTES: &str = "bytes";
const NAME: &str = "path";

pub struct ParquetFile {
    /// Empty for a file in memory.
    path: PathBuf,
    in_memory: Option<Buffer<u8>>,
    metadata: FileMetadata,
    /// The columns with the types that they are stored in, which have no categories or extensions.
    pub(super) fields: Vec<Field>,
}

impl ParquetFile {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).map_err(|cause| Error::reading(path, &cause))?;
        Self::new(path, &mut file, None)
    }

    pub(super) fn parse(bytes: Vec<u8>) -> Result<Self> {
        let bytes = Buffer::from(bytes);
        Self::new(Path::new(""), &mut Cursor::new(&bytes[..]), Some(bytes.clone()))
    }

    fn new(
        path: &Path,
        reader: &mut (impl Read + Seek),
        in_memory: Option<Buffer<u8>>,
    ) -> Result<Self> {
        decoding(path, || {
            read_metadata(reader).map(|metadata| {
                let schema = parquet_to_arrow_schema(metadata.schema().fields());
                let mut fields = Vec::from_iter(schema.iter_values().cloned());
                restore_arrow_types(&mut fields, &metadata);
                Self { path: path.to_owned(), in_memory, metadata, fields }
            })
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn headings(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.name.as_str())
    }

    /// What the writer noted about the whole file under `key`.
    pub fn note(&self, key: &str) -> Option<&str> {
        let mut notes = self.metadata.key_value_metadata().iter().flatten();
        notes.find(|note| note.key == key)?.value.as_deref()
    }

    /// The names of a struct column's fields; none for any other column.
    pub fn parts(&self, column: usize) -> impl Iterator<Item = &str> {
        parts_of(&self.fields[column]).iter().map(|part| part.name.as_str())
    }

    /// Whether each cell of a column is a whole file with its name.
    pub fn holds_files(&self, column: usize) -> bool {
        let is_bytes = |part: &Field| part.name == BYTES && part.dtype == ArrowDataType::BinaryView;
        parts_of(&self.fields[column]).iter().any(is_bytes)
    }

    /// A column as a text table would hold it. One that holds files gives their names.
    pub(crate) fn written(&self, column: usize) -> Result<Vec<String>> {
        let part = self.holds_files(column).then_some(NAME);
        let mut texts = Vec::new();
        for (group, metadata) in self.metadata.row_groups.iter().enumerate() {
            if part.is_some() && !self.parts(column).any(|own| own == NAME) {
                texts.resize(texts.len() + metadata.num_rows(), String::new());
                continue;
            }
            for array in self.arrays(group, column, part)? {
                texts.extend(decoding(&self.path, || Ok::<_, Error>(cells::written(&*array)))?);
            }
        }
        Ok(texts)
    }

    /// Gives `visit` each row's number, from 0, and its file, in a column that
    /// [holds files](Self::holds_files). One row group is in memory at a time.
    pub fn for_each_file(
        &self,
        column: usize,
        mut visit: impl FnMut(usize, Option<&[u8]>) -> Result<()>,
    ) -> Result<()> {
        let mut rows = 0..;
        for group in 0..self.metadata.row_groups.len() {
            for array in self.arrays(group, column, Some(BYTES))? {
                let files = typed::<BinaryViewArray>(&*array).expect("the column holds files");
                files.iter().zip(&mut rows).try_for_each(|(bytes, row)| visit(row, bytes))?;
            }
        }
        Ok(())
    }

    /// A column, in one or more pieces for each row group.
    pub(super) fn column(&self, column: usize) -> Result<Vec<Box<dyn Array>>> {
        let groups = (0..self.metadata.row_groups.len()).map(|own| self.arrays(own, column, None));
        Ok(groups.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// One row group of a column, or of only one `part` of a struct column.
    fn arrays(
        &self,
        group: usize,
        column: usize,
        part: Option<&str>,
    ) -> Result<Vec<Box<dyn Array>>> {
        let (group, mut field) = (&self.metadata.row_groups[group], self.fields[column].clone());
        let is_wanted = |name: &str| part.is_none_or(|part| part == name);
        if let ArrowDataType::Struct(parts) = &mut field.dtype {
            parts.retain(|own| is_wanted(&own.name));
        }
        decoding(&self.path, || -> std::result::Result<_, Box<dyn std::error::Error>> {
            let (mut pages, mut kinds) = (Vec::new(), Vec::new());
            for chunk in group.columns_under_root_iter(&field.name).into_iter().flatten() {
                let leaf = chunk.descriptor();
                if leaf.path_in_schema.get(1).is_none_or(|name| is_wanted(name)) {
                    let bytes = Cursor::new(self.bytes(chunk.byte_range())?);
                    let reader = PageReader::new(bytes, chunk, Vec::new(), usize::MAX);
                    pages.push(BasicDecompressor::new(reader, Vec::new()));
                    kinds.push(&leaf.descriptor.primitive_type);
                }
            }
            let (mut arrays, _) = column_iter_to_arrays(pages, kinds, field, None)?;
            if arrays.iter().map(|array| array.len()).sum::<usize>() != group.num_rows() {
                return Err("a column has too few or too many rows".into());
            }
            for array in arrays.iter_mut().filter(|_| part.is_some()) {
                *array = typed::<StructArray>(&**array).ok_or("not a struct")?.values()[0].clone();
            }
            Ok(arrays)
        })
    }

    fn bytes(&self, range: Range<u64>) -> io::Result<Buffer<u8>> {
        let cut_short = || io::Error::other("a column lies past the end of the file");
        if let Some(all) = &self.in_memory {
            let range = range.start as usize..range.end as usize;
            all.get(range.clone()).ok_or_else(cut_short)?;
            return Ok(all.clone().sliced(range));
        }
        let mut file = File::open(&self.path)?;
        if range.end > file.metadata()?.len() {
            return Err(cut_short());
        }
        let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
        file.seek(SeekFrom::Start(range.start))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// Only the schema that Arrow adds to a file tells polars of 16-bit floats and of durations.
fn restore_arrow_types(fields: &mut [Field], metadata: &FileMetadata) {
    use ArrowDataType::{Duration, FixedSizeBinary, Float16, Int64};
    if !fields.iter().any(|field| matches!(field.dtype, FixedSizeBinary(2) | Int64)) {
        return;
    }
    let added = infer_schema(metadata).unwrap_or_default();
    for field in fields {
        if let Some(kind @ (Float16 | Duration(_))) = added.get(&field.name).map(|own| &own.dtype) {
            field.dtype = kind.clone();
        }
    }
}

fn parts_of(field: &Field) -> &[Field] {
    match &field.dtype {
        ArrowDataType::Struct(parts) => parts,
        _ => &[],
    }
}

/// Turns whatever goes wrong in the decoder into an error about the file. It panics on some
/// damaged files.
fn decoding<T, Cause: Display>(
    path: &Path,
    work: impl FnOnce() -> std::result::Result<T, Cause>,
) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(decoded)) => return Ok(decoded),
        // Further lines advise on polars' Python options.
        Ok(Err(cause)) => cause.to_string().lines().next().unwrap_or_default().to_owned(),
        Err(_) => "its content is damaged".to_owned(),
    };
    let error = Error::input(format!("it cannot be read as Parquet: {cause}"));
    if path.as_os_str().is_empty() {
        return Err(error);
    }
    Err(error.in_file(path).help("download or save it again"))
}
