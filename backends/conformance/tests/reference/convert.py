"""Writes the quantised and TFLite forms of the CNN that export.py wrote.

usage: convert.py    (needs onnx, onnxruntime, ai-edge-litert and safetensors)
"""

from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from onnxruntime import quantization
from safetensors.numpy import load_file

NETWORKS = Path(__file__).parents[2] / "networks"
TORCH = load_file(NETWORKS / "pytorch.safetensors")
OPS, TYPES = schema.BuiltinOperator, schema.TensorType


class Calibration(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.batches = iter([{"input": TORCH["images"]}])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.batches, None)


def table(kind: type, **fields: Any) -> Any:
    made = kind()
    vars(made).update(fields)
    return made


class Tflite:
    """The CNN with channels last. `ports` is the type of its input and output."""

    def __init__(self, ports: int = TYPES.FLOAT32, dynamic: bool = True) -> None:
        self.quantised, self.dynamic = ports != TYPES.FLOAT32, dynamic
        self.graph = table(schema.SubGraphT, tensors=[], operators=[])
        self.model = table(schema.ModelT, version=3, subgraphs=[self.graph], operatorCodes=[])
        self.model.buffers = [schema.BufferT()]
        image = self.value("input", [8, 12, 1], TORCH["images"])
        self.graph.inputs = [image]
        if ports == TYPES.UINT8:
            self.graph.inputs = [self.unsigned(image)]
            self.operator(OPS.QUANTIZE, self.graph.inputs, image)
        convolved = self.value("convolved", [8, 12, 4], TORCH["maps"])
        kernel = self.layer(image, TORCH["conv.weight"].transpose(0, 2, 3, 1), TORCH["conv.bias"])
        relu = schema.ActivationFunctionType.RELU
        conv = table(schema.Conv2DOptionsT, strideW=1, strideH=1, fusedActivationFunction=relu)
        self.operator(OPS.CONV_2D, kernel, convolved, conv)
        pooled = self.value("pooled", [4, 6, 4], TORCH["maps"])
        pool = table(schema.Pool2DOptionsT, strideW=2, strideH=2, filterWidth=2, filterHeight=2)
        self.operator(OPS.MAX_POOL_2D, [convolved], pooled, pool)
        self.flat = self.value("flat", [96], TORCH["maps"])
        self.operator(OPS.RESHAPE, [pooled, self.constant(np.int32([-1, 96]))], self.flat)
        logits = self.head("head", TORCH["cnn"])
        self.graph.outputs = [logits]
        if ports == TYPES.UINT8:
            self.graph.outputs = [self.unsigned(logits)]
            self.operator(OPS.QUANTIZE, [logits], self.graph.outputs[0])

    def tensor(self, kind: int, scale: float = 0.0, zero: int = 0, **fields: Any) -> int:
        tensor = table(schema.TensorT, type=kind, **fields)
        if scale:
            steps = {"scale": [scale], "zeroPoint": [zero]}
            tensor.quantization = table(schema.QuantizationParametersT, **steps)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def value(self, name: str, shape: list[int], seen: np.ndarray) -> int:
        signature = [-1, *shape] if self.dynamic else None
        fields = {"name": name, "shape": [1, *shape], "shapeSignature": signature}
        if not self.quantised:
            return self.tensor(TYPES.FLOAT32, **fields)
        scale = float(np.ptp(seen)) / 255
        return self.tensor(TYPES.INT8, scale, round(-128 - float(seen.min()) / scale), **fields)

    def unsigned(self, index: int) -> int:
        like = self.graph.tensors[index]
        scale, zero = like.quantization.scale[0], like.quantization.zeroPoint[0]
        fields = {"shape": like.shape, "shapeSignature": like.shapeSignature}
        return self.tensor(TYPES.UINT8, scale, zero + 128, name=f"{like.name}_u8", **fields)

    def constant(self, values: np.ndarray, scale: float = 0.0) -> int:
        data = np.frombuffer(values.tobytes(), np.uint8)
        self.model.buffers.append(table(schema.BufferT, data=data))
        kind, buffer = getattr(TYPES, values.dtype.name.upper()), len(self.model.buffers) - 1
        return self.tensor(kind, scale, name=f"c{buffer}", shape=values.shape, buffer=buffer)

    def layer(self, source: int, weight: np.ndarray, bias: np.ndarray) -> list[int]:
        if not self.quantised:
            return [source, self.constant(weight), self.constant(bias)]
        step = float(np.abs(weight).max()) / 127
        bias_step = step * self.graph.tensors[source].quantization.scale[0]
        weights = self.constant(np.round(weight / step).astype(np.int8), step)
        biases = self.constant(np.round(bias / bias_step).astype(np.int32), bias_step)
        return [source, weights, biases]

    def head(self, name: str, seen: np.ndarray) -> int:
        weight = TORCH[f"{name}.weight"].reshape(-1, 4, 24).transpose(0, 2, 1).reshape(-1, 96)
        output = self.value(f"{name}:0", [len(weight)], seen)
        inputs = self.layer(self.flat, weight, TORCH[f"{name}.bias"])
        self.operator(OPS.FULLY_CONNECTED, inputs, output, schema.FullyConnectedOptionsT())
        return output

    def operator(self, code: int, inputs: list[int], output: int, options: Any = None) -> None:
        codes = self.model.operatorCodes
        fields = {"opcodeIndex": len(codes), "inputs": inputs, "outputs": [output]}
        old = min(code, OPS.PLACEHOLDER_FOR_GREATER_OP_CODES)
        codes.append(table(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=old))
        if options:
            kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
            fields |= {"builtinOptions": options, "builtinOptionsType": kind}
        self.graph.operators.append(table(schema.OperatorT, **fields))

    def save(self, name: str) -> None:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        (NETWORKS / f"{name}.tflite").write_bytes(builder.Output())


