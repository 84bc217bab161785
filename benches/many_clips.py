#!/usr/bin/env python3
"""Shows how time and memory grow with the number of clips, at 264 classes.

usage: many_clips.py BENCH [CLIPS...]

The clips are 0.5 s of synthetic noise and the model is one random matrix, so that the harness's
own work is all that is measured. Each run starts with an empty cache, and fills it. The sizes
take turns, and each figure is the median of three rounds.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import soundfile
from onnx import TensorProto, helper, numpy_helper

CLASSES = 264
ROUNDS = 3
RATE = 8000
MELS, FRAMES = 16, 16
CARD = f"""labels = "labels.txt"
activation = "softmax"
weights.onnx = "model.onnx"
audio.sample_rate = {RATE}
windows.seconds = 0.5
features = {{ preset = "librosa", n_fft = 256, hop = 256, mels = {MELS}, standardize = true }}
"""


def write_model(folder: Path, rng: np.random.Generator, classes: int = CLASSES) -> None:
    weights = rng.standard_normal((MELS * FRAMES, classes), np.float32) / 8
    graph = helper.make_graph(
        [helper.make_node("Flatten", ["x"], ["f"]), helper.make_node("MatMul", ["f", "w"], ["y"])],
        "linear",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 1, MELS, FRAMES])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", classes])],
        [numpy_helper.from_array(weights, "w")],
    )
    folder.mkdir()
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "model.onnx")
    (folder / "labels.txt").write_text("".join(f"class {index}\n" for index in range(classes)))
    (folder / "model.toml").write_text(CARD)


def write_project(clips: int, folder: Path) -> None:
    rng = np.random.default_rng(0)
    folder.mkdir()
    write_model(folder / "model", rng)
    for index in range(clips):
        path = folder / "audio" / f"class {index % CLASSES}" / f"{index}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, rng.integers(-3000, 3000, RATE // 2, np.int16), RATE)
    (folder / "data.toml").write_text('task = "multiclass"\nroot = "audio"\n')
    (folder / "suite.toml").write_text('dataset = "data.toml"\nmodels = ["model"]\n')


def measure(bench: Path, folder: Path, cache: str) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes."""
    command: list[str | Path] = [bench, "--quiet", "run", "suite.toml", "--out", "run"]
    environment = os.environ | {"BENCH_CACHE": str(folder / cache)}
    # Otherwise the kernel is still writing the clips to disk during the run.
    os.sync()
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError("the run failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def main() -> None:
    print("| clips | wall | CPU | peak memory |\n| --- | --- | --- | --- |")
    bench, counts = Path(sys.argv[1]).resolve(), list(map(int, sys.argv[2:])) or [10_000, 100_000]
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(clips)) for clips in counts]
        for clips, folder in zip(counts, folders, strict=True):
            write_project(clips, folder)
        rounds = [[measure(bench, own, f"cache-{n}") for own in folders] for n in range(ROUNDS)]
    for clips, (wall, cpu, megabytes) in zip(counts, np.median(rounds, 0), strict=True):
        print(f"| {clips:,} | {wall:.2f} s | {cpu:.1f} s | {megabytes:.0f} MB |")


if __name__ == "__main__":
    main()
