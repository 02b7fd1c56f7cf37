"""The five properties that every layer and model has in eval mode."""

import copy
import pickle
from functools import partial

import pytest
import torch
from torch.nn.utils import prune

import edgewise as ew
from edgewise import nn, ops
from tests.helpers import GRAPHS, assert_close, random_graph
from tests.helpers import smooth_mlp as mlp

IN, OUT = 5, 6


class Adapted(torch.nn.Module):
    """Gives any layer the form `(graph, x)` to a row per node."""

    def __init__(self, layer, call):
        super().__init__()
        self.layer, self.call = layer, call

    def forward(self, graph, x):
        return self.call(self.layer, graph, x)


def edge_features(graph, x):
    x = ops.dense(x)
    return (x[graph.source, :2] - 2 * x[graph.target, 1:3]).sin()


def with_edges(layer, graph, x):
    return layer(graph, x, edge_features(graph, x))


def per_graph(layer, graph, x):
    return ew.unpool(graph, layer(graph, x))


def first_result(layer, graph, x):
    return layer(graph, x)[0]


def nodes_and_graph(layer, graph, x):
    state = layer(graph, x, edge_features(graph, x), ew.pool(graph, ops.dense(x), "mean"))
    return state.x + ew.unpool(graph, state.graph_x)


def clusters(layer, graph, x):
    out = layer(graph, x)
    return ew.unpool(graph, ew.pool(out.graph, ew.aggregate(out.graph, out.x, out.weight), "max"))


def adapted(call, make, *arguments, **options):
    return lambda: Adapted(make(*copy.deepcopy(arguments), **options), call)


def model(layer, **options):
    return partial(ew.models.NodeModel, layer, IN, 6, OUT, 3, 0.5, **options)


def graph_model(layer, **options):
    return adapted(per_graph, ew.models.GraphModel, layer, IN, 6, OUT, 2, 0.5, "batch", **options)


