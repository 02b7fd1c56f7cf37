import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from edgewise._kernels.cpu import rows
from tests.helpers import GRAPHS, assert_close, assert_same_function, graph_of, random_graph

POOL = [make() for make in GRAPHS.values()] + [random_graph(7, 20), random_graph(1, 2)]
XS = [torch.randn(graph.num_nodes, 3) for graph in POOL]
WEIGHTS = [torch.randn(graph.num_edges) for graph in POOL]


@given(st.lists(st.integers(0, len(POOL) - 1), min_size=1, max_size=8))
def test_any_selection_equals_batching_those_graphs(members):
    batch = ew.GraphLoader(POOL, XS, range(10, 16), edge_x=WEIGHTS).select(members)
    plain = ew.Graph.batch(POOL[n] for n in members)
    for name in "source", "target", "graph_index":
        assert torch.equal(getattr(batch.graph, name), getattr(plain, name))
    assert torch.equal(batch.x, torch.cat([XS[n] for n in members]))
    assert torch.equal(batch.edge_x, torch.cat([WEIGHTS[n] for n in members]))
    assert batch.y.tolist() == [10 + n for n in members] and batch.graph.num_graphs == len(members)
    functions = (lambda *a, g=g: ew.aggregate(g, *a) for g in (batch.graph, plain))
    assert_same_function(*functions, batch.x, batch.edge_x)


def test_a_batch_is_never_sorted(monkeypatch):
    loader = ew.GraphLoader(POOL, XS)
    monkeypatch.setattr(rows, "_group", None)
    batch = next(iter(loader))
    ew.aggregate(batch.graph, batch.x.requires_grad_()).sum().backward()
    assert_close(batch.x.grad[:, 0], batch.graph.out_degree())


def test_graphs_whose_nodes_are_interleaved():
    graph = ew.Graph([3, 0], [1, 2], 4, graph_index=[1, 0, 1, 0])
    batch = ew.GraphLoader(graph, torch.arange(4.0), edge_x=[[5.0], [6.0]]).select([1, 0])
    assert (batch.x.tolist(), batch.edge_x.tolist()) == ([0, 2, 1, 3], [6, 5])
    assert (batch.graph.source.tolist(), batch.graph.target.tolist()) == ([0, 3], [1, 2])


def orders(loader):
    return [[batch.members.tolist() for batch in loader] for _ in range(2)]


def test_each_pass_gives_every_member_once_in_a_new_order():
    def make(**options):
        return ew.GraphLoader(POOL * 5, batch_size=8, members=range(3, 30), **options)

    first, second = orders(make(seed=1))
    assert sorted(n for batch in first for n in batch) == list(range(3, 30))
    assert first != second and orders(make(seed=1)) == [first, second]
    assert [len(batch) for batch in first] == [8, 8, 8, 3] and len(make()) == 4
    assert orders(make(shuffle=False, drop_last=True))[0][-1] == list(range(19, 27))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": [torch.ones(3, 1)]}, r"x\[0\] has shape \(3, 1\), but graph 0 has 2 nodes"),
        ({"edge_x": torch.ones(3)}, "one row per edge"),
        ({"y": [1, 2]}, "one row per graph"),
        ({"members": [1]}, "out of range"),
        ({"batch_size": 0}, "at least 1"),
    ],
)
def test_misfits_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ew.GraphLoader([graph_of("0-1", 2)], **options)


@pytest.mark.parametrize("convert", [torch.Tensor.numpy, torch.Tensor.to_sparse_csr])
def test_arrays_and_sparse_features(convert):
    for x in convert(torch.cat(XS)), [convert(x) for x in XS]:
        assert torch.equal(ew.GraphLoader(POOL, x).select([3]).x, XS[3])
