"""Each layer beside PyG's, with copied weights, in outputs and all gradients."""

import copy

import pytest
import torch

import edgewise as ew
from tests.helpers import GRAPHS, assert_close, strided_randn

pyg = pytest.importorskip("torch_geometric.nn")


def gcn(in_dim, out_dim):
    names = {"linear.weight": "lin.weight", "linear.bias": "bias"}
    return ew.nn.GCN(in_dim, out_dim), pyg.GCNConv(in_dim, out_dim), names


def sage(in_dim, out_dim, pool=False):
    names = {
        "own.weight": "lin_r.weight",
        "own.bias": "lin_l.bias",
        "neighbours.weight": "lin_l.weight",
    }
    if pool:
        names |= {"pool.weight": "lin.weight", "pool.bias": "lin.bias"}
    theirs = pyg.SAGEConv(in_dim, out_dim, "max" if pool else "mean", project=pool)
    return ew.nn.SAGE(in_dim, out_dim, "pool" if pool else "mean"), theirs, names


def gin(in_dim, out_dim):
    mlp = torch.nn.Linear(in_dim, out_dim)
    names = {"epsilon": "eps", "mlp.weight": "nn.weight", "mlp.bias": "nn.bias"}
    return (
        ew.nn.GIN(mlp, learn_epsilon=True),
        pyg.GINConv(copy.deepcopy(mlp), train_eps=True),
        names,
    )


def gat(in_dim, out_dim, average=False):
    names = {"linear.weight": "lin.weight", "source_vector": "att_src", "target_vector": "att_dst"}
    theirs = pyg.GATConv(in_dim, out_dim if average else out_dim // 3, 3, concat=not average)
    return ew.nn.GAT(in_dim, out_dim, 3, average_heads=average), theirs, names | {"bias": "bias"}


def gatv2(in_dim, out_dim):
    theirs = pyg.GATv2Conv(in_dim, out_dim // 3, 3)
    torch.nn.init.zeros_(theirs.lin_l.bias)  # the paper's message has no bias
    names = {"source.weight": "lin_l.weight", "target.weight": "lin_r.weight", "vector": "att"}
    return (
        ew.nn.GATv2(in_dim, out_dim, 3),
        theirs,
        names | {"score_bias": "lin_r.bias", "bias": "bias"},
    )


PAIRS = {
    "gcn": gcn,
    "weighted gcn": gcn,
    "sage": sage,
    "sage pool": lambda *widths: sage(*widths, pool=True),
    "gin": gin,
    "gat": gat,
    "averaged gat": lambda *widths: gat(*widths, average=True),
    "gatv2": gatv2,
}


def copied(name, widths, dtype):
    ours, theirs, names = PAIRS[name](*widths)
    ours, theirs = ours.to(dtype), theirs.to(dtype)
    pairs = [(value, theirs.get_parameter(names[key])) for key, value in ours.named_parameters()]
    with torch.no_grad():
        for mine, other in pairs:
            other.copy_(mine.normal_(std=0.4).view_as(other))
    return ours, theirs, pairs


def without_repeated_loops(graph):
    """PyG merges those, where here each counts."""
    source, target = graph.source, graph.target
    loops = source[source == target].unique()
    ends = [torch.cat([end[source != target], loops]) for end in (source, target)]
    return ew.Graph(*ends, graph.num_nodes)


@pytest.mark.parametrize(("widths", "dtype"), [((7, 15), torch.float32), ((37, 15), torch.float64)])
@pytest.mark.parametrize("graph_name", ["no edges", "loops and repeats", "hubs"])
@pytest.mark.parametrize("name", PAIRS)
def test_layers_match(name, graph_name, widths, dtype):
    graph = without_repeated_loops(GRAPHS[graph_name]())
    ours, theirs, pairs = copied(name, widths, dtype)
    x = strided_randn(graph.num_nodes, widths[0], dtype=dtype).requires_grad_()
    weight = [torch.rand(graph.num_edges, dtype=dtype).add(0.1).requires_grad_()] * (
        "weighted" in name
    )
    out, expected = ours(graph, x, *weight), theirs(x, graph.to_pyg().edge_index, *weight)
    assert_close(out, expected)
    upstream = torch.randn_like(out)
    grads = [
        torch.autograd.grad(result, [x, *weight, *parameters], upstream, materialize_grads=True)
        for result, parameters in zip((out, expected), zip(*pairs, strict=True), strict=True)
    ]
    for grad, wanted in zip(*grads, strict=True):
        assert_close(grad, wanted.view_as(grad))


@pytest.mark.parametrize("name", ["gat", "gatv2"])
def test_attention_weights_match_in_edge_order(name):
    full = GRAPHS["hubs"]()
    keep = full.source != full.target
    graph = ew.Graph(full.source[keep], full.target[keep], full.num_nodes)
    ours, theirs, _ = copied(name, (7, 15), torch.float64)
    x = torch.randn(graph.num_nodes, 7, dtype=torch.float64)
    _, (_, expected) = theirs(x, graph.to_pyg().edge_index, return_attention_weights=True)
    assert_close(ours.attention(graph, x), expected[: graph.num_edges])
    assert_close(ours.attention(graph.with_self_loops(), x), expected)
