"""Writes cases.json: short trainings in PyTorch, in double precision.

Weights and inputs come from the formula of the graph crate's fixtures. A tensor is recorded as its
norm and its product with that formula's noise. Needs torch, torchvision, timm, transformers and onnx.
"""

import json
import runpy
from pathlib import Path

import timm
import torch
from torch import nn
from torch.nn import functional
from torch.optim.swa_utils import update_bn
from torchvision.ops import sigmoid_focal_loss
from transformers import ASTConfig, ASTForAudioClassification

HERE = Path(__file__).parent
GRAPH = runpy.run_path(str(HERE.parents[2] / "graph/tests/reference/make.py"))
noise, formula, block, blocks, CLASSES = (
    GRAPH[name] for name in ["noise", "formula", "block", "blocks", "CLASSES"]
)
DEFAULTS = {
    "network": {},
    "batch": 2,
    "steps": 1,
    "accumulation": 1,
    "activation": "softmax",
    "soft": False,
    "class_weights": None,
    "optimiser": "adamw",
    "weight_decay": 0.01,
    "learning_rate": 1e-3,
    "perturbation": 0.0,
    "frozen": [],
    "recalibrate": False,
}
CASES = {}


def ours(name: str) -> str:
    """The name that Chorus gives to a tensor of a new network."""
    for theirs, own in [("rnn.", "lstm."), ("out.att", "att"), ("out.cla", "cla"), ("out", "head")]:
        if name.startswith(theirs):
            return own + name.removeprefix(theirs)
    return name


def digest(tensors: dict[str, torch.Tensor]) -> dict[str, list[float]]:
    def pair(name: str, tensor: torch.Tensor) -> list[float]:
        figures = tensor.norm(), (tensor * noise(f"probe {name}", tensor.shape)).sum()
        return [float(f"{figure:.6g}") for figure in figures]

    return {ours(name): pair(ours(name), tensor) for name, tensor in tensors.items()}


def sigmoid_focal(logits, targets, weights, gamma: float) -> torch.Tensor:
    """torchvision's, with `pos_weight` in the cross-entropy that it scales."""
    focal = sigmoid_focal_loss(logits, targets, alpha=-1, gamma=gamma)
    plain, weighted = (
        nn.BCEWithLogitsLoss(pos_weight=given, reduction="none")(logits, targets)
        for given in [None, weights]
    )
    return (focal * weighted / plain).mean()


def softmax_focal(logits, targets, weights, gamma: float) -> torch.Tensor:
    """Each class's term of the cross-entropy, times (1 - p) ** gamma."""
    terms = -weights * targets * (1 - logits.softmax(1)) ** gamma * logits.log_softmax(1)
    return terms.sum() / (weights * targets).sum()


def train(name: str, net: nn.Module, architecture: str, shape: tuple[int, ...], **given) -> None:
    case = DEFAULTS | given | {"architecture": architecture, "input": shape}
    net.double().train()
    for key, tensor in net.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(formula(ours(key), tensor.shape))
    for key, module in net.named_modules():
        if f"{key}.".startswith(tuple(case["frozen"])):
            module.requires_grad_(False).eval()
    learned = {key: value for key, value in net.named_parameters() if value.requires_grad}
    kind = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[case["optimiser"]]
    optimiser = kind(learned.values(), case["learning_rate"], weight_decay=case["weight_decay"])
    weights = case["class_weights"] and torch.tensor(case["class_weights"]).double()

    def inputs(index: int) -> torch.Tensor:
        return noise(f"input {index}", (case["batch"], *shape)).double()

    def logits(x: torch.Tensor) -> torch.Tensor:
        result = net(x)
        return getattr(result, "logits", result)

    def loss(index: int) -> torch.Tensor:
        targets = (torch.arange(case["batch"]) + index) % CLASSES
        if case["soft"]:
            targets = functional.one_hot(targets, CLASSES).double() * 0.7 + 0.1
        if "focal_gamma" in case:
            loss_of = {"softmax": softmax_focal, "sigmoid": sigmoid_focal}[case["activation"]]
            return loss_of(logits(inputs(index)), targets, weights, case["focal_gamma"])
        if case["activation"] == "softmax":
            return functional.cross_entropy(logits(inputs(index)), targets, weights)
        return nn.BCEWithLogitsLoss(pos_weight=weights)(logits(inputs(index)), targets)

    def examine(step: int) -> float:
        optimiser.zero_grad()
        count = case["accumulation"]
        mean = sum(loss(step * count + part) for part in range(count)) / count
        mean.backward()
        return mean.item()

    losses = []
    for step in range(case["steps"]):
        losses.append(examine(step))
        if case["perturbation"]:
            before = {key: tensor.clone() for key, tensor in net.state_dict().items()}
            for weight in (weight for weight in learned.values() if weight.ndim > 1):
                weight.data += (
                    case["perturbation"] * weight.norm() * weight.grad / weight.grad.norm()
                )
            examine(step)
            net.load_state_dict(before)
        if step == 0:
            case["gradients"] = digest({key: value.grad for key, value in learned.items()})
        optimiser.step()
    if case["recalibrate"]:
        update_bn(map(inputs, range(3)), net)
    if case["steps"] > 1:
        state = {key: value for key, value in net.state_dict().items() if value.ndim}
        case["weights"] = digest(state)
        net.eval()
        case["logits"] = logits(inputs(0)).flatten().tolist()
    CASES[name] = case | {"losses": losses}


