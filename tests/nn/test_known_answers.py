"""Layers of one feature, with weights 1 and bias 0, on graphs small enough to work by hand."""

import itertools

import networkx
import pytest
import torch

import edgewise as ew
from tests.helpers import GRAPHS, assert_close, column, graph_of


def unit(layer):
    for name, parameter in layer.named_parameters():
        torch.nn.init.constant_(parameter, 0 if name.endswith("bias") else 1)
    return layer


def test_gcn_keeps_nothing_from_an_earlier_graph():
    layer, x = unit(ew.nn.GCN(1, 1)), column(1, 2, 4)
    layer(graph_of("0-1", 3), x)
    assert_close(layer(graph_of("1-2", 3), x), column(1, 3, 3))


@pytest.mark.parametrize(
    "build",
    [
        lambda: graph_of("0>0 0-1", 2),
        lambda: graph_of("0>0 0>1", 2).to_undirected(),
        lambda: graph_of("0>0 0-1", 2).with_self_loops(),
        lambda: ew.Graph.from_networkx(networkx.Graph([(0, 0), (0, 1)])),
        lambda: ew.Graph.from_scipy([[1, 1], [1, 0]]),
    ],
)
def test_gcn_adds_no_second_loop(build):
    assert_close(unit(ew.nn.GCN(1, 1))(build(), column(1, 0)), column(0.5, 0.5))


def test_gcn_keeps_the_weight_of_a_loop():
    out = unit(ew.nn.GCN(1, 1))(graph_of("0>0 0-1", 2), column(1, 0), torch.tensor([0.0, 1, 1]))
    assert_close(out, column(0, 0.5**0.5))


def test_gcn_names_a_negative_degree():
    with pytest.raises(ValueError, match="node 0 has the negative degree -1"):
        ew.nn.GCN(1, 1)(graph_of("0-1", 2), column(1, 0), torch.tensor([-2.0, -2.0]))


def test_gcn_on_a_block_uses_the_parents_degrees():
    block = graph_of("0-1 1-2", 3).block([0])
    assert_close(unit(ew.nn.GCN(1, 1))(block, column(0, 1, 0)[block.parent_nodes]), [[6**-0.5]])


@pytest.mark.parametrize("text", ["0-1 0-2 0-3 2-3", "0>0 0-1 0-2 0-3 2-3"])
def test_gcn_on_sampled_blocks_is_unbiased(text):
    graph, layer, x = graph_of(text, 4), unit(ew.nn.GCN(1, 1)), column(1, 2, 4, 8)
    weight = torch.rand(graph.num_edges)
    incoming = (graph.target == 0).nonzero()[:, 0].tolist()
    blocks = [graph.block([0], edges, weight) for edges in itertools.combinations(incoming, 2)]
    plain = [layer(block, x[block.parent_nodes]) for block in blocks]
    weighted = [layer(block, x[block.parent_nodes], weight[block.parent_edges]) for block in blocks]
    assert_close(torch.cat(plain).mean(0), layer(graph, x)[0])
    assert_close(torch.cat(weighted).mean(0), layer(graph, x, weight)[0])


def test_gcn_refuses_weights_on_a_block_without_their_degrees():
    with pytest.raises(ValueError, match="parent's weighted degrees"):
        ew.nn.GCN(1, 1)(graph_of("0-1", 2).block([0]), column(1, 2), torch.ones(1))


@pytest.mark.parametrize("make", [ew.nn.GCN, ew.nn.GAT, ew.nn.GATv2])
def test_adding_loops_beforehand_changes_nothing(make):
    layer, whole = make(3, 5), GRAPHS["loops and repeats"]()
    for graph in whole, whole.block([1, 3]):
        x = torch.randn(graph.num_nodes, 3)
        assert_close(layer(graph.with_self_loops(), x), layer(graph, x))


@pytest.mark.parametrize(
    ("aggregator", "expected"), [("mean", (-0.5, 3.5, 4)), ("pool", (1, 6, 4))]
)
def test_sage(aggregator, expected):
    graph, x = graph_of("1>0 0>0 2>1 0>1", 3), column(-1, 2, 4)
    assert_close(unit(ew.nn.SAGE(1, 1, aggregator))(graph, x), column(*expected))


def test_gin_leaves_its_module_as_it_was():
    mlp = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.constant_(mlp.weight, 7)
    assert_close(ew.nn.GIN(mlp, epsilon=0.5)(graph_of("0>1", 2), column(1, 10)), column(10.5, 112))


@pytest.mark.parametrize("make", [ew.nn.GAT, ew.nn.GATv2])
def test_attention_dropout_acts_in_training_only(make):
    layer, graph, x = make(3, 8, heads=2, dropout=0.5), GRAPHS["hubs"](), torch.randn(16, 3)
    assert not torch.equal(layer(graph, x), layer(graph, x))
    assert torch.equal(layer.eval()(graph, x), layer(graph, x))
