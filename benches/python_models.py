"""Puts Python models through a noise sweep of the three insect CNNs' suite.

    python benches/python_models.py speed
    python benches/python_models.py torch
    python benches/python_models.py sklearn

`speed` times cards whose code calls ONNX Runtime, beside `sweep_peer.py`. `torch` checks that the
CNNs as PyTorch modules give their ONNX files' figures, from cards and from memory, and times one
beside its export. `sklearn` fits a model on librosa's MFCCs, and sweeps it. Each needs the wheel
and `bench data fetch insectset32`.
"""

import argparse
import runpy
import subprocess
import sys
import tempfile
import time
import tomllib
import warnings
from pathlib import Path
from typing import Any

import chorus
import insects
import numpy as np

BENCH = [sys.executable, "-m", "chorus"]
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
    in_python = insects.write_in_python(folder / "in-python", insects.ON_ONNX_RUNTIME)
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
    cards = insects.write_in_python(folder / "in-python", ON_PYTORCH)
    for name in insects.CARDS:
        insects.write_checkpoints(cards.with_name(name))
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

    insects.write_in_python(cards.parent, ON_PYTORCH, keeps_export=True)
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
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each command")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", chorus.RunWarning)
    with tempfile.TemporaryDirectory() as folder:
        suite = insects.write_project(Path(folder, "insects")) / "noise.toml"
        if arguments.check == "speed":
            speed(suite, Path(folder), arguments.rounds)
        else:
            (pytorch if arguments.check == "torch" else sklearn)(suite, Path(folder))


if __name__ == "__main__":
    main()
