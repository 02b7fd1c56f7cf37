from importlib.util import find_spec

import pytest
import torch

import edgewise as ew
from edgewise._kernels.cpu import mixtures
from tests.helpers import GRAPHS, assert_close, assert_same_function, random_graph, strided_randn


def by_edge(graph, x, weight, matrices):
    messages = torch.einsum(
        "ek,eko->eo", weight, torch.einsum("vi,kio->vko", x, matrices)[graph.source]
    )
    return messages.new_zeros(graph.num_targets, matrices.shape[2]).index_add(
        0, graph.target, messages
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("count", "in_dim", "out_dim"), [(1, 64, 64), (3, 37, 150), (33, 20, 7)])
@pytest.mark.parametrize("is_block", [False, True])
def test_windows_add_up_to_the_definition(count, in_dim, out_dim, dtype, is_block, monkeypatch):
    monkeypatch.setattr(mixtures, "_WINDOW_BYTES", 100_000)
    graph = random_graph(1100, 4000)
    graph = graph.block(torch.arange(700)) if is_block else graph
    shapes = (graph.num_nodes, in_dim), (graph.num_edges, count), (count, in_dim, out_dim)
    inputs = (strided_randn(*shape, dtype=dtype) for shape in shapes)
    assert_same_function(lambda *a: ew.mix(graph, *a), lambda *a: by_edge(graph, *a), *inputs)


def test_a_gpu_takes_a_few_weights_at_a_time(kernel_device, monkeypatch):
    if find_spec("triton"):
        monkeypatch.setattr("edgewise._kernels.cuda.mixtures._WINDOW_VALUES", 2 * 16 * 4)
    graph = GRAPHS["hubs"]().to(kernel_device)
    inputs = (strided_randn(*s, device=kernel_device) for s in [(16, 4), (150, 5), (5, 4, 3)])
    assert_same_function(lambda *a: ew.mix(graph, *a), lambda *a: by_edge(graph, *a), *inputs)


def test_second_derivatives():
    graph = random_graph(1100, 2000)
    inputs = [strided_randn(*s).requires_grad_() for s in [(1100, 16), (2000, 2), (2, 16, 3)]]

    def curvature(function):
        grads = torch.autograd.grad(function(graph, *inputs).sin().sum(), inputs, create_graph=True)
        return torch.autograd.grad(sum(grad.square().sum() for grad in grads), inputs)

    for actual, expected in zip(curvature(ew.mix), curvature(by_edge), strict=True):
        assert_close(actual, expected)
