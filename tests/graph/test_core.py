"""Building a graph, and making other graphs from it."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from tests.helpers import GRAPHS, assert_close, column, graph_of


def pairs(graph):
    return list(zip(graph.source.tolist(), graph.target.tolist(), strict=True))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 3], [1, 1], 3), r"source\[1\] is 3, which is out of range for 3 nodes"),
        (([0], [-1], 3), r"target\[0\] is -1"),
        (([0], [2**32], 3), r"target\[0\] is 4294967296"),
        ((np.array([2**63 + 1], np.uint64), [0], 3), r"source\[0\]"),
        (([0], [0], 0), "out of range for 0 nodes"),
        (([0, 1], [1], 3), "source has length 2 but target has length 1"),
        (([0.5], [1], 3), "integers"),
        ((torch.tensor([1.0]), [1], 3), "integers"),
        ((torch.tensor([True]), [1], 3), "integers"),
        ((["a"], ["b"], 3), "integers"),
        (([[0, 1]], [[1, 0]], 3), "one-dimensional"),
        (([], [], -1), "num_nodes must be between"),
        (([], [], 2**31), "num_nodes must be between"),
        (([], [], 2.5), "num_nodes must be an integer"),
    ],
)
def test_bad_indices_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ew.Graph(*arguments)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.uint8])
def test_a_graph_shares_no_memory_with_its_caller(dtype):
    source, target = torch.tensor([0], dtype=dtype), np.array([1])
    graph = ew.Graph(source, target, 2)
    for array in source, target, graph.source, graph.target, graph.in_degree():
        array[0] = 77
    assert pairs(graph) == [(0, 1)]
    assert (graph.in_degree().tolist(), graph.out_degree().tolist()) == ([0, 1], [1, 0])
    with pytest.raises(AttributeError):
        graph.num_nodes = 1


def test_a_batch_shifts_by_nodes_and_not_by_the_highest_index():
    batch = ew.Graph.batch([graph_of("0-1", 3)] * 2)
    assert pairs(batch) == [(0, 1), (1, 0), (3, 4), (4, 3)]


def test_batches_keep_empty_members_and_nest():
    empty, two = GRAPHS["no nodes"](), graph_of("0-1", 2)
    batch = ew.Graph.batch([ew.Graph.batch([empty, two]), two, empty])
    assert (batch.num_graphs, batch.graph_index.tolist()) == (4, [1, 1, 2, 2])
    assert_close(ew.pool(batch, column(1, 2, 4, 8)), column(0, 3, 12, 0))
    assert ew.Graph.batch([]).num_graphs == 0


def test_an_edge_between_two_graphs_is_refused():
    with pytest.raises(ValueError, match="edge 1 joins nodes of two different graphs"):
        ew.Graph([0, 1], [1, 2], 3, graph_index=[0, 0, 1])


def test_a_subgraph_says_which_edges_it_kept():
    cut = graph_of("0>1 1>2 2>0", 3).subgraph([1, 0])
    assert pairs(cut) == [(1, 0)]
    assert torch.tensor([10, 20, 30])[cut.parent_edges].tolist() == [10]


def test_making_a_graph_undirected_does_not_double_weights():
    both = graph_of("0-1 1>2 2>2", 3).to_undirected()
    assert pairs(both) == [(0, 1), (1, 0), (1, 2), (2, 2), (2, 1)]
    assert torch.tensor([3, 3, 5, 7])[both.parent_edges].tolist() == [3, 3, 5, 7, 5]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=20))
def test_an_undirected_graph_has_each_pair_as_often_as_its_commoner_direction(edges):
    graph = ew.Graph([u for u, _ in edges], [v for _, v in edges], 4)
    matrix = graph.to_scipy().toarray()
    assert (graph.to_undirected().to_scipy().toarray() == np.maximum(matrix, matrix.T)).all()


def test_a_block_puts_its_targets_first():
    block = graph_of("0>3 1>3 3>2 1>0", 4).block([3, 2])
    assert (block.parent_nodes.tolist(), block.num_targets) == ([3, 2, 0, 1], 2)
    assert pairs(block) == [(2, 0), (3, 0), (0, 1)]


@pytest.mark.parametrize(
    ("cut", "message"),
    [
        (lambda graph: graph.subgraph([0, 0]), "nodes lists 0 more than once"),
        (lambda graph: graph.block([5]), r"targets\[0\] is 5"),
        (lambda graph: graph.block([0], edges=[0]), "edge 0 does not end at one of the targets"),
        (lambda graph: ew.Graph.batch([graph.block([0])]), "needs a whole graph"),
    ],
)
def test_bad_selections_are_named(cut, message):
    with pytest.raises(ValueError, match=message):
        cut(graph_of("0-1", 2))


def test_graphs_without_edges_share_no_cache():
    empty = torch.empty(0, dtype=torch.int32)
    assert ew.Graph(empty, empty, 2).with_self_loops().num_edges == 2
    graph = ew.Graph(empty, empty, 2, graph_index=[0, 1])
    assert graph.with_self_loops().num_graphs == 2


@pytest.mark.parametrize("loops", [False, True])
@pytest.mark.parametrize(("size", "count"), [(4, 3), (1, 2), (0, 2), (3, 0)])
def test_complete_graphs(size, count, loops):
    graph = ew.Graph.complete(size, count, loops=loops)
    nodes = range(size * count)
    expected = [
        (v, u) for u in nodes for v in nodes if u // size == v // size and (loops or u != v)
    ]
    assert list(zip(graph.source.tolist(), graph.target.tolist(), strict=True)) == expected
    assert (graph.num_graphs, graph.graph_index.tolist()) == (count, [u // size for u in nodes])
