"""Every operation on every back end against dense formulas, in outputs and gradients."""

from functools import partial

import pytest
import torch

import edgewise as ew
from tests import formulas
from tests.helpers import GRAPHS, assert_same_function, strided_randn

REDUCERS = ["sum", "mean", "max", "min"]

# Between them, these have tiles that are packed, masked, and more than one to a row.
CASES = [
    ("no nodes", 3, 5, torch.float32),
    ("no edges", 3, 5, torch.float32),
    ("loops and repeats", 3, 5, torch.float32),
    ("loops and repeats", 1, 1, torch.float64),
    ("hubs", 3, 5, torch.float64),
    ("hubs", 4, 32, torch.float32),
    ("loops and repeats", 2, 131, torch.float32),
    ("hubs", 4, 32, torch.float16),
]


class Case:
    def __init__(self, name, heads, width, dtype, device):
        self.graph = GRAPHS[name]().to(device)
        self.heads, self.width = heads, width
        self.randn = partial(strided_randn, dtype=dtype, device=device)

    def per_node(self, *shape):
        return self.randn(self.graph.num_nodes, *shape)

    def per_edge(self, *shape):
        return self.randn(self.graph.num_edges, *shape)

    def check(self, function, definition, *inputs):
        assert_same_function(
            partial(function, self.graph), partial(definition, self.graph), *inputs
        )


@pytest.fixture(params=CASES, ids=lambda case: "-".join(map(str, case)))
def case(request, device):
    return Case(*request.param, device)


@pytest.mark.parametrize("how", REDUCERS)
def test_aggregate(case, how):
    functions = partial(ew.aggregate, reduce=how), partial(formulas.aggregate, how=how)
    case.check(*functions, case.per_node(case.width))


@pytest.mark.parametrize("how", ["mean", "max"])
@pytest.mark.parametrize("weights", ["per edge", "per head", "heads share x"])
def test_weighted_aggregate(case, how, weights):
    x = case.per_node(1 if weights == "heads share x" else case.heads, case.width)
    weight = case.per_edge() if weights == "per edge" else case.per_edge(case.heads)
    case.check(partial(ew.aggregate, reduce=how), partial(formulas.aggregate, how=how), x, weight)


@pytest.mark.parametrize("one_row", [False, True])
def test_aggregate_plus(case, one_row):
    case.check(
        lambda graph, x, plus: ew.aggregate(graph, x, plus=plus),
        lambda graph, x, plus: formulas.aggregate(graph, x) + plus,
        case.per_node(case.width),
        case.randn(case.width) if one_row else case.per_node(case.width),
    )


@pytest.mark.parametrize("how", REDUCERS)
def test_collect(case, how):
    case.check(
        partial(ew.collect, reduce=how),
        lambda graph, x: formulas.reduce_groups(graph.target, graph.num_nodes, x, how),
        case.per_edge(case.width),
    )


@pytest.mark.parametrize("how", ["mean", "max"])
def test_pool(case, how):
    one, empty = case.graph, GRAPHS["no nodes"]().to(case.graph.device)
    case.graph = ew.Graph.batch([one, empty, one, empty])
    index = torch.tensor([0, 2], device=one.device).repeat_interleave(one.num_nodes)
    case.check(
        partial(ew.pool, reduce=how),
        lambda graph, x: formulas.reduce_groups(index, 4, x, how),
        case.per_node(case.width),
    )


def test_edge_dot(case):
    case.check(
        ew.edge_dot,
        lambda graph, a, b: (a[graph.source] * b[graph.target]).sum(-1),
        case.per_node(case.heads, case.width),
        case.per_node(case.heads, case.width),
    )


def test_gathers(case):
    case.check(ew.at_sources, lambda graph, x: x[graph.source], case.per_node(case.width))
    case.check(ew.at_targets, lambda graph, x: x[graph.target], case.per_node(case.width))


def test_edge_softmax(case):
    case.check(ew.edge_softmax, formulas.edge_softmax, case.per_edge(case.heads))


@pytest.mark.parametrize("self_loops", [True, False])
def test_propagate(case, self_loops):
    functions = [partial(f, self_loops=self_loops) for f in (ew.propagate, formulas.propagate)]
    x, weight = case.per_node(case.width), case.per_edge().abs() + 0.5
    case.check(*functions, x)
    case.check(*functions, x, weight)
    case.check(
        partial(functions[0], weight=weight), partial(functions[1], weight=weight.double()), x
    )


@pytest.mark.parametrize("self_loops", [True, False])
def test_gat_attention(case, self_loops):
    functions = [partial(f, self_loops=self_loops) for f in (ew.gat_attention, formulas.gat)]
    values = case.per_node(case.heads, case.width)
    case.check(*functions, values, case.per_node(case.heads), case.per_node(case.heads))


@pytest.mark.parametrize("self_loops", [True, False])
def test_gatv2_attention(case, self_loops):
    functions = [partial(f, self_loops=self_loops) for f in (ew.gatv2_attention, formulas.gatv2)]
    ends = [case.per_node(case.heads, case.width) for _ in range(2)]
    case.check(*functions, *ends, case.randn(case.heads, case.width) / case.width**0.5)
