#!/usr/bin/env python3
"""Writes three tasks to try `[optimize]` on, each with an ensemble of four ImageNet networks.

usage: optimize_tasks.py DATA_DIR OUT_DIR [balanced] [multilabel] [whales]

DATA_DIR holds `esc10` and `right-whale`. Each task's folder gets a model for each backbone, with a
linear head that learned on `train`; `four.toml`, their ensemble; and `data.toml`.

  balanced    Two-second excerpts of ESC-10, about 1,000 in each split.
  multilabel  Synthetic mixtures of up to two such excerpts, over faint noise.
  whales      Every second distinct right-whale clip, dealt into the splits in turn.

No source recording of ESC-10 is in two splits. `data.toml` counts each clip as a group of its own,
and the balanced task's `by-source.toml` groups the excerpts by their source.
Needs torch, timm, librosa, scikit-learn, soundfile, onnx and onnxruntime.
"""

import csv
import io
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import librosa
import numpy as np
import onnx
import onnxruntime
import soundfile
import timm
import torch
from onnx import helper, numpy_helper
from sklearn.linear_model import LogisticRegression

BACKBONES = [
    "efficientnet_b0.ra_in1k",
    "resnet18.a1_in1k",
    "resnet50.a1_in1k",
    "convnext_tiny.in12k_ft_in1k",
]
SPLIT_OF_FOLD = {"1": "train", "2": "train", "3": "tune", "4": "tune", "5": "test"}
CLIPS_PER_SPLIT = 1000
SECONDS = 2
RATE = 16000


@dataclass
class Clip:
    sound: np.ndarray
    labels: list[str]
    split: str
    source: str = ""


@dataclass
class Task:
    clips: list[Clip]
    is_multilabel: bool = False
    rate: int = RATE
    n_fft: int = 512
    hop: int = 256

    def features(self, clip: Clip) -> np.ndarray:
        power = librosa.feature.melspectrogram(
            y=clip.sound, sr=self.rate, n_fft=self.n_fft, hop_length=self.hop, n_mels=64
        )
        db = librosa.power_to_db(power)
        return np.asarray((db - db.mean()) / (db.std() + 1e-6), np.float32)[None, None]

    def card(self) -> str:
        return f"""labels = "labels.txt"
activation = "{"sigmoid" if self.is_multilabel else "softmax"}"
weights.onnx = "model.onnx"
audio.sample_rate = {self.rate}
windows = {{ seconds = {SECONDS}, count = 1 }}

[features]
preset = "librosa"
n_fft = {self.n_fft}
hop = {self.hop}
mels = 64
standardize = true
"""


def read_esc10(data: Path) -> dict[str, list[Clip]]:
    """The whole recordings of each split."""
    splits: dict[str, list[Clip]] = {}
    with (data / "esc10/meta/esc50.csv").open() as table:
        for row in csv.DictReader(table):
            sound = librosa.load(data / "esc10/audio" / row["filename"], sr=RATE)[0]
            clip = Clip(sound, [row["category"]], SPLIT_OF_FOLD[row["fold"]], row["src_file"])
            splits.setdefault(clip.split, []).append(clip)
    return splits


