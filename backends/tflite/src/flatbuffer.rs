//! Bounds-checked views into a FlatBuffer. `None` always means that the file is damaged.
//!
//! The `flatbuffers` crate is only safe with the whole generated schema, and cannot edit in place.

use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Table<'a> {
    bytes: &'a [u8],
    at: usize,
    vtable: &'a [u8],
}

/// A field that holds a vector; one that the file leaves out is empty.
#[derive(Clone)]
pub struct Vector<'a> {
    bytes: &'a [u8],
    /// Where the offset that leads to the vector is stored.
    pub field: usize,
    /// The elements' bytes. Their count is in the four bytes before.
    pub range: Range<usize>,
}

fn read<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn follow(bytes: &[u8], at: usize) -> Option<usize> {
    at.checked_add(u32::from_le_bytes(read(bytes, at)?) as usize)
}

impl<'a> Table<'a> {
    /// The table that the offset at `offset` leads to; 0 gives the root.
    pub fn at_offset(bytes: &'a [u8], offset: usize) -> Option<Self> {
        let at = follow(bytes, offset)?;
        let start = at.checked_add_signed(-(i32::from_le_bytes(read(bytes, at)?) as isize))?;
        let vtable = bytes.get(start..)?.get(..u16::from_le_bytes(read(bytes, start)?).into())?;
        bytes.get(at..)?.get(..u16::from_le_bytes(read(vtable, 2)?).into())?;
        Some(Self { bytes, at, vtable })
    }

    fn place(&self, field: usize) -> Option<usize> {
        let offset = u16::from_le_bytes(read(self.vtable, 4 + 2 * field)?);
        (offset != 0).then(|| self.at + usize::from(offset))
    }

    /// A scalar's bytes, which are zero if the file leaves it out.
    pub fn scalar<const N: usize>(&self, field: usize) -> Option<[u8; N]> {
        self.place(field).map_or(Some([0; N]), |at| read(self.bytes, at))
    }

    pub fn index(&self, field: usize) -> Option<usize> {
        Some(u32::from_le_bytes(self.scalar(field)?) as usize)
    }

    /// A nested table, which has no fields if the file leaves it out.
    pub fn table(&self, field: usize) -> Option<Self> {
        self.place(field)
            .map_or(Some(Self { vtable: &[], ..*self }), |at| Self::at_offset(self.bytes, at))
    }

    pub fn vector(&self, field: usize, element_size: usize) -> Option<Vector<'a>> {
        let Some(field) = self.place(field) else {
            return Some(Vector { bytes: self.bytes, field: 0, range: 0..0 });
        };
        let at = follow(self.bytes, field)?;
        let size =
            (u32::from_le_bytes(read(self.bytes, at)?) as usize).checked_mul(element_size)?;
        self.bytes.get(at + 4..)?.get(..size)?;
        Some(Vector { bytes: self.bytes, field, range: at + 4..at + 4 + size })
    }

    pub fn text(&self, field: usize) -> Option<&'a str> {
        str::from_utf8(self.vector(field, 1)?.data()).ok()
    }

    /// A vector of numbers, each as its bytes.
    pub fn numbers<const N: usize>(&self, field: usize) -> Option<&'a [[u8; N]]> {
        Some(self.vector(field, N)?.data().as_chunks().0)
    }

    pub fn tables(&self, field: usize) -> Option<Vec<Self>> {
        self.vector(field, 4)?
            .range
            .step_by(4)
            .map(|offset| Self::at_offset(self.bytes, offset))
            .collect()
    }
}

impl<'a> Vector<'a> {
    pub fn data(&self) -> &'a [u8] {
        &self.bytes[self.range.clone()]
    }
}

/// Overwrites 32-bit words from `at` on.
pub fn overwrite(bytes: &mut [u8], at: usize, words: &[usize]) {
    for (place, &word) in bytes[at..].as_chunks_mut().0.iter_mut().zip(words) {
        *place = (word as u32).to_le_bytes();
    }
}
