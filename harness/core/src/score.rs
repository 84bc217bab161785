//! A probability in 32 bits that keeps its order at both ends.

use std::fmt::{self, Display};
use std::hint::select_unpredictable as select;
use std::num::ParseFloatError;
use std::str::FromStr;

/// A probability, held as its distance from the nearer of 0 and 1.
///
/// An `f32` rounds every logit above 17 to 1 and every logit below -104 to 0, which turns a ranking
/// into ties. A score has an `f32`'s precision on both sides and an `f64`'s range, and holds each
/// `f32` from 0 to 1 exactly. Scores compare as integers. To calculate with one, work out both
/// sides of the result, and give them to [`from_sides`](Self::from_sides).
///
/// Zero means that a system does not name the class. No activation rounds to it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Score(u32);

// A side's code is the leading bits of its `f64`: 23 bits of the fraction down to 2^-160, and 19
// below that, where neighbouring `f32` logits are further apart still.
const FINE_SHIFT: u32 = 29;
const COARSE_SHIFT: u32 = 33;
const FINE_FROM: f64 = f64::from_bits((1023 - 160) << 52);
const FINE_OFFSET: u64 = (1023 - 160) * ((1 << 23) - (1 << 19));
const HALF: u32 = ((1022 << 23) - FINE_OFFSET) as u32;
/// The code of a side that is a normal `f32` is its bits plus this.
const F32_OFFSET: u32 = HALF - 0.5f32.to_bits();
/// Nearer to 1 than this, a logarithm is taken from two terms of its series.
const NEAR_ONE: f64 = 1e-5;

#[inline(always)]
fn encode(side: f64) -> u32 {
    let side = if side > 0.0 { side } else { 0.0 };
    let rounded = |shift: u32| (side.to_bits() + (1 << (shift - 1))) >> shift;
    let fine = rounded(FINE_SHIFT).wrapping_sub(FINE_OFFSET);
    (select(side >= FINE_FROM, fine, rounded(COARSE_SHIFT)) as u32).min(HALF)
}

#[inline(always)]
fn decode(code: u32) -> f64 {
    let code = u64::from(code);
    let fine = f64::from_bits((code + FINE_OFFSET) << FINE_SHIFT);
    if fine >= FINE_FROM { fine } else { f64::from_bits(code << COARSE_SHIFT) }
}

/// `exp` of a number up to 0. Below -512 it falls ever more slowly, so that it keeps the order of
/// its arguments where the true value would soon round to zero.
#[inline]
pub(crate) fn exp_in_order(exponent: f64) -> f64 {
    const KNEE: f64 = -512.0;
    if exponent >= KNEE || !exponent.is_finite() {
        return exponent.exp();
    }
    (KNEE - 16.0 * (exponent / KNEE).ln()).max(-705.0).exp()
}

impl Score {
    pub const ZERO: Self = Self(0);
    pub const HALF: Self = Self(HALF);
    pub const ONE: Self = Self(2 * HALF);

    /// A value outside 0 to 1 is clamped.
    #[inline(always)]
    pub fn new(probability: f64) -> Self {
        Self::from_sides(probability, 1.0 - probability)
    }

    /// From a probability and 1 minus it, of which the smaller is kept.
    #[inline(always)]
    pub fn from_sides(probability: f64, complement: f64) -> Self {
        let is_high = complement < probability;
        let code = encode(if is_high { complement } else { probability });
        Self(if is_high { 2 * HALF - code } else { code })
    }

    /// The score whose natural logarithm this is.
    #[inline]
    pub fn from_ln(ln: f64) -> Self {
        let probability = exp_in_order(ln);
        let complement = select(ln > -NEAR_ONE, -ln - ln * ln / 2.0, 1.0 - probability);
        Self::from_sides(probability, complement)
    }

    /// The sigmoid.
    #[inline]
    pub fn from_logit(logit: f32) -> Self {
        let distance = logit.abs();
        let side = if distance < 80.0 {
            (1.0 / (1.0 + distance.exp())).to_bits() + F32_OFFSET
        } else {
            encode(exp_in_order(-f64::from(distance)))
        };
        Self(select(logit > 0.0, 2 * HALF - side, side))
    }

