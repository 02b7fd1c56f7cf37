import pytest
import torch

import edgewise as ew
from tests import formulas
from tests.helpers import GRAPHS, allocated_bytes, assert_close, random_graph


def test_gin_reads_out_the_input_and_every_layer():
    graph, x = GRAPHS["hubs"](), torch.randn(16, 3)
    model, states = ew.models.GraphModel("gin", 3, 5, 2).eval(), [x]
    for layer in model.body.stack.layers:
        states.append(layer.mlp(states[-1] + formulas.aggregate(graph, states[-1])).relu())
    assert_close(model(graph, x), model.head(torch.cat(states, dim=1).sum(0, keepdim=True)))


def test_a_virtual_node_reaches_where_no_edge_does():
    x = torch.randn(2, 3, requires_grad=True)
    for is_virtual in False, True:
        model = ew.models.NodeModel("gcn", 3, 8, 1, virtual_node=is_virtual)
        (grad,) = torch.autograd.grad(model(ew.Graph([], [], 2), x)[0], x)
        assert grad[1].any() == is_virtual


def test_diffpool_adds_both_losses_of_every_level():
    graph, found = GRAPHS["hubs"](), []
    model = ew.models.GraphModel("diffpool", 3, 5, 2, clusters=[4, 2], entropy_weight=3)
    for level in model.body.levels:
        level.register_forward_hook(lambda _, __, out: found.append(out))
    loss = model.with_side_loss(graph, torch.randn(16, 3))[1]
    assert [out.graph.num_nodes for out in found] == [4, 2]
    assert_close(loss, sum(out.link_loss + 3 * out.entropy_loss for out in found))


def test_diffpool_neither_squares_nor_pads_to_the_largest_graph():
    graph = ew.Graph.batch([random_graph(4000, 8000), *[random_graph(5, 8)] * 200])
    model, x = ew.models.GraphModel("diffpool", 8, 8, 2, clusters=4), torch.randn(5000, 8)
    cost = allocated_bytes(lambda: sum(map(torch.sum, model.with_side_loss(graph, x))).backward())
    assert cost < 201 * 4000 * 4 * 4 / 2


@pytest.mark.parametrize(
    ("layer", "options", "message"),
    [
        ("pool", {}, "unknown layer 'pool'.*'diffpool'"),
        ("gcn", {"readout": "median"}, "unknown readout 'median'"),
        ("gcn", {"edge_dim": 2}, "reads no edge features"),
        ("diffpool", {"edge_dim": 2}, "'diffpool' reads no edge features"),
        ("diffpool", {"readout": "mean"}, "no option 'readout'"),
        ("gin", {"clusters": 3}, "no option 'clusters'"),
        ("diffpool", {"clusters": 0}, "clusters must be"),
    ],
)
def test_bad_options_are_named(layer, options, message):
    with pytest.raises(ValueError, match=message):
        ew.models.GraphModel(layer, 3, 4, 2, **options)
