"""What only real hardware can show."""

import copy
from contextlib import contextmanager

import pytest
import torch

import edgewise as ew
from tests.helpers import assert_close, random_graph

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(autouse=True)
def _on_triton():
    with ew.backend("triton"):
        yield


@contextmanager
def never_waiting():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_sampled_batches_arrive_whole_and_without_a_wait():
    graph, x = random_graph(3000, 40_000), torch.randn(3000, 16)
    loader = ew.NeighborLoader(ew.NeighborSampler(graph, [5, 5]), range(3000), x, batch_size=256)
    model = ew.models.NodeModel("sage", 16, 16, 4)
    on_gpu, batches = copy.deepcopy(model).cuda(), list(loader)
    on_gpu(*batches[0].to("cuda")[:2])
    with never_waiting():
        found = [on_gpu(*batch.to("cuda")[:2]) for batch in batches]
    with ew.backend("reference"):
        for out, batch in zip(found, batches, strict=True):
            assert_close(out, model(batch.blocks, batch.x))


@pytest.mark.parametrize("layer", ["gin", "mpnn", "diffpool"])
def test_batches_of_graphs_never_wait_for_the_host(layer):
    graphs = ew.Graph.batch(random_graph(9, 30, seed) for seed in range(64)).to("cuda")
    loader = ew.GraphLoader(graphs, torch.randn(64 * 9, 8, device="cuda"))
    model = ew.models.GraphModel(layer, 8, 16, 2).cuda()
    model(*loader.select(range(32))[:2]).sum().backward()
    with never_waiting():
        out = model(*loader.select(range(32, 64))[:2])
        out.sum().backward()
    assert out.isfinite().all()


@pytest.mark.parametrize("layer", ["gcn", "sage", "sage-pool", "gin", "gat", "gatv2", "mpnn"])
def test_a_step_on_a_new_graph_never_waits_for_the_host(layer):
    options = {"heads": 2, "layer_options": {"dropout": 0.5}} if "gat" in layer else {}
    model = ew.models.NodeModel(layer, 16, 16, 4, dropout=0.5, **options).cuda()
    x = torch.randn(300, 16, device="cuda")
    warm_up, fresh = (random_graph(300, 9000, seed).to("cuda") for seed in range(2))
    model(warm_up, x).sum().backward()
    with never_waiting():
        model(fresh, x).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_offsets_past_two_to_the_31_elements():
    if torch.cuda.mem_get_info()[0] < 40e9:
        pytest.skip("needs 40 GB of free GPU memory")
    nodes = 2**24 + 8
    graph = ew.Graph([nodes - 1, nodes - 2], [nodes - 3] * 2, nodes).to("cuda")
    x = torch.zeros(nodes, 4, 32, dtype=torch.float16, device="cuda")
    x[-1], x[-2] = 3, 5
    scores = torch.zeros(nodes, 4, device="cuda")
    for function, value, share in [
        (lambda x: ew.aggregate(graph, x), 8, 1),
        (lambda x: ew.gat_attention(graph, x, scores, scores, self_loops=False), 4, 0.5),
    ]:
        out = function(x.requires_grad_())
        assert_close(out[-4:, 3, 31], [0, value, 0, 0])
        assert_close(torch.autograd.grad(out, x, out)[0][-3:, 3, 31], [0, *[value * share] * 2])
        del out
    torch.cuda.empty_cache()


def test_a_graph_and_features_on_different_devices_are_refused():
    with pytest.raises(ValueError, match=r"x is on device cuda:0 but the graph is on cpu"):
        ew.aggregate(random_graph(3, 3), torch.ones(3, device="cuda"))


@pytest.mark.parametrize("sample", [False, True])
def test_a_model_trained_on_a_gpu_predicts_alike_on_the_cpu(tmp_path, sample):
    tables = pytest.importorskip("tests.tables")
    pytest.importorskip("duckdb")
    data = ew.read(**dict(zip(["nodes", "edges"], tables.communities(), strict=True)))
    trained = tables.fit(data, "team", epochs=10, sample=sample, out=tmp_path)
    assert trained.metrics["device"] == "cuda"
    with ew.backend("numba"):
        found = ew.load(tmp_path, device="cpu").predict(data)
    assert_close(torch.from_numpy(found["probability_red"]), trained.predict()["probability_red"])
