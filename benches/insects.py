"""The project that the sweeps are timed on: three small CNNs and two ensembles, on InsectSet32.

It is made of the shipped `insect-cnn` models and the data of `bench data fetch insectset32`. The third
CNN stands for a model with a front end of its own. It was not trained with that front end, so its
time means something and its scores do not.
"""

import json
import os
import re
import shutil
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("BENCH_DATA", "data")).resolve()

CARD = """labels = "labels.txt"
activation = "softmax"
weights.onnx = "model.onnx"
audio.sample_rate = {rate}
windows = {{ seconds = 2.0, count = 5, normalize = "peak" }}
features = {{ preset = "{preset}", n_fft = {n_fft}, hop = {hop}, mels = 64, standardize = true }}
"""
NARROW_BAND = CARD.format(rate=16000, preset="librosa", n_fft=512, hop=160)
FULL_BAND = CARD.format(rate=44100, preset="torchaudio", n_fft=1024, hop=441)
CARDS = {"insect-cnn": NARROW_BAND, "insect-cnn-b": NARROW_BAND, "insect-cnn-44k": FULL_BAND}

MEMBERS = """members = [
  { model = "insect-cnn" },
  { model = "insect-cnn-b" },
  { model = "insect-cnn-44k", weight = 2 },
]
"""
SCORING = (
    'dataset = "insectset32.toml"\nsplit = "test"\nmetrics = ["accuracy", "macro_f1"]\nseed = 42\n'
)
ONE = 'models = ["insect-cnn"]\n'
ALL = f'models = {list(CARDS)}\nensembles = ["trio-logits.toml", "trio-probabilities.toml"]\n'
NOISE = 'noise = { kinds = ["white", "pink"], snr_db = [30, 20, 15, 10, 5, 0, -5] }\n'
SUITES = {
    "noise-single.toml": SCORING + ONE + NOISE,
    "noise.toml": SCORING + ALL + NOISE,
    "accuracy.toml": SCORING + ALL,
}
ON_ONNX_RUNTIME = """
import onnxruntime

def load():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("model.onnx", options)
    name = session.get_inputs()[0].name
    return lambda batch: session.run(None, {name: batch})[0]
"""


class NotFetched(SystemExit):
    """Ends the program with its message, unless the caller can do without the data."""


def fetched(name: str) -> Path:
    """The folder of a public dataset."""
    if not (DATA / name).is_dir():
        raise NotFetched(
            f"There is no {DATA / name}: run `bench data fetch {name}`, or set BENCH_DATA"
        )
    return DATA / name


def write_models(folder: Path) -> Path:
    """Writes the three CNNs, which need no data, and returns the first one's folder."""
    for seed, (name, card) in enumerate(CARDS.items(), 1):
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / "model.toml").write_text(card)
        for file in ("labels.txt", "model.onnx"):
            shipped = REPOSITORY / f"models/insect-cnn/insect-cnn-seed-{seed}" / file
            shutil.copyfile(shipped, folder / name / file)
    return folder / "insect-cnn"


def write_project(folder: Path) -> Path:
    """Writes the CNNs, the ensembles, `insectset32.toml` and the `SUITES`, and returns `folder`."""
    write_models(folder)
    for average in ("logits", "probabilities"):
        (folder / f"trio-{average}.toml").write_text(f'average = "{average}"\n{MEMBERS}')
    for name, text in SUITES.items():
        (folder / name).write_text(text)
    # The peers read only `root`, and give no hierarchical answers.
    root = json.dumps(str(fetched("insectset32")), ensure_ascii=False)
    shipped = (REPOSITORY / "configs/datasets/insectset32.toml").read_text()
    others = re.sub(r"(?m)^(data|taxonomy) = .*\n", "", shipped)
    (folder / "insectset32.toml").write_text(f"root = {root}\n{others}")
    return folder


def write_in_python(folder: Path, script: str, keeps_export: bool = False) -> Path:
    """Writes the project with `script` as each CNN's code, and returns the path of `noise.toml`."""
    write_project(folder)
    export = 'weights.onnx = "model.onnx"'
    weights = 'weights.python = "model.py:load"' + (f"\n{export}" if keeps_export else "")
    for name, card in CARDS.items():
        (folder / name / "model.toml").write_text(card.replace(export, weights))
        (folder / name / "model.py").write_text(script)
    return folder / "noise.toml"


def write_checkpoints(model: Path) -> None:
    """Saves a CNN's weights as `model.pt` and `model.safetensors`. Needs onnx and torch."""
    import onnx
    import torch
    from safetensors.torch import save_file

    tensors = onnx.load(model / "model.onnx").graph.initializer
    weights = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in tensors}
    torch.save(weights, model / "model.pt")
    save_file(weights, model / "model.safetensors")
