"""Times PSDS in Chorus and in sed_scores_eval, each on one thread and from scores in memory.

    cargo build --release -p chorus-eval --example event_speed
    python benches/events_peer.py target/release/examples/event_speed

The data is synthetic: 10 hours of 20 ms frames and 10 classes, in clips of 10 s as DCASE's are.
Both times are the processor's, which other work on the machine hardly lengthens.
Needs numpy, scipy, sed_scores_eval, a pandas before 3 and a setuptools before 80.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from sed_scores_eval import intersection_based
from sed_scores_eval.base_modules.scores import create_score_dataframe

CLASSES, FRAMES, FRAME_SECONDS = 10, 500, 0.02
SCENARIOS: dict[str, dict[str, float]] = {
    "psds1": {"dtc_threshold": 0.7, "gtc_threshold": 0.7, "alpha_ct": 0.0},
    "psds2": {"dtc_threshold": 0.1, "gtc_threshold": 0.1, "cttc_threshold": 0.3, "alpha_ct": 0.5},
}

# A clip's number, a start, an end and a class's number.
Event = tuple[int, float, float, int]


def make_data(clips: int, random: np.random.Generator) -> tuple[np.ndarray, list[Event]]:
    """Three events in a clip on average, and a middling detector whose noise drifts."""
    noise = random.normal(size=(clips, FRAMES, CLASSES)).astype(np.float32)
    logits = lfilter([0.44], [1, -0.9], noise, axis=1) - 4
    events = []
    for clip, label in np.argwhere(random.random((clips, CLASSES)) < 0.3).tolist():
        first = int(random.integers(FRAMES - 25))
        end = min(first + int(random.integers(15, 200)), FRAMES)
        heard = label if random.random() < 0.93 else random.integers(CLASSES)
        logits[clip, first:end, heard] += random.uniform(1, 7)
        events.append((clip, round(first * FRAME_SECONDS, 6), round(end * FRAME_SECONDS, 6), label))
    return (1 / (1 + np.exp(-logits))).astype("<f4"), events


def time_chorus(program: Path, metric: str, scores: np.ndarray, events: list[Event]) -> np.ndarray:
    """The value, its interval and the seconds, without resamples and with: medians of three runs."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "scores"), Path(folder, "events")]
        scores.tofile(files[0])
        files[1].write_text("".join(" ".join(map(str, event)) + "\n" for event in events))
        command = [str(part) for part in (program, metric, CLASSES, FRAMES, FRAME_SECONDS, *files)]
        one_thread = {**os.environ, "RAYON_NUM_THREADS": "1"}
        outputs = [subprocess.check_output(command, env=one_thread) for _ in range(3)]
    runs = [[float(word) for word in output.split()] for output in outputs]
    return np.median(runs, axis=0).reshape(2, 4)


def time_peer(metric: str, scores: np.ndarray, events: list[Event]) -> tuple[float, float]:
    """The value and the seconds."""
    names = [f"c{label}" for label in range(CLASSES)]
    edges = np.round(np.arange(FRAMES + 1) * FRAME_SECONDS, 6)
    frames = {
        str(clip): create_score_dataframe(own.astype(np.float64), edges, names)
        for clip, own in enumerate(scores)
    }
    truth: dict[str, list[tuple[float, float, str]]] = {clip: [] for clip in frames}
    for clip, start, end, label in events:
        truth[str(clip)].append((start, end, names[label]))
    seconds = dict.fromkeys(frames, FRAMES * FRAME_SECONDS)
    started = time.process_time()
    value, *_ = intersection_based.psds(
        frames, truth, seconds, alpha_st=1.0, max_efpr=100.0, **SCENARIOS[metric]
    )
    return value, time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--hours", type=float, default=10)
    arguments = parser.parse_args()
    clips = round(arguments.hours * 3600 / (FRAMES * FRAME_SECONDS))
    scores, events = make_data(clips, np.random.default_rng(0))
    for metric in SCENARIOS:
        alone, resampled = time_chorus(arguments.program, metric, scores, events)
        value, seconds = time_peer(metric, scores, events)
        print(
            f"{metric}: sed_scores_eval {value:.8f} in {seconds:.1f} s; "
            f"Chorus {alone[0]:.8f} in {alone[3]:.2f} s ({seconds / alone[3]:.0f} times as fast), "
            f"and {resampled[1]:.4f} to {resampled[2]:.4f} in {resampled[3]:.2f} s with 1,000 resamples",
            flush=True,
        )
        if abs(value - alone[0]) > 1e-6:
            sys.exit("the values differ")


if __name__ == "__main__":
    main()
