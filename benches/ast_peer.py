#!/usr/bin/env python3
"""Fine-tunes a full-size AST for three steps in Chorus and in PyTorch, and compares the losses.

usage: ast_peer.py BENCH RECORDING

The weights are those of ImageNet's ViT-Base, turned into an AST as its authors did: the patches'
colour channels are summed, and the positions are resized to the spectrogram. Each side reads the
same WAV file through its own front end. Needs torch, transformers, soundfile and soxr.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from torch.nn import functional
from transformers import ASTConfig, ASTFeatureExtractor, ASTForAudioClassification, ViTModel

VIT = "google/vit-base-patch16-224"
RATE = 16000
# Exactly 1,024 frames, so that an epoch has only one window to draw.
SAMPLES = 164_080
CLASSES = [f"class-{index}" for index in range(10)]
STEPS = 3
LEARNING_RATE = 2e-6
TOLERANCE = 1e-3
RECIPE = f"""dataset = "data.toml"
architecture = "ast"
start_from = "start"
audio.sample_rate = {RATE}
windows.seconds = {SAMPLES / RATE}
features.preset = "kaldi"
training = {{ epochs = {STEPS}, batch = 1, optimiser = "adam", learning_rate = {LEARNING_RATE} }}
"""


def ast_from_vit() -> ASTForAudioClassification:
    torch.manual_seed(0)
    vit = ViTModel.from_pretrained(VIT, add_pooling_layer=False).state_dict()
    net = ASTForAudioClassification(ASTConfig(id2label=dict(enumerate(CLASSES))))
    patches = "embeddings.patch_embeddings.projection.weight"
    vit[patches] = vit[patches].sum(1, keepdim=True)
    vit["embeddings.distillation_token"] = vit["embeddings.cls_token"].clone()
    token, grid = vit["embeddings.position_embeddings"].split([1, 14 * 14], 1)
    grid = grid.transpose(1, 2).reshape(1, -1, 14, 14)[:, :, 1:13]
    grid = functional.interpolate(grid, (12, 101), mode="bilinear").flatten(2).transpose(1, 2)
    vit["embeddings.position_embeddings"] = torch.cat([token, token, grid], 1)
    net.audio_spectrogram_transformer.load_state_dict(vit)
    return net


def pytorch_losses(folder: Path) -> list[float]:
    """Also saves the starting weights, for Chorus."""
    net = ast_from_vit().train()
    net.save_pretrained(folder / "start")
    samples, _ = soundfile.read(folder / "audio/clip.wav", dtype="float32")
    inputs = ASTFeatureExtractor()(samples, RATE, return_tensors="pt").input_values
    optimiser = torch.optim.Adam(net.parameters(), LEARNING_RATE)
    losses = []
    for _ in range(STEPS):
        optimiser.zero_grad()
        loss = functional.cross_entropy(net(inputs).logits, torch.tensor([0]))
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def main(bench: Path, recording: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "audio").mkdir()
        samples, rate = soundfile.read(recording, always_2d=True)
        samples = np.resize(soxr.resample(samples.mean(1), rate, RATE), SAMPLES)
        soundfile.write(folder / "audio/clip.wav", samples, RATE)
        (folder / "audio/labels.csv").write_text(f"file,label\nclip.wav,{CLASSES[0]}\n")
        (folder / "data.toml").write_text(
            f'task = "multiclass"\nroot = "audio"\nmanifest = "labels.csv"\nclasses = {CLASSES}\n'
        )
        (folder / "recipe.toml").write_text(RECIPE)
        theirs = pytorch_losses(folder)
        print("PyTorch", *(f"{loss:.6f}" for loss in theirs), flush=True)
        subprocess.run([bench, "train", "recipe.toml", "--out", "tuned"], cwd=folder, check=True)
        ours = [float(row["loss"]) for row in csv.DictReader((folder / "tuned/history.csv").open())]
    print("Chorus ", *(f"{loss:.6f}" for loss in ours))
    largest = max(abs(one - other) for one, other in zip(ours, theirs, strict=True))
    print(f"The largest difference is {largest:.1e}, and {TOLERANCE:.0e} is allowed.")
    sys.exit(largest > TOLERANCE)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
