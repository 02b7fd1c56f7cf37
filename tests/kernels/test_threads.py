"""The CPU kernels among threads and processes."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import edgewise as ew
from tests.helpers import assert_close, on_reference, random_graph, run_python

needs_fork = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="needs fork"
)


def large():
    """Enough work for several threads."""
    return random_graph(3000, 60_000), torch.randn(3000, 64)


def test_threads_may_share_a_layer_and_a_fresh_graph():
    (graph, x), layer = large(), ew.nn.GAT(64, 64, heads=4)

    def gradient(scale):
        scaled = (x * scale).requires_grad_()
        return torch.autograd.grad(layer(graph, scaled).square().sum(), scaled)[0]

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(gradient, range(12)))
    for scale, result in enumerate(results):
        assert_close(result, gradient(scale))


def test_the_choice_of_back_end_stays_in_its_thread():
    graph, x = random_graph(3, 3), torch.ones(3, requires_grad=True)

    def name_of_last_step():
        return ew.aggregate(graph, x).grad_fn.next_functions[0][0].name()

    with ew.backend("reference"), ThreadPoolExecutor(1) as pool:
        assert "WeightedSum" not in name_of_last_step()
        assert "WeightedSum" in pool.submit(name_of_last_step).result()


@needs_fork
def test_forked_data_loader_workers_run_kernels():
    graph, x = large()
    ew.aggregate(graph, x)  # starts this process's threads
    loader = torch.utils.data.DataLoader(
        [1.0, 2.0, 3.0],
        num_workers=2,
        multiprocessing_context="fork",
        collate_fn=lambda scales: (graph, ew.aggregate(graph, x * scales[0])),
        timeout=120,
    )
    for scale, (received, out) in zip([1, 2, 3], loader, strict=True):
        assert_close(out, on_reference(ew.aggregate)(received, x * scale))


def test_kernels_leave_the_thread_count_alone():
    program = """if True:
        import edgewise as ew, torch
        torch.set_num_threads(3)
        ew.aggregate(ew.Graph(*torch.randint(3000, (2, 60_000)), 3000), torch.randn(3000, 64))
        print(torch.get_num_threads())
    """
    assert run_python("-c", program).stdout == "3\n"


@pytest.mark.parametrize("layer", ["gcn", "sage-pool", "gat", "gatv2"])
def test_one_seed_gives_the_same_bits(layer):
    def gradients():
        torch.manual_seed(1)
        options = {"heads": 4, "layer_options": {"dropout": 0.5}} if "gat" in layer else {}
        model = ew.models.NodeModel(layer, 64, 64, 64, dropout=0.5, **options)
        return torch.autograd.grad(model(*large()).square().sum(), model.parameters())

    assert all(map(torch.equal, gradients(), gradients()))
