"""Products and dropout, dense and sparse, at sizes that reach the CPU kernels."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from torch.testing._internal.two_tensor import TwoTensor

import edgewise as ew
from edgewise import ops
from tests.helpers import assert_close, assert_same_function, strided_randn


@pytest.mark.parametrize("plus", ["none", "bias", "matrix"])
@pytest.mark.parametrize(
    ("rows", "in_dim", "out_dim", "dtype"),
    [
        (4001, 67, 131, torch.float32),
        (17003, 1, 1, torch.float32),
        (5, 4000, 7, torch.float64),
        (50, 400, 400, torch.float64),
    ],
)
def test_linear(rows, in_dim, out_dim, dtype, plus):
    extra = {"none": [], "bias": [(out_dim,)], "matrix": [(rows, out_dim)]}[plus]
    inputs = [
        strided_randn(*shape, dtype=dtype) for shape in [(rows, in_dim), (out_dim, in_dim), *extra]
    ]
    assert_same_function(ew.linear, lambda x, weight, plus=0: x @ weight.T + plus, *inputs)


def test_linear_has_second_derivatives():
    def penalty(linear, *inputs):
        grads = torch.autograd.grad(linear(*inputs).sin().sum(), inputs, create_graph=True)
        return sum(grad.square().mean() for grad in grads)

    inputs = [strided_randn(*shape) for shape in [(3000, 7), (7, 7), (7,)]]
    assert_same_function(
        partial(penalty, ew.linear), partial(penalty, torch.nn.functional.linear), *inputs
    )


@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
def test_sparse_linear_with_gradients_for_the_values(device, layout):
    mask = (torch.rand(9, 50) < 0.3).to(device)
    mask[2], mask[3] = False, True
    assert_same_function(
        lambda x, *rest: ew.linear((x * mask).to_sparse(layout=layout), *rest),
        lambda x, weight, bias: (x * mask) @ weight.T + bias,
        *(strided_randn(*shape, device=device) for shape in [(9, 50), (5, 50), (5,)]),
    )


def test_a_sparse_tensor_changed_in_place_is_read_afresh():
    x, weight = torch.tensor([[1.0, 0], [0, 2]]).to_sparse_csr(), torch.tensor([[1.0, 10]])
    assert_close(ew.linear(x, weight), [[1], [20]])
    x.values().mul_(2)
    assert_close(ew.linear(x, weight), [[2], [40]])
    x.col_indices().copy_(torch.tensor([1, 0]))
    assert_close(ew.linear(x, weight), [[20], [4]])


def test_repeated_entries_of_a_sparse_tensor_add_up():
    x = torch.sparse_coo_tensor([[0, 0], [1, 1]], [2.0, 3.0], (1, 2), check_invariants=True)
    assert_close(ew.linear(x, torch.tensor([[1.0, 10]])), [[50]])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_dropout_drops_the_same_places_in_backward(dtype):
    x = strided_randn(5001, 131, dtype=dtype).requires_grad_()
    out = ew.dropout(x, 0.3)
    upstream = torch.randn_like(out)
    factors = (out != 0).double() / 0.7
    assert (out == 0).float().mean().item() == pytest.approx(0.3, abs=0.003)
    assert_close(out, x * factors)
    assert_close(torch.autograd.grad(out, x, upstream)[0], upstream * factors)


def test_dropout_follows_the_seed_and_rests_in_evaluation():
    x = torch.ones(100_000)
    first, second = ew.dropout(x, 0.5), ew.dropout(x, 0.5)
    assert torch.stack([first, second, first.roll(1)]).corrcoef().triu(1).abs().max() < 0.015
    torch.manual_seed(0)
    assert torch.equal(ew.dropout(x, 0.5), first)
    assert ew.dropout(x, 0.5, training=False) is x


def test_dropout_keeps_sparse_features_sparse():
    out = ew.linear(ew.dropout(torch.eye(400).to_sparse_csr(), 0.5), torch.eye(400))
    assert out.diagonal().unique().tolist() == [0, 2]
    assert out.count_nonzero() == out.diagonal().count_nonzero()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(3001, 44), (300, 130), (20_000, 1), (9, 2000)])
def test_fused_batch_norm_matches_torch(shape, dtype):
    ours = torch.nn.BatchNorm1d(shape[1], momentum=0.3, dtype=dtype)
    for parameter in ours.parameters():
        torch.nn.init.normal_(parameter)
    theirs, x = copy.deepcopy(ours).double(), strided_randn(*shape, dtype=dtype)
    x = (x + 10 * torch.arange(len(x))[:, None] / len(x) + 30).requires_grad_()
    outs = ops.batch_norm_relu(x, ours), theirs(x.double()).relu()
    assert "BatchNormRelu" in outs[0].grad_fn.name()

    def results(out, norm):
        leaves, loss = [x, *norm.parameters()], out.pow(3).sum()
        grads = torch.autograd.grad(loss, leaves, retain_graph=True)
        slope = torch.autograd.grad(loss, norm.weight, create_graph=True)[0]
        return out, *grads, *torch.autograd.grad(slope.sum(), leaves), *norm.buffers()

    for actual, expected in zip(*map(results, outs, (ours, theirs)), strict=True):
        assert_close(actual.to(dtype), expected, 1e-3 if dtype == torch.float32 else 1e-8)


@pytest.mark.parametrize(("rows", "in_dim", "out_dim"), [(4001, 67, 13), (40, 800, 800)])
def test_linear_after_relu(rows, in_dim, out_dim):
    inputs = [strided_randn(*shape) for shape in [(rows, in_dim), (out_dim, in_dim), (out_dim,)]]
    assert_same_function(partial(ew.linear, relu=True), lambda x, w, b: x.relu() @ w.T + b, *inputs)


@pytest.mark.parametrize("first_value", [1.0, torch.nan])
def test_sparse_linear_where_few_rows_have_a_gradient(first_value):
    x = torch.randn(3000, 200).double() * (torch.rand(3000, 200) < 0.1)
    x[0, 0] = first_value
    assert_same_function(
        lambda *both: ew.linear(x.to_sparse_csr(), *both)[5::9],
        lambda weight, bias: (x @ weight.T + bias)[5::9],
        strided_randn(21, 200),
        strided_randn(21),
    )


@pytest.mark.parametrize("has_norm", [False, True])
def test_fused_dropout_equals_dropout_apart(has_norm):
    norm, x = torch.nn.BatchNorm1d(70).double(), strided_randn(3001, 70).requires_grad_()
    fused = partial(ops.batch_norm_relu, norm=norm) if has_norm else ops.relu

    def results(function):
        torch.manual_seed(1)
        loss = function(x).pow(3).sum()
        slope = torch.autograd.grad(loss, x, create_graph=True)[0]
        return (
            loss,
            *torch.autograd.grad(loss, x, retain_graph=True),
            *torch.autograd.grad(slope.square().sum(), x),
        )

    apart = results(lambda x: ew.dropout((norm(x) if has_norm else x).relu(), 0.4))
    for actual, expected in zip(results(partial(fused, rate=0.4)), apart, strict=True):
        assert_close(actual, expected)


def test_a_gradient_without_memory_is_read_as_zeros():
    x = torch.randn(3000, 16, requires_grad=True)
    ew.linear(x, torch.randn(16, 16)).sgn().sum().backward()
    assert not x.grad.any()


def test_a_numpy_number_is_a_rate():
    assert ew.dropout(torch.ones(20_000), np.float64(0.5)).unique().tolist() == [0, 2]


def test_a_tensor_without_memory_is_refused():
    graph, x = ew.Graph([0], [1], 2), torch.ones(2, 3)
    with pytest.raises(ValueError, match="has no memory"):
        ew.aggregate(graph, TwoTensor(x, x))
