"""The jobs of performance.py for the smaller commands. Their peers are in command_peers.py."""

import csv
import functools
import hashlib
import http.server
import importlib.util
import os
import shutil
import threading
from pathlib import Path

import insects
from races import HERE, Command, Races, not_run, seconds, write_sounds

PEER = HERE / "command_peers.py"


def esc10_clips(races: Races) -> Path:
    """A folder of ESC-10's 400 clips alone, since they are fetched among ESC-50's 2,000."""
    source, folder = insects.fetched("esc10"), races.scratch / "esc10"
    if not folder.exists():
        folder.mkdir()
        with (source / "meta/esc50.csv").open() as manifest:
            for row in csv.DictReader(manifest):
                if row["esc10"].lower() == "true":
                    shutil.copyfile(source / "audio" / row["filename"], folder / row["filename"])
    return folder


def hydrophone_clips(races: Races) -> Path:
    """Synthetic clips of 2 s at 2 kHz, in a folder for each of two classes."""
    folder = races.scratch / "hydrophone"
    if not folder.exists():
        names = write_sounds(folder / "other", 6467, 2, 2000, "wav")
        (folder / "call").mkdir()
        for name in names[:20]:
            (folder / "other" / name).rename(folder / "call" / name)
    return folder


def checks(races: Races) -> None:
    dataset, model = races.project / "insectset32.toml", races.project / "insect-cnn"
    audit: Command = [PEER, "audit", insects.fetched("insectset32")]
    races.race("`check` InsectSet32", audit, {"": ["check", dataset]})
    clips, short = hydrophone_clips(races), races.scratch / "hydrophone.toml"
    short.write_text(f'task = "multiclass"\nroot = "{clips.name}"\n')
    races.race("`check` 6,467 short clips", [PEER, "audit", clips], {"": ["check", short]})
    probe: Command = ["check", model, "--backend", "ort,openvino"]
    races.race("`check` a small CNN", [PEER, "probe", model], {"ort, openvino": probe})
    races.time_alone("`check --data`: other front ends for it", ["check", model, "--data", dataset])


def predict(races: Races) -> None:
    model, clips = insects.write_models(races.scratch), esc10_clips(races)
    out = races.made / "scores.csv"
    races.race(
        "`predict` with a small CNN on 400 files",
        [PEER, "predict", model, clips, out],
        {"ort": ["predict", model, clips, "--backend", "ort", "--out", out]},
    )


def stored_runs(races: Races) -> None:
    suite = races.project / "noise.toml"
    runs = [races.scratch / backend for backend in ("ort", "candle-tuned")]
    for run in runs:
        seconds(races.chorus("run", suite, "--backend", run.name, "--out", run))
    races.race("`compare` two sweeps", [PEER, "compare", *runs], {"": ["compare", *runs]})
    redraw: Command = [PEER, "report", runs[0], races.made]
    races.race("`report` a sweep", redraw, {"": ["report", runs[0]]})


def setup(races: Races) -> None:
    """The commands that prepare or tidy a project."""
    network, clips = insects.write_models(races.scratch) / "model.onnx", hydrophone_clips(races)
    draft: Command = ["--out", races.made / "draft.toml"]
    races.race(
        "`init --model`",
        [PEER, "describe_model", network],
        {"": ["init", "--model", network, *draft]},
    )
    races.race(
        "`init --dataset` on 6,467 clips",
        [PEER, "describe_dataset", clips],
        {"": ["init", "--dataset", clips, *draft]},
    )
    races.time_alone("`init` a starter project", ["init", races.made / "demo"])
    races.time_alone("`runtime list`", ["runtime", "list"])
    races.time_alone("`cache`", ["cache"])
    submit: Command = ["submit", HERE.parent / "suites/noise.toml", "--shards", "16", "--dry-run"]
    races.time_alone("`submit --dry-run`", [*submit, "--out", races.made / "run"])


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def fetch(races: Races) -> None:
    """The server is on this machine, so the time is that of checking and unpacking."""
    served, dataset = races.scratch / "served", races.scratch / "fetched.toml"
    archive = Path(shutil.make_archive(str(served / "clips"), "zip", hydrophone_clips(races)))
    handler = functools.partial(QuietHandler, directory=str(served))
    # The download must not be sent to a proxy, which cannot reach that server.
    for variable in ("NO_PROXY", "no_proxy"):
        os.environ[variable] = ",".join(filter(None, [os.environ.get(variable), "127.0.0.1"]))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        dataset.write_text(
            f'task = "multiclass"\nroot = "{races.made.name}/clips"\n[[download]]\n'
            f'url = "http://127.0.0.1:{server.server_port}/{archive.name}"\n'
            f'sha256 = "{hashlib.sha256(archive.read_bytes()).hexdigest()}"\n'
        )
        command: Command = ["data", "fetch", dataset]
        races.race("`data fetch` 6,467 clips", [PEER, "fetch", dataset], {"": command})
        server.shutdown()


def export(races: Races) -> None:
    if not all(map(importlib.util.find_spec, ["torch", "onnxscript"])):
        return not_run("`export`", "Its peer needs PyTorch and onnxscript")
    model, out = insects.write_models(races.scratch), races.made / "model.onnx"
    insects.write_checkpoints(model)
    card, weights = model / "checkpoint.toml", 'architecture = "block-cnn"\nweights.pt = "model.pt"'
    card.write_text(insects.NARROW_BAND.replace('weights.onnx = "model.onnx"', weights))
    command: Command = ["export", card, "--out", out]
    races.race("`export` a small CNN", [PEER, "export", model, out], {"": command})


def int8(races: Races) -> None:
    """This times the quantising. quantisers.py compares the speed and the answers of the results."""
    model, clips, out = insects.write_models(races.scratch), esc10_clips(races), races.made / "int8"
    command: Command = ["export", model, "--precision", "int8", "--audio", clips, "--out", out]
    races.race("`export` a small CNN in int8", [PEER, "quantise", model, clips, out], {"": command})


def train(races: Races) -> None:
    if not importlib.util.find_spec("torch"):
        return not_run("`train`", "Its peer needs PyTorch")
    dataset, recipe = races.project / "insectset32.toml", races.project / "recipe.toml"
    text = (HERE.parent / "configs/recipes/insect-cnn.toml").read_text()
    recipe.write_text(text.replace("../datasets/", "").replace("seeds = [1, 2, 3]", "seed = 1"))
    out = races.made / "model"
    peer: Command = [PEER, "train", dataset, races.project / "insect-cnn", out]
    races.race("`train` a small CNN for 60 epochs", peer, {"": ["train", recipe, "--out", out]})


def label(races: Races) -> None:
    if not importlib.util.find_spec("torch"):
        return not_run("`label`", "Its peer needs PyTorch")
    pool, examples = (hydrophone_clips(races) / name for name in ("other", "call"))
    out = races.made / "batch.csv"
    search: Command = ["--class", "call", "--examples", examples, "--strategy", "top-score"]
    files: Command = ["--answers", races.made / "labels.csv", "--export", out]
    races.race(
        "`label`: the first batch of 6,447 clips",
        [PEER, "label", pool, examples, out],
        {"top-score": ["label", pool, *search, *files]},
    )
