//! The type and shape of each operator's outputs.

use crate::tensor::count;
use crate::{Attribute, Element, Graph, Node, ValueType, broadcast, resolve_index};

type Shape = Vec<usize>;

/// Operators whose first output has the shape of their first input.
const SHAPE_KEEPING: &str = "Abs Acos Asin Atan BatchNormalization Cast CastLike Ceil Celu Clip Cos Cosh CumSum DequantizeLinear \
    Dropout Elu Erf Exp Floor Gelu GroupNormalization HardSigmoid HardSwish Identity InstanceNormalization IsInf IsNaN LRN \
    LayerNormalization LeakyRelu Log LogSoftmax LpNormalization Mish Neg Not PRelu QuantizeLinear RMSNormalization Reciprocal \
    Relu Round ScatterElements ScatterND Selu Sigmoid Sign Sin Sinh Softmax Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu Trilu";
const BROADCASTING: &str = "Add And Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mod Mul Or Pow Sub Sum Where Xor";
const BOOLEAN: &str = "Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual";
/// Operators whose output's shape depends on the values of their inputs after the first.
const SHAPED_BY_VALUES: &str = "Expand Pad Reshape Resize STFT Slice Split Squeeze Tile Unsqueeze";

fn among(list: &str, op: &str) -> bool {
    list.split(' ').any(|name| name == op)
}

/// The types and shapes of a node's first outputs. The list is empty where they cannot be known.
/// `None` means that the inputs are invalid for the node.
pub(crate) fn output_types(graph: &Graph, node: &Node) -> Option<Vec<ValueType>> {
    let op = node.op.as_str();
    let first_constant = match op {
        "ConstantOfShape" | "Range" => 0,
        _ if among(SHAPED_BY_VALUES, op) || op.starts_with("Reduce") => 1,
        _ => usize::MAX,
    };
    let is_known = |(at, name): (usize, &String)| {
        name.is_empty()
            || if at < first_constant {
                graph.shape(name).is_some()
            } else {
                graph.constants.contains_key(name)
            }
    };
    if !node.domain.is_empty()
        || node.input(0).is_none()
        || !node.inputs.iter().enumerate().all(is_known)
    {
        return Some(Vec::new());
    }
    let operands = Operands { graph, node };
    if op == "DynamicQuantizeLinear" {
        let outputs = [
            (Element::Uint8, operands.shape(0)?.to_vec()),
            (Element::Float, vec![]),
            (Element::Uint8, vec![]),
        ];
        return Some(outputs.map(|(element, shape)| ValueType { element, shape }).into());
    }
    let element = operands.element()?;
    Some(operands.shapes()?.into_iter().map(|shape| ValueType { element, shape }).collect())
}

fn sizes(values: impl IntoIterator<Item = i64>) -> Option<Shape> {
    values.into_iter().map(|value| usize::try_from(value).ok()).collect()
}

struct Operands<'a> {
    graph: &'a Graph,
    node: &'a Node,
}

