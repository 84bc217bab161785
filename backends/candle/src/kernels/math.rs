//! Activations and row normalisations, written without branches or calls so that they vectorise.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E};

use multiversion::multiversion;

use crate::plan::Unary;

/// Independent partial results in a fold: enough to fill two of the widest registers.
const PARTS: usize = 32;

/// Within a `multiversion` function: whether its instruction set multiplies and adds in one step.
macro_rules! has_fma {
    () => {
        cfg!(target_arch = "aarch64") || multiversion::target::target_cfg_f!(target_feature = "fma")
    };
}

/// `a * b + c`. Without the instruction, `mul_add` would be a slow call.
#[inline(always)]
fn multiply_add<const FMA: bool>(a: f32, b: f32, c: f32) -> f32 {
    if FMA { a.mul_add(b, c) } else { a * b + c }
}

/// Coefficients run from the highest power down.
#[inline(always)]
fn polynomial<const FMA: bool>(x: f32, coefficients: &[f32]) -> f32 {
    let step = |sum, &coefficient| multiply_add::<FMA>(sum, x, coefficient);
    coefficients[1..].iter().fold(coefficients[0], step)
}

/// Relative error below 4e-7. It saturates at e^-60 and e^60, so that neither its result nor a
/// product with it is a subnormal number, which many processors handle slowly.
#[inline(always)]
fn exp<const FMA: bool>(x: f32) -> f32 {
    let (fraction, power_of_two) = exp_factors::<FMA>(x, 1.0);
    fraction * power_of_two
}

/// The divisor of the sigmoid, `1 + e^-x`.
#[inline(always)]
fn one_plus_decay<const FMA: bool>(x: f32) -> f32 {
    let (fraction, power_of_two) = exp_factors::<FMA>(x, -1.0);
    multiply_add::<FMA>(fraction, power_of_two, 1.0)
}

/// Two factors of `e^(sign * x)`. The sign goes into the constants, where it costs nothing.
#[inline(always)]
fn exp_factors<const FMA: bool>(x: f32, sign: f32) -> (f32, f32) {
    // Adding this leaves the nearest integer, plus the exponent's bias, in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    // ln 2 in two parts, the first with few enough bits that its multiples are exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    // The least largest relative error within ln 2 / 2 of zero, where it is exactly 1.
    const SERIES: [f32; 6] =
        [0.008_290_285, 0.041_898_098, 0.166_676_37, 0.499_991_48, 0.999_999_7, 1.0];
    let x = x.clamp(-60.0, 60.0);
    let shifted = multiply_add::<FMA>(x, sign * LOG2_E, ROUNDER);
    let power = shifted - ROUNDER;
    let rest = multiply_add::<FMA>(power, -sign * LN_2[0], x);
    let rest = multiply_add::<FMA>(power, -sign * LN_2[1], rest);
    let [c5, c4, c3, c2, c1, c0] = SERIES;
    let fraction = polynomial::<FMA>(rest, &[sign * c5, c4, sign * c3, c2, sign * c1, c0]);
    (fraction, f32::from_bits(shifted.to_bits() << 23))
}

#[inline(always)]
fn sigmoid<const FMA: bool>(x: f32) -> f32 {
    1.0 / one_plus_decay::<FMA>(x)
}

#[inline(always)]
fn tanh<const FMA: bool>(x: f32) -> f32 {
    2.0 * sigmoid::<FMA>(2.0 * x) - 1.0
}

/// Abramowitz and Stegun's formula 7.1.26.
#[inline(always)]
fn erf<const FMA: bool>(x: f32) -> f32 {
    const SERIES: [f32; 5] = [1.061_405_4, -1.453_152, 1.421_413_8, -0.284_496_72, 0.254_829_6];
    let t = 1.0 / multiply_add::<FMA>(0.327_591_1, x.abs(), 1.0);
    (1.0 - t * polynomial::<FMA>(t, &SERIES) * exp::<FMA>(-x * x)).copysign(x)
}

#[inline(always)]
fn map(values: &mut [f32], function: impl Fn(f32) -> f32) {
    for value in values {
        *value = function(*value);
    }
}

