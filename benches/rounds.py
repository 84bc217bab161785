#!/usr/bin/env python3
"""Measures what rounds of pseudo-labels on unlabelled soundscapes add to a few clean labels.

usage: rounds.py BENCH ESC10 FOLDER

The soundscapes are synthetic mixtures of real ESC-10 clips. Six of its classes are sought, and the
other four are the noise. Fold 1 gives the 48 labelled clips, folds 2 and 3 half an hour of
unlabelled soundscapes, and folds 4 and 5 the 24 test recordings, which share no clip with each other.

The task and every setting were fixed before any score was seen, and there is no validation split.
The question is the macro AP of `pseudo-1` against that of `labels-2`, which trains as long.
"""

import csv
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import stats

RATE = 16000
WINDOW = 5 * RATE
WINDOWS = 12
SOUGHT = ["chainsaw", "clock_tick", "crying_baby", "dog", "rooster", "sneezing"]
SNR_DB = (0.0, 15.0)
SEEDS = [1, 2, 3, 4, 5]
RECIPE = f"""dataset = "labelled.toml"
seeds = {SEEDS}
architecture = "block-cnn"
network = {{ channels = [16, 32, 64], grid = [5, 1], dense = [], pool = "max" }}
audio.sample_rate = {RATE}
windows = {{ seconds = 5.0, normalize = "peak" }}
features = {{ preset = "librosa", n_fft = 512, hop = 512, mels = 40, standardize = true }}
augment.mix = {{ probability = 0.5, level_db = [-10, 0] }}
augment.shift_mels = 2
"""
# Every arm takes 240 steps: an epoch is twice as long where half of it is unlabelled.
TRAINING = 'training = {{ epochs = {}, batch = 16, learning_rate = 3e-3, schedule = "cosine" }}\n'
NOISE = "augment.noise = [{{ {}, snr_db = [0, 20], probability = 0.5 }}]\n"
COLOURED = NOISE.format('kinds = ["white", "pink", "brown"]')


def after(earlier: str) -> str:
    return f'start_from = "models/{earlier}/{earlier}-seed-{{seed}}"\n'


def taught_by(earlier: str) -> str:
    teacher = f"models/{earlier}/{earlier}-seed-{{seed}}"
    unlabelled = f'unlabelled = {{ audio = "unlabelled", teacher = "{teacher}" }}\n'
    return after(earlier) + TRAINING.format(40) + COLOURED + unlabelled


ARMS = {
    "labels-1": TRAINING.format(80) + COLOURED,
    "labels-2": after("labels-1") + TRAINING.format(80) + COLOURED,
    # The other use of unlabelled audio, which needs no teacher.
    "as-noise": after("labels-1")
    + TRAINING.format(80)
    + NOISE.format('backgrounds = "unlabelled"'),
    "pseudo-1": taught_by("labels-1"),
    "pseudo-2": taught_by("pseudo-1"),
}
CONTROL = "labels-2"

Clip = tuple[str, np.ndarray]


def read_folds(esc10: Path, folds: str) -> tuple[list[Clip], list[Clip]]:
    """The sought clips and the noise, each one window long."""
    clips = []
    for row in csv.DictReader(next(esc10.glob("meta/*.csv")).open()):
        if row["fold"] in folds:
            samples, rate = soundfile.read(esc10 / "audio" / row["filename"], always_2d=True)
            samples = soxr.resample(samples.mean(1), rate, RATE)[:WINDOW]
            clips.append((row["category"], np.pad(samples, (0, WINDOW - len(samples)))))
    return [c for c in clips if c[0] in SOUGHT], [c for c in clips if c[0] not in SOUGHT]


def loudness(samples: np.ndarray) -> float:
    """The RMS of the loudest half second, since many clips are mostly silence."""
    return float(np.sqrt((samples.reshape(10, -1) ** 2).mean(1).max()))


