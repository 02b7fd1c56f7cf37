"""Which back end runs an operation."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor

from edgewise._kernels.structure import is_transforming, wide_dtype

_MODULES = {"reference": "reference", "numba": "cpu", "triton": "cuda"}


class _Choice(threading.local):
    def __init__(self) -> None:
        self.name: str | None = None


_choice = _Choice()


def backend(name: str) -> AbstractContextManager[None]:
    """Run this thread's operations on "reference", "numba" or "triton", or raise if it cannot.

    Backward uses the back end that forward used.
    """
    if name not in _MODULES:
        raise ValueError(f"unknown back end {name!r}; choose from {', '.join(_MODULES)}")
    return _chosen(name)


def chosen_backend() -> Callable[[], AbstractContextManager[None]]:
    """A way to make the present choice again, later or on another thread."""
    return partial(_chosen, _choice.name)


@contextmanager
def _chosen(name: str | None) -> Iterator[None]:
    previous, _choice.name = _choice.name, name
    try:
        yield
    finally:
        _choice.name = previous


def backend_for(x: Tensor) -> str:
    name = _choice.name
    if name is None:
        # An export must run without us. Triton is by request, as it has yet to pass on a real GPU.
        is_plain = x.is_cpu and not is_transforming() and not torch.compiler.is_exporting()
        return "numba" if is_plain else "reference"
    device = x.device.type
    if name == "numba" and device != "cpu":
        raise ValueError(f"the numba back end takes CPU tensors, and these are on {x.device}")
    if name == "triton" and device != "cuda" and os.environ.get("TRITON_INTERPRET") != "1":
        raise ValueError(
            f"the triton back end takes CUDA tensors, and these are on {x.device}; "
            "set TRITON_INTERPRET=1 to run it on the CPU"
        )
    return name


@cache
def kernels_of(name: str) -> ModuleType:
    return import_module(f"edgewise._kernels.{_MODULES[name]}")


def empty_cache() -> None:
    """Give back the memory, 512 MB at most, that the CPU kernels keep for their next results."""
    kernels_of("numba").empty_cache()


def is_batched(grad: Tensor) -> bool:
    """Whether backward is running for many gradients at once, as for a Jacobian."""
    return is_transforming() or torch._C._functorch.is_legacy_batchedtensor(grad)


def is_plain_gradient(grad: Tensor) -> bool:
    """Whether a kernel may take it: it is one gradient, and is not to be differentiated."""
    return not torch.is_grad_enabled() and not is_batched(grad)


def widened(x: Tensor) -> Tensor:
    """Half precision as float32."""
    return x if x.itemsize >= 4 else x.to(wide_dtype(x.dtype))


def readable_by(name: str, x: Tensor) -> Tensor:
    """Only Triton widens half precision as it loads."""
    return x if name == "triton" else widened(x)
