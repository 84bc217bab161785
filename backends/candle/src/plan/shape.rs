//! The shape of each operator's result. Whatever passes here runs without a shape error.

use chorus_graph::broadcast;

use super::{Op, Window};

fn resized(shape: &[usize], axis: usize, size: usize) -> Option<Vec<usize>> {
    let mut shape = shape.to_vec();
    *shape.get_mut(axis)? = size;
    Some(shape)
}

/// `[batch, channels, height, width]`, where a signal is an image of one row.
pub fn planar(shape: &[usize]) -> Option<[usize; 4]> {
    match *shape {
        [batch, channels, width] => Some([batch, channels, 1, width]),
        _ => shape.try_into().ok(),
    }
}

fn windowed(shape: &[usize], [down, across]: &Window) -> Option<Vec<usize>> {
    match *shape {
        [batch, channels, width] => Some(vec![batch, channels, across.places(width)]),
        [batch, channels, height, width] => {
            Some(vec![batch, channels, down.places(height), across.places(width)])
        }
        _ => None,
    }
}

impl Op {
    /// `None` if the inputs do not fit the operator.
    pub fn shape(&self, inputs: &[&[usize]]) -> Option<Vec<usize>> {
        match (self, inputs) {
            (Op::Unary(_) | Op::Dropout { .. }, [x]) | (Op::Softmax, [x @ [_, ..]]) => {
                Some(x.to_vec())
            }
            (Op::BatchNorm { .. }, [x @ [_, channels, ..], lists @ ..]) => {
                (lists == [[*channels]; 4]).then(|| x.to_vec())
            }
            (Op::Binary(_), [a, b]) => broadcast(a, b),
            (Op::Where, [condition, a, b]) => broadcast(condition, &broadcast(a, b)?),
            (Op::Reshape(shape), [x]) => (shape.iter().product::<usize>()
                == x.iter().product::<usize>())
            .then(|| shape.clone()),
            (Op::Permute(order), [x])
                if order.len() == x.len() && (0..x.len()).all(|axis| order.contains(&axis)) =>
            {
                Some(order.iter().map(|&axis| x[axis]).collect())
            }
            (Op::Expand(shape), [x]) => broadcast(x, shape).filter(|joint| joint == shape),
            (&Op::Narrow { axis, start, length }, [x]) if start + length <= *x.get(axis)? => {
                resized(x, axis, length)
            }
            (Op::Select { axis, indices }, [x])
                if (*indices.iter().max()? as usize) < *x.get(*axis)? =>
            {
                resized(x, *axis, indices.len())
            }
            (&Op::Concat { axis }, [first, ..]) => {
                let rest = resized(first, axis, 0)?;
                let fits = inputs.iter().all(|x| resized(x, axis, 0).as_ref() == Some(&rest));
                fits.then(|| resized(first, axis, inputs.iter().map(|x| x[axis]).sum()))?
            }
            (Op::Reduce { axes, .. }, [x]) => {
                axes.iter().try_fold(x.to_vec(), |shape, &axis| resized(&shape, axis, 1))
            }
            (Op::LayerNorm { .. }, [x @ [.., width], [scales], [shifts]])
                if width == scales && width == shifts =>
            {
                Some(x.to_vec())
            }
            (Op::MatMul, [[left @ .., height, depth], [right @ .., rows, width]])
                if depth == rows =>
            {
                Some([broadcast(left, right)?, vec![*height, *width]].concat())
            }
            (&Op::Conv { window, groups }, [x, weights]) if x.len() == weights.len() => {
                let [_, channels, ..] = planar(x)?;
                let [outputs, depth, kernel @ ..] = planar(weights)?;
                let fits = depth.checked_mul(groups) == Some(channels)
                    && outputs.is_multiple_of(groups)
                    && kernel == window.map(|slide| slide.kernel);
                fits.then(|| resized(&windowed(x, &window)?, 1, outputs))?
            }
            (Op::MaxPool(window) | Op::MeanPool(window), [x]) => windowed(x, window),
            (Op::Lstm { .. }, &[&[time, batch, gates], weights, hidden @ &[_, size], cell]) => {
                (gates == 4 * size
                    && weights == [size, gates]
                    && hidden == [batch, size]
                    && cell == hidden)
                    .then(|| vec![time + 1, batch, size])
            }
            (Op::Gru { .. }, &[&[time, batch, gates], weights, hidden @ &[_, size], bias]) => {
                (gates == 3 * size
                    && weights == [size, gates]
                    && hidden == [batch, size]
                    && bias == [gates])
                .then(|| vec![time, batch, size])
            }
            _ => None,
        }
    }
}
