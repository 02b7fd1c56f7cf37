"""Products and dropout, dense and sparse, at sizes that reach the CPU kernels."""

import copy
from functools import partial

import pytest
import torch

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
