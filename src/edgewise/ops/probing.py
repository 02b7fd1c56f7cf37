"""Finding out, on a few edges, whether a function may be run in chunks."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.nn.parameter import is_lazy

from edgewise.ops.module_state import ModuleState

SAMPLE_EDGES = 64


class Findings(NamedTuple):
    is_rowwise: bool  # each row of the result depends on that row's inputs alone
    is_random: bool = False
    width: int = 0  # of the result
    modules: tuple[nn.Module, ...] = ()  # those that ran, and their parts


class _UsesBatchStatistics(Exception):
    pass


class _Watcher:
    """A hook that notes each module's state before it first runs."""

    def __init__(self) -> None:
        self.thread, self.saw_lazy = threading.get_ident(), False
        self.states: dict[nn.Module, ModuleState] = {}
        self.buffers: list[tuple[nn.Module, str, Tensor, Tensor]] = []

    def __call__(self, called: nn.Module, _: Any) -> None:
        if threading.get_ident() != self.thread:
            return
        if isinstance(called, _BatchNorm) and (called.training or called.running_mean is None):
            raise _UsesBatchStatistics
        for module in called.modules():
            if any(map(is_lazy, [*module.parameters(False), *module.buffers(False)])):
                self.saw_lazy = True
            elif module not in self.states:
                self.states[module] = ModuleState([module])
                own = module.named_buffers(recurse=False)
                self.buffers += [(module, name, buffer, buffer.clone()) for name, buffer in own]

    def saw_buffers_change(self) -> bool:
        return not all(_same(getattr(m, name), value) for m, name, _, value in self.buffers)

    def restore(self) -> None:
        for state in self.states.values():
            state.restore()
        for *_, buffer, value in self.buffers:
            if not _same(buffer, value):
                buffer.data.copy_(value)


def _same(one: Tensor, other: Tensor) -> bool:
    alike = (one.shape, one.dtype) == (other.shape, other.dtype)
    return alike and torch.allclose(one, other, rtol=0, atol=0, equal_nan=True)


@torch.no_grad()
def probe(function: Callable[..., Tensor], sample: list[Tensor]) -> Findings:
    """Swap some rows for copies of others, and see whether the results of the rest move.

    The function only meets real rows. No trace is left, except that lazy modules take shape.
    """
    device, watcher = sample[0].device, _Watcher()
    places, half = torch.arange(len(sample[0]), device=device), (len(sample[0]) + 1) // 2
    later = torch.where(places < len(places) - half, places + half, places)
    swaps = places % half, later, places.clamp(max=0), places.clamp(min=len(places) - 1)

    random = (
        torch.cuda.default_generators[device.index]
        if sample[0].is_cuda
        else torch.default_generator
    )

    def run(rows: Tensor) -> tuple[Tensor, bool]:
        before, watcher.saw_lazy = random.get_state(), False
        try:
            return function(*(x[rows] for x in sample)), not torch.equal(before, random.get_state())
        finally:
            if not watcher.saw_lazy:  # or the next lazy module would draw the same weights
                random.set_state(before)

    try:
        with register_module_forward_pre_hook(watcher):
            out, is_random = run(places)
            if watcher.saw_lazy:
                out, is_random = run(places)
            is_rowwise = all(_same(run(s)[0][s == places], out[s == places]) for s in swaps)
        is_rowwise = is_rowwise and not watcher.saw_buffers_change()
    except _UsesBatchStatistics:
        return Findings(is_rowwise=False)
    finally:
        watcher.restore()
        torch.clear_autocast_cache()  # it may hold weights that were cast without a gradient
    return Findings(is_rowwise, is_random, out[0].numel(), tuple(watcher.states))
