"""The TU and GIN text formats."""

import re
import zipfile

import networkx
import pytest
import torch

from edgewise.data import inputs, load_dataset, read
from tests.helpers import assert_close, write_gin_text

TOY = {
    "A": "1, 2\n2, 1\n1, 2\n3, 4\n3, 4\n5, 5",
    "graph_indicator": "1\n1\n2\n2\n3\n4",
    "graph_labels": "10\n-1\n2\n2",
    "node_labels": "7\n3\n3\n3\n7\n3",
    "node_attributes": "0.1, 1\n0.1, 2\n0.1, 4\n0.1, 8\n0.1, 16\n0.1, 32",
    "edge_labels": "0\n0\n0\n0\n1\n1",
}


def write_tu(folder, save=str, **changes):
    for part, text in (TOY | changes).items():
        if text is not None:
            (folder / f"TOY_{part}.txt").write_bytes(save(text).encode())
    return folder


def by_numpy(text):
    return re.sub(r"[-\d.]+,?", lambda number: f"{float(number[0].rstrip(',')):.18e}", text)


def zipped(folder):
    files = list(folder.iterdir())
    with zipfile.ZipFile(folder / "toy.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            archive.writestr(f"TOY//{file.name}", file.read_bytes())
            archive.writestr(f"__MACOSX/TOY/._{file.name}", "junk")
            file.unlink()
    return folder / "toy.zip"


def edge_rows(data):
    parts = data.graph.source, data.graph.target, data.edge_x.argmax(1)
    return sorted(zip(*(part.tolist() for part in parts), strict=True))


@pytest.mark.parametrize(
    "save",
    [str, lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n"), by_numpy],
    ids=["clean", "Windows", "NumPy"],
)
@pytest.mark.parametrize(
    "place",
    [lambda f: f, lambda f: f / "TOY_A.txt", zipped, lambda f: zipped(f).parent],
    ids=["folder", "file", "zip", "folder of a zip"],
)
def test_tu_rows_land_on_their_graphs(tmp_path, place, save):
    path = place(write_tu(tmp_path, save))
    data, raw = load_dataset(path), read(path)
    assert (data.name, data.per, raw.first_id, raw.merged_edges) == ("TOY", "graph", 1, 1)
    assert (data.classes, data.labels.tolist()) == (["-1", "2", "10"], [2, 0, 1, 1])
    assert data.graph.graph_index.tolist() == [0, 0, 1, 1, 2, 3]
    assert data.x[:, 1].tolist() == [1, 0, 0, 0, 1, 0]
    assert edge_rows(data) == [
        (0, 1, 0), (1, 0, 0), (2, 3, 0), (2, 3, 1), (3, 2, 0), (3, 2, 1), (4, 4, 1),
    ]  # fmt: skip


@pytest.mark.parametrize("seed", range(4))
def test_numbers_are_standardised_on_the_training_graphs_alone(tmp_path, seed):
    data = load_dataset(write_tu(tmp_path), seed)
    known = data.x[torch.isin(data.graph.graph_index, data.split["train"]), 2:]
    assert_close(known.mean(0), [0, 0])
    assert_close(known.std(0, correction=0), [0, 1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": "1, 2\n\n2, 9"}, "line 3 of 'TOY_A.txt' should be two nodes from 1 to 6"),
        ({"A": "0, 1"}, "line 1 of 'TOY_A.txt' should be two nodes from 1 to 6"),
        ({"A": "1, 2\n2, 3"}, "line 2 of 'TOY_A.txt' should be two nodes of one graph"),
        ({"A": "1, 2\n2, 1\n3\n3, 4"}, "line 3 of 'TOY_A.txt' should be 2 integers"),
        ({"A": "1, 2.5"}, "should be 2 integers"),
        ({"A": "1, 2"}, "'TOY_edge_labels.txt' has 6 rows but 'TOY_A.txt' has 1"),
        ({"graph_indicator": "0\n1\n2\n2\n3\n4"}, "should be a graph from 1 to 4"),
        ({"graph_labels": "1\n2\n1\n2\n1"}, "has 5 rows, but the last graph"),
        ({"graph_labels": "1\n1\n1\n1"}, "at least 2 classes"),
        ({"graph_labels": None}, "lacks 'TOY_graph_labels.txt'"),
        ({"node_attributes": "1\n2\nnan\n4\n5\n6"}, "line 3 .* one finite number"),
    ],
)
def test_tu_faults_are_named(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        load_dataset(write_tu(tmp_path, **changes))


def test_tu_attributes_of_graphs_are_numbers_to_predict(tmp_path):
    data = load_dataset(write_tu(tmp_path, graph_labels=None, graph_attributes="1\n2\n1\n2.5"))
    assert (data.classes, data.labels.tolist()) == ([], [[1], [2], [1], [2.5]])


def test_too_many_features_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "MOST_VALUES", 23)
    with pytest.raises(ValueError, match="6 nodes with 4 features"):
        load_dataset(write_tu(tmp_path))


def test_a_damaged_zip_is_named_or_unharmed(tmp_path):
    archive = zipped(write_tu(tmp_path))
    whole, expected, refused = archive.read_bytes(), load_dataset(archive).labels, 0
    for place in range(0, len(whole), 5):
        archive.write_bytes(whole[:place] + b"\xee" + whole[place + 1 :])
        try:
            assert torch.equal(load_dataset(archive).labels, expected)
        except ValueError:
            refused += 1
    assert refused > 20


def test_several_data_sets_are_not_chosen_among(tmp_path):
    (write_tu(tmp_path) / "OTHER_A.txt").write_text("1, 2")
    with pytest.raises(ValueError, match="holds 2 data sets"):
        load_dataset(tmp_path)


GIN_TEXT = "3\n2 5\n0 1 1 0.5\n1 1 0 1.5\n0 0\n2 0\n0 1 1 2.5\n0 0 3.5\n"


def test_gin_text_rows_land_on_their_graphs(tmp_path):
    (tmp_path / "toy.txt").write_text(GIN_TEXT)
    (tmp_path / "README.txt").write_text("3\nGraphs")
    data = load_dataset(tmp_path)
    assert (data.name, data.classes, data.labels.tolist()) == ("toy", ["0", "5"], [1, 0, 0])
    assert data.graph.graph_index.tolist() == [0, 0, 2, 2]
    assert sorted(data.graph.to_networkx().edges()) == [(0, 1), (1, 0), (2, 3), (3, 2)]
    assert data.x[:, 1].tolist() == [0, 1, 0, 0] and data.x[:, 2].diff().tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3\n2 5", "4\n2 5", "ends before the size and class of graph 4 of 4"),
        ("3\n2 5", "2\n2 5", "line 6 .* the end of the file, after 2 graphs"),
        ("0 1 1 2.5", "0 1 2 2.5", "line 7 .* neighbours from 0 to 1"),
        ("0 1 1 2.5", "0 1 1", "line 7 .* 1 neighbours and 1 attributes"),
        ("0 1 1 2.5", "0 x 1", "line 7 .* label, degree and neighbours"),
        ("3.5", "inf", "line 8 .* finite attributes"),
    ],
)
def test_gin_text_faults_are_named(tmp_path, old, new, message):
    (tmp_path / "toy.txt").write_text(GIN_TEXT.replace(old, new))
    with pytest.raises(ValueError, match=message):
        load_dataset(tmp_path / "toy.txt")


