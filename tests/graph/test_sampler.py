import math
import threading
from collections import Counter

import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import edgewise as ew
from edgewise import _scratch
from edgewise.graph import adjacency
from edgewise.graph.adjacency import Adjacency
from tests.helpers import assert_close, graph_of


def random_graph(nodes=40, edges=300):
    """With loops, repeated edges and isolated nodes."""
    return ew.Graph(*torch.randint(nodes - 3, (2, edges)), nodes)


def stars(count, degree):
    """Node n hears the first `degree` nodes, by the edges n × degree and onward."""
    return ew.Graph(
        torch.arange(degree).repeat(count),
        torch.arange(count).repeat_interleave(degree),
        max(count, degree),
    )


@given(
    fanouts=st.lists(st.integers(-1, 12), min_size=1, max_size=3),
    count=st.integers(0, 9),
    seed=st.integers(0, 99),
)
def test_blocks_hold_true_edges_without_replacement(fanouts, count, seed):
    torch.manual_seed(seed)
    graph, targets = random_graph(), torch.randperm(40)[:count]
    sample = ew.NeighborSampler(graph, fanouts, seed).sample(targets)
    for block, fanout in zip(sample.blocks[::-1], fanouts, strict=True):
        nodes, edges, degrees = block.parent_nodes, block.parent_edges, graph.in_degree()[targets]
        assert torch.equal(nodes[: block.num_targets], targets) and len(nodes.unique()) == len(
            nodes
        )
        assert torch.equal(nodes[block.source], graph.source[edges]) and len(edges.unique()) == len(
            edges
        )
        assert torch.equal(nodes[block.target], graph.target[edges])
        assert torch.equal(block.in_degree(), degrees if fanout < 0 else degrees.clamp(max=fanout))
        assert set(nodes.tolist()) == {*targets.tolist(), *graph.source[edges].tolist()}
        targets = nodes
    assert torch.equal(sample.nodes, targets)


@pytest.mark.parametrize(("degree", "fanout"), [(6, 3), (7, 1), (40, 39)])
def test_every_subset_is_equally_likely(degree, fanout):
    count = 20_000
    edges = (
        ew.NeighborSampler(stars(count, degree), [fanout])
        .sample(range(count))
        .blocks[0]
        .parent_edges
    )
    subsets = Counter(map(frozenset, (edges % degree).view(count, fanout).tolist()))
    assert (
        len(subsets) == math.comb(degree, fanout) and chisquare([*subsets.values()]).pvalue > 1e-3
    )


def test_a_seed_repeats_on_any_threads_and_each_call_draws_afresh():
    def draws(threads, seed):
        torch.set_num_threads(threads)
        sampler = ew.NeighborSampler(graph, [5, 5], seed)
        return [sampler.sample(range(5000)).blocks[0].parent_edges.tolist() for _ in range(2)]

    graph, before = random_graph(9000, 100_000), torch.get_num_threads()
    try:
        (first, second), again, other = draws(1, 0), draws(3, 0), draws(1, 1)
    finally:
        torch.set_num_threads(before)
    assert [first, second] == again and first != second and first != other[0]


def test_gcn_on_a_sampled_path_is_as_on_the_whole():
    sample = ew.NeighborSampler(graph_of("0-1 1-2", 3), [-1]).sample([0])
    x = torch.tensor([[0.0], [1], [0]])[sample.nodes]
    assert_close(ew.propagate(sample.blocks[0], x), [[6**-0.5]])


@pytest.mark.parametrize("weighted", [False, True])
def test_gcns_sampled_sum_is_unbiased(weighted):
    graph, x = random_graph(12, 70), torch.randn(12, 1, dtype=torch.float64)
    weight = torch.rand(70, dtype=torch.float64) if weighted else None
    copies = ew.Graph.batch([graph] * 4000)
    weights = None if weight is None else weight.repeat(4000)
    (block,) = ew.NeighborSampler(copies, [2], weight=weights).sample(range(48_000)).blocks
    sampled = ew.propagate(
        block, x.repeat(4000, 1), None if weight is None else weights[block.parent_edges]
    )
    sampled = sampled.view(4000, 12)
    error = sampled.mean(0) - ew.propagate(graph, x, weight)[:, 0]
    assert (error.abs() <= 4 * sampled.std(0) / 4000**0.5 + 1e-9).all() and sampled.std(
        0
    ).max() > 0.1


MANY_HOPS = {"sgc", "multihop", "chebyshev", "graph-network"}


@pytest.mark.parametrize("layer", ew.models.LAYERS)
def test_all_neighbours_give_the_whole_graphs_result_or_a_clear_refusal(layer):
    graph, x, targets = random_graph(), torch.randn(40, 8), [39, 3, 7]
    model = ew.models.NodeModel(layer, 8, 8, 4, residual=True).eval()
    sample = ew.NeighborSampler(graph, [-1, -1]).sample(targets)
    if layer in MANY_HOPS:
        with pytest.raises(ValueError, match="needs a whole graph"):
            model(sample.blocks, x[sample.nodes])
    else:
        torch.testing.assert_close(
            model(sample.blocks, x[sample.nodes]), model(graph, x)[targets], atol=1e-4, rtol=1e-4
        )


