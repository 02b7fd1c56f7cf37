"""`map_edges`: the chunk size changes memory and nothing else."""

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


class Tracks(Counts):
    def forward(self, x):
        self.calls = 0.9 * self.calls + x.detach().abs().mean()
        return x


class ScalesByLargest(nn.Module):
    def forward(self, x):
        return x / x.max()


MIDDLES = {
    "replaced buffer": Tracks,
    "own maximum": ScalesByLargest,
    "lazy batch norm": lambda: nn.Sequential(nn.LazyLinear(6), nn.LazyBatchNorm1d()),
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

    def results(chunk_size):
        torch.manual_seed(1)
        message = nn.Sequential(
            nn.Linear(8, 6), MIDDLES[middle](), nn.Tanh(), nn.Linear(6, 3)
        ).double()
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


def gradients_by_chunk_size(loss_of, leaves):
    return zip(*(torch.autograd.grad(loss_of(size), leaves) for size in (None, 20)), strict=True)


def test_backward_sees_modules_as_they_were_in_forward():
    graph, x = GRAPHS["hubs"](), torch.randn(16, 4)
    message = nn.Sequential(nn.Linear(8, 5), nn.LeakyReLU(), nn.Linear(5, 3), nn.RReLU(), nn.Tanh())
    others = {
        f"message.{n}": torch.randn_like(p).requires_grad_() for n, p in message.named_parameters()
    }

    def loss_of(chunk_size):
        message[1].negative_slope = 0.5
        layer = ew.nn.MessagePassing(message, chunk_size=chunk_size).eval()
        loss = torch.func.functional_call(layer, others, (graph, x)).square().sum()
        layer.train()
        message[1].negative_slope = 3.0
        return loss

    for whole, chunked in gradients_by_chunk_size(loss_of, list(others.values())):
        assert_close(chunked, whole)
    assert message.training and message[1].negative_slope == 3


def test_backward_uses_the_back_end_of_forward():
    x = torch.ones(16, 300, requires_grad=True)
    with ew.backend("reference"):
        out = ew.map_edges(
            random_graph(16, 20_000), lambda v: ew.dropout(v, 0.5), [("source", x)], "sum"
        )
    assert_close(torch.autograd.grad(out.sum(), x)[0].sum(0), out.sum(0))


def test_a_function_that_changed_since_forward_is_refused():
    graph, h = GRAPHS["hubs"](), torch.randn(16, 4, requires_grad=True)
    for gain in 1, 2:
        h = ew.map_edges(graph, lambda v: (gain * v).tanh(), [("source", h)], "mean", chunk_size=20)  # noqa: B023
    with pytest.raises(RuntimeError, match="other values in backward"):
        h.sum().backward()


def test_a_maximum_of_a_module_that_rounds_another_way_without_gradients():
    graph, x, lstm = GRAPHS["hubs"](), torch.randn(16, 8), nn.LSTM(8, 8)

    def run(chunk_size):
        layer = ew.nn.MessagePassing(
            lambda *ends: lstm(torch.stack(ends))[0][1], None, "max", chunk_size=chunk_size
        )
        return layer(graph, x)

    assert_close(run(20), run(None))


def test_a_function_meets_real_rows_only():
    graph, table, types = GRAPHS["hubs"](), torch.randn(4, 2), torch.arange(150.0) % 4
    out = ew.map_edges(graph, lambda e: table[e.long()], [("edge", types)], chunk_size=20)
    assert torch.equal(out, table[types.long()])


def test_lazy_modules_get_weights_of_their_own_and_run_in_chunks():
    graph, x, sizes = GRAPHS["hubs"](), torch.randn(16, 4), []
    first, second = nn.LazyLinear(3), nn.LazyLinear(3)
    second.register_forward_hook(lambda _, __, out: sizes.append(len(out)))
    for linear in first, second:
        ew.nn.MessagePassing(linear, chunk_size=20)(graph, x)
    assert not torch.equal(first.weight, second.weight) and max(sizes) < graph.num_edges


def test_chunks_train_under_autocast():
    graph, x, message = (
        GRAPHS["hubs"](),
        torch.randn(16, 4),
        nn.Sequential(nn.Tanh(), nn.Linear(8, 3), nn.Tanh()),
    )

    def loss_of(chunk_size):
        with torch.autocast("cpu", torch.bfloat16):
            return ew.nn.MessagePassing(message, chunk_size=chunk_size)(graph, x).float().sum()

    for whole, chunked in gradients_by_chunk_size(loss_of, list(message.parameters())):
        assert_close(chunked, whole, 0.05)
