"""The fused functions of edges, at sizes that take several threads, strips and tiles."""

import pytest
import torch

from edgewise import ops
from tests.helpers import assert_same_function, random_graph, strided_randn


@pytest.mark.parametrize("out_dim", [None, 1, 50])
@pytest.mark.parametrize(("width", "edge_dim", "is_block"), [(70, 3, False), (16, 0, True)])
def test_edge_mlp(width, edge_dim, out_dim, is_block):
    graph = random_graph(3000, 9000)
    graph = graph.block(torch.arange(2500)) if is_block else graph
    shapes = {"at_source": (graph.num_nodes, width), "at_target": (graph.num_targets, width)}
    if edge_dim:
        shapes |= {"edge_x": (graph.num_edges, edge_dim), "edge_weight": (width, edge_dim)}
    if out_dim:
        shapes |= {"last_weight": (out_dim, width), "last_bias": (out_dim,)}

    def by_edge(at_source, at_target, *rest):
        hidden = at_source[graph.source] + at_target[graph.target]
        hidden = (hidden + rest[0] @ rest[1].T if edge_dim else hidden).relu()
        if out_dim:
            return hidden @ rest[-2].T + rest[-1]
        return torch.zeros_like(at_target).index_add(0, graph.target, hidden)

    def fused(*inputs):
        out = ops.edge_mlp(graph, **dict(zip(shapes, inputs, strict=True)))
        assert "EdgeMlp" in out.grad_fn.name()
        return out

    assert_same_function(fused, by_edge, *(strided_randn(*shape) for shape in shapes.values()))


@pytest.mark.parametrize(("count", "dtype"), [(3, torch.float32), (70, torch.float64)])
def test_gaussians(count, dtype):
    def definition(points, means, precisions):
        return (-0.5 * ((points[:, None] - means).square() * precisions).sum(2)).exp()

    points, means, roots = (strided_randn(n, 2, dtype=dtype) for n in (9001, count, count))
    assert_same_function(ops.gaussians, definition, points, means, roots.square())
