"""The one place where indices are checked. Kernels trust whatever passes."""

import operator
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

Indices = Tensor | np.ndarray | Sequence[int]

MOST_NODES = 2**31 - 1


def checked_count(name: str, count: int) -> int:
    if isinstance(count, torch.SymInt) or (
        torch.compiler.is_dynamo_compiling() and isinstance(count, int)
    ):
        return count  # a size that is to stay dynamic
    try:
        count = operator.index(count)
    except TypeError:
        raise ValueError(f"{name} must be an integer, not {count!r}") from None
    if not 0 <= count <= MOST_NODES:
        raise ValueError(f"{name} must be between 0 and {MOST_NODES}, not {count}")
    return count


def checked_indices(name: str, values: Indices, bound: int, of: str = "nodes") -> Tensor:
    """A private copy of `values`, each of which lies in [0, bound)."""
    if not isinstance(values, Tensor):
        array = np.array(values)
        if array.size and array.dtype.kind not in "iu":
            raise ValueError(
                f"{name} must hold 64-bit or smaller integers, not dtype {array.dtype}"
            )
        values = torch.from_numpy(array.astype(np.int64, copy=False))
    if values.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but has shape {tuple(values.shape)}")
    is_whole = not (values.is_floating_point() or values.is_complex() or values.dtype == torch.bool)
    if not is_whole and len(values):
        raise ValueError(f"{name} must hold integers, not dtype {values.dtype}")
    if torch.compiler.is_exporting():  # it will run on torch's own operations, which check
        return values.int()
    if torch.compiler.is_compiling():
        return _checked_later(name, values, bound, of)
    if len(values):
        if values.dtype != torch.int32:
            values = values.long()
        lowest, highest = torch.stack(values.aminmax()).tolist()
        if lowest < 0 or highest >= bound:
            place = int(((values < 0) | (values >= bound)).nonzero()[0])
            raise ValueError(
                f"{name}[{place}] is {int(values[place])}, which is out of range for {bound} {of}"
            )
    dtype = torch.int32 if bound <= MOST_NODES else torch.int64
    return values.detach().to(dtype, copy=True, memory_format=torch.contiguous_format)


@torch.library.custom_op("edgewise::checked_indices", mutates_args=())
def _checked_later(name: str, values: Tensor, bound: int, of: str) -> Tensor:
    """The check as a step of a compiled graph."""
    return checked_indices(name, values, bound, of)


_checked_later.register_fake(
    lambda name, values, *_: values.new_empty(values.shape, dtype=torch.int32)
)


def check_ends(source: Tensor, target: Tensor) -> None:
    if source.shape != target.shape:
        raise ValueError(f"source has length {len(source)} but target has length {len(target)}")
    if source.device != target.device:
        raise ValueError(f"source is on device {source.device} but target on {target.device}")


def check_distinct(name: str, indices: Tensor) -> None:
    values, counts = indices.unique(return_counts=True)
    if len(values) < len(indices):
        raise ValueError(f"{name} lists {int(values[counts > 1][0])} more than once")
