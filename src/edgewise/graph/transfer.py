"""Copying to a GPU without making the host wait, or the GPU."""

import functools
from typing import Any

import torch
from torch import Tensor


@functools.cache
def _copying_stream(index: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(index)


def sent(tensor: Tensor, device: Any) -> Tensor:
    """`tensor.to(device)`. It reaches a GPU through pinned memory, beside the work queued there."""
    device = torch.device(device)
    is_plain = tensor.is_cpu and tensor.layout == torch.strided and not tensor.requires_grad
    if device.type != "cuda" or not is_plain:
        return tensor.to(device)
    computing = torch.cuda.current_stream(device)
    copying = _copying_stream(computing.device_index)
    # A copy even if it is pinned already, so that the caller may go on to change it.
    pinned = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True).copy_(tensor)
    with torch.cuda.stream(copying):
        moved = pinned.to(computing.device, non_blocking=True)
    computing.wait_stream(copying)
    moved.record_stream(computing)  # or the next copy could take its memory too soon
    return moved


def send(part: Any, device: Any) -> Any:
    """As `sent`, for a tensor, a graph or None."""
    if isinstance(part, Tensor):
        return sent(part, device)
    return None if part is None else part.to(device, non_blocking=True)
