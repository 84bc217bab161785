//! PyTorch and safetensors checkpoints.

#![no_main]

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// The first byte of a pickle.
const PROTOCOL_OPCODE: u8 = 0x80;

/// A checkpoint around a pickle, since no change inside an archive would get past its checksums.
fn archive_of(pickle: &[u8]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let storages = (0..8).map(|index| (format!("model/data/{index}"), &[0x3c; 512][..]));
    for (name, content) in storages.chain([("model/data.pkl".to_owned(), pickle)]) {
        archive.start_file(name, stored).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = match bytes {
        [PROTOCOL_OPCODE, 2..=5, ..] => archive_of(bytes),
        _ => bytes.to_vec(),
    };
    let path = chorus_fuzz::write_file("model.pt", &file);
    if chorus_graph::read_arrays(&path).is_ok() {
        _ = chorus_graph::recognise(&path);
    }
});
