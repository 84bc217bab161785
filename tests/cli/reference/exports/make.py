"""Writes the fixtures in this folder: tiny networks with random weights, exported as users export
them, a synthetic sound, and the logits that Python gives for it.

Needs torch, librosa, soundfile, transformers and optimum-onnx.
"""

import json
import tempfile
from pathlib import Path

import librosa
import numpy as np
import onnx
import soundfile
import torch
import transformers
from optimum.exporters.onnx import main_export
from torch import nn

HERE = Path(__file__).parent
RATE = 16_000
LABELS = ["owl", "frog", "bat"]


class Crnn(nn.Module):
    """A sound event detector: `[batch, 1, mels, frames]` to `[batch, frames // 4, classes]`."""

    def __init__(self) -> None:
        super().__init__()
        self.cnn = nn.Sequential(nn.Conv2d(1, 3, 3, padding=1), nn.ReLU(), nn.MaxPool2d(4))
        self.rnn = nn.GRU(12, 6, batch_first=True, bidirectional=True)
        self.out = nn.Linear(12, len(LABELS))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        frames, _ = self.rnn(self.cnn(x / 10).flatten(1, 2).transpose(1, 2))
        return 8 * self.out(frames)


def sound() -> np.ndarray:
    """1.25 s of a chirp that swells, over noise."""
    time = np.arange(20_000) / RATE
    chirp = np.sin(2 * np.pi * (300 + 2500 * time) * time) * np.sin(9 * time) ** 2
    noise = np.random.default_rng(0).normal(size=len(time))
    soundfile.write(HERE / "chirp.wav", 0.4 * chirp + 0.01 * noise + 0.02, RATE, "PCM_16")
    return soundfile.read(HERE / "chirp.wav", dtype="float32")[0]


def detector(samples: np.ndarray) -> dict[str, list]:
    """The logits of half-second windows by their start, and of the whole sound."""
    net = Crnn().eval()
    torch.onnx.export(
        net,
        (torch.zeros(1, 1, 16, 41),),
        HERE / "crnn.onnx",
        dynamo=False,
        input_names=["mels"],
        output_names=["scores"],
        dynamic_axes={"mels": {0: "batch", 3: "time"}, "scores": {0: "batch", 1: "frames"}},
    )

    def logits(window: np.ndarray) -> list:
        mels = librosa.feature.melspectrogram(
            y=window, sr=RATE, n_fft=256, hop_length=200, n_mels=16
        )
        return net(torch.from_numpy(librosa.power_to_db(mels))[None, None]).flatten().tolist()

    padded = np.pad(samples, (0, RATE))
    starts = [0, 0.25, 0.5, 0.75, 1]
    windows = {f"crnn {at}": logits(padded[int(at * RATE) :][: RATE // 2]) for at in starts}
    return windows | {"crnn whole": logits(samples)}


def classifier(
    name: str,
    config: transformers.PretrainedConfig,
    extractor: transformers.SequenceFeatureExtractor,
    samples: np.ndarray,
) -> list:
    config.id2label = dict(enumerate(LABELS))
    config.label2id = {label: index for index, label in enumerate(LABELS)}
    model = transformers.AutoModelForAudioClassification.from_config(config).eval()
    for parameter in model.parameters():
        parameter.normal_(std=0.5)
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        extractor.save_pretrained(folder)
        main_export(folder, HERE / name, task="audio-classification")
    # The names of the nodes are most of the file.
    graph = onnx.load(HERE / name / "model.onnx")
    for node in graph.graph.node:
        node.ClearField("name")
    onnx.save(graph, HERE / name / "model.onnx")
    inputs = extractor(samples, sampling_rate=RATE, return_tensors="pt")
    return model(**inputs).logits.flatten().tolist()


def classifiers(samples: np.ndarray) -> dict[str, list]:
    sizes = {"hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 1}
    sizes["num_hidden_layers"] = 1
    hubert = transformers.HubertConfig(
        **sizes,
        conv_dim=[4, 4],
        conv_stride=[10, 8],
        conv_kernel=[16, 8],
        conv_bias=True,
        feat_extract_norm="layer",
        num_conv_pos_embeddings=4,
        num_conv_pos_embedding_groups=1,
        classifier_proj_size=4,
    )
    whisper = transformers.WhisperConfig(
        d_model=4,
        encoder_layers=1,
        encoder_attention_heads=1,
        encoder_ffn_dim=4,
        classifier_proj_size=4,
    )
    ast = transformers.ASTConfig(
        **sizes, max_length=130, num_mel_bins=24, problem_type="multi_label_classification"
    )
    models = {
        "hubert": (hubert, transformers.Wav2Vec2FeatureExtractor()),
        "whisper": (whisper, transformers.WhisperFeatureExtractor()),
        "ast": (ast, transformers.ASTFeatureExtractor(num_mel_bins=24, max_length=130, mean=-3.0)),
    }
    return {name: classifier(name, *parts, samples) for name, parts in models.items()}


if __name__ == "__main__":
    torch.manual_seed(0)
    with torch.no_grad():
        chirp = sound()
        expected = detector(chirp) | classifiers(chirp)
    lines = [f"{json.dumps(key)}:{np.round(row, 6).tolist()}" for key, row in expected.items()]
    (HERE / "logits.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
