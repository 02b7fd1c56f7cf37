"""Torch's fused Adam without its `Optimizer` class, which takes over a second to import."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim.adam import adam

_MOMENTS = "exp_avg", "exp_avg_sq", "step"


class Group(NamedTuple):
    parameters: list[Tensor]
    decay: float = 0.0
    pace: float = 1.0  # a factor for the learning rate


class Adam:
    """AdamW if `is_decoupled`. `state` numbers the parameters through all groups."""

    def __init__(self, groups: Sequence[Group], is_decoupled: bool) -> None:
        self._groups, self._is_decoupled = groups, is_decoupled
        self._parameters = [parameter for group in groups for parameter in group.parameters]
        self.state: dict[int, dict[str, Tensor]] = {}

    def step(self, rate: float) -> None:
        """It uses up the gradients."""
        start = 0
        for group, decay, pace in self._groups:
            used = [(start + n, p) for n, p in enumerate(group) if p.grad is not None]
            start += len(group)
            states = [self.state.get(n) or self._begin(n) for n, _ in used]
            first, second, steps = ([state[name] for state in states] for name in _MOMENTS)
            grads: list[Any] = [p.grad for _, p in used]
            with torch.no_grad():
                adam(
                    [p for _, p in used], grads, first, second, [], steps, fused=True,
                    decoupled_weight_decay=self._is_decoupled, amsgrad=False, beta1=0.9,
                    beta2=0.999, lr=rate * pace, weight_decay=decay, eps=1e-8, maximize=False,
                )  # fmt: skip
        for parameter in self._parameters:
            parameter.grad = None

    def _begin(self, number: int) -> dict[str, Tensor]:
        parameter = self._parameters[number]
        zeros = (
            torch.zeros_like(parameter),
            torch.zeros_like(parameter),
            parameter.new_zeros((), dtype=torch.float32),
        )
        return self.state.setdefault(number, dict(zip(_MOMENTS, zeros, strict=True)))

    def restore(self, number: int, moments: dict[str, Tensor]) -> None:
        for name, tensor in self._begin(number).items():
            tensor.copy_(moments[name])
