"""Graph files, archives and downloads."""

import functools
import hashlib
import http.server
import threading

import networkx
import numpy as np
import pytest
import scipy.io

import edgewise as ew
from edgewise.data.readers import downloads


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("wild/snap_wiki_vote", (1, 7115, 100762)),
        ("wild/snap_email_enron", (1, 36692, 183831)),
        ("wild/konect_euroroad", (1, 1174, 1417)),
        ("wild/mtx_chesapeake", (1, 39, 170)),
        ("wild/mtx_netscience", (1, 1589, 2742)),
        ("wild/graphml_quakers", (1, 96, 162)),
        ("wild/gml_football", (1, 115, 613)),
        ("wild/gephi_political_books", (1, 105, 441)),
        ("wild/sdf_logbb", (298,)),
        ("wild/sdf_qm9_mini", (21,)),
        ("linqs/cora", (1, 2708, 5278)),
        ("musae/lastfm_asia", (1, 7624, 27806)),
        ("gnn_benchmark/amazon_photo", (1, 7650, 119081)),
        ("heterophilous/cornell", (1, 183, 277)),
        ("expressivity/sr25", (15, 375, 2250)),
        ("ogb/ogbg_molbace", (1513, 51577, 55768)),
        ("molecules/esol", (1128, 14991, 15428)),
    ],
)
def test_published_counts(data_folder, name, counts):
    found = ew.read(data_folder / name).summary()
    assert (found["graphs"], found["nodes"], found["edges"])[: len(counts)] == counts


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("ogb/ogbg_molesol", [902, 113, 113]), ("heterophilous/cornell", [87, 59, 37])],
)
def test_published_splits_are_used(data_folder, name, sizes):
    assert [*map(len, ew.load_dataset(data_folder / name).split.values())] == sizes


@pytest.mark.parametrize("save", [networkx.write_gml, networkx.write_graphml, None])
def test_networkx_formats_keep_names_attributes_and_directions(tmp_path, save):
    graph = networkx.MultiDiGraph()
    graph.add_nodes_from([("007", {"age": 3.5}), ("José", {"team": "x"}), ("alone", {})])
    graph.add_weighted_edges_from([("José", "007", 2.0), ("José", "007", 3.0)])
    if save:
        save(graph, path := tmp_path / f"g.{save.__name__.split('_')[1]}")
    data = ew.read(path if save else graph, directed=True)
    assert data.ids("node")["id"].tolist() == ["007", "José", "alone"]
    assert data.pairs.tolist() == [[1, 0]] * 2 and [*data.edges] == [data.weight] == ["weight"]
    np.testing.assert_equal(data.nodes.numbers("age"), [3.5, np.nan, np.nan])


def test_matrix_market_goes_from_row_to_column(tmp_path):
    scipy.io.mmwrite(tmp_path / "m.mtx", scipy.sparse.coo_array([[0, 2.5], [0, 0]]))
    data = ew.read(tmp_path / "m.mtx", directed=True)
    assert (data.pairs.tolist(), data.edges.numbers("weight").tolist()) == ([[0, 1]], [2.5])


def test_atoms_in_space_are_joined_within_their_molecule(tmp_path):
    places = [[0, 0, 0], [1, 0, 0], [4, 0, 0], [0, 0, 0.5]]
    np.savez(tmp_path / "xyz.npz", num_atoms=[3, 1], z=[6, 1, 1, 8], pos=places)
    (tmp_path / "y.csv").write_text("y\n1.5\n2.5\n")
    data = ew.read(tmp_path)
    assert data.pairs.tolist() == [[0, 1]] and data.graphs.numbers("y").tolist() == [1.5, 2.5]


MARKET = "%%MatrixMarket matrix coordinate pattern general\n"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.graphml", "<graphml><graph>", "as GraphML"),
        ("g.gml", "graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "as GML"),
        ("g.g6", "A_\n!!", "line 2 .* graph6"),
        ("g.mtx", MARKET + "2 2 1\n1 3", "as Matrix Market"),
        ("g.mtx", MARKET + "2000000000 2000000000 1\n1 3", "the limit is"),
        ("g.mtx", MARKET + "2 2 99999999999\n1 2", "claims"),
        ("g.g6", "", "holds no graphs"),
        ("g.npz", "text", "not a NumPy archive"),
        ("g.txt.gz", "text", "cannot unpack"),
    ],
)
def test_faults_are_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        ew.read(tmp_path / name)


def test_a_pickle_in_an_archive_is_not_opened(tmp_path):
    np.savez(tmp_path / "g.npz", edges=[[0, 1]], node_features=np.array([{}, {}]))
    with pytest.raises(ValueError, match="allow_pickle=False"):
        ew.read(tmp_path / "g.npz")


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The one file of a set named toy, on a local server."""
    file = tmp_path / "site/sets/toy.csv"
    file.parent.mkdir(parents=True)
    file.write_text("from,to\n1,2\n")
    entry = {"folder": "sets", "files": {file.name: hashlib.sha256(file.read_bytes()).hexdigest()}}
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setitem(downloads.NAMES, "toy", entry)
        monkeypatch.setenv("EDGEWISE_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("EDGEWISE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield file
        server.shutdown()


def test_a_named_set_is_downloaded_once_and_again_if_damaged(served, tmp_path):
    assert len(ew.read("TOY").pairs) == 1
    (tmp_path / "cache/toy/toy.csv").write_text("from,to\n1,2\n2,3\n")
    assert len(ew.read("toy").pairs) == 1
    served.unlink()
    assert len(ew.read("toy").pairs) == 1


def test_a_download_that_fails_its_checksum_is_not_kept(served, tmp_path):
    served.write_text("from,to\n1,3\n")
    with pytest.raises(ValueError, match="fails its checksum"):
        ew.read("toy")
    assert not list((tmp_path / "cache/toy").iterdir())


def test_the_checksums_are_those_of_the_published_files(data_folder):
    sizes = (
        file for file in data_folder.glob("*/*/*") if file.is_file() and file.stat().st_size < 1e7
    )
    known = {hashlib.sha256(file.read_bytes()).hexdigest() for file in sizes}
    assert all(known >= set(entry["files"].values()) for entry in downloads.NAMES.values())
