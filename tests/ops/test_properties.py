"""Random graphs and shapes, large enough for several threads and for hubs of many pieces."""

from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import edgewise as ew
from tests.helpers import assert_close, assert_same_function, on_reference, random_graph

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def operations(graph, heads, width, dtype):
    """Each as (function, inputs), on the default back end."""
    nodes, edges = graph.num_nodes, graph.num_edges
    new = partial(torch.randn, dtype=dtype, device=graph.device)
    x, y, weight = new(nodes, heads, width), new(nodes, heads, width), new(edges, heads)
    scores = new(nodes, heads), new(nodes, heads)
    return [
        (partial(ew.aggregate, graph), [x, weight]),
        (partial(ew.aggregate, graph, reduce="max"), [x.round()]),
        (partial(ew.propagate, graph), [x]),
        (partial(ew.edge_softmax, graph), [weight]),
        (partial(ew.gat_attention, graph), [x, *scores]),
        # On a grid, no sum lies within rounding of LeakyReLU's kink.
        (
            partial(ew.gatv2_attention, graph),
            [x.mul(8).round() / 8, y.mul(8).round() / 8, new(heads, width) / width],
        ),
    ]


def skewed_graph(nodes, edges):
    return ew.Graph(*(nodes * torch.rand(2, edges) ** 6).long(), nodes).to(DEVICE)


@settings(max_examples=10)
@given(st.integers(1, 40), st.integers(0, 200), st.sampled_from([1, 2]), st.integers(9, 15))
def test_kernels_agree_with_the_reference(nodes, edges, heads, width):
    for function, inputs in operations(
        random_graph(nodes, edges).to(DEVICE), heads, width, torch.float64
    ):
        assert_same_function(function, on_reference(function), *inputs)


@pytest.mark.parametrize(
    ("heads", "width", "dtype"),
    [
        (4, 32, torch.float32),
        (5, 48, torch.float32),
        (8, 8, torch.float64),
        (4, 32, torch.bfloat16),
    ],
)
def test_large_graphs_agree_with_the_reference(heads, width, dtype):
    for function, inputs in operations(skewed_graph(3000, 40_000), heads, width, dtype):
        assert_same_function(function, on_reference(function), *inputs)


def test_runs_repeat_bit_for_bit():
    for function, inputs in operations(skewed_graph(3000, 40_000), 4, 32, torch.float32):
        inputs = [x.requires_grad_() for x in inputs]
        runs = []
        for _ in range(2):
            out = function(*inputs)
            runs.append([out, *torch.autograd.grad(out.square().sum(), inputs)])
        assert all(map(torch.equal, *runs))


@given(st.integers(1, 40), st.integers(0, 200))
def test_edge_dot_is_the_adjoint_of_aggregate(nodes, edges):
    graph, weight = random_graph(nodes, edges), torch.randn(edges, dtype=torch.float64)
    x, y = torch.randn(2, nodes, 11, dtype=torch.float64)
    assert_close((ew.aggregate(graph, x, weight) * y).sum(), ew.edge_dot(graph, x, y) @ weight)
