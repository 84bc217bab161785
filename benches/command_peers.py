#!/usr/bin/env python3
"""The obvious Python script for the job of each smaller `bench` command, on all cores where that
is easy. Each does no more than its command, and imports only what it needs.

usage: command_peers.py JOB PATH...
"""

import csv
import functools
import hashlib
import multiprocessing
import os
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

# Its workers would each start a thread for every core.
if sys.argv[1] == "predict":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

AUDIO_EXTENSIONS = (".ogg", ".wav", ".flac")


def listen(path: Path) -> tuple[bytes, int, float, bool]:
    import soundfile

    samples, rate = soundfile.read(path, dtype="float32")
    is_flawed = samples.std() < 3e-5 or np.mean(np.abs(samples) >= 0.999) > 0.001
    return hashlib.sha1(samples.tobytes()).digest(), rate, len(samples) / rate, bool(is_flawed)


def recordings(folder: Path) -> list[Path]:
    """Hidden files are left out, as an archive from macOS has one beside each recording."""
    return sorted(path for path in folder.rglob("[!.]*") if path.suffix in AUDIO_EXTENSIONS)


def audit(folder: Path) -> None:
    """Rates, durations, flawed clips and duplicates."""
    paths = recordings(folder)
    with multiprocessing.Pool() as pool:
        hashes, rates, seconds, flaws = zip(*pool.map(listen, paths), strict=True)
    copies = defaultdict(list)
    for digest, path in zip(hashes, paths, strict=True):
        copies[digest].append(path)
    print(Counter(rates), np.percentile(seconds, [0, 50, 100]), sum(flaws))
    print([same for same in copies.values() if len(same) > 1])


def probe(model: Path) -> None:
    """Agreement, batch 1 against batch 8, and latency, on the two engines that Python has."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import onnxruntime
    import openvino

    session = onnxruntime.InferenceSession(model / "model.onnx")
    compiled = openvino.compile_model(
        model / "model.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
    )
    source = session.get_inputs()[0]
    inputs = np.random.default_rng(0).standard_normal((8, *source.shape[1:]), np.float32)
    expected = session.run(None, {source.name: inputs})[0]
    for call in (lambda x: session.run(None, {source.name: x})[0], lambda x: compiled(x)[0]):
        start = time.perf_counter()
        answers = np.concatenate([call(inputs[index % 8, None]) for index in range(100)])
        print(np.abs(answers[:8] - expected).max(), (time.perf_counter() - start) / 100)


def compare(before: Path, after: Path) -> None:
    """Paired intervals for the change in accuracy, and the clips that changed."""
    import pandas as pd

    cell = ["system", "condition", "snr_db"]
    earlier, later = (pd.read_csv(run / "predictions.csv") for run in (before, after))
    both = earlier.merge(later, on=[*cell, "file", "label"])
    rng = np.random.default_rng(0)
    for name, rows in both.groupby(cell, dropna=False):
        gains = (rows.top_label_y == rows.label).to_numpy(float) - (rows.top_label_x == rows.label)
        draws = gains.to_numpy()[rng.integers(len(rows), size=(1000, len(rows)))].mean(1)
        print(name, gains.mean(), np.percentile(draws, [2.5, 97.5]))
    print(both.file[both.top_label_x != both.top_label_y].tolist())


def report(run: Path, out: Path) -> None:
    """Each metric against SNR and each system's confusion matrix, as SVG and PNG."""
    import pandas as pd
    from matplotlib.figure import Figure

    results, predictions = (pd.read_csv(run / f"{name}.csv") for name in ("results", "predictions"))
    figures = []
    for _, rows in results.dropna(subset="snr_db").groupby(["metric", "condition"]):
        figures.append(Figure())
        axes = figures[-1].subplots()
        for system, curve in rows.groupby("system"):
            axes.plot(curve.snr_db, curve.value, label=system)
            axes.fill_between(curve.snr_db, curve.lo, curve.hi, alpha=0.2)
        axes.legend()
    for _, rows in predictions[predictions.condition == "clean"].groupby("system"):
        figures.append(Figure())
        figures[-1].subplots().imshow(pd.crosstab(rows.label, rows.top_label))
    for index, figure in enumerate(figures):
        for extension in ("svg", "png"):
            figure.savefig(out / f"{index}.{extension}")


