"""Running work on torch's own threads.

Numba's pools are never started: one kills forked workers and the other aborts under concurrent
calls. Torch's pool follows `torch.set_num_threads`, and is already awake between two operations.
"""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path

import torch

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
_LIBRARY_NAMES = {"libtorch_cpu.so", "libtorch_cpu.dylib", "torch_cpu.dll"}
_library = next(
    p for p in Path(torch.__file__).with_name("lib").iterdir() if p.name in _LIBRARY_NAMES
)
# Part of torch's stable C interface.
_parallel_for = ctypes.CDLL(str(_library)).torch_parallel_for
_parallel_for.argtypes = [*[ctypes.c_int64] * 3, _Callback, ctypes.c_void_p]

_IMPORTING_PROCESS = os.getpid()


def thread_count() -> int:
    # OpenMP's threads do not survive a fork, and a child that waits for them hangs.
    return torch.get_num_threads() if os.getpid() == _IMPORTING_PROCESS else 1


def run_parts(work: Callable[[int], None], parts: int) -> None:
    """Call `work(0)` to `work(parts - 1)` at once. `work` should release the GIL."""
    if parts == 1:
        return work(0)
    finished: list[int] = []
    errors: list[BaseException] = []

    def run(begin: int, end: int, _: int) -> None:
        try:
            for part in range(begin, end):
                work(part)
                finished.append(part)
        except BaseException as error:  # ctypes would swallow it, Ctrl-C included
            errors.append(error)

    _parallel_for(0, parts, 1, _Callback(run), None)
    if len(finished) < parts:
        # Only a signal can strike before the `try` is entered.
        raise errors[0] if errors else KeyboardInterrupt
