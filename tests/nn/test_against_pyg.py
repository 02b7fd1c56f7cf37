"""Each layer beside PyG's, with copied weights, in outputs and all gradients."""

import copy
from functools import partial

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


def gin(in_dim, out_dim, edge_dim=None):
    mlp = torch.nn.Linear(in_dim, out_dim)
    names = {"epsilon": "eps", "mlp.weight": "nn.weight", "mlp.bias": "nn.bias"}
    names |= {"edge.weight": "lin.weight", "edge.bias": "lin.bias"}
    make = partial(pyg.GINEConv, edge_dim=edge_dim) if edge_dim else pyg.GINConv
    ours = ew.nn.GIN(mlp, learn_epsilon=True, edge_dim=edge_dim or 0, in_dim=in_dim)
    return ours, make(copy.deepcopy(mlp), train_eps=True), names


def gat(in_dim, out_dim, average=False, edge_dim=None):
    names = {"linear.weight": "lin.weight", "source_vector": "att_src", "target_vector": "att_dst"}
    names |= {"edge.weight": "lin_edge.weight", "edge_vector": "att_edge", "bias": "bias"}
    width = out_dim if average else out_dim // 3
    theirs = pyg.GATConv(in_dim, width, 3, not average, edge_dim=edge_dim, fill_value=0.0)
    return (
        ew.nn.GAT(in_dim, out_dim, 3, average_heads=average, edge_dim=edge_dim or 0),
        theirs,
        names,
    )


