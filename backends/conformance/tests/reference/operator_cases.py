"""A tiny network for each attribute of each operator in docs/reference/engines.md."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from onnx import TensorProto as Type

RANDOM = np.random.default_rng(0)
# Eighths, so that rounding and comparisons meet ties.
INPUT = np.float32(RANDOM.integers(-24, 25, 256) / 8)
# The network's input, and the first output of the step before.
X, LAST = "x", "last"
ROWS, CUBE, LINE, IMAGE = (3, 4), (2, 3, 4), (1, 2, 7), (1, 1, 5, 6)


class Step:
    """One node. An input is `X`, `LAST`, a constant, or `None` where it is left out."""

    def __init__(self, op: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> None:
        self.op, self.inputs, self.outputs = op, inputs, outputs
        self.attributes = {name: value for name, value in attributes.items() if value is not None}


@dataclass
class Case:
    """`steps[subject]` is the node under test. `inside` is "branch" or "function", to nest it."""

    shape: tuple[int, ...]
    steps: list[Step]
    opset: int = 19
    subject: int = -1
    inside: str = ""


def one(shape: tuple[int, ...], op: str, *inputs: Any, opset: int = 19, **attributes: Any) -> Case:
    return Case(shape, [Step(op, X, *inputs, **attributes)], opset)


def weights(*shape: int) -> np.ndarray:
    return np.asarray(RANDOM.integers(-8, 9, shape) / 8, np.float32)


def ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def floats(*values: float) -> np.ndarray:
    return np.array(values, np.float32)


def layers() -> Iterator[Case]:
    settings: list[dict[str, Any]] = [
        {},
        {"strides": [2, 3]},
        {"dilations": [2, 1]},
        {"pads": [0, 2, 1, 0]},
        {"pads": [3, 0, 0, 3], "strides": [2, 2], "kernel_shape": [2, 3]},
        {"auto_pad": "VALID", "strides": [2, 2]},
    ]
    for mode in ["SAME_UPPER", "SAME_LOWER"]:
        settings += [{"auto_pad": mode, "strides": s} for s in [None, [2, 2], [5, 6]]]
    for setting in settings:
        yield one((1, 2, 5, 6), "Conv", weights(1, 2, 2, 3), weights(1), **setting)
    for inside in ["branch", "function"]:
        step = Step("Conv", X, weights(1, 1, 2, 3), auto_pad="SAME_UPPER", strides=[5, 6])
        yield Case(IMAGE, [step], inside=inside)
    for group, depth, maps in [(2, 2, 2), (4, 1, 4), (4, 1, 8)]:
        yield one((1, 4, 3, 3), "Conv", weights(maps, depth, 2, 2), group=group)
    yield one(LINE, "Conv", weights(2, 2, 3), pads=[2, 1], strides=[2], dilations=[2])
    yield one(LINE, "Conv", weights(2, 1, 2), weights(2), group=2, auto_pad="SAME_LOWER")
    for left, right in product([0, 1], repeat=2):
        yield one((3, 3), "Gemm", weights(3, 3), weights(3), transA=left, transB=right)
    for bias in [None, weights(), weights(3, 1), weights(3, 2)]:
        yield one(ROWS, "Gemm", weights(4, 2), bias, alpha=0.5, beta=-2.0)
    yield one(ROWS, "Gemm", weights(4, 2), weights(2), beta=0.0)
    for shape, other in [(ROWS, (4, 2)), (CUBE, (4,)), ((4,), (2, 4, 3)), (CUBE, (3, 1, 4, 2))]:
        yield one(shape, "MatMul", weights(*other))


def pooling() -> Iterator[Case]:
    kinds: list[tuple[str, dict[str, Any]]] = [("MaxPool", {})]
    kinds += [("AveragePool", {"count_include_pad": count}) for count in [0, 1]]
    # Kernel, stride and padding. Some put a last window partly or wholly past the input.
    lines = [(2, 2, 0, 0), (3, 3, 0, 0), (3, 2, 1, 1), (2, 2, 1, 1), (3, 3, 1, 1), (4, 3, 1, 1)]
    lines += [(3, 2, 0, 1), (3, 3, 2, 0), (1, 4, 0, 0)]
    for (op, kind), ceil in product(kinds, [0, 1]):
        kind = {**kind, "ceil_mode": ceil}
        for kernel, stride, *pads in lines if ceil else lines[2::3]:
            yield one(LINE, op, kernel_shape=[kernel], strides=[stride], pads=pads, **kind)
        square = {"kernel_shape": [3, 3], "strides": [2, 2], **kind}
        for padding in [None, [1, 1, 1, 1], [0, 2, 1, 0]]:
            yield one(IMAGE, op, pads=padding, **square)
        for mode in ["SAME_UPPER", "SAME_LOWER", "VALID"]:
            yield one(IMAGE, op, auto_pad=mode, **square)
        yield one(LINE, op, kernel_shape=[2], strides=[2], dilations=[3], pads=[1, 1], **kind)
    yield one(IMAGE, "MaxPool", kernel_shape=[2, 2], storage_order=1)
    for order in [0, 1]:
        yield one(IMAGE, "MaxPool", kernel_shape=[2, 2], storage_order=order, outputs=2)
    for op, shape in product(["GlobalAveragePool", "GlobalMaxPool"], [LINE, (1, 2, 3, 4)]):
        yield one(shape, op)
    for inside in ["branch", "function"]:
        square = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
        yield Case(IMAGE, [Step("AveragePool", X, count_include_pad=1, **square)], inside=inside)


def normalisation() -> Iterator[Case]:
    for epsilon in [None, 0.5]:
        statistics = [weights(3), weights(3), weights(3), floats(0.5, 1, 2)]
        yield one(CUBE, "BatchNormalization", *statistics, epsilon=epsilon, momentum=0.5)
        for shape in [CUBE, (1, 3, 2, 3)]:
            yield one(shape, "InstanceNormalization", weights(3), weights(3), epsilon=epsilon)
        yield one(CUBE, "LayerNormalization", weights(4), weights(4), epsilon=epsilon)
    yield one(CUBE, "BatchNormalization", *statistics, training_mode=1, outputs=3)
    for axis in [0, 1, -2]:
        yield one(CUBE, "LayerNormalization", weights(*CUBE[axis:]), axis=axis)
    yield one(CUBE, "LayerNormalization", weights(4), weights(4), axis=1)
    yield one(CUBE, "LayerNormalization", weights(4), stash_type=1, outputs=3)
    for op, opset, along in product(["Softmax", "LogSoftmax"], [11, 19], [None, 0, 1, -1]):
        yield one((2, 3, 2), op, axis=along, opset=opset)


def recurrent() -> Iterator[Case]:
    yield from recurrent_layers("LSTM", 4, 3)
    yield from recurrent_layers("GRU", 3, 2, linear_before_reset=1)


def recurrent_layers(op: str, gates: int, outputs: int, **usual: Any) -> Iterator[Case]:
    def layer(*more: Any, sides: int = 1, **setting: Any) -> Case:
        matrices = [weights(sides, 2 * gates, 2) for _ in range(2)]
        setting = {"hidden_size": 2, "outputs": outputs, **usual, **setting}
        return one((3, 2, 2), op, *matrices, *more, **setting)

    bias, states = weights(1, 4 * gates), [weights(1, 2, 2) for _ in range(outputs - 1)]
    yield layer()
    yield layer(bias, None, *states)
    yield layer(bias, None, *states, direction="reverse")
    yield layer(weights(2, 4 * gates), sides=2, direction="bidirectional")
    yield layer(bias, np.int32([3, 3]))
    yield layer(bias, np.int32([3, 2]))
    yield layer(bias, clip=0.5)
    yield layer(bias, layout=1)
    yield layer(activations=["Sigmoid", "Tanh", "Tanh"][:outputs])
    yield layer(activations=["Sigmoid", "Relu", "Relu"][:outputs])
    hard = ["HardSigmoid", "Tanh", "Tanh"][:outputs]
    yield layer(activations=hard, activation_alpha=[0.3], activation_beta=[0.4])
    if op == "LSTM":
        yield layer(bias, input_forget=1)
        yield layer(bias, None, *states, weights(1, 6))
    else:
        yield layer(bias, linear_before_reset=0)


def elementwise() -> Iterator[Case]:
    plain = "Relu LeakyRelu Elu Selu Sigmoid HardSigmoid HardSwish Softplus Mish Tanh Erf Clip"
    for op in f"{plain} Neg Abs Exp Sin Cos Floor Ceil Round IsNaN Identity".split():
        yield one((24,), op)
    for op in ["Sigmoid", "Softplus", "Mish", "Tanh", "Elu", "Softmax", "LogSoftmax"]:
        yield Case(ROWS, [Step("Mul", X, floats(40)), Step(op, LAST)])
    for op, alpha in product(["LeakyRelu", "Elu", "Selu", "HardSigmoid"], [0.3, 1.5, -0.5]):
        yield one(ROWS, op, alpha=alpha)
    yield one(ROWS, "Selu", gamma=2.0)
    yield one(ROWS, "HardSigmoid", beta=0.25)
    for approximate in [None, "none", "tanh"]:
        yield one(ROWS, "Gelu", approximate=approximate, opset=20)
    for slope in [(1,), (3,), (3, 1), (2, 3, 3)]:
        yield one((2, 3, 3), "PRelu", weights(*slope))
    for limits in [(-1, None), (None, 1), (-1, 2), (2, -1)]:
        yield one(ROWS, "Clip", *[None if at is None else np.float32(at) for at in limits])
    yield one(ROWS, "Clip", min=-1.0, max=0.5, opset=10)
    for op in ["Log", "Sqrt", "Reciprocal"]:
        yield Case(ROWS, [Step("Exp", X), Step(op, LAST)])
    for op in [
        "Add",
        "Sub",
        "Mul",
        "Div",
        "Equal",
        "Less",
        "LessOrEqual",
        "Greater",
        "GreaterOrEqual",
    ]:
        yield one(ROWS, op, floats(INPUT[0], 0.5, -2).reshape(3, 1))
    for op in ["Sum", "Max", "Min"]:
        yield one(ROWS, op)
        yield one(ROWS, op, weights(4), weights(3, 1))
    for exponent in [floats(2), floats(3), floats(0), ints(3), floats(1, 2, 3, 4)]:
        yield one(ROWS, "Pow", exponent)
    for exponent in [floats(0.5), floats(-1), floats(-0.5), floats(0.3, 0.5, 1.5, -0.2)]:
        yield Case(ROWS, [Step("Exp", X), Step("Pow", LAST, exponent)])
    yield Case(ROWS, [Step("Pow", floats(2), X)])
    above, mask = Step("Greater", X, floats(0)), np.array([True, False, True, False])
    for step in [Step("And", LAST, mask), Step("Or", LAST, mask), Step("Not", LAST)]:
        yield Case(ROWS, [above, step])
    yield Case(ROWS, [above, Step("Where", LAST, X, weights(4))])
    for to in [Type.BOOL, Type.INT32, Type.INT64, Type.INT8, Type.DOUBLE]:
        yield one((24,), "Cast", to=to)
    yield one(ROWS, "Cast", to=Type.FLOAT16, saturate=0)
    yield one(ROWS, "CastLike", ints(0))
    yield Case(ROWS, [Step("Cast", X, to=Type.INT64), Step("Div", LAST, ints(2))])


def reductions() -> Iterator[Case]:
    for kind in ["Mean", "Sum", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"]:
        op = f"Reduce{kind}"
        yield one(CUBE, op)
        yield one(CUBE, op, ints(-1, 0), keepdims=0)
        yield one(CUBE, op, axes=[1], opset=11)
        yield one(ROWS, op, ints(), noop_with_empty_axes=1)
        yield one(ROWS, op, noop_with_empty_axes=1)
        yield one(ROWS, op, ints())
        yield Case((3, 3), [Step(op, X, ints(1), keepdims=1), Step("Sub", X, LAST)], subject=0)
    yield Case(ROWS, [Step("Mul", X, floats(40)), Step("ReduceLogSumExp", LAST, ints(1))])


def movement() -> Iterator[Case]:
    # A transpose makes the order of the values depend on the shape before it.
    reshapes = [Step("Reshape", X, ints(0, -1)), Step("Reshape", X, ints(4, 3), allowzero=1)]
    reshapes += [Step("Flatten", X, axis=axis) for axis in [None, 0, -1, 4]]
    reshapes += [Step("Squeeze", X), Step("Squeeze", X, ints(-3))]
    for step in [*reshapes, Step("Unsqueeze", X, ints(-1, 0)), Step("Expand", X, ints(2, 1, 1))]:
        yield Case((2, 1, 3, 2), [step, Step("Transpose", LAST)], subject=0)
    yield one((3, 1, 2), "Squeeze", axes=[1], opset=11)
    yield one(ROWS, "Unsqueeze", axes=[1], opset=11)
    for order in [None, [1, 2, 0]]:
        yield one(CUBE, "Transpose", perm=order)
    yield one((2, 3), "Tile", ints(2, 3))
    for axis in [0, -1]:
        yield one((2, 3), "Concat", weights(2, 3), X, axis=axis)
        yield one(ROWS, "Gather", ints(2, -1, 0, -3).reshape(2, 2), axis=axis)
    yield one(CUBE, "Gather", np.int64(-2), axis=1)
    yield one(CUBE, "GatherND", ints(1, -1, 0, 2).reshape(2, 2))
    yield one(CUBE, "GatherND", ints(2, 0).reshape(2, 1), batch_dims=1)
    yield one(ROWS, "Split", ints(1, 3), axis=-1, outputs=2)
    yield one((2, 7), "Split", axis=1, num_outputs=3, outputs=3)
    yield one(ROWS, "Split", axis=1, outputs=2, opset=13)
    yield one(ROWS, "Split", axis=1, split=[3, 1], outputs=2, opset=11)
    bounds = [(1, 99, 2), (-5, -1, 1), (-1, -99, -1), (5, 0, -2), (99, -(2**63), -3), (-99, 3, 1)]
    for start, end, stride in bounds:
        yield one(LINE, "Slice", ints(start), ints(end), ints(-1), ints(stride))
    yield one(ROWS, "Slice", ints(1, 0), ints(3, 2))
    yield one(ROWS, "Slice", starts=[1], ends=[3], axes=[1], opset=9)
    for upper, diagonal in product([0, 1], [None, np.int64(1), np.int64(-1)]):
        yield one(ROWS, "Trilu", diagonal, upper=upper)


def padding() -> Iterator[Case]:
    amounts = [(0, 2, 0, 1), (1, 0, 2, 0), (1, 2, 2, 1), (0, -1, 0, 2), (-1, 1, 1, -1)]
    for mode in ["constant", "reflect", "edge", "wrap"]:
        for pads in [*amounts, (0, 5, 0, 4)]:
            yield one(ROWS, "Pad", ints(*pads), mode=mode)
        yield one(ROWS, "Pad", ints(2, 1), np.float32(1.5), ints(-1), mode=mode)
        yield one(ROWS, "Pad", ints(2, 0, 1, 1), None, ints(1, 0), mode=mode)
        yield one((2, 2, 2), "Pad", ints(1, 1, 0, 0, 1, 1), mode=mode)
    for mode, pads in product(["constant", "reflect", "edge"], amounts[2:4]):
        yield one(ROWS, "Pad", pads=pads, mode=mode, value=1.5, opset=10)
    for inside in ["branch", "function"]:
        yield Case(
            ROWS, [Step("Pad", X, ints(1, 2, 2, 1), np.float32(1.5), mode="edge")], inside=inside
        )
    # Engines merge a Pad into the layer after it.
    square = {"kernel_shape": [3, 3], "strides": [2, 2]}
    followers = [Step("Conv", LAST, weights(1, 1, 3, 3), **square), Step("MaxPool", LAST, **square)]
    followers += [Step("Conv", LAST, weights(1, 1, 3, 3), auto_pad="SAME_UPPER", **square)]
    followers += [Step("AveragePool", LAST, pads=pads, **square) for pads in [None, [1] * 4]]
    followers += [Step("AveragePool", LAST, ceil_mode=1, **square)]
    for follower, (mode, value) in product(
        followers, [("constant", 0), ("constant", 2), ("reflect", 0)]
    ):
        filler = np.float32(value) if value else None
        pad = Step("Pad", X, ints(0, 0, 2, 1, 0, 0, 1, 2), filler, mode=mode)
        yield Case(IMAGE, [pad, follower], subject=0)


def front_ends() -> Iterator[Case]:
    hop, frame = np.int64(5), np.int64(8)
    for window, length in [
        (weights(8), frame),
        (weights(8), None),
        (None, frame),
        (weights(7), np.int64(7)),
    ]:
        for onesided in [None, 0]:
            yield one((1, 16, 1), "STFT", hop, window, length, onesided=onesided)
    yield one((1, 16, 2), "STFT", hop, weights(8), frame, onesided=0)

    def resize(target: np.ndarray, region: Any = None, **setting: Any) -> Case:
        inputs = [region, target] if target.dtype == np.float32 else [region, None, target]
        return one((1, 1, 4, 6), "Resize", *inputs, **setting)

    smaller, larger, uneven = ints(1, 1, 3, 4), ints(1, 1, 5, 8), floats(1, 1, 0.6, 1.4)
    coordinates = "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric"
    for mode in ["nearest", "linear", "cubic"]:
        for name, target in product(
            coordinates.split(), [ints(1, 1, 7, 4), uneven, ints(1, 1, 1, 3)]
        ):
            yield resize(target, mode=mode, coordinate_transformation_mode=name)
        crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 2.0}
        yield resize(smaller, floats(0, 0, 0.2, 0.1, 1, 1, 1.3, 0.8), mode=mode, **crop)
        yield resize(ints(4, 3), mode=mode, axes=[3, 2])
        yield resize(floats(1.5), mode=mode, axes=[-1])
        for policy in ["not_larger", "not_smaller"]:
            yield resize(ints(3, 3), mode=mode, axes=[2, 3], keep_aspect_ratio_policy=policy)
        yield one((1, 2, 5), "Resize", None, None, ints(1, 2, 8), mode=mode)
    for mode, target in product(["linear", "cubic"], [smaller, larger]):
        yield resize(target, mode=mode, antialias=1)
        yield resize(target, mode=mode, cubic_coeff_a=-0.5)
    yield resize(larger, mode="cubic", exclude_outside=1)
    for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]:
        for name, target in product(
            ["half_pixel", "asymmetric"], [ints(1, 1, 8, 3), ints(1, 1, 2, 4)]
        ):
            yield resize(target, nearest_mode=rounding, coordinate_transformation_mode=name)
    yield resize(floats(1, 1, 2, 2))
    for mode, scales in product(
        ["nearest", "linear"], [floats(1, 1, 2, 1.5), floats(1, 1, 0.75, 0.7)]
    ):
        yield one((1, 1, 4, 6), "Resize", scales, mode=mode, opset=10)
    for inside in ["branch", "function"]:
        step = Step("Resize", X, None, None, smaller, mode="linear", antialias=1)
        yield Case(IMAGE, [step], inside=inside)


def quantised() -> Iterator[Case]:
    # Only the first form has exact ties. OpenVINO adds the zero point before it rounds to even, so
    # an odd one sends a tie the other way, as the last bit of the layer before could.
    scale, scales = np.float32(0.27), floats(0.27, 0.021, 0.54)
    forms: list[tuple[list[Any], dict[str, Any]]] = [([np.float32(0.25)], {})]
    forms += [([scale, kind(3)], {}) for kind in [np.uint8, np.int8, np.uint16, np.int16]]
    forms += [([scales, np.int8([1, -2, 3])], {"axis": axis}) for axis in [None, 0, -1]]
    forms += [
        (
            [np.tile(scales, (3, 3, 1))[..., :2], np.ones((3, 3, 2), np.int8)],
            {"axis": 2, "block_size": 2},
        )
    ]
    for parameters, setting in forms:
        there = Step("QuantizeLinear", X, *parameters, **setting)
        yield Case((3, 3, 3), [there], 21)
        yield Case((3, 3, 3), [there, Step("DequantizeLinear", LAST, *parameters, **setting)], 21)
    yield one(ROWS, "QuantizeLinear", scale, output_dtype=Type.INT8, opset=21)
    yield one(ROWS, "QuantizeLinear", np.float32(0.01), np.int8(0), saturate=0)
    yield Case(ROWS, [Step("Sin", X), Step("DynamicQuantizeLinear", LAST, outputs=3)])
    levels = Step("QuantizeLinear", X, np.float32(0.125), np.uint8(30))
    matrix, kernel = np.int8(8 * weights(4, 2)), np.uint8(8 * weights(2, 1, 2, 3) + 8)
    for zeros in [[], [np.uint8(30), np.int8(1)], [np.uint8(30), np.int8([1, -2])]]:
        yield Case(ROWS, [levels, Step("MatMulInteger", LAST, matrix, *zeros)])
    yield Case(IMAGE, [levels, Step("ConvInteger", LAST, kernel, strides=[2, 2])])
    for setting in [
        {"pads": [1, 0, 0, 2]},
        {"dilations": [2, 1]},
        {"auto_pad": "SAME_LOWER"},
        {"group": 2},
    ]:
        step = Step("ConvInteger", LAST, kernel, np.uint8(30), np.uint8(8), **setting)
        yield Case((1, setting.get("group", 1), 3, 4), [levels, step])


GROUPS = [layers, pooling, normalisation, recurrent, elementwise, reductions, movement, padding]
CASES = [case for group in [*GROUPS, front_ends, quantised] for case in group()]
