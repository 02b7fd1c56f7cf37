import pytest
import torch

import edgewise as ew
from tests.helpers import GRAPHS, assert_close, assert_same_function, on_reference


def seeded(function, graph, **options):
    def run(*inputs):
        torch.manual_seed(5)
        return function(graph, *inputs, **options)

    return run


@pytest.mark.parametrize("method", ["gat", "gatv2"])
def test_kernels_drop_the_edges_that_the_reference_drops(kernel_device, method):
    graph = GRAPHS["hubs"]().to(kernel_device)
    shapes = {"gat": [(16, 3), (16, 3)], "gatv2": [(16, 3, 5), (3, 5)]}[method]
    inputs = [
        torch.randn(shape, dtype=torch.float64, device=kernel_device)
        for shape in [(16, 3, 5), *shapes]
    ]
    function = seeded(getattr(ew, f"{method}_attention"), graph, dropout=0.4)
    assert_same_function(function, on_reference(function), *inputs)


def kept(rate, count=20_000, heads=4):
    """Each node has only its added loop, so its output is that loop's dropout factor."""
    values, scores = torch.ones(count, heads, 1), torch.zeros(count, heads)
    return ew.gat_attention(ew.Graph([], [], count), values, scores, scores, dropout=rate)[..., 0]


@pytest.mark.parametrize("rate", [0.1, 0.6])
def test_the_rate_is_met_and_the_mean_kept(rate):
    factors = kept(rate)
    assert_close(factors.unique(), [0, 1 / (1 - rate)])
    assert (factors == 0).float().mean().item() == pytest.approx(rate, abs=0.007)


def test_draws_are_independent_across_edges_heads_and_calls():
    first, second = kept(0.5), kept(0.5)
    shifted = [first.roll(shift, 0) for shift in (1, 2, 256, 4096)]
    correlation = torch.cat([first, second, *shifted], dim=1).T.corrcoef()
    assert (correlation - torch.eye(len(correlation))).abs().max() < 0.03


def test_a_rate_of_one_drops_everything():
    assert not kept(1.0).any()