def test_ten_seeds_are_a_stratified_cross_validation(tmp_path):
    graphs = [networkx.path_graph(size) for size in range(2, 42)]
    file = write_gin_text(tmp_path / "paths.txt", graphs, [0] * 30 + [1] * 10)
    runs = [load_dataset(file, seed) for seed in range(10)]
    assert sorted(n for data in runs for n in data.split["test"].tolist()) == list(range(40))
    for data in runs:
        assert sorted(torch.cat([*data.split.values()]).tolist()) == list(range(40))
        assert [int(data.labels[part].sum()) for part in data.split.values()] == [8, 1, 1]
    assert runs[0].x.argmax(1).tolist() == (runs[0].graph.in_degree() - 1).tolist()


def test_published_folds_are_used(tmp_path):
    graphs = [networkx.path_graph(size) for size in range(2, 14)]
    write_gin_text(tmp_path / "paths.txt", graphs, [0, 1] * 6)
    (tmp_path / "10fold_idx").mkdir()
    for fold in range(10):
        (tmp_path / f"10fold_idx/test_idx-{fold + 1}.txt").write_text(f"{11 - fold}\n")
    for path in tmp_path, tmp_path / "paths.txt":
        split = load_dataset(path, 9).split
        assert [part.tolist() for part in split.values()] == [[0, 1, *range(3, 11)], [11], [2]]


def test_exp_pairs_stay_together(data_folder):
    for part in load_dataset(data_folder / "expressivity" / "exp", 3).split.values():
        assert (part[::2] % 2 == 0).all() and torch.equal(part[::2] + 1, part[1::2])


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("tu/MUTAG", (188, 3371, 3721, 2)),
        ("tu/ENZYMES", (600, 19580, 37282, 6)),
        ("tu/NCI1", (4110, 122747, 132753, 2)),
        ("tu/IMDB-BINARY", (1000, 19773, 96531, 2)),
        ("tu_gin_format/REDDIT-BINARY", (2000, 859254, 995508, 2)),
    ],
)
def test_published_counts(data_folder, name, counts):
    data = load_dataset(data_folder / name)
    graph = data.graph
    assert (graph.num_graphs, graph.num_nodes, graph.num_edges / 2, len(data.classes)) == counts
