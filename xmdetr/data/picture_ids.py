"""The identity of any part of a large set of pictures."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from xmdetr.data.sampling import in_batches
from xmdetr.stored import identity

_SAMPLED_BYTES = 32 << 10  # a changed JPEG or PNG hardly keeps its size and both ends
_THREADS = 16  # a cluster's file system is slow to open files, but opens many at once


class PictureIds:
    def __init__(self, paths: Sequence[str | Path]) -> None:
        with ThreadPoolExecutor(_THREADS) as pool:
            parts = pool.map(lambda some: list(map(_number, some)), in_batches(paths, 256))
            self._numbers = np.array([number for part in parts for number in part], np.uint64)

    def of(self, places: np.ndarray | None = None) -> str:
        """Of the pictures at these places in `paths`, or of all."""
        numbers = self._numbers if places is None else self._numbers[np.unique(places)]
        return identity.of_value(numbers.tobytes())


def _number(path: str | Path) -> int:
    try:
        return int(identity.of_large_file(path, _SAMPLED_BYTES)[:16], 16)
    except OSError:  # whoever reads it will say so
        return 0
