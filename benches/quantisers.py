"""Compares the int8 of `bench export` with ONNX Runtime's quantiser and NNCF.

usage: quantisers.py BENCH MODELS WORK SPLIT NETWORK...

MODELS is a task that optimize_tasks.py wrote, and each NETWORK a model in it, such as resnet50. Every
quantiser calibrates on the split `train`, and is judged on SPLIT against ONNX Runtime in f32. Each
result is timed on both engines, on one thread, and is judged on the one where it is faster. WORK keeps
the features and the other tools' networks for the next run. Needs librosa, onnx, onnxruntime,
openvino and nncf.
"""

import csv
import logging
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable
from pathlib import Path

import librosa
import numpy as np
import onnxruntime
import openvino
from onnxruntime import quantization

Run = Callable[[np.ndarray], np.ndarray]
Quantiser = Callable[[Path, np.ndarray, Path], None]

# Twice the windows that Chorus takes.
PEERS_WINDOWS = 96
TIMING_ROUNDS = 30


def files_of(models: Path, split: str) -> list[Path]:
    root = models / tomllib.loads((models / "data.toml").read_text())["root"]
    with (models / "clips.csv").open() as table:
        return [root / row["file"] for row in csv.DictReader(table) if row["split"] == split]


def features(card: Path, files: list[Path], kept: Path) -> np.ndarray:
    """One input of a batch of one for each file, as optimize_tasks.py makes them."""
    spec = tomllib.loads(card.read_text())
    rate, stft = spec["audio"]["sample_rate"], spec["features"]

    def of_file(path: Path) -> np.ndarray:
        size = int(rate * spec["windows"]["seconds"])
        sound = librosa.util.fix_length(librosa.load(path, sr=rate)[0], size=size)
        settings = {"n_fft": stft["n_fft"], "hop_length": stft["hop"], "n_mels": stft["mels"]}
        db = librosa.power_to_db(librosa.feature.melspectrogram(y=sound, sr=rate, **settings))
        return np.asarray((db - db.mean()) / (db.std() + 1e-6), np.float32)[None, None]

    if not kept.exists():
        np.save(kept, np.stack([of_file(path) for path in files]))
    return np.asarray(np.load(kept))


class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, windows: np.ndarray) -> None:
        self.feeds = ({"input": window} for window in windows)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def prepared(network: Path, out: Path) -> Path:
    path = out.with_name("prepared.onnx")
    if not path.exists():
        quantization.quant_pre_process(network, path, skip_symbolic_shape=True)
    return path


def ort_static(method: str) -> Quantiser:
    def quantise(network: Path, windows: np.ndarray, out: Path) -> None:
        quantization.quantize_static(
            prepared(network, out),
            out,
            # Its histograms hold every value of every window at once.
            Reader(windows if method == "MinMax" else windows[::2]),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            op_types_to_quantize=["Conv", "MatMul", "Gemm", "Add", "Relu", "MaxPool"],
            calibrate_method=quantization.CalibrationMethod[method],
        )

    return quantise


def ort_dynamic(network: Path, _: np.ndarray, out: Path) -> None:
    quantization.quantize_dynamic(prepared(network, out), out, ["MatMul"], per_channel=True)


def with_nncf(smooth: bool) -> Quantiser:
    def quantise(network: Path, windows: np.ndarray, out: Path) -> None:
        import nncf

        nncf.set_log_level(logging.ERROR)
        model = openvino.Core().read_model(network)
        model.reshape(windows[0].shape)
        kind = nncf.ModelType.TRANSFORMER if smooth else None
        data = nncf.Dataset(list(windows))
        quantised = nncf.quantize(model, data, subset_size=len(windows), model_type=kind)
        openvino.save_model(quantised, out, compress_to_fp16=False)

    return quantise


PEERS: dict[str, Quantiser] = {
    "ort-minmax.onnx": ort_static("MinMax"),
    "ort-percentile.onnx": ort_static("Percentile"),
    "ort-dynamic.onnx": ort_dynamic,
    "nncf.xml": with_nncf(smooth=False),
    "nncf-smoothquant.xml": with_nncf(smooth=True),
}


def engines(network: Path, shape: tuple[int, ...]) -> dict[str, Run]:
    core = openvino.Core()
    model = core.read_model(network)
    model.reshape(shape)
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    request = core.compile_model(model, "CPU", settings | {"ENABLE_CPU_PINNING": False})
    runs: dict[str, Run] = {"openvino": lambda window: request(window)[0]}
    if network.suffix == ".onnx":
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(network, options)
        runs["ort"] = lambda window: session.run(None, {"input": window})[0]
    return runs


def quickest_calls(runs: list[Run], window: np.ndarray) -> np.ndarray:
    """In turns and in CPU time, so that other programs matter little."""

    def seconds(run: Run) -> float:
        run(window)
        started = time.process_time()
        run(window)
        return time.process_time() - started

    return np.asarray(np.min([list(map(seconds, runs)) for _ in range(TIMING_ROUNDS)], axis=0))


def logits(run: Run, windows: np.ndarray, kept: Path | None) -> np.ndarray:
    if kept and kept.exists():
        return np.asarray(np.load(kept))
    rows = np.concatenate([run(window) for window in windows])
    rows -= rows.mean(axis=1, keepdims=True)
    if kept:
        np.save(kept, rows)
    return rows


def compare(bench: Path, model: Path, work: Path, split: str) -> None:
    card, network, folder = model / "model.toml", model / "model.onnx", work / model.name
    folder.mkdir(parents=True, exist_ok=True)
    train = files_of(model.parent, "train")
    chosen = [train[place * len(train) // PEERS_WINDOWS] for place in range(PEERS_WINDOWS)]
    calibration = features(card, chosen, work / "calibration.npy")
    windows = features(card, files_of(model.parent, split), work / f"{split}.npy")
    for name, quantise in PEERS.items():
        if not (folder / name).exists():
            quantise(network, calibration, folder / name)
    files = [folder / name for name in PEERS]

    ours = folder / "chorus.onnx"
    ours.unlink(missing_ok=True)
    export = [bench, "export", model, "--precision", "int8", "--out", ours, "--audio", *chosen]
    if subprocess.run(list(map(str, export)), check=False).returncode == 0:
        files.append(ours)

    shape = windows[0].shape
    runs = [(network, "ort", engines(network, shape)["ort"])]
    runs += [(file, *engine) for file in files for engine in engines(file, shape).items()]
    seconds = quickest_calls([run for *_, run in runs], windows[0])
    exact = logits(runs[0][2], windows, folder / f"f32-{split}.npy")
    print(f"\n{model.name}: {seconds[0] * 1e3:.1f} ms in f32 on ort; {len(windows)} clips")
    for file in files:
        own = [place for place, (other, *_) in enumerate(runs) if other == file]
        _, engine, run = runs[min(own, key=lambda place: seconds[place])]
        kept = None if file == ours else folder / f"{file.stem}-{engine}-{split}.npy"
        given = logits(run, windows, kept)
        changed = np.sum(given.argmax(axis=1) != exact.argmax(axis=1))
        error = np.sqrt(np.mean((given - exact) ** 2) / np.mean((exact - exact.mean(axis=0)) ** 2))
        speeds = ", ".join(f"{seconds[0] / seconds[place]:.2f}x {runs[place][1]}" for place in own)
        print(f"  {file.stem:17} changed {changed:4}  error {error:.3f}  {speeds}", flush=True)


if __name__ == "__main__":
    for name in sys.argv[5:]:
        compare(Path(sys.argv[1]), Path(sys.argv[2]) / name, Path(sys.argv[3]), sys.argv[4])
