"""Running a kernel on torch's own threads.

Numba's pools are never started: one kills forked workers and the other aborts under concurrent
calls. Torch's pool follows `torch.set_num_threads`, and is already awake between two operations.
"""

import ctypes
import os
import threading
from pathlib import Path

import torch

_LIBRARY_NAMES = {"libtorch_cpu.so", "libtorch_cpu.dylib", "torch_cpu.dll"}
_library = next(
    p for p in Path(torch.__file__).with_name("lib").iterdir() if p.name in _LIBRARY_NAMES
)
# Part of torch's stable C interface: (begin, end, grain, callback, what to hand it). No thread
# enters Python, where waiting for the GIL would cost 50 µs.
parallel_for = ctypes.CDLL(str(_library)).torch_parallel_for
parallel_for.argtypes = [*[ctypes.c_int64] * 3, ctypes.c_void_p, ctypes.c_char_p]

_IMPORTING_PROCESS = os.getpid()
_thread = threading.local()


def alone() -> None:
    """From now on, this thread runs its kernels by itself, and so starts no pool of its own."""
    _thread.is_alone = True


def thread_count() -> int:
    # OpenMP's threads do not survive a fork, and a child that waits for them hangs.
    has_pool = os.getpid() == _IMPORTING_PROCESS and not hasattr(_thread, "is_alone")
    return torch.get_num_threads() if has_pool else 1
