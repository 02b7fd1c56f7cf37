"""Dropout that stores no mask, and sums and ReLU into huge pages."""

import numpy as np
import torch
from torch import Tensor

from edgewise._kernels.cpu.launch import contiguous, empty, launch, split_evenly
from edgewise._kernels.draws import draw, threshold_and_gain


def _dropout(part, first, last, tile, x, first_salt, second_salt, threshold, factors, out):
    # From 0 and in the array's own precision, so that LLVM vectorises the loop.
    x, out, zero, gain = x[first:last], out[first:last], factors[0], factors[1]
    for place in range(len(x)):
        number = np.int32(draw(first + place, first_salt, second_salt))
        out[place] = x[place] * (zero if number < np.int32(threshold) else gain)


def dropout(x: Tensor, salts: list[int], rate: float) -> Tensor:
    out, (threshold, gain) = empty(x, *x.shape), threshold_and_gain(rate)
    arguments = contiguous(x).view(-1), *salts, threshold, x.new_tensor([0, gain]), out.view(-1)
    launch(_dropout, split_evenly(x.numel(), 2), (1, 1), *arguments)
    return out


def add(x: Tensor, other: Tensor) -> Tensor:
    return torch.add(x, other, out=empty(x, *x.shape))


def relu(x: Tensor) -> Tensor:
    return torch.clamp_min(x, 0, out=empty(x, *x.shape))


def relu_backward(grad: Tensor, out: Tensor) -> Tensor:
    result = empty(out, *out.shape)
    return torch.ops.aten.threshold_backward.grad_input(grad, out, 0, grad_input=result)
