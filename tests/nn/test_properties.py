"""The five properties that every layer and model has in eval mode."""

import copy
import pickle
from functools import partial

import pytest
import torch

import edgewise as ew
from tests.helpers import GRAPHS, assert_close, random_graph

IN, OUT = 5, 6


def mlp():
    return torch.nn.Sequential(torch.nn.Linear(IN, 7), torch.nn.Tanh(), torch.nn.Linear(7, OUT))


def model(layer, **options):
    return partial(ew.models.NodeModel, layer, IN, 6, OUT, 3, 0.5, **options)


MODULES = {
    "GCN": partial(ew.nn.GCN, IN, OUT),
    "GCN narrowing": partial(ew.nn.GCN, IN, 2),
    "SAGE": partial(ew.nn.SAGE, IN, OUT),
    "SAGE narrowing": partial(ew.nn.SAGE, IN, 2),
    "SAGE pool": partial(ew.nn.SAGE, IN, OUT, "pool"),
    "GIN": lambda: ew.nn.GIN(mlp(), 0.3, learn_epsilon=True),
    "GAT": partial(ew.nn.GAT, IN, OUT, 2, 0.5),
    "GATv2": partial(ew.nn.GATv2, IN, OUT, 2, 0.5),
    "gcn model": model("gcn", norm="batch", residual=True),
    "sage model": model("sage", l2_normalize=True),
    "sage-pool model": model("sage-pool", norm="layer"),
    "gin model": model("gin", input_dropout=0.5),
    "gat model": model("gat", heads=2, activation="elu", residual=True),
    "gatv2 model": model("gatv2", heads=2, output_heads=2),
}


@pytest.fixture(params=MODULES)
def module(request):
    module = MODULES[request.param]().double().eval()
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return module


def features(graph):
    return torch.randn(graph.num_nodes, IN, dtype=torch.float64, device=graph.device)


def outputs_and_gradients(module, graph, x):
    out = module(graph, x.requires_grad_())
    return [out, *torch.autograd.grad(out.sin().sum(), [x, *module.parameters()])]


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
    grads = [torch.autograd.grad(out.sin().sum(), module.parameters()) for out in outs]
    for sparse, dense in zip(*grads, strict=True):
        assert_close(sparse, dense)


def test_the_output_may_be_changed_in_place(module):
    graph = GRAPHS["hubs"]()
    x = features(graph).requires_grad_()
    outs = module(graph, x).relu_(), module(graph, x).relu()
    assert_close(*(torch.autograd.grad(out.sum(), x)[0] for out in outs))


def test_modules_and_graphs_survive_pickling(module):
    graph = GRAPHS["hubs"]()
    x = features(graph)
    expected = module(graph, x)
    restored, restored_graph = pickle.loads(pickle.dumps((module, graph)))
    assert torch.equal(restored(restored_graph, x), expected)


def test_modules_compile_whole(module):
    torch.compiler.reset()
    graph = GRAPHS["hubs"]()
    x, compiled = features(graph), torch.compile(module, fullgraph=True, backend="aot_eager")
    results = outputs_and_gradients(compiled, graph, x), outputs_and_gradients(module, graph, x)
    for actual, expected in zip(*results, strict=True):
        assert_close(actual, expected)


def test_autocast_comes_close_to_float32(module):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    graph, module = random_graph(9, 20).to(device), module.to(device, torch.float32)
    x = features(graph).float()
    with torch.autocast(device, torch.bfloat16):
        out = module(graph, x.requires_grad_())
    assert_close(out, module(graph, x), tolerance=0.2)
    assert torch.autograd.grad(out.sum(), x)[0].isfinite().all()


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
