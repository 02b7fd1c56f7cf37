"""Small inputs whose answers are worked out by hand."""

import math

import pytest
import torch

import edgewise as ew
from tests.helpers import assert_close, column, graph_of

INF, NAN = math.inf, math.nan


def groups(*members, device, dtype=torch.float32):
    """A graph in which node k receives the kth group, and the edge values."""
    target = [node for node, group in enumerate(members) for _ in group]
    values = torch.tensor([value for group in members for value in group], dtype=dtype)
    return ew.Graph([0] * len(target), target, len(members)).to(device), values.to(device)


def test_an_edge_sends_from_source_to_target(device):
    assert_close(ew.aggregate(graph_of("0>1", 2, device), column(1, 10, device=device)), [[0], [1]])


def test_softmax_survives_extreme_scores(device):
    graph, scores = groups((1, -1), (-INF, 50), (1000, 1000), (-INF, -INF), device=device)
    weights = ew.edge_softmax(graph, scores.requires_grad_())
    assert_close(weights, [0.880797, 0.119203, 0, 1, 0.5, 0.5, 0, 0])
    (grad,) = torch.autograd.grad(weights[::2].sum(), scores)
    assert_close(grad, [0.104994, -0.104994, 0, 0, 0.25, -0.25, 0, 0])


def test_softmax_of_a_hub_that_is_mostly_masked(device):
    graph, scores = groups([-INF] * 70 + [-500, -500], [-INF] * 70, device=device)
    assert_close(ew.edge_softmax(graph, scores), [0] * 70 + [0.5, 0.5] + [0] * 70)


def test_softmax_is_accurate_far_into_the_tail(device):
    gaps = torch.linspace(-80, 0, 61)
    graph, scores = groups(*[(0, gap) for gap in gaps.tolist()], device=device)
    weights = ew.edge_softmax(graph, scores)[1::2].cpu().double()
    torch.testing.assert_close(weights, gaps.double().sigmoid(), rtol=1e-5, atol=0)


def test_extremes_of_negative_infinite_and_empty_groups(device):
    graph, values = groups((-1, -3), (-2,), (), (-INF, -INF), (INF, 1), device=device)
    assert_close(ew.collect(graph, values, "max"), [-1, -2, 0, -INF, INF])
    assert_close(ew.collect(graph, values, "min"), [-3, -2, 0, -INF, 1])


@pytest.mark.parametrize("how", ["sum", "mean", "max", "min"])
def test_nan_reaches_its_receiver_only(device, how):
    graph, values = groups((NAN, 1), (1, NAN), [1] * 40 + [NAN] + [1] * 40, (2,), device=device)
    assert ew.collect(graph, values, how).isnan().tolist() == [True, True, True, False]


def test_nan_spoils_its_own_softmax_only(device):
    graph, scores = groups((NAN, 1), (1, NAN), (NAN,), [1] * 40 + [NAN], (2,), device=device)
    assert ew.edge_softmax(graph, scores).isnan().tolist() == [True] * 46 + [False]


@pytest.mark.parametrize("size", [2, 80])
@pytest.mark.parametrize("top", [0.0, 3.0])
def test_tied_maxima_share_the_gradient(device, size, top):
    graph = ew.Graph(range(size + 1), [0] * (size + 1), size + 1).to(device)
    x = column(*[top] * size, -1, device=device).requires_grad_()
    for out in ew.aggregate(graph, x, reduce="max"), ew.collect(graph, x, "max"):
        assert_close(torch.autograd.grad(out.sum(), x)[0], [[1 / size]] * size + [[0]])


@pytest.mark.parametrize(("dtype", "count"), [(torch.float16, 5000), (torch.bfloat16, 1024)])
def test_half_precision_accumulates_in_float32(device, dtype, count):
    graph, ones = groups([1] * count, device=device, dtype=dtype)
    total = ew.collect(graph, ones)
    assert (total.dtype, total.item()) == (dtype, count)
    assert ew.collect(graph, ones * 16384, "mean").item() == 16384


def test_zero_degrees_give_zero_and_finite_gradients(device):
    weight = torch.zeros(2, device=device, requires_grad=True)
    x = column(1, 2, device=device).requires_grad_()
    out = ew.propagate(graph_of("0-1", 2, device), x, weight, self_loops=False)
    assert_close(out, [[0], [0]])
    assert all(grad.isfinite().all() for grad in torch.autograd.grad(out.sum(), [x, weight]))


@pytest.mark.parametrize(
    ("scores", "expected", "shares"),
    [
        ((1e8, 1e8, 0), 1.5, (0.5, 0.5, 0)),
        ((-1e4, 0, 1e4), 4, (0, 0, 1)),
        ((0, 10, 20), 4 - 2 * math.exp(-10), (0, math.exp(-10), 1 - math.exp(-10))),
        ((-INF, 5, -INF), 2, (0, 1, 0)),
        ((-INF, -INF, -INF), 0, (0, 0, 0)),
        ((0, NAN, 0), NAN, (NAN, NAN, NAN)),
    ],
)
def test_attention_survives_extreme_scores(device, scores, expected, shares):
    values = column(1, 2, 4, device=device)[:, None].requires_grad_()
    at_source = column(*scores, device=device)
    graph = graph_of("0>0 1>0 2>0", 3, device)
    out = ew.gat_attention(graph, values, at_source, torch.zeros_like(at_source), self_loops=False)
    assert_close(out.flatten(), [expected, 0, 0])
    assert_close(torch.autograd.grad(out.sum(), values)[0].flatten(), shares)


def test_rows_of_any_shape(device):
    graph = graph_of("0>1 2>1", 3, device)
    for shape in (), (0,), (2, 0), (2, 3, 2):
        x = torch.randn(3, *shape, device=device)
        assert_close(ew.aggregate(graph, x), torch.stack([0 * x[0], x[0] + x[2], 0 * x[0]]))
