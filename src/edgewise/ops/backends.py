"""Which back end runs an operation."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import torch
from torch import Tensor

from edgewise._kernels.structure import is_transforming, wide_dtype

_MODULES = {"reference": "reference", "numba": "cpu", "triton": "cuda"}


def _triton_can_run() -> bool:
    # Triton builds its launcher with a C compiler, which slim images lack.
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    return bool(torch.version.cuda and compiler and find_spec("triton"))


_DEFAULTS = {"cpu": "numba", "cuda": "triton" if _triton_can_run() else "reference"}


class _Choice(threading.local):
    def __init__(self) -> None:
        self.name: str | None = None


_choice = _Choice()


@contextmanager
def backend(name: str) -> Iterator[None]:
    """Run this thread's operations on "reference", "numba" or "triton", or raise if it cannot.

    Backward uses the back end that forward used.
    """
    if name not in _MODULES:
        raise ValueError(f"unknown back end {name!r}; choose from {', '.join(_MODULES)}")
    previous, _choice.name = _choice.name, name
    try:
        yield
    finally:
        _choice.name = previous


def backend_for(x: Tensor) -> str:
    name, device = _choice.name, x.device.type
    if name is None:
        return "reference" if is_transforming() else _DEFAULTS.get(device, "reference")
    if name == "numba" and device != "cpu":
        raise ValueError(f"the numba back end takes CPU tensors, and these are on {x.device}")
    if name == "triton" and device != "cuda" and os.environ.get("TRITON_INTERPRET") != "1":
        raise ValueError(
            f"the triton back end takes CUDA tensors, and these are on {x.device}; "
            "set TRITON_INTERPRET=1 to run it on the CPU"
        )
    return name


def kernels_of(name: str) -> ModuleType:
    return import_module(f"edgewise._kernels.{_MODULES[name]}")


def widened(x: Tensor) -> Tensor:
    """Half precision as float32."""
    return x if x.dtype.itemsize >= 4 else x.to(wide_dtype(x.dtype))


def readable_by(name: str, x: Tensor) -> Tensor:
    """Only Triton widens half precision as it loads."""
    return x if name == "triton" else widened(x)
