#!/usr/bin/env python3
"""Compares `bench predict` with Python on models with a state, a mask and f16: scores and time.

usage: signatures.py BENCH FOLDER [MODEL:BACKEND...]    (needs onnxruntime, openvino, soundfile)

signature_models.py writes FOLDER. Scores are compared with ONNX Runtime's from Python. Time is CPU
time on one thread, the least of some turns. Chorus's is that of the whole command. Python's runs
from loading the network to the last score, without starting Python, importing or writing a table.
"""

import csv
import io
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile

# Neither engine is to send a usage report.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import onnxruntime
import openvino

TOLERANCE = 1e-3
TURNS = 2
Engine = Callable[[dict[str, np.ndarray]], list[np.ndarray]]


def load_ort(path: Path) -> Engine:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return lambda inputs: list(session.run(None, inputs))


def load_openvino(path: Path) -> Engine:
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "NUM_STREAMS": 1}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda inputs: list(request.infer(inputs).values())


def pieces(samples: np.ndarray, size: int) -> Iterator[np.ndarray]:
    return (samples[start : start + size] for start in range(0, len(samples), size))


def padded(samples: np.ndarray, size: int) -> np.ndarray:
    return np.pad(samples, (0, size - len(samples)))[None]


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits[0].astype(np.float64) - logits.max())
    return np.asarray(powers / powers.sum())


def silero(engine: Engine, samples: np.ndarray) -> Iterator[np.ndarray]:
    """As the package's `OnnxWrapper` feeds it."""
    state, window = np.zeros((2, 1, 128), np.float32), np.zeros((1, 64), np.float32)
    samples, rate = np.pad(samples, (0, -len(samples) % 512)), np.array(16000)
    for piece in samples.reshape(-1, 1, 512):
        window = np.concatenate([window[:, -64:], piece], axis=1)
        score, state = engine({"input": window, "state": state, "sr": rate})
        yield score[0]


def wav2vec2(engine: Engine, samples: np.ndarray) -> Iterator[np.ndarray]:
    """As `Wav2Vec2FeatureExtractor` does when it pads and returns a mask."""
    for piece in pieces(samples, 32000):
        values = padded((piece - piece.mean()) / np.sqrt(piece.var() + 1e-7), 32000)
        mask = padded(np.ones(len(piece), np.int64), 32000)
        yield softmax(engine({"input_values": values, "attention_mask": mask})[0])


def resnet(engine: Engine, samples: np.ndarray) -> Iterator[np.ndarray]:
    for piece in pieces(samples, 16000):
        yield softmax(engine({"wave": padded(piece, 16000).astype(np.float16)})[0])


MODELS = {"silero-vad": silero, "resnet-f16": resnet, "wav2vec2": wav2vec2}
PEERS = {"ort": load_ort, "openvino": load_openvino}


def from_python(folder: Path, backend: str) -> tuple[np.ndarray, float]:
    started = time.process_time()
    engine = PEERS[backend](next(folder.glob("*.onnx")))
    recordings = (
        soundfile.read(path, dtype="float32")[0] for path in sorted(folder.glob("*/*.wav"))
    )
    rows = [row for samples in recordings for row in MODELS[folder.name](engine, samples)]
    return np.array(rows), time.process_time() - started


def from_chorus(bench: str, folder: Path, backend: str) -> tuple[np.ndarray, float]:
    command = [bench, "predict", str(folder), str(folder / "audio"), "--backend", backend]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    table = subprocess.check_output([*command, "--threads", "1", "--quiet"], text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    labels = (folder / "labels.txt").read_text().splitlines()
    rows = [[float(row[label]) for label in labels] for row in csv.DictReader(io.StringIO(table))]
    return np.array(rows), after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(bench: str, folder: Path, backend: str, expected: np.ndarray) -> bool:
    ours, theirs = [], []
    for _ in range(TURNS if backend in PEERS else 1):
        scores, seconds = from_chorus(bench, folder, backend)
        ours.append(seconds)
        try:
            theirs.append(from_python(folder, backend)[1] if backend in PEERS else np.nan)
        except RuntimeError:
            print(f"{backend} does not run {folder.name} from Python", file=sys.stderr)
            theirs.append(np.nan)
    difference = np.abs(scores - expected).max()
    print(
        f"| {folder.name} | {backend} | {len(scores)} | {difference:.1e} "
        f"| {min(ours):.2f} | {min(theirs):.2f} | {min(ours) / min(theirs):.2f} |",
        flush=True,
    )
    return bool(difference <= TOLERANCE)


def main() -> None:
    bench, folder = sys.argv[1], Path(sys.argv[2])
    cases = sys.argv[3:] or [f"{model}:{backend}" for model in MODELS for backend in PEERS]
    pairs = [case.split(":") for case in cases]
    expected = {model: from_python(folder / model, "ort")[0] for model in {m for m, _ in pairs}}
    print("| model | backend | windows | largest difference | Chorus, s | Python, s | ratio |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    agree = [compare(bench, folder / model, backend, expected[model]) for model, backend in pairs]
    sys.exit(not all(agree))


if __name__ == "__main__":
    main()
