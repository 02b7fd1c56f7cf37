"""The operations under what torch offers: higher derivatives, compilation and modes."""

import shutil
from functools import partial

import pytest
import torch

import edgewise as ew
from tests.helpers import GRAPHS, assert_close, assert_same_function, on_reference, random_graph

NODES, EDGES = (6, 2, 3), (9, 2)
OPERATIONS = {
    "sum": (ew.aggregate, [NODES, EDGES]),
    "mean": (partial(ew.aggregate, reduce="mean"), [NODES, EDGES[:1]]),
    "max": (partial(ew.aggregate, reduce="max"), [NODES, EDGES]),
    "collect": (partial(ew.collect, reduce="mean"), [EDGES]),
    "collect min": (partial(ew.collect, reduce="min"), [EDGES]),
    "pool": (ew.pool, [NODES]),
    "edge_dot": (ew.edge_dot, [NODES, NODES]),
    "edge_softmax": (ew.edge_softmax, [EDGES]),
    "propagate": (
        lambda graph, x, weight: ew.propagate(graph, x, weight.exp()),
        [NODES, EDGES[:1]],
    ),
    "gat": (lambda graph, x, a: ew.gat_attention(graph, x, x.sum(2), a), [NODES, NODES[:2]]),
    "tied gatv2": (lambda graph, x, a: ew.gatv2_attention(graph, x, x, a), [NODES, NODES[1:]]),
}


def prepared(name, device):
    function, shapes = OPERATIONS[name]
    inputs = [torch.randn(shape, dtype=torch.float64, device=device) for shape in shapes]
    return function, GRAPHS["loops and repeats"]().to(device), [x.requires_grad_() for x in inputs]


@pytest.mark.parametrize("name", OPERATIONS)
def test_second_derivatives_match_finite_differences(name):
    function, graph, inputs = prepared(name, "cpu")
    assert torch.autograd.gradgradcheck(partial(function, graph), inputs, fast_mode=True)


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_gradient_penalty_matches_the_reference(kernel_device, name):
    function, graph, inputs = prepared(name, kernel_device)

    def penalty(*inputs):
        grads = torch.autograd.grad(function(graph, *inputs).sin().sum(), inputs, create_graph=True)
        return sum(grad.square().sum() for grad in grads)

    assert_same_function(penalty, on_reference(penalty), *inputs)


@pytest.fixture
def compiler():
    torch.compiler.reset()
    return partial(torch.compile, fullgraph=True, backend="aot_eager")


@pytest.mark.parametrize("name", OPERATIONS)
def test_operations_compile_whole(kernel_device, compiler, name):
    function, graph, inputs = prepared(name, kernel_device)
    compiled = compiler(lambda *inputs: function(graph, *inputs))
    assert_same_function(compiled, on_reference(partial(function, graph)), *inputs)


@pytest.mark.skipif(not shutil.which("g++"), reason="Inductor needs a C++ compiler")
def test_aggregate_compiles_with_inductor():
    function, graph, inputs = prepared("mean", "cuda" if torch.cuda.is_available() else "cpu")
    compiled = torch.compile(lambda graph, *inputs: function(graph, *inputs).sin(), fullgraph=True)
    expected = on_reference(lambda *inputs: function(graph, *inputs).sin())
    assert_same_function(partial(compiled, graph), expected, *inputs)


def test_one_compilation_serves_graphs_of_any_size(compiler):
    compiled = compiler(ew.aggregate, dynamic=True)
    compiled(random_graph(5, 20), torch.randn(5, 3, requires_grad=True))
    with torch.compiler.set_stance("fail_on_recompile"):
        for size in 8, 11, 11:
            graph = random_graph(size, 30, seed=int(torch.randint(100, ())))
            expected = on_reference(partial(ew.aggregate, graph))
            assert_same_function(partial(compiled, graph), expected, torch.randn(size, 3))


def test_compiled_code_reuses_the_sorted_edges(compiler, monkeypatch):
    from edgewise._kernels.cpu import rows

    sorts, group = [], rows._group
    monkeypatch.setattr(rows, "_group", lambda edges: sorts.append(1) or group(edges))
    graph, compiled = random_graph(5, 20), compiler(ew.aggregate)
    for _ in range(3):
        compiled(graph, torch.randn(5, 3, requires_grad=True)).sum().backward()
    assert len(sorts) == 2


def test_backward_outlives_the_graph(compiler):
    x = torch.randn(5, 3, requires_grad=True)
    compiler(ew.aggregate)(random_graph(5, 20), x).sum().backward()
    assert_close(x.grad[:, 0], random_graph(5, 20).out_degree())


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_graph_made_and_used_in_inference_mode_trains(device, name):
    function, _, inputs = prepared(name, device)
    with torch.inference_mode():
        graph = prepared(name, device)[1]
        function(graph, *inputs)
        ew.propagate(graph, torch.ones(6, dtype=torch.float64, device=device))
    fresh = prepared(name, device)[1]
    assert_same_function(partial(function, graph), on_reference(partial(function, fresh)), *inputs)
    assert_same_function(
        partial(ew.propagate, graph),
        partial(ew.propagate, fresh),
        torch.randn(6, dtype=torch.float64, device=device),
    )


def test_vmap_falls_back_on_the_reference():
    graph, batch = random_graph(5, 20), torch.randn(4, 5, 3)
    out = torch.vmap(partial(ew.propagate, graph))(batch)
    assert_close(out, torch.stack([ew.propagate(graph, x) for x in batch]))


@pytest.mark.parametrize("transform", [torch.func.grad, torch.vmap])
def test_a_negative_degree_is_refused_under_a_transform(transform):
    graph, weight = ew.Graph([0, 1], [1, 0], 2), torch.full((2,), -2.0)
    with pytest.raises(ValueError, match="negative degree"):
        transform(lambda x: ew.propagate(graph, x, weight).sum())(torch.ones(2, 2))
