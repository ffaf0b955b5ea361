"""The compiled scan from characters to keys."""

import numpy as np
from numba import njit
from numpy.typing import NDArray


@njit(cache=True, nogil=True)
def scan(
    text: NDArray[np.uint32], field: int, pair_field: int, low: int, high: int, most: int
) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """The key and the span of every run of `low` to `high` words among the first `most`."""
    most = min(most, len(text))
    words, starts = np.empty(most, np.uint64), np.empty(most, np.int64)
    keys, spans = np.empty(most * high, np.uint64), np.empty((most * high, 2), np.int64)
    count = found = start = 0
    word = np.uint64(0)
    for at in range(len(text) + 1):
        code = text[at] if at < len(text) else 32
        if code > 127 or 97 <= code <= 122 or 48 <= code <= 57 or code == 95:
            word = (word ^ np.uint64(code)) * np.uint64(0x100000001B3)
            continue
        if at > start and count < most:
            words[count], starts[count] = word, start
            count += 1
            key = np.uint64(0)
            for size in range(1, min(high, count) + 1):
                key = (key ^ words[count - size]) * np.uint64(0x9E3779B97F4A7C15)
                key ^= key >> np.uint64(32)
                if size >= low:
                    tag = np.uint64(field if size == 1 else pair_field)
                    keys[found] = key & ~np.uint64(15) | np.uint64(16) | tag
                    spans[found, 0], spans[found, 1] = starts[count - size], at
                    found += 1
        word, start = np.uint64(0), at + 1
    return keys[:found], spans[:found]