def write_soundscapes(folder: Path, esc10: Path, folds: str, count: int, seed: int) -> list[str]:
    """Each window has noise and two chances of a sought sound. Returns the manifest's rows."""
    rng = np.random.default_rng(seed)
    sought, noise = read_folds(esc10, folds)
    shares = [np.array_split(rng.permutation(len(clips)), count) for clips in (sought, noise)]
    folder.mkdir()
    rows = []
    for number, (own_sought, own_noise) in enumerate(zip(*shares, strict=True)):
        windows = []
        for start in range(0, 5 * WINDOWS, 5):
            window = np.roll(noise[rng.choice(own_noise)][1], rng.integers(WINDOW))
            window = window / loudness(window)
            labels = set()
            for index in rng.choice(own_sought, rng.binomial(2, 0.4), replace=False):
                label, samples = sought[index]
                gain = 10 ** (rng.uniform(*SNR_DB) / 20) / loudness(samples)
                window += gain * np.roll(samples, rng.integers(WINDOW))
                labels.add(label)
            windows.append(window)
            rows.append(f"{number}.wav,{start},{start + 5},{';'.join(sorted(labels)) or 'nocall'}")
        samples = np.concatenate(windows)
        soundfile.write(folder / f"{number}.wav", 0.9 * samples / abs(samples).max(), RATE)
    return rows


def write_task(folder: Path, esc10: Path) -> None:
    (folder / "labelled").mkdir(parents=True)
    rows = ["file,label"]
    for number, (label, samples) in enumerate(read_folds(esc10, "1")[0]):
        soundfile.write(folder / f"labelled/{number}.wav", samples, RATE, "FLOAT")
        rows.append(f"{number}.wav,{label}")
    (folder / "labelled/labels.csv").write_text("\n".join(rows))
    write_soundscapes(folder / "unlabelled", esc10, "23", 30, seed=1)
    rows = write_soundscapes(folder / "test", esc10, "45", 24, seed=2)
    (folder / "test/labels.csv").write_text("\n".join(["file,start,end,label", *rows]))
    dataset = 'task = "multilabel"\nroot = "{}"\nmanifest = "labels.csv"\n'
    (folder / "labelled.toml").write_text(dataset.format("labelled"))
    timed = 'columns = { start = "start", end = "end" }\nwindows.listed = true\n'
    (folder / "test.toml").write_text(dataset.format("test") + timed)
    for arm, keys in ARMS.items():
        (folder / f"{arm}.toml").write_text(RECIPE + keys)
        members = ", ".join(f'{{ model = "{path}" }}' for path in models(arm))
        (folder / f"all-{arm}.toml").write_text(f'average = "logits"\nmembers = [{members}]\n')


def models(arm: str) -> list[str]:
    return [f"models/{arm}/{arm}-seed-{seed}" for seed in SEEDS]


def score(bench: Path, folder: Path, name: str, systems: str, table: str) -> list[dict[str, str]]:
    suite = f'dataset = "test.toml"\nmetrics = ["macro_ap"]\n{systems}\n'
    (folder / f"{name}.toml").write_text(suite)
    command = [str(bench), "run", f"{name}.toml", "--out", f"runs/{name}"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return list(csv.DictReader((folder / f"runs/{name}/{table}.csv").open()))


def main(bench: Path, esc10: Path, folder: Path) -> None:
    if not folder.exists():
        write_task(folder, esc10)
    subprocess.run([bench, "train", *(f"{arm}.toml" for arm in ARMS)], cwd=folder, check=True)
    singles = [path for arm in ARMS for path in models(arm)]
    rows = score(bench, folder, "seeds", f"models = {singles}", "results")
    values = {row["system"]: float(row["value"]) for row in rows}
    by_arm = {arm: np.array([values[f"{arm}-seed-{seed}"] for seed in SEEDS]) for arm in ARMS}
    print(f"\nMacro AP, and the gain over {CONTROL} with its 95% interval over paired seeds")
    for arm, own in by_arm.items():
        gains = own - by_arm[CONTROL]
        margin = stats.t.ppf(0.975, len(SEEDS) - 1) * statistics.stdev(gains) / len(SEEDS) ** 0.5
        gain = f"{gains.mean():+.3f} ({gains.mean() - margin:+.3f} to {gains.mean() + margin:+.3f})"
        print(f"  {arm}  {own.mean():.3f}  {gain}")
    print("The same for each arm's seeds as one ensemble, over paired test recordings")
    for arm in ARMS:
        if arm != CONTROL:
            pair = f"ensembles = {[f'all-{arm}.toml', f'all-{CONTROL}.toml']}"
            [row] = score(bench, folder, f"pair-{arm}", pair, "comparisons")
            sign = -1 if row["system"] == f"all-{CONTROL}" else 1
            low, high = sorted(sign * float(row[end]) for end in ["lo", "hi"])
            print(f"  {arm}  {sign * float(row['value']):+.3f} ({low:+.3f} to {high:+.3f})")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
