"""`map_edges`: the chunk size changes memory and nothing else."""

import copy

import pytest
import torch
from torch import nn

import edgewise as ew
from edgewise.ops import chunks
from tests.helpers import GRAPHS, allocated_bytes, assert_close, random_graph


class Counts(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        return x * self.calls.item()


class Centres(nn.Module):
    def forward(self, x):
        return x - x.mean(0)


MIDDLES = {
    "plain": nn.Tanh,
    "dropout": nn.Dropout,
    "batch norm": lambda: nn.BatchNorm1d(6),
    "own statistics": Centres,
    "own buffer": Counts,
}


@pytest.fixture(params=["default", "tiny"])
def default_size(request, monkeypatch):
    if request.param == "tiny":
        monkeypatch.setitem(chunks._CHUNK_VALUES, "cpu", 640)


@pytest.mark.usefixtures("default_size")
@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
@pytest.mark.parametrize("middle", MIDDLES)
def test_results_do_not_depend_on_the_chunk_size(middle, reduce):
    graph, x = GRAPHS["hubs"](), torch.randn(16, 4, dtype=torch.float64, requires_grad=True)
    original = nn.Sequential(
        nn.Linear(8, 6), MIDDLES[middle](), nn.Tanh(), nn.Linear(6, 3)
    ).double()

    def results(chunk_size):
        torch.manual_seed(1)
        message = copy.deepcopy(original)
        out = ew.nn.MessagePassing(message, reduce=reduce, chunk_size=chunk_size)(graph, x)
        grads = torch.autograd.grad(out.sin().sum(), [x, *message.parameters()])
        return out, *grads, *message.buffers(), torch.rand(3)

    whole = results(1000)
    for chunk_size in None, 1, 37:
        for actual, expected in zip(results(chunk_size), whole, strict=True):
            assert_close(actual.double(), expected)


def test_a_wide_batch_norm_sees_all_edges_once():
    message = nn.Sequential(nn.Linear(8, 300), nn.BatchNorm1d(300), nn.ReLU())
    ew.nn.MessagePassing(message, chunk_size=70)(GRAPHS["hubs"](), torch.randn(16, 4))
    assert message[1].num_batches_tracked == 1


@pytest.mark.parametrize("reduce", [None, "sum", "max"])
def test_backward_replays_the_random_draws(reduce, monkeypatch):
    """The function is linear in x, so the gradient must rebuild the result."""
    monkeypatch.setitem(chunks._CHUNK_VALUES, "cpu", 640)
    graph, x = GRAPHS["hubs"](), torch.rand(16, 4, dtype=torch.float64, requires_grad=True)
    out = ew.map_edges(graph, nn.Dropout(0.7), [("source", x)], reduce)
    assert_close((torch.autograd.grad(out.sum(), x)[0] * x).sum(0), out.sum(0))


@pytest.mark.parametrize("reduce", [None, "mean", "min"])
def test_second_derivatives(reduce):
    graph, x = random_graph(5, 12), torch.randn(5, 2, dtype=torch.float64, requires_grad=True)

    def function(x):
        inputs = ("source", x), ("target", x)
        return ew.map_edges(graph, lambda v, u: v.sin() * u, inputs, reduce, chunk_size=5)

    assert torch.autograd.gradgradcheck(function, x)


@pytest.mark.parametrize("reduce", ["sum", "max"])
def test_messages_are_never_all_held(reduce):
    graph, x = random_graph(200, 400_000), torch.randn(200, 64)
    layer = ew.nn.MessagePassing(nn.Sequential(nn.Linear(128, 64), nn.Dropout(0.1)), reduce=reduce)
    assert allocated_bytes(lambda: layer(graph, x).sum().backward()) < 400_000 * 64 * 4 / 3


@pytest.mark.parametrize(
    ("function", "per", "message"),
    [(torch.sum, "source", "must give a row for each"), (torch.sin, "node", "not 'node'")],
)
def test_misuse_is_named(function, per, message):
    with pytest.raises(ValueError, match=message):
        ew.map_edges(GRAPHS["hubs"](), function, [(per, torch.ones(16, 2))])