impl Operands<'_> {
    fn shape(&self, input: usize) -> Option<&[usize]> {
        self.graph.shape(self.node.input(input)?)
    }

    fn integers(&self, input: usize) -> Option<Vec<i64>> {
        self.graph.constant(self.node, input)?.to_i64()
    }

    fn axis(&self, default: i64) -> Option<usize> {
        resolve_index(self.node.int("axis").unwrap_or(default), self.shape(0)?.len())
    }

    fn element(&self) -> Option<Element> {
        let of = |input| self.graph.element(self.node.input(input)?);
        let named = |attribute| Element::try_from(self.node.int(attribute)? as i32).ok();
        match self.node.op.as_str() {
            "Shape" | "Size" | "ArgMax" | "ArgMin" => Some(Element::Int64),
            "MatMulInteger" | "ConvInteger" => Some(Element::Int32),
            "Cast" => Some(named("to").unwrap_or(Element::Undefined)),
            "CastLike" | "Where" | "DequantizeLinear" => of(1),
            "QuantizeLinear" => of(2).or(named("output_dtype")).or(Some(Element::Uint8)),
            "QLinearConv" | "QLinearMatMul" => of(7),
            "ConstantOfShape" => match self.node.attributes.get("value") {
                Some(Attribute::Tensor(value)) => Some(value.element()),
                _ => Some(Element::Float),
            },
            op if among(BOOLEAN, op) => Some(Element::Bool),
            _ => of(0),
        }
    }

    fn shapes(&self) -> Option<Vec<Shape>> {
        let (graph, node, input) = (self.graph, self.node, self.shape(0)?);
        let shape = match node.op.as_str() {
            "Conv" | "ConvInteger" => self.convolution(self.shape(1)?)?,
            "QLinearConv" => self.convolution(self.shape(3)?)?,
            "MaxPool" | "AveragePool" | "LpPool" => self.windowed(*input.get(1)?)?,
            "GlobalAveragePool" | "GlobalMaxPool" => {
                [input.get(..2)?, &vec![1; input.len() - 2]].concat()
            }
            "MatMul" | "MatMulInteger" => matrix_product(input, self.shape(1)?)?,
            "QLinearMatMul" => matrix_product(input, self.shape(3)?)?,
            "Gemm" => {
                let flipped = |input, flag| match *self.shape(input)? {
                    [rows, columns] if node.int(flag) == Some(1) => Some([columns, rows]),
                    [rows, columns] => Some([rows, columns]),
                    _ => None,
                };
                matrix_product(&flipped(0, "transA")?, &flipped(1, "transB")?)?
            }
            "LSTM" | "GRU" | "RNN" => return self.recurrent(),
            "Attention" if input.len() == 4 => [&input[..3], self.shape(2)?.get(3..)?].concat(),
            "STFT" => {
                let number = |input| sizes(self.integers(input)?)?.first().copied();
                let frame = number(3).or_else(|| self.shape(2)?.first().copied())?;
                let frames = input.get(1)?.checked_sub(frame)?.checked_div(number(1)?)? + 1;
                let bins = if node.int("onesided") == Some(0) { frame } else { frame / 2 + 1 };
                vec![input[0], frames, bins, 2]
            }
            "Shape" => vec![measured_axes(node, input.len()).len()],
            "Size" => vec![],
            "ConstantOfShape" => sizes(self.integers(0)?)?,
            "Range" => {
                let scalar = |input| graph.constant(node, input)?.to_f64()?.first().copied();
                vec![((scalar(1)? - scalar(0)?) / scalar(2).filter(|&step| step != 0.0)?).ceil()
                    as usize]
            }
            "Reshape" => self.reshape()?,
            "Flatten" => {
                let axis = if node.int("axis").unwrap_or(1) == input.len() as i64 {
                    input.len()
                } else {
                    self.axis(1)?
                };
                vec![count(&input[..axis]), count(&input[axis..])]
            }
            "Squeeze" => match graph.integers(node, "axes", 1) {
                Some(_) => without(input, &graph.reduced_axes(node)?, false)
                    .filter(|shape| count(shape) == count(input))?,
                None => input.iter().copied().filter(|&size| size != 1).collect(),
            },
            "Unsqueeze" => {
                let axes = graph.integers(node, "axes", 1)?;
                let (rank, mut kept) = (input.len() + axes.len(), input.iter().copied());
                let is_new = |axis| axes.iter().any(|&new| resolve_index(new, rank) == Some(axis));
                (0..rank)
                    .map(|axis| if is_new(axis) { Some(1) } else { kept.next() })
                    .collect::<Option<_>>()?
            }
            "Transpose" => graph.permutation(node)?.into_iter().map(|axis| input[axis]).collect(),
            "Concat" => self.concat()?,
            "Split" => return self.split(),
            "Slice" => graph.slices(node)?.into_iter().map(|slice| slice.count).collect(),
            "Gather" => {
                [&input[..self.axis(0)?], self.shape(1)?, &input[self.axis(0)? + 1..]].concat()
            }
            "GatherElements" => self.shape(1)?.to_vec(),
            "GatherND" => {
                let (depth, leading) = self.shape(1)?.split_last()?;
                let indexed = depth.checked_add(node.int("batch_dims").unwrap_or(0) as usize)?;
                [leading, input.get(indexed..)?].concat()
            }
            "Expand" => broadcast(input, &sizes(self.integers(1)?)?)?,
            "Tile" => input
                .iter()
                .zip(sizes(self.integers(1)?)?)
                .map(|(size, times)| size.saturating_mul(times))
                .collect(),
            "Pad" => {
                sizes(input.iter().zip(graph.paddings(node)?).map(|(&size, (before, after))| {
                    (size as i64).saturating_add(before).saturating_add(after)
                }))?
            }
            "Resize" if matches!(node.text("keep_aspect_ratio_policy"), None | Some("stretch")) => {
                self.resize()?
            }
            "ArgMax" | "ArgMin" => {
                without(input, &[self.axis(0)?], node.int("keepdims") != Some(0))?
            }
            op if op.starts_with("Reduce") => {
                without(input, &graph.reduced_axes(node)?, node.int("keepdims") != Some(0))?
            }
            op if among(SHAPE_KEEPING, op) => input.to_vec(),
            op if among(BROADCASTING, op) => (1..node.inputs.len())
                .try_fold(input.to_vec(), |shape, at| broadcast(&shape, self.shape(at)?))?,
            _ => return Some(Vec::new()),
        };
        Some(vec![shape])
    }

    fn windowed(&self, channels: usize) -> Option<Shape> {
        let spatial =
            self.graph.kernel_geometry(self.node)?.into_iter().map(|geometry| geometry.output);
        Some([self.shape(0)?[0], channels].into_iter().chain(spatial).collect())
    }

    fn convolution(&self, weights: &[usize]) -> Option<Shape> {
        let (input, groups) = (self.shape(0)?, self.node.int("group").unwrap_or(1) as usize);
        let fits = weights.len() == input.len() && weights.get(1)?.checked_mul(groups)? == input[1];
        self.windowed(*weights.first()?).filter(|_| fits)
    }

    fn recurrent(&self) -> Option<Vec<Shape>> {
        let (&[outer, inner, features], &[directions, _, expected], &[_, _, hidden]) =
            (self.shape(0)?, self.shape(1)?, self.shape(2)?)
        else {
            return None;
        };
        let (sequence, state) = match self.node.int("layout") {
            Some(1) => (vec![outer, inner, directions, hidden], vec![outer, directions, hidden]),
            _ => (vec![outer, directions, inner, hidden], vec![directions, inner, hidden]),
        };
        (features == expected).then(|| vec![sequence, state.clone(), state])
    }

    fn reshape(&self) -> Option<Shape> {
        let (input, target) = (self.shape(0)?, self.graph.integers(self.node, "shape", 1)?);
        let size = |(axis, &size): (usize, &i64)| match size {
            0 if self.node.int("allowzero") != Some(1) => input.get(axis).copied(),
            -1 => Some(1),
            size => usize::try_from(size).ok(),
        };
        let mut shape: Shape = target.iter().enumerate().map(size).collect::<Option<_>>()?;
        if let Some(free) = target.iter().position(|&size| size == -1) {
            shape[free] = count(input).checked_div(count(&shape))?;
        }
        (count(&shape) == count(input)).then_some(shape)
    }

    fn concat(&self) -> Option<Shape> {
        let (axis, mut shape) = (self.axis(0)?, self.shape(0)?.to_vec());
        for input in 1..self.node.inputs.len() {
            let other = self
                .shape(input)
                .filter(|other| without(other, &[axis], true) == without(&shape, &[axis], true))?;
            shape[axis] = shape[axis].checked_add(other[axis])?;
        }
        Some(shape)
    }

    fn split(&self) -> Option<Vec<Shape>> {
        let (input, axis, parts) = (self.shape(0)?, self.axis(0)?, self.node.outputs.len().max(1));
        let even = input[axis].div_ceil(parts);
        let lengths = match self.graph.integers(self.node, "split", 1) {
            Some(lengths) => sizes(lengths)?,
            None => {
                (0..parts).map(|part| even.min(input[axis].saturating_sub(part * even))).collect()
            }
        };
        let shapes =
            lengths.iter().map(|&length| [&input[..axis], &[length], &input[axis + 1..]].concat());
        (lengths.iter().sum::<usize>() == input[axis]).then(|| shapes.collect())
    }

    fn resize(&self) -> Option<Shape> {
        let mut shape = self.shape(0)?.to_vec();
        let axes = self
            .node
            .ints("axes")
            .map_or_else(|| (0..shape.len() as i64).collect(), <[i64]>::to_vec);
        let targets = self.integers(3).and_then(sizes).unwrap_or_default();
        let scales = self
            .graph
            .constant(self.node, if self.graph.opset < 11 { 1 } else { 2 })
            .and_then(|scales| scales.to_f32());
        for (at, axis) in axes.into_iter().enumerate() {
            let axis = resolve_index(axis, shape.len())?;
            shape[axis] = targets
                .get(at)
                .copied()
                .or_else(|| Some((shape[axis] as f32 * scales.as_ref()?.get(at)?) as usize))?;
        }
        Some(shape)
    }
}