#[multiversion(targets = "simd")]
pub fn apply(function: Unary, values: &mut [f32]) {
    const FMA: bool = has_fma!();
    match function {
        Unary::Affine { scale, shift } => map(values, |x| x * scale + shift),
        Unary::Clip { low, high } => map(values, |x| {
            let x = if x < low { low } else { x };
            if x > high { high } else { x }
        }),
        Unary::LeakyRelu(slope) => map(values, |x| if x < 0.0 { x * slope } else { x }),
        Unary::Elu(alpha) => {
            map(values, |x| if x < 0.0 { alpha * (exp::<FMA>(x) - 1.0) } else { x })
        }
        Unary::Sigmoid => map(values, sigmoid::<FMA>),
        Unary::Silu => map(values, |x| x / one_plus_decay::<FMA>(x)),
        Unary::Tanh => map(values, tanh::<FMA>),
        Unary::Erf => map(values, erf::<FMA>),
        Unary::Gelu => map(values, |x| 0.5 * x * (1.0 + erf::<FMA>(x * FRAC_1_SQRT_2))),
        Unary::GeluTanh => map(values, |x| {
            x * sigmoid::<FMA>(2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044_715 * x * x * x))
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
    const FMA: bool = has_fma!();
    let normal_peak = 0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    match function {
        Unary::Clip { low, high } => map(values, |x| f32::from((x > low) & (x < high))),
        Unary::Sigmoid => map(values, |x| sigmoid::<FMA>(x) * sigmoid::<FMA>(-x)),
        Unary::Silu => map(values, |x| sigmoid::<FMA>(x) * (1.0 + x * (1.0 - sigmoid::<FMA>(x)))),
        Unary::Tanh => map(values, |x| 1.0 - tanh::<FMA>(x) * tanh::<FMA>(x)),
        Unary::Gelu => map(values, |x| {
            0.5 * (1.0 + erf::<FMA>(x * FRAC_1_SQRT_2)) + normal_peak * x * exp::<FMA>(-0.5 * x * x)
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
    const FMA: bool = has_fma!();
    for row in rows.chunks_exact_mut(width) {
        let largest = fold(row, f32::NEG_INFINITY, |x| x, larger);
        map(row, |x| exp::<FMA>(x - largest));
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
    const FMA: bool = has_fma!();
    let size = hidden.len();
    from_hidden.iter_mut().zip(from_input).for_each(|(sum, term)| *sum += term);
    map(&mut from_hidden[..3 * size], sigmoid::<FMA>);
    let [input, output, forget, candidate] =
        std::array::from_fn(|gate| &from_hidden[gate * size..][..size]);
    let cell = &mut cell[..size];
    for i in 0..size {
        cell[i] = forget[i] * cell[i] + input[i] * tanh::<FMA>(candidate[i]);
        hidden[i] = output[i] * tanh::<FMA>(cell[i]);
    }
}

/// The backward pass of [`lstm_cell`]. It takes the gates as that left them, the previous cell
/// state, and the gradients of the new states. `gates` and `cell` are overwritten with the
/// gradients of the gates and of the previous cell state.
#[multiversion(targets = "simd")]
pub fn lstm_cell_gradient(gates: &mut [f32], before: &[f32], hidden: &[f32], cell: &mut [f32]) {
    const FMA: bool = has_fma!();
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
            (input[i], output[i], forget[i], tanh::<FMA>(candidate[i]));
        let (tanh_cell, hidden) =
            (tanh::<FMA>(forget_gate * before[i] + input_gate * update), flushed(hidden[i]));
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
    const FMA: bool = has_fma!();
    let size = hidden.len();
    for (gate, term) in from_hidden[..2 * size].iter_mut().zip(from_input) {
        *gate = sigmoid::<FMA>(*gate + term);
    }
    let [update, reset, from_hidden] =
        std::array::from_fn(|gate| &from_hidden[gate * size..][..size]);
    let from_input = &from_input[2 * size..][..size];
    for i in 0..size {
        let candidate = tanh::<FMA>(from_input[i] + reset[i] * from_hidden[i]);
        hidden[i] = candidate + update[i] * (hidden[i] - candidate);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponential_is_accurate_and_keeps_nan() {
        for x in (-60_000..60_000).map(|i| i as f32 / 1000.0) {
            for ours in [exp::<false>(x), exp::<true>(x)] {
                assert!((f64::from(ours) / f64::from(x).exp() - 1.0).abs() < 4e-7, "{x}");
            }
        }
        assert!(exp::<false>(f32::NAN).is_nan() && exp::<true>(f32::NAN).is_nan());
    }
}