def two_heads() -> Tflite:
    """As Keras exports it: the signature names the outputs, in another order than the graph's."""
    network = Tflite()
    species, genus = network.graph.outputs[0], network.head("genus", TORCH["genus"])
    network.graph.outputs.append(genus)
    ports = {"image": network.graph.inputs[0], "genus": genus, "species": species}
    maps = [table(schema.TensorMapT, name=name, tensorIndex=index) for name, index in ports.items()]
    signature = {"inputs": maps[:1], "outputs": maps[1:], "signatureKey": "serving_default"}
    network.model.signatureDefs = [table(schema.SignatureDefT, **signature)]
    return network


def recurrent() -> Tflite:
    """Its state is a variable tensor, as in the recurrent layers that Keras exports."""
    network = Tflite(dynamic=False)
    network.graph.operators.clear()
    frames, states = (network.value(f"rnn{n}", [8, n], TORCH["images"]) for n in (12, 5))
    weights = [np.full(shape, 0.1, np.float32) for shape in ([5, 12], [5, 5], [5])]
    state = network.tensor(TYPES.FLOAT32, name="state", shape=[1, 5], isVariable=True)
    tanh = schema.ActivationFunctionType.TANH
    options = table(schema.SequenceRNNOptionsT, fusedActivationFunction=tanh)
    inputs = [frames, *map(network.constant, weights), state]
    network.operator(OPS.UNIDIRECTIONAL_SEQUENCE_RNN, inputs, states, options)
    network.graph.inputs, network.graph.outputs = [frames], [states]
    return network


