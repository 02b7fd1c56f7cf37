"""Memory is used again only once nothing can see it."""

import tracemalloc

import pytest
import torch

import edgewise as ew
from edgewise._kernels.cpu import outputs


def new(rows=1000):
    return outputs.empty(torch.ones(1), rows, 100)


@pytest.mark.parametrize("keep", [lambda x: x[3:], torch.Tensor.detach, torch.Tensor.numpy])
def test_a_block_returns_when_its_last_view_goes(keep):
    ew.empty_cache()
    first = new()
    address, kept = first.data_ptr(), keep(first)
    del first
    assert new().data_ptr() != address
    del kept
    assert new().data_ptr() == address


def test_idle_memory_is_bounded_and_can_be_given_back(monkeypatch):
    monkeypatch.setattr(outputs, "_MOST_IDLE", 10_000_000)
    ew.empty_cache()
    tracemalloc.start()
    [new(rows) for rows in range(1000, 9000, 200)]
    held = tracemalloc.get_traced_memory()[0]
    ew.empty_cache()
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert left < 100_000 < held < 10_100_000
