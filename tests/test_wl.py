import networkx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from tests.helpers import graph_of, random_graph


def by_first_appearance(values):
    numbers = {}
    return [numbers.setdefault(value, len(numbers)) for value in values]


def textbook_colors(graph, colors):
    edges = list(zip(graph.source.tolist(), graph.target.tolist(), strict=True))
    for _ in colors:
        heard = [sorted(colors[v] for v, u in edges if u == node) for node in range(len(colors))]
        colors = by_first_appearance(zip(colors, map(tuple, heard), strict=True))
    return colors


@given(
    st.lists(st.tuples(st.integers(1, 5), st.integers(0, 6)), min_size=1, max_size=8),
    st.integers(1, 2),
)
def test_colours_and_classes_follow_the_definition(sizes, kinds):
    graphs = [random_graph(*size, seed=seed % 3) for seed, size in enumerate(sizes)]
    labels = [torch.arange(graph.num_nodes) % kinds - 1 for graph in graphs]
    colors = textbook_colors(ew.Graph.batch(graphs), torch.cat(labels).tolist())
    assert ew.wl.colors(graphs, labels).tolist() == colors
    parts = torch.tensor(colors).split([graph.num_nodes for graph in graphs])
    expected = by_first_appearance(tuple(sorted(part.tolist())) for part in parts)
    assert ew.wl.classes(graphs, labels).tolist() == expected


def test_it_runs_until_stable():
    path = ew.Graph.from_networkx(networkx.path_graph(20_001))
    assert ew.wl.colors(path).tolist() == [*range(10_000), *range(10_000, -1, -1)]


def test_empty_graphs_and_no_graphs():
    empty = ew.Graph([], [], 0)
    assert ew.wl.classes([empty, graph_of("", 1), empty]).tolist() == [0, 1, 0]
    assert ew.wl.classes([]).tolist() == []


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([torch.zeros(2)], "must be integers"),
        ([torch.arange(3)], "graph 0 has 2 nodes"),
        ([torch.arange(2)] * 2, "2 tensors for 1 graphs"),
    ],
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(ValueError, match=message):
        ew.wl.classes([graph_of("0-1", 2)], labels)


def equal_pairs(classes):
    sizes = classes.bincount()
    return int((sizes * (sizes - 1) // 2).sum())


@pytest.mark.parametrize(
    ("file", "pairs"), [("graph8c/graph8c.g6", 312), ("sr25/sr251256.g6", 105)]
)
def test_published_failures(data_folder, file, pairs):
    graphs = networkx.read_graph6(data_folder / "expressivity" / file)
    assert equal_pairs(ew.wl.classes(map(ew.Graph.from_networkx, graphs))) == pairs


def test_it_fails_on_the_600_pairs_of_exp(data_folder):
    data = ew.load_dataset(data_folder / "expressivity" / "exp")
    classes = ew.wl.classes(data.graph, data.x.argmax(1))
    assert torch.equal(classes[::2], classes[1::2]) and equal_pairs(classes) == 600
