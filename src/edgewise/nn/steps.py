"""Seeing a module as a list of steps, and running the plain ones on our own kernels."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor, nn

from edgewise import ops
from edgewise.nn.linear import Linear

Module = Callable[..., Tensor]


def is_plain(module: Any, *kinds: type) -> bool:
    """Whether calling it would run its class's `forward` and nothing else."""
    return type(module) in kinds and not (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or "forward" in module.__dict__
    )


def is_linear(step: Module) -> bool:
    return is_plain(step, nn.Linear, Linear)


def steps_of(module: Module) -> list[Any]:
    if is_plain(module, nn.Sequential) and isinstance(module, nn.Sequential) and len(module):
        return [step for child in module for step in steps_of(child)]
    return [module]


def begins(steps: Sequence[Any], *kinds: Any) -> bool:
    """Whether the first steps are plain modules of these kinds."""
    return len(steps) >= len(kinds) and all(
        is_linear(step) if kind is nn.Linear else is_plain(step, kind)
        for step, kind in zip(steps, kinds, strict=False)
    )


def run_steps(steps: Sequence[Any], x: Tensor, rate: float = 0.0) -> Tensor:
    """One after another and then dropout, with our own kernels for the plain ones that have any."""
    while steps:
        step, count = steps[0], 1
        if not isinstance(x, Tensor) or x.ndim != 2:
            x = step(x)
        elif is_linear(step):
            x = ops.linear(x, step.weight, step.bias)
        elif begins(steps, nn.ReLU, nn.Linear):
            x, count = ops.linear(x, steps[1].weight, steps[1].bias, relu=True), 2
        elif begins(steps, nn.BatchNorm1d, nn.ReLU):
            if len(steps) == 2:
                return ops.batch_norm_relu(x, step, rate)
            x, count = ops.batch_norm_relu(x, step), 2
        elif is_plain(step, nn.ReLU):
            if len(steps) == 1:
                return ops.relu(x, rate)
            x = ops.relu(x)
        else:
            x = step(x)
        steps = steps[count:]
    return ops.dropout(x, rate)
