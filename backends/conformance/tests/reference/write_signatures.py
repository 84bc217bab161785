"""Writes the networks with further inputs, states and other types, each as ONNX and as TFLite.

They have no weights: each is a formula in a few operators, which `signatures.rs` works out again.

    pip install onnx ai-edge-litert flatbuffers
    python write_signatures.py
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from onnx import helper, numpy_helper

NETWORKS = Path(__file__).resolve().parents[2] / "networks"
ANY = -1
Shape = list[int]


class Builder:
    """Builds one network in both formats. A value is known by its name."""

    def __init__(self) -> None:
        self.types: dict[str, tuple[str, Shape]] = {}
        self.constants: dict[str, np.ndarray] = {}
        self.inputs: list[str] = []
        self.nodes: list[onnx.NodeProto] = []
        self.operators: list[tuple[str, list[str], str, Any]] = []

    def input(self, name: str, kind: str, shape: Shape) -> str:
        self.types[name] = (kind, shape)
        self.inputs.append(name)
        return name

    def constant(self, value: object, kind: str = "float32") -> str:
        name, array = f"constant{len(self.constants)}", np.array(value, kind)
        self.types[name], self.constants[name] = (kind, list(array.shape)), array
        return name

    def result(self, name: str | None, kind: str, shape: Shape) -> str:
        name = name or f"value{len(self.types)}"
        self.types[name] = (kind, shape)
        return name

    def arithmetic(self, op: str, a: str, b: str, name: str | None = None) -> str:
        """`a` has the result's shape."""
        out = self.result(name, *self.types[a])
        self.nodes.append(helper.make_node(op, [a, b], [out]))
        self.operators.append((op.upper(), [a, b], out, getattr(schema, f"{op}OptionsT")()))
        return out

    def cast(self, a: str, kind: str = "float32", name: str | None = None) -> str:
        out = self.result(name, kind, self.types[a][1])
        self.nodes.append(helper.make_node("Cast", [a], [out], to=onnx_type(kind)))
        self.operators.append(("CAST", [a], out, None))
        return out

    def mean(self, a: str) -> str:
        """Over time, which leaves `[batch, 1]`."""
        out = self.result(None, self.types[a][0], [ANY, 1])
        self.nodes.append(helper.make_node("ReduceMean", [a], [out], axes=[1]))
        options = schema.ReducerOptionsT()
        options.keepDims = True
        self.operators.append(("MEAN", [a, self.constant([1], "int32")], out, options))
        return out

    def with_last_axis(self, a: str) -> str:
        kind, shape = self.types[a]
        out = self.result(None, kind, [*shape, 1])
        self.nodes.append(helper.make_node("Unsqueeze", [a, self.constant([-1], "int64")], [out]))
        self.operators.append(("EXPAND_DIMS", [a, self.constant(len(shape), "int32")], out, None))
        return out

    def pair(self, a: str, b: str, name: str | None = "scores") -> str:
        kind, shape = self.types[a]
        out = self.result(name, kind, [*shape[:-1], 2])
        self.nodes.append(helper.make_node("Concat", [a, b], [out], axis=-1))
        options = schema.ConcatenationOptionsT()
        options.axis = len(shape) - 1
        self.operators.append(("CONCATENATION", [a, b], out, options))
        return out

    def onnx(self, outputs: list[str]) -> bytes:
        def port(name: str) -> onnx.ValueInfoProto:
            kind, shape = self.types[name]
            axes = [size if size != ANY else ["batch", "time"][at] for at, size in enumerate(shape)]
            return helper.make_tensor_value_info(name, onnx_type(kind), axes)

        read = {name for node in self.nodes for name in node.input}
        constants = [numpy_helper.from_array(v, k) for k, v in self.constants.items() if k in read]
        ports = [[port(name) for name in names] for names in (self.inputs, outputs)]
        graph = helper.make_graph(self.nodes, "network", ports[0], ports[1], constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx.checker.check_model(model, full_check=True)
        return bytes(model.SerializeToString())

    def tflite(self, outputs: list[str]) -> bytes:
        model, graph = schema.ModelT(), schema.SubGraphT()
        model.version, model.subgraphs = 3, [graph]
        model.buffers, model.operatorCodes = [schema.BufferT()], []
        read = {name for _, inputs, _, _ in self.operators for name in inputs}
        names = [name for name in self.types if name in read or name not in self.constants]
        graph.tensors, graph.operators = [], []
        for name in names:
            kind, shape = self.types[name]
            tensor = schema.TensorT()
            tensor.name, tensor.type = name, getattr(schema.TensorType, kind.upper())
            tensor.shape, tensor.shapeSignature = [abs(size) for size in shape], shape
            if name in self.constants:
                tensor.buffer = len(model.buffers)
                model.buffers.append(schema.BufferT())
                model.buffers[-1].data = list(self.constants[name].tobytes())
            graph.tensors.append(tensor)
        for op, inputs, out, options in self.operators:
            code, operator = schema.OperatorCodeT(), schema.OperatorT()
            code.builtinCode = code.deprecatedBuiltinCode = getattr(schema.BuiltinOperator, op)
            operator.opcodeIndex = len(model.operatorCodes)
            operator.inputs = [names.index(name) for name in inputs]
            operator.outputs = [names.index(out)]
            if options:
                operator.builtinOptions = options
                kind = type(options).__name__.removesuffix("T")
                operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            model.operatorCodes.append(code)
            graph.operators.append(operator)
        graph.inputs = [names.index(name) for name in self.inputs]
        graph.outputs = [names.index(name) for name in outputs]
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def onnx_type(kind: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(kind)))


