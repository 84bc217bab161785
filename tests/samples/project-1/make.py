"""Made this project's synthetic audio and network, and had Chorus 0.1.0 train and run on them.

Usage: make.py BENCH, with the `bench` of commit b985a50. Later versions must never rewrite `models`
or `runs`: they stand for what users have stored.
"""

import shutil
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

HERE = Path(__file__).parent
RATE = 2000
rng = np.random.default_rng(0)


def write_sound(name, hz):
    tone = 0.3 * np.sin(2 * np.pi * hz * np.arange(RATE // 2) / RATE)
    samples = tone + rng.normal(0, 0.05, len(tone))
    (HERE / name).parent.mkdir(exist_ok=True)
    with wave.open(str(HERE / name), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())


def write_network():
    """Two logits from the mean of an input of any three axes."""
    nodes = [
        helper.make_node("Flatten", ["input"], ["flat"]),
        helper.make_node("ReduceMean", ["flat"], ["mean"], axes=[1]),
        helper.make_node("MatMul", ["mean", "weights"], ["logits"]),
    ]
    graph = helper.make_graph(
        nodes,
        "mean",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, ["n", "a", "b", "c"])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["n", 2])],
        [numpy_helper.from_array(np.array([[0.01, -0.01]], np.float32), "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    onnx.save(model, HERE / "cards/mean.onnx")


def bench(*arguments):
    subprocess.run([sys.argv[1], *arguments], cwd=HERE, check=True)


for number in range(12):
    write_sound(f"audio/{number}.wav", [200, 600][number % 2] + 5 * number)
write_sound("hum/mains.wav", 50)
write_network()
for recipe in ["cnn", "student", "head", "matcher"]:
    bench("train", f"recipes/{recipe}.toml", "--out", f"models/{recipe}")
for suite in sorted((HERE / "suites").iterdir()):
    bench("run", f"suites/{suite.name}", "--out", f"runs/{suite.stem}", "--no-gates")

# Pictures, and what `bench report` writes again, would be most of the bytes.
for name in ["ci", "media", "plots"]:
    for folder in HERE.glob(f"runs/*/{name}"):
        shutil.rmtree(folder)
for pattern in ["runs/*/*.html", "runs/*/*.md", "runs/*/files.txt", "models/**/history.png"]:
    for path in HERE.glob(pattern):
        path.unlink()
