"""Writes the fixtures in this folder: PyTorch's logits, and small files as PyTorch saves them.

Weights and inputs come from a formula that tests/graph/formula.rs repeats, so that the large
networks need only their tensors' names and shapes. Needs torch, timm, transformers and onnxscript.
"""

import json
import math
import tempfile
import zlib
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import timm
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional
from transformers import ASTConfig, ASTFeatureExtractor, ASTForAudioClassification

HERE = Path(__file__).parent
CLASSES = 3
CASES: dict[str, dict] = {}


def noise(name: str, shape: tuple[int, ...]) -> torch.Tensor:
    """Values in [-1, 1) from a hash of the name and the position."""
    bits = np.arange(math.prod(shape), dtype=np.uint32) + np.uint32(zlib.adler32(name.encode()))
    for _ in range(3):
        bits = (bits ^ (bits >> 15)) * np.uint32(2654435761)
    return torch.from_numpy((bits >> 8).astype(np.float32) / 2**23 - 1).reshape(shape)


def formula(name: str, shape: tuple[int, ...]) -> torch.Tensor:
    if "weight" in name and len(shape) > 1:
        return noise(name, shape) * math.sqrt(7 / math.prod(shape[1:]))
    is_scale = name.endswith(("weight", "gain", "running_var"))
    return noise(name, shape) * 0.25 + is_scale


def filled(net: nn.Module) -> nn.Module:
    for name, tensor in net.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(formula(name, tensor.shape))
    return net.eval()


def record(name: str, net: nn.Module, shape: tuple[int, ...], tensors: dict | None = None) -> None:
    with torch.no_grad():
        logits = net(
            noise("input", (2, *shape)) * torch.tensor([1.0, 2.0]).view(2, *[1] * len(shape))
        )
    logits = getattr(logits, "logits", logits)
    assert (logits[0] - logits[1]).abs().max() > 0.01, f"{name} ignores its input"
    shapes = {key: list(value.shape) for key, value in (tensors or {}).items() if value.ndim}
    CASES[name] = {"input": shape, "logits": logits.flatten().tolist(), "tensors": shapes}


def by_formula(name: str, net: nn.Module, shape: tuple[int, ...]) -> None:
    record(name, filled(net), shape, net.state_dict())


def block(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]


def blocks(*channels: int) -> list[nn.Module]:
    return [layer for pair in pairwise(channels) for layer in (*block(*pair), nn.MaxPool2d(2))]


def dense(pool: nn.Module, *widths: int) -> list[nn.Module]:
    hidden = [(nn.Linear(*pair), nn.ReLU(), nn.Dropout()) for pair in pairwise(widths)]
    return [pool, nn.Flatten(), *sum(hidden, ()), nn.Linear(widths[-1], CLASSES)]


