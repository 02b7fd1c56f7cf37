"""Memory for results. It is used again once freed, as each fresh page costs a fault."""

import functools
import math
import weakref
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

CACHE_LINE = 64
_SMALLEST = 1 << 17  # below this, malloc keeps freed memory itself
_MOST_IDLE = 1 << 29
_IDLE_WHILE_GROWING = 1 << 25
_DTYPES: dict[torch.dtype, np.dtype] = {
    torch.float32: np.dtype(np.float32),
    torch.float64: np.dtype(np.float64),
}


class _Pool:
    """Blocks by size. It has no lock, as a tensor may be freed at any point and in any thread."""

    def __init__(self) -> None:
        self.idle: defaultdict[int, list[np.ndarray]] = defaultdict(list)
        self.idle_bytes = 0
        self.lent: dict[int, tuple[Any, np.ndarray]] = {}

    def lend(self, shape: tuple[int, ...], dtype: np.dtype, size: int) -> np.ndarray:
        step = 1 << size.bit_length() - 3  # so that batches of about one size share blocks
        size = -(-size // step) * step
        block = self._take(size)
        if block is None:
            self.shrink(max(_IDLE_WHILE_GROWING, self.idle_bytes - size))
            block = np.empty(size + CACHE_LINE, np.uint8)  # NumPy asks Linux for huge pages
            block = block[-block.ctypes.data % CACHE_LINE :][:size]
        array: np.ndarray = np.ndarray(shape, dtype, block)
        watcher = weakref.ref(array, self._give_back)
        self.lent[id(watcher)] = watcher, block
        return array

    def _take(self, size: int) -> np.ndarray | None:
        try:
            block = self.idle[size].pop()
        except IndexError:
            return None
        self.idle_bytes -= size
        return block

    def _give_back(self, watcher: Any) -> None:
        block = self.lent.pop(id(watcher))[1]
        if self.idle_bytes + len(block) <= _MOST_IDLE:
            self.idle[len(block)].append(block)
            self.idle_bytes += len(block)

    def shrink(self, most: int) -> None:
        for size in sorted(self.idle, reverse=True):
            while self.idle_bytes > most and self._take(size) is not None:
                pass


_pool = _Pool()


def empty_cache() -> None:
    _pool.shrink(-1)


def empty(like: Tensor, *shape: int) -> Tensor:
    size, dtype = math.prod(shape) * like.itemsize, _DTYPES.get(like.dtype)
    if size < _SMALLEST or dtype is None:
        return like.new_empty(shape)
    return torch.from_numpy(_pool.lend(shape, dtype, size))


def contiguous(x: Tensor) -> Tensor:
    return x if x.is_contiguous() else empty(x, *x.shape).copy_(x)


def summed(partials: Tensor, parts: int) -> Tensor:
    """The total of the threads' results, which lie one below another."""
    if parts == 1:
        return partials
    first, second, *rest = partials.chunk(parts)
    return functools.reduce(Tensor.add_, rest, first + second)