def excerpt(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random stretch with at least half the energy of the loudest, so that it holds the event."""
    length = SECONDS * RATE
    total = np.cumsum(sound.astype(np.float64) ** 2)
    energy = total[length:] - total[:-length]
    start = rng.choice(np.flatnonzero(energy >= energy.max() / 2))
    piece = sound[start : start + length]
    return np.asarray(0.4 * piece / np.abs(piece).max())


def excerpts(recordings: list[Clip], rng: np.random.Generator) -> Iterator[Clip]:
    for index in np.resize(rng.permutation(len(recordings)), CLIPS_PER_SPLIT):
        whole = recordings[index]
        yield Clip(excerpt(whole.sound, rng), whole.labels, whole.split, whole.source)


def mixtures(recordings: list[Clip], rng: np.random.Generator) -> Iterator[Clip]:
    for count in rng.choice(3, CLIPS_PER_SPLIT, p=[0.4, 0.4, 0.2]):
        parts = [recordings[index] for index in rng.choice(len(recordings), count, replace=False)]
        noise = rng.standard_normal(SECONDS * RATE) * 10 ** rng.uniform(-3.5, -2.5)
        sound = noise + sum(excerpt(part.sound, rng) for part in parts)
        yield Clip(sound, sorted({part.labels[0] for part in parts}), recordings[0].split)


def read_task(name: str, data: Path) -> Task:
    if name == "whales":
        distinct = {path.read_bytes(): path for path in sorted(data.glob("right-whale/*/*"))}
        clips = [
            Clip(soundfile.read(path)[0], [path.parent.name], ("train", "tune", "test")[index % 3])
            for index, path in enumerate(list(distinct.values())[::2])
        ]
        return Task(clips, rate=2000, n_fft=256, hop=20)
    draw, rng = {"balanced": excerpts, "multilabel": mixtures}[name], np.random.default_rng(0)
    clips = [clip for split in read_esc10(data).values() for clip in draw(split, rng)]
    return Task(clips, is_multilabel=name == "multilabel")


def export_backbone(name: str, example: np.ndarray) -> onnx.ModelProto:
    network = timm.create_model(name, pretrained=True, in_chans=1, num_classes=0).eval()
    file = io.BytesIO()
    torch.onnx.export(
        network,
        (torch.from_numpy(example),),
        file,
        dynamo=False,
        opset_version=17,
        input_names=["input"],
        output_names=["embedding"],
        dynamic_axes={"input": {0: "batch"}, "embedding": {0: "batch"}},
    )
    return onnx.load_from_string(file.getvalue())


def fit_head(
    embedded: np.ndarray, truth: np.ndarray, is_multilabel: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and biases of a linear layer, with a row for each class."""
    mean, scale = embedded.mean(0), embedded.std()
    targets = list(truth.T) if is_multilabel else [truth.argmax(1)]
    fits = [
        LogisticRegression(C=0.05, max_iter=500).fit((embedded - mean) / scale, target)
        for target in targets
    ]
    weight = np.vstack([fit.coef_ for fit in fits]) / scale
    bias = np.hstack([fit.intercept_ for fit in fits]) - weight @ mean
    if len(bias) < truth.shape[1]:
        return np.vstack([-weight, weight]) / 2, np.hstack([-bias, bias]) / 2
    return weight, bias


def write_models(task: Task, out: Path) -> None:
    train = [clip for clip in task.clips if clip.split == "train"]
    classes = sorted({label for clip in train for label in clip.labels})
    truth = np.array([[name in clip.labels for name in classes] for clip in train])
    inputs = [task.features(clip) for clip in train]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for name in BACKBONES:
        model = export_backbone(name, inputs[0])
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        embedded = np.vstack([session.run(None, {"input": one})[0] for one in inputs])
        head = fit_head(embedded, truth, task.is_multilabel)
        for key, values in zip(["weight", "bias"], head, strict=True):
            model.graph.initializer.append(numpy_helper.from_array(values.astype("f4"), key))
        layer = helper.make_node("Gemm", ["embedding", "weight", "bias"], ["logits"], transB=1)
        model.graph.node.append(layer)
        model.graph.output[0].CopyFrom(
            helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["batch", len(classes)])
        )
        folder = out / name.split(".")[0]
        folder.mkdir(exist_ok=True)
        onnx.save(model, folder / "model.onnx")
        (folder / "labels.txt").write_text("".join(f"{name}\n" for name in classes))
        (folder / "model.toml").write_text(task.card())
    members = "".join(f'  {{ model = "{name.split(".")[0]}" }},\n' for name in BACKBONES)
    (out / "four.toml").write_text(f'average = "logits"\nmembers = [\n{members}]\n')


def write_dataset(task: Task, out: Path) -> None:
    (out / "audio").mkdir(parents=True, exist_ok=True)
    with (out / "clips.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["file", "label", "split", "source"])
        for index, clip in enumerate(task.clips):
            soundfile.write(out / f"audio/{index}.wav", clip.sound, task.rate)
            table.writerow([f"{index}.wav", ";".join(clip.labels), clip.split, clip.source])
    kind = "multilabel" if task.is_multilabel else "multiclass"
    text = f'task = "{kind}"\nroot = "audio"\nmanifest = "{{here}}/clips.csv"\n'
    (out / "data.toml").write_text(text)
    if task.clips[0].source:
        (out / "by-source.toml").write_text(text + 'columns.group = "source"\n')


def main() -> None:
    data, out = Path(sys.argv[1]), Path(sys.argv[2])
    for name in sys.argv[3:] or ["balanced", "multilabel", "whales"]:
        task = read_task(name, data)
        write_dataset(task, out / name)
        write_models(task, out / name)


if __name__ == "__main__":
    main()
