"""Compiling a kernel for one set of argument types, and keeping it on disk."""

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import event
from numba.extending import register_jitable

from edgewise._kernels.cpu.arguments import Tile, moved, unpacker
from edgewise._kernels.draws import draw

EDGES_PER_ROW = 4  # what starting and storing a row costs
# No kernel allocates, so none needs Numba's reference counts.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
inlined = register_jitable(forceinline=True, **_OPTIONS)
inlined(draw)


class _Announcer(event.Listener):
    """Hears of real compilations only, not of loads from the cache."""

    def on_start(self, started: Any) -> None:
        name = started.data["dispatcher"].py_func.__name__
        logging.getLogger("edgewise.compile").info("compiling %s", name)

    def on_end(self, ended: Any) -> None:
        pass


@functools.cache
def _source_digest() -> bytes:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def run_whole(kernel: Callable[..., Any], *arguments: Any) -> Any:
    """Run a kernel on this thread, without the GIL. Its arrays are NumPy's, and contiguous."""
    kinds: Any = ((a.dtype, a.ndim) if type(a) is np.ndarray else type(a) for a in arguments)
    return _compiled_whole(kernel, *kinds)(*arguments)


@functools.cache
def _compiled_whole(kernel: Callable[..., None], *kinds: Any) -> Callable[..., None]:
    signature = tuple(
        types.Array(numba.from_dtype(kind[0]), kind[1], "C" if kind[1] == 1 else "A")
        if isinstance(kind, tuple)
        else numba.typeof(kind())
        for kind in kinds
    )
    compiler = functools.partial(numba.njit, signature, nogil=True, no_cfunc_wrapper=True)
    dispatcher = _kept_on_disk(compiler, kernel, kernel.__name__, signature, kernel.__globals__)
    return dispatcher.overloads[signature].entry_point


@functools.cache
def compiled_in_parts(kernel: Callable[..., None], tile: Tile, signature: tuple[Any, ...]) -> Any:
    """A callback for `parallel_for`. The signature is that of the offsets, then the arguments."""
    names = globals() | {
        "_kernel": numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(kernel),
        "_unpacked": unpacker((tile, *[types.int64] * 6, signature[0]), signature[1:]),
    }
    compiler = functools.partial(numba.cfunc, types.void(types.int64, types.int64, types.voidptr))
    return _kept_on_disk(compiler, _entry, kernel.__name__, (tile, *signature), names)


_kernel: Any = None  # each copy of `_entry` has its own of these two
_unpacked: Any = None


def _entry(begin, end, words):
    header, arguments = _unpacked(words)
    tile, heads, head_stop, lane_stop, parts, rows, strip, offsets = header
    for part in range(begin, end):
        first, last = _bound(part, parts, rows, offsets), _bound(part + 1, parts, rows, offsets)
        head, lane = tile.head, tile.lane
        while True:  # even a part without rows runs, as it may have sums to clear
            stop = first + strip if first + strip < last else last
            _kernel(part, first, stop, moved(tile, head, lane), *arguments)
            lane += tile.used
            if lane == lane_stop:
                head, lane = head + heads, tile.lane
            if head == head_stop:
                head, first = tile.head, stop
                if first == last:
                    break


@inlined
def _bound(part, parts, rows, offsets):
    """The first row of a part."""
    if offsets is not None:
        wanted = (offsets[rows] - offsets[0] + EDGES_PER_ROW * rows) * part // parts
        low, high = 0, rows
        while low < high:
            middle = (low + high) >> 1
            if offsets[middle] - offsets[0] + EDGES_PER_ROW * middle < wanted:
                low = middle + 1
            else:
                high = middle
        return low
    return rows * part // parts


def _kept_on_disk(
    compiler: Any, function: Any, name: str, signature: tuple[Any, ...], names: dict[str, Any]
) -> Any:
    # Numba names cache files after the function. A name for each variant stops two processes
    # from racing for one file, and notices changes to the helpers, which Numba does not.
    digest = hashlib.sha256(_source_digest() + repr(signature).encode()).hexdigest()[:16]
    variant = FunctionType(function.__code__, names, name)
    variant.__qualname__ = f"{name}_{digest}"
    with event.install_listener("numba:compile", _Announcer()):
        try:
            return compiler(cache=True, **_OPTIONS)(variant)
        except RuntimeError:  # no folder is writable: compile in memory
            return compiler(**_OPTIONS)(variant)
