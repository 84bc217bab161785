#!/usr/bin/env python3
"""The BirdNET card against BirdNET-Analyzer's way of loading a recording, and what its resampler costs.

usage: birdnet_loading.py BENCH MODEL_FOLDER RECORDING... [--rounds N]

MODEL_FOLDER holds BirdNET 2.4's TFLite and label files. The recordings are joined, and saved at 32,
22.05 and 96 kHz. Each copy is scored by `bench predict`, with the card's resampler and with soxr, and
by LiteRT after `librosa.load(sr=48000, res_type="kaiser_fast")`. This needs librosa and resampy.
"""

import argparse
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

import librosa
import numpy as np
import pandas as pd
import soundfile
from ai_edge_litert.interpreter import Interpreter

CARD = Path(__file__).parent.parent / "models/birdnet/model.toml"
RATE, WINDOW = 48_000, 144_000


def analyzer_scores(interpreter: Interpreter, path: Path) -> np.ndarray:
    samples, _ = librosa.load(path, sr=RATE, mono=True, res_type="kaiser_fast")
    logits = []
    # A last window needs a second of sound, and is padded with zeros.
    for start in range(0, len(samples) - RATE + 1, WINDOW):
        window = librosa.util.fix_length(samples[start : start + WINDOW], size=WINDOW)
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], window[None])
        interpreter.invoke()
        logits.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0])
    return 1 / (1 + np.exp(-np.stack(logits)))


def predict(bench: Path, card: Path, path: Path) -> float:
    """Writes the scores beside the card, and returns the seconds of processor time."""
    out = card.with_suffix(".csv")
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    flags = ["--out", str(out), "--overwrite", "--backend", "litert", "--threads", "1"]
    subprocess.run([bench, "predict", card, path, *flags], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("recordings", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(arguments.model, Path(scratch) / "birdnet")
        cards = [folder / f"{name}.toml" for name in ("kaiser_fast", "soxr")]
        for card in cards:
            card.write_text(CARD.read_text().replace('"kaiser_fast"', f'"{card.stem}"'))
        labels = next(folder.glob("*Labels.txt")).read_text().splitlines()
        interpreter = Interpreter(str(next(folder.glob("*Model_FP32.tflite"))), num_threads=1)
        interpreter.allocate_tensors()
        print("| rate | resampler | windows | largest difference | other top class | CPU time |")
        for rate in (32_000, 22_050, 96_000):
            path = folder / "recording.wav"
            parts = [librosa.load(recording, sr=rate)[0] for recording in arguments.recordings]
            soundfile.write(path, np.concatenate(parts).clip(-1, 1), rate, "PCM_16")
            theirs = analyzer_scores(interpreter, path)
            seconds = np.median(
                [
                    [predict(arguments.bench, card, path) for card in cards]
                    for _ in range(arguments.rounds)
                ],
                axis=0,
            )
            for card, cost in zip(cards, seconds, strict=True):
                ours = pd.read_csv(card.with_suffix(".csv"))[labels].to_numpy()
                changed = (ours.argmax(1) != theirs.argmax(1)).sum()
                cells = f"{len(ours)} | {abs(ours - theirs).max():.1e} | {changed} | {cost:.2f} s"
                print(f"| {rate} | {card.stem} | {cells} |")


if __name__ == "__main__":
    main()
