//! The memory of an input or an output, which LiteRT reads and writes in place.

use chorus_core::Result;

use crate::api::{Api, Handle, Owned, RankedTensorType};

/// After an operator that takes its shape from the input's, LiteRT knows the output's size only once
/// it has written it, and until then gives the shape in the file. Untouched pages cost nothing.
const SPARE_BYTES: usize = 64 << 20;

const ALIGNMENT: usize = 64;

pub struct Buffer {
    /// Dropped before the memory that it wraps.
    handle: Owned,
    memory: Vec<u8>,
    start: usize,
}

impl Buffer {
    pub fn new(api: &Api, kind: &RankedTensorType, batch: usize) -> Result<Self> {
        // The shape in the file may be that for a batch of one.
        let rows = kind.layout.shape().next().unwrap_or(1).max(batch);
        let values = rows * kind.layout.shape().skip(1).product::<usize>();
        let size = values * size_of::<f64>() + SPARE_BYTES;
        let mut memory = vec![0; size + ALIGNMENT];
        let start = memory.as_ptr().align_offset(ALIGNMENT);
        // SAFETY: `size` bytes follow `start`, and they stay where they are while the handle lives.
        let wrap = |handle| unsafe {
            (api.wrap_memory)(kind, memory.as_mut_ptr().add(start), size, None, handle)
        };
        Ok(Self { handle: Owned::new(api.destroy_buffer, "making a buffer", wrap)?, memory, start })
    }

    pub fn handle(&self) -> Handle {
        self.handle.0
    }

    pub fn bytes(&mut self, size: usize) -> &mut [u8] {
        &mut self.memory[self.start..][..size]
    }
}