/// The axes whose sizes a `Shape` node gives.
pub(super) fn measured_axes(node: &Node, rank: usize) -> std::ops::Range<usize> {
    let bound = |axis: i64| {
        if axis < 0 {
            rank.saturating_sub(axis.unsigned_abs() as usize)
        } else {
            rank.min(axis as usize)
        }
    };
    let end = node.int("end").map_or(rank, bound);
    node.int("start").map_or(0, bound).min(end)..end
}

/// A shape with `axes` removed, or kept at size 1; `None` if it lacks one of them.
fn without(shape: &[usize], axes: &[usize], keep: bool) -> Option<Shape> {
    let sizes = shape.iter().enumerate().filter_map(|(axis, &size)| {
        if axes.contains(&axis) { keep.then_some(1) } else { Some(size) }
    });
    axes.iter().all(|&axis| axis < shape.len()).then(|| sizes.collect())
}

/// NumPy's `matmul`, where a vector stands for one row or one column.
fn matrix_product(left: &[usize], right: &[usize]) -> Option<Shape> {
    let (left_batch, left_matrix) = left.split_at(left.len().saturating_sub(2));
    let (right_batch, right_matrix) = right.split_at(right.len().saturating_sub(2));
    let (depth, rows) = left_matrix.split_last()?;
    let (expected, columns) = right_matrix.split_first()?;
    (depth == expected).then_some([&broadcast(left_batch, right_batch)?, rows, columns].concat())
}
