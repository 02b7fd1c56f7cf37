"""Layers of one feature, with weights 1 and bias 0, on graphs small enough to work by hand."""

import itertools
import math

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


def test_sgc_keeps_nothing_from_earlier_features():
    layer, graph = unit(ew.nn.SGC(1, 1)), graph_of("0-1", 2)
    layer(graph, column(1, 3))
    assert_close(layer(graph, column(10, 30)), column(20, 20))


def first_chebyshev_term():
    layer = unit(ew.nn.Chebyshev(1, 1, 1, lambda_max="solve"))
    torch.nn.init.zeros_(layer.linears[0].weight)
    return layer


@pytest.mark.parametrize("others", [[], ["hubs"], ["no edges", "no nodes"]])
def test_chebyshev_solves_each_graph_alone(others):
    graph = ew.Graph.batch([*(GRAPHS[name]() for name in others), graph_of("0-1 1-2 2-0", 3)])
    x = torch.cat([torch.randn(graph.num_nodes - 3, 1), column(1, 0, 0)])
    assert_close(first_chebyshev_term()(graph, x)[-3:], column(1 / 3, -2 / 3, -2 / 3))


@pytest.mark.parametrize(("text", "size", "sign"), [("", 1, 1), ("", 300, 1), ("0>0", 1, -1)])
def test_chebyshev_solves_graphs_without_neighbours(text, size, sign):
    x = torch.randn(size, 1)
    assert_close(first_chebyshev_term()(graph_of(text, size), x), sign * x)


@pytest.mark.parametrize("copies", [1, 3])
def test_diffpool_losses_of_a_uniform_assignment(copies):
    layer = ew.nn.DiffPool(lambda _, x: x, lambda _, x: 0 * x)
    out = layer(ew.Graph.batch([graph_of("0-1", 2)] * copies), torch.ones(2 * copies, 2))
    assert_close(torch.stack([out.link_loss, out.entropy_loss]), [1, math.log(2)])


def test_monet_with_one_unit_gaussian():
    layer = unit(ew.nn.MoNet(1, 1, kernels=1, coordinate_dim=1))
    torch.nn.init.zeros_(layer.mean)
    assert_close(layer(graph_of("1>0 2>0", 3), column(9, 1, 1), column(0, 1)), column(1.6065, 0, 0))


def test_a_graph_network_delivers_edge_values_to_targets():
    block = ew.nn.GraphNetwork(node_update=torch.nn.Identity())
    assert_close(block(graph_of("0>1", 2), edge_x=column(5)).x, column(0, 5))


def test_a_solved_lambda_max_refuses_a_second_derivative():
    weight = torch.ones(2, requires_grad=True)
    out = first_chebyshev_term()(graph_of("0-1", 2), column(1, 0), weight)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(out.sum(), weight, create_graph=True)


def test_a_compiled_message_gets_its_inputs_joined():
    message = torch.compile(unit(torch.nn.Linear(2, 1)), backend="eager")
    assert_close(ew.nn.MessagePassing(message)(graph_of("0>1", 2), column(1, 10)), column(0, 11))


def test_inputs_that_cannot_be_joined_are_named():
    with pytest.raises(ValueError, match=r"edge_x\[:, None\]"):
        ew.nn.MessagePassing(torch.nn.Linear(3, 1))(
            graph_of("0>1", 2), column(1, 10), torch.ones(1)
        )
