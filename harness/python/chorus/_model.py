"""A model that is a value in this process."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from . import _native
from ._errors import InputError


class Model:
    """Any callable, with the keys of a model card. It goes wherever a model's path does.

        mine = chorus.Model(network, name="mine", labels=["owl", "bat"], activation="softmax",
                            audio={"sample_rate": 16000}, windows={"seconds": 2.0})

    `function` takes a float32 array `[batch, samples]`, or `[batch, ...]` as `features` makes it.
    It returns logits as `[batch, classes]` or `[batch, frames, classes]`, in a NumPy array or a
    PyTorch tensor on any device; for probabilities, add `emits="probabilities"`. A PyTorch module
    is given a tensor on its own device, in evaluation mode.

    It is called on the thread that called Chorus, one batch at a time, and is never cached.
    docs/reference/model-cards.md lists the other keys.
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        *,
        name: str | None = None,
        labels: Iterable[object] | str | os.PathLike[str] | None = None,
        activation: Literal["softmax", "sigmoid"],
        audio: Mapping[str, Any],
        windows: Mapping[str, Any],
        features: Mapping[str, Any] | None = None,
        **card: Any,
    ) -> None:
        if not callable(function):
            raise InputError(
                f"a {type(function).__name__} cannot be called",
                "give a function of a batch, such as a PyTorch module or `model.predict_proba`",
            )
        if labels is not None and not isinstance(
            labels, (str, os.PathLike, set, frozenset, Mapping)
        ):
            labels = [str(label) for label in labels]
        own_name = getattr(function, "__name__", type(function).__name__).strip("<>")
        self.function = function
        self.name = own_name if name is None else name
        front_end = {"audio": audio, "windows": windows, "features": features}
        self.card = {"labels": labels, "activation": activation, **front_end, **card}
        _native.check_model(self)

    def __repr__(self) -> str:
        return f"<chorus.Model {self.name}>"