ONE_HOP = {
    "GCN": partial(nn.GCN, IN, OUT),
    "GCN narrowing": partial(nn.GCN, IN, 2),
    "SAGE": partial(nn.SAGE, IN, OUT),
    "SAGE narrowing": partial(nn.SAGE, IN, 2),
    "SAGE pool": partial(nn.SAGE, IN, OUT, "pool"),
    "GIN": lambda: nn.GIN(mlp(IN, OUT), 0.3, learn_epsilon=True),
    "GIN with edges": adapted(with_edges, nn.GIN, mlp(IN, OUT), edge_dim=2, in_dim=IN),
    "GAT": partial(nn.GAT, IN, OUT, 2, 0.5),
    "GAT with edges": adapted(with_edges, nn.GAT, IN, OUT, 2, edge_dim=2),
    "GAT without bias": partial(nn.GAT, IN, OUT, 2, bias=False),
    "bare maximum": lambda: nn.Convolutional(mlp(IN, OUT), reduce="max"),
    "GATv2": partial(nn.GATv2, IN, OUT, 2, 0.5),
    "GATv2 with edges": adapted(with_edges, nn.GATv2, IN, OUT, 2, edge_dim=2, tied=True),
    "DotProductAttention": partial(nn.DotProductAttention, IN, OUT, 2, 0.5),
    "SGC of one hop": partial(nn.SGC, IN, OUT, 1),
    "MultiHop of one hop": partial(nn.MultiHop, IN, 2, 1),
    "Chebyshev of one hop": partial(nn.Chebyshev, IN, OUT, 1, lambda_max=1.5),
    "MoNet": partial(nn.MoNet, IN, OUT),
    "MoNet with coordinates": adapted(with_edges, nn.MoNet, IN, 1),
    "MPNN of one step": adapted(with_edges, nn.MPNN, IN, 2, 1, 3),
    "Convolutional": lambda: nn.Convolutional(mlp(IN, 3), mlp(IN + 3, OUT), "symmetric"),
    "Attentional": adapted(with_edges, nn.Attentional, mlp(2 * IN + 2, 2), mlp(IN, OUT)),
    "MessagePassing": adapted(with_edges, nn.MessagePassing, mlp(2 * IN + 2, OUT), chunk_size=16),
    "InteractionNetwork": lambda: nn.InteractionNetwork(mlp(2 * IN, 3), mlp(IN + 3, OUT)),
    "GraphNetwork": adapted(first_result, nn.GraphNetwork, mlp(2 * IN, 3), mlp(IN + 3, OUT)),
    "gcn model": model("gcn", norm="batch", residual=True),
    "sage model": model("sage", l2_normalize=True),
    "sage-pool model": model("sage-pool", norm="layer"),
    "gin model": model("gin", input_dropout=0.5),
    "gat model": model("gat", heads=2, activation="elu", residual=True),
    "gatv2 model": model("gatv2", heads=2, output_heads=2),
    "mpnn model": model("mpnn"),
    "message-passing model": model("message-passing", residual=True),
}
# These refuse a block.
FAR_REACHING = {
    "SGC": partial(nn.SGC, IN, OUT),
    "MultiHop": partial(nn.MultiHop, IN, OUT),
    "Chebyshev": partial(nn.Chebyshev, IN, 2, 3),
    "Chebyshev solved": partial(nn.Chebyshev, IN, OUT, lambda_max="solve"),
    "MPNN": adapted(with_edges, nn.MPNN, IN, 2, 2, 3),
    "VirtualNode": adapted(first_result, nn.VirtualNode, IN),
    "GraphNetwork with globals": adapted(
        nodes_and_graph,
        nn.GraphNetwork,
        mlp(3 * IN + 2, 3),
        mlp(2 * IN + 3, OUT),
        mlp(OUT + 3 + IN, OUT),
    ),
    "graph-network model": model("graph-network"),
    "virtual node model": model("sage", virtual_node=True),
}
READOUTS = {
    "DeepSets": adapted(per_graph, nn.DeepSets, mlp(IN, 3), mlp(3, OUT), "max"),
    "Set2Set": adapted(per_graph, nn.Set2Set, IN),
    "DiffPool": adapted(clusters, nn.DiffPool, nn.GCN(IN, OUT), nn.SAGE(IN, 2)),
    "gin graph model": graph_model("gin"),
    "mpnn graph model": graph_model("mpnn"),
    "virtual graph model": graph_model("gcn", readout="virtual"),
    "diffpool graph model": graph_model("diffpool", clusters=[3, 2]),
}
MODULES = ONE_HOP | FAR_REACHING | READOUTS


def test_every_layer_is_held_to_the_properties():
    held = {type(part) for make in MODULES.values() for part in make().modules()}
    layers = {getattr(nn, name) for name in nn.__all__} - {nn.Coarsened, nn.GraphState}
    assert layers <= held


@pytest.fixture(params=MODULES)
def module(request):
    module = MODULES[request.param]().double().eval()
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return module


def features(graph):
    return torch.randn(graph.num_nodes, IN, dtype=torch.float64, device=graph.device)


def gradients(out, module, *inputs):
    learnt = (parameter for parameter in module.parameters() if parameter.requires_grad)
    return torch.autograd.grad(out.sin().sum(), [*inputs, *learnt], materialize_grads=True)


def outputs_and_gradients(module, graph, x):
    out = module(graph, x.requires_grad_())
    return [out, *gradients(out, module, x)]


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


@pytest.mark.parametrize("module", ONE_HOP, indirect=True)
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


def test_modules_and_graphs_survive_pickling(module):
    graph = GRAPHS["hubs"]()
    x = features(graph)
    expected = module(graph, x)
    restored, restored_graph = pickle.loads(pickle.dumps((module, graph)))
    assert torch.equal(restored(restored_graph, x), expected)


# One calls SciPy's solver, and the others build a new graph.
BREAK_THE_GRAPH = {"Chebyshev solved", "DiffPool", "diffpool graph model"}


@pytest.mark.parametrize(
    ("module", "whole"),
    [(name, name not in BREAK_THE_GRAPH) for name in MODULES],
    indirect=["module"],
)
def test_modules_compile(module, whole):
    torch.compiler.reset()
    graph = GRAPHS["hubs"]()
    x, compiled = features(graph), torch.compile(module, fullgraph=whole, backend="aot_eager")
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
