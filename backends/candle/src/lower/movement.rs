//! Operators that only rearrange values.

use chorus_core::Result;
use chorus_graph::resolve_index;

use super::builder::{Builder, single};
use super::{Lowering, known, unsupported};
use crate::plan::{Id, Op};

pub fn rule(op: &str) -> Option<Lowering> {
    Some(match op {
        "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" => {
            single!(|b| apply(b, Op::Reshape(b.output_shape(0)?)))
        }
        "Expand" => single!(|b| apply(b, Op::Expand(b.output_shape(0)?))),
        "Transpose" => {
            single!(|b| apply(b, Op::Permute(known(b.graph.permutation(b.node), "perm")?)))
        }
        "Concat" => single!(|b| concat(b)),
        "Split" => split,
        "Slice" => single!(|b| slice(b)),
        "Gather" => single!(|b| gather(b)),
        "GatherND" => single!(|b| gather_points(b)),
        "Tile" => single!(|b| tile(b)),
        "Pad" => single!(|b| pad(b)),
        "Trilu" => single!(|b| triangle(b)),
        _ => return None,
    })
}

fn apply(b: &mut Builder, op: Op) -> Result<Id> {
    let x = b.input(0)?;
    b.plan.push(op, &[x])
}

fn concat(b: &mut Builder) -> Result<Id> {
    let (graph, node) = (b.graph, b.node);
    let filled = (0..node.inputs.len())
        .filter(|&index| !graph.shape(&node.inputs[index]).is_some_and(|shape| shape.contains(&0)));
    let parts = filled.map(|index| b.input(index)).collect::<Result<Vec<_>>>()?;
    let axis = b.axis(*known(parts.first(), "inputs")?, 0)?;
    b.plan.push(Op::Concat { axis }, &parts)
}

fn split(b: &mut Builder) -> Result<Vec<Id>> {
    let x = b.input(0)?;
    let (axis, mut end) = (b.axis(x, 0)?, 0);
    let parts = (0..b.node.outputs.len()).map(|index| {
        let length = b.output_shape(index)?[axis];
        end += length;
        b.narrow(x, axis, end - length, length)
    });
    parts.collect()
}

fn slice(b: &mut Builder) -> Result<Id> {
    let mut x = b.input(0)?;
    for (axis, slice) in known(b.graph.slices(b.node), "bounds")?.into_iter().enumerate() {
        let place = |index| slice.first.wrapping_add_signed(index as isize * slice.step);
        x = b.select(x, axis, &(0..slice.count).map(place).collect::<Vec<_>>())?;
    }
    Ok(x)
}

fn indices(b: &Builder) -> Result<(Vec<i64>, Vec<usize>)> {
    let tensor = b.graph.constant(b.node, 1);
    known(tensor.and_then(|tensor| Some((tensor.to_i64()?, tensor.shape.clone()))), "indices")
}

fn gather(b: &mut Builder) -> Result<Id> {
    let x = b.input(0)?;
    let axis = b.axis(x, 0)?;
    let place = |index| resolve_index(index, b.plan.shape(x)[axis]);
    let places: Option<Vec<_>> = indices(b)?.0.into_iter().map(place).collect();
    let picked = b.select(x, axis, &known(places, "indices")?)?;
    b.reshape(picked, &b.output_shape(0)?)
}

fn gather_points(b: &mut Builder) -> Result<Id> {
    b.refuse_flags(&["batch_dims"])?;
    let (x, (indices, index_shape)) = (b.input(0)?, indices(b)?);
    let shape = b.shape(x);
    let depth = index_shape.last().copied().filter(|&depth| depth > 0);
    let (indexed, rest) = known(depth.and_then(|depth| shape.split_at_checked(depth)), "indices")?;
    let place = |point: &[i64]| {
        let mut axes = point.iter().zip(indexed);
        axes.try_fold(0, |place, (&index, &size)| Some(place * size + resolve_index(index, size)?))
    };
    let places: Option<Vec<_>> = indices.chunks(indexed.len()).map(place).collect();
    let rows = b.reshape(x, &[indexed.iter().product(), rest.iter().product()])?;
    let picked = b.select(rows, 0, &known(places, "indices")?)?;
    b.reshape(picked, &b.output_shape(0)?)
}

fn tile(b: &mut Builder) -> Result<Id> {
    let (x, output) = (b.input(0)?, b.output_shape(0)?);
    let shape = b.shape(x);
    let spaced = b.reshape(x, &shape.iter().flat_map(|&size| [1, size]).collect::<Vec<_>>())?;
    let repeats = shape.iter().zip(&output).flat_map(|(&size, whole)| [whole / size, size]);
    let repeated = b.plan.push(Op::Expand(repeats.collect()), &[spaced])?;
    b.reshape(repeated, &output)
}

fn pad(b: &mut Builder) -> Result<Id> {
    let (mut x, mode) = (b.input(0)?, b.node.text("mode").unwrap_or("constant"));
    for (axis, (before, after)) in known(b.graph.paddings(b.node), "pads")?.into_iter().enumerate()
    {
        let size = b.plan.shape(x)[axis] as i64;
        let cropped = [before.min(0), after.min(0)].into_iter().try_fold(size, i64::checked_add);
        let size = known(cropped.filter(|&size| size > 0), "pads")?;
        x = b.narrow(x, axis, before.min(0).unsigned_abs() as usize, size as usize)?;
        let (before, after) = (before.max(0), after.max(0));
        let source: fn(i64, i64) -> i64 = match mode {
            "constant" => {
                x = pad_with_number(b, x, axis, [before as usize, after as usize])?;
                continue;
            }
            "reflect" => {
                |at, size| size - 1 - (at.rem_euclid((2 * size - 2).max(1)) - (size - 1)).abs()
            }
            "edge" => |at, size| at.clamp(0, size - 1),
            "wrap" => i64::rem_euclid,
            _ => return unsupported(format!("the mode `{mode}`")),
        };
        known((before.max(after) <= size.max(1 << 20)).then_some(()), "pads")?;
        let places = (-before..size + after).map(|at| source(at, size) as usize);
        x = b.select(x, axis, &places.collect::<Vec<_>>())?;
    }
    Ok(x)
}

fn pad_with_number(b: &mut Builder, x: Id, axis: usize, lengths: [usize; 2]) -> Result<Id> {
    let (number, mut shape) = (b.number("value", 2, 0.0)?, b.shape(x));
    let [before, after] = lengths.map(|length| {
        shape[axis] = length;
        (length > 0).then(|| b.filled(&shape, number))
    });
    let parts = [before, Some(Ok(x)), after].into_iter().flatten().collect::<Result<Vec<_>>>()?;
    b.plan.push(Op::Concat { axis }, &parts)
}

fn triangle(b: &mut Builder) -> Result<Id> {
    let (x, diagonal, upper) =
        (b.input(0)?, b.number("k", 1, 0.0)? as i64, b.node.int("upper") != Some(0));
    let [.., height, width] = b.shape(x)[..] else { return unsupported("an input of one axis") };
    let offsets =
        (0..height as i64).flat_map(|row| (0..width as i64).map(move |column| column - row));
    let kept = offsets
        .map(|offset| f32::from(if upper { offset >= diagonal } else { offset <= diagonal }));
    let inputs = [b.constant(&[height, width], kept.collect())?, x, b.filled(&[], 0.0)?];
    b.plan.push(Op::Where, &inputs)
}
