"""A copy of a term pool in another process, kept up to date by sending only the pages that have changed."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from abduce.equations.kernels.layout import aligned
from abduce.equations.kernels.terms import Terms

_WORDS = 32
"""Of eight bytes, in a page."""
Pages = NDArray[np.uint64]
Layout = list[tuple[tuple[int, ...], np.dtype[Any]]]


class Patch(NamedTuple):
    layout: Layout
    since: int
    version: int
    places: NDArray[np.intp]
    pages: Pages


def _blank(layout: Layout) -> tuple[Pages, Terms]:
    """Zeroed pages, and the pool's arrays as views of them."""
    lengths = [math.prod(shape) * dtype.itemsize for shape, dtype in layout]
    starts = np.cumsum([0, *(-(-length // (8 * _WORDS)) for length in lengths)])
    pages = aligned((starts[-1], _WORDS), np.uint64)
    arrays = [
        pages[start:].reshape(-1).view(np.uint8)[:length].view(dtype).reshape(shape)
        for (shape, dtype), start, length in zip(layout, starts, lengths, strict=False)
    ]
    return pages, Terms(*arrays)


class Original:
    """Remembers in which version each page last changed. Version 0 is all zeros."""

    def __init__(self, terms: Terms) -> None:
        self.terms, self.version = terms, 0
        self._layout: Layout = [(array.shape, array.dtype) for array in terms]
        self._pages, self._copy = _blank(self._layout)
        self._changed_in = np.zeros(len(self._pages), np.int64)

    def patch(self, since: int) -> Patch:
        if not np.array_equal(self.terms.counts, self._copy.counts):
            pages, self._copy = _blank(self._layout)
            for copy, array in zip(self._copy, self.terms, strict=True):
                np.asarray(copy).view(np.uint8)[...] = np.asarray(array).view(np.uint8)
            self.version += 1
            self._changed_in[(pages != self._pages).any(axis=1)] = self.version
            self._pages = pages
        places = np.flatnonzero(self._changed_in > since)
        return Patch(self._layout, since, self.version, places, self._pages[places])


class Mirror:
    def __init__(self, layout: Layout) -> None:
        self._pages, self.terms = _blank(layout)
        self._version = 0

    def apply(self, patch: Patch) -> bool:
        """False, and no change, if the patch was made for another version than this."""
        if patch.since != self._version:
            return False
        self._pages[patch.places], self._version = patch.pages, patch.version
        return True
