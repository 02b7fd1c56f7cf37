"""The five properties that every layer and model has in eval mode."""

import copy

import pytest
import torch
from torch.nn.utils import prune

import edgewise as ew
from edgewise import nn
from tests.helpers import GRAPHS, assert_close, random_graph
from tests.nn.catalogue import (
    FAR_REACHING,
    IN,
    MODULES,
    ONE_HOP,
    OUT,
    TRACED,
    features,
    gradients,
    outputs_and_gradients,
)


def test_every_layer_is_held_to_the_properties():
    held = {type(part) for make in MODULES.values() for part in make().modules()}
    layers = {getattr(nn, name) for name in nn.__all__} - {nn.Coarsened, nn.GraphState}
    assert layers <= held


def test_renumbering_only_reorders_the_output(module):
    graph = GRAPHS["hubs"]()
    x, new_number = features(graph), torch.randperm(graph.num_nodes)
    order = torch.randperm(graph.num_edges)
    ends = new_number[graph.source][order], new_number[graph.target][order]
    out = module(ew.Graph(*ends, graph.num_nodes), x[new_number.argsort()])
    assert_close(out[new_number], module(graph, x))


def test_a_batch_equals_its_graphs(module):
    graphs = [make() for make in GRAPHS.values()] * 2
    xs = [features(graph) for graph in graphs]
    assert_close(
        module(ew.Graph.batch(graphs), torch.cat(xs)), torch.cat([*map(module, graphs, xs)])
    )


def test_back_ends_agree(module, kernel_device):
    graph, module = GRAPHS["loops and repeats"]().to(kernel_device), module.to(kernel_device)
    x = features(graph)
    with ew.backend("reference"):
        expected = outputs_and_gradients(module, graph, x)
    for actual, wanted in zip(outputs_and_gradients(module, graph, x), expected, strict=True):
        assert_close(actual, wanted)


def test_earlier_calls_change_nothing(module):
    untouched, graph = copy.deepcopy(module), random_graph(9, 20)
    x = features(graph)
    module(random_graph(9, 20, seed=1), features(graph))
    copy.deepcopy(module).float()(graph, features(graph).float())
    module(graph, features(graph))
    assert torch.equal(module(graph, x), untouched(random_graph(9, 20), x))


@pytest.mark.parametrize("module", FAR_REACHING, indirect=True)
def test_layers_that_reach_past_a_block_refuse_it(module):
    block = random_graph(9, 20).block([0, 1])
    with pytest.raises(ValueError, match="needs a whole graph"):
        module(block, features(block))


@pytest.mark.parametrize(
    ("module", "device"),
    # Triton's interpreter is slow, so it gets one layer of each kind.
    [
        (m, b)
        for m in ONE_HOP
        for b in ("reference", "numba", "triton")
        if b != "triton" or m in TRACED
    ],
    indirect=True,
)
def test_blocks_with_all_neighbours_equal_the_whole_graph(module, device):
    graph, module = random_graph(40, 70).to(device), module.to(device)
    x, targets = features(graph).requires_grad_(), torch.tensor([7, 3, 30, 21], device=device)
    blocks, nodes = [], targets
    for _ in getattr(module, "layers", [module]):
        blocks.insert(0, graph.block(nodes))
        nodes = blocks[0].parent_nodes
    out = module(blocks if hasattr(module, "layers") else blocks[0], x[nodes])
    expected = module(graph, x)[targets]
    assert_close(out, expected)
    assert_close(*(torch.autograd.grad(result.sin().sum(), x)[0] for result in (out, expected)))


@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
def test_sparse_features_equal_dense_ones(module, layout):
    graph = GRAPHS["hubs"]()
    x = features(graph) * (torch.rand(graph.num_nodes, IN) < 0.4)
    outs = module(graph, x.to_sparse(layout=layout)), module(graph, x)
    assert_close(*outs)
    grads = [gradients(out, module) for out in outs]
    for sparse, dense in zip(*grads, strict=True):
        assert_close(sparse, dense)


def test_the_output_may_be_changed_in_place(module):
    graph = GRAPHS["hubs"]()
    x = features(graph).requires_grad_()
    outs = module(graph, x).relu_(), module(graph, x).relu()
    assert_close(*(torch.autograd.grad(out.sum(), x)[0] for out in outs))


def test_hooks_on_linear_maps_run(module):
    """Pruning sets `weight` in a hook."""
    graph, pruned = GRAPHS["hubs"](), copy.deepcopy(module)
    for plain, hooked in zip(module.modules(), pruned.modules(), strict=True):
        if isinstance(plain, torch.nn.Linear):
            prune.identity(hooked, "weight")
            for weight in plain.weight, hooked.weight_orig:
                weight.data *= 0.5
    x = features(graph)
    assert_close(pruned(graph, x), module(graph, x))


@pytest.mark.parametrize("layer", ew.models.LAYERS)
def test_large_inputs_agree_with_the_reference(layer):
    """Large enough for several threads, and for the dense kernels."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    module = ew.models.NodeModel(layer, IN, 64, OUT, activation="tanh").to(device, torch.float64)
    graph = random_graph(4000, 20_000).to(device)
    x = features(graph)
    with ew.backend("reference"):
        expected = outputs_and_gradients(module, graph, x)
    for actual, wanted in zip(outputs_and_gradients(module, graph, x), expected, strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize(
    "layer", ["gcn", "sage", "gin", "gat", "gatv2", "sgc", "chebyshev", "monet"]
)
def test_pygs_order_of_arguments_is_named(layer):
    with pytest.raises(TypeError, match="pass it before x"):
        ew.models.NodeModel(layer, IN, 6, OUT)(torch.ones(3, IN), torch.zeros(2, 4).long())
