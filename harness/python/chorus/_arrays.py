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
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"this is not an array: {error}", "give rows of one length") from None
    # A frame of pandas' nullable numbers, or of booleans beside numbers, comes out as objects.
    is_frame = array.dtype == object and hasattr(values, "columns")
    if is_frame and all(getattr(dtype, "kind", "O") in "fiub" for dtype in values.dtypes):
        return np.asarray(values.to_numpy(dtype="float64", na_value=np.nan))
    return array
