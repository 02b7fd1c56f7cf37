"""Each layer beside its paper's equation on dense matrices, in outputs and all gradients."""

import pytest
import torch
from torch import nn
from torch.nn.functional import leaky_relu

import edgewise as ew
from tests import formulas
from tests.helpers import GRAPHS, assert_close, random_graph, smooth_mlp, strided_randn

IN, EDGE, GLOBAL = 7, 3, 2


@pytest.fixture(params=["no edges", "loops and repeats", "hubs", "batch"])
def graph(request):
    if request.param == "batch":
        return ew.Graph.batch(make() for make in GRAPHS.values())
    return GRAPHS[request.param]()


@pytest.fixture(params=[2, 9], ids=["narrowing", "widening"])
def out_dim(request):
    return request.param


def check(layer, graph, definition, *shapes, run=None):
    """A shape of one dimension is that of positive weights."""
    layer.double()
    for parameter in layer.parameters():
        nn.init.normal_(parameter, std=0.4)
    inputs = [strided_randn(*s) if len(s) > 1 else torch.rand(s).double() + 0.1 for s in shapes]
    leaves = [*(x.requires_grad_() for x in inputs), *layer.parameters()]

    def results(outs):
        outs = outs if isinstance(outs, tuple) else (outs,)
        total = sum(out.sin().sum() for out in outs)
        return [*outs, *torch.autograd.grad(total, leaves, materialize_grads=True)]

    ours, wanted = results((run or layer)(graph, *inputs)), results(definition(*inputs))
    for actual, expected in zip(ours, wanted, strict=True):
        assert_close(actual, expected, 1e-8)


def nodes(graph, width=IN):
    return graph.num_nodes, width


def edges(graph, *width):
    return graph.num_edges, *width


def join(*parts):
    return torch.cat(parts, dim=1)


def into_targets(graph, messages, how="sum"):
    return formulas.reduce_groups(graph.target, graph.num_nodes, messages, how)


def into_graphs(graph, x, how="sum"):
    return formulas.reduce_groups(graph.graph_index, graph.num_graphs, x, how)


def eye(graph):
    return torch.eye(graph.num_nodes, dtype=torch.float64)


def test_sgc(graph, out_dim):
    layer = ew.nn.SGC(IN, out_dim, hops=3)

    def definition(x, weight):
        return layer.linear(formulas.propagate(graph, eye(graph), weight).matrix_power(3) @ x)

    check(layer, graph, definition, nodes(graph), edges(graph))


@pytest.mark.parametrize("normalize", [True, False])
def test_multi_hop(graph, out_dim, normalize):
    layer = ew.nn.MultiHop(IN, out_dim, normalize=normalize)

    def definition(x, weight):
        hop = formulas.adjacency(graph, x, weight)
        hop = formulas.propagate(graph, eye(graph), weight, False) if normalize else hop
        return sum(linear(hop.matrix_power(k) @ x) for k, linear in enumerate(layer.linears))

    check(layer, graph, definition, nodes(graph), edges(graph))


@pytest.mark.parametrize(("order", "lambda_max"), [(0, 2), (1, 1.5), (2, 2), (4, 1.7)])
def test_chebyshev(graph, out_dim, order, lambda_max):
    layer = ew.nn.Chebyshev(IN, out_dim, order, lambda_max=lambda_max)

    def definition(x, weight):
        one = eye(graph)
        m = 2 * (one - formulas.propagate(graph, one, weight, False)) / lambda_max - one
        terms = one, m, 2 * m @ m - one, 4 * m @ m @ m - 3 * m, 8 * m @ m @ (m @ m - one) + one
        return sum(linear(term @ x) for linear, term in zip(layer.linears, terms, strict=False))

    check(layer, graph, definition, nodes(graph), edges(graph))


@pytest.mark.parametrize("size", [12, 300], ids=["dense solver", "Lanczos"])
def test_chebyshev_solves_for_lambda_max(size):
    layer, graph = ew.nn.Chebyshev(1, 1, 1, lambda_max="solve"), random_graph(size, 8 * size)
    x, weight = torch.randn(size, 1).double(), torch.rand(8 * size).double().requires_grad_()
    laplacian = eye(graph) - formulas.propagate(graph, eye(graph), weight, False)
    top = torch.linalg.eigvalsh((laplacian + laplacian.T) / 2)[-1]
    layer.double()
    outs = layer(graph, x, weight), layer(graph, x, weight, lambda_max=top[None])
    assert_close(*outs, 1e-8)
    assert_close(outs[0], layer.linears[0](x) + layer.linears[1](2 * laplacian @ x / top - x), 1e-8)
    assert_close(*(torch.autograd.grad(out.sum(), weight)[0] for out in outs), 1e-3)


