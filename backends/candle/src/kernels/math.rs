//! Activations and row normalisations, written without branches or calls so that they vectorise.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E};

use multiversion::multiversion;

use crate::plan::Unary;

/// Independent partial results in a fold: enough to fill two of the widest registers.
const PARTS: usize = 32;

/// Coefficients run from the highest power down.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    coefficients[1..].iter().fold(coefficients[0], |sum, coefficient| sum * x + coefficient)
}

/// Relative error below 4e-7. It saturates at e^-60 and e^60, so that neither its result nor a
/// product with it is a subnormal number, which many processors handle slowly.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest integer, plus the exponent's bias, in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    // ln 2 in two parts, the first with few enough bits that its multiples are exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let x = x.clamp(-60.0, 60.0);
    let shifted = x * LOG2_E + ROUNDER;
    let power = shifted - ROUNDER;
    let rest = x - power * LN_2[0] - power * LN_2[1];
    polynomial(rest, [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0])
        * f32::from_bits(shifted.to_bits() << 23)
}

#[inline(always)]
fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

#[inline(always)]
fn tanh(x: f32) -> f32 {
    2.0 * sigmoid(2.0 * x) - 1.0
}

/// Abramowitz and Stegun's formula 7.1.26.
#[inline(always)]
fn erf(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.327_591_1 * x.abs());
    let tail =
        t * polynomial(t, [1.061_405_4, -1.453_152, 1.421_413_8, -0.284_496_72, 0.254_829_6]);
    (1.0 - tail * exp(-x * x)).copysign(x)
}

#[inline(always)]
fn map(values: &mut [f32], function: impl Fn(f32) -> f32) {
    for value in values {
        *value = function(*value);
    }
}

#[multiversion(targets = "simd")]
pub fn apply(function: Unary, values: &mut [f32]) {
    match function {
        Unary::Affine { scale, shift } => map(values, |x| x * scale + shift),
        Unary::Clip { low, high } => map(values, |x| {
            let x = if x < low { low } else { x };
            if x > high { high } else { x }
        }),
        Unary::LeakyRelu(slope) => map(values, |x| if x < 0.0 { x * slope } else { x }),
        Unary::Elu(alpha) => map(values, |x| if x < 0.0 { alpha * (exp(x) - 1.0) } else { x }),
        Unary::Sigmoid => map(values, sigmoid),
        Unary::Silu => map(values, |x| x / (1.0 + exp(-x))),
        Unary::Tanh => map(values, tanh),
        Unary::Erf => map(values, erf),
        Unary::Gelu => map(values, |x| 0.5 * x * (1.0 + erf(x * FRAC_1_SQRT_2))),
        Unary::GeluTanh => map(values, |x| {
            x * sigmoid(2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044_715 * x * x * x))
        }),
        Unary::Exp => map(values, f32::exp),
        Unary::Log => map(values, f32::ln),
        Unary::Sqrt => map(values, f32::sqrt),
        Unary::Square => map(values, |x| x * x),
        Unary::Power(exponent) => map(values, |x| x.powf(exponent)),
        Unary::Reciprocal => map(values, f32::recip),
        Unary::Abs => map(values, f32::abs),
        Unary::Floor => map(values, f32::floor),
        Unary::Ceil => map(values, f32::ceil),
        Unary::Round => map(values, f32::round_ties_even),
        Unary::Sin => map(values, f32::sin),
        Unary::Cos => map(values, f32::cos),
        Unary::ZeroNan => map(values, |x| if x.is_nan() { 0.0 } else { x }),
    }
}

/// Whether [`derivative`] knows the function.
pub fn has_derivative(function: Unary) -> bool {
    use Unary::{Clip, Gelu, Sigmoid, Silu, Sqrt, Tanh};
    matches!(function, Clip { .. } | Sigmoid | Silu | Tanh | Gelu | Sqrt)
}

/// Replaces each value with the function's derivative there.
#[multiversion(targets = "simd")]
pub fn derivative(function: Unary, values: &mut [f32]) {
    let normal_peak = 0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    match function {
        Unary::Clip { low, high } => map(values, |x| f32::from((x > low) & (x < high))),
        Unary::Sigmoid => map(values, |x| sigmoid(x) * sigmoid(-x)),
        Unary::Silu => map(values, |x| sigmoid(x) * (1.0 + x * (1.0 - sigmoid(x)))),
        Unary::Tanh => map(values, |x| 1.0 - tanh(x) * tanh(x)),
        Unary::Gelu => map(values, |x| {
            0.5 * (1.0 + erf(x * FRAC_1_SQRT_2)) + normal_peak * x * exp(-0.5 * x * x)
        }),
        Unary::Sqrt => map(values, |x| 0.5 / x.sqrt()),
        _ => unreachable!("callers ask `has_derivative` first"),
    }
}

/// `sums += a * b`.
#[multiversion(targets = "simd")]
pub fn add_products(sums: &mut [f32], a: &[f32], b: &[f32]) {
    sums.iter_mut().zip(a).zip(b).for_each(|((sum, a), b)| *sum += a * b);
}