    /// Fills `shares` with each weight over the sum of all, or with zeros if that is zero.
    pub fn share_out(weights: &[f64], shares: &mut [Self]) {
        // The rest of a weight that is nearly the whole cannot be found by subtraction.
        let (mut largest, mut rest) = (0.0, 0.0);
        for &weight in weights {
            let is_larger = weight > largest;
            rest += if is_larger { largest } else { weight };
            largest = if is_larger { weight } else { largest };
        }
        if largest == 0.0 {
            return shares.fill(Self::ZERO);
        }
        let unit = (largest + rest).recip();
        for (share, &weight) in shares.iter_mut().zip(weights) {
            *share = Self::from_sides(weight * unit, (largest - weight + rest) * unit);
        }
    }

    /// The lowest score that reaches `threshold`. One that rounds to it in 32 bits does, so that
    /// 0.8 in a table reaches 0.8 in a suite. Zero reaches no threshold.
    #[inline]
    pub fn lowest_reaching(threshold: f32) -> Self {
        let below = if threshold > 0.5 { threshold.next_down() } else { threshold };
        Self::new(f64::from(below).midpoint(threshold.into())).max(Self::ZERO.next_up())
    }

    /// The probability, and 1 minus it.
    #[inline(always)]
    pub fn sides(self) -> (f64, f64) {
        let side = decode(self.0.min(2 * HALF - self.0));
        if self.0 > HALF { (1.0 - side, side) } else { (side, 1.0 - side) }
    }

    /// The probability, which rounds to 1 above a logit of 37.
    #[inline(always)]
    pub fn value(self) -> f64 {
        self.sides().0
    }

    /// For showing and for training, never for ranking.
    #[inline(always)]
    pub fn to_f32(self) -> f32 {
        self.value() as f32
    }

    /// For a column of 64-bit floats. Scores within 1e-12 of 1 are spread over the 8,192 floats
    /// there by the logarithm of their logits, so that they stay in order.
    #[inline]
    pub fn to_ordered_f64(self) -> f64 {
        const STEP: f64 = f64::EPSILON / 2.0;
        const STEPS: f64 = 8192.0;
        let (probability, complement) = self.sides();
        if complement >= STEPS * STEP || complement == 0.0 {
            return probability;
        }
        let beyond = |side: f64| (side.ln() / (STEPS * STEP).ln()).ln();
        1.0 - STEP * (STEPS * (1.0 - beyond(complement) / beyond(f64::MIN_POSITIVE))).max(1.0)
    }

    /// 1 minus the score, exactly.
    #[inline(always)]
    pub fn complement(self) -> Self {
        Self(2 * HALF - self.0)
    }

    #[inline]
    pub fn ln(self) -> f64 {
        let (probability, complement) = self.sides();
        select(complement < NEAR_ONE, -complement - complement * complement / 2.0, probability.ln())
    }

    /// The difference, which stays exact where both scores are near 1.
    #[inline(always)]
    pub fn minus(self, other: Self) -> f64 {
        let (own, other) = (self.sides(), other.sides());
        if self.0 > HALF { other.1 - own.1 } else { own.0 - other.0 }
    }

    /// The next score up; 1 has none, and stays.
    pub fn next_up(self) -> Self {
        Self(self.0 + 1).min(Self::ONE)
    }

    /// An integer that sorts as the score does, from 0 for zero.
    #[inline(always)]
    pub fn order(self) -> u32 {
        self.0
    }

    /// The reverse of [`order`](Self::order).
    #[inline(always)]
    pub fn from_order(order: u32) -> Self {
        Self(order).min(Self::ONE)
    }

    /// The `f32` that is this very score, if there is one.
    #[inline]
    pub fn exact_f32(self) -> Option<f32> {
        Some(self.to_f32()).filter(|rounded| Self::from(*rounded) == self)
    }
}

impl From<f32> for Score {
    #[inline(always)]
    fn from(probability: f32) -> Self {
        Self::new(probability.into())
    }
}

/// Turns the decimals of a fraction, which must not end in 0, into those of 1 minus it.
fn complement_decimals(decimals: &str) -> String {
    let digit = |(place, digit): (usize, u8)| {
        char::from(b'9' - (digit - b'0') + u8::from(place + 1 == decimals.len()))
    };
    decimals.bytes().enumerate().map(digit).collect()
}

