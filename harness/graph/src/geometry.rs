//! What ONNX's attributes mean for a node of known shapes. Shape inference and executors share it.
//!
//! Each function gives `None` where a shape or a constant is unknown, or the node is malformed.

use crate::{Graph, Node};

/// An axis or an index that may count from the end, as a position below `size`.
pub fn resolve_index(index: i64, size: usize) -> Option<usize> {
    let from_start = if index < 0 { index.checked_add(size as i64)? } else { index };
    usize::try_from(from_start).ok().filter(|&position| position < size)
}

/// NumPy's broadcasting of two shapes.
pub fn broadcast(left: &[usize], right: &[usize]) -> Option<Vec<usize>> {
    let size = |shape: &[usize], from_end| shape.iter().nth_back(from_end).copied().unwrap_or(1);
    let merge = |from_end| match (size(left, from_end), size(right, from_end)) {
        (1, size) | (size, 1) => Some(size),
        (left, right) => (left == right).then_some(left),
    };
    (0..left.len().max(right.len())).rev().map(merge).collect()
}

/// How a convolution's or a pooling's kernel moves along one spatial axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KernelGeometry {
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Padding before and after, with `auto_pad` worked out. With `ceil_mode` the last position
    /// may reach past it.
    pub pads: (usize, usize),
    /// The number of positions, which is the output's size.
    pub output: usize,
}

impl KernelGeometry {
    /// The padding after an input of `size` that holds every position, also under `ceil_mode`.
    pub fn padding_after(&self, size: usize) -> usize {
        let end = (self.output - 1) * self.stride + (self.kernel - 1) * self.dilation + 1;
        self.pads.1.max(end.saturating_sub(self.pads.0 + size))
    }
}

/// The elements that a `Slice` takes along one axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AxisSlice {
    pub first: usize,
    pub step: isize,
    pub count: usize,
}

impl Graph {
    /// The geometry along each spatial axis of a convolution or a pooling.
    pub fn kernel_geometry(&self, node: &Node) -> Option<Vec<KernelGeometry>> {
        let sizes = self.shape(node.input(0)?)?.get(2..)?;
        let setting = |name, at: usize, default| match node.ints(name) {
            Some(values) => u32::try_from(*values.get(at)?).ok().map(|value| value as usize),
            None => default,
        };
        let weights = self.weights_shape(node);
        let geometry = |(axis, &size): (usize, &usize)| {
            let kernel = setting(
                "kernel_shape",
                axis,
                weights.and_then(|shape| shape.get(axis + 2).copied()),
            )?;
            let stride = setting("strides", axis, Some(1)).filter(|&stride| stride > 0)?;
            let dilation = setting("dilations", axis, Some(1))?;
            let reach = kernel.checked_sub(1)? * dilation + 1;
            let same =
                (size.div_ceil(stride).saturating_sub(1) * stride + reach).saturating_sub(size);
            let pads = match node.text("auto_pad") {
                Some("SAME_UPPER") => (same / 2, same - same / 2),
                Some("SAME_LOWER") => (same - same / 2, same / 2),
                Some("VALID") => (0, 0),
                _ => {
                    (setting("pads", axis, Some(0))?, setting("pads", axis + sizes.len(), Some(0))?)
                }
            };
            let room = (size + pads.0 + pads.1).checked_sub(reach)?;
            // Rounding up never adds a position that starts in the padding.
            let rounds_up =
                node.int("ceil_mode") == Some(1) && room.div_ceil(stride) * stride < size + pads.0;
            let output = 1 + if rounds_up { room.div_ceil(stride) } else { room / stride };
            Some(KernelGeometry { kernel, stride, dilation, pads, output })
        };
        sizes.iter().enumerate().map(geometry).collect()
    }

    /// The inputs that a kernel spans along a spatial axis, without need of the input's shape. It is
    /// 1 where the kernel's size is unknown.
    pub fn least_reach(&self, node: &Node, axis: usize) -> i64 {
        let setting = |name| node.ints(name)?.get(axis).copied();
        let of_weights = || Some(*self.weights_shape(node)?.get(axis + 2)? as i64);
        let gaps = setting("kernel_shape").or_else(of_weights).unwrap_or(1).saturating_sub(1);
        gaps.saturating_mul(setting("dilations").unwrap_or(1)).saturating_add(1)
    }

    fn weights_shape(&self, node: &Node) -> Option<&[usize]> {
        self.shape(node.input(if node.is("QLinearConv") { 3 } else { 1 })?)
    }

    /// What a `Slice` takes along every axis of its input.
    pub fn slices(&self, node: &Node) -> Option<Vec<AxisSlice>> {
        let shape = self.shape(node.input(0)?)?;
        let (starts, ends) = (self.integers(node, "starts", 1)?, self.integers(node, "ends", 2)?);
        let axes =
            self.integers(node, "axes", 3).unwrap_or_else(|| (0..starts.len() as i64).collect());
        let steps = self.integers(node, "steps", 4).unwrap_or_else(|| vec![1; starts.len()]);
        let mut slices: Vec<_> =
            shape.iter().map(|&count| AxisSlice { first: 0, step: 1, count }).collect();
        for (at, &axis) in axes.iter().enumerate() {
            let axis = resolve_index(axis, shape.len())?;
            let size = shape[axis] as i64;
            let step = (*steps.get(at).filter(|&&step| step != 0)?).clamp(-size - 1, size + 1);
            let from_start = |index: i64| if index < 0 { index + size } else { index };
            let (low, high) = if step > 0 { (0, size) } else { (-1, size - 1) };
            let first = from_start(*starts.get(at)?).max(0).min(high);
            let span = (from_start(*ends.get(at)?).clamp(low, high) - first) * step.signum();
            let count = (span.max(0) as usize).div_ceil(step.unsigned_abs() as usize);
            slices[axis] = AxisSlice { first: first.max(0) as usize, step: step as isize, count };
        }
        Some(slices)
    }

    /// The axes that a `ReduceMean` or its like removes, ascending.
    pub fn reduced_axes(&self, node: &Node) -> Option<Vec<usize>> {
        let rank = self.shape(node.input(0)?)?.len();
        let axes = self.integers(node, "axes", 1).unwrap_or_default();
        if axes.is_empty() && node.int("noop_with_empty_axes") != Some(1) {
            return Some((0..rank).collect());
        }
        let mut axes: Vec<usize> =
            axes.into_iter().map(|axis| resolve_index(axis, rank)).collect::<Option<_>>()?;
        axes.sort_unstable();
        Some(axes)
    }

    /// The input axis that each axis of a `Transpose`'s output comes from.
    pub fn permutation(&self, node: &Node) -> Option<Vec<usize>> {
        let rank = self.shape(node.input(0)?)?.len();
        match node.ints("perm") {
            Some(axes) if axes.len() == rank => {
                axes.iter().map(|&axis| resolve_index(axis, rank)).collect()
            }
            Some(_) => None,
            None => Some((0..rank).rev().collect()),
        }
    }

    /// What a `Pad` adds before and after every axis. A negative amount crops.
    pub fn paddings(&self, node: &Node) -> Option<Vec<(i64, i64)>> {
        let rank = self.shape(node.input(0)?)?.len();
        let amounts = self.integers(node, "pads", 1)?;
        let axes = self.integers(node, "axes", 3).unwrap_or_else(|| (0..rank as i64).collect());
        let mut pads = vec![(0, 0); rank];
        for (at, &axis) in axes.iter().enumerate() {
            pads[resolve_index(axis, rank)?] = (*amounts.get(at)?, *amounts.get(at + axes.len())?);
        }
        Some(pads)
    }
}
