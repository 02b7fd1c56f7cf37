"""Arrays that live in memory, or in nameless files where memory is to be spared."""

import math
import os
import tempfile
from collections.abc import Iterable, Iterator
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
        # A mapped page that finds the disk full would end the process without a word.
        if hasattr(os, "posix_fallocate"):
            try:
                os.posix_fallocate(file.fileno(), 0, size)
            except OSError as error:
                place = str(folder() or tempfile.gettempdir())
                raise OSError(
                    f"{place!r} has no room for {size / 1e9:.1f} GB of scratch data"
                ) from error
        return np.asarray(np.memmap(file, dtype, "r+", shape=shape))


def steps(rows: int, width: int = 1) -> Iterator[slice]:
    """At least one, so that a loop sees even an empty array."""
    step = max(1, STEP // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, max(1, rows), step))


def stretches(costs: np.ndarray, budget: int) -> Iterator[slice]:
    """Consecutive rows whose costs add up to about the budget."""
    starts = np.flatnonzero(np.diff(costs.cumsum() // budget, prepend=-1)).tolist()
    return map(slice, starts, [*starts[1:], len(costs)])


def joined(parts: Iterable[np.ndarray], rows: int) -> np.ndarray:
    """At least one part, end to end."""
    out, start = None, 0
    for part in parts:
        if out is None and len(part) == rows and (folder() is None or part.nbytes < SMALL_BYTES):
            out = part
        elif out is None or len(part):
            out = empty((rows, *part.shape[1:]), part.dtype) if out is None else out
            out[start : start + len(part)] = part
        start += len(part)
    assert out is not None and start == rows
    return out


def take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    parts = steps(len(rows), math.prod(values.shape[1:]))
    return joined((values[rows[part]] for part in parts), len(rows))


def places_of(mask: np.ndarray) -> np.ndarray:
    parts = (np.flatnonzero(mask[part]) + part.start for part in steps(len(mask)))
    return joined(parts, int(np.count_nonzero(mask)))
