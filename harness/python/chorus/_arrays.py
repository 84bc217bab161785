"""Whatever users hold, as NumPy arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._errors import InputError

if TYPE_CHECKING:
    import numpy as np


def to_numpy(values: Any) -> np.ndarray:
    """An array, a list, a pandas object, a sparse matrix or a tensor on any device."""
    import numpy as np

    if hasattr(values, "detach"):
        values = values.detach().cpu()
        # NumPy has no bfloat16.
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()
    elif hasattr(values, "toarray"):
        values = values.toarray()
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"this is no array: {error}", "give rows of one length") from None
