"""Trains models/synth-frames, a frame-wise detector of the twelve synthetic species.

    bench check configs/datasets/synthetic-insects.toml     # renders the clips into the cache
    python scripts/train_synth_frames.py ~/.cache/chorus/synthetic/insects-v1

`bench train` makes networks that answer once for each window, so this one is trained with PyTorch
and librosa. It learns from scenes that are put together from the training split of the synthetic
insects, and never hears the synthetic soundscapes. It takes about three minutes on one core.
"""

import csv
import sys
from pathlib import Path

import librosa
import numpy as np
import torch
from torch import nn

FOLDER = Path(__file__).parent.parent / "models" / "synth-frames"
RATE, N_FFT, HOP, MELS, FMIN = 16000, 512, 250, 32, 1500
# A window of 8 s has this many spectrogram frames, and gets an answer for each 16 of them.
COLUMNS, POOLED = 513, 16
STEPS, BATCH = 1500, 12


def mel_power(samples: np.ndarray) -> np.ndarray:
    return librosa.feature.melspectrogram(
        y=samples, sr=RATE, n_fft=N_FFT, hop_length=HOP, n_mels=MELS, fmin=FMIN
    )


class Scenes:
    """Bouts that fade in and out over noise. Powers add, so they are mixed as spectrograms."""

    def __init__(self, folder: Path, rng: np.random.Generator) -> None:
        with (folder / "manifest.csv").open() as manifest:
            rows = [row for row in csv.DictReader(manifest) if row["split"] == "train"]
        self.rng = rng
        self.labels = sorted({row["label"] for row in rows})
        takes: dict[tuple[str, int], list[np.ndarray]] = {}
        for row in rows:
            if row["distance"] != "far":
                power = mel_power(librosa.load(folder / row["file"], sr=RATE)[0])[:, 2:-2]
                singer = (row["individual"], self.labels.index(row["label"]))
                takes.setdefault(singer, []).append(power / power.mean())
        self.singers = [(label, np.hstack(own)) for (_, label), own in takes.items()]
        noise = mel_power(rng.normal(size=60 * RATE).astype(np.float32))
        self.noise = noise / noise.mean()

    def stretch(self, power: np.ndarray, pace: float = 1.0) -> np.ndarray:
        columns = self.rng.integers(power.shape[1]) + np.arange(COLUMNS) * pace
        return power[:, np.rint(columns).astype(int) % power.shape[1]]

    def fading(self, low_db: float, high_db: float) -> np.ndarray:
        knots = 10 ** (self.rng.uniform(low_db, high_db, 7) / 20)
        return np.interp(np.linspace(0, 5.3, COLUMNS) + self.rng.random() / 2, range(7), knots) ** 2

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        """The features as the card makes them, and the share of each frame in which each class sings."""
        rng = self.rng
        tilt = 10 ** (np.linspace(-0.5, 0.5, MELS) * rng.uniform(-15, 5) / 10)
        power = self.stretch(self.noise) * tilt[:, None] * self.fading(-rng.uniform(0, 6), 0)
        truth = np.zeros((len(self.labels), COLUMNS), np.float32)
        for _ in range(rng.choice(4, p=[0.1, 0.35, 0.35, 0.2])):
            label, song = self.singers[rng.integers(len(self.singers))]
            start = rng.integers(-COLUMNS, COLUMNS - 32)
            bout = slice(max(start, 0), start + rng.integers(COLUMNS + 32, 3 * COLUMNS) // 2 + 256)
            song = np.roll(self.stretch(song, rng.uniform(0.93, 1.07)), rng.integers(-1, 2), axis=0)
            loudest = rng.uniform(0, 25)
            power[:, bout] += (song * self.fading(loudest - 30, loudest))[:, bout]
            truth[label, bout] = 1
        decibels = librosa.power_to_db(power)
        features = (decibels - decibels.mean()) / decibels.std()
        frames = truth[:, :-1].reshape(len(self.labels), -1, POOLED).mean(axis=-1)
        return features[None].astype(np.float32), frames


def block(inputs: int, outputs: int, width: int, pool: nn.Module) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, (3, width), padding=(1, width // 2), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(), pool)


class Detector(nn.Module):
    """From [batch, 1, mels, columns] to logits of [batch, classes, frames]."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.sounds = nn.Sequential(
            block(1, 8, 5, nn.AvgPool2d((2, 2))),
            block(8, 16, 5, nn.AvgPool2d((2, 2))),
            block(16, 24, 5, nn.AvgPool2d((2, 4))),
        )
        self.embed = nn.Sequential(nn.Conv1d(24 * MELS // 8, 48, 1), nn.BatchNorm1d(48), nn.ReLU())
        self.context = nn.ModuleList(
            nn.Sequential(nn.Conv1d(48, 48, 3, padding=gap, dilation=gap), nn.ReLU())
            for gap in (1, 3, 6)
        )
        self.answer = nn.Conv1d(48, classes, 1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        frames = self.embed(self.sounds(features).flatten(1, 2))
        for layer in self.context:
            frames = frames + layer(frames)
        return self.answer(frames)


def main() -> None:
    torch.manual_seed(0)
    scenes = Scenes(Path(sys.argv[1]), np.random.default_rng(0))
    network = Detector(len(scenes.labels))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, STEPS, pct_start=0.1)
    for step in range(STEPS):
        drawn = zip(*(scenes.draw() for _ in range(BATCH)), strict=True)
        features, truth = (torch.from_numpy(np.stack(part)) for part in drawn)
        features = features.contiguous(memory_format=torch.channels_last)
        loss = nn.functional.binary_cross_entropy_with_logits(network(features), truth)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.4f}", flush=True)

    (FOLDER / "labels.txt").write_text("".join(f"{label}\n" for label in scenes.labels))
    torch.onnx.export(
        network.eval(),
        (torch.zeros(1, 1, MELS, COLUMNS),),
        FOLDER / "model.onnx",
        input_names=["features"],
        output_names=["logits"],
        dynamic_axes={"features": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
