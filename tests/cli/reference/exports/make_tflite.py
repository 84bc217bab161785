"""Writes frames.tflite, which gives a softmax for every 400 of 2,000 samples, and LiteRT's answers
for the start of chirp.wav. Run make.py first. Needs ai-edge-litert and soundfile.
"""

import json
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import soundfile
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

HERE = Path(__file__).parent
OPS, OPTIONS = schema.BuiltinOperator, schema.BuiltinOptions


def table(kind: type, **fields: Any) -> Any:
    made = kind()
    vars(made).update(fields)
    return made


constants = {
    "shape": np.array([1, 5, 400], np.int32),
    "weight": np.random.default_rng(0).normal(size=(3, 400)).astype(np.float32),
}
values = {"samples": [1, 2000], "frames": [1, 5, 400], "logits": [1, 5, 3], "scores": [1, 5, 3]}
tensors = [table(schema.TensorT, name=name, shape=shape) for name, shape in values.items()]
buffers = [schema.BufferT()]
for name, array in constants.items():
    kind = getattr(schema.TensorType, array.dtype.name.upper())
    fields = {"name": name, "shape": array.shape, "type": kind, "buffer": len(buffers)}
    tensors.append(table(schema.TensorT, **fields))
    buffers.append(table(schema.BufferT, data=np.frombuffer(array.tobytes(), np.uint8)))
dense = table(schema.FullyConnectedOptionsT, keepNumDims=True)
steps = [
    (OPS.RESHAPE, [0, 4], OPTIONS.NONE, None),
    (OPS.FULLY_CONNECTED, [1, 5, -1], OPTIONS.FullyConnectedOptions, dense),
    (OPS.SOFTMAX, [2], OPTIONS.SoftmaxOptions, table(schema.SoftmaxOptionsT, beta=1.0)),
]
codes, operators = [], []
for index, (code, inputs, kind, options) in enumerate(steps):
    codes.append(table(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code))
    ports = {"opcodeIndex": index, "inputs": inputs, "outputs": [index + 1]}
    operators.append(
        table(schema.OperatorT, builtinOptionsType=kind, builtinOptions=options, **ports)
    )
graph = table(schema.SubGraphT, tensors=tensors, operators=operators, inputs=[0], outputs=[3])
model = table(schema.ModelT, version=3, subgraphs=[graph], operatorCodes=codes, buffers=buffers)
builder = flatbuffers.Builder()
builder.Finish(model.Pack(builder), b"TFL3")
(HERE / "frames.tflite").write_bytes(builder.Output())

interpreter = Interpreter(str(HERE / "frames.tflite"))
interpreter.allocate_tensors()
interpreter.set_tensor(0, soundfile.read(HERE / "chirp.wav", dtype="float32")[0][None, :2000])
interpreter.invoke()
scores = interpreter.get_tensor(3).astype(float).round(6).flatten().tolist()
(HERE / "frames.json").write_text(json.dumps(scores) + "\n")
