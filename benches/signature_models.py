#!/usr/bin/env python3
"""Writes the models and the recordings that signatures.py compares and times.

usage: signature_models.py FOLDER SILERO_ONNX    (needs torch, torchvision and transformers)

SILERO_ONNX is silero_vad/data/silero_vad.onnx in the `silero-vad` package. wav2vec 2.0 is
facebook/wav2vec2-base-960h with a random head, the ResNet-18 has random weights, and the
recordings are synthetic: vowel-like bursts in noise.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import soundfile
import torch
import torchvision
from transformers import Wav2Vec2ForSequenceClassification

RATE = 16000
CLASSES = 5
ROOT = Path(__file__).parents[1]


def write_recordings(folder: Path, lengths: list[float]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    for index, seconds in enumerate(lengths):
        time = np.arange(round(seconds * RATE)) / RATE
        pitch = 120 + 25 * np.sin(2 * np.pi * 1.3 * time + index)
        phase = 2 * np.pi * np.cumsum(pitch) / RATE
        formants = [500 + 250 * np.sin(2 * np.pi * 3 * time), 1600 + 500 * np.sin(13 * time)]
        voice = np.zeros_like(time)
        for harmonic in range(1, 25):
            gain = sum(1 / (1 + ((harmonic * pitch - peak) / 90) ** 2) for peak in formants)
            voice += gain * np.sin(harmonic * phase)
        bursts = np.sin(4 * np.pi * time) ** 2 * (np.sin(1.1 * time + 0.5) > 0)
        sound = 0.1 * voice * bursts + 0.003 * rng.standard_normal(len(time))
        soundfile.write(folder / f"{index:02}.wav", sound, RATE, "PCM_16")


def export(network: torch.nn.Module, inputs: dict[str, torch.Tensor], folder: Path) -> None:
    axes = {name: {0: "batch", 1: "samples"} for name in inputs} | {"logits": {0: "batch"}}
    torch.onnx.export(
        network.eval(),
        tuple(inputs.values()),
        folder / "model.onnx",
        input_names=list(inputs),
        output_names=["logits"],
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )


def write_card(folder: Path, windows: str) -> None:
    (folder / "labels.txt").write_text("".join(f"class {index}\n" for index in range(CLASSES)))
    (folder / "model.toml").write_text(
        'weights.onnx = "model.onnx"\nlabels = "labels.txt"\nactivation = "softmax"\n'
        f'audio.sample_rate = {RATE}\nwindows = {{ tail = "pad", {windows} }}\n'
    )


def main() -> None:
    folder, silero = map(Path, sys.argv[1:])
    torch.manual_seed(0)

    shutil.copytree(ROOT / "models/cards/silero-vad", folder / "silero-vad", dirs_exist_ok=True)
    shutil.copy(silero, folder / "silero-vad/silero_vad.onnx")
    write_recordings(folder / "silero-vad/audio", [60.01, 60.01])

    write_recordings(folder / "resnet-f16/audio", [10.5] * 4)
    resnet = torchvision.models.resnet18(num_classes=CLASSES)
    resnet.conv1 = torch.nn.Conv2d(1, 64, 7, 2, 3, bias=False)
    network = torch.nn.Sequential(torch.nn.Unflatten(1, (1, 128, 125)), resnet)
    # A pass in training mode gives the batch norms statistics that suit sound.
    with torch.no_grad():
        for _ in range(20):
            network(0.05 * torch.randn(2, RATE))
    export(network.half(), {"wave": torch.zeros(1, RATE).half()}, folder / "resnet-f16")
    write_card(folder / "resnet-f16", "seconds = 1.0")

    write_recordings(folder / "wav2vec2/audio", [0.6, 1.1, 1.7, 2.0, 2.9])
    wav2vec2 = Wav2Vec2ForSequenceClassification.from_pretrained(
        "facebook/wav2vec2-base-960h", num_labels=CLASSES
    )
    # The head starts so near zero that any input would give the same scores.
    torch.nn.init.normal_(wav2vec2.classifier.weight, std=1.0)
    mask = torch.ones(2, RATE, dtype=torch.int64)
    mask[1, RATE // 2 :] = 0
    inputs = {"input_values": torch.randn(2, RATE), "attention_mask": mask}
    export(wav2vec2, inputs, folder / "wav2vec2")
    write_card(folder / "wav2vec2", 'seconds = 2.0, normalize = "standardize"')


if __name__ == "__main__":
    main()
