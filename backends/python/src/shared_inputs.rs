//! Memory that a worker reads its inputs from. A pipe would copy them twice more, and pass the
//! processor back and forth while it did.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use memmap2::MmapMut;
use tempfile::TempPath;

pub struct SharedInputs {
    /// Declared first, since Windows cannot delete a file that is mapped.
    memory: Option<MmapMut>,
    file: File,
    path: TempPath,
}

impl SharedInputs {
    pub fn new() -> io::Result<Self> {
        let (file, path) = tempfile::NamedTempFile::with_prefix("chorus-inputs-")?.into_parts();
        Ok(Self { memory: None, file, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&mut self, inputs: &[f32]) -> io::Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(inputs);
        let memory = match self.memory.take() {
            Some(memory) if memory.len() >= bytes.len() => memory,
            too_small => {
                drop(too_small);
                self.grow(bytes.len().next_power_of_two() as u64)?
            }
        };
        self.memory.insert(memory)[..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn grow(&mut self, length: u64) -> io::Result<MmapMut> {
        // Written zeros make a full disk an error now. A sparse file would end the process later.
        let missing = length.saturating_sub(self.file.seek(SeekFrom::End(0))?);
        io::copy(&mut io::repeat(0).take(missing), &mut self.file)?;
        // SAFETY: only this value writes to the file, and the worker reads it only during a call.
        unsafe { MmapMut::map_mut(&self.file) }
    }
}