@pytest.mark.parametrize("given", [True, False], ids=["given", "degrees"])
def test_monet(graph, out_dim, given):
    layer = ew.nn.MoNet(IN, out_dim, 3, EDGE)

    def definition(x, coordinates=None):
        whole = graph if given else graph.with_self_loops()
        if not given:
            scale = formulas.adjacency(graph, x, self_loops=True).sum(1) ** -0.5
            pairs = torch.stack([scale[whole.target], scale[whole.source]], dim=1)
            coordinates = layer.from_degrees(pairs).tanh()
        kernels = zip(layer.mean, layer.inverse_sigma, layer.linear.weight.chunk(3), strict=True)
        return layer.bias + sum(
            formulas.adjacency(whole, x, (-0.5 * ((coordinates - mean) * s).square().sum(1)).exp())
            @ (x @ matrix.T)
            for mean, s, matrix in kernels
        )

    check(layer, graph, definition, nodes(graph), *[edges(graph, EDGE)] * given)


def test_mpnn(graph):
    layer = ew.nn.MPNN(IN, EDGE, steps=2, edge_hidden=4)

    def definition(h, edge_x):
        hidden = layer.edge(edge_x).relu()
        matrices = torch.tensordot(hidden, layer.matrices[:-1], 1) + layer.matrices[-1]
        for _ in range(2):
            h = layer.gru(into_targets(graph, (h[graph.source, None] @ matrices)[:, 0]), h)
        return h

    check(layer, graph, definition, nodes(graph), edges(graph, EDGE))


def test_dot_product_attention(graph):
    layer = ew.nn.DotProductAttention(IN, 6, heads=2)

    def definition(x):
        q, k, v = (linear(x).view(-1, 2, 3) for linear in (layer.query, layer.key, layer.value))
        scores = torch.einsum("uhd,vhd->uvh", q, k) / 3**0.5
        return formulas.attend(graph, scores, v, self_loops=False).flatten(1) + layer.bias

    check(layer, graph, definition, nodes(graph))


@pytest.mark.parametrize("kind", ["gat", "gatv2", "tied"])
def test_attention_with_edge_features(graph, kind):
    options = {"average_heads": True, "edge_dim": EDGE} | ({"tied": True} if kind == "tied" else {})
    layer = (ew.nn.GAT if kind == "gat" else ew.nn.GATv2)(IN, 4, 2, **options)

    def definition(x, edge_x):
        whole = graph.with_self_loops()
        edge_x = torch.cat([edge_x, edge_x.new_zeros(whole.num_edges - len(edge_x), EDGE)])
        sender = layer.linear if kind == "gat" else layer.source
        receiver = layer.target if kind == "gatv2" else sender
        parts = sender(x)[whole.source], receiver(x)[whole.target], layer.edge(edge_x)
        v, u, e = (part.view(-1, 2, 4) for part in parts)
        if kind == "gat":
            mixed = v * layer.source_vector + u * layer.target_vector + e * layer.edge_vector
            scores = leaky_relu(mixed.sum(2), 0.2)
        else:
            scores = (leaky_relu(u + v + e + layer.score_bias.view(2, 4), 0.2) * layer.vector).sum(
                2
            )
        weights = formulas.edge_softmax(whole, scores)
        out = into_targets(whole, weights[:, :, None] * v).mean(1) + layer.bias
        return out, weights[: graph.num_edges]

    def both(*inputs):
        return layer(*inputs), layer.attention(*inputs)

    check(layer, graph, definition, nodes(graph), edges(graph, EDGE), run=both)


def test_gin_with_edge_features(graph, out_dim):
    layer = ew.nn.GIN(smooth_mlp(IN, out_dim), learn_epsilon=True, edge_dim=EDGE, in_dim=IN)

    def definition(x, edge_x):
        messages = (x[graph.source] + layer.edge(edge_x)).relu()
        return layer.mlp((1 + layer.epsilon) * x + into_targets(graph, messages))

    check(layer, graph, definition, nodes(graph), edges(graph, EDGE))


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "symmetric"])
def test_convolutional(graph, reduce):
    layer = ew.nn.Convolutional(smooth_mlp(IN, 4), smooth_mlp(IN + 4, 5), reduce)

    def definition(x, weight):
        if reduce == "symmetric":
            return layer.update(join(x, formulas.propagate(graph, layer.message(x), weight, False)))
        return layer.update(join(x, formulas.aggregate(graph, layer.message(x), weight, reduce)))

    check(layer, graph, definition, nodes(graph), edges(graph))


@pytest.mark.parametrize(("softmax", "chunk_size"), [(True, None), (True, 7), (False, 7)])
def test_attentional(graph, softmax, chunk_size):
    modules = smooth_mlp(2 * IN + EDGE, 2), smooth_mlp(IN, 4), smooth_mlp(IN + 4, 5)
    layer = ew.nn.Attentional(*modules, softmax=softmax, chunk_size=chunk_size)

    def definition(x, edge_x):
        scores = layer.score(join(x[graph.target], x[graph.source], edge_x))
        weights = formulas.edge_softmax(graph, scores) if softmax else scores
        messages = weights.repeat_interleave(2, dim=1) * layer.message(x)[graph.source]
        return layer.update(join(x, into_targets(graph, messages)))

    check(layer, graph, definition, nodes(graph), edges(graph, EDGE))


