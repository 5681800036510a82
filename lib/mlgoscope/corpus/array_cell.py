"""A tensor in a DataFrame's cell, which loses nothing when the frame is saved as CSV."""

from typing import Any

import numpy as np


class ArrayCell(np.ndarray):
    """An ordinary array but for its `str`, which is what `DataFrame.to_csv` writes.

    numpy's own rounds to eight decimals, and leaves out the middle of a long array.
    """

    def __str__(self) -> str:
        if self.ndim != 1:
            return super().__str__()
        return f"[{' '.join(np.asarray(self).astype(str).tolist())}]"

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from a cell is a plain array or number."""
        return array[()] if return_scalar else np.asarray(array)