@functools.cache
def load(model: Path) -> tuple[Any, dict]:
    import onnxruntime
    import sweep_peer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model / "model.onnx", options), sweep_peer.read_toml(model)


def features_of(card: dict, path: Path) -> np.ndarray:
    import soundfile
    import soxr
    import sweep_peer

    rate, seconds = card["audio"]["sample_rate"], card["windows"]["seconds"]
    samples, own_rate = soundfile.read(path, dtype="float32", always_2d=True)
    spacing = {"seconds": seconds, "hop_seconds": seconds, "normalize": "peak"}
    windows = sweep_peer.cut_windows(soxr.resample(samples.mean(1), own_rate, rate), rate, spacing)
    return sweep_peer.log_mel(windows, rate, card["features"])


def score(model: Path, path: Path) -> list[list]:
    import sweep_peer

    session, card = load(model)
    features, seconds = features_of(card, path), card["windows"]["seconds"]
    scores = sweep_peer.activate(
        session.run(None, {session.get_inputs()[0].name: features})[0], card
    )
    return [[path, index * seconds, *row] for index, row in enumerate(scores)]


def predict(model: Path, folder: Path, out: Path) -> None:
    """Every class's score in every window of a folder's recordings."""
    import sweep_peer  # noqa: F401  Imported once, before the workers fork.

    with multiprocessing.Pool() as pool, out.open("w") as file:
        for rows in pool.imap(functools.partial(score, model), recordings(folder)):
            csv.writer(file).writerows(rows)


def export(model: Path, out: Path) -> None:
    """The insect CNN's checkpoint as ONNX."""
    import torch
    from training_peer import CASES

    make, shape = CASES["insect"]
    network = make().eval()
    network.load_state_dict(torch.load(model / "model.pt"))
    torch.onnx.export(network, (torch.zeros(shape),), out)