/// A decimal number that parses back to this score, with as many nines as that takes.
impl Display for Score {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let side = decode(self.0.min(2 * HALF - self.0));
        if side == 0.0 {
            return write!(formatter, "{:?}", self.value());
        }
        let text = if side >= f32::MIN_POSITIVE.into() {
            format!("{:e}", side as f32)
        } else {
            format!("{side:.8e}")
        };
        if self.0 <= HALF {
            return formatter.write_str(&text);
        }
        let (digits, exponent) = text.split_once("e-").ok_or(fmt::Error)?;
        let nines = exponent.parse::<usize>().map_err(|_| fmt::Error)? - 1;
        let decimals = "0".repeat(nines) + digits.replace('.', "").trim_end_matches('0');
        write!(formatter, "0.{}", complement_decimals(&decimals))
    }
}

impl fmt::Debug for Score {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, formatter)
    }
}

/// Reads every digit of a number such as `0.99999999999999999987`, which an `f64` rounds to 1.
impl FromStr for Score {
    type Err = ParseFloatError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let probability: f64 = text.parse()?;
        let is_plain = |decimals: &&str| decimals.bytes().all(|byte| byte.is_ascii_digit());
        match text.strip_prefix("0.").filter(|_| probability > 0.5).filter(is_plain) {
            Some(decimals) => {
                let complement = complement_decimals(decimals.trim_end_matches('0'));
                Ok(Self::from_sides(probability, format!("0.{complement}").parse()?))
            }
            None => Ok(Self::new(probability)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From -1e6 to 1e6, each 1% further from zero than the last.
    fn logits() -> Vec<f32> {
        let distances = || (0..1850).map(|step| 0.01 * 1.01f32.powi(step));
        distances().rev().map(|distance| -distance).chain(distances()).collect()
    }

    #[test]
    fn every_logit_keeps_its_place_between_zero_and_one() {
        let scores = logits().into_iter().map(Score::from_logit);
        let scores: Vec<Score> =
            [Score::ZERO].into_iter().chain(scores).chain([Score::ONE]).collect();
        assert!(scores.is_sorted_by(|a, b| a < b));
        for logit in [18f32, 25.0, 79.99999, 120.0, 400.0, -18.0, -80.0, -120.0, -400.0] {
            assert!(Score::from_logit(logit) < Score::from_logit(logit.next_up()), "{logit}");
            let (probability, complement) = Score::from_logit(logit).sides();
            assert!(((probability / complement).ln() - f64::from(logit)).abs() < 2e-6, "{logit}");
        }
    }

    #[test]
    fn an_f32_is_held_exactly() {
        for bits in (0..=1f32.to_bits()).step_by(9973).chain([1, 1f32.to_bits()]) {
            let probability = f32::from_bits(bits);
            assert_eq!(Score::from(probability).value(), f64::from(probability));
        }
    }

    #[test]
    fn text_gives_the_score_back() {
        for score in (0..=2 * HALF).step_by(199_999).map(Score).chain([Score::HALF, Score::ONE]) {
            assert_eq!(score.to_string().parse(), Ok(score));
        }
        let written = [0.0, 0.75, 0.9, 0.999_999_999_95, 1.0].map(|p| Score::new(p).to_string());
        assert_eq!(written[..3], ["0.0", "0.75", "0.9"]);
        assert!(written[3].starts_with("0.9999999999") && written[4] == "1.0");
    }

    #[test]
    fn a_column_of_f64_keeps_the_order() {
        let scores =
            logits().into_iter().filter(|logit| logit.abs() < 500.0).map(Score::from_logit);
        let stored: Vec<f64> = scores.clone().map(Score::to_ordered_f64).collect();
        assert!(stored.iter().map(|value| Score::new(*value)).is_sorted_by(|a, b| a < b));
        assert!(scores.zip(stored).all(|(score, value)| (score.value() - value).abs() < 1e-12));
    }

    #[test]
    fn a_number_reaches_itself_as_a_threshold_in_either_width() {
        for thousandths in 1..=1000 {
            let written = f64::from(thousandths) / 1000.0;
            let lowest = Score::lowest_reaching(written as f32);
            assert!(Score::new(written) >= lowest && Score::from(written as f32) >= lowest);
            assert!(Score::from((written as f32).next_down()) < lowest, "{written}");
        }
        assert!(Score::ZERO < Score::lowest_reaching(0.0));
    }
}
