//! Sixteen channels at a time, in forms that compile to whole vector registers.

use std::ops::{Deref, DerefMut};

/// Channels that are worked on together.
pub const LANES: usize = 16;

pub type Lanes = [f32; LANES];

pub const ZERO: Lanes = [0.0; LANES];

/// The result of `value` for each lane.
#[inline(always)]
pub fn lanes(value: impl Fn(usize) -> f32) -> Lanes {
    let mut all = ZERO;
    for (lane, slot) in all.iter_mut().enumerate() {
        *slot = value(lane);
    }
    all
}

/// In a loop's body, this stops the compiler from vectorising across the loop instead of across lanes.
#[inline(always)]
pub fn no_loop_vectorisation() {
    std::hint::black_box(());
}

/// Fills the last group with zeros.
pub fn grouped(values: &[f32]) -> Vec<Lanes> {
    values.chunks(LANES).map(|group| lanes(|i| group.get(i).copied().unwrap_or(0.0))).collect()
}

/// Lanes that each fill one cache line.
#[derive(Default)]
pub struct Aligned {
    values: Vec<f32>,
    start: usize,
    length: usize,
}

impl Aligned {
    pub fn zeros(length: usize) -> Self {
        let values = vec![0.0; (length + 1) * LANES];
        Self { start: values.as_ptr().align_offset(size_of::<Lanes>()).min(LANES), values, length }
    }

    /// The first `length` lanes, growing the buffer if need be. They are not cleared.
    pub fn reuse(&mut self, length: usize) -> &mut [Lanes] {
        if self.length < length {
            *self = Self::zeros(length);
        }
        &mut self[..length]
    }
}

impl Deref for Aligned {
    type Target = [Lanes];

    fn deref(&self) -> &[Lanes] {
        &self.values[self.start..].as_chunks().0[..self.length]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [Lanes] {
        &mut self.values[self.start..].as_chunks_mut().0[..self.length]
    }
}