@pytest.mark.parametrize("chunk_size", [None, 7])
@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
def test_message_passing(graph, reduce, chunk_size):
    modules = smooth_mlp(2 * IN + EDGE, 4), smooth_mlp(IN + 4, 5)
    layer = ew.nn.MessagePassing(*modules, reduce, chunk_size=chunk_size)

    def definition(x, edge_x):
        messages = layer.message(join(x[graph.target], x[graph.source], edge_x))
        return layer.update(join(x, into_targets(graph, messages, reduce)))

    check(layer, graph, definition, nodes(graph), edges(graph, EDGE))


def test_modules_of_several_arguments_get_their_inputs_apart(graph):
    layer = ew.nn.MessagePassing(lambda own, other: other - 2 * own, nn.Bilinear(IN, IN, 3))

    def definition(x):
        return layer.update(x, into_targets(graph, x[graph.source] - 2 * x[graph.target]))

    check(layer, graph, definition, nodes(graph))


def test_interaction_network(graph):
    modules = smooth_mlp(2 * IN + EDGE, 4), smooth_mlp(IN + 2 + 4, 5), smooth_mlp(5, 1)
    layer = ew.nn.InteractionNetwork(*modules)

    def definition(x, relations, external):
        effects = modules[0](join(x[graph.target], x[graph.source], relations))
        states = modules[1](join(x, external, into_targets(graph, effects)))
        return states, modules[2](into_graphs(graph, states))

    def both(*inputs):
        return layer(*inputs), layer.summary(graph, layer(*inputs))

    check(layer, graph, definition, nodes(graph), edges(graph, EDGE), nodes(graph, 2), run=both)


@pytest.mark.parametrize(("reduce", "residual"), [("sum", False), ("mean", True), ("max", True)])
def test_graph_network(graph, reduce, residual):
    width = IN + EDGE + GLOBAL
    psi, phi, rho = smooth_mlp(IN + width, EDGE), smooth_mlp(width, IN), smooth_mlp(width, GLOBAL)
    layer = ew.nn.GraphNetwork(psi, phi, rho, reduce, residual=residual, chunk_size=11)

    def definition(x, e, g):
        owner = graph.graph_index[graph.target]
        new_e = psi(join(x[graph.target], x[graph.source], e, g[owner]))
        new_x = phi(join(x, into_targets(graph, new_e, reduce), g[graph.graph_index]))
        of_edges = formulas.reduce_groups(owner, graph.num_graphs, new_e, reduce)
        new_g = rho(join(into_graphs(graph, new_x, reduce), of_edges, g))
        return new_x + residual * x, new_e + residual * e, new_g + residual * g

    check(layer, graph, definition, nodes(graph), edges(graph, EDGE), (graph.num_graphs, GLOBAL))


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_deep_sets(graph, reduce):
    layer = ew.nn.DeepSets(smooth_mlp(IN, 4), smooth_mlp(4, 2), reduce)
    check(layer, graph, lambda x: layer.rho(into_graphs(graph, layer.phi(x), reduce)), nodes(graph))


def test_set2set(graph):
    layer = ew.nn.Set2Set(IN, steps=2)

    def read(x):
        out, state = x.new_zeros(2 * IN), None
        for _ in range(2):
            state = layer.lstm(out, state)
            out = torch.cat([state[0], (x @ state[0]).softmax(0) @ x])
        return out

    def definition(x):
        return torch.stack([read(x[graph.graph_index == n]) for n in range(graph.num_graphs)])

    check(layer, graph, definition, nodes(graph))


def test_virtual_node(graph):
    layer = ew.nn.VirtualNode(IN)

    def definition(x, state):
        state = layer.update(state + into_graphs(graph, x))
        return x + state[graph.graph_index], state

    check(layer, graph, definition, nodes(graph), (graph.num_graphs, IN))


def test_diffpool(graph):
    layer = ew.nn.DiffPool(ew.nn.GCN(IN, 5), ew.nn.GCN(IN, 3))

    def definition(x, weight):
        z, c = layer.embed(graph, x, weight), layer.assign(graph, x, weight).softmax(1)
        whole, parts = formulas.adjacency(graph, x, weight), []
        for number in range(graph.num_graphs):
            own = graph.graph_index == number
            a, s = whole[own][:, own], c[own]
            entropy = -(s * s.log()).sum() / max(len(s), 1)
            parts.append((s.T @ z[own], s.T @ a @ s, (a - s @ s.T).norm(), entropy))
        pooled, adjacency, link, entropy = zip(*parts, strict=True)
        means = (sum(losses) / len(losses) for losses in (link, entropy))
        return torch.cat(pooled), torch.block_diag(*adjacency), *means

    def run(*inputs):
        out = layer(*inputs)
        adjacency = formulas.adjacency(out.graph, out.x, out.weight)
        return out.x, adjacency, out.link_loss, out.entropy_loss

    check(layer, graph, definition, nodes(graph), edges(graph), run=run)