def test_hidden_links_leave_no_trace():
    graph, x, weight = random_graph(), torch.randn(40, 8), torch.rand(300)
    ends = torch.stack([graph.source, graph.target], 1)
    hidden = ends[ends[:, 0] != ends[:, 1]][:30]
    is_kept = ~(ends.sort().values[:, None] == hidden.sort().values).all(2).any(1)
    without, model = ew.Graph(*ends[is_kept].T, 40), ew.models.NodeModel("gcn", 8, 8, 4)
    sample = ew.NeighborSampler(graph, [-1, -1], weight=weight).sample(range(40), hide=hidden)
    assert_close(model(sample.blocks, x), model(without, x))
    assert_close(model(sample.blocks, x, weight=weight), model(without, x, weight=weight[is_kept]))
    (block,) = ew.NeighborSampler(graph, [3]).sample(range(40), hide=hidden).blocks
    assert is_kept[block.parent_edges].all() and torch.equal(
        block.in_degree(), without.in_degree().clamp(max=3)
    )


def test_offsets_past_two_to_the_31_are_followed(tmp_path):
    """The file is sparse, so its first 8 GB take no room."""
    start = 2**31 + 5
    columns = np.memmap(tmp_path / "columns", np.int32, "w+", shape=start + 3)
    columns[start:] = [2, 3, 4]
    offsets = np.array([0, start, start + 3, start + 3, start + 3, start + 3])
    sampler = ew.NeighborSampler(Adjacency(offsets, columns, None, np.ones(5, bool)), [3])
    assert sampler.sample([1]).nodes.tolist() == [1, 2, 3, 4]
    assert sampler.sample([0]).blocks[0].num_edges == 3


@pytest.mark.parametrize("reverse", [None, "same", "apart"])
def test_sorting_pairs_piece_by_piece_files_every_edge(monkeypatch, reverse):
    monkeypatch.setattr(_scratch, "STEP", 16)
    monkeypatch.setattr(adjacency, "_EDGES_AT_ONCE", 50)
    pairs = torch.randint(20, (100, 2)).tolist()
    expected = [(u, v, n) for n, (u, v) in enumerate(pairs)]
    back = [(v, u, n + 100 * (reverse == "apart")) for u, v, n in expected]
    expected += {None: [], "same": [e for e in back if e[0] != e[1]], "apart": back}[reverse]
    offsets, columns, ids, lacks_loop = Adjacency.of_pairs(np.array(pairs), 22, reverse, True)
    assert sorted(zip(columns, np.arange(22).repeat(np.diff(offsets)), ids, strict=True)) == sorted(
        expected
    )
    assert lacks_loop.tolist() == [[n, n] not in pairs for n in range(22)]


@pytest.mark.parametrize(
    "layout", [lambda x: x, torch.Tensor.numpy, torch.Tensor.to_sparse, scipy.sparse.coo_array]
)
def test_the_loader_gives_each_node_once_with_its_rows(layout):
    x, nodes = torch.randn(40, 3), range(5, 30)
    loader = ew.NeighborLoader(
        ew.NeighborSampler(random_graph(), [2, 2]), nodes, layout(x), torch.arange(40), batch_size=8
    )
    first, second = list(loader), list(loader)
    assert len(first) == len(loader) == 4 and not torch.equal(first[0].nodes, second[0].nodes)
    assert sorted(torch.cat([batch.y for batch in first]).tolist()) == list(nodes)
    assert all(torch.equal(batch.x.to_dense(), x[batch.blocks[0].parent_nodes]) for batch in first)


def test_the_loader_prepares_the_next_batch_meanwhile():
    class Watched(ew.NeighborSampler):
        def sample(self, nodes, **options):
            sampled[int(nodes[0])].set()
            return super().sample(nodes, **options)

    sampled = [threading.Event() for _ in range(3)]
    batches = iter(
        ew.NeighborLoader(Watched(random_graph(), [2]), range(3), batch_size=1, shuffle=False)
    )
    next(batches)
    assert sampled[1].wait(60) and not sampled[2].is_set()


@pytest.mark.parametrize(
    ("fanouts", "nodes", "message"),
    [
        ([], [0], "fanouts"),
        ([-2], [0], "fanouts"),
        ([1], [40], "is 40"),
        ([1], [1, 1], "more than once"),
    ],
)
def test_bad_input_is_named(fanouts, nodes, message):
    with pytest.raises(ValueError, match=message):
        ew.NeighborSampler(random_graph(), fanouts).sample(nodes)
