//! Which tensors have a size that follows the input's values, and not only its shape.

use std::ops::Range;

use crate::Graph;

/// For each `BuiltinOperator` that takes a size from values: its name, and the inputs that hold them.
fn sizing(code: i32) -> Option<(&'static str, Range<usize>)> {
    const ALL: Range<usize> = 0..usize::MAX;
    Some(match code {
        22 => ("RESHAPE", 1..2),
        23 => ("RESIZE_BILINEAR", 1..2),
        34 => ("PAD", 1..2),
        37 => ("BATCH_TO_SPACE_ND", 1..3),
        38 => ("SPACE_TO_BATCH_ND", 1..3),
        45 => ("STRIDED_SLICE", 1..4),
        48 => ("TOPK_V2", 1..2),
        60 => ("PADV2", 1..2),
        65 => ("SLICE", 1..3),
        67 => ("TRANSPOSE_CONV", 0..1),
        68 => ("SPARSE_TO_DENSE", 1..2),
        69 => ("TILE", 1..2),
        85 => ("ONE_HOT", 1..2),
        94 => ("FILL", 0..1),
        96 => ("RANGE", ALL),
        97 => ("RESIZE_NEAREST_NEIGHBOR", 1..2),
        100 => ("MIRROR_PAD", 1..2),
        102 => ("SPLIT_V", 1..3),
        103 => ("UNIQUE", ALL),
        109 => ("WHERE", ALL),
        118 => ("IF", ALL),
        119 => ("WHILE", ALL),
        120 => ("NON_MAX_SUPPRESSION_V4", 2..3),
        121 => ("NON_MAX_SUPPRESSION_V5", 2..3),
        122 => ("SCATTER_ND", 2..3),
        125 => ("SEGMENT_SUM", 1..2),
        130 => ("BROADCAST_TO", 1..2),
        131 => ("RFFT2D", 1..2),
        141 => ("CONV_3D_TRANSPOSE", 0..1),
        146 => ("RANDOM_STANDARD_NORMAL", ALL),
        148 => ("RANDOM_UNIFORM", ALL),
        149 => ("MULTINOMIAL", 1..2),
        153 => ("UNSORTED_SEGMENT_PROD", 2..3),
        154 => ("UNSORTED_SEGMENT_MAX", 2..3),
        155 => ("UNSORTED_SEGMENT_SUM", 2..3),
        157 => ("UNSORTED_SEGMENT_MIN", 2..3),
        203 => ("DILATE", 1..2),
        _ => return None,
    })
}

const SHAPE: i32 = 77;

/// Operators that can give a fixed size whatever they are given, so that the file is believed when
/// it says that they do: reshaping, slices, reductions and control flow.
const SETTLING: [i32; 12] = [22, 45, 65, 40, 74, 81, 82, 89, 91, 140, 118, 119];

impl Graph<'_> {
    /// The operator through which the input's values decide the size of the output at this place in
    /// the list, if they do.
    pub fn sized_by_data(&self, output: usize) -> Option<&'static str> {
        let mut follows_data = vec![false; self.tensors.len()];
        let mut sized_by = vec![None; self.tensors.len()];
        self.inputs.iter().for_each(|&input| follows_data[input] = true);
        for operator in &self.operators {
            let inherited = operator.inputs.iter().flatten().find_map(|&input| sized_by[input]);
            let reads_data = |places: Range<usize>| {
                let inputs = operator.inputs.iter().take(places.end).skip(places.start);
                inputs.flatten().any(|&input| follows_data[input])
            };
            let (follows, cause) = if operator.code == SHAPE {
                (inherited.is_some(), None)
            } else {
                let own = sizing(operator.code).filter(|(_, places)| reads_data(places.clone()));
                (reads_data(0..usize::MAX), inherited.or(own.map(|(name, _)| name)))
            };
            for &result in &operator.outputs {
                let is_settled = SETTLING.contains(&operator.code)
                    && self.tensors[result].shape.iter().all(Option::is_some);
                follows_data[result] = follows;
                sized_by[result] = cause.filter(|_| !is_settled);
            }
        }
        sized_by[self.outputs[output]]
    }
}
