import pytest
import torch
from torch.nn import functional

import edgewise as ew
from tests import formulas
from tests.helpers import GRAPHS, assert_close


def test_layers_have_norm_and_activation_between_them_and_none_after():
    graph, x = GRAPHS["hubs"](), torch.randn(16, 3)
    model = ew.models.NodeModel("gcn", 3, 5, 2, depth=3, norm="layer", residual=True)

    def convolve(depth, h):
        return formulas.propagate(graph, h) @ model.layers[depth].linear.weight.T

    first = functional.layer_norm(convolve(0, x) + x @ model.skips[0].weight.T, [5]).relu()
    second = functional.layer_norm(convolve(1, first) + first, [5]).relu()
    assert_close(model(graph, x), convolve(2, second))


def test_the_l2_norm_follows_the_activation():
    graph, x = GRAPHS["hubs"](), torch.randn(16, 3)
    model = ew.models.NodeModel("sage", 3, 9, 2, l2_normalize=True)
    hidden = model.layers[0](graph, x).relu()
    assert_close(model(graph, x), model.layers[1](graph, hidden / hidden.norm(dim=1, keepdim=True)))


@pytest.mark.parametrize("option", ["dropout", "input_dropout"])
def test_dropout_acts_in_training_only(option):
    graph, x = GRAPHS["hubs"](), torch.randn(16, 3)
    model = ew.models.NodeModel("gcn", 3, 9, 2, **{option: 0.5})
    assert not torch.equal(model(graph, x), model(graph, x))
    assert torch.equal(model.eval()(graph, x), model(graph, x))


@pytest.mark.parametrize(
    ("layer", "options", "message"),
    [
        ("gnc", {}, "unknown layer 'gnc'; choose from 'gcn'"),
        ("gcn", {"norm": "group"}, "unknown norm 'group'"),
        ("gcn", {"depth": 0}, "depth must be an integer of at least 1"),
        ("gcn", {"heads": 2}, "has no heads"),
        ("gcn", {"dropout": 1.5}, "between 0 and 1"),
    ],
)
def test_bad_options_are_named(layer, options, message):
    with pytest.raises(ValueError, match=message):
        ew.models.NodeModel(layer, 3, 4, 2, **options)


def test_bound_sgc_propagates_once(monkeypatch):
    graph, x = GRAPHS["hubs"](), torch.randn(16, 3)
    model = ew.models.NodeModel("sgc", 3, 1, 2, depth=1)
    run, expected = model.bound_to(graph, x), model(graph, x)
    monkeypatch.setattr("edgewise.ops.propagate", None)
    assert_close(run(), expected)


def test_blocks_pick_their_rows_of_the_parents_edge_features():
    graph, x, edge_x = GRAPHS["hubs"](), torch.randn(16, 3), torch.randn(150, 2)
    model, last = ew.models.NodeModel("gat", 3, 4, 2, edge_dim=2), graph.block([9, 1])
    first = graph.block(last.parent_nodes)
    assert_close(
        model([first, last], x[first.parent_nodes], edge_x), model(graph, x, edge_x)[[9, 1]]
    )


def test_edge_features_are_never_taken_for_something_else():
    with pytest.raises(ValueError, match="edge_dim=0, and takes no edge_x"):
        ew.models.NodeModel("monet", 3, 4, 2)(
            GRAPHS["hubs"](), torch.ones(16, 3), torch.ones(150, 2)
        )
