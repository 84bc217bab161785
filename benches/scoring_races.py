"""The jobs of performance.py that score much audio: sweeps, and large models."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import insects
from races import HERE, Command, Races, not_run, seconds, write_sounds

SETTINGS = {
    "ort": ["--backend", "ort", "--no-cache"],
    "candle-tuned": ["--backend", "candle-tuned", "--no-cache"],
    "ort, cached": ["--backend", "ort"],
}


def sweep_peer(races: Races, suite: Path) -> Command:
    return [HERE / "sweep_peer.py", suite, races.scratch / "peer"]


def race_suite(races: Races, job: str, suite: Path) -> None:
    run: Command = ["run", suite, "--out", races.scratch / "run"]
    seconds(races.chorus(*run, *SETTINGS["ort, cached"]))
    commands: dict[str, Command] = {name: [*run, *flags] for name, flags in SETTINGS.items()}
    races.race(job, sweep_peer(races, suite), commands)


def sweeps(races: Races) -> None:
    for name in insects.SUITES:
        race_suite(races, f"`{name}`", races.project / name)


def shards(races: Races) -> None:
    """The shards run one after the other, so this shows what splitting a run costs."""
    suite = races.project / "noise-single.toml"
    folders = [races.made / name for name in ("1", "2")]
    steps = [
        races.chorus("run", suite, "--backend", "ort", "--shard", f"{out.name}/2", "--out", out)
        for out in folders
    ]
    steps.append(races.chorus("merge", *folders, "--out", races.made / "merged"))
    job = "`noise-single.toml` as two shards and a `merge`"
    races.race_programs(job, sweep_peer(races, suite), {"ort": steps})


def optimize(races: Races) -> None:
    """The search on small networks. optimize.py measures what it gains on large ones."""
    suite = HERE.parent / "suites/optimize.toml"
    command: Command = ["run", suite, "--no-cache", "--out", races.made / "run"]
    races.time_alone("`[optimize]` on three synthetic CNNs", command)


def synthetic_suite(races: Races, count: int, length: float, rate: int, kind: str) -> Path:
    folder = races.scratch / kind
    names = write_sounds(folder, count, length, rate, kind)
    model = insects.write_models(folder)
    card = model / "model.toml"
    card.write_text(card.read_text().replace("count = 5", "hop_seconds = 2.0"))
    labels = (model / "labels.txt").read_text().splitlines()
    rows = "".join(f"{name},{labels[i % len(labels)]},test\n" for i, name in enumerate(names))
    (folder / "manifest.csv").write_text("file,label,split\n" + rows)
    (folder / "data.toml").write_text(
        'task = "multiclass"\nroot = "."\nmanifest = ["manifest.csv"]\n'
        'columns = { file = "file", label = "label", split = "split" }\n'
    )
    (folder / "suite.toml").write_text(
        f'dataset = "data.toml"\nsplit = "test"\nmodels = ["{model.name}"]\n'
        'metrics = ["accuracy"]\nnoise = { kinds = ["pink"], snr_db = [20, 10, 0] }\n'
    )
    return folder / "suite.toml"


def short_clips(races: Races) -> None:
    suite = synthetic_suite(races, 2000, 0.5, 22_050, "flac")
    race_suite(races, "2,000 FLAC clips of 0.5 s at 22 kHz", suite)


def long_files(races: Races) -> None:
    suite = synthetic_suite(races, 2, 3600, 48_000, "wav")
    race_suite(races, "Two WAV files of an hour at 48 kHz", suite)


def has_bf16() -> bool:
    return "bf16" in Path("/proc/cpuinfo").read_text()


def birdnet(races: Races) -> None:
    if not races.birdnet:
        return not_run("BirdNET", "Give --birdnet")
    model = shutil.copytree(races.birdnet, races.scratch / "birdnet")
    shutil.copy(HERE.parent / "models/birdnet/model.toml", model)
    audio, out = races.scratch / "field", races.made / "birdnet.csv"
    write_sounds(audio, 8, 300, 32_000, "flac")
    rest: Command = [audio, "--top", "5", "--out", out]
    commands: dict[str, Command] = {"litert": ["predict", model, *rest, "--backend", "litert"]}
    if has_bf16():
        member = '{ model = "birdnet", backend = "openvino", precision = "bf16" }'
        in_bf16 = races.scratch / "birdnet-bf16.toml"
        in_bf16.write_text(f'average = "logits"\nmembers = [{member}]\n')
        commands["openvino, bf16"] = ["predict", in_bf16, *rest]
    races.race("BirdNET on 40 minutes", [HERE / "birdnet_peer.py", model, audio, out], commands)


def seven_models(races: Races) -> None:
    """Steady rates without start-up. Python only calls ONNX Runtime, on ready features."""
    cards = sorted((HERE.parent / "suites/birdclef/models").glob("*.toml"))
    graphs = [races.scratch / f"{card.stem}.onnx" for card in cards]
    for card, graph in zip(cards, graphs, strict=True):
        seconds(races.chorus("export", card, "--out", graph))
    write_sounds(races.scratch / "minutes/sound", 2, 60, 32_000, "flac")
    (races.scratch / "minutes.toml").write_text('task = "multiclass"\nroot = "minutes"\n')
    floor: Command = [sys.executable, HERE / "ort_peer.py", *graphs]
    settings = [("ort", "f32", [1, 2])]
    if has_bf16():
        settings.append(("openvino", "bf16", [2]))
    else:
        not_run("seven models in bf16", "This processor lacks it")
    for backend, precision, workers in settings:
        suite, out = races.scratch / "seven.toml", races.scratch / "seven"
        suite.write_text(
            f'dataset = "minutes.toml"\nbackend = "{backend}"\nprecision = "{precision}"\n'
            f'ensembles = ["{HERE.parent}/suites/birdclef/seven.toml"]\n'
            f"[throughput]\nworkers = {workers}\nlaunches = {max(2, races.rounds)}\n"
            # Random weights give large logits, which bf16 moves past the default tolerance.
            "tolerance = 10\n"
        )
        theirs = 24 * float(subprocess.check_output(floor))
        seconds(races.chorus("run", suite, "--out", out))
        results = list(csv.DictReader((out / "results.csv").open()))
        value = {(r["metric"], r["threads"]): float(r["value"]) for r in results}
        for count in map(str, workers):
            drift = value["max_logit_diff", count]
            setting = f"{backend}, {precision}, {count} of 2 cores, logits within {drift:.1g}"
            ours = 120 / value["times_real_time", count]
            races.row("Seven models on 2 minutes", setting, [theirs], [ours])
