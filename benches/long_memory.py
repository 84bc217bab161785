#!/usr/bin/env python3
"""Measures each command's peak memory on long recordings, and fails if one passes 500 MB.

usage: long_memory.py BENCH MINUTES [JOB...]

It writes two synthetic 48 kHz 16-bit WAV files of that length with timed labels, one to train on and
one to validate and score, and an MP3 background as long. The model is a small CNN at 16 kHz with a
window every 2 s, which the first job trains. Each job has two threads and an empty cache. The peak is
the kernel's `ru_maxrss`, of the command or of its largest child.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

import numpy as np

RATE = 48000
LIMIT_MB = 500
SPLITS = "dataset = 'data.toml'\ntrain = 'train'\nvalidation = 'validation'\n"
NETWORK = """architecture = 'block-cnn'
network = { channels = [4, 8], grid = [4, 1], dense = [8] }
audio.sample_rate = 16000
windows.seconds = 2
features = { preset = 'librosa', n_fft = 512, hop = 160, mels = 64, standardize = true }
training = { epochs = 1, batch = 32, learning_rate = 0.003 }
"""
DATA = "dataset = 'data.toml'\nsplit = 'validation'\n"
SUITE = DATA + "models = 'cnn'\nbackends = 'candle-tuned'\n"
FILES = {
    "audio/list.csv": "file,split\na.wav,train\nb.wav,validation\n",
    "data.toml": """task = 'binary'
positive = 'call'
root = 'audio'
manifest = 'list.csv'
annotations.format = 'audacity'
windows.seconds = 2
""",
    "cnn.toml": SPLITS + NETWORK + "augment.noise = [{ backgrounds = 'wind', snr_db = [0, 20] }]\n",
    "student.toml": SPLITS + NETWORK + "distil.teacher = 'cnn'\n",
    "head.toml": SPLITS
    + "head.backbone = 'cnn'\ntraining = { epochs = 1, batch = 32, learning_rate = 0.01 }\n",
    "matcher.toml": SPLITS
    + """audio.sample_rate = 8000
windows.seconds = 2
features = { preset = 'lpc', order = 14, win_length = 256, hop = 160 }
[matcher]
""",
    "noise.toml": SUITE
    + "noise = { kinds = 'pink', backgrounds = 'wind', snr_db = [10, 0], band_hz = [500, 6000] }\n",
    "stretch.toml": SUITE + "perturb = [{ kind = 'time_stretch', levels = [1.5] }]\n",
    "chain.toml": SUITE
    + """[[chain]]
name = 'all'
steps = [
  { kind = 'gain', range = [0.5, 1] },
  { kind = 'gaussian_noise', range = [0.001, 0.01] },
  { kind = 'clipping', range = [0.5, 1] },
  { kind = 'impulse_response', range = [0.5, 1], folder = 'rooms' },
  { kind = 'band_pass', range = [3, 4], center_hz = 2000 },
  { kind = 'speed', range = [1.25, 1.25] },
  { kind = 'pitch_shift', range = [-4, -2] },
  { kind = 'time_mask', range = [0, 0.1] },
]
""",
    "latency.toml": SUITE + "latency.seconds = 0.2\n",
    "throughput.toml": SUITE + "throughput.workers = [1]\n",
    "lpc.toml": DATA + "models = 'matcher'\nbackends = 'candle-tuned'\n",
    "search.toml": DATA
    + "active_learning = { seeds = 1, rounds = 2, test_share = 0, strategies = ['entropy'], learner.steps = 5 }\n",
}
JOBS = {
    "train": "train cnn.toml --out cnn",
    "train-student": "train student.toml --out student",
    "train-head": "train head.toml --out head",
    "train-matcher": "train matcher.toml --out matcher",
    "check-dataset": "check data.toml",
    "check-model": "check cnn --audio audio/b.wav --backend candle-tuned",
    "predict": "predict cnn audio/b.wav --backend candle-tuned --out scores.csv",
    "predict-trimmed": "predict trimming audio/b.wav --backend candle-tuned --out trimmed.csv",
    "label": "label audio --class call --export batch.csv",
    "label-embeddings": "label audio --class call --backbone cnn --answers other.csv --export other-batch.csv",
    **{
        f"run-{suite}": f"run {suite}.toml --out runs/{suite}"
        for suite in ["noise", "stretch", "chain", "latency", "throughput", "lpc", "search"]
    },
}


def write_wav(path: Path, minutes: int, seed: int) -> None:
    """Hiss, with a whistle in the first two seconds of every ten."""
    rng = np.random.default_rng(seed)
    times = np.arange(10 * RATE) / RATE
    hiss = rng.normal(0, 500, 20 * RATE).astype(np.int16)
    whistle = (4000 * np.sin(2 * np.pi * 2000 * times) * (times < 2)).astype(np.int16)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        for start in rng.integers(10 * RATE, size=6 * minutes):
            file.writeframesraw((hiss[start : start + 10 * RATE] + whistle).tobytes())


def write_project(minutes: int) -> None:
    for name in ["audio", "wind", "rooms"]:
        Path(name).mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)
    for seed, name in enumerate("ab"):
        write_wav(Path(f"audio/{name}.wav"), minutes, seed)
        starts = range(0, 60 * minutes, 10)
        Path(f"audio/{name}.txt").write_text(
            "".join(f"{start}\t{start + 2}\tcall\n" for start in starts)
        )
    for command in [
        "-f lavfi -i anoisesrc=d=60:c=brown:seed=1 minute.mp3",
        f"-stream_loop {minutes - 1} -i minute.mp3 -c copy wind/wind.mp3",
        "-f lavfi -i anoisesrc=d=0.5:seed=2,afade=out:d=0.5 rooms/room.wav",
    ]:
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *command.split()], check=True)


def write_trimming_model() -> None:
    card = Path(shutil.copytree("cnn", "trimming")) / "model.toml"
    card.write_text(card.read_text().replace("[audio]", "[audio]\ntrim_db = 40"))


def measure(bench: str, job: str) -> bool:
    """Prints a row, and tells whether the job ended well and within the limit."""
    shutil.rmtree("cache", ignore_errors=True)
    started = time.monotonic()
    command = [bench, "-q", "--threads", "2", *JOBS[job].split()]
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, env=os.environ | {"BENCH_CACHE": "cache"}
    )
    _, status, usage = os.wait4(process.pid, 0)
    megabytes = usage.ru_maxrss * 1024 / 1e6
    peak = f"{megabytes:.0f} MB" if status == 0 else "failed"
    print(f"| {job} | {peak} | {time.monotonic() - started:.1f} s |", flush=True)
    return status == 0 and megabytes < LIMIT_MB


def main() -> None:
    bench, minutes = os.path.abspath(sys.argv[1]), int(sys.argv[2])
    wanted = set(sys.argv[3:] or JOBS)
    if unknown := wanted - set(JOBS):
        sys.exit(f"there is no job {', '.join(unknown)}; there are {', '.join(JOBS)}")
    # These make the models that the others run.
    wanted |= {"train", "train-matcher"} if "run-lpc" in wanted else {"train"}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_project(minutes)
        print("| job | peak | wall |\n| --- | --- | --- |")
        is_within_limit = True
        for job in filter(wanted.__contains__, JOBS):
            if job == "predict-trimmed":
                write_trimming_model()
            is_within_limit &= measure(bench, job)
    sys.exit(0 if is_within_limit else 1)


if __name__ == "__main__":
    main()