def head(pool: nn.Module, features: int, *hidden: int) -> list[nn.Module]:
    layers = GRAPH["dense"](pool, features, *hidden)
    return [nn.Identity() if isinstance(layer, nn.Dropout) else layer for layer in layers]


def block_cnns() -> None:
    average, maximum = nn.AdaptiveAvgPool2d, nn.AdaptiveMaxPool2d
    net = nn.Sequential(*blocks(1, 16, 32, 64), *head(average(4), 1024, 128))
    recipe = {"weight_decay": 1e-4, "class_weights": [0.5, 1.0, 2.5], "learning_rate": 1e-4}
    train("insect", net, "block-cnn", (1, 64, 201), batch=4, steps=10, **recipe)

    def small(name: str, pool: str, **given) -> None:
        last = head({"average": average, "max": maximum}[pool]((2, 3)), 120)
        network = {"channels": [5, 20], "grid": [2, 3], "dense": [], "pool": pool}
        net = nn.Sequential(*blocks(1, 5, 20), *last)
        train(name, net, "block-cnn", (1, 13, 31), network=network, batch=3, steps=4, **given)

    small("accumulation", "max", accumulation=3, soft=True)
    small("perturbation", "average", perturbation=0.05, accumulation=2)
    small("recalibration", "average", recalibrate=True)
    small("frozen-convolution", "average", frozen=["0.", "1."])
    # Where a gradient is zero, Adam would take full steps along rounding noise; decay outweighs that.
    decayed = {"optimiser": "adam", "weight_decay": 0.5}
    small("frozen-normalisation", "max", frozen=["5."], **decayed)
    small("adam", "average", **decayed)

    net = nn.Sequential(*block(2, 4), *blocks(4, 4), *block(4, 18), *blocks(18, 18))
    net.add_module("out", GRAPH["Attention"](18))
    network = {"channels": [4, 18], "convolutions": 2, "pool": "attention"}
    loss = {"activation": "sigmoid", "soft": True, "class_weights": [3.0, 1.0, 0.5]}
    train("attention", net, "block-cnn", (2, 11, 21), network=network, steps=4, **loss)

    net = nn.Sequential(*blocks(1, 4, 6), *head(maximum(1), 6, 7, 5))
    net[0], net[4] = nn.Conv2d(1, 4, 5, padding=2), nn.Conv2d(4, 6, 5, padding=2)
    network = {"channels": [4, 6], "kernel": 5, "grid": [1, 1], "dense": [7, 5], "pool": "max"}
    train("wide-kernel", net, "block-cnn", (1, 9, 15), network=network, steps=4, **decayed)

    net, network = (
        nn.Sequential(*head(average(1), 9)),
        {"channels": [], "grid": [1, 1], "dense": []},
    )
    train("linear", net, "block-cnn", (9, 1, 1), network=network, steps=4)


def focal() -> None:
    def linear(name: str, **given) -> None:
        net = nn.Sequential(*head(nn.AdaptiveAvgPool2d(1), 9))
        network = {"channels": [], "grid": [1, 1], "dense": []}
        train(name, net, "block-cnn", (9, 1, 1), network=network, steps=4, soft=True, **given)

    weights = [3.0, 1.0, 0.5]
    linear("focal-sigmoid", activation="sigmoid", focal_gamma=2.0)
    linear("focal-sigmoid-weighted", activation="sigmoid", focal_gamma=0.5, class_weights=weights)
    linear("focal-softmax", focal_gamma=1.5, class_weights=weights)


def recurrent() -> None:
    for index, pool in enumerate(["average", "max", "last-frame", "final-states", "attention"]):
        network = {"hidden": 6, "layers": 2 - index % 2, "pool": pool}
        net, steps = GRAPH["Recurrent"](pool, network["layers"]), 10 if index == 0 else 2
        settings = {"network": network, "batch": 3, "steps": steps, "learning_rate": 0.01}
        train(f"bilstm-{pool}", net, "bilstm", (17, 5), **settings)


def large() -> None:
    for name in ["efficientnet_b0", "convnext_tiny", "eca_nfnet_l0"]:
        net = timm.create_model(name, in_chans=1, num_classes=CLASSES)
        train(name, net, name, (1, 41, 71), weight_decay=0.0)
    sizes = {"hidden_size": 128, "intermediate_size": 512, "num_attention_heads": 2}
    config = ASTConfig(**sizes, num_hidden_layers=2, max_length=47, num_mel_bins=27, num_labels=3)
    settings = {"network": {"hidden": 128, "layers": 2}, "optimiser": "adam", "weight_decay": 0.0}
    train("ast", ASTForAudioClassification(config), "ast", (47, 27), **settings)


if __name__ == "__main__":
    block_cnns()
    recurrent()
    large()
    focal()
    lines = (f'"{name}":{json.dumps(case, separators=(",", ":"))}' for name, case in CASES.items())
    (HERE / "cases.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
