#!/usr/bin/env python3
"""Runs every test network on every engine through `bench check`, against PyTorch's logits.

Prints a Markdown table, which docs/results.md sums up. EXPORTS is what export_models.py wrote.
The exit status is 1 if an engine refuses a file or differs by more than 0.001.
Needs torch, onnx and safetensors for --insect-cnn, and nothing otherwise.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import insects

ROOT = Path(__file__).resolve().parents[1]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
BACKENDS = ["ort", "tract", "candle", "candle-tuned", "openvino"]
NETWORKS = ["bilstm", "efficientnet_b0", "convnext_tiny", "eca_nfnet_l0", "ast"]
SOURCES = ["model.onnx", "legacy.onnx", "model.safetensors", "model.pt"]
TOLERANCE = 1e-3


def insect_reference(folder: Path, out: Path) -> Path:
    """Saves two random inputs, and PyTorch's logits for them."""
    import torch
    from safetensors.torch import load_file, save_file
    from torch import nn

    net = nn.Sequential()
    for inputs, outputs in [(1, 16), (16, 32), (32, 64)]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        net.extend([convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)])
    net.extend([nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(1024, 128), nn.ReLU()])
    net.extend([nn.Dropout(), nn.Linear(128, 32)])
    net.load_state_dict(load_file(folder / "model.safetensors"))
    example = torch.randn(2, 1, 64, 201, generator=torch.Generator().manual_seed(0))
    save_file({"input": example, "logits": net.eval()(example).detach()}, out)
    return out


def card_for(architecture: str, weights: Path) -> str:
    """The architecture's own card, with these weights in place of random ones."""
    card = (ROOT / "models/cards" / architecture / "model.toml").read_text()
    card = re.sub(r"(?ms)^\[network\].*?\n\n|^weights\.random.*?\n", "", card)
    key = "onnx" if weights.suffix == ".onnx" else "checkpoint"
    if key == "onnx":
        card = re.sub(r"(?m)^architecture.*\n", "", card)
    return f"weights.{key} = {json.dumps(str(weights.resolve()), ensure_ascii=False)}\n{card}"


def differences(bench: Path, card: Path, reference: Path) -> Iterator[float | None]:
    """Each engine's largest difference from the reference; None if it refuses the network."""
    for backend in BACKENDS:
        options = ["--reference", str(reference), "--backend", backend, "--batch", "1", "--json"]
        command = [str(bench), "check", str(card), *options]
        output = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout
        yield json.loads(output)["trials"][0]["largest_difference"] if output else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exports", type=Path)
    parser.add_argument("networks", nargs="*", default=NETWORKS, help="only these networks")
    parser.add_argument("--insect-cnn", action="store_true", help="also the shipped insect CNN")
    parser.add_argument("--bench", type=Path, default=TARGET / "release/bench")
    arguments = parser.parse_args()

    all_agree = True
    print("| network | from | " + " | ".join(BACKENDS) + " |")
    print("| --- " * (2 + len(BACKENDS)) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        card = Path(scratch, "model.toml")
        folders = [(name, arguments.exports / name) for name in arguments.networks]
        cases = [(name, folder, folder / "reference.safetensors") for name, folder in folders]
        if arguments.insect_cnn:
            folder = insects.write_models(Path(scratch))
            insects.write_checkpoints(folder)
            reference = insect_reference(folder, Path(scratch, "reference.safetensors"))
            cases.insert(0, ("block-cnn", folder, reference))
        for name, folder, reference in cases:
            if not reference.is_file():
                parser.error(f"{reference} is missing; export_models.py writes it")
            for source in filter(lambda source: (folder / source).is_file(), SOURCES):
                card.write_text(card_for(name, folder / source))
                found = list(differences(arguments.bench, card, reference))
                all_agree &= all(value is not None and value <= TOLERANCE for value in found)
                cells = ["refused" if value is None else f"{value:.0e}" for value in found]
                print(f"| {name} | `{source}` | " + " | ".join(cells) + " |", flush=True)
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
