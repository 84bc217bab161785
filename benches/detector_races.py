"""The jobs of performance.py for detectors: event metrics, thresholds, and `label --detector`.

All their data is synthetic. In the first two, both sides read the same saved predictions, and only
Chorus gives intervals and a report.
"""

import csv
import importlib.util

import numpy as np
import pandas as pd
from races import HERE, Command, Races, not_run, seconds, write_sounds

PEER = HERE / "detector_peers.py"
SUITE = 'dataset = "data.toml"\nsplit = "test"\nmodels = ["scores.csv"]\n'


def events(races: Races, clips: int = 360) -> None:
    if not importlib.util.find_spec("sed_scores_eval"):
        return not_run("event metrics", "Their peer needs sed_scores_eval")
    from events_peer import CLASSES, FRAME_SECONDS, FRAMES, make_data

    folder = races.scratch / "events"
    scores, truth = make_data(clips, np.random.default_rng(0))
    # Only the recordings' lengths matter, and a clip without events would need a row of its own.
    files = write_sounds(folder, clips, FRAMES * FRAME_SECONDS, 1000, "wav")
    labelled = sorted({clip for clip, *_ in truth})
    classes = [f"class {number}" for number in range(CLASSES)]
    rows = [(files[clip], start, end, classes[label], "test") for clip, start, end, label in truth]
    manifest = pd.DataFrame(rows, columns=["file", "start", "end", "label", "split"])
    manifest.to_csv(folder / "truth.csv", index=False)
    edges = np.round(np.arange(FRAMES + 1) * FRAME_SECONDS, 6)
    times = pd.DataFrame({"start_s": edges[:-1], "end_s": edges[1:]})
    tables = {
        files[clip]: times.join(pd.DataFrame(scores[clip], columns=classes)) for clip in labelled
    }
    pd.concat(tables, names=["file", "frame"]).droplevel("frame").to_csv(folder / "scores.csv")
    (folder / "data.toml").write_text(
        'task = "multilabel"\nmanifest = "truth.csv"\ncolumns = { start = "start", end = "end" }\n'
    )
    (folder / "suite.toml").write_text(SUITE + 'metrics = ["event_f1", "psds1", "psds2"]\n')
    command: Command = ["run", folder / "suite.toml", "--out", races.made / "run"]
    job = f"Event F1 and PSDS on {len(labelled) * FRAMES:,} frames"
    races.race(job, [PEER, "events", folder], {"": command})


def thresholds(races: Races, clips: int = 20_000, classes: int = 50) -> None:
    folder, rng = races.scratch / "thresholds", np.random.default_rng(0)
    folder.mkdir()
    names = np.array([f"class {number}" for number in range(classes)])
    files = pd.Index([f"{clip}.wav" for clip in range(clips)], name="file")
    truth = rng.random((clips, classes)) < 0.05
    logits = rng.normal(np.where(truth, 2, -3), 1.5)
    pd.DataFrame(1 / (1 + np.exp(-logits)), files, names).round(6).to_csv(folder / "scores.csv")
    labels = [";".join(names[row]) or "nocall" for row in truth]
    splits = np.resize(["validation", "test"], clips)
    pd.DataFrame({"label": labels, "split": splits}, files).to_csv(folder / "truth.csv")
    (folder / "data.toml").write_text('task = "multilabel"\nmanifest = "truth.csv"\n')
    target = 'thresholds = { tune_on = "validation", precision = 0.9 }\n'
    (folder / "suite.toml").write_text(SUITE + 'metrics = ["macro_f1"]\n' + target)
    command: Command = ["run", folder / "suite.toml", "--out", races.made / "run"]
    job = f"`[thresholds]` for {classes} classes on {clips:,} clips"
    races.race(job, [PEER, "thresholds", folder], {"": command})


def detector(races: Races, clips: int = 3000) -> None:
    """A tenth of the clips hold a call. The 100 answers are simulated, and are not timed."""
    folder = races.scratch / "detector"
    write_sounds(folder / "pool/call", clips // 10, 2, 2000, "wav")
    write_sounds(folder / "pool/other", clips - clips // 10, 2, 2000, "wav", has_call=False)
    label: Command = [
        "label",
        folder / "pool",
        "--class",
        "call",
        "--answers",
        folder / "labels.csv",
    ]
    for picking, flags in {"search": [], "sample": ["--sample"]}.items():
        batch = folder / f"{picking}.csv"
        seconds(races.chorus(*label, *flags, "--batch", "50", "--export", batch))
        rows = list(csv.DictReader(batch.read_text("utf-8-sig").splitlines()))
        answers = ["yes" if row["file"].startswith("call/") else "no" for row in rows]
        pd.DataFrame(rows).assign(answer=answers).to_csv(batch, index=False)
        seconds(races.chorus(*label, "--import", batch))
    job = f"`label --detector` from 100 answers among {clips:,} clips"
    races.time_alone(job, [*label, "--detector", races.made / "model"])
