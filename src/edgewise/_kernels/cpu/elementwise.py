"""Dropout that stores no mask, ReLU with it in the same pass, and a sum into reused memory."""

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.cpu.launch import launch, split_evenly
from edgewise._kernels.cpu.outputs import contiguous, empty
from edgewise._kernels.draws import Dropping, draw


def _dropout(part, first, last, tile, x, rectifies, first_salt, second_salt, threshold, gain, out):
    # In the array's own precision and in int32, so that LLVM vectorises the loop.
    zero, gain = type(x[0])(0), type(x[0])(gain)
    for place in range(first, last):
        value = zero if rectifies and x[place] < zero else x[place]
        number = np.int32(draw(place, first_salt, second_salt))
        out[place] = value * (zero if number < np.int32(threshold) else gain)


def _relu_backward(part, first, last, tile, grad, out, gain, x_grad):
    zero, gain = type(out[0])(0), type(out[0])(gain)
    for place in range(first, last):
        passed = grad[place] * gain
        x_grad[place] = zero if out[place] == zero else passed


def _flat(x: Tensor) -> Tensor:
    return contiguous(x).view(-1)


def dropout(x: Tensor, dropping: Dropping, rectifies: bool) -> Tensor:
    out = empty(x, *x.shape)
    launch(
        _dropout, split_evenly(x.numel(), 2), (1,), _flat(x), int(rectifies), *dropping, _flat(out)
    )
    return out


def relu_backward(grad: Tensor, out: Tensor, gain: float) -> Tensor:
    """What was dropped is 0 in `out` too."""
    x_grad = empty(out, *out.shape)
    launch(
        _relu_backward,
        split_evenly(out.numel(), 1),
        (1,),
        _flat(grad),
        _flat(out),
        gain,
        _flat(x_grad),
    )
    return x_grad


def add(x: Tensor, other: Tensor) -> Tensor:
    return torch.add(x, other, out=empty(x, *x.shape))