def gatv2(in_dim, out_dim, edge_dim=None):
    theirs = pyg.GATv2Conv(in_dim, out_dim // 3, 3, edge_dim=edge_dim, fill_value=0.0)
    torch.nn.init.zeros_(theirs.lin_l.bias)  # the paper's message has no bias
    names = {"source.weight": "lin_l.weight", "target.weight": "lin_r.weight", "vector": "att"}
    names |= {"score_bias": "lin_r.bias", "bias": "bias", "edge.weight": "lin_edge.weight"}
    return ew.nn.GATv2(in_dim, out_dim, 3, edge_dim=edge_dim or 0), theirs, names


def tied_gatv2(in_dim, out_dim):
    theirs = pyg.GATv2Conv(in_dim, out_dim // 3, 3, bias=False, share_weights=True)
    names = {"source.weight": "lin_l.weight", "vector": "att"}
    return ew.nn.GATv2(in_dim, out_dim, 3, tied=True, bias=False), theirs, names


def sgc(in_dim, out_dim):
    names = {"linear.weight": "lin.weight", "linear.bias": "lin.bias"}
    return ew.nn.SGC(in_dim, out_dim), pyg.SGConv(in_dim, out_dim, 2), names


POLYNOMIAL = {f"linears.{k}.weight": f"lins.{k}.weight" for k in range(4)} | {
    "linears.0.bias": "bias"
}


def dot_product(in_dim, out_dim):
    theirs = pyg.TransformerConv(in_dim, out_dim // 3, 3, bias=False, root_weight=False)
    names = {f"{name}.weight": f"lin_{name}.weight" for name in ("query", "key", "value")}
    return ew.nn.DotProductAttention(in_dim, out_dim, 3, bias=False), theirs, names


def edge_conv(in_dim, out_dim):
    linear = torch.nn.Linear(2 * in_dim, out_dim)

    class Message(torch.nn.Module):
        def forward(self, own, other):
            return self.linear(torch.cat([own, other - own], dim=1))

    message = Message()
    message.linear = copy.deepcopy(linear)
    names = {f"message.linear.{name}": f"nn.{name}" for name in ("weight", "bias")}
    return ew.nn.MessagePassing(message, reduce="max", chunk_size=9), pyg.EdgeConv(linear), names


PAIRS = {
    "gcn": gcn,
    "weighted gcn": gcn,
    "sage": sage,
    "sage pool": partial(sage, pool=True),
    "gin": gin,
    "gin with edge_x": partial(gin, edge_dim=3),
    "gat": gat,
    "averaged gat": partial(gat, average=True),
    "gat with edge_x": partial(gat, edge_dim=3),
    "gatv2": gatv2,
    "gatv2 with edge_x": partial(gatv2, edge_dim=3),
    "tied gatv2": tied_gatv2,
    "weighted sgc": sgc,
    "weighted multi-hop": lambda *w: (ew.nn.MultiHop(*w, 3), pyg.TAGConv(*w, 3), POLYNOMIAL),
    "chebyshev": lambda *w: (ew.nn.Chebyshev(*w, 3), pyg.ChebConv(*w, 4), POLYNOMIAL),
    "dot product": dot_product,
    "edge conv": edge_conv,
}


def copied(name, widths, dtype):
    ours, theirs, names = PAIRS[name](*widths)
    ours, theirs = ours.to(dtype), theirs.to(dtype)
    pairs = [(value, theirs.get_parameter(names[key])) for key, value in ours.named_parameters()]
    with torch.no_grad():
        for mine, other in pairs:
            other.copy_(mine.normal_(std=0.4).view_as(other))
    return ours, theirs, pairs


def without_loops(graph):
    keep = graph.source != graph.target
    return ew.Graph(graph.source[keep], graph.target[keep], graph.num_nodes)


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
    if "edge_x" in name or name == "chebyshev":
        # PyG drops these loops, and normalises ChebNet by out-degrees.
        graph = without_loops(graph).to_undirected()
    ours, theirs, pairs = copied(name, widths, dtype)
    x = strided_randn(graph.num_nodes, widths[0], dtype=dtype).requires_grad_()
    extra = [torch.rand(graph.num_edges, dtype=dtype).add(0.1).requires_grad_()] * (
        "weighted" in name
    )
    extra += [torch.randn(graph.num_edges, 3, dtype=dtype).requires_grad_()] * ("edge_x" in name)
    out, expected = ours(graph, x, *extra), theirs(x, graph.to_pyg().edge_index, *extra)
    assert_close(out, expected)
    upstream = torch.randn_like(out)
    grads = [
        torch.autograd.grad(result, [x, *extra, *parameters], upstream, materialize_grads=True)
        for result, parameters in zip((out, expected), zip(*pairs, strict=True), strict=True)
    ]
    for grad, wanted in zip(*grads, strict=True):
        assert_close(grad, wanted.view_as(grad))


@pytest.mark.parametrize("name", ["gat", "gatv2"])
def test_attention_weights_match_in_edge_order(name):
    graph = without_loops(GRAPHS["hubs"]())
    ours, theirs, _ = copied(name, (7, 15), torch.float64)
    x = torch.randn(graph.num_nodes, 7, dtype=torch.float64)
    _, (_, expected) = theirs(x, graph.to_pyg().edge_index, return_attention_weights=True)
    assert_close(ours.attention(graph, x), expected[: graph.num_edges])
    assert_close(ours.attention(graph.with_self_loops(), x), expected)


def check_with(ours, theirs, weights, run_theirs, *inputs):
    """For layers whose parameters are laid out differently: `weights` gives PyG's from ours."""
    graph, ours = GRAPHS["hubs"](), ours.double()
    leaves = [*(x.double().requires_grad_() for x in inputs), *ours.parameters()]
    inputs = leaves[: len(inputs)]
    conv = partial(torch.func.functional_call, theirs.double(), weights(ours))
    outs = ours(graph, *inputs), run_theirs(conv, graph.to_pyg().edge_index, *inputs)
    assert_close(*outs)
    grads = (torch.autograd.grad(out.sin().sum(), leaves, materialize_grads=True) for out in outs)
    for grad, wanted in zip(*grads, strict=True):
        assert_close(grad, wanted)


def test_monet_matches():
    def weights(ours):
        return {
            "g": ours.linear.weight.T,
            "mu": ours.mean,
            "sigma": 1 / ours.inverse_sigma,
            "bias": ours.bias,
        }

    ours, theirs = ew.nn.MoNet(7, 5), pyg.GMMConv(7, 5, 2, 3, aggr="add", root_weight=False)
    theirs.root = None  # which PyG forgets
    inputs = torch.randn(16, 7), torch.randn(150, 2)
    check_with(ours, theirs, weights, lambda conv, ends, x, e: conv((x, ends, e)), *inputs)


def test_mpnn_matches():
    def weights(ours):
        first = {f"nn.0.{name}": value for name, value in ours.edge.named_parameters()}
        flat = ours.matrices.flatten(1)
        return first | {"nn.2.weight": flat[:-1].T, "nn.2.bias": flat[-1]}

    def steps(conv, ends, h, edge_x):
        for _ in range(3):
            h = ours.gru(conv((h, ends, edge_x)), h)
        return h

    network = torch.nn.Sequential(torch.nn.Linear(3, 32), torch.nn.ReLU(), torch.nn.Linear(32, 49))
    ours, theirs = ew.nn.MPNN(7, 3), pyg.NNConv(7, 7, network, root_weight=False, bias=False)
    check_with(ours, theirs, weights, steps, torch.randn(16, 7), torch.randn(150, 3))


def test_set2set_matches():
    def weights(ours):
        return {f"lstm.{name}_l0": value for name, value in ours.lstm.named_parameters()}

    layers = ew.nn.Set2Set(7), pyg.Set2Set(7, 3)
    check_with(*layers, weights, lambda conv, _, x: conv((x,)), torch.randn(16, 7))


def test_diffpool_matches():
    """PyG adds 1e-15 inside the entropy's logarithm, and has one norm for a whole batch."""
    graph, x = GRAPHS["hubs"](), torch.randn(16, 7, dtype=torch.float64, requires_grad=True)
    ours = ew.nn.DiffPool(lambda _, x: x[:, :4], lambda _, x: x[:, 4:])(graph, x)
    matrix = torch.from_numpy(graph.to_scipy().toarray().T).double()
    theirs = pyg.dense_diff_pool(x[:, :4], matrix, x[:, 4:], normalize=False)
    for pair in zip((ours.x, ours.weight, ours.link_loss, ours.entropy_loss), theirs, strict=True):
        assert_close(pair[0], pair[1].view_as(pair[0]))
        assert_close(*(torch.autograd.grad(t.sin().sum(), x, retain_graph=True)[0] for t in pair))