def moments(b: Builder, wave: str, name: str | None = None) -> str:
    """The mean and the mean square."""
    return b.pair(b.mean(wave), b.mean(b.arithmetic("Mul", wave, wave)), name)


def constants(b: Builder) -> list[str]:
    rate, gains = b.input("rate", "int64", []), b.input("gains", "float32", [ANY, 2])
    scaled = b.arithmetic("Mul", moments(b, b.input("wave", "float32", [ANY, ANY])), gains)
    return [b.arithmetic("Div", scaled, b.cast(rate), "scores")]


def masked(b: Builder) -> list[str]:
    wave = b.input("input_values", "float32", [ANY, ANY])
    mask = b.cast(b.input("attention_mask", "int64", [ANY, ANY]))
    shifted = b.arithmetic("Add", wave, b.constant(1))
    return [b.pair(b.mean(b.arithmetic("Mul", shifted, mask)), b.mean(mask))]


def lengths(b: Builder) -> list[str]:
    wave = b.input("wave", "float32", [ANY, ANY])
    length = b.with_last_axis(b.cast(b.input("length", "int32", [ANY])))
    share = b.with_last_axis(b.input("share", "float32", [ANY]))
    return [b.pair(b.arithmetic("Div", b.mean(wave), share), length)]


def stateful(b: Builder) -> list[str]:
    level, wave = b.input("level", "float32", [ANY, 1]), b.input("wave", "float32", [ANY, ANY])
    count = b.input("count", "int32", [ANY, 1])
    faded = b.arithmetic("Mul", level, b.constant(0.5))
    level = b.arithmetic("Add", faded, b.mean(b.arithmetic("Mul", wave, wave)), "next_level")
    count = b.arithmetic("Add", count, b.constant(1, "int32"), "next_count")
    return [count, b.pair(level, b.arithmetic("Div", b.cast(count), b.constant(-1024))), level]


def half(b: Builder) -> list[str]:
    wave = b.cast(b.input("wave", "float16", [ANY, ANY]))
    return [b.cast(moments(b, wave), "float16", "scores")]


def integers(b: Builder) -> list[str]:
    wave = b.cast(b.input("pcm", "int16", [ANY, ANY]))
    return [b.cast(b.pair(b.mean(wave), b.mean(b.arithmetic("Add", wave, wave)), None), "int32")]


def frames(b: Builder) -> list[str]:
    wave = b.with_last_axis(b.input("wave", "float32", [ANY, ANY]))
    return [b.pair(wave, b.arithmetic("Mul", wave, wave))]


def write(network: Callable[[Builder], list[str]]) -> None:
    builder = Builder()
    outputs = network(builder)
    (NETWORKS / f"{network.__name__}.onnx").write_bytes(builder.onnx(outputs))
    (NETWORKS / f"{network.__name__}.tflite").write_bytes(builder.tflite(outputs))


if __name__ == "__main__":
    for each in (constants, masked, lengths, stateful, half, integers, frames):
        write(each)
