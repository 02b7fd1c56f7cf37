"""Calling a function of edges again in backward, as it was in forward."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from edgewise.ops.backends import chosen_backend
from edgewise.ops.module_state import ModuleState

_KEPT_ROWS = 16


class Replay:
    """Modules and the back end are put back. Any other change is noticed, and refused."""

    def __init__(self, function: Callable[..., Tensor], modules: Iterable[nn.Module]) -> None:
        self.function, self.state, self.backend = function, ModuleState(modules), chosen_backend()
        self.samples: dict[int, Tensor] = {}

    def __call__(self, chunk: int, *rows: Tensor) -> Tensor:
        if chunk not in self.samples:
            out = self.function(*rows)
            self.samples[chunk] = _sample(out)
            return out
        with self.state.restored(), self.backend():
            out = self.function(*rows)
        first, again = self.samples[chunk], _sample(out)
        if not out.is_floating_point() or not first.numel():
            return out
        # Sums on other threads or with atomics may round another way.
        slack = torch.finfo(out.dtype).eps ** 0.5 * first.nan_to_num(0, 0, 0).abs().max()
        if first.shape != again.shape or ((first - again).abs() > slack).any():
            raise RuntimeError(
                "a function of edges gave other values in backward than in forward, so its "
                "gradient would be wrong. Something that it reads has changed, such as a weight "
                "or the variable of a loop; bind such a variable with functools.partial"
            )
        return out


def _sample(out: Tensor) -> Tensor:
    return out.detach()[:: max(1, len(out) // _KEPT_ROWS)].clone()
