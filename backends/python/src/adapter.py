"""Makes whatever a user calls a model into a function from one float32 array to another.

Worker processes run this, and so does the `chorus` package for a model in memory. Chorus embeds
it, because the Python that runs a card's model need not have that package.
"""

import contextlib
import sys
import traceback
from collections.abc import Mapping
from types import TracebackType
from typing import Any

import numpy as np


class Refusal(Exception):
    """A model that Chorus cannot use as it is. The arguments are the cause and the remedy."""


def call(
    model: Any, batches: np.ndarray, output: str | None, labels: list[str] | None = None
) -> np.ndarray:
    """The model's answers to `[batches, batch, ...]`.

    `output` chooses among several arrays, and `labels` puts a frame's columns in order.
    """
    torch = sys.modules.get("torch")
    is_module = torch is not None and isinstance(model, torch.nn.Module)
    answers = np.empty(0, np.float32)
    with contextlib.nullcontext() if torch is None else torch.no_grad():
        for index, batch in enumerate(batches):
            if not batch.flags.writeable:
                # The memory is shared with Chorus, and a model may keep its input or write to it.
                batch = batch.copy()
            result = call_module(model, batch) if is_module else model(batch)
            answer = as_array(in_label_order(choose(result, output), labels))
            if len(answer) != len(batch) or answer.size == 0:
                raise Refusal(
                    f"the model was given {list(batch.shape)}, and returned {list(answer.shape)}",
                    "return [batch, classes] or [batch, frames, classes], even for a batch of 1",
                )
            if index == 0:
                answers = np.empty((len(batches), *answer.shape), np.float32)
            elif answer.shape != answers.shape[1:]:
                raise Refusal(
                    f"the model returned {list(answers.shape[1:])}, and then {list(answer.shape)}",
                    "return one shape, whatever the sound",
                )
            # Copied now, since a model may write its next answer to the same array.
            answers[index] = answer
    return answers


def call_module(module: Any, array: np.ndarray) -> Any:
    """Calls a PyTorch module where its weights are, in evaluation mode, and leaves it as it was."""
    batch = sys.modules["torch"].from_numpy(array)
    weight = next(module.parameters(), None)
    if weight is None:
        weight = next(module.buffers(), batch)
    batch = batch.to(weight.device, weight.dtype if weight.is_floating_point() else batch.dtype)
    # A frozen TorchScript module has no mode.
    if not getattr(module, "training", False):
        return module(batch)
    modes = [(part, part.training) for part in module.modules()]
    try:
        try:
            module.eval()
        except NotImplementedError:
            # A graph from `torch.export` has its mode built in, but modules around it do not.
            for part, _ in modes:
                part.training = False
        return module(batch)
    finally:
        for part, was_training in modes:
            part.training = was_training


def choose(result: Any, output: str | None) -> Any:
    if isinstance(result, Mapping):
        arrays = {str(name): array for name, array in result.items()}
    elif isinstance(result, (list, tuple)) and any(is_batch(item) for item in result):
        names = getattr(result, "_fields", range(len(result)))
        arrays = {str(name): array for name, array in zip(names, result)}
    else:
        # A card may name an output of the model's export, which has several.
        return result
    if output in arrays:
        return arrays[output]
    if len(arrays) == 1:
        return next(iter(arrays.values()))
    problem = "returns several arrays" if output is None else f"has no output `{output}`"
    choices = ", ".join(f'"{name}"' for name in arrays)
    raise Refusal(f"the model {problem}", f"set `output` to one of {choices}")


def is_batch(item: Any) -> bool:
    """Tells one of several outputs from one row of a single output."""
    return len(getattr(item, "shape", ())) > 1


def in_label_order(result: Any, labels: list[str] | None) -> Any:
    """A frame's values. Columns with names are never read by their position alone."""
    if not hasattr(result, "columns"):
        return result
    headings = list(result.columns)
    # Pandas' nullable numbers would come out as objects.
    is_numeric = all(getattr(dtype, "kind", "O") in "fiub" for dtype in result.dtypes)
    values = np.asarray(result.astype("float32") if is_numeric else result)
    if len(headings) < 2 or headings == list(range(len(headings))):
        return values
    names = [str(heading) for heading in headings]
    if labels is None or sorted(names) != sorted(labels):
        problem = "cannot be checked against the card's" if labels is None else "are not its"
        raise Refusal(
            f"the model returns a frame whose headings ({', '.join(names[:12])}) {problem} labels",
            "return an array in the order of the labels, such as `frame[labels].to_numpy()`",
        )
    places = {name: place for place, name in enumerate(names)}
    return values[:, [places[label] for label in labels]]


def as_array(result: Any) -> np.ndarray:
    if hasattr(result, "detach"):
        result = result.detach().float().cpu().numpy()
    elif hasattr(result, "__cuda_array_interface__") and hasattr(result, "get"):
        result = result.get()
    array = np.asarray(result)
    if array.dtype.kind not in "fiubV" or array.ndim == 0:
        returned = f"an array of {array.dtype}" if array.ndim else f"a {type(result).__name__}"
        raise Refusal(
            f"the model returns {returned}",
            "return scores of shape [batch, classes]; for scikit-learn, call predict_proba",
        )
    return array


def explain(error: BaseException) -> tuple[str, str]:
    """The cause, with the part of the traceback that is the user's, and the remedy."""
    if isinstance(error, Refusal):
        return error.args[0], error.args[1]
    frames: TracebackType | None = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    lines = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    if isinstance(error, ModuleNotFoundError):
        remedy = f"install it for {sys.executable}, or name another Python with BENCH_PYTHON"
    else:
        remedy = "mend the model; it is given a float32 NumPy array whose first axis is the batch"
    return f"the model raised {type(error).__name__}\n{lines}", remedy
