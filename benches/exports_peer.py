#!/usr/bin/env python3
"""Compares `bench predict` with ONNX Runtime from Python, in scores and in time, on a frame-wise
CRNN and on Hugging Face's exports of Whisper-tiny and wav2vec 2.0, which run from drafted cards.

usage: exports_peer.py export FOLDER            (needs torch, transformers and optimum-onnx)
       exports_peer.py BENCH FOLDER [CLIPS [ROUNDS]]  (needs librosa, onnxruntime, transformers)

The CRNN and the two heads have random weights, and the clips are synthetic. Both sides use one
thread, and take turns. Start-up is left out of both: of Python's by timing only its loop, and of
Chorus's by subtracting the time for one clip. Each time is the least of the rounds.
"""

import csv
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"

import librosa
import numpy as np
import onnxruntime
import soundfile
import transformers
from scipy.special import expit, softmax

RATE = 16_000
CLASSES = 10
REPOSITORIES = {"whisper": "openai/whisper-tiny", "wav2vec2": "facebook/wav2vec2-base-960h"}
CRNN_CARD = """weights.onnx = "model.onnx"
classes = 10
activation = "sigmoid"
audio.sample_rate = 16000
windows.seconds = 10
features = { preset = "librosa", n_fft = 1024, hop = 256, mels = 64 }
"""
Features = Callable[[np.ndarray], np.ndarray]


def export(folder: Path) -> None:
    import torch
    from optimum.exporters.onnx import main_export
    from torch import nn

    class Crnn(nn.Module):
        """The shape of DCASE's baseline: 626 frames of mels to 156 frames of scores."""

        def __init__(self) -> None:
            super().__init__()
            blocks = [(1, 16, (2, 2)), (16, 32, (4, 2)), (32, 64, (2, 1)), (64, 128, (4, 1))]
            self.cnn = nn.Sequential()
            for inputs, outputs, pool in blocks:
                self.cnn += nn.Sequential(
                    nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.AvgPool2d(pool)
                )
            self.rnn = nn.GRU(128, 128, 2, batch_first=True, bidirectional=True)
            self.out = nn.Linear(256, CLASSES)

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return 10 * self.out(self.rnn(self.cnn(x).flatten(1, 2).transpose(1, 2))[0])

    torch.manual_seed(0)
    (folder / "crnn").mkdir(parents=True)
    example = (torch.zeros(1, 1, 64, 626),)
    torch.onnx.export(Crnn().eval(), example, folder / "crnn/model.onnx", dynamo=False)
    (folder / "crnn/model.toml").write_text(CRNN_CARD)
    for name, repository in REPOSITORIES.items():
        classifier = transformers.AutoModelForAudioClassification
        model = classifier.from_pretrained(repository, num_labels=CLASSES)
        nn.init.normal_(model.classifier.weight, std=0.3)
        with tempfile.TemporaryDirectory() as saved:
            model.save_pretrained(saved)
            transformers.AutoFeatureExtractor.from_pretrained(repository).save_pretrained(saved)
            main_export(saved, folder / name, task="audio-classification")


def write_clips(folder: Path, lengths: np.ndarray) -> list[Path]:
    rng = np.random.default_rng(0)
    paths = [folder / f"{index:04}.wav" for index in range(len(lengths))]
    for path, seconds in zip(paths, lengths, strict=True):
        at = np.arange(int(seconds * RATE)) / RATE
        calls = np.sin(2 * np.pi * rng.uniform(200, 900) * at * (1 + at)) * np.sin(4 * at) ** 8
        soundfile.write(path, 0.3 * calls + rng.normal(0, 0.01, len(at)), RATE)
    return paths


def features_of(model: Path) -> Features:
    if model.name == "crnn":
        mels = {"sr": RATE, "n_fft": 1024, "hop_length": 256, "n_mels": 64}
        spectrogram = librosa.feature.melspectrogram
        return lambda sound: librosa.power_to_db(spectrogram(y=sound, **mels))[None, None]
    extractor = transformers.AutoFeatureExtractor.from_pretrained(model)
    key = extractor.model_input_names[0]
    return lambda sound: extractor(sound, sampling_rate=RATE, return_tensors="np")[key]


def in_python(
    session: onnxruntime.InferenceSession, features: Features, clips: list[Path]
) -> tuple[np.ndarray, float, float]:
    """The logits, the seconds in the engine, and the seconds in all."""
    logits, in_engine, start = [], 0.0, time.perf_counter()
    for clip in clips:
        feed = {session.get_inputs()[0].name: features(soundfile.read(clip, dtype="float32")[0])}
        called = time.perf_counter()
        logits.append(session.run(None, feed)[0].reshape(-1, CLASSES))
        in_engine += time.perf_counter() - called
    return np.concatenate(logits), in_engine, time.perf_counter() - start


def in_chorus(bench: Path, card: Path, clips: list[Path]) -> tuple[np.ndarray, float]:
    command: list[str | Path] = [bench, "--quiet", "--threads", "1", "predict", card, *clips]
    start = time.perf_counter()
    table = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    seconds = time.perf_counter() - start
    rows = list(csv.reader(io.StringIO(table)))[1:]
    return np.array([row[-CLASSES:] for row in rows], float), seconds


def compare(bench: Path, model: Path, count: int, rounds: int, scratch: Path) -> str:
    is_crnn = model.name == "crnn"
    card = model / "model.toml" if is_crnn else scratch / "model.toml"
    if not is_crnn:
        draft: list[str | Path] = [bench, "init", "--model", model, "--out", card]
        subprocess.run(draft, check=True, stdout=subprocess.DEVNULL)
    lengths = np.full(20 * count + 1, 10.0) if is_crnn else np.linspace(1, 5, count + 1)
    clips = write_clips(scratch, lengths)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, features = (
        onnxruntime.InferenceSession(model / "model.onnx", options),
        features_of(model),
    )
    in_python(session, features, clips[:1])
    times = []
    for _ in range(rounds):
        logits, in_engine, in_all = in_python(session, features, clips[1:])
        scores, for_all = in_chorus(bench, card, clips)
        times.append([in_engine, in_all, for_all, in_chorus(bench, card, clips[:1])[1]])
    in_engine, in_all, for_all, for_one = np.min(times, 0) * 1e3 / (len(clips) - 1)
    expected = expit(logits) if is_crnn else softmax(logits, axis=1)
    difference, ours = np.abs(scores[-len(expected) :] - expected).max(), for_all - for_one
    figures = (
        f"{in_engine:.1f} | {in_all:.1f} | {ours:.1f} | {ours / in_all:.2f} | {difference:.0e}"
    )
    return f"| {model.name} | {figures} |"


def main() -> None:
    folder = Path(sys.argv[2]).resolve()
    if sys.argv[1] == "export":
        return export(folder)
    bench, numbers = Path(sys.argv[1]).resolve(), list(map(int, sys.argv[3:]))
    count, rounds = numbers + [10, 2][len(numbers) :]
    print(
        "| ms a clip | Python's engine | all of Python | `predict` | ratio | largest difference |"
    )
    print("| --- " * 6 + "|")
    for name in ["crnn", *REPOSITORIES]:
        with tempfile.TemporaryDirectory() as scratch:
            print(compare(bench, folder / name, count, rounds, Path(scratch)), flush=True)
    return None


if __name__ == "__main__":
    main()
