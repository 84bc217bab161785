"""Writes the networks of signatures.rs, and prints scikit-learn's answer to 0.1, 0.2, 0.3, 0.4.

usage: signatures.py    (needs scikit-learn, skl2onnx and onnx)
"""

from pathlib import Path

import numpy as np
import onnx.parser
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

HERE = Path(__file__).parent

features = np.random.default_rng(0).standard_normal((60, 4)).astype(np.float32)
names = np.array(["owl", "bat", "frog"])[features[:, :3].argmax(axis=1)]
classifier = LogisticRegression().fit(features, names)
(HERE / "zip-map.onnx").write_bytes(to_onnx(classifier, features[:1]).SerializeToString())
print(classifier.classes_, classifier.predict_proba([[0.1, 0.2, 0.3, 0.4]]))

NETWORKS = {
    # Its input and output are int8, as full quantisation leaves them.
    "int8-ports": """(int8[batch, 4] wave) => (int8[batch, 4] scores)
    <float step = {0.05}, int8 zero = {-3}, float half_step = {0.025}> {
        real = DequantizeLinear(wave, step, zero)
        negated = Neg(real)
        scores = QuantizeLinear(negated, half_step, zero)
    }""",
    # Silero VAD's signature. It answers with its input's first sample, plus a little for each call.
    "like-silero": """(float[batch, 576] input, float[2, batch, 128] state, int64 sr)
        => (float[batch, 1] output, float[2, batch, 128] stateN)
    <int64[1] first = {0}, int64[1] second = {1}, float step = {160}> {
        rate = Cast<to = 1>(sr)
        rise = Div(step, rate)
        stateN = Add(state, rise)
        calls = ReduceMax<axes = [0, 2], keepdims = 0>(stateN)
        column = Unsqueeze(calls, second)
        sample = Slice(input, first, second, second)
        output = Add(sample, column)
    }""",
    # In f16, with a mask and a state, and a linear layer at its end.
    "backbone": """(float[batch, 1] level, float[batch, time] wave, int64[batch, time] attention_mask)
        => (float[batch, 1] next_level, float16[batch, 2] logits)
    <float[2, 2] weight = {1, -2, 3, 4}> {
        mask = Cast<to = 1>(attention_mask)
        share = ReduceMean<axes = [1]>(mask)
        size = Abs(wave)
        loudness = ReduceMean<axes = [1]>(size)
        next_level = Add(level, loudness)
        pair = Concat<axis = 1>(next_level, share)
        short_pair = Cast<to = 10>(pair)
        short_weight = Cast<to = 10>(weight)
        logits = MatMul(short_pair, short_weight)
    }""",
}
for name, text in NETWORKS.items():
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> network {text}')
    onnx.save(model, HERE / f"{name}.onnx")