def birdnet() -> Tflite:
    """BirdNET 2.4's front end at a small size, with random constants, and one convolution."""
    network, random = Tflite(dynamic=False), np.random.default_rng(0)
    network.graph.operators.clear()
    network.graph.inputs = [network.value("waveform", [510], TORCH["waves"])]

    def floats(values: Any) -> int:
        return network.constant(np.asarray(values, np.float32))

    def ints(values: Any) -> int:
        return network.constant(np.asarray(values, np.int32))

    def step(op: str, *inputs: int, kind: int = TYPES.FLOAT32, options: Any = None) -> int:
        name = f"t{len(network.graph.tensors)}"
        output = network.tensor(kind, name=name, shape=[1, 1, 1, 1])
        network.operator(getattr(OPS, op), list(inputs), output, options)
        return output

    def spectrogram(signal: int, size: int, hop: int, exponent: float) -> int:
        whole = {"kind": TYPES.INT32}
        count = step(
            "ADD", step("FLOOR_DIV", ints(510 - size), ints(hop), **whole), ints(1), **whole
        )
        starts = step("MUL", step("RANGE", ints(0), count, ints(1), **whole), ints(hop), **whole)
        places = step(
            "ADD", step("RESHAPE", starts, ints([-1, 1]), **whole), ints(range(size)), **whole
        )
        x = step("GATHER", signal, places, options=table(schema.GatherOptionsT, axis=1))
        x = step("MUL", x, floats(np.hanning(size + 1)[:-1]))
        x = step("RFFT2D", step("EXPAND_DIMS", x, ints(-2)), ints([1, size]), kind=TYPES.COMPLEX64)
        filters = random.random((6, size // 2 + 1))
        x = step("FULLY_CONNECTED", step("CAST", x), floats(filters * (filters > 0.7)), -1)
        x = step("RESHAPE", x, ints([1, -1, 6]))
        x = step("REVERSE_V2", step("POW", step("MUL", x, x), floats(exponent)), ints([2]))
        return step("EXPAND_DIMS", step("TRANSPOSE", x, ints([0, 2, 1])), ints(-1))

    (x,) = network.graph.inputs
    x = step("SUB", x, step("REDUCE_MIN", x, ints(1)))
    x = step("DIV", x, step("ADD", step("REDUCE_MAX", x, ints(1)), floats(0.01)))
    x = step("MUL", step("SUB", x, floats(0.4)), floats(1.5))
    channels = spectrogram(x, 64, 22, 0.3), spectrogram(x, 32, 23, 0.2)
    x = step("CONCATENATION", *channels, options=table(schema.ConcatenationOptionsT, axis=3))
    x = step("ADD", step("MUL", x, floats([0.5, 2.0])), floats([-0.6, 0.3]))
    kernel = floats(random.normal(size=(2, 1, 1, 2))), floats([0, 0])
    x = step("CONV_2D", x, *kernel, options=table(schema.Conv2DOptionsT, strideW=1, strideH=1))
    network.graph.outputs = [x]
    return network


def growing() -> Tflite:
    """The size of its second output follows the input's peak, and is far above the declared one."""
    network = Tflite(dynamic=False)
    network.graph.operators.clear()
    x = network.value("input", [4], TORCH["waves"])

    def step(op: str, *inputs: int, name: str, shape: list[int], kind: int = TYPES.FLOAT32) -> int:
        output = network.tensor(kind, name=name, shape=shape)
        network.operator(getattr(OPS, op), list(inputs), output)
        return output

    first, second = (network.constant(np.array([axis], np.int32)) for axis in (0, 1))
    many, one = (network.constant(np.array(value, np.float32)) for value in (3e7, 1))
    peak = step("REDUCE_MAX", x, second, name="peak", shape=[1])
    count = step("ADD", peak, many, name="count", shape=[1])
    size = step("CAST", count, name="size", shape=[1], kind=TYPES.INT32)
    ones = step("FILL", size, one, name="ones", shape=[1])
    grown = step("ADD", ones, peak, name="growing", shape=[1])
    negated = step("NEG", x, name="negated", shape=[1, 4])
    pooled = step("REDUCE_MAX", grown, first, name="largest", shape=[])
    pooled = step(
        "RESHAPE", pooled, network.constant(np.ones(2, np.int32)), name="pooled", shape=[1, 1]
    )
    network.graph.inputs, network.graph.outputs = [x], [negated, grown, pooled]
    return network


def unknown_operator() -> Tflite:
    network = Tflite()
    custom = {"builtinCode": OPS.CUSTOM, "deprecatedBuiltinCode": OPS.CUSTOM}
    vars(network.model.operatorCodes[1]).update(custom, customCode="Stridulate")
    return network


plain = NETWORKS / "plain.onnx"
quantization.quantize_static(plain, NETWORKS / "int8.onnx", Calibration())
quantization.quantize_dynamic(plain, NETWORKS / "int8-dynamic.onnx", ["MatMul"])
Tflite().save("plain")
Tflite(dynamic=False).save("fixed")
Tflite(TYPES.INT8).save("int8")
Tflite(TYPES.UINT8).save("uint8")
two_heads().save("heads")
unknown_operator().save("unknown")
recurrent().save("recurrent")
birdnet().save("birdnet")
growing().save("growing")
