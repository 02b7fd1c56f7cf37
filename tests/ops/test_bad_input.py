"""Kernels check nothing, so each of these would otherwise read out of bounds or mislead."""

import pytest
import torch
from torch import ones

import edgewise as ew
from tests.helpers import graph_of, run_python

GRAPH = graph_of("0-1 1>2 2>2", 3)
X, HEADS = ones(3, 2), ones(3, 2, 4)


def csr(starts, columns):
    return torch.sparse_csr_tensor(starts, columns, ones(2), (3, 2), check_invariants=False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ew.aggregate(GRAPH, ones(2, 2)), "x must have one row per node, 3 in all"),
        (lambda: ew.aggregate(GRAPH, ones(())), "one row per node"),
        (lambda: ew.aggregate(GRAPH, X.long()), "floating-point dtype, not torch.int64"),
        (lambda: ew.aggregate(GRAPH, X.to("meta")), "x is on device meta but the graph is on cpu"),
        (lambda: ew.aggregate(GRAPH, X.to_sparse()), "x must be a dense tensor"),
        (lambda: ew.aggregate(GRAPH, X, ones(3)), "weight must have one row per edge, 4 in all"),
        (lambda: ew.aggregate(GRAPH, HEADS, ones(4, 3)), r"weight is \(4, 3\)"),
        (lambda: ew.aggregate(GRAPH, X, ones(4).double()), "weight has dtype torch.float64"),
        (lambda: ew.aggregate(GRAPH, X, reduce="median"), "not 'median'"),
        (lambda: ew.aggregate(GRAPH, X, plus=ones(2, 2)), "plus must have shape"),
        (lambda: ew.collect(GRAPH, X), "messages must have one row per edge"),
        (lambda: ew.pool(GRAPH, ones(4)), "one row per node"),
        (lambda: ew.edge_dot(GRAPH, X, ones(3, 5)), r"at_target must have shape \(3, 2\)"),
        (lambda: ew.edge_softmax(GRAPH, X), "scores must have one row per edge"),
        (lambda: ew.propagate(GRAPH, X, ones(4, 2)), r"weight must have shape \(4,\)"),
        (lambda: ew.gat_attention(GRAPH, X, X, X), r"\[nodes, heads, width\]"),
        (lambda: ew.gat_attention(GRAPH, HEADS, ones(3, 1), X), "at_source must have shape"),
        (lambda: ew.gat_attention(GRAPH, HEADS, X, X, dropout=2), "between 0 and 1"),
        (lambda: ew.gatv2_attention(GRAPH, HEADS, HEADS, ones(2, 3)), "vector must have shape"),
        (lambda: ew.linear(csr([0, 1, 2, 2], [0, 9]), X), r"column index\[1\] is 9"),
        (lambda: ew.linear(csr([0, 2, 1, 2], [0, 1]), X), "crow_indices must rise"),
        (lambda: ew.linear(csr([0, 1, 2, 7], [0, 1]), X), "crow_indices must rise"),
        (lambda: ew.backend("cuda").__enter__(), "unknown back end 'cuda'"),
        (lambda: ew.nn.GAT(4, 6, heads=4), "out_dim=6 cannot be split among heads=4"),
        (lambda: ew.nn.SAGE(4, 6, "lstm"), "not 'lstm'"),
        (lambda: ew.nn.GCN(0, 6), "in_dim must be an integer of at least 1"),
    ],
)
def test_the_cause_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("make", [ew.nn.GCN, ew.nn.SAGE, ew.nn.GAT, ew.nn.GATv2])
def test_layers_name_the_cause(make):
    layer = make(2, 4)
    for x, message in [
        (ones(3, 5), r"x must have shape \[rows, 2\], not \[3, 5\]"),
        (ones(4, 2), "one row per node, 3 in all"),
        (X.double(), "x has dtype torch.float64 but the layer has dtype torch.float32"),
    ]:
        with pytest.raises(ValueError, match=message):
            layer(GRAPH, x)
    with pytest.raises(TypeError, match=r"must be an edgewise\.Graph, not Tensor"):
        layer(torch.tensor([[0], [1]]), X)
    with pytest.raises(TypeError, match=r"must be a torch\.Tensor, not ndarray"):
        layer(GRAPH, X.numpy())


def test_a_back_end_that_is_asked_for_runs_or_raises():
    program = """if True:
        import edgewise as ew, torch
        with ew.backend("triton"):
            ew.aggregate(ew.Graph([0], [0], 1), torch.ones(1))
    """
    result = run_python("-c", program, TRITON_INTERPRET=None)
    assert "ValueError: the triton back end takes CUDA tensors" in result.stderr
