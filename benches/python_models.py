"""Puts Python models through a noise sweep of the three insect CNNs' suite.

    python benches/python_models.py speed ../shared/examples/suites/noise.toml
    python benches/python_models.py torch ../shared/examples/suites/noise.toml
    python benches/python_models.py sklearn ../shared/examples/suites/noise.toml

`speed` times cards whose code calls ONNX Runtime, beside `sweep_peer.py`. `torch` checks that the
CNNs as PyTorch modules give their ONNX files' figures, from cards and from memory, and times one
beside its export. `sklearn` fits a model on librosa's MFCCs, and sweeps it. Each needs the wheel.
"""

import argparse
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
import warnings
from pathlib import Path
from typing import Any

import chorus
import numpy as np

BENCH = [sys.executable, "-m", "chorus"]
ON_ONNX_RUNTIME = """
import onnxruntime

def load():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("model.onnx", options)
    name = session.get_inputs()[0].name
    return lambda batch: session.run(None, {name: batch})[0]
"""
ON_PYTORCH = """
from pathlib import Path
import torch
from torch import nn

def load():
    layers = []
    for narrow, wide in [(1, 16), (16, 32), (32, 64)]:
        layers += [nn.Conv2d(narrow, wide, 3, padding=1), nn.BatchNorm2d(wide), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(1024, 128), nn.ReLU()]
    network = nn.Sequential(*layers, nn.Dropout(0.25), nn.Linear(128, 32))
    network.load_state_dict(torch.load(Path(__file__).with_name("model.pt")))
    return network
"""


def copy_with_code(suite: Path, folder: Path, script: str, keeps_export: bool = False) -> Path:
    """A copy of the suite's project, in which each of its models is `script`."""
    project = suite.resolve().parent.parent
    (folder / "data").unlink(missing_ok=True)
    (folder / "data").symlink_to(project.parent / "data")
    shutil.copytree(
        project, folder / project.name, dirs_exist_ok=True, copy_function=shutil.copyfile
    )
    copy = folder / suite.resolve().relative_to(project.parent)
    export = 'weights.onnx = "model.onnx"'
    weights = 'weights.python = "model.py:load"' + (f"\n{export}" if keeps_export else "")
    for model in tomllib.loads(copy.read_text())["models"]:
        card = copy.parent / model / "model.toml"
        card.write_text(card.read_text().replace(export, weights))
        card.with_suffix(".py").write_text(script)
    return copy


def read_suite(path: Path) -> dict[str, Any]:
    """As a dictionary, without its ensembles."""
    suite = tomllib.loads(path.read_text())
    paths = {"dataset": path.parent / suite["dataset"], "ensembles": None}
    return suite | paths | {"models": [path.parent / model for model in suite["models"]]}


def check_same(name: str, run: chorus.Run, expected: chorus.Run) -> None:
    keys = ["system", "condition", "snr_db", "metric"]
    both = run.results.merge(expected.results, on=keys, validate="one_to_one")
    differing = int((both.value_x != both.value_y).sum())
    print(f"{name}: {differing} of {len(both)} figures differ from those of the ONNX files")
    if differing or len(both) != len(run.results) or set(run.results.backend) != {"python"}:
        sys.exit(1)


def speed(suite: Path, folder: Path, rounds: int) -> None:
    in_python = copy_with_code(suite, folder, ON_ONNX_RUNTIME)
    flags = ["--no-cache", "--backend", "ort", "--out"]
    commands: dict[str, list[str | Path]] = {
        "sweep_peer.py": [
            sys.executable,
            Path(__file__).with_name("sweep_peer.py"),
            suite,
            folder / "peer",
        ],
        "Python cards": [*BENCH, "run", in_python, *flags, folder / "python"],
        "ONNX cards": [*BENCH, "run", suite, *flags, folder / "onnx"],
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            times[name].append(time.perf_counter() - start)
    check_same("Python cards", chorus.open(folder / "python"), chorus.open(folder / "onnx"))
    for name, own in times.items():
        ratio = np.median(times["sweep_peer.py"]) / np.median(own)
        print(f"{name:14} {np.median(own):6.2f} s  {ratio:.2f} times as fast")


def pytorch(suite: Path, folder: Path) -> None:
    expected = chorus.run(suite, folder / "onnx")
    cards = copy_with_code(suite, folder, ON_PYTORCH)
    check_same("Cards", chorus.run(cards, folder / "cards"), expected)

    in_memory = read_suite(cards)
    first = in_memory["models"][0]
    card = tomllib.loads((first / "model.toml").read_text())
    card |= {"labels": first / card["labels"], "weights": None}
    # It is left in training mode, as after a training loop.
    module = runpy.run_path(str(first / "model.py"))["load"]()
    in_memory["models"] = [chorus.Model(module, name=first.name, **card)]
    check_same("A module in memory", chorus.run(in_memory, folder / "memory"), expected)
    if not module.training:
        sys.exit("the module was left in evaluation mode")

    copy_with_code(suite, folder, ON_PYTORCH, keeps_export=True)
    subprocess.run([*BENCH, "check", first], check=True)
    timed = {"dataset": in_memory["dataset"], "split": in_memory["split"], "models": [first]}
    timed |= {"backends": ["python", "ort", "candle"], "latency": {"launches": 2}}
    print(chorus.run(timed, folder / "latency"))


def sklearn(suite: Path, folder: Path) -> None:
    import librosa
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sweep_peer import read_clips, read_toml

    rate, swept = 22050, read_suite(suite)

    def describe(windows: np.ndarray) -> np.ndarray:
        mfccs = np.stack([librosa.feature.mfcc(y=window, sr=rate) for window in windows])
        return np.hstack([mfccs.mean(axis=2), mfccs.std(axis=2)])

    clips = read_clips(read_toml(swept["dataset"]), "train")
    sounds = (librosa.load(path, sr=rate, duration=2)[0] for path, _ in clips)
    features = describe(
        np.stack([librosa.util.fix_length(sound, size=2 * rate) for sound in sounds])
    )
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    pipeline.fit(features, [label for _, label in clips])
    model = chorus.Model(
        lambda windows: pipeline.predict_proba(describe(windows)),
        name="mfcc",
        labels=pipeline.classes_,
        activation="softmax",
        emits="probabilities",
        audio={"sample_rate": rate},
        windows={"seconds": 2.0, "count": 2},
    )
    print(chorus.run(swept | {"models": [model], "batch": 10}, folder / "sklearn"))


def main() -> None:
    parser = argparse.ArgumentParser(description="Puts Python models through a noise sweep.")
    parser.add_argument("check", choices=["speed", "torch", "sklearn"])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each command")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", chorus.RunWarning)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.check == "speed":
            speed(arguments.suite, Path(folder), arguments.rounds)
        else:
            (pytorch if arguments.check == "torch" else sklearn)(arguments.suite, Path(folder))


if __name__ == "__main__":
    main()
