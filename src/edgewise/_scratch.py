"""Arrays that live in memory, or in nameless files where memory is to be spared."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

SMALL_BYTES = 1 << 22  # these always stay in memory
LARGE_BYTES = 1 << 29  # and these never do
STEP = 1 << 22  # values that a loop over a large array takes at once
_folder: ContextVar[Path | None] = ContextVar("scratch folder", default=None)


@contextmanager
def sparing_memory(folder: Path) -> Iterator[None]:
    """Meanwhile all but small arrays are files in this folder."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


def folder() -> Path | None:
    return _folder.get()


def empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < (LARGE_BYTES if folder() is None else SMALL_BYTES):
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile(dir=folder()) as file:
        # Written through, so that a full disk is an error now and not a crash later.
        block = bytes(min(size, 1 << 24))
        for start in range(0, size, len(block)):
            file.write(block[: size - start])
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r+", shape=shape))


def steps(rows: int, width: int = 1) -> Iterator[slice]:
    """At least one, so that a loop sees even an empty array."""
    step = max(1, STEP // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, max(1, rows), step))


def stretches(costs: np.ndarray, budget: int) -> Iterator[slice]:
    """Consecutive rows whose costs add up to about the budget."""
    starts = np.flatnonzero(np.diff(costs.cumsum() // budget, prepend=-1)).tolist()
    return map(slice, starts, [*starts[1:], len(costs)])


def take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    out = empty((len(rows), *values.shape[1:]), values.dtype)
    for part in steps(len(rows), math.prod(values.shape[1:])):
        out[part] = values[rows[part]]
    return out


def places_of(mask: np.ndarray) -> np.ndarray:
    out, count = empty((int(np.count_nonzero(mask)),), np.int64), 0
    for part in steps(len(mask)):
        found = np.flatnonzero(mask[part]) + part.start
        out[count : count + len(found)] = found
        count += len(found)
    return out
