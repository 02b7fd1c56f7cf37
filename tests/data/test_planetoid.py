import contextlib
import os
import pickle
import random
from collections import defaultdict

import numpy as np
import pytest
import scipy.sparse

from edgewise.data import load_dataset, read
from tests.helpers import assert_close


def write(folder, protocol=2, index="5\n3\n", **changes):
    """Six nodes. Node 4 is in no file, and the test nodes are out of order."""
    parts = {
        "allx": scipy.sparse.csr_matrix([[1.0, 3], [0, 2], [0, 0]]),
        "ally": np.array([[1, 0], [0, 1], [1, 0]]),
        "y": np.array([[1, 0], [0, 1]]),
        "tx": scipy.sparse.csr_matrix([[5.0, 0], [1, 1]]),
        "ty": np.array([[0, 1], [1, 0]]),
        "graph": defaultdict(list, {0: [1, 1], 1: [0], 2: [], 3: [5], 4: [], 5: [5]}),
    }
    for part, content in (parts | changes).items():
        (folder / f"ind.toy.{part}").write_bytes(pickle.dumps(content, protocol))
    (folder / "ind.toy.test.index").write_bytes(index.encode())
    return folder


@pytest.mark.parametrize(
    ("protocol", "index"), [(2, "5\n3\n"), (4, "\ufeff5\r\n\r\n 3"), (5, "5\r3")]
)
def test_rows_land_on_their_nodes(tmp_path, protocol, index):
    data = load_dataset(write(tmp_path, protocol, index))
    assert_close(data.x.to_dense(), [[0.25, 0.75], [0, 1], [0, 0], [0.5, 0.5], [0, 0], [1, 0]])
    assert data.labels.tolist() == [0, 1, 0, 0, -1, 1]
    assert [nodes.tolist() for nodes in data.split.values()] == [[0, 1], [2], [3, 5]]
    assert sorted(data.graph.to_networkx().edges()) == [(0, 1), (1, 0), (3, 5), (5, 3), (5, 5)]
    assert read(tmp_path).merged_edges == 1


def out_of_range_matrix():
    matrix = scipy.sparse.csr_matrix([[5.0, 0], [1, 1]])
    matrix.indices[0] = 10**6
    return matrix


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"graph": {0: [9]}, "index": "4\n3"}, "'ind.toy.graph' names node 9"),
        ({"graph": [1, 2]}, "list of neighbours"),
        ({"index": "5\n5"}, "more than once"),
        ({"index": "5\n1"}, "names node 1"),
        ({"index": "5\n99999999999"}, "names node 99999999999"),
        ({"index": "5\nx"}, "line 2 of 'ind.toy.test.index'"),
        ({"index": "5"}, "has 1 rows but 'ind.toy.tx' has 2"),
        ({"tx": np.ones((2, 3))}, "has 3 columns"),
        ({"tx": np.full((2, 2), np.nan)}, "NaN"),
        ({"tx": out_of_range_matrix()}, r"cannot read .*ind\.toy\.tx"),
        ({"tx": np.array([[None]])}, "not of numbers"),
        ({"ty": np.ones((2, 2))}, "more than one class"),
        ({"ty": np.zeros((2, 2))}, "no labelled nodes for the test set"),
    ],
)
def test_files_that_do_not_fit_are_named(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        load_dataset(write(tmp_path, **changes))


def test_missing_files_are_named(tmp_path):
    (write(tmp_path) / "ind.toy.ty").unlink()
    with pytest.raises(ValueError, match=r"lacks 'ind\.toy\.ty'"):
        load_dataset(tmp_path)


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(ValueError, match="mkdir', and only arrays are allowed"):
        load_dataset(write(tmp_path, ally=MakesFolder()))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("part", ["allx", "ally", "graph"])
def test_damage_never_gives_another_kind_of_error(tmp_path, part):
    file, chance = write(tmp_path) / f"ind.toy.{part}", random.Random(0)
    whole = file.read_bytes()
    for _ in range(100):
        place = chance.randrange(len(whole))
        file.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="cannot read"):
            load_dataset(tmp_path)
        file.write_bytes(whole[:place] + chance.randbytes(1) + whole[place + 1 :])
        with contextlib.suppress(ValueError):
            load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "features", "classes", "train"),
    [
        ("cora", 2708, 5278, 1433, 7, 140),
        ("citeseer", 3327, 4552, 3703, 6, 120),
        ("pubmed", 19717, 44324, 500, 3, 60),
    ],
)
def test_published_counts(data_folder, name, nodes, edges, features, classes, train):
    data = load_dataset(data_folder / "planetoid" / name)
    assert (*data.x.shape, len(data.classes)) == (nodes, features, classes)
    assert (data.graph.source < data.graph.target).sum() == edges
    assert [len(part) for part in data.split.values()] == [train, 500, 1000]
