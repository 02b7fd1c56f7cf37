"""What the literature proves that these layers can and cannot do."""

import itertools

import networkx
import pytest
import torch
from torch.nn import functional

import edgewise as ew
from edgewise.tasks.recipes import MODELS
from tests.helpers import GRAPHS, assert_close, smooth_mlp


def test_a_graph_network_without_graph_features_is_an_interaction_network():
    graph, modules = GRAPHS["hubs"](), (smooth_mlp(11, 5), smooth_mlp(9, 2))
    x, edge_x = torch.randn(graph.num_nodes, 4), torch.randn(graph.num_edges, 3)
    expected = ew.nn.InteractionNetwork(*modules)(graph, x, edge_x)
    assert_close(ew.nn.GraphNetwork(*modules)(graph, x, edge_x).x, expected)


def test_monet_on_pixel_offsets_is_an_oriented_filter():
    image, sobel = torch.randn(5, 6), torch.tensor([[1.0, 0, -1], [2, 0, -2], [1, 0, -1]])
    places = torch.cartesian_prod(torch.arange(5.0), torch.arange(6.0))
    target, source = ((places[:, None] - places).abs().amax(2) <= 1).nonzero().T
    layer = ew.nn.MoNet(1, 1, kernels=9, bias=False).requires_grad_(False)
    layer.mean.copy_(torch.cartesian_prod(*[torch.arange(-1.0, 2)] * 2))
    layer.inverse_sigma.fill_(10)
    layer.linear.weight.copy_(sobel.view(9, 1))
    out = layer(ew.Graph(source, target, 30), image.view(30, 1), places[source] - places[target])
    assert_close(out.view(1, 5, 6), functional.conv2d(image[None], sobel[None, None], padding=1))


@pytest.mark.parametrize("seed", range(5))
def test_gat_ranks_senders_alike_for_all_receivers_and_gatv2_does_not(seed):
    torch.manual_seed(seed)
    target, source = torch.cartesian_prod(torch.arange(12), torch.arange(12)).T
    graph, x = ew.Graph(source, target, 12), torch.randn(12, 8)

    def rankings(layer):
        return len(layer.attention(graph, x).view(12, 12).argsort(1).unique(dim=0))

    assert rankings(ew.nn.GAT(8, 8)) == 1
    assert rankings(ew.nn.GATv2(8, 8)) > 6


def two_copies(graph):
    return networkx.disjoint_union(graph, graph)


def decalin_and_bicyclopentyl():
    decalin, bicyclopentyl = networkx.cycle_graph(10), two_copies(networkx.cycle_graph(5))
    decalin.add_edge(0, 5)
    bicyclopentyl.add_edge(0, 5)
    return decalin, bicyclopentyl


HEXAGON_AND_TRIANGLES = networkx.cycle_graph(6), two_copies(networkx.cycle_graph(3))
PATH_AND_STAR = networkx.path_graph(4), networkx.star_graph(3)


def gap(pair, layer, **options):
    """The largest difference that a few random models find, relative to their results."""
    graph, gaps = ew.Graph.batch(map(ew.Graph.from_networkx, pair)), []
    for _ in range(3):
        model = ew.models.GraphModel(layer, 1, 8, 4, 3, **options).double().eval()
        for parameter in model.parameters():
            torch.nn.init.normal_(parameter, std=0.5)
        first, second = model(graph, torch.ones(graph.num_nodes, 1).double()).detach()
        gaps.append(float((first - second).norm() / first.norm()))
    return max(gaps)


@pytest.mark.parametrize("layer", MODELS)
def test_no_layer_separates_what_wl_cannot(layer):
    for pair in HEXAGON_AND_TRIANGLES, decalin_and_bicyclopentyl():
        assert ew.wl.classes(map(ew.Graph.from_networkx, pair)).tolist() == [0, 0]
        assert not networkx.is_isomorphic(*pair)
        assert gap(pair, layer) < 1e-10


def test_sums_separate_what_wl_can_and_means_need_not():
    assert gap(PATH_AND_STAR, "gin") > 1e-3
    assert gap(PATH_AND_STAR, "sage") < 1e-10


def test_a_solved_lambda_max_sees_more_than_wl():
    pair = decalin_and_bicyclopentyl()
    assert gap(pair, "chebyshev", layer_options={"lambda_max": "solve"}) > 1e-5


def test_gin_separates_all_small_graphs_that_wl_does():
    graphs = [ew.Graph.from_networkx(g) for g in networkx.graph_atlas_g() if len(g) == 6]
    batch, classes = ew.Graph.batch(graphs), ew.wl.classes(graphs)
    model = ew.models.GraphModel("gin", 1, 32, 8, 5).double().eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    out = model(batch, torch.ones(batch.num_nodes, 1).double()).detach()
    for one, other in itertools.combinations(range(len(graphs)), 2):
        assert torch.allclose(out[one], out[other], rtol=1e-11) == (classes[one] == classes[other])
