//! One column of one row group, as plain data pages.

use std::cell::RefCell;
use std::io;

use polars_parquet_format::thrift::protocol::TCompactOutputProtocol;
use polars_parquet_format::{CompressionCodec, DataPageHeader, Encoding, PageHeader, PageType};
use zstd::bulk::Compressor;

use super::too_large;
use crate::Cells;

/// A page ends once its values take this much.
const PAGE_BYTES: usize = 1 << 20;
/// Higher levels take several times as long, and find little more in scores.
const ZSTD_LEVEL: i32 = 1;

/// The bytes of a column's pages in one row group, with their headers.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct ChunkSize {
    pub stored: i64,
    pub uncompressed: i64,
}

/// 32-bit scores are close to random bits: compressing them costs time and saves little.
pub(super) fn codec(cells: &Cells<'_>) -> CompressionCodec {
    match cells {
        Cells::Scores(_) => CompressionCodec::UNCOMPRESSED,
        _ => CompressionCodec::ZSTD,
    }
}

pub(super) fn encode(cells: &Cells<'_>) -> io::Result<(Vec<u8>, ChunkSize)> {
    let mut pages = Pages { codec: codec(cells), bytes: Vec::new(), uncompressed: 0 };
    match cells {
        Cells::Text(cells) => pages.add(
            cells,
            |_| true,
            |text, values| {
                values.extend((text.len() as u32).to_le_bytes());
                values.extend(text.as_bytes());
            },
        ),
        Cells::Numbers(cells) => pages.add(
            cells,
            |number| !number.is_nan(),
            |number, values| values.extend(number.to_le_bytes()),
        ),
        Cells::Scores(cells) => {
            pages.add(cells, |_| true, |score, values| values.extend(score.to_le_bytes()))
        }
        Cells::Probabilities(cells) => pages.add(
            cells,
            |_| true,
            |score, values| values.extend(score.to_ordered_f64().to_le_bytes()),
        ),
        Cells::Counts(cells) => {
            pages.add(cells, |_| true, |count, values| values.extend(count.to_le_bytes()))
        }
    }?;
    let size =
        ChunkSize { stored: pages.bytes.len() as i64, uncompressed: pages.uncompressed as i64 };
    Ok((pages.bytes, size))
}

struct Pages {
    codec: CompressionCodec,
    bytes: Vec<u8>,
    uncompressed: usize,
}

impl Pages {
    /// `write` appends a cell that `is_present` to a page's values. The others are null.
    fn add<T>(
        &mut self,
        mut cells: &[T],
        is_present: impl Fn(&T) -> bool,
        write: impl Fn(&T, &mut Vec<u8>),
    ) -> io::Result<()> {
        while !cells.is_empty() {
            let mut values = Vec::with_capacity(PAGE_BYTES.min(size_of::<f64>() * cells.len()));
            let mut count = 0;
            while count < cells.len() && values.len() < PAGE_BYTES {
                if is_present(&cells[count]) {
                    write(&cells[count], &mut values);
                }
                count += 1;
            }
            let mut page = definition_levels(&cells[..count], &is_present);
            page.extend(values);
            self.add_page(page, count)?;
            cells = &cells[count..];
        }
        Ok(())
    }

    fn add_page(&mut self, page: Vec<u8>, cells: usize) -> io::Result<()> {
        let number = |count: usize| i32::try_from(count).map_err(|_| too_large("a cell"));
        let length = page.len();
        let stored = if self.codec == CompressionCodec::ZSTD { compress(&page)? } else { page };
        let header = PageHeader {
            type_: PageType::DATA_PAGE,
            uncompressed_page_size: number(length)?,
            compressed_page_size: number(stored.len())?,
            crc: None,
            data_page_header: Some(DataPageHeader {
                num_values: number(cells)?,
                encoding: Encoding::PLAIN,
                definition_level_encoding: Encoding::RLE,
                repetition_level_encoding: Encoding::RLE,
                statistics: None,
            }),
            index_page_header: None,
            dictionary_page_header: None,
            data_page_header_v2: None,
        };
        let before = self.bytes.len();
        let mut protocol = TCompactOutputProtocol::new(&mut self.bytes);
        header.write_to_out_protocol(&mut protocol).map_err(io::Error::other)?;
        self.uncompressed += self.bytes.len() - before + length;
        self.bytes.extend(stored);
        Ok(())
    }
}

/// Which cells are present, as runs of 1 or 0 after their length in bytes.
fn definition_levels<T>(cells: &[T], is_present: impl Fn(&T) -> bool) -> Vec<u8> {
    let mut runs = Vec::new();
    for run in cells.chunk_by(|a, b| is_present(a) == is_present(b)) {
        // Twice the run's length, seven bits at a time.
        let mut header = 2 * run.len();
        while header >= 0x80 {
            runs.push(header as u8 | 0x80);
            header >>= 7;
        }
        runs.extend([header as u8, is_present(&run[0]).into()]);
    }
    [&(runs.len() as u32).to_le_bytes()[..], &runs].concat()
}

fn compress(page: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        /// Making one costs more than compressing a small page.
        static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    }
    COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.set_compression_level(ZSTD_LEVEL)?;
        compressor.compress(page)
    })
}