#[inline(always)]
fn fold(
    values: &[f32],
    start: f32,
    term: impl Fn(f32) -> f32,
    join: impl Fn(f32, f32) -> f32,
) -> f32 {
    let (chunks, rest) = values.as_chunks::<PARTS>();
    let mut parts = [start; PARTS];
    for chunk in chunks {
        for (part, &value) in parts.iter_mut().zip(chunk) {
            *part = join(*part, term(value));
        }
    }
    // Passing through memory stops the compiler from splitting the loop above to suit the halving below.
    let mut parts = std::hint::black_box(parts);
    for half in [16, 8, 4, 2, 1] {
        for i in 0..half {
            parts[i] = join(parts[i], parts[i + half]);
        }
    }
    rest.iter().fold(parts[0], |total, &value| join(total, term(value)))
}

#[inline(always)]
pub fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// Each row's sum, times `scale`.
#[multiversion(targets = "simd")]
pub fn sum_rows(rows: &[f32], width: usize, scale: f32, sums: &mut [f32]) {
    for (row, sum) in rows.chunks_exact(width).zip(sums) {
        *sum = scale * fold(row, 0.0, |x| x, |a, b| a + b);
    }
}

#[multiversion(targets = "simd")]
pub fn softmax(rows: &mut [f32], width: usize) {
    for row in rows.chunks_exact_mut(width) {
        let largest = fold(row, f32::NEG_INFINITY, |x| x, larger);
        map(row, |x| exp(x - largest));
        let scale = 1.0 / fold(row, 0.0, |x| x, |a, b| a + b);
        map(row, |x| x * scale);
    }
}

#[multiversion(targets = "simd")]
pub fn layer_norm(rows: &mut [f32], scale: &[f32], shift: &[f32], epsilon: f32) {
    let count = scale.len() as f32;
    for row in rows.chunks_exact_mut(scale.len()) {
        let mean = fold(row, 0.0, |x| x, |a, b| a + b) / count;
        let variance = fold(row, 0.0, |x| (x - mean) * (x - mean), |a, b| a + b) / count;
        let factor = 1.0 / (variance + epsilon).sqrt();
        for ((value, scale), shift) in row.iter_mut().zip(scale).zip(shift) {
            *value = (*value - mean) * factor * scale + shift;
        }
    }
}

/// One LSTM step. `from_input` and `from_hidden` are the two terms of the gates' pre-activations.
#[multiversion(targets = "simd")]
pub fn lstm_cell(
    from_input: &[f32],
    from_hidden: &mut [f32],
    hidden: &mut [f32],
    cell: &mut [f32],
) {
    let size = hidden.len();
    from_hidden.iter_mut().zip(from_input).for_each(|(sum, term)| *sum += term);
    map(&mut from_hidden[..3 * size], sigmoid);
    let [input, output, forget, candidate] =
        std::array::from_fn(|gate| &from_hidden[gate * size..][..size]);
    let cell = &mut cell[..size];
    for i in 0..size {
        cell[i] = forget[i] * cell[i] + input[i] * tanh(candidate[i]);
        hidden[i] = output[i] * tanh(cell[i]);
    }
}

/// The backward pass of [`lstm_cell`]. It takes the gates as that left them, the previous cell
/// state, and the gradients of the new states. `gates` and `cell` are overwritten with the
/// gradients of the gates and of the previous cell state.
#[multiversion(targets = "simd")]
pub fn lstm_cell_gradient(gates: &mut [f32], before: &[f32], hidden: &[f32], cell: &mut [f32]) {
    let size = cell.len();
    let ((input, rest), before, hidden) =
        (gates.split_at_mut(size), &before[..size], &hidden[..size]);
    let (output, rest) = rest.split_at_mut(size);
    let (forget, candidate) = rest.split_at_mut(size);
    let candidate = &mut candidate[..size];
    // A gradient that fades over many steps would end in subnormal numbers, which are slow.
    let flushed = |x: f32| if x.abs() < 1e-25 { 0.0 } else { x };
    for i in 0..size {
        let (input_gate, output_gate, forget_gate, update) =
            (input[i], output[i], forget[i], tanh(candidate[i]));
        let (tanh_cell, hidden) =
            (tanh(forget_gate * before[i] + input_gate * update), flushed(hidden[i]));
        let total = flushed(cell[i] + hidden * output_gate * (1.0 - tanh_cell * tanh_cell));
        input[i] = total * update * input_gate * (1.0 - input_gate);
        output[i] = hidden * tanh_cell * output_gate * (1.0 - output_gate);
        forget[i] = total * before[i] * forget_gate * (1.0 - forget_gate);
        candidate[i] = total * input_gate * (1.0 - update * update);
        cell[i] = total * forget_gate;
    }
}

/// One GRU step, with arguments as in [`lstm_cell`].
#[multiversion(targets = "simd")]
pub fn gru_cell(from_input: &[f32], from_hidden: &mut [f32], hidden: &mut [f32]) {
    let size = hidden.len();
    for (gate, term) in from_hidden[..2 * size].iter_mut().zip(from_input) {
        *gate = sigmoid(*gate + term);
    }
    let [update, reset, from_hidden] =
        std::array::from_fn(|gate| &from_hidden[gate * size..][..size]);
    let from_input = &from_input[2 * size..][..size];
    for i in 0..size {
        let candidate = tanh(from_input[i] + reset[i] * from_hidden[i]);
        hidden[i] = candidate + update[i] * (hidden[i] - candidate);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponential_is_accurate_and_keeps_nan() {
        for x in (-60_000..60_000).map(|i| i as f32 / 1000.0) {
            assert!((f64::from(exp(x)) / f64::from(x).exp() - 1.0).abs() < 4e-7, "{x}");
        }
        assert!(exp(f32::NAN).is_nan());
    }
}