def quantise(model: Path, folder: Path, out: Path) -> None:
    """Static int8 by ONNX Runtime, calibrated on a window from each of about 48 recordings."""
    from onnxruntime import quantization

    (session, card), paths = load(model), recordings(folder)
    name = session.get_inputs()[0].name
    feeds = ({name: features_of(card, path)[:1]} for path in paths[:: max(1, len(paths) // 48)])

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(feeds, None)

    quantization.quantize_static(model / "model.onnx", out, Reader(), per_channel=True)


def train(dataset_file: Path, model: Path, out: Path) -> None:
    """One seed of configs/recipes/insect-cnn.toml, with `model`'s front end."""
    import torch
    from training_peer import CASES

    threads = torch.get_num_threads()
    import soundfile
    import soxr
    import sweep_peer
    from sklearn.metrics import f1_score

    torch.set_num_threads(threads)
    card, rng = sweep_peer.read_toml(model), np.random.default_rng(0)
    labels, rate = (model / "labels.txt").read_text().splitlines(), card["audio"]["sample_rate"]

    def read(split: str) -> tuple[list[np.ndarray], torch.Tensor]:
        clips = sweep_peer.read_clips(sweep_peer.read_toml(dataset_file), split)
        sounds = (soundfile.read(path, dtype="float32", always_2d=True) for path, _ in clips)
        resampled = [soxr.resample(samples.mean(1), own, rate) for samples, own in sounds]
        return resampled, torch.tensor([labels.index(label) for _, label in clips])

    def features(sounds: list[np.ndarray], count: int) -> torch.Tensor:
        spacing = card["windows"] | {"count": count}
        windows = np.concatenate([sweep_peer.cut_windows(sound, rate, spacing) for sound in sounds])
        return torch.from_numpy(sweep_peer.log_mel(windows, rate, card["features"]))

    (sounds, targets), (held_out, truth) = read("train"), read("validation")
    validation = features(held_out, 5)
    network = CASES["insect"][0]().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), 1e-3, weight_decay=1e-4, fused=True)
    counts = torch.bincount(targets, minlength=len(labels))
    loss, best = torch.nn.CrossEntropyLoss(1 / counts.clamp(min=1)), -1.0
    for _ in range(60):
        network.train()
        for batch in torch.randperm(len(sounds)).split(16):
            crops = [sounds[i][rng.integers(max(1, len(sounds[i]) - 2 * rate)) :] for i in batch]
            optimiser.zero_grad()
            loss(network(features(crops, 1)), targets[batch]).backward()
            optimiser.step()
        with torch.no_grad():
            logits = torch.cat([network.eval()(part) for part in validation.split(16)])
        guesses = logits.softmax(1).view(len(truth), 5, -1).mean(1).argmax(1)
        if (f1 := f1_score(truth, guesses, average="macro")) > best:
            best = f1
            torch.save(network.state_dict(), out)


def label(pool: Path, examples: Path, out: Path) -> None:
    """The ten clips most like the examples, by a small CNN that takes the pool for negatives."""
    import soundfile
    import sweep_peer
    import torch
    from training_peer import block_cnn

    def features(paths: list[Path]) -> torch.Tensor:
        sounds = [soundfile.read(path, dtype="float32") for path in paths]
        windows, rate = np.stack([samples for samples, _ in sounds]), sounds[0][1]
        spec = {"preset": "torchaudio", "n_fft": 256, "mels": 32, "standardize": True}
        spectrograms = sweep_peer.log_mel(windows, rate, spec | {"hop": windows.shape[1] // 31})
        return torch.from_numpy(spectrograms)

    paths = recordings(pool)
    unlabelled, calls = features(paths), features(recordings(examples))
    network = block_cnn([8, 16, 32], (4, 1), []).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), 3e-3, fused=True)
    targets = torch.arange(2).repeat_interleave(16)
    for _ in range(120):
        batch = torch.cat([side[torch.randint(len(side), (16,))] for side in (unlabelled, calls)])
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(batch), targets).backward()
        optimiser.step()
    with torch.no_grad():
        logits = torch.cat([network.eval()(part) for part in unlabelled.split(64)])
    out.write_text("".join(f"{paths[i]}\n" for i in logits.softmax(1)[:, 1].topk(10).indices))


def describe_model(file: Path) -> None:
    """What a card needs from an ONNX file: its inputs, its outputs and its last operator."""
    import onnx

    graph = onnx.load(file).graph
    print(graph.input, graph.output, graph.node[-1].op_type)


def describe_dataset(folder: Path) -> None:
    """The recordings in each class's folder."""
    print(Counter(path.parent.name for path in recordings(folder)))


def fetch(dataset_file: Path) -> None:
    """Downloads a dataset file's one archive, checks its hash, and unpacks it."""
    import tomllib
    import urllib.request
    import zipfile

    dataset = tomllib.loads(dataset_file.read_text())
    [download], root = dataset["download"], dataset_file.parent / dataset["root"]
    archive, _ = urllib.request.urlretrieve(download["url"], root.with_suffix(".zip"))
    with open(archive, "rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != download["sha256"]:
            sys.exit("the archive's hash is wrong")
        zipfile.ZipFile(file).extractall(root)


if __name__ == "__main__":
    scoring = (audit, probe, compare, report, predict)
    others = (export, quantise, train, label, describe_model, describe_dataset, fetch)
    jobs: dict[str, Any] = {job.__name__: job for job in (*scoring, *others)}
    jobs[sys.argv[1]](*map(Path, sys.argv[2:]))
