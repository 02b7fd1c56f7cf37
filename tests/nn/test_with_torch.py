"""Every layer under what PyTorch offers to plain modules."""

import copy
import pickle
from functools import partial

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint

import edgewise as ew
from edgewise.nn.linear import mlp
from edgewise.ops import rowwise
from tests.helpers import GRAPHS, assert_close, on_reference, random_graph
from tests.nn.catalogue import (
    TRACED,
    batch_of,
    features,
    gradients,
    outputs_and_gradients,
)


@pytest.fixture(autouse=True)
def _kernels_at_any_size(monkeypatch):
    monkeypatch.setattr(rowwise, "_FEWEST_VALUES", 1)


def assert_all_close(found, expected):
    for actual, wanted in zip(found, expected, strict=True):
        assert_close(actual, wanted)


def test_forces_from_energies_can_be_trained_on(module):
    graph = random_graph(9, 20)
    x = features(graph).requires_grad_()

    def penalty_gradients():
        (forces,) = torch.autograd.grad(module(graph, x).sin().sum(), x, create_graph=True)
        return [forces, *gradients(forces, module, x)]

    assert_all_close(penalty_gradients(), on_reference(penalty_gradients)())


@pytest.mark.parametrize("module", TRACED, indirect=True)
def test_one_compilation_serves_batches_of_any_size(module):
    torch.compiler.reset()
    compiled = torch.compile(module, fullgraph=True, dynamic=True, backend="aot_eager")
    for number, sizes in enumerate([(17, 20), (8, 30, 4, 0, 9), (12, 7, 22)]):
        graph = batch_of(sizes)
        x = features(graph)
        with torch.compiler.set_stance("fail_on_recompile" if number else "default"):
            found = outputs_and_gradients(compiled, graph, x)
        assert_all_close(found, outputs_and_gradients(module, graph, x))


def test_a_graph_built_in_compiled_code_is_checked():
    torch.compiler.reset()

    @torch.compile(fullgraph=True, dynamic=True, backend="aot_eager")
    def total(edges, x):
        return ew.aggregate(ew.Graph(edges[0], edges[1], x.shape[0]), x)

    assert_close(
        total(torch.tensor([[0, 1, 2], [1, 1, 0]]), torch.tensor([1.0, 2, 4, 8])), [4, 3, 0, 0]
    )
    with (
        torch.compiler.set_stance("fail_on_recompile"),
        pytest.raises(ValueError, match=r"source.1. is 7"),
    ):
        total(torch.tensor([[0, 7, 2, 2], [1, 1, 0, 0]]), torch.ones(5))


def test_vmap_over_features(module):
    graph = random_graph(9, 20)
    many = torch.stack([features(graph) for _ in range(3)])
    found = torch.vmap(module, in_dims=(None, 0))(graph, many)
    assert_close(found, torch.stack([module(graph, x) for x in many]))


def test_jacobians_by_every_route(module):
    graph = random_graph(4, 7)
    x, function = features(graph), partial(module, graph)
    expected = torch.func.jacrev(module, argnums=1)(graph, x)
    assert_close(torch.autograd.functional.jacobian(function, x, vectorize=True), expected)
    with torch.no_grad(), forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(function(forward_ad.make_dual(x, x))).tangent
    assert_close(tangent, (expected * x).sum((2, 3)))


def test_checkpointing_replays_dropout(module):
    graph = GRAPHS["hubs"]()
    x, found = features(graph), []
    for wrap in (lambda m: m), (lambda m: partial(checkpoint, m, use_reentrant=False)):
        torch.manual_seed(1)
        trained = copy.deepcopy(module).train()
        out = wrap(trained)(graph, x.requires_grad_())
        found.append([out, *gradients(out, trained, x)])
    assert_all_close(*found)


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda both: pickle.loads(pickle.dumps(both))]
)
def test_modules_and_graphs_survive_copying(module, duplicate):
    graph = GRAPHS["hubs"]()
    x = features(graph)
    expected = module(graph, x)
    restored, restored_graph = duplicate((module, graph))
    assert torch.equal(restored(restored_graph, x), expected)


def test_autocast_comes_close_to_float32(module):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    graph, module = random_graph(9, 20).to(device), module.to(device, torch.float32)
    x = features(graph).float()
    with torch.autocast(device, torch.bfloat16):
        out = module(graph, x.requires_grad_())
    assert_close(out, module(graph, x), tolerance=0.2)
    assert torch.autograd.grad(out.sum(), x)[0].isfinite().all()


def test_a_mean_of_many_messages_does_not_overflow_half_precision():
    layer = ew.nn.MessagePassing(mlp(8, 8, 4), reduce="mean")
    graph, x = ew.Graph(range(20_000), [0] * 20_000, 20_000), torch.full((20_000, 4), 10.0)
    expected = layer(graph, x)
    assert_close(layer.half()(graph, x.half()), expected)
