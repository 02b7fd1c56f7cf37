"""What a layer allocates must not depend on the number of edges."""

import pytest
import torch

import edgewise as ew
from tests.helpers import allocated_bytes, random_graph


@pytest.mark.parametrize("layer", ["gcn", "sage", "sage-pool", "gin", "gat", "gatv2"])
def test_nothing_is_allocated_per_edge(layer):
    options = {"heads": 4, "layer_options": {"dropout": 0.5}} if "gat" in layer else {}
    model, x = ew.models.NodeModel(layer, 16, 16, 16, **options), torch.randn(200, 16)

    def cost(graph):
        return allocated_bytes(lambda: model(graph, x).sum().backward())

    few, many = random_graph(200, 100_000), random_graph(200, 200_000)
    assert cost(many) < cost(few) + 50_000
    with ew.backend("reference"):
        assert cost(many) > cost(few) + 100_000 * 16 * 4
