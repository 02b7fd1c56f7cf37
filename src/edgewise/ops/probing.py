"""Finding out, on a few edges, whether a function may be run in chunks."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.module import register_module_forward_pre_hook

SAMPLE_EDGES = 64


class Findings(NamedTuple):
    is_rowwise: bool  # each row of the result depends on that row's inputs alone
    is_random: bool = False
    width: int = 0  # of the result


class _UsesBatchStatistics(Exception):
    pass


@contextmanager
def _watching_modules() -> Iterator[dict[Tensor, Tensor]]:
    """The buffers of each module that runs, with their first values, to which they return."""
    buffers: dict[Tensor, Tensor] = {}
    thread = threading.get_ident()

    def note(module: nn.Module, _: Any) -> None:
        if threading.get_ident() != thread:
            return
        if isinstance(module, _BatchNorm) and (module.training or module.running_mean is None):
            raise _UsesBatchStatistics
        buffers.update({old: old.clone() for old in module.buffers() if old not in buffers})

    with register_module_forward_pre_hook(note):
        try:
            yield buffers
        finally:
            for buffer, value in buffers.items():
                if not _same(buffer, value):
                    buffer.data.copy_(value)


def _same(one: Tensor, other: Tensor) -> bool:
    return torch.allclose(one, other, rtol=0, atol=0, equal_nan=True)


def _random_state(device: torch.device) -> Tensor:
    return torch.cuda.get_rng_state(device) if device.type == "cuda" else torch.get_rng_state()


@torch.no_grad()
def probe(function: Callable[..., Tensor], sample: list[Tensor]) -> Findings:
    """Change the later rows, and see whether the earlier results move. It leaves no trace."""
    device, half = sample[0].device, len(sample[0]) // 2

    def run(change: Callable[[Tensor], Tensor]) -> tuple[Tensor, bool]:
        rows = [torch.cat([x[:half], change(x[half:])]) for x in sample]
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            before = _random_state(device)
            return function(*rows)[:half], not torch.equal(before, _random_state(device))

    def moved(x: Tensor, sign: int) -> Tensor:
        return sign * (x.abs() * 2 + 1) if x.is_floating_point() else x.flip(0)

    try:
        with _watching_modules() as buffers:
            out, is_random = run(lambda x: x)
            # Both ways, to move a maximum and a minimum.
            others = run(lambda x: moved(x, 1))[0], run(lambda x: moved(x, -1))[0]
            is_rowwise = all(
                _same(*pair) for pair in [*buffers.items(), *((out, o) for o in others)]
            )
    except _UsesBatchStatistics:
        return Findings(is_rowwise=False)
    return Findings(is_rowwise, is_random, out[0].numel())
