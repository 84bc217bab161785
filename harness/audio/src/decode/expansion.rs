//! Time expansion: bat recorders save ultrasound under a lower sample rate, so that it plays slowly
//! enough to be heard, and say so in their metadata.

use chorus_core::{Error, Result};

/// No recorder samples faster, so a factor that leads past this has been undone already.
const MAX_RECORDING_RATE: f64 = 1e6;
const HELP: &str =
    "mend the metadata, so that `Samplerate` is `TE` times the rate in the WAV header";

/// The bodies of a WAV file's `guan` and `wamd` chunks. Either may be empty.
#[derive(Default)]
pub(super) struct Metadata {
    pub guano: Vec<u8>,
    pub wamd: Vec<u8>,
    /// Where each `LIST` chunk's body starts, and its size. Decoding has no use for them.
    pub lists: Vec<(u64, u64)>,
}

impl Metadata {
    /// The rate at which `frames` were recorded, given the one in the WAV header.
    ///
    /// In GUANO, `TE` is the factor, `Samplerate` the header's rate times it, and `Length` the real
    /// duration. Editors keep these as they were while they resample or speed up, so where the
    /// first two disagree, the length decides.
    pub fn real_rate(&self, stored_rate: u32, frames: Option<u64>) -> Result<u32> {
        let (stored, factor) = (f64::from(stored_rate), self.factor()?);
        let number = |key| self.field(key).and_then(|text| positive(&text));
        let fits_length = |rate: f64| {
            number("Length").zip(frames).is_some_and(|(length, frames)| {
                (frames as f64 / rate - length).abs() <= (0.02 * length).max(0.005)
            })
        };
        let expanded = stored * factor;
        let real = match number("Samplerate") {
            Some(stated) if factor == 1.0 => {
                let is_slowed =
                    stated >= 2.0 * stored && fits_length(stated) && !fits_length(stored);
                if is_slowed { stated } else { stored }
            }
            // The header's rate is a whole number, and so may have been rounded.
            Some(stated) if (stated - expanded).abs() < factor => stated,
            _ if expanded > MAX_RECORDING_RATE => stored,
            None => expanded,
            Some(_) if fits_length(expanded) => expanded,
            Some(stated) if stated != stored && fits_length(stated) => stated,
            Some(stated) => {
                return Err(Error::input(format!(
                    "the true pitch is unclear: the header gives {stored} Hz, and the metadata a time expansion of {factor} and a `Samplerate` of {stated} Hz"
                ))
                .help(HELP));
            }
        };
        Ok(real.round() as u32)
    }

    fn factor(&self) -> Result<f64> {
        let parse = |text: String| {
            positive(&text).ok_or_else(|| {
                Error::input(format!("the GUANO time expansion `{text}` is not a positive number"))
                    .help(HELP)
            })
        };
        let guano = self.field("TE").filter(|text| !text.is_empty() && text != "0");
        match (guano.map(parse).transpose()?, self.wamd_factor()) {
            (Some(guano), Some(wamd)) if guano != wamd => Err(Error::input(format!(
                "the time expansion is {guano} in the GUANO metadata and {wamd} in Wildlife Acoustics'"
            ))
            .help("mend or remove the one that is wrong")),
            (guano, wamd) => Ok(guano.or(wamd).unwrap_or(1.0)),
        }
    }

    /// GUANO is lines of `key: value`, padded with blanks or zeros.
    pub fn field(&self, key: &str) -> Option<String> {
        let is_blank = |letter: char| letter.is_whitespace() || letter == '\0';
        String::from_utf8_lossy(&self.guano).lines().find_map(|line| {
            let (name, value) = line.split_once(':')?;
            (name.trim_matches(is_blank) == key).then(|| value.trim_matches(is_blank).to_owned())
        })
    }

    fn wamd_factor(&self) -> Option<f64> {
        const TIME_EXPANSION: u16 = 0x0F;
        let factor = u16::from_le_bytes(*self.wamd_entry(TIME_EXPANSION)?.first_chunk()?);
        (factor > 0).then_some(factor.into())
    }

    /// Each entry of `wamd` is a 16-bit id, a 32-bit length and a value, all little-endian.
    pub fn wamd_entry(&self, id: u16) -> Option<&[u8]> {
        let mut rest = &self.wamd[..];
        loop {
            let (&[low, high, a, b, c, d], after) = rest.split_first_chunk()?;
            let (value, after) =
                after.split_at_checked(u32::from_le_bytes([a, b, c, d]) as usize)?;
            if u16::from_le_bytes([low, high]) == id {
                return Some(value);
            }
            rest = after;
        }
    }
}

fn positive(text: &str) -> Option<f64> {
    text.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0)
}