class Attention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.att, self.cla = nn.Conv1d(channels, CLASSES, 1), nn.Conv1d(channels, CLASSES, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x.mean(2) if x.ndim == 4 else x
        return (self.att(x).tanh().softmax(-1) * self.cla(x)).sum(-1)


def named(**modules: nn.Module) -> nn.Module:
    net = nn.Sequential()
    for name, module in modules.items():
        net.add_module(name, module)
    return net


class OverFeatures(nn.Module):
    """A user's own head on the last map of a timm network with `features_only=True`."""

    def __init__(self, name: str, channels: int) -> None:
        super().__init__()
        self.backbone = timm.create_model(name, in_chans=1, features_only=True)
        self.fc = nn.Linear(channels, CLASSES)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.fc(self.backbone(x)[-1].mean((2, 3)))


class Recurrent(nn.Module):
    def __init__(self, pool: str, layers: int) -> None:
        super().__init__()
        self.pool = pool
        self.rnn = nn.LSTM(5, 6, layers, batch_first=True, bidirectional=True)
        self.out = Attention(12) if pool == "attention" else nn.Linear(12, CLASSES)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        frames, (states, _) = self.rnn(x)
        pooled = {
            "average": frames.mean(1),
            "max": frames.amax(1),
            "last-frame": frames[:, -1],
            "final-states": torch.cat([states[-2], states[-1]], 1),
            "attention": frames.transpose(1, 2),
        }
        return self.out(pooled[self.pool])


def architectures() -> None:
    average, maximum, sequence = nn.AdaptiveAvgPool2d, nn.AdaptiveMaxPool2d, nn.Sequential
    by_formula(
        "insect", sequence(*blocks(1, 16, 32, 64), *dense(average(4), 1024, 128)), (1, 64, 201)
    )
    by_formula(
        "five-blocks",
        sequence(*blocks(1, 16, 32, 64, 128, 256), *dense(average(1), 256)),
        (1, 64, 70),
    )
    by_formula("uneven", sequence(*blocks(2, 4), *dense(average((3, 4)), 48)), (2, 14, 22))
    by_formula("uneven-max", sequence(*blocks(2, 4), *dense(maximum((3, 4)), 48)), (2, 4, 22))
    by_formula("time-only", sequence(*blocks(1, 4), *dense(average((4, 1)), 16)), (1, 8, 22))
    pairs = sequence(*block(1, 4), *blocks(4, 4), *block(4, 6), *blocks(6, 6))
    by_formula("pairs", named(body=pairs, head=Attention(6)), (1, 12, 20))
    # In the order of their names, these layers would run backwards.
    layers = {
        "stem": sequence(*blocks(1, 4)),
        "body": sequence(*blocks(4, 6)),
        "flat": nn.Flatten(),
    }
    by_formula(
        "named",
        named(**layers, hidden=nn.Linear(36, 5), act=nn.ReLU(), classifier=nn.Linear(5, CLASSES)),
        (1, 8, 12),
    )

    for name in ["efficientnet_b0", "tf_efficientnet_b0", "eca_nfnet_l0"]:
        by_formula(name, timm.create_model(name, in_chans=1, num_classes=CLASSES), (1, 40, 70))
    backbone = timm.create_model("convnext_tiny", in_chans=3, num_classes=0)
    by_formula("convnext_tiny", named(backbone=backbone, fc=nn.Linear(768, CLASSES)), (3, 34, 70))
    for name, width in [("convnext_tiny", 768), ("eca_nfnet_l0", 2304), ("efficientnet_b0", 320)]:
        by_formula(f"{name}-features", OverFeatures(name, width), (1, 34, 40))
    for layers, pool in enumerate(["average", "max", "last-frame", "final-states", "attention"]):
        by_formula(f"bilstm-{pool}", Recurrent(pool, 1 + layers % 2), (7, 5))


def transformer() -> None:
    sizes = {
        "hidden_size": 8,
        "intermediate_size": 12,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    patches = {
        "patch_size": 4,
        "frequency_stride": 2,
        "time_stride": 3,
        "max_length": 14,
        "num_mel_bins": 10,
    }
    net = ASTForAudioClassification(
        ASTConfig(**sizes, **patches, id2label=dict(enumerate(["owl", "bat", "rain"])))
    )
    by_formula("ast", net, (14, 10))
    net.save_pretrained(HERE / "ast")
    assert any("attention.query" in name for name in load_file(HERE / "ast/model.safetensors"))
    ASTFeatureExtractor(max_length=14, num_mel_bins=10, mean=-3.0, std=2.0).save_pretrained(
        HERE / "ast"
    )


def checkpoints() -> None:
    """One network as training scripts save it."""
    net = filled(nn.Sequential(*blocks(2, 3), *dense(nn.AdaptiveAvgPool2d(2), 12)))
    record("small", net, (2, 8, 8), net.state_dict())
    torch.save(net.state_dict(), HERE / "plain.pt")
    torch.save(net, HERE / "whole-module.pt")
    optimiser = torch.optim.Adam(net.parameters(), lr=0.0)
    net(torch.ones(1, 2, 8, 8)).sum().backward()
    optimiser.step()
    wrapped = {f"module.{name}": tensor for name, tensor in net.state_dict().items()}
    torch.save(
        {
            "epoch": 3,
            "loss": np.float64(0.5),
            "state_dict": wrapped,
            "optimizer": optimiser.state_dict(),
        },
        HERE / "nested.pt",
    )
    views = net.to(memory_format=torch.channels_last).state_dict()
    views["6.weight"] = torch.cat([torch.zeros(1, CLASSES), views["6.weight"].T])[1:].T
    torch.save(views, HERE / "strided.pt")
    for name, kind in {"f16": torch.float16, "bf16": torch.bfloat16}.items():
        torch.save(net.to(kind).state_dict(), HERE / f"{name}.pt")
        record(name, net.float(), (2, 8, 8))


class Busy(nn.Module):
    """Makes the exporters write as much shape arithmetic and constant work as they can."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = timm.layers.ScaledStdConv2d(1, 8, 3, stride=2)
        self.token = nn.Parameter(torch.zeros(1, 1, 4))
        self.head = nn.Linear(64, CLASSES)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.conv(functional.pad(x, (1, 2, 0, 1)))
        x = functional.interpolate(functional.max_pool2d(x, 2, ceil_mode=True), scale_factor=2.0)
        values, gates = x.chunk(2, dim=1)
        x = (values * gates.sigmoid())[..., 1 : x.shape[-1] - 1 : 2].flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(x.shape[0], -1, -1), x], 1)
        x = x + torch.arange(x.shape[1], dtype=x.dtype).sin()[None, :, None]
        return self.head(x[:, :8].repeat(1, 1, 2).reshape(x.shape[0], 1, -1).squeeze(1))


def exports() -> None:
    net, shape = filled(Busy()), (1, 9, 12)
    record("busy", net, shape)
    example, names = (
        (torch.zeros(2, *shape),),
        {"input_names": ["input"], "output_names": ["logits"]},
    )
    axes = {"input": {0: "batch", 3: "frames"}}
    torch.onnx.export(
        net,
        example,
        HERE / "legacy.onnx",
        dynamo=False,
        opset_version=17,
        dynamic_axes=axes,
        **names,
    )
    with tempfile.TemporaryDirectory() as folder:
        torch.onnx.export(
            net,
            example,
            f"{folder}/model.onnx",
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            **names,
        )
        model = onnx.load(f"{folder}/model.onnx")
    for part in [model.graph, *model.graph.node, *model.graph.value_info]:
        part.ClearField("metadata_props")
    (HERE / "current.onnx.data").unlink(missing_ok=True)
    onnx.save(
        model,
        HERE / "current.onnx",
        save_as_external_data=True,
        location="current.onnx.data",
        size_threshold=256,
    )


if __name__ == "__main__":
    architectures()
    transformer()
    checkpoints()
    exports()
    lines = [
        f"{json.dumps(name)}:{json.dumps(case, separators=(',', ':'))}"
        for name, case in CASES.items()
    ]
    (HERE / "cases.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
