//! FLAC files with blocks of varying size from before the format had a flag for them
//! (RFC 9639, appendix B.1). Their frames carry a sample's number in place of their own.

use chorus_core::Result;

use super::source::AudioFile;

/// Symphonia reads such a file once it is told that every block has the largest size.
pub(super) struct OldBlocks {
    /// The file up to the end of the smallest and the largest block size.
    opening: [u8; 12],
    /// Known from the second frame.
    numbers_samples: Option<bool>,
}

impl OldBlocks {
    /// `None` for any other FLAC file.
    pub fn of(source: &mut AudioFile) -> Result<Option<Self>> {
        let Some(&(mut opening)) = source.opening().first_chunk::<12>() else { return Ok(None) };
        if opening[8..10] == opening[10..] {
            return Ok(None);
        }
        let mut position = 4;
        while let [kind, a, b, c] = source.bytes_at(position, 4)?[..] {
            position += 4 + u64::from(u32::from_be_bytes([0, a, b, c]));
            let is_last_metadata = kind & 0x80 != 0;
            if is_last_metadata {
                break;
            }
        }
        opening.copy_within(10.., 8);
        let lacks_flag = source.bytes_at(position, 2)? == [0xFF, 0xF8];
        Ok(lacks_flag.then_some(Self { opening, numbers_samples: None }))
    }

    pub fn opening(&self) -> Vec<u8> {
        self.opening.to_vec()
    }

    /// A frame's first sample, from the timestamp that symphonia gives it: its number times the
    /// block size. Some encoders only count a short last block in the sizes, and number as usual.
    pub fn first_sample(&mut self, timestamp: i64) -> i64 {
        let block = u16::from_be_bytes([self.opening[10], self.opening[11]]);
        let number = timestamp / i64::from(block.max(1));
        if number > 0 && *self.numbers_samples.get_or_insert(number >= 16) {
            number
        } else {
            timestamp
        }
    }
}
