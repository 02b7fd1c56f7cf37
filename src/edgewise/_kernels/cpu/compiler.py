"""Compiling a kernel for one set of argument types, and keeping it on disk."""

import contextlib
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

from edgewise._kernels.cpu.memory import Tile
from edgewise._kernels.cpu.threads import PARALLEL_FOR, in_parts
from edgewise._kernels.draws import draw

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


def _numba_type(kind: Any) -> Any:
    match kind:
        case (np.dtype() as dtype, int(ndim)):
            return types.Array(numba.from_dtype(dtype), ndim, "C" if ndim == 1 else "A")
        case (int(heads), int(width), bool(packed)):
            return Tile(heads, width, packed)
    return {type(None): types.none, int: types.int64, float: types.float64}[kind]


def kind_of(argument: Any) -> Any:
    """A cheap, hashable name for an argument's Numba type."""
    return (argument.dtype, argument.ndim) if type(argument) is np.ndarray else type(argument)


@functools.cache
def compiled(kernel: Callable[..., None], kinds: tuple[Any, ...]) -> Callable[..., None]:
    """The kernel as machine code that releases the GIL. It trusts its arguments to be `kinds`."""
    return _kept_on_disk(
        kernel, kernel.__name__, tuple(map(_numba_type, kinds)), kernel.__globals__
    )


def run_whole(kernel: Callable[..., Any], *arguments: Any) -> Any:
    """Run a kernel on this thread, compiled for these arguments."""
    return compiled(kernel, tuple(map(kind_of, arguments)))(*arguments)


@functools.cache
def compiled_in_parts(kernel: Callable[..., None], kinds: tuple[Any, ...]) -> Callable[..., None]:
    """As `compiled`, but called with the threads' bounds and a tuple of `kinds`."""
    signature = types.int64, types.int64[::1], types.Tuple([*map(_numba_type, kinds)])
    inner = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(kernel)
    names = globals() | {"_run": in_parts(inner)}
    return functools.partial(_kept_on_disk(_entry, kernel.__name__, signature, names), PARALLEL_FOR)


_run: Any = None  # each copy of `_entry` has its own


def _entry(parallel_for: Any, bounds: Any, rest: Any) -> None:
    _run(parallel_for, bounds, rest)


def _kept_on_disk(
    function: Any, name: str, signature: tuple[Any, ...], names: dict[str, Any]
) -> Any:
    # Numba names cache files after the function. A name for each variant stops two processes
    # from racing for one file, and notices changes to the helpers, which Numba does not.
    digest = hashlib.sha256(_source_digest() + repr(signature).encode()).hexdigest()[:16]
    variant = FunctionType(function.__code__, names, name)
    variant.__qualname__ = f"{name}_{digest}"

    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(variant)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in memory
        dispatcher.enable_caching()
    with event.install_listener("numba:compile", _Announcer()):
        return dispatcher.compile(signature)
