"""How many items may be read and not yet yielded."""

from typing import Any

import numpy as np

_USUAL = 1024
_MOST = 16_384  # lets every core have batches that hide the cost of a launch, even of short calls
_BYTES = 2**20  # what more than the usual number of items may take, and likewise their results
_LARGE = _BYTES // _USUAL
_SLOT = 8


def _rough_size(result: Any) -> int:
    """About how many bytes a result takes. It stops counting once that is large, so a list may hold itself."""
    size, pending = _SLOT, [result]
    while pending and size < _LARGE:
        part = pending.pop()
        if isinstance(part, list | tuple):
            size += _SLOT * len(part)
            pending += part
        elif isinstance(part, np.ndarray):
            size += part.nbytes
        elif isinstance(part, str | bytes):
            size += len(part)
    return size


class ReadAhead:
    """The caller's `prefetch`, or else a limit that is higher for as long as all items and results are small."""

    def __init__(self, prefetch: int | None) -> None:
        self.limit = prefetch or _USUAL
        self.most_loading = (
            self.limit
        )  # stays, since nothing tells how large an item will be once it is loaded
        self._adapts = prefetch is None
        self._largest = _SLOT

    def note_item(self, size: int) -> None:
        if self._adapts and size > self._largest:
            self._largest = size
            self.limit = min(self.limit, self._affordable())

    def note_results(self, results: list[Any]) -> None:
        if self._adapts and self._largest < _LARGE:
            sizes = [_rough_size(result) for result in results if not isinstance(result, int | float)]
            self._largest = max([self._largest, *sizes])
            self.limit = self._affordable()

    def _affordable(self) -> int:
        return min(max(_BYTES // self._largest, _USUAL), _MOST)
